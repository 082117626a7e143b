"""A DataNode's process: `python -m datanode HOME NODE`, or `--file FILE`."""

from datanode import routes
from datanode.node import DataNode
from datanode.scrub import run_scrub
from datanode.tasks import TaskService
from datanode.webhdfs import add_webhdfs_routes
from dfs.disk import Disk
from dfs.net.app import create_app
from dfs.net.daemon import run_daemon, spawn
from dfs.net.namenode import NameNodeLink
from dfs.net.server import Server
from dfs.net.site import Site


def serve(site: Site) -> None:
    node_id, folder, settings = site.name, site.folder, site.settings
    namenode = NameNodeLink(site.namenode, site.token, settings.timing)
    node = DataNode(node_id, folder.path, settings, namenode, Disk())
    app = create_app(site.token, node.incarnation, site.hosts)
    server = Server(app, site)
    url = server.listen()
    routes.add_routes(app, node)
    add_webhdfs_routes(app, node)
    tasks = TaskService(node_id, folder.path / "tasks", node.store.replicas, namenode, settings)
    tasks.add_routes(app)

    spawn("heartbeat", lambda: node.run_heartbeats(url))
    spawn("upkeep", node.run_upkeep)
    spawn("scrub", lambda: run_scrub(node.store, settings))
    tasks.start(url)
    folder.announce(url)
    server.serve()


if __name__ == "__main__":
    run_daemon("datanode", serve)
