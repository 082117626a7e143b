import pytest

from dfs.cli.env import client_variables
from tests.support.webhdfs import WebHdfs


@pytest.fixture
def web(cluster):
    return WebHdfs(cluster.url, delegation=cluster.token)


@pytest.fixture
def variables(client):
    """What `dfs cluster env` prints."""
    return client_variables(client)
