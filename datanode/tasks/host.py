"""The place a task runs in on a cluster. Only the worker's processes import this module."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

import msgspec

from datanode.tasks.access import Access
from dfs import paths
from dfs.client import Client, FileReader, Upload
from dfs.client.datanodes import OwnNode
from dfs.errors import InvalidError, UnavailableError
from dfs.net.namenode import NameNodeLink
from dfs.wire import Address, Block, LocatedBlock
from mapreduce.protocol import InputFile, OutputFile, Partition
from mapreduce.wire import GrantPartitions, dfs_path
from mapreduce.worker import AttemptFiles, Order
from mapreduce.worker.host import FetchError, Host
from mapreduce.worker.partitions import PIECE_BYTES, open_verified, verified

ACCESSES = msgspec.msgpack.Decoder(Access)  # made before any fork


class ClusterHost(Host):
    def __init__(self, order: Order) -> None:
        super().__init__(order)
        access = self._access = ACCESSES.decode(order.access)
        self._client = Client.on_node(
            NameNodeLink(access.namenode_url, access.token, access.timing),
            OwnNode(access.node, Path(access.replicas)),
        )
        self._readable: dict[str, Path | None] = {access.node: self._files.job_folder}
        # So that `dfs://` in job code means the cluster that the job runs on.
        os.environ.update(DFS_URL=access.namenode_url, DFS_TOKEN=access.token)

    def open_input(self, file: InputFile) -> BinaryIO:
        path = dfs_path(file.url)
        if path is None:
            try:
                return super().open_input(file)
            except FileNotFoundError:
                raise InvalidError(
                    f"{file.url}: {self._access.node} finds no such file. Input outside the DFS "
                    "must look the same from every DataNode. Copy it in with `dfs put`."
                ) from None
        blocks = [self._locate(block) for block in file.blocks]
        return cast(BinaryIO, FileReader(self._client.datanodes, path, blocks))

    def _locate(self, block: Block) -> LocatedBlock:
        """The reader asks the NameNode about a block only if it is needed and is not here."""
        access = self._access
        here = os.path.exists(f"{access.replicas}/{block.id}")
        return LocatedBlock(
            block, [Address(access.node, access.peers[access.node])] if here else []
        )

    def _read_partition(self, partition: Partition) -> BinaryIO:
        try:
            folder = self._readable_folder(partition.node)
            if folder is None:
                return self._download(partition)
        except UnavailableError as error:
            raise FetchError(partition, "unreachable", error) from error
        path = AttemptFiles(folder, partition.attempt_id).partitions
        return open_verified(path, partition.offset, partition)

    def _readable_folder(self, node: str) -> Path | None:
        """Asking first means that the disk of a node that was killed is not read."""
        if node not in self._readable:
            url, folder = self._url_of(node), None
            if url.startswith("http://127."):
                grant = GrantPartitions(self._order.assignment.job_id)
                folder = Path(self._client.namenode.link.call(url, grant))
            self._readable[node] = folder if folder and os.access(folder, os.X_OK) else None
        return self._readable[node]

    def _url_of(self, node: str) -> str:
        if node not in self._access.peers:
            raise UnavailableError("that node has left the cluster")
        return self._access.peers[node]

    def _download(self, partition: Partition) -> BinaryIO:
        route = f"partitions/{partition.attempt_id}/{partition.offset}/{partition.size_bytes}"
        link, url = self._client.namenode.link, self._url_of(partition.node)
        small = partition.size_bytes <= PIECE_BYTES
        copy = BytesIO() if small else tempfile.TemporaryFile(dir=self.scratch)  # noqa: SIM115
        with link.stream("GET", f"{url}/{route}") as reply:
            while piece := reply.read(PIECE_BYTES):
                copy.write(piece)
                self._gauge.beat()
        return verified(cast(BinaryIO, copy), partition)

    @contextmanager
    def _write_output(self, name: str) -> Iterator[BinaryIO]:
        folder, access = dfs_path(self._order.spec.output), self._access
        if folder is None:
            with super()._write_output(name) as staged:
                yield staged
            return
        upload = Upload(self._client, access.upload)
        writer = upload.create(
            paths.child(folder, name),
            replication=access.replication,
            block_size_bytes=access.block_size_bytes,
        )
        yield cast(BinaryIO, writer)
        (file,) = upload.finish()
        self._outputs.append(OutputFile(name, writer.tell(), msgspec.msgpack.encode(file)))
