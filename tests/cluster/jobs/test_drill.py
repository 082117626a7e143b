"""The two commands that break a throwaway cluster on purpose."""

import hashlib
import re

import pytest

from dfs.terminal import invoke
from mapreduce.cli.demo import demo
from mapreduce.cli.drill import drill
from tests.support.cluster_jobs import counts_of, text


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_bytes(text())
    return str(tmp_path / "in")


def test_the_demo_kills_a_working_node_and_gets_the_right_counts(capsys):
    assert invoke(demo, "demo", []) == 0
    story = capsys.readouterr().out
    assert "counts match" in story
    assert re.search(r" [1-9]\d* tasks? .* ran again elsewhere", story)


@pytest.mark.timeout(300)
def test_under_every_fault_a_job_gives_a_plain_counts_output(source, capsys):
    assert invoke(drill, "drill", ["wordcount", source, "--seed", "1"]) == 0
    story = capsys.readouterr().out
    counts = counts_of(text())
    output = b"/_SUCCESS 0\n/part-00000 %d\n%s" % (len(counts), counts)
    assert hashlib.sha256(output).hexdigest()[:16] in story
    for line in ("Kill dn", "Freeze dn", "Kill the NameNode", "runs again", "Passed with seed 1"):
        assert line in story


def test_unusable_input_is_refused_before_a_cluster_starts(tmp_path, capsys):
    assert invoke(drill, "drill", ["wordcount"]) == 2
    assert invoke(drill, "drill", ["wordcount", str(tmp_path)]) == 1
    assert invoke(drill, "drill", ["wordcount", str(tmp_path / "absent")]) == 1
    assert re.search("its INPUT.*is empty.*does not exist", capsys.readouterr().err, re.DOTALL)
