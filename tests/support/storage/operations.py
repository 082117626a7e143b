"""The operations that the crash-point sweep interrupts, each with its two allowed outcomes."""

from unittest import mock

import msgspec

from dfs import wire
from dfs.client.writing import Upload
from dfs.net.namenode import new_id
from mapreduce.history import JobHistory, JobStatus
from mapreduce.protocol import JobSpec, OutputFile
from mapreduce.scheduler.events import Commit
from mapreduce.wire import Submission
from namenode.jobs.store import JobStore, StoredJob
from namenode.metadata import uploads

OLD, NEW = b"old " * 20, b"new " * 40


class Operation:
    before = {"/d/a": OLD}

    def __init__(self):
        self.written = []  # blocks that must be on two disks once it is acknowledged

    def prepare(self, rig):
        for path, data in self.before.items():
            rig.client.write(path, data)

    def observe(self, rig):
        entries = rig.client.listdir("/", recursive=True)
        return {each.path: rig.client.read(each.path) for each in entries if not each.is_directory}

    def release(self, rig):
        """Let go of anything that rightly outlives a crash."""


class Put(Operation):
    path, mode = "/e/b", "create"
    after = {"/d/a": OLD, "/e/b": NEW}

    def perform(self, rig):
        with mock.patch.object(uploads, "publish", wraps=uploads.publish) as publish:
            rig.client.write(self.path, NEW, self.mode, block_size_bytes=100)
        self.written = [each.block for file in publish.call_args.args[2] for each in file.blocks]


class Overwrite(Put):
    path, mode = "/d/a", "overwrite"
    after = {"/d/a": NEW}


class Append(Put):
    path, mode = "/d/a", "append"
    after = {"/d/a": OLD + NEW}


class Rename(Operation):
    before = {"/d/a": OLD, "/d/b": NEW}
    after = {"/d/b": OLD}

    def perform(self, rig):
        rig.client.rename("/d/a", "/d/b", overwrite=True)


class Delete(Operation):
    before = {"/d/a": OLD, "/d/e/b": NEW, "/kept": OLD}
    after = {"/kept": OLD}

    def perform(self, rig):
        rig.client.delete("/d", recursive=True, trash=False)


class Repair(Operation):
    """One replica is gone, and the rot in another has yet to be found."""

    after = Operation.before

    def prepare(self, rig):
        super().prepare(rig)
        self.block = next(rig.client.locate(["/d/a"])).blocks[0].block
        rig.disks["dn1"].remove(rig.replica("dn1", self.block.id))
        rig.disks["dn2"].rot(rig.replica("dn2", self.block.id))

    def perform(self, rig):
        for store in [node.store for node in rig.nodes.values()]:
            store.verify(self.block.id)


class Trim(Operation):
    """Down to one replica, when two of the three have rotted unseen."""

    after = Operation.before

    def prepare(self, rig):
        super().prepare(rig)
        block = next(rig.client.locate(["/d/a"])).blocks[0].block
        for name in ("dn1", "dn2"):
            rig.disks[name].rot(rig.replica(name, block.id))

    def perform(self, rig):
        rig.client.set_attributes("/d/a", replication=1)


class JobCommit(Operation):
    """The parts, the marker and the job's success replace an older output in one step."""

    before = {"/out/part-00000": OLD, "job": "running"}
    after = {
        "/out/part-00000": NEW,
        "/out/part-00001": NEW,
        "/out/_SUCCESS": b"",
        "job": "succeeded",
    }

    def prepare(self, rig):
        rig.client.write("/out/part-00000", OLD)
        spec = JobSpec("job", [], "dfs:///out", [], overwrite=True)
        self.job = StoredJob(spec, [], JobStatus("job-1", "job", "running", spec.output, 0, 0))
        self._store(rig).add(self.job, Submission(new_id(), spec, b""))
        upload = Upload(rig.client, self.job.upload)
        for number in range(2):
            upload.create(f"/out/part-0000{number}").write(NEW)
        self.files = upload.finish()

    def perform(self, rig):
        outputs = [OutputFile(f.path, len(NEW), msgspec.msgpack.encode(f)) for f in self.files]
        history = JobHistory(msgspec.structs.replace(self.job.status, state="succeeded"))
        self._store(rig).publish(self.job, Commit(self.job.id, outputs, history))
        self.written = [each.block for file in self.files for each in file.blocks]

    def observe(self, rig):
        return super().observe(rig) | {"job": self._store(rig).status(self.job.id).state}

    def release(self, rig):
        rig.client.namenode.call(wire.EmptyTrash())

    def _store(self, rig):
        return JobStore(rig.folder / "namenode" / "jobs", rig.cluster)


OPERATIONS = {
    "put": Put,
    "overwrite": Overwrite,
    "append": Append,
    "rename": Rename,
    "delete": Delete,
    "repair": Repair,
    "trim": Trim,
    "job commit": JobCommit,
}
