"""The job page's content, as `mapreduce report` saves it."""

import html
import re
from pathlib import Path

import pytest

from dfs import terminal
from mapreduce import Job, JobError, load_job
from mapreduce.cli import cli
from mapreduce.history import AttemptRecord, JobHistory, JobStatus, StageStatus
from mapreduce.report.flow import Flow
from mapreduce.report.rendering import duration
from mapreduce.report.saved import MAX_LOG_CHARACTERS, render_report
from mapreduce.report.timeline import MAX_BARS, Timeline
from tests.support.dashboard import MARKUP, job_full_of_markup, large_history, runner_on, words


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAPREDUCE_HOME", str(tmp_path / "jobs"))


def report(*arguments):
    return terminal.invoke(cli, "mapreduce", ["report", *arguments])


def test_a_cluster_job_shows_its_flow_from_splits_to_output(cluster, client, folder):
    def add(word, counts):
        yield word, sum(counts)

    client.write(f"{folder}/in", b"a a b\na a c\n", block_size_bytes=6)
    job = Job(lambda _, line: [(word, 1) for word in line.split()], add, combiner=add).run(
        f"{folder}/in", f"{folder}/out", runner=runner_on(cluster), split_bytes=6, reducers=2
    )
    assert report(job.id) == 0
    page = Path(f"{job.id}.html").read_text()
    shuffled = terminal.human_size(job.counters["shuffle_bytes"])
    assert (
        "Input 2 records 12 B in 2 splits Mapper 6 records 3 for each record read "
        "Combiner 4 records 66.7% of its input "
        f"Shuffle 4 records {shuffled} in 2 partitions Reducer 3 records from 3 keys "
        "Output 3 records by 2 tasks"
    ) in words(page)
    assert "The largest group is key 'a' , with 2 records" in html.unescape(words(page))
    assert "<script" not in page and not re.search(r'(src|href)="[^#]|url\(|@import', page)


def test_sampling_keys_for_a_sort_is_not_part_of_the_flow():
    Path("in").write_text("".join(f"{number}\tvalue\n" for number in range(100)))
    history = load_job("sort").run("in", "out", runner="local", reducers=2).history()
    assert len(history.status.stages) == 3
    assert [(phase.name, phase.records_out) for phase in Flow(history).phases] == [
        (name, 100) for name in ("Input", "Mapper", "Shuffle", "Reducer", "Output")
    ]


def test_a_failed_local_job_shows_its_traceback_and_log_as_text(capsys):
    Path("in").write_text("fail\n")
    job = job_full_of_markup().submit("in", "out", runner="local", max_attempts=2)
    with pytest.raises(JobError):
        job.wait()
    assert report(job.id, "-o", "-") == 0
    page = capsys.readouterr().out
    assert "<img" not in page
    assert page.count("Why it failed") == 1 and "An attempt at" not in page
    for text in (f"ValueError: raised {MARKUP}", f"printed {MARKUP}", "in mapper"):
        assert text in html.unescape(page)


def test_an_unknown_job_leaves_no_file(capsys):
    assert report("local-00000000") == 1
    assert "There is no job" in capsys.readouterr().err
    assert not list(Path().glob("*.html"))


def eventful_history():
    def attempt(stage, task, node, started_s, ended_s, state="succeeded", **more):
        id = f"job-00000000-0-{stage}{task}{started_s}"
        return AttemptRecord(
            id, stage, 0, task, node, started_s, 0, state=state, ended_s=ended_s, **more
        )

    stages = [
        StageStatus("map", 0, 0, 3, 3, 0, 1.0, 0, 6),
        StageStatus("reduce", 1, 0, 2, 1, 1, 0.5, 6, None),
    ]
    attempts = [
        attempt(0, 0, "dn1", 0, 1, "failed", locality="node"),
        attempt(0, 1, "dn1", 0, 6, "killed", locality="node"),
        attempt(0, 2, "dn2", 0, 1, "lost", locality="node"),
        attempt(0, 0, "dn1", 1, 2, locality="node"),
        attempt(0, 2, "dn10", 1, 3, locality="remote"),
        attempt(0, 1, "dn10", 4, 6, locality="rack", backup=True),
        attempt(1, 0, "dn1", 6, 7),
        attempt(1, 1, "dn10", 6, None, "running"),
    ]
    return JobHistory(JobStatus("job-00000000", "job", "running", "out", 0, 10, stages), attempts)


def test_the_timeline_marks_each_kind_of_attempt():
    page = render_report(eventful_history(), lambda _: "")
    bars = re.findall(
        r'<a class="bar (.*?)".*?--lane:(\d+);left:(.*?);width:(.*?)"', page, re.DOTALL
    )
    assert bars == [
        ("stage-0 failed", "0", "0%", "10%"),
        ("stage-0 succeeded", "0", "10%", "10%"),
        ("stage-1 succeeded", "0", "60%", "10%"),  # its stage goes on, so it is not yet critical
        ("stage-0 killed critical", "1", "0%", "60%"),
        ("stage-0 lost", "0", "0%", "10%"),
        ("stage-0 succeeded remote", "0", "10%", "20%"),
        ("stage-0 succeeded remote backup critical", "0", "40%", "20%"),
        ("stage-1 running", "0", "60%", "40%"),
    ]
    assert "map task 1 on dn10, until 6.0 s" in words(page)


def test_a_job_that_has_not_started_has_a_page():
    history = JobHistory(JobStatus("job-00000000", "job", "running", "out", 0, 0))
    assert "No attempt has started" in render_report(history, lambda _: "")


@pytest.mark.parametrize("maps", [5_000, 20_000])
def test_a_large_job_has_a_small_page_that_still_shows_its_one_failure(maps):
    history = large_history(maps)
    bars = [bar for row in Timeline(history).rows for bar in row.bars]
    assert len(bars) <= MAX_BARS and sum(bar.count for bar in bars) == len(history.attempts)
    page = render_report(history, lambda _: "")
    assert len(page) < 400_000
    assert page.count('class="bar stage-0 failed"') == 1 and "the one failure" in words(page)


def test_advice_appears_where_it_applies():
    history = large_history(16, reduces=4)
    assert "Advice" not in render_report(history, lambda _: "")
    history.attempts[-1].ended_s += 60
    assert "Advice A straggler" in words(render_report(history, lambda _: ""))


def test_a_long_log_keeps_its_end():
    page = render_report(eventful_history(), lambda _: "x" * 5 * MAX_LOG_CHARACTERS + "last words")
    assert "last words" in page and "x" * MAX_LOG_CHARACTERS not in page


def test_durations_round_into_the_next_unit():
    shown = map(duration, [0.0123, 0.9996, 59.96, 119.6, 3725])
    assert list(shown) == ["12 ms", "1.0 s", "1 min 0 s", "2 min 0 s", "1 h 2 min"]
