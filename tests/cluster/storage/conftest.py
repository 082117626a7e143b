from contextlib import contextmanager

import pytest

from dfs import LocalCluster
from tests.cluster.conftest import QUICK_TIMING


@pytest.fixture(scope="module")
def module_cluster(request):
    """One cluster for a module, made from its `SETTINGS` and `TIMING`."""
    timing = QUICK_TIMING | {"heartbeat_s": 0.25} | getattr(request.module, "TIMING", {})
    with LocalCluster(timing=timing, **getattr(request.module, "SETTINGS", {})) as cluster:
        yield cluster


@pytest.fixture
def breakable(module_cluster):
    """The module's cluster, whole and empty. A test may kill its daemons."""
    client = module_cluster.start().client
    top = [each.path for each in client.listdir("/")]
    client.delete(*top, recursive=True, trash=False)
    return module_cluster


@pytest.fixture
def paused():
    @contextmanager
    def pause(cluster, name):
        cluster.pause(name)
        try:
            yield
        finally:
            cluster.resume(name)

    return pause
