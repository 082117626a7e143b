"""Real clusters: one that tests share, and private ones for tests that break things."""

import contextlib
import uuid

import pytest

from dfs import LocalCluster

# A killed node is noticed at once. A silent one is given long, since the machine may be busy.
QUICK_TIMING = {
    "heartbeat_s": 0.1,
    "suspect_s": 1,
    "dead_refused_s": 1,
    "repair_delay_s": 0.1,
    "mass_failure_window_s": 1,
    "mass_failure_delay_s": 1,
    "safe_mode_s": 5,
}


@pytest.fixture(scope="session")
def shared_cluster():
    with LocalCluster() as cluster:
        yield cluster


@pytest.fixture
def point_at(monkeypatch):
    """`point_at(cluster)` aims commands, `Client()` and `dfs://` at it for the rest of the test."""

    def point(cluster):
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        return cluster

    return point


@pytest.fixture
def cluster(shared_cluster, point_at):
    """The shared cluster, with default settings. Break nothing, and write only under `folder`."""
    return point_at(shared_cluster)


@pytest.fixture
def client(cluster):
    return cluster.client


@pytest.fixture
def folder(client):
    """A new, empty folder on the shared cluster."""
    path = f"/test-{uuid.uuid4().hex[:12]}"
    client.mkdir(path)
    return path


@pytest.fixture
def make_cluster(point_at):
    """`make_cluster(datanodes=3, timing={...})` starts a private cluster and points at it."""
    with contextlib.ExitStack() as stack:

        def make(timing=None, **settings):
            cluster = LocalCluster(timing=QUICK_TIMING | (timing or {}), **settings)
            return point_at(stack.enter_context(cluster))

        yield make
