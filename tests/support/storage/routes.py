"""A walk of every route and method that real daemons serve, without their token."""

import json
import os
import re
from contextlib import contextmanager
from unittest import mock

import requests

from dfs import LocalCluster
from tests.support.docs import ROOT
from tests.support.waiting import wait_until

HOOK = """
import json, pathlib, sys
for role in {{"namenode", "datanode"}} & set(sys.orig_argv):
    from dfs.net.server import Server
    serve = Server.serve

    def list_routes_and_serve(self):
        app = self.wsgi_app
        {change}
        routes = [[rule.rule, sorted(rule.methods)] for rule in app.url_map.iter_rules()]
        pathlib.Path({folder!r}, role + ".json").write_text(json.dumps(routes))
        serve(self)

    Server.serve = list_routes_and_serve
"""
PUBLIC = {"/health", "/", "/ui/static/<name>"}


@contextmanager
def listing_cluster(folder, change="pass"):
    """A cluster whose daemons list their routes, after running the line `change` on `app`."""
    (folder / "sitecustomize.py").write_text(HOOK.format(folder=str(folder), change=change))
    with (
        mock.patch.dict(os.environ, PYTHONPATH=f"{folder}{os.pathsep}{ROOT}"),
        LocalCluster(datanodes=1) as cluster,
    ):
        yield cluster


def walk(cluster, folder):
    """Returns how many routes and methods were tried."""
    token, tried = cluster.token, 0
    urls = {"namenode": cluster.url, "datanode": cluster.client.status().datanodes[0].url}
    genuine = {"Authorization": f"Bearer {token}"}
    session = requests.Session()
    session.trust_env = False
    for role, url in urls.items():
        for rule, methods in _routes(folder / f"{role}.json"):
            path = re.sub(r"<any_path.*>", "/x?op=GETFILESTATUS", rule)
            path = re.sub(r"<[^>]*>", "1", path)
            attempts = [genuine | {"Host": "elsewhere.test"}, genuine | {"Origin": "null"}]
            if rule not in PUBLIC:
                attempts += [{}, {"Authorization": f"Bearer {token[:-1]}"}]
            for method in methods:
                tried += 1
                for headers in attempts:
                    reply = session.request(
                        method, url + path, headers=headers, allow_redirects=False
                    )
                    # Flask itself answers OPTIONS on a route that checks its own credential.
                    is_bare = method == "OPTIONS" and len(headers) < 2 and not reply.content
                    assert reply.status_code in (401, 403) or is_bare, f"{method} {rule} is open"
                    assert token not in reply.text
                    assert "Access-Control-Allow-Origin" not in reply.headers
    return tried


def _routes(path):
    wait_until(lambda: path.exists() and path.read_text())
    return json.loads(path.read_text())
