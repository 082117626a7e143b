"""`--madoop`, with madoop itself as the oracle."""

import random
import shutil
import subprocess
from pathlib import Path

import fsspec
import pytest

AWK = '#!/usr/bin/awk -f\nBEGIN { FS = OFS = "\\t"; ARGC = 1 }\n'
# An inverted index in five jobs: each script pair, and whether it partitions by document.
PIPELINE = [
    (
        '{ n = split(tolower($2), words, " "); for (i = 1; i <= n; i++) print words[i] " " $1, 1 }',
        "NR > 1 && $1 != key { print key, n; n = 0 }\n"
        "{ key = $1; n++ } END { if (NR) print key, n }",
    ),
    (
        '{ split($1, part, " "); print part[1], part[2], $2 }',
        "function flush() { for (i = 0; i < n; i++) print held[i], n; n = 0 }\n"
        "$1 != key { flush() } { key = $1; held[n++] = $0 } END { flush() }",
    ),
    (
        "{ print $2, $1, $3 * log(40 / $4) }",
        "function flush() { for (i = 0; i < n; i++) print held[i], norm; n = norm = 0 }\n"
        "$1 != key { flush() } { key = $1; held[n++] = $0; norm += $3 * $3 } END { flush() }",
    ),
    ("$3 > 0", "{ print $1, $2, $3 / sqrt($4) }"),
    (
        "{ print $1 % 3, $2, $1, $3 }",
        '$2 != term { printf "%s%s", (NR > 1 ? "\\n" : ""), $2 } '
        '{ term = $2; printf " %s %s", $3, $4 }',
    ),
]


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def madoop(flags, output="expected"):
    subprocess.run(["madoop", *flags.split(), "-output", output], check=True, capture_output=True)
    return files_in(output)


@pytest.fixture(autouse=True)
def cat(write):
    write("cat.sh", "#!/bin/sh\nexec cat\n")


def test_madoops_own_example(stream):
    subprocess.run(["madoop", "--example"], check=True, capture_output=True)
    shutil.copytree("example/input", "in")
    flags = "-mapper example/map.py -reducer example/reduce.py"
    assert stream(f"--madoop {flags}").parts == madoop(f"-input in {flags}")


@pytest.mark.parametrize("reducers", [1, 50])
def test_awkward_lines_and_files(stream, write, reducers):
    write("in/a", "solo\nsolo\tx\nsolo\x01\tx\nsolo \n\n\t\né\t2\r\né\t10\r\nlone\rcr\n")
    write("in/.hidden", "\ufeffhidden\n")
    write("in/_plain.gz", "not compressed\n")
    write("in/empty", "")
    write("in/folder/skipped", "skipped\n")
    # It depends on the caller's folder, and is silent for some partitions.
    write("reduce.sh", "#!/bin/sh\ngrep -v -f unwanted | tr x '\\r'\n")
    write("unwanted", "lone\n")
    flags = (
        f"jar streaming.jar -D a=b -combiner false -unknown -numReduceTasks {reducers} "
        "-mapper cat.sh -reducer reduce.sh"
    )
    result = stream(f"--madoop {flags}")
    assert result.parts == madoop(f"-input in {flags}")
    assert "Ignoring -combiner false" in result.err


def test_mappers_get_the_same_portions(stream, write):
    write("in/large", (b"x" * 1022 + b"\r\n") * 10_239 + b"y" * 3000 + b"\nz\nunended")
    write("in/empty", "")
    write("sum.sh", "#!/bin/sh\nexec cksum\n")
    flags = "-mapper sum.sh -reducer cat.sh"
    result = stream(f"--madoop {flags}")
    assert result.parts == madoop(f"-input in {flags}")
    assert result.output.count(b"\n") == 3


@pytest.mark.parametrize(
    ("program", "told"),
    [("{ print 4 }", "numbered 0 to 3"), ('{ print "x" }', "'x'"), ("END { print 0 }", "1 lines")],
)
def test_a_partitioner_must_answer_for_each_line(stream, write, program, told):
    write("choose", AWK + program)
    result = stream("--madoop -mapper cat.sh -reducer cat.sh -partitioner choose", "a\nb\n")
    assert result.status == 1 and told in result.err


def test_a_course_pipeline_on_the_cluster(command, write, folder):
    chance = random.Random(1)
    texts = [" ".join(f"W{chance.randrange(60)}" for _ in range(30)) for _ in range(40)]
    write("expected0/all", "".join(f"{number}\t{text}\n" for number, text in enumerate(texts)))
    write("choose", AWK + "{ print $1 }")
    source = f"file://{Path.cwd()}/expected0"
    for number, (mapper, reducer) in enumerate(PIPELINE, 1):
        write(f"map{number}", AWK + mapper)
        write(f"reduce{number}", AWK + reducer)
        flags = f"-mapper map{number} -reducer reduce{number}"
        if number == len(PIPELINE):
            flags += " -partitioner ./choose -numReduceTasks 3"
        output = f"{folder}/{number}"
        result = command(f"streaming --madoop -input {source} -output {output} {flags}")
        assert result.status == 0, result.err
        expected = madoop(f"-input expected{number - 1} {flags}", f"expected{number}")
        fsspec.filesystem("dfs", skip_instance_cache=True).get(output, f"got{number}", True)
        assert files_in(f"got{number}") == expected
        source = output
    assert len(expected) == 3 and all(expected.values())
