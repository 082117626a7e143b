"""The crash-point sweep: fail an operation at each of its steps in turn, recover, and check."""

import errno
import os
import random
import sqlite3
import tempfile
from contextlib import contextmanager
from pathlib import Path

from dfs import replica
from dfs.errors import ChecksumError, DfsError, StorageError
from tests.support.storage.operations import OPERATIONS
from tests.support.storage.rig import NAMENODE, Crash, Rig

FAULTS = ("kill", "power cut", "ENOSPC", "EIO")
_ERRORS = {
    "ENOSPC": (errno.ENOSPC, sqlite3.SQLITE_FULL, {"write", "sync file", "rename", "commit"}),
    "EIO": (
        errno.EIO,
        sqlite3.SQLITE_IOERR_FSYNC,
        {"write", "sync file", "sync folder", "rename", "remove", "commit", "committed"},
    ),
}


def steps_of(name):
    """Each (daemon, step) that the operation passes through when nothing goes wrong."""
    return run(name)[0]


def cases(name):
    """Each fault, with the number of each step at which it can strike."""
    return [
        (fault, at)
        for at, (_, step) in enumerate(steps_of(name))
        for fault in FAULTS
        if fault not in _ERRORS or step in _ERRORS[fault][2]
    ]


def sample(name):
    """A kill before and after each commit, and each kind of fault at two other steps."""
    steps, recovery = run(name)
    rng, every = random.Random(name), cases(name)
    for at, step in enumerate(steps):
        if step in ((NAMENODE, "commit"), (NAMENODE, "committed")):
            run(name, "kill", at)
    for fault in FAULTS:
        places = [at for each, at in every if each == fault]
        for at in rng.sample(places, min(2, len(places))):
            again_at = rng.randrange(len(recovery) // 2) if fault == "power cut" else None
            run(name, fault, at, again_at)


def run(name, fault=None, at=None, again_at=None):
    """Returns the steps of the operation, and those of the recovery that followed.

    The fault strikes at step `at`, and the power fails at step `again_at` of the recovery.
    """
    operation, rng = OPERATIONS[name](), random.Random(at)
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        try:
            operation.prepare(rig)
            with _watching(rig, rng, fault, at) as steps:
                acknowledged = _attempt(operation, rig, fault)
                rig.settle()
            rig.cut_power(rng if at and at % 2 else None)
            if acknowledged:
                _check_durable(rig, operation)
            with _watching(rig, rng, "power cut", again_at) as recovery:
                rig.recover()
            rig.client_is_alive = True
            found = operation.observe(rig)
            allowed = [operation.after] if acknowledged else [operation.before, operation.after]
            assert found in allowed, f"acknowledged: {acknowledged}, and found {found}"
            _check_healed(rig, operation, found)
        except BaseException as error:
            error.add_note(f"{name}: {fault} at step {at}, and a second crash at {again_at}")
            raise
    return steps, recovery


@contextmanager
def _watching(rig, rng, fault, at):
    steps = []

    def on_point(daemon, step):
        steps.append((daemon, step))
        if len(steps) - 1 != at:
            return
        if fault == "kill":
            rig.kill(daemon)
        elif fault == "power cut":
            rig.cut_power(rng if at % 2 else None)
        elif daemon == NAMENODE:
            error = sqlite3.OperationalError(fault)
            error.sqlite_errorcode = _ERRORS[fault][1]
            raise error
        else:
            raise OSError(_ERRORS[fault][0], os.strerror(_ERRORS[fault][0]))

    rig.on_point = on_point
    yield steps
    rig.on_point = lambda daemon, step: None
    assert at is None or at < len(steps), "the fault never struck"


def _attempt(operation, rig, fault):
    """Whether the operation was acknowledged. One failed daemon is no excuse for failing it."""
    try:
        operation.perform(rig)
    except Crash:
        return False
    except StorageError:
        assert fault == "ENOSPC" or not rig.client_is_alive
        return False
    except DfsError as error:
        raise AssertionError(f"the operation failed: {error!r}") from error
    return True


def _check_durable(rig, operation):
    for block in operation.written:
        copies = [name for name in rig.disks if _is_intact(rig, name, block)]
        assert len(copies) >= 2, f"an acknowledged block is intact only on {copies}"


def _check_healed(rig, operation, found):
    """In time each block has just its replicas, and nothing else is left on any disk."""
    operation.release(rig)
    for node in rig.nodes.values():
        for block_id in node.store.ledger.block_ids():
            node.store.verify(block_id)
    rig.settle(seconds=rig.settings.timing.lease_s + 1)
    assert operation.observe(rig) == found
    paths = [each.path for each in rig.client.listdir("/", recursive=True) if not each.is_directory]
    expected = []
    for file in rig.client.locate(paths):
        for located in file.blocks:
            names = [node.id for node in located.datanodes]
            assert len(names) == file.status.replication
            assert all(_is_intact(rig, name, located.block) for name in names)
            expected += [rig.replica(name, located.block.id) for name in names]
    on_disk = [path for path in rig.folder.glob("dn*/**/*") if path.is_file()]
    assert {path.name for path in set(on_disk) - set(expected)} == {"identity.json"}


def _is_intact(rig, name, block):
    try:
        list(replica.read_file(rig.replica(name, block.id).parent, replica.whole(block)))
    except (ChecksumError, FileNotFoundError):
        return False
    return True
