"""Who may do what: tokens, tickets and the tokenless setting."""

import json

import hdfs
import pytest
import requests
from click.testing import CliRunner

from dfs.cli.env import env
from dfs.webhdfs.credentials import Ticket, make_hadoop_token
from tests.support.webhdfs import METHODS, WebHdfs, failure

REFUSED = (401, "SecurityException")


def test_a_wrong_credential_is_refused(cluster, client, folder):
    foreign = make_hadoop_token("another cluster's token", "ann", "127.0.0.1:1")
    for given in (None, "", "é", "A", cluster.token[:-1], foreign):
        web = WebHdfs(cluster.url, delegation=given, **{"user.name": "root"})
        for op in ("GETFILESTATUS", "OPEN", "NO_SUCH_OP", *METHODS):
            assert failure(web.ask(op, f"{folder}/new")) == REFUSED
    assert not list(client.listdir(folder))


def test_the_printed_token_names_its_user_and_opens_only_webhdfs(cluster, client, folder):
    printed = CliRunner().invoke(env, ["--json", "--user", "ann"]).output
    token = json.loads(printed)["WEBHDFS_TOKEN"]
    web = WebHdfs(cluster.url, delegation=token)
    web.call("CREATE", f"{folder}/file", b"")
    assert client.stat(f"{folder}/file").owner == "ann"
    assert web.json("GETHOMEDIRECTORY", "/") == "/user/ann"
    headers = {"Authorization": f"Bearer {token}"}
    assert web.session.post(f"{cluster.url}/rpc/Status", "{}", headers=headers).status_code == 401
    assert cluster.token not in printed


def test_a_ticket_is_good_for_one_operation_on_one_path(web, cluster, client, folder):
    client.write(f"{folder}/public", b"public")
    client.write(f"{folder}/secret", b"secret")
    url = web.redirect("OPEN", f"{folder}/public")
    assert cluster.token not in url
    assert web.session.get(url).content == b"public"
    assert web.session.get(url.replace("offset=0", "offset=3")).content == b"lic"

    address, _, _ = url.partition("&ticket=")
    expired = Ticket("OPEN", expires_s=1).seal(cluster.token, f"{folder}/public")
    for method, changed in [
        ("GET", url.replace("/public", "/secret")),
        ("POST", url.replace("OPEN", "APPEND")),
        ("GET", url.replace("ticket=", "ticket=A")),
        ("GET", f"{address}&ticket={expired}"),
        ("GET", address),
    ]:
        assert failure(web.session.request(method, changed)) == REFUSED


def test_a_create_ticket_cannot_be_made_to_overwrite(web, client, folder):
    url = web.redirect("CREATE", f"{folder}/file")
    assert web.session.get(url).status_code == 400
    assert web.session.put(url, b"first").status_code == 201
    assert web.session.put(f"{url}&overwrite=true", b"second").status_code == 403
    assert client.read(f"{folder}/file") == b"first"


@pytest.mark.parametrize("header", [{"Origin": "http://example.org"}, {"Host": "example.org"}])
def test_other_web_sites_are_refused(web, header):
    web.session.headers.update(header)
    assert web.ask("GETFILESTATUS", "/").status_code == 401


def test_a_tokenless_cluster_of_one_node_opens_webhdfs_alone(make_cluster):
    cluster = make_cluster(datanodes=1, tokenless_webhdfs=True)
    stock = hdfs.InsecureClient(cluster.url, user="ann")
    stock.write("notes.txt", b"hello", replication=3)  # as Java always asks
    status = cluster.client.stat("/user/ann/notes.txt")
    assert (status.owner, status.replication, status.size_bytes) == ("ann", 1, 5)
    assert requests.post(f"{cluster.url}/rpc/Status", "{}").status_code == 401

    assert WebHdfs(cluster.url).json("DELETE", "/", recursive=True) is False
    assert stock.delete("notes.txt", skip_trash=False)
    assert stock.list(".") == [".Trash"]
