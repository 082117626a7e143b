"""How storage scales: `python -m benchmarks.scale.storage [manager] [restart] [folder]`.

manager   the real block manager among 10, 100 and 1,000 simulated DataNodes
restart   a real NameNode's start with many files, until it answers and until it is writable
folder    how long a second client waits while a huge folder is listed, moved and deleted
"""

import argparse
import gc
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from multiprocessing import get_context
from pathlib import Path

import psutil

from datanode.dialogue import Dialogue
from datanode.ledger import Ledger
from dfs import LocalCluster, wire
from dfs.client import Client
from dfs.heartbeat import Change, Heartbeat, Register, ReportPage
from dfs.home import Home
from dfs.net.namenode import new_id
from dfs.settings import Settings
from namenode.blocks.manager import BlockManager
from namenode.metadata import storage, uploads
from namenode.metadata.transaction import Transaction

FREE_BYTES = 1 << 40
CALLS = 20_000


def registration(name: str, rack: str = "default") -> Register:
    identity = name.encode().hex().zfill(32)
    url = "http://127.0.0.1:0"  # no port has this number, so a probe reaches nothing
    return Register(name, identity, identity, None, 0, url, rack, name, 1, 0, "", FREE_BYTES)


def cpu_us(work: Callable[[int], object]) -> float:
    started = time.process_time()
    for number in range(CALLS):
        work(number)
    return (time.process_time() - started) / CALLS * 1e6


def measure_manager(nodes: int, blocks: int) -> str:
    manager = BlockManager(Settings(), random.Random(0))
    names = [f"dn{number}" for number in range(nodes)]
    for number, name in enumerate(names):
        manager.register(registration(name, f"rack{number % max(2, nodes // 20)}"), name, 0)
        manager.heartbeat(Heartbeat(name, name, 0, FREE_BYTES, [], ReportPage(0, 0, True, [])), 0)
    allocate = wire.Allocate(new_id(), 1, 64 << 20, 3)

    before_bytes = psutil.Process().memory_info().rss
    for number in range(blocks):
        if number % 10 == 0:
            holders = [manager.nodes[each.id] for each in manager.place(allocate)[:3]]
        receipts = [wire.Receipt(n.id, n.registration.incarnation, number + 1) for n in holders]
        block = wire.Block(new_id(), allocate.size_bytes - number, random.getrandbits(32))
        manager.publish(wire.StoredBlock(block, receipts), 3)
        manager.settle(0)
    bytes_per_block = (psutil.Process().memory_info().rss - before_bytes) / blocks
    gc.collect()

    def beat(number: int, news: bool) -> None:
        node = manager.nodes[names[number % nodes]]
        sequence = (node.applied or 0) + 1
        changes = [Change(sequence, "stored", new_id(), sequence)] if news else []
        manager.heartbeat(Heartbeat(node.id, node.id, 0, FREE_BYTES, changes), 0)

    idle_us, news_us = cpu_us(lambda n: beat(n, False)), cpu_us(lambda n: beat(n, True))
    place_us = cpu_us(lambda _: manager.place(allocate))
    return (
        f"{nodes:9,} {blocks:10,} {idle_us:12.1f} {news_us:14.1f} {place_us:12.1f} "
        f"{bytes_per_block:12.0f}"
    )


