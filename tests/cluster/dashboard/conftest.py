import pytest

from tests.support.dashboard import new_link, redeem, session


@pytest.fixture
def stranger():
    with session() as made:
        yield made


@pytest.fixture
def viewer(cluster):
    """Signed in to the shared cluster's dashboard, as a browser would be."""
    with session() as made:
        redeem(made, new_link(cluster)).raise_for_status()
        yield made
