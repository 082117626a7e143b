"""How scripts are found, started and heard, and how failures are told."""

import io
import json
import tarfile
import zipfile
from pathlib import Path

import psutil
import pytest

from mapreduce.streaming import streaming_job
from tests.support.waiting import wait_until

ONCE = "-D mapreduce.map.maxattempts=1"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("map.py", b"#!/usr/bin/env python3\r\nprint('ran')\r\n"),
        ("map.py", b"\xef\xbb\xbf#!/usr/bin/env python\nprint('ran')\n"),
        ("map.py", b"print('ran')\n"),
        ("./bin/map", b"echo ran\n"),
        ("../map.sh", b"#!/bin/sh -e\necho ran\n"),
    ],
)
def test_a_script_runs_as_it_was_saved(stream, write, name, source):
    write(name, source)
    Path(name).chmod(0o644)
    assert stream(f"-mapper {name}", "x\n").output == b"ran\t\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "neither in the task's folder nor on PATH"),
        (b"#!/usr/bin/env python1\n", "interpreter 'python1'"),
        (b"#!/no/perl -w\n", "interpreter '/no/perl'"),
        (b"#!/bin/sh\r\necho a\r\n", "Windows line ends"),
        (b"\0\1\2", "Exec format error"),
    ],
)
def test_a_script_that_cannot_start_is_explained(stream, write, source, cause):
    if source:
        write("my-map", source)
    result = stream("-mapper my-map", "x\n")
    assert result.status == 1
    assert "`my-map` cannot start" in result.err and cause in result.err


def test_a_failure_shows_stderr_status_and_file_and_leaves_nothing(stream, write):
    write("in/a", "ok\n")
    write("in/b", "ok\nbad\n")
    write("in/c", "ok\n")
    write("map.py", "import sys\nfor line in sys.stdin:\n    assert line == 'ok\\n', line\n")
    result = stream(f"-mapper 'python3 map.py' {ONCE}")
    assert result.status == 1
    for shown in ('File "map.py", line 3', "AssertionError: bad", "status 1", "/in/b:"):
        assert shown in result.err
    assert sorted(path.name for path in Path().iterdir()) == ["in", "map.py"]


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("-mapper 'grep z'", "stream.non.zero.exit.is.failure=false"),
        ("-mapper 'cat | sort'", "No shell reads the command"),
        ("""-reducer "sh -c 'kill -9 $$'" """, "killed by signal 9"),
        ("""-combiner "sh -c 'printf \\\\\\\\033[2J >&2; exit 7'" """, "\\x1b[2J"),
        ("-mapper 'head -c 70000000 /dev/zero'", "more than 64 MiB"),
        ("""-mapper "sh -c 'seq -f reporter:counter:a,%g,1 2000 >&2'" """, "1,000 counters"),
        ("-reducer aggregate", "Start each key with one of LongValueSum"),
    ],
)
def test_failures_name_their_cause(stream, flags, told):
    result = stream(f"{flags} {ONCE}", "a\n")
    assert result.status == 1 and told in result.err


