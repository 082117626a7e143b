"""The same random operations go to minidoop and to real HDFS, and must have the same outcomes."""

import random
import re
from collections import Counter
from dataclasses import dataclass

import pytest

from dfs import LocalCluster
from tests.support.docs import ROOT
from tests.support.hadoop import real_hdfs
from tests.support.webhdfs import WebHdfs

pytestmark = pytest.mark.timeout(900)

SEEDS = range(3)
STEPS = 400
BLOCK_BYTES = 1 << 20  # the least that HDFS takes
NAMES = ["a", "b", "c d", "é=日"]
WEIGHTS = {
    "CREATE": 6,
    "APPEND": 3,
    "MKDIRS": 3,
    "RENAME": 6,
    "DELETE": 2,
    "OPEN": 4,
    "GETFILESTATUS": 2,
    "LISTSTATUS": 2,
    "GETCONTENTSUMMARY": 1,
    "GETFILECHECKSUM": 2,
    "CHECKACCESS": 1,
    "SETREPLICATION": 1,
    "SETPERMISSION": 1,
    "SETOWNER": 1,
    "SETTIMES": 1,
}
SET_TIMES_MS = [-1, 1000, 1_234_567_890_123]


@dataclass
class Step:
    op: str
    path: str
    parameters: dict
    tree: dict  # as it was before the step
    data: bytes | None = None

    def is_below_a_file(self, path):
        files = (name for name, entry in self.tree.items() if entry["type"] == "FILE")
        return any(path.rstrip("/").startswith(f"{name}/") for name in files)

    def __repr__(self):
        return f"{self.op} {self.path} {self.parameters} ({len(self.data or b'')} bytes)"


@dataclass
class Outcome:
    status: int
    value: object  # the exception's Java name, the JSON or the data


def creates_below_a_file(step, ours, theirs):
    refusal = Outcome(403, "org.apache.hadoop.fs.ParentNotDirectoryException")
    applies = step.op == "CREATE" and step.is_below_a_file(step.path)
    return applies and ours == refusal and theirs.status == 403


def renames_below_a_file(step, ours, theirs):
    refused = ours == Outcome(200, {"boolean": False}) or ours.status == 403
    applies = step.op == "RENAME" and step.is_below_a_file(step.parameters["destination"])
    return applies and refused and theirs.status == 500


def is_in_another_order(step, ours, theirs):
    if (step.op, ours.status, theirs.status) != ("LISTSTATUS", 200, 200):
        return False
    entries, expected = (each.value["FileStatuses"]["FileStatus"] for each in (ours, theirs))
    return entries == sorted(expected, key=lambda entry: entry["pathSuffix"])


# Rows of the manual's table of differences, each with the outcomes that it excuses.
DIFFERENCES = {
    "`CREATE` below a file": creates_below_a_file,
    "`RENAME` to below a file": renames_below_a_file,
    "Order of a listing": is_in_another_order,
}
# The rows that `comparable` and `reset_implied_parents` rest on.
LEVELLED = ["Access time", "Permission of implied parents"]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with LocalCluster() as cluster, real_hdfs(tmp_path_factory.mktemp("hdfs")) as url:
        ours = WebHdfs(cluster.url, delegation=cluster.token)
        theirs = WebHdfs(url)
        # HDFS enforces permissions on all but the owner of its root.
        superuser = theirs.json("GETFILESTATUS", "/")["owner"]
        ours.always["user.name"] = theirs.always["user.name"] = superuser
        yield ours, theirs


def test_random_operations_have_the_same_outcomes(pair):
    seen, unexplained = Counter(), []
    for seed in SEEDS:
        rng, top = random.Random(seed), f"/seed-{seed}"
        for side in pair:
            side.json("MKDIRS", top)
        tree = snapshot(pair[0], top)
        for _ in range(STEPS):
            step = choose_step(rng, top, tree)
            ours, theirs = (perform(side, step) for side in pair)
            seen[step.op, theirs.status < 300 and theirs.value != {"boolean": False}] += 1
            if ours != theirs and not any(f(step, ours, theirs) for f in DIFFERENCES.values()):
                unexplained.append(f"{step}: {str(ours)[:400]} but HDFS {str(theirs)[:400]}")
            if not step.op.startswith(("GET", "LIST", "OPEN", "CHECK")):
                tree = snapshot(pair[0], top)
                reset_implied_parents(pair[1], step, tree.keys() - step.tree.keys())
                assert tree == snapshot(pair[1], top), f"seed {seed}, after {step}"
    assert not unexplained, "\n".join(unexplained)
    assert set(seen) == {(op, worked) for op in WEIGHTS for worked in (True, False)}


