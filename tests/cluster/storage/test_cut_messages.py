"""Messages that are cut at every byte, by a proxy between the real client and daemons."""

import itertools

import pytest

from dfs.client import Client
from tests.support.storage.proxy import proxied_cluster


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    with proxied_cluster(tmp_path_factory.mktemp("cut"), datanodes=1) as both:
        yield both


def cut_once(proxy, wanted_target, of_reply, length):
    """The client's next exchange with that daemon ends after `length` bytes one way."""
    left = length

    def spoil(source, target, is_reply, data):
        nonlocal left
        if (source, target, is_reply) == ("client", wanted_target, of_reply) and left >= 0:
            left -= len(data)
            return left + len(data) if left < 0 else None
        return None

    proxy.spoil = spoil


def at_every_length(proxy, target, of_reply, step, work):
    for length in itertools.count(0, step):
        before = proxy.spoiled
        cut_once(proxy, target, of_reply, length)
        work(length)
        if proxy.spoiled == before:
            proxy.lose_some(0)
            assert length > 50
            return


@pytest.mark.parametrize("of_reply", [True, False], ids=["reply", "request"])
def test_a_change_takes_effect_once_wherever_its_message_is_cut(proxied, of_reply):
    cluster, proxy = proxied
    client = cluster.client
    at_every_length(
        proxy, "namenode", of_reply, 5, lambda n: client.mkdir(f"/{of_reply}/{n}", exist_ok=False)
    )


def test_a_read_is_whole_wherever_its_reply_is_cut(proxied):
    cluster, proxy = proxied
    client = Client(home=cluster.home.path, direct_reads=False)
    client.write("/file", b"data" * 10)

    def read(_):
        assert client.read("/file") == b"data" * 10

    at_every_length(proxy, "dn1", True, 5, read)
