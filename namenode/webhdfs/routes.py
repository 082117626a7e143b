"""Which operations there are, and who may ask for them."""

import ipaddress
from collections.abc import Callable

from flask import Flask, Response, request

from dfs.errors import AccessError
from dfs.net.app import same_secret
from dfs.webhdfs import serving
from dfs.webhdfs.credentials import read_hadoop_token
from dfs.webhdfs.query import Query
from namenode.cluster import Cluster
from namenode.files import Files
from namenode.metadata.edits import default_owner
from namenode.webhdfs.changes import Changes
from namenode.webhdfs.lookups import Lookups
from namenode.webhdfs.redirects import Redirects


def add_webhdfs_routes(app: Flask, cluster: Cluster, files: Files) -> None:
    lookups, changes = Lookups(cluster, files), Changes(cluster, files)
    redirects = Redirects(cluster, files)
    answered: dict[tuple[str, str], Callable[[Query], object]] = {
        ("GET", "GETFILESTATUS"): lookups.status,
        ("GET", "GETFILELINKSTATUS"): lookups.status,
        ("GET", "LISTSTATUS"): lookups.list_all,
        ("GET", "LISTSTATUS_BATCH"): lookups.list_page,
        ("GET", "GETCONTENTSUMMARY"): lookups.content_summary,
        ("GET", "GETQUOTAUSAGE"): lookups.quota_usage,
        ("GET", "GETFILEBLOCKLOCATIONS"): lookups.block_locations,
        ("GET", "CHECKACCESS"): lookups.check_access,
        ("GET", "GETSERVERDEFAULTS"): lookups.server_defaults,
        ("GET", "GETSTATUS"): lookups.capacity,
        ("GET", "GETHOMEDIRECTORY"): lambda query: {"Path": f"/user/{query.user}"},
        ("GET", "GETTRASHROOT"): lambda query: {"Path": f"/user/{query.user}/.Trash"},
        ("GET", "GETDELEGATIONTOKEN"): lambda _: {"Token": None},
        ("PUT", "MKDIRS"): changes.make_directories,
        ("PUT", "RENAME"): changes.rename,
        ("PUT", "SETREPLICATION"): changes.set_replication,
        ("PUT", "SETOWNER"): changes.set_owner,
        ("PUT", "SETPERMISSION"): changes.set_permission,
        ("PUT", "SETTIMES"): changes.set_times,
        ("DELETE", "DELETE"): changes.delete,
    }
    redirected: dict[tuple[str, str], Callable[[Query], str]] = {
        ("GET", "OPEN"): redirects.open,
        ("GET", "GETFILECHECKSUM"): redirects.checksum,
        ("PUT", "CREATE"): redirects.create,
        ("POST", "APPEND"): redirects.append,
    }

    def handle(query: Query) -> Response:
        query.user = _identify(query, cluster)
        serving.discard_body()
        operation = (query.method, query.op)
        if operation in answered:
            return serving.reply(answered[operation](query))
        if operation not in redirected:
            raise query.refuse("op", f"a {query.method} operation that minidoop supports")
        location = redirected[operation](query)
        if query.flag("noredirect"):
            return serving.reply({"Location": location})
        return serving.reply(status=307, location=location)

    serving.serve(app, handle)


def _identify(query: Query, cluster: Cluster) -> str:
    """Check the credential, and name the owner of new files. The name proves nothing."""
    token, given, user = cluster.link.token, query.text("delegation"), None
    if not (
        same_secret(given, token)
        or same_secret(request.environ.get("HTTP_AUTHORIZATION", ""), f"Bearer {token}")
        or (user := read_hadoop_token(token, given)) is not None
        or (cluster.settings.tokenless_webhdfs and _is_from_this_host())
    ):
        raise AccessError(
            "The token is missing or wrong. Send it as `delegation=`, or for Java set "
            "HADOOP_TOKEN. `dfs cluster env` prints both."
        )
    return query.name("doas") or query.name("user.name") or user or default_owner()


def _is_from_this_host() -> bool:
    return ipaddress.ip_address(request.environ["REMOTE_ADDR"]).is_loopback
