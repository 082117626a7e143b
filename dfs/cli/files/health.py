"""`blocks` and `fsck`."""

import itertools
from typing import Any

import click

from dfs import terminal
from dfs.cli.files.arguments import each_match, json_option, matches, path_argument, paths_argument
from dfs.client.fsck import BlockHealth, check_files
from dfs.errors import InvalidError, NotFoundError

UNREADABLE = ("corrupt", "missing")


@click.command()
@json_option
@path_argument("path")
def blocks(path: str, as_json: bool) -> None:
    """Show each block of a file, and the DataNodes that hold it."""
    client, found = matches(path)
    if not found:
        raise NotFoundError(f"{path}: No such file or directory")
    if len(found) > 1:
        raise InvalidError(f"{path} matches {len(found):,} paths. Name one file.")
    located = next(client.locate([found[0].path])).blocks
    offsets = itertools.accumulate((each.block.size_bytes for each in located), initial=0)
    rows: list[dict[str, Any]] = [
        {
            "id": each.block.id,
            "offset": offset,
            "size": each.block.size_bytes,
            "datanodes": sorted(node.id for node in each.datanodes),
        }
        for each, offset in zip(located, offsets, strict=False)
    ]
    if as_json:
        terminal.say_json(rows)
        return
    table = [
        (number, row["offset"], row["size"], row["id"], " ".join(row["datanodes"]) or "none")
        for number, row in enumerate(rows)
    ]
    terminal.say_table([("Block", "Offset", "Size", "Id", "DataNodes"), *table], right=range(3))


@click.command()
@click.option("--quick", is_flag=True, help="Trust the NameNode, and read no replica.")
@click.option(
    "-v", "-files", "-blocks", "-locations", "verbose", is_flag=True, help="Show every block."
)
@json_option
@paths_argument(required=False)
def fsck(texts: tuple[str, ...], quick: bool, verbose: bool, as_json: bool) -> int:
    """Verify every replica. Exit with 0 only if every block can be read."""
    counted = ["files", "size", "blocks", "corrupt_replicas", "under_replicated", *UNREADABLE]
    totals = dict.fromkeys(counted, 0)
    problems, found = [], list(each_match(texts or ["/"]))
    if not found:
        return 1
    for client, top in found:
        for file in check_files(client, top.path, verify=not quick):
            totals["files"] += 1
            totals["size"] += file.status.size_bytes
            totals["blocks"] += len(file.blocks)
            troubled = [each for each in file.blocks if each.state != "healthy" or each.corrupt_on]
            for block in troubled:
                totals["corrupt_replicas"] += len(block.corrupt_on)
                if block.state != "healthy":
                    totals[block.state] += 1
            for block in [] if as_json else file.blocks if verbose else troubled:
                terminal.say(f"{file.status.path}: {_explain(block, file.status.replication)}")
            if troubled:
                problems.append({"path": file.status.path, "blocks": troubled})
    healthy = not any(totals[state] for state in UNREADABLE)
    if as_json:
        terminal.say_json({"healthy": healthy, **totals, "problems": problems})
    else:
        terminal.say_table(
            [
                ("Files:", totals["files"]),
                ("Size:", terminal.human_size(totals["size"])),
                ("Blocks:", totals["blocks"]),
                ("Corrupt replicas:", totals["corrupt_replicas"]),
                ("Under-replicated blocks:", totals["under_replicated"]),
                ("Corrupt blocks:", totals["corrupt"]),
                ("Missing blocks:", totals["missing"]),
            ]
        )
        verdict = "HEALTHY" if healthy else "CORRUPT"
        terminal.say(f"The filesystem under path '{' '.join(texts) or '/'}' is {verdict}")
    return 0 if healthy else 1


def _explain(block: BlockHealth, replication: int) -> str:
    state = {"healthy": "readable", "under_replicated": "under-replicated"}.get(block.state)
    good = f" ({' '.join(block.datanodes)})" if block.datanodes else ""
    bad = f", corrupt on {' '.join(block.corrupt_on)}" if block.corrupt_on else ""
    return (
        f"bytes {block.offset} to {block.offset + block.size} are {state or block.state.upper()}: "
        f"{len(block.datanodes)} of {replication} replicas are good{good}{bad}"
    )
