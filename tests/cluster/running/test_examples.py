"""Each example against an answer that was worked out without MapReduce."""

import csv
import gzip
import json
import math
import re
import sqlite3
import statistics
from collections import Counter, defaultdict

import numpy as np
import pytest

from mapreduce import load_job
from mapreduce.examples import JOB_FOLDER, SAMPLES
from tests.support.examples import files_of, lines_of, run_example, sample

SMALL = {"split_bytes": 7000, "reducers": 3}


@pytest.fixture
def run(tmp_path):
    return lambda name, **options: run_example(name, tmp_path, **options)


@pytest.fixture
def texts(tmp_path):
    return lambda: {path: path.read_text() for path in sorted((tmp_path / "in").iterdir())}


@pytest.fixture
def sql(tmp_path):
    def query(statement):
        database = sqlite3.connect(":memory:")
        for path in (tmp_path / "in").glob("*.csv"):
            names, *rows = csv.reader(path.read_text().splitlines())
            columns = ", ".join(f'"{name}" NUMERIC' for name in names)
            database.execute(f"CREATE TABLE {path.stem} ({columns})")
            marks = ", ".join("?" * len(names))
            database.executemany(f"INSERT INTO {path.stem} VALUES ({marks})", rows)
        rows = sorted(tuple(map(str, row)) for row in database.execute(statement))
        database.close()
        assert rows
        return rows

    return query


def rows_of(job):
    return sorted(tuple(row.values()) for _, row in job.records())


def word_counts(texts):
    return Counter(" ".join(texts.values()).lower().split())


def test_every_job_file_is_listed():
    assert {path.stem for path in JOB_FOLDER.glob("*.py")} == set(SAMPLES)


@pytest.mark.parametrize("name", ["wordcount", "wordcount_columns"])
def test_word_count(name, run, texts):
    job = run(name, split_bytes=7000)
    assert lines_of(job) == [f"{word}\t{n}" for word, n in sorted(word_counts(texts()).items())]


def test_grep(run, texts):
    job = run("grep", params={"pattern": "tea.*milk"}, split_bytes=7000)
    lines = "".join(texts().values()).splitlines()
    assert lines_of(job) == [line for line in lines if "milk" in line.partition("tea")[2]] != []
    assert "reduce_tasks" not in job.counters


@pytest.mark.parametrize(("name", "function"), [("maximum", max), ("mean", statistics.fmean)])
def test_temperatures(name, function, run, texts):
    job = run(name, split_bytes=50_000, reducers=3)
    by_city = defaultdict(list)
    for reading in map(json.loads, "".join(texts().values()).splitlines()):
        by_city[reading["city"]].append(reading["celsius"])
    expected = {city: function(values) for city, values in by_city.items()}
    assert {city: float(value) for city, value in job.records()} == pytest.approx(expected)


def test_population(run, sql):
    job = run("population", split_bytes=1000)
    assert list(job.records()) == sql("SELECT city, SUM(population) FROM districts GROUP BY city")


def test_having(run, sql):
    job = run("having", params={"above": "1100"}, **SMALL)
    assert rows_of(job) == sql(
        "SELECT customer, COUNT(*), SUM(amount) AS total FROM orders WHERE amount >= 10 "
        "GROUP BY customer HAVING total > 1100"
    )


@pytest.mark.parametrize("name", ["reduce_join", "map_join"])
def test_join(name, run, sql):
    job = run(name, **(SMALL if name == "reduce_join" else {"split_bytes": 7000}))
    joined = sql("SELECT orders.*, city FROM orders JOIN customers USING (customer)")
    assert rows_of(job) == joined
    assert job.counters["orders_without_customer"] == 600 - len(joined) > 0
    assert ("reduce_tasks" in job.counters) == (name == "reduce_join")


def test_index(run, tmp_path):
    job = run("index", **SMALL)
    data = (tmp_path / "in" / "book.txt").read_bytes()
    expected = defaultdict(list)
    for word in re.finditer(rb"\S+", data):
        expected[word[0].decode().lower()].append(str(data.rfind(b"\n", 0, word.start()) + 1))
    assert {word: offsets.split(",") for word, offsets in job.records()} == expected


def test_pairs_and_stripes_agree_and_stripes_shuffle_fewer_records(run, texts):
    pairs, stripes = (run(name, memory_bytes=1 << 20) for name in ("pairs", "stripes"))
    expected = Counter()
    for line in "".join(texts().values()).lower().splitlines():
        counts = Counter(line.split())
        for a in counts:
            expected.update({f"{a} {b}": counts[a] * (counts[b] - (a == b)) for b in counts})
    assert {key: int(count) for key, count in pairs.records()} == +expected
    assert files_of(stripes) == files_of(pairs)
    assert stripes.counters["reduce_input_records"] * 10 < pairs.counters["reduce_input_records"]


@pytest.mark.parametrize("name", ["sort", "sort_columns"])
def test_sort_gives_even_parts_in_order(name, run, texts):
    job = run(name, split_bytes=30_000, reducers=4)
    assert lines_of(job) == sorted("".join(texts().values()).splitlines())
    sizes = [data.count(b"\n") for name, data in files_of(job).items() if name != "_SUCCESS"]
    assert len(sizes) == 4 and max(sizes) < 2 * min(sizes)


