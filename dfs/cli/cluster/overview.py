"""`status`. It answers at once, also when the NameNode is down or frozen."""

from typing import Any

import click
import msgspec

from dfs import terminal, wire
from dfs.client import Client
from dfs.cluster import processes
from dfs.errors import UnavailableError
from dfs.home import DaemonFolder, Home


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--watch", "watching", is_flag=True, help="Keep it up to date, until Ctrl-C.")
def status(as_json: bool, watching: bool) -> int:
    """Show the daemons and the health of the blocks. Exit with 1 if the NameNode is down."""
    if as_json and watching:
        raise click.UsageError("Give --json or --watch, not both.")
    client = Client()
    if watching:
        from dfs.cli.watch import watch  # rich is slow to import

        watch(client)
        return 0
    location = client.namenode.location
    report = _local(client, location) if isinstance(location, Home) else _ask(client)
    (terminal.say_json if as_json else _show)(report)
    return 0 if report["namenode"]["state"] == "live" else 1


def _ask(client: Client) -> dict[str, Any]:
    report = msgspec.to_builtins(client.namenode.call_once(wire.Status()))
    namenode = {"pid": report.pop("pid"), "state": "live"}
    return {"url": client.namenode.url, "token_file": None, "namenode": namenode, **report}


def _local(client: Client, home: Home) -> dict[str, Any]:
    """The NameNode's view, corrected by what this machine knows of the processes."""
    if not home.any_running():
        raise home.no_cluster()
    namenode = _process(home.namenode)
    report: dict[str, Any] = {"url": None, "namenode": namenode, "datanodes": []}
    if namenode["state"] == "running":
        try:
            report = _ask(client)
        except UnavailableError:
            namenode["state"] = "not answering"
    known = {node["id"]: node for node in report["datanodes"]}
    for name in home.datanode_ids():
        folder = home.datanode(name)
        process = _process(folder)
        node = known.setdefault(name, {"id": name, "directory": str(folder.path), **process})
        node["process"] = process["state"]
    return {**report, "token_file": str(home.token_file), "datanodes": list(known.values())}


def _process(folder: DaemonFolder) -> dict[str, Any]:
    if not (running := folder.running()):
        return {"pid": None, "state": "stopped"}
    return {"pid": running.pid, "state": "paused" if processes.is_paused(folder) else "running"}


def _show(report: dict[str, Any]) -> None:
    namenode = report["namenode"]
    if namenode["state"] != "live":
        remedy = "resume" if namenode["state"] == "paused" else "revive"
        terminal.say(f"The NameNode is {namenode['state']}. Run `dfs cluster {remedy} namenode`.")
        terminal.say_table((node["id"], node["state"]) for node in report["datanodes"])
        return
    terminal.say(f"NameNode {report['url']}, pid {namenode['pid']}")
    if report["read_only"]:
        terminal.say(report["read_only"])
    elif report["safe_mode"]:
        terminal.say("In safe mode until the DataNodes have reported.")
    terminal.say(
        f"{terminal.plural(report['blocks'], 'block')}: "
        f"{report['under_replicated_blocks']:,} under-replicated, "
        f"{report['missing_blocks']:,} missing, "
        f"{terminal.plural(report['corrupt_replicas'], 'corrupt replica')}"
    )
    header = ("DataNode", "State", "Rack", "Pid", "Replicas", "Used", "Free")
    terminal.say_table([header, *map(_row, report["datanodes"])], right=range(3, 7))


def _row(node: dict[str, Any]) -> tuple[object, ...]:
    state, process = node["state"], node.get("process", "running")
    if process not in ("running", state) and (state, process) != ("dead", "stopped"):
        state = f"{state} ({process})"
    sizes = [terminal.human_size(node.get(name, 0)) for name in ("used_bytes", "free_bytes")]
    pid = "-" if process == "stopped" else node["pid"]
    return node["id"], state, node.get("rack", "-"), pid, node.get("replicas", 0), *sizes