def report_manager(files: int) -> None:
    print("DataNodes     blocks heartbeat us with a replica placement us  bytes/block")
    for nodes in (10, 100, 1000):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that memory starts clean
            print(fresh.submit(measure_manager, nodes, files * nodes // 1000).result(), flush=True)


def write_metadata(home: Home, files: int, per_folder: int) -> list[str]:
    """Files of one block each, as uploads would leave them. Returns the blocks' ids."""
    home.namenode.path.mkdir(exist_ok=True)
    receipts, every_id = [wire.Receipt(name, new_id(), 1) for name in ("dn1", "dn2")], []
    with closing(storage.open_for_writing(home.namenode.path)) as db:
        db.executescript("PRAGMA cache_size=-1000000; BEGIN")
        for first in range(0, files, 1000):
            transaction, upload = Transaction(db), new_id()
            block_ids = uploads.allocate(transaction, upload, min(1000, files - first))
            blocks = [wire.StoredBlock(wire.Block(each, 1024, 0), receipts) for each in block_ids]
            new = [
                wire.NewFile(f"/data/{number // per_folder}/file-{number}", [block], 3, 64 << 20)
                for number, block in enumerate(blocks, first)
            ]
            uploads.publish(transaction, upload, new)
            every_id += block_ids
        db.execute("COMMIT")
    return every_id


@contextmanager
def namenode(home: Home) -> Iterator[psutil.Process]:
    with subprocess.Popen([sys.executable, "-P", "-m", "namenode", home.path]) as process:
        try:
            while not ((running := home.namenode.running()) and running.url):
                assert process.poll() is None
                time.sleep(0.01)
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def report_replicas(client: Client, ledgers: dict[str, Ledger]) -> None:
    """Stand in for DataNodes: their real messages, without their disks."""
    dialogues = [
        Dialogue(name, client.namenode.call(registration(name)).session, ledger)
        for name, ledger in ledgers.items()
    ]
    while any(dialogue.has_more for dialogue in dialogues):
        for dialogue in dialogues:
            beat = dialogue.next_heartbeat(FREE_BYTES)
            dialogue.hear(beat, client.namenode.call(beat))


def report_restart(files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.create_token()
        home.settings_file.write_text("port: 0")
        block_ids = write_metadata(home, files, per_folder=1000)
        ledgers = {f"dn{number + 1}": Ledger() for number in range(3)}
        with namenode(home):  # so that the next start waits for these nodes
            report_replicas(Client(home=folder), ledgers)
        for ledger in ledgers.values():
            ledger.add(dict.fromkeys(block_ids, 1024))
        gc.freeze()

        started = time.monotonic()
        with namenode(home) as process:
            client = Client(home=folder)
            client.stat("/data/0/file-0")
            answers = time.monotonic() - started, sum(process.cpu_times()[:2])
            report_replicas(client, ledgers)
            client.mkdir("/writable")
            writable = time.monotonic() - started, sum(process.cpu_times()[:2])
            memory_mb = process.memory_info().rss / 1e6
        disk_mb = (home.namenode.path / storage.FILE_NAME).stat().st_size / 1e6
    print(f"Restart with {files:,} files of one block and 3 replicas each")
    for name, (wall_s, cpu_s) in {"answers": answers, "is writable": writable}.items():
        print(f"  {name} after {wall_s:.1f} s ({cpu_s:.1f} s of the NameNode's CPU)")
    print(f"  memory {memory_mb:.0f} MB, metadata {disk_mb:.0f} MB", flush=True)


def report_folder(files: int) -> None:
    with LocalCluster() as cluster:
        client = cluster.client
        for first in range(0, files, 1000):
            with client.upload() as upload:
                for number in range(first, min(first + 1000, files)):
                    upload.create(f"/huge/file-{number}").write(b"x")

        def delete() -> None:
            client.delete("/moved", recursive=True, trash=False)
            while any(node.replicas for node in client.status().datanodes):
                time.sleep(0.1)

        steps: dict[str, Callable[[], object]] = {
            "nothing": lambda: time.sleep(2),
            "list": lambda: sum(1 for _ in client.listdir("/huge")),
            "count": lambda: client.summarize("/huge"),
            "move": lambda: client.rename("/huge", "/moved"),
            "delete and reclaim": delete,
        }
        print(f"A folder of {files:,} files, and the longest that a second client's mkdir waits")
        for name, step in steps.items():
            took_s, worst_s = beside_a_second_client(cluster.home, step)
            print(f"  {name}: {took_s:.2f} s, and {worst_s * 1000:.0f} ms", flush=True)


def beside_a_second_client(home: Home, step: Callable[[], object]) -> tuple[float, float]:
    other, waits_s = Client(home=home.path), []
    thread = threading.Thread(target=step)
    started = time.monotonic()
    thread.start()
    while not waits_s or thread.is_alive():
        asked = time.monotonic()
        other.mkdir(f"/other/{new_id()}")
        waits_s.append(time.monotonic() - asked)
        thread.join(0.01)
    return time.monotonic() - started, max(waits_s)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["manager", "restart", "folder"])
    parser.add_argument("--quick", action="store_true", help="a tenth of the size")
    arguments = parser.parse_args()
    files = 100_000 if arguments.quick else 1_000_000
    reports = {
        "manager": lambda: report_manager(files),
        "restart": lambda: report_restart(files),
        "folder": lambda: report_folder(files // 10),
    }
    if unknown := set(arguments.parts) - set(reports):
        parser.error(f"there is no part named {unknown.pop()}")
    for part in arguments.parts:
        reports[part]()


if __name__ == "__main__":
    main()