def test_a_silent_script_times_out_and_is_killed(stream, write):
    write("hang.sh", f"echo $$ > '{Path.cwd()}/pid'\nexec sleep 600\n")
    timeout_ms = 500
    while not (Path("pid").exists() and Path("pid").read_text()):  # a busy machine needs longer
        result = stream(f"-mapper hang.sh -D mapreduce.task.timeout={timeout_ms} {ONCE}", "a\n")
        assert result.status == 1 and "progress" in result.err
        timeout_ms *= 4

    def is_gone():
        try:
            return psutil.Process(int(Path("pid").read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(is_gone)


@pytest.mark.parametrize(
    ("flags", "status", "told"),
    [
        ("-input absent", 2, "absent"),
        ("-files absent", 2, "absent"),
        ("-inputreader StreamXmlRecord", 3, "-inputreader"),
        ("-io typedbytes", 3, "typedbytes"),
        ("-inputformat SequenceFileAsTextInputFormat", 3, "SequenceFileAsTextInputFormat"),
        ("-outputformat com.example.Multiple", 3, "com.example.Multiple"),
        ("-partitioner com.example.HashPartitioner", 3, "com.example.HashPartitioner"),
        ("-mapper org.apache.hadoop.mapred.lib.InverseMapper", 3, "InverseMapper"),
        ("-D textinputformat.record.delimiter=;", 3, "textinputformat.record.delimiter"),
        ("-D mapred.output.compress=true", 3, "DefaultCodec"),
        ("-D mapreduce.job.reduces=two", 3, "mapreduce.job.reduces"),
        ("-D stream.map.output.field.separator=", 3, "stream.map.output.field.separator"),
        ("-D stream.map.input.ignoreKey=false", 3, "ignoreKey cannot be false"),
        ("-cmdenv NAME", 3, "NAME=VALUE"),
        ("-files in#../up", 3, "plain name"),
        ('-mapper "cat \'a"', 3, "never closed"),
        ("-mapper", 3, "-mapper"),
        ("-output in", 3, "destroy"),
    ],
)
def test_the_launcher_refuses_by_name(stream, flags, status, told):
    result = stream(flags, "a\n")
    assert (result.status, result.err.count("\n")) == (status, 1) and told in result.err
    assert [path.name for path in Path().iterdir()] == ["in"]


def test_a_jobs_name_need_not_be_utf8(stream):
    assert json.loads(stream("-D mapred.job.name=caf\udce9 --json", "a\n").out)["name"] == "caf?"


def test_existing_output_is_status_4(command, write):
    write("in", "a\n")
    write("out/kept", "kept")
    assert command("streaming -r local -input in -output out").status == 4


def test_stderr_holds_counters_status_and_log(stream, command, write):
    write(
        "map.sh",
        "exec >&2\nwhile read line; do echo reporter:counter:Lines,seen,2; done\n"
        "echo reporter:counter:Lines,bad\necho reporter:status:done\necho hello\n"
        "printf reporter:counter:Lines,seen,-1",
    )
    job = json.loads(stream("-mapper map.sh --json", "a\nb\nc\n").out)
    assert job["counters"]["Lines.seen"] == 5
    log = command(f"logs {job['id']}").out
    assert "hello" in log and "Ignored the report 'counter:Lines,bad'" in log
    assert "reporter:" not in log
    assert (
        json.loads(command(f"status {job['id']} --attempts --json").out)["attempts"][0]["status"]
        == "done"
    )


def test_a_running_scripts_status_is_shown(write):
    write("in", "a\n")
    write("map.sh", "echo 'reporter:status: half way' >&2\nexec sleep 600\n")
    job = streaming_job("map.sh").submit("in", "out", "local")
    try:
        wait_until(lambda: "half way" in [attempt.status for attempt in job.history().attempts])
    finally:
        assert job.cancel() == "cancelled"


def test_scripts_see_settings_and_their_own_file(stream, write):
    write("in/a", "1\n")
    write("in/b", "22\n")
    write(
        "map.sh",
        "echo ${map_input_file##*/} $mapreduce_map_input_start $mapreduce_map_input_length "
        '$mapreduce_task_ismap $my_own_name "$GREETING" $mapred_reduce_tasks',
    )
    write("reduce.sh", "cat; echo $mapreduce_task_partition $mapred_task_is_map $mapreduce_job_id")
    result = stream(
        "-mapper map.sh -reducer reduce.sh -D my.own-name=x -cmdenv 'GREETING=a b' --json"
    )
    assert result.output.decode().split("\t\n") == [
        "a 0 2 true x a b 1",
        "b 0 3 true x a b 1",
        f"0 false {json.loads(result.out)['id']}",
        "",
    ]


def tar_of(*members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def test_files_and_archives_are_in_the_working_folder(stream, write):
    write("data/one", "1\n")
    write("data/two", "2\n")
    write("data/run.sh", "cat one alias tools/deep/three; four.zip/four")
    write("tools.tgz", tar_of(("deep/three", b"3\n")))
    write("four.zip", zip_of("four", "#!/bin/sh\necho 4\n"))
    flags = "-files data/one,data/two#alias -archives tools.tgz#tools,four.zip -file data/run.sh"
    assert stream(f"{flags} -mapper run.sh", "x\n").output.split() == [b"1", b"2", b"3", b"4"]


@pytest.mark.parametrize("kind", ["tar", "link", "zip", "text"])
def test_an_archive_must_stay_inside_its_folder(stream, write, tmp_path, kind):
    outside = "../" * 20 + str(tmp_path / "outside")
    archives = {
        "tar": tar_of((outside, b"x")),
        "link": tar_of(("link", str(tmp_path)), ("link/outside", b"x")),
        "zip": zip_of(outside, "x"),
        "text": b"no archive",
    }
    write("bad.zip", archives[kind])
    result = stream("-archives bad.zip -mapper cat", "x\n")
    assert result.status == 1 and "bad.zip cannot be unpacked" in result.err
    assert not (tmp_path / "outside").exists()