def test_the_manual_lists_every_excused_difference():
    rows = re.findall(r"^\| (.+?) \|", (ROOT / "docs/webhdfs.md").read_text(), re.MULTILINE)
    assert {*DIFFERENCES, *LEVELLED} <= set(rows)


def choose_step(rng, top, tree):
    def choose_path():
        known = rng.choice([top, *tree])
        further = rng.choices(NAMES, k=rng.choice([0, 0, 0, 1, 1, 2]) or known == top)
        return "/".join([known, *further])

    def some(**choices):
        chosen = {name: rng.choice(values) for name, values in choices.items()}
        return {name: value for name, value in chosen.items() if value is not None}

    (op,) = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
    step = Step(op, choose_path() + rng.choice(["", "", "", "/"]), {}, tree)
    size = tree.get(step.path.rstrip("/"), {}).get("length", 0)
    if op in ("CREATE", "APPEND"):
        step.data = rng.randbytes(rng.choice([0, 1, 512, 700, 5000, BLOCK_BYTES, 2_500_000]))
    match op:
        case "CREATE":
            step.parameters = some(
                overwrite=[None, "true", "True", "false"],
                replication=[None, None, None, 1, 2, 3, 0],
                permission=["644", "600", "755"],
                blocksize=[BLOCK_BYTES],
            )
        case "MKDIRS" | "SETPERMISSION":
            step.parameters = some(permission=[None, "755", "700", "777", "1777", "888"])
        case "RENAME":
            step.parameters = some(
                destination=[*(choose_path() for _ in range(8)), step.path, top, "relative"],
                renameoptions=[None, None, None, None, "OVERWRITE", "NONE"],
            )
        case "DELETE":
            step.parameters = some(recursive=[None, "true", "false", "perhaps"])
        case "OPEN":
            step.parameters = some(
                offset=[None, None, 0, 1, size // 2, max(size - 1, 0), size, size + 1, -1],
                length=[None, None, 0, 1, size // 3, size + 5, -1],
            )
        case "CHECKACCESS":
            step.parameters = {"fsaction": "r--"}
        case "SETREPLICATION":
            step.parameters = some(replication=[None, 1, 2, 3, 0, "x"])
        case "SETOWNER":
            step.parameters = some(owner=[None, "ann"], group=[None, "supergroup", "staff"])
        case "SETTIMES":
            step.parameters = some(modificationtime=SET_TIMES_MS, accesstime=[None, *SET_TIMES_MS])
    return step


def perform(side, step):
    reply = side.call(step.op, step.path, step.data, **step.parameters)
    if reply.status_code >= 400:
        try:
            return Outcome(reply.status_code, reply.json()["RemoteException"]["javaClassName"])
        except ValueError:
            return Outcome(reply.status_code, reply.text)
    if step.op == "OPEN" or not reply.content:
        return Outcome(reply.status_code, reply.content)
    return Outcome(reply.status_code, reply.json(object_hook=comparable))


def comparable(fields):
    """Without ids, access times, and times that a clock gave."""
    if "fileId" in fields:
        del fields["fileId"], fields["accessTime"]
        if fields["modificationTime"] not in SET_TIMES_MS:
            fields["modificationTime"] = "now"
    return fields


def reset_implied_parents(hdfs, step, new_paths):
    if step.op in ("CREATE", "MKDIRS"):
        for path in new_paths - {step.path.rstrip("/")}:
            hdfs.ask("SETPERMISSION", path, permission="755")


def snapshot(side, folder):
    listing = side.ask("LISTSTATUS", folder).json(object_hook=comparable)
    tree = {}
    for entry in listing["FileStatuses"]["FileStatus"]:
        path = f"{folder}/{entry['pathSuffix']}"
        tree[path] = entry
        if entry["childrenNum"]:
            tree |= snapshot(side, path)
    return tree
