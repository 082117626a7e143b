"""Transfers when clients stall or vanish, and when DataNodes die."""

import http.client
import random
import select
import socket
from urllib.parse import urlsplit

import fsspec
import pytest
import requests

from datanode.webhdfs.routes import MAX_TRANSFERS
from tests.support.waiting import wait_until
from tests.support.webhdfs import WebHdfs, failure

DATA = random.Random(1).randbytes(3 << 20)
CHUNKED = "Transfer-Encoding: chunked"


def start_request(method, url, *headers):
    """A socket on which the request's head has been sent, with no escaping."""
    parts = urlsplit(url)
    connection = socket.create_connection((parts.hostname, parts.port), timeout=60)
    head = [f"{method} {parts.path}?{parts.query} HTTP/1.1", f"Host: {parts.netloc}", *headers]
    connection.sendall("\r\n".join([*head, "", ""]).encode())
    return connection


def start_upload(method, url):
    """Returns once the DataNode is waiting for the chunked body."""
    connection = start_request(method, url, CHUNKED, "Expect: 100-continue")
    assert connection.recv(100).startswith(b"HTTP/1.1 100 ")
    return connection


def status_of(connection):
    with connection, http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status


@pytest.mark.parametrize(
    ("sent", "stored"), [("é日+;=&", "é日+;=&"), ("%2541%20%3A", "%41 :"), ("%FF", None)]
)
def test_a_path_is_decoded_once(cluster, client, folder, sent, stored):
    url = f"{cluster.url}/webhdfs/v1{folder}/{sent}?OP=mkdirs&delegation={cluster.token}"
    assert status_of(start_request("PUT", url)) == (200 if stored else 400)
    assert [each.path for each in client.listdir(folder)] == [f"{folder}/{stored}"] * bool(stored)


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("Content-Length: 10", b"new"),
        (CHUNKED, b"3\r\nnew\r\n"),
        (CHUNKED, b"ffffffffff\r\nnew"),
        (CHUNKED, b"3\r\nnew\r\n-1\r\n\r\n"),
    ],
)
@pytest.mark.parametrize(("method", "op"), [("PUT", "CREATE"), ("POST", "APPEND")])
def test_an_upload_that_is_cut_short_changes_nothing(web, client, folder, method, op, header, body):
    path = f"{folder}/file"
    client.write(path, b"old")
    connection = start_request(method, web.redirect(op, path, overwrite=True), header)
    connection.sendall(body)
    connection.shutdown(socket.SHUT_WR)
    assert status_of(connection) == 400
    assert client.read(path) == b"old"


def test_overlapping_appends_both_land_whole(web, client, folder):
    path = f"{folder}/file"
    client.write(path, b"old ")
    slow = start_upload("POST", web.redirect("APPEND", path))
    slow.sendall(b"2\r\nsl\r\n")
    assert web.call("APPEND", path, b"quick ").status_code == 200
    slow.sendall(b"2\r\now\r\n0\r\n\r\n")
    assert status_of(slow) == 200
    assert client.read(path) == b"old quick slow"


def test_an_append_does_not_bring_back_a_deleted_file(web, client, folder):
    client.write(f"{folder}/file", b"old")
    slow = start_upload("POST", web.redirect("APPEND", f"{folder}/file"))
    client.delete(f"{folder}/file")
    slow.sendall(b"4\r\ntail\r\n0\r\n\r\n")
    assert status_of(slow) == 404
    assert not list(client.listdir(folder))


def test_a_client_that_sends_its_body_to_both_hops_is_heard(web, cluster, client, folder):
    url = f"{cluster.url}/webhdfs/v1{folder}/file?op=CREATE&delegation={cluster.token}"
    assert [web.session.put(url, DATA * 4).status_code for _ in range(2)] == [201, 403]
    assert client.read(f"{folder}/file") == DATA * 4


@pytest.fixture
def slow(make_cluster):
    """An open upload to a DataNode that soon tires of other requests."""
    cluster = make_cluster(datanodes=1, timing={"idle_read_s": 3})
    url = WebHdfs(cluster.url, delegation=cluster.token).redirect("CREATE", "/file")
    return start_upload("PUT", url)


def test_an_upload_may_pause_for_longer_than_other_requests(slow):
    with socket.create_connection(slow.getpeername(), timeout=60) as idle:
        idle.sendall(b"GET ")
        assert idle.recv(100).startswith(b"HTTP/1.1 408 ")
    slow.sendall(b"4\r\nlate\r\n0\r\n\r\n")
    assert status_of(slow) == 201


def test_an_upload_may_trickle_and_other_requests_may_not(slow):
    with socket.create_connection(slow.getpeername(), timeout=60) as trickle:
        trickle.sendall(b"GET /")
        for _ in range(300):
            trickle.sendall(b"x")
            slow.sendall(b"1\r\nx\r\n")
            if select.select([trickle], [], [], 0.1)[0]:
                break
        else:
            pytest.fail("the trickle was never given up")
        assert trickle.recv(100).startswith(b"HTTP/1.1 408 ")
    slow.sendall(b"4\r\nlate\r\n0\r\n\r\n")
    assert status_of(slow) == 201


def test_open_transfers_are_limited_and_leave_room_for_replicas(make_cluster):
    cluster = make_cluster(datanodes=1)
    web = WebHdfs(cluster.url, delegation=cluster.token)
    url = web.redirect("CREATE", "/file")
    held = [start_upload("PUT", url) for _ in range(MAX_TRANSFERS)]
    assert failure(web.call("CREATE", "/other", b"data")) == (403, "RetriableException")
    cluster.client.write("/native", b"data")
    for connection in held:
        connection.close()
    wait_until(lambda: web.call("CREATE", "/other", b"data").status_code == 201)
    assert cluster.client.stat_many(["/file"]) == [None]


def test_reads_survive_bad_replicas_and_never_return_wrong_bytes(make_cluster):
    cluster = make_cluster(datanodes=3, block_size_bytes="1M", timing={"dead_refused_s": 600})
    web = WebHdfs(cluster.url, delegation=cluster.token)
    cluster.client.write("/file", DATA)
    cluster.client.write("/fragile", DATA, replication=1)

    cluster.corrupt("/fragile", block=2)
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        web.call("OPEN", "/fragile")
    wait_until(lambda: web.ask("OPEN", "/fragile").status_code != 307)
    assert failure(web.ask("OPEN", "/fragile")) == (403, "BlockMissingException")
    assert web.call("OPEN", "/fragile", length=2 << 20).content == DATA[: 2 << 20]

    # The NameNode has not yet given dn1 up, and must still send nobody there.
    cluster.corrupt("/file", block=1, datanode="dn2")
    cluster.kill("dn1")
    for number in range(8):
        assert web.call("OPEN", "/file").content == DATA
        assert web.call("CREATE", f"/new-{number}", b"new").status_code == 201


def test_fsspec_never_takes_an_error_for_data(cluster, client, folder):
    def delete_between_the_hops(url):
        if "ticket=" in url:
            client.delete(f"{folder}/file")
        return url

    client.write(f"{folder}/file", DATA)
    parts = urlsplit(cluster.url)
    filesystem = fsspec.filesystem(
        "webhdfs",
        host=parts.hostname,
        port=parts.port,
        token=cluster.token,
        data_proxy=delete_between_the_hops,
    )
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        filesystem.cat_file(f"{folder}/file")
