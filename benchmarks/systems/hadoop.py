"""Real HDFS, with Java MapReduce and Spark reading from it and writing to it."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import checks
from benchmarks.data import SMALL_FILES, Data
from benchmarks.systems.common import Driven, System, command, resident_mb

PEERS = Path(__file__).parents[1] / "peers"
HADOOP = PEERS / "hadoop"
HOME = Path(os.environ.get("PEER_HOME", Path(tempfile.gettempdir()) / "hadoop-peer"))
HDFS = "hdfs://127.0.0.1:18020"


class Hadoop(System):
    webhdfs_url = "http://127.0.0.1:19870"
    webhdfs_query = f"user.name={os.environ.get('USER', 'root')}"

    def __init__(self, data: Data) -> None:
        super().__init__(data)
        command(HADOOP, "start")
        self._java = Driven(HADOOP, "bench")

    def close(self) -> None:
        self._java.close()
        command(HADOOP, "stop")

    def store(self, local: Path, path: str) -> float:
        return self._java("put", local, path)

    def cat_command(self, pattern: str) -> list[Any]:
        return [HADOOP, "fs", "-cat", pattern]

    def remove(self, path: str) -> None:
        self._java("remove", path)

    def run_job(self, job: str, source: str, output: str) -> float:
        return self._java(job, source, output)

    def tiny_command(self) -> float:
        seconds = command(HADOOP, "bench", "wordcount", self.stored("tiny.txt"), "/out")
        self.check_output(checks.wordcount, "tiny.txt")
        return seconds

    def read(self) -> float:
        return self._java("read", self.stored("random1g.bin"))

    def _among_many(self, *arguments: object) -> float:
        seconds = self._java(*arguments, "/many")
        self.remove("/many")
        return seconds

    def create(self) -> float:
        return self._among_many("create", 500)

    def put_folder(self) -> float:
        return self._among_many("put_folder", self.data.small_files())

    def stat_bulk(self) -> float:
        return self._among_many("stat_bulk", SMALL_FILES)

    def stat(self) -> float:
        return self.webhdfs_stat()

    def ls(self) -> float:
        self.stored("tiny.txt")
        return command(HADOOP, "fs", "-ls", "/")

    def start(self) -> float:
        self.close()
        self._stored.clear()
        self._warmed.clear()
        seconds = command(HADOOP, "start")
        self._java = Driven(HADOOP, "bench")
        return seconds

    def memory(self) -> float:
        self.start()
        return resident_mb(map(int, (HOME / "state/pids").read_text().split()))


class Rdd(Hadoop):
    api = "rdd"

    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self._spark = Driven(sys.executable, PEERS / "spark_jobs.py")

    def close(self) -> None:
        self._spark.close()
        super().close()

    def run_job(self, job: str, source: str, output: str) -> float:
        job = job.removesuffix("_columns")
        return self._spark(f"{self.api}_{job}", HDFS + source, HDFS + output)


class Frame(Rdd):
    api = "frame"

    def index(self) -> float:
        return self.job("index", "text320.txt", checks.index_by_line_id, "text40.txt")
