"""Hadoop's own shell and PySpark, given nothing but what `dfs cluster env` prints."""

import io
import os
import random
import subprocess
import sys

import pyarrow.parquet
import pytest

from dfs import LocalCluster
from dfs.cli.env import client_variables
from tests.support.docs import matches, read_examples
from tests.support.hadoop import HADOOP, hadoop_fs

pytestmark = pytest.mark.timeout(900)

DATA = random.Random(0).randbytes(3_000_000)

SPARK_JOB = """
import os
from pyspark.sql import SparkSession

top = os.environ["HADOOP_FS"] + "/spark"
spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate()
lines = spark.sparkContext.textFile(f"{top}/lines.txt", 5)
lines.map(str.upper).saveAsTextFile(f"{top}/upper")
table = spark.read.text(f"{top}/lines.txt").selectExpr(
    "int(substring(value, 6)) AS n", "concat('é 10:3', int(substring(value, 6)) % 2) AS at"
)
table.limit(1).write.parquet(f"{top}/table")
table.write.mode("overwrite").partitionBy("at").parquet(f"{top}/table")
sums = spark.read.parquet(f"{top}/table").groupBy("at").sum("n")
sums.selectExpr("concat(at, '=', `sum(n)`)").coalesce(1).write.text(f"{top}/sums")
"""


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(block_size_bytes="1M") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def variables(cluster):
    return client_variables(cluster.client, "ann")


@pytest.fixture
def shell(variables):
    def run(*arguments, status=0, stdin="", env=variables):
        result = hadoop_fs("-fs", variables["HADOOP_FS"], *arguments, env=env, stdin=stdin)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


def test_the_shell_copies_trees_with_awkward_names(shell, cluster, tmp_path):
    files = {"big": DATA, "empty": b"", "inner/é 日+;=&%41.txt": b"awkward"}
    for name, data in files.items():
        (tmp_path / "up" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "up" / name).write_bytes(data)
    os.utime(tmp_path / "up/big", (1000, 2000))
    shell("-mkdir", "-p", "/trees")
    shell("-put", "-p", tmp_path / "up", "/trees")
    assert {name: cluster.client.read(f"/trees/up/{name}") for name in files} == files
    assert cluster.client.stat("/trees/up/big").modified_ms == 2_000_000
    shell("-cp", "/trees/up", "/trees/copy")
    shell("-mv", "/trees/copy", "/trees/moved é+")
    shell("-get", "/trees/moved*", tmp_path / "down")
    assert {name: (tmp_path / "down" / name).read_bytes() for name in files} == files
    assert shell("-rm", "-r", "/trees") == "Deleted /trees\n"
    assert cluster.client.stat_many(["/trees"]) == [None]


def test_the_shell_changes_and_shows_a_file(shell, cluster):
    cluster.client.mkdir("/shown")
    shell("-put", "-", "/shown/a.txt", stdin="one\n" * 1000)
    shell("-appendToFile", "-", "/shown/a.txt", stdin="two\n")
    assert shell("-tail", "/shown/a.txt") == "one\n" * 255 + "two\n"
    shell("-chmod", "600", "/shown/a.txt")
    shell("-setrep", "-w", "2", "/shown/a.txt")
    for command, shown in {
        "-ls /shown": "Found 1 items\n-rw------- 2 ann supergroup 4004 ... /shown/a.txt",
        "-du /shown": "4004 8008 /shown/a.txt",
        "-count /shown": "1 1 4004 /shown",
        "-count -u /shown": "none inf none inf /shown",
        "-checksum /shown/a.txt": "/shown/a.txt MD5-of-0MD5-of-512CRC32C 00000200...",
        "-df /": "Filesystem Size Used Available Use%\nwebhdfs://127.0.0.1:...%",
    }.items():
        assert matches(shown, shell(*command.split())), command


def test_the_shell_pages_through_a_long_listing(shell, cluster):
    expected = [f"/long/{number:04} é+" for number in range(1500)]
    cluster.client.mkdir(*expected)
    assert shell("-ls", "-R", "-C", "/long").splitlines() == expected


def test_the_shell_explains_failures(shell, cluster):
    cluster.client.write("/failing/file", b"")
    assert "`/failing/file': File exists" in shell("-put", "-", "/failing/file", status=1)
    assert "No such file or directory" in shell("-cat", "/failing/absent", status=1)
    assert "Directory is not empty" in shell("-rmdir", "/failing", status=1)
    assert "Unauthorized: get a token" in shell("-ls", "/", status=1, env={})


def test_pyspark_reads_and_writes_text_and_parquet(cluster, variables, tmp_path):
    client, numbers = cluster.client, range(300_000)
    text = "".join(f"line {number}\n" for number in numbers).encode()
    client.write("/spark/lines.txt", text)
    run_python(SPARK_JOB, variables, tmp_path)

    def parts(folder):
        entries = client.listdir(folder, recursive=True)
        return [client.read(each.path) for each in entries if "/part-" in each.path]

    def names(folder):
        return [each.path.rpartition("/")[2] for each in client.listdir(folder)]

    assert b"".join(parts("/spark/upper")) == text.upper()
    assert names("/spark/table") == ["_SUCCESS", "at=é 10%3A30", "at=é 10%3A31"]
    tables = [pyarrow.parquet.read_table(io.BytesIO(part)) for part in parts("/spark/table")]
    assert sorted(pyarrow.concat_tables(tables)["n"].to_pylist()) == list(numbers)
    assert sorted(parts("/spark/sums")[0].decode().splitlines()) == [
        f"é 10:3{odd}={sum(numbers[odd::2])}" for odd in (0, 1)
    ]


def test_the_manuals_java_examples(cluster, variables, tmp_path):
    shell_example, spark_example = (
        each for each in read_examples("docs/webhdfs.md") if each.note == "not run"
    )
    env = os.environ | variables | {"PATH": f"{HADOOP.parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(
        ["bash", "-ec", shell_example.code], env=env, cwd=tmp_path, text=True
    )
    assert matches(shell_example.shown, output), output
    assert matches(spark_example.shown, run_python(spark_example.code, variables, tmp_path))


def run_python(code, variables, folder):
    spark = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "LC_ALL": "C.UTF-8"}
    env = os.environ | variables | spark
    return subprocess.check_output([sys.executable, "-c", code], env=env, cwd=folder, text=True)
