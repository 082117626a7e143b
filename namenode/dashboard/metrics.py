"""`/metrics`, for Prometheus. Values are read when it asks, so they cost nothing in between."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from flask import Response, request
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from dfs.wire import NodeState
from mapreduce.history import JobState
from namenode.dashboard.sources import Sources

GONE = ("dead", "decommissioned")


def scrape(sources: Sources) -> Response:
    registry = CollectorRegistry()
    registry.register(_ClusterCollector(sources))
    ProcessCollector(registry=registry)
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return Response(encode(registry), content_type=content_type)


class _ClusterCollector(Collector):
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def collect(self) -> Iterator[Metric]:
        overview = self._sources.overview()
        status, nodes = overview.status, overview.status.datanodes
        for name, meaning, value in [
            ("blocks", "Blocks in use.", status.blocks),
            (
                "under_replicated_blocks",
                "Blocks short of replicas.",
                status.under_replicated_blocks,
            ),
            ("missing_blocks", "Blocks with no good live replica.", status.missing_blocks),
            ("corrupt_replicas", "Replicas known to be corrupt.", status.corrupt_replicas),
            ("pending_moves", "Replicas that the balancer is moving.", status.pending_moves),
            ("safe_mode", "1 while the NameNode awaits block reports.", status.safe_mode),
            ("read_only", "1 while the metadata is outdated.", bool(status.read_only)),
        ]:
            yield GaugeMetricFamily(f"minidoop_{name}", meaning, value)

        states = Counter(node.state for node in nodes)
        counts = {state: states[state] for state in get_args(NodeState)}
        yield _gauge("datanodes", "DataNodes by state.", "state", counts)
        up = {node.id: node.state not in GONE for node in nodes}
        yield _gauge("datanode_up", "0 once it is dead or decommissioned.", "datanode", up)
        running = {node: len(attempts) for node, attempts in overview.running.items()}
        yield _gauge("datanode_running_tasks", "Attempts running.", "datanode", running)
        for name, meaning in [
            ("replicas", "Replicas held."),
            ("used_bytes", "Space that replicas take."),
            ("free_bytes", "Space left for replicas."),
        ]:
            values = {node.id: getattr(node, name) for node in nodes}
            yield _gauge(f"datanode_{name}", meaning, "datanode", values)

        jobs = Counter(job.state for job in self._sources.jobs.statuses())
        counts = {state: jobs[state] for state in get_args(JobState)}
        yield _gauge("jobs", "Running and remembered jobs by state.", "state", counts)

        events = CounterMetricFamily("minidoop_events", "Events of the feed.", labels=["kind"])
        for kind, total in self._sources.event_totals().items():
            events.add_metric([kind], total)
        yield events


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"minidoop_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
