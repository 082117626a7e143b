"""Real Hadoop: its shell, and an HDFS to compare with."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

HADOOP = Path(__file__).parents[2] / "benchmarks/peers/hadoop"


def hadoop_fs(*arguments, env, stdin=""):
    return subprocess.run(
        [HADOOP, "fs", *map(str, arguments)],
        env=os.environ
        | {"LC_ALL": "C.UTF-8", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
        | env,
        input=stdin,
        capture_output=True,
        text=True,
    )


@contextlib.contextmanager
def real_hdfs(folder):
    """Runs a NameNode and three DataNodes on free ports, and gives the URL of their WebHDFS."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        rpc_port, http_port = a.getsockname()[1], b.getsockname()[1]
    env = os.environ | {
        "PEER_STATE": str(folder),
        "PEER_RPC_PORT": str(rpc_port),
        "PEER_HTTP_PORT": str(http_port),
    }
    try:
        subprocess.run([HADOOP, "start"], env=env, check=True)
        yield f"http://127.0.0.1:{http_port}"
    finally:
        subprocess.run([HADOOP, "stop"], env=env, check=True)
