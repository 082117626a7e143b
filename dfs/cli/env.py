"""`dfs cluster env`: what WebHDFS clients need in order to reach the cluster."""

import shlex
import socket
from urllib.parse import urlsplit

import click

from dfs.client import Client
from dfs.terminal import say, say_json
from dfs.webhdfs.credentials import make_hadoop_token
from dfs.webhdfs.query import hadoop_url

USAGE = """\
# Set these in your shell with: eval "$(dfs cluster env)"
# hadoop:     hadoop fs -ls $HADOOP_FS/
# PySpark:    spark.read.text(f"{HADOOP_FS}/a.txt")
# HdfsCLI:    hdfs.TokenClient(WEBHDFS_URL, WEBHDFS_TOKEN)
# fsspec:     fsspec.open(f"{HADOOP_FS}/a.txt", token=WEBHDFS_TOKEN)
# smart_open: smart_open.open(f"{HADOOP_FS}/a.txt?delegation={WEBHDFS_TOKEN}")
# curl:       curl -L "$WEBHDFS_URL/webhdfs/v1/a.txt?op=OPEN&delegation=$WEBHDFS_TOKEN"\
"""


@click.command()
@click.option("--user", metavar="NAME", help="The owner of new files. Default: the cluster's.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def env(user: str | None, as_json: bool) -> None:
    """Print the variables that Hadoop, Spark and other WebHDFS clients need."""
    variables = client_variables(Client(), user)
    if as_json:
        say_json(variables)
        return
    for name, value in variables.items():
        say(f"export {name}={shlex.quote(value)}")
    print(USAGE)


def client_variables(client: Client, user: str | None = None) -> dict[str, str]:
    client.status()  # a wrong address or token fails here, with a better message than Java's
    url = client.namenode.url
    parts = urlsplit(url)
    tls = parts.scheme == "https"
    host, port = parts.hostname or "", parts.port or (443 if tls else 80)
    service = f"{socket.gethostbyname(host)}:{port}"
    token = make_hadoop_token(client.namenode.link.token, user or "", service, tls=tls)
    return {
        "WEBHDFS_URL": url,
        "WEBHDFS_HOST": host,
        "WEBHDFS_PORT": str(port),
        "WEBHDFS_TOKEN": token,
        "HADOOP_FS": hadoop_url(url),
        "HADOOP_TOKEN": token,
    }