def test_sort_keeps_equal_keys_in_input_order(tmp_path):
    lines = [f"{n * 7 % 5}\t{999 - n}" for n in range(600)]
    (tmp_path / "in").write_text("\n".join(lines))
    job = load_job("sort").run(
        tmp_path / "in", tmp_path / "out", "local", split_bytes=1000, reducers=3
    )
    assert lines_of(job) == sorted(lines, key=lambda line: line[0])


def test_top_n(run, texts):
    job = run("topn", params={"n": "7"}, **SMALL)
    ranked = sorted(word_counts(texts()).items(), key=lambda item: (-item[1], item[0]))
    assert lines_of(job) == [f"{word}\t{count}" for word, count in ranked[:7]]
    assert list(files_of(job)) == ["_SUCCESS", "part-00000"]


def sessions_in(lines):
    times = defaultdict(list)
    for fields in map(str.split, lines):
        if len(fields) == 3:
            times[fields[1]].append(int(fields[0]))
    return sorted(
        f"{visitor}\t{run[0]}\t{run[-1]}\t{len(run)}"
        for visitor, hits in times.items()
        for run in np.split(np.sort(hits), np.flatnonzero(np.diff(np.sort(hits)) >= 1800) + 1)
    )


def test_sessions(run, tmp_path):
    job = run("sessions", split_bytes=100, reducers=3)
    logs = [gzip.decompress(path.read_bytes()).decode() for path in tmp_path.glob("in/*/*.gz")]
    assert sorted(lines_of(job)) == sessions_in("".join(logs).splitlines())
    assert job.counters["map_tasks"] == job.counters["bad_lines"] == len(logs) == 6


def test_sessions_of_a_visitor_whose_hits_exceed_the_memory_budget(tmp_path):
    times = (n * 7919 % 40_000 for n in range(40_000))
    lines = [f"{time + time // 9000 * 2000} bot /" for time in times]
    (tmp_path / "log.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    job = load_job("sessions").run(
        tmp_path / "log.gz", tmp_path / "out", "local", memory_bytes=256 << 10
    )
    assert sorted(lines_of(job)) == sessions_in(lines)
    assert job.counters["shuffle_bytes"] > 2 * (256 << 10)


@pytest.mark.parametrize("more_files", [0, 2000])
def test_tf_idf(more_files, run, texts, tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(more_files):
        (tmp_path / "in" / f"{number}.txt").write_text(f"tea w{number % 50} w{number % 7}\n")
    job = run("tfidf", reducers=2)
    documents = {f"file://{path}": text.lower().split() for path, text in texts().items()}
    documents = {url: words for url, words in documents.items() if words}
    holding = Counter(word for words in documents.values() for word in set(words))
    expected = {
        (word, url): words.count(word) / len(words) * math.log(len(documents) / holding[word])
        for url, words in documents.items()
        for word in words
    }
    fields = [line.split("\t") for line in lines_of(job)]
    assert {(word, url): float(score) for word, url, score in fields} == pytest.approx(expected)
    assert job.counters["map_tasks"] < 50


def google_matrix(text):
    links = [line.split() for line in text.splitlines()]
    pages = sorted({page for link in links for page in link})
    matrix = np.zeros((len(pages), len(pages)))
    for source, target in links:
        matrix[pages.index(target), pages.index(source)] += 1
    assert not matrix.any(axis=0).all(), "some page should link to nothing"
    matrix[:, ~matrix.any(axis=0)] = 1
    return pages, 0.85 * matrix / matrix.sum(axis=0) + 0.15 / len(pages)


@pytest.mark.parametrize("rounds", [0, 3])
def test_page_rank(rounds, run, texts):
    job = run("pagerank", params={"rounds": str(rounds)}, reducers=2 if rounds else None)
    pages, matrix = google_matrix("".join(texts().values()))
    ranks, change, done = np.full(len(pages), 1 / len(pages)), 1, 0
    while done < rounds if rounds else change > 1e-6:
        ranks, change, done = matrix @ ranks, np.abs(matrix @ ranks - ranks).sum(), done + 1
    expected = pytest.approx(dict(zip(pages, ranks, strict=True)), abs=1e-11)
    assert {page: float(rank) for page, rank in job.records()} == expected
    assert max(stage.round for stage in job.status().stages) + 1 == done


@pytest.mark.parametrize("name", SAMPLES)
def test_cluster_gives_the_local_runners_bytes(name, run, client, folder, tmp_path):
    params = {"rounds": 2} if name == "pagerank" else None
    options = {} if name in ("grep", "map_join") else {"reducers": 2}
    local = run(name, params=params, **options)
    source, needed = sample(name, tmp_path / "in")
    for path in (tmp_path / "in").rglob("*.*"):
        client.write(folder + str(path).removeprefix(str(tmp_path)), path.read_bytes())
    source = folder + str(source).removeprefix(str(tmp_path))
    load_job(name, params).run(source, f"{folder}/out", **needed, **options)
    stored = {
        entry.path.rpartition("/")[2]: client.read(entry.path).replace(
            f"dfs://{folder}".encode(), f"file://{tmp_path}".encode()
        )
        for entry in client.listdir(f"{folder}/out")
    }
    if name == "tfidf":  # its output names the input, and a name decides a partition
        assert sorted(b"".join(stored.values()).decode().splitlines()) == sorted(lines_of(local))
    else:
        assert stored == files_of(local)
