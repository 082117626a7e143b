"""Where the pages and the metrics get their facts."""

from dfs.net.namenode import NameNodeLink
from dfs.overview import Overview
from namenode.cluster import Cluster
from namenode.dashboard.feed import Feed
from namenode.jobs import JobService


class Sources:
    """`link` leads to this NameNode, for reading a preview as any client would."""

    def __init__(self, cluster: Cluster, jobs: JobService, link: NameNodeLink) -> None:
        self.cluster, self.jobs, self.link = cluster, jobs, link
        self._feed = Feed(lambda: cluster.clock.now)
        cluster.listeners.append(self._feed.hear)

    def overview(self) -> Overview:
        status = self.cluster.status()
        running = {node.id: self.jobs.running_attempts(node.id) for node in status.datanodes}
        with self.cluster.locked():
            return Overview(status, running, self._feed.stories())

    def event_totals(self) -> dict[str, int]:
        with self.cluster.locked():
            return dict(self._feed.totals)
