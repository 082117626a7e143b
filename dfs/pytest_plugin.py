"""Fixtures that give other projects' tests a cluster. Nothing is imported until one is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from dfs.cluster.local import LocalCluster


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "dfs_cluster(**settings): settings for this test's cluster")


@pytest.fixture(scope="session")
def dfs_settings() -> dict[str, Any]:
    """Settings for every cluster. Override this fixture to change them."""
    return {}


@pytest.fixture
def dfs_cluster(
    request: pytest.FixtureRequest,
    dfs_settings: dict[str, Any],
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator["LocalCluster"]:
    """A new minidoop cluster for this test alone. `dfs://` URLs and the commands reach it."""
    settings = dict(dfs_settings)
    for marker in reversed(list(request.node.iter_markers("dfs_cluster"))):  # the closest wins
        if marker.args:
            raise TypeError("The dfs_cluster marker takes keywords, such as datanodes=1.")
        settings.update(marker.kwargs)
    yield from _run_cluster(settings, tmp_path_factory)


@pytest.fixture(scope="session")
def dfs_session_cluster(
    dfs_settings: dict[str, Any], tmp_path_factory: pytest.TempPathFactory
) -> Iterator["LocalCluster"]:
    """One minidoop cluster for every test in this process, which therefore share its files."""
    yield from _run_cluster(dfs_settings, tmp_path_factory)


def _run_cluster(
    settings: dict[str, Any], folders: pytest.TempPathFactory
) -> Iterator["LocalCluster"]:
    from dfs.cluster.local import LocalCluster

    # In pytest's folder, the logs outlive a failed test, and a killed run is tidied up later.
    cluster = LocalCluster(home=folders.mktemp("minidoop"), **settings)
    with cluster, pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.env.items():
            patch.setenv(name, value)
        yield cluster
