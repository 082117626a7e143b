"""The token on every route, and quick refusals of input that is malformed or past a limit."""

import http.client
import json
import struct
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from dfs import wire
from dfs.errors import InvalidError
from tests.support.storage import routes

ID = "0" * 32


def test_every_route_of_both_daemons_checks_the_token_the_host_and_the_origin(tmp_path):
    with routes.listing_cluster(tmp_path) as cluster:
        assert routes.walk(cluster, tmp_path) > 80
        assert cluster.home.token_file.stat().st_mode & 0o777 == 0o600
        assert cluster.home.path.stat().st_mode & 0o777 == 0o700
        assert not [
            log for log in cluster.home.path.rglob("*.log") if cluster.token in log.read_text()
        ]


def send(url, token, method, path, body=b"", length=None):
    """With a `length` beyond the body, a daemon that read on before refusing would never answer."""
    headers = {"Authorization": f"Bearer {token}", "Content-Length": str(length or len(body))}
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=10)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())["message"]


@pytest.mark.parametrize(
    ("path", "limit"),
    [
        ("/" + "é" * 128, "255 bytes"),
        ("/d" * 129, "128 levels"),
        (("/" + "n" * 255) * 17, "4,096 bytes"),
        ("/a/../b", r"`\.\.`"),
        ("/a\0b", "control characters"),
        ("/a\x1b[2J", "control characters"),
    ],
    ids=["name", "depth", "length", "dots", "nul", "escape"],
)
def test_the_namenode_checks_paths_itself(client, path, limit):
    calls = [wire.MakeDirectories([path]), wire.Stat([path]), wire.Delete([path])]
    calls.append(wire.Publish(wire.Stage(ID, 0, [wire.NewFile(path, [], 1, 1)])))
    for call in calls:
        with pytest.raises(InvalidError, match=limit):
            client.namenode.call(call)


def test_names_at_the_limits_are_kept_as_they_are(client, folder):
    names = ["é" * 127 + "n", "%", "_", "'; DROP TABLE inodes; --", " ", "*?[", "\\", "😀"]
    for name in names:
        client.write(f"{folder}/{name}", name.encode())
    assert {each.path for each in client.listdir(folder)} == {f"{folder}/{n}" for n in names}
    assert [client.read(f"{folder}/{name}").decode() for name in names] == names


@pytest.mark.parametrize(
    ("call", "body", "cause"),
    [
        ("Stat", "{", "Bad request"),
        ("Stat", '{"paths": ["/\\ud800"]}', "Bad request"),
        ("Stat", '{"x": ' + "[" * 100_000, "Bad request"),
        ("Balance", '{"threshold": NaN}', "Bad request"),
        ("SetAttributes", '{"paths": ["/"], "replication": -1}', "replication"),
        ("SetAttributes", '{"paths": ["/"], "modified_ms": 9223372036854775808}', "modified_ms"),
        ("Abort", '{"upload": "../x"}', "upload"),
        ("Allocate", f'{{"upload": "{ID}", "count": 1001}}', "1000"),
    ],
    ids=["cut", "surrogate", "nested", "nan", "negative", "huge", "id", "count"],
)
def test_a_malformed_call_is_refused_with_its_cause(cluster, call, body, cause):
    status, message = send(cluster.url, cluster.token, "POST", f"/rpc/{call}", body.encode())
    assert status == 400 and cause in message


def test_large_bodies_are_refused_unread(cluster):
    url, token, datanode = cluster.url, cluster.token, cluster.client.status().datanodes[0].url
    status, message = send(url, token, "POST", "/rpc/Stat", length=(1 << 20) + 1)
    assert status == 400 and "1 MiB" in message
    assert send(datanode, "wrong", "PUT", "/replicas/1", length=1 << 30)[0] == 401
    assert send(datanode, token, "PUT", "/replicas/1", length=1 << 60)[0] == 507
    header = struct.pack(">4sI16sQ", b"MDRP", 1, bytes(16), wire.MAX_BLOCK_BYTES + 1)
    assert send(datanode, token, "PUT", "/replicas/1", header, length=1 << 20)[0] == 422


@pytest.mark.parametrize("span", [[["../identity.json", 9, 0], 0, 9], [[ID, 9, 0], 0, 10]])
def test_a_read_stays_inside_a_block(cluster, span):
    datanode = cluster.client.status().datanodes[0].url
    body = json.dumps([span]).encode()
    assert send(datanode, cluster.token, "POST", "/replicas/read", body)[0] == 400
