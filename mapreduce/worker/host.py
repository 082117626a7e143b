"""The place a task runs in, as the engine sees it: one machine, with storage reached by fsspec."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Literal

from fsspec.implementations.local import LocalFileSystem

from dfs.errors import ChecksumError, InvalidError
from mapreduce.protocol import (
    FetchFailed,
    InputFile,
    OutputFile,
    Partition,
    Position,
    Succeeded,
    TaskResult,
)
from mapreduce.urls import open_url
from mapreduce.worker.gauge import Gauge
from mapreduce.worker.orders import AttemptFiles, Order
from mapreduce.worker.partitions import PartitionWriter, open_verified
from mapreduce.worker.staging import Staging


class FetchError(Exception):
    """A partition cannot be read, which is its writer's problem and not its reader's."""

    def __init__(
        self, partition: Partition, reason: Literal["lost", "corrupt", "unreachable"], cause: object
    ) -> None:
        super().__init__(f"The output of {partition.attempt_id} on {partition.node}: {cause}")
        self.outcome = FetchFailed(partition, reason, str(self))


class Host:
    """A `TaskHost` that finds every partition in the job's folder. A DataNode extends it."""

    def __init__(self, order: Order) -> None:
        self._order = order
        self._files = AttemptFiles(Path(order.folder), order.assignment.attempt_id)
        self._files.scratch.mkdir(parents=True)
        self._gauge = Gauge(self._files.gauge)
        self._partitions = PartitionWriter(self._files.partitions)
        self._outputs: list[OutputFile] = []

    @classmethod
    def warm_up(cls) -> None:
        """Do once, before any fork, what each attempt would otherwise do for itself."""
        open_url("file:///")

    @property
    def scratch(self) -> Path:
        return self._files.scratch

    def report(self, progress: float, position: Position, status: str | None = None) -> None:
        self._gauge.show(progress, position, status)

    def open_input(self, file: InputFile) -> BinaryIO:
        fs, path = open_url(file.url)
        on_disk = isinstance(fs, LocalFileSystem)
        stream: BinaryIO = open(path, "rb") if on_disk else fs.open(path, "rb")  # noqa: SIM115
        if stream.seek(0, os.SEEK_END) != file.size_bytes:
            stream.close()
            raise InvalidError(
                f"{file.url}: this input changed after the job was submitted. Run the job again."
            )
        stream.seek(0)
        return stream

    def open_partition(self, partition: Partition) -> BinaryIO:
        self._gauge.beat()
        if partition.size_bytes == 0:
            return BytesIO()
        try:
            return self._read_partition(partition)
        except ChecksumError as error:
            raise FetchError(partition, "corrupt", error) from error
        except FileNotFoundError as error:
            raise FetchError(partition, "lost", "its file is gone") from error

    def _read_partition(self, partition: Partition) -> BinaryIO:
        path = AttemptFiles(self._files.job_folder, partition.attempt_id).partitions
        return open_verified(path, partition.offset, partition)

    def create_partition(self) -> AbstractContextManager[BinaryIO]:
        return self._partitions.create()

    def create_output(self, name: str) -> AbstractContextManager[BinaryIO]:
        if any(part in ("", ".", "..") or not part.isprintable() for part in name.split("/")):
            raise InvalidError(f"{name!r} cannot name an output file. Use a plain relative path.")
        return self._write_output(name)

    @contextmanager
    def _write_output(self, name: str) -> Iterator[BinaryIO]:
        attempt_id = self._files.attempt_id
        staging = Staging(self._order.spec.output, self._order.assignment.job_id)
        with staging.create(attempt_id, name) as file:
            yield file
        self._outputs.append(
            OutputFile(name, staging.size_bytes(attempt_id, name), attempt_id.encode())
        )

    def succeeded(self, result: TaskResult) -> Succeeded:
        return Succeeded(result, self._partitions.extents, self._partitions.digest(), self._outputs)
