from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfs.errors import InvalidError, NotFoundError
from dfs.wire import Block
from mapreduce.protocol import Input, InputFile, JobSpec
from mapreduce.runners.storage import FsspecTree, local_url
from mapreduce.scheduler.inputs import list_inputs
from mapreduce.scheduler.splits import default_reducers, plan_job

MB = 1 << 20
NAMES = ["b", "a", "_SUCCESS", ".notes", "[x]", "x", "a b", "5%", "a%20b", "ü", "a:b", "q?#"]


@pytest.fixture
def listed(tmp_path):
    for path in [*(f"in/{name}" for name in NAMES), "deep/1/a", "deep/2/s/a", "deep/_tmp/a"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("text")
    (tmp_path / "in/.#a").symlink_to("nowhere")
    root = local_url(str(tmp_path)) + "/"

    def names(*paths, recursive=False):
        files = list_inputs([Input([root + p for p in paths], recursive=recursive)], FsspecTree())
        assert {file.size_bytes for file in files} <= {4}
        return [file.url.removeprefix(root) for file in files]

    return names


@pytest.mark.parametrize("path", ["in", "in/", "in/*"])
def test_a_folder_gives_its_files_by_name_without_the_hidden_ones(listed, path):
    assert listed(path) == sorted(f"in/{name}" for name in NAMES if name[0] not in "_.")


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["in/b", "in/a"], ["in/b", "in/a"]),
        (["in/[x]"], ["in/[x]"]),
        (["in/[ab]"], ["in/a", "in/b"]),
        (["in/{b,a,a,absent}"], ["in/a", "in/b"]),
        (["{deep/[^2],none}/a"], ["deep/1/a"]),
        (["in/_SUCCESS"], ["in/_SUCCESS"]),
        (["in/_*"], ["in/_SUCCESS"]),
        (["deep/*/a"], ["deep/1/a"]),
        (["deep/**"], ["deep/1/a", "deep/2/s/a"]),
        (["deep/**/a"], ["deep/1/a", "deep/2/s/a"]),
    ],
)
def test_paths_and_globs(listed, paths, expected):
    assert listed(*paths) == expected


@pytest.mark.parametrize("path", ["none", "in/z*", "in/{y,z}", "none/*", "in/a/b"])
def test_missing_input_is_named(listed, path):
    with pytest.raises(NotFoundError) as error:
        listed("in", path)
    assert path in str(error.value)


def test_a_subfolder_is_never_left_out_silently(listed):
    with pytest.raises(InvalidError, match=r"deep/\*\*"):
        listed("deep")
    assert listed("deep", recursive=True) == ["deep/1/a", "deep/2/s/a"]


def test_a_broken_link_is_never_left_out_silently(listed, tmp_path):
    (tmp_path / "in/gone").symlink_to("nowhere")
    with pytest.raises(FileNotFoundError, match="gone"):
        listed("in")


def splits_of(files, slots=2, holders=lambda block: (), splittable=True, **options):
    spec = JobSpec("job", [Input([], splittable)], "out", [], **options)
    return plan_job(spec, files, slots, holders).splits


@pytest.mark.parametrize("slots", [2, 3, 8])
@pytest.mark.parametrize("size", [10 * MB, 40 * MB + 1, 320_000_000, 5000 * MB])
def test_splits_are_even_and_a_multiple_of_the_slots(size, slots):
    sizes = [split.size_bytes for split in splits_of([InputFile("a", size, 0)], slots)]
    assert len(sizes) % slots == 0
    assert max(sizes) < 1.05 * min(sizes)


@pytest.mark.parametrize("sizes", [[], [0], [40], [100] * 20])
def test_a_tiny_input_is_one_task(sizes):
    assert len(splits_of([InputFile(f"f{n}", size, 0) for n, size in enumerate(sizes)], 8)) == 1


def test_small_files_share_tasks():
    assert len(splits_of([InputFile(f"f{n}", 1024, 0) for n in range(1000)])) <= 4


@pytest.mark.parametrize(("name", "splittable"), [("a.gz", True), ("a.ZST", True), ("a", False)])
def test_some_files_are_read_whole(name, splittable):
    files = [InputFile(name, 100 * MB, 0)] * 2
    assert [s.size_bytes for s in splits_of(files, 8, splittable=splittable)] == [100 * MB] * 2


def test_too_many_splits_are_refused():
    with pytest.raises(InvalidError, match="100,000"):
        splits_of([InputFile("a", 10**12, 0)], split_bytes=1)


def test_default_reducers_grow_with_the_input():
    sizes = [0, MB, 40_000_000, 320_000_000, 10**10, 10**15]
    assert list(map(default_reducers, sizes)) == [1, 1, 2, 8, 256, 512]


blocks = st.tuples(st.integers(1, 3 * MB), st.sets(st.sampled_from("wxyz"), min_size=1))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(blocks, max_size=5), min_size=1, max_size=5),
    st.integers(1, 8),
    st.none() | st.integers(MB // 4, 8 * MB),
)
def test_splits_cover_the_input_in_order_on_nodes_that_hold_them(layout, slots, split_bytes):
    files, places = [], {}
    for number, stored in enumerate(layout):
        own = [Block(f"{number}-{n}", size, 0) for n, (size, _) in enumerate(stored)]
        places |= {block.id: nodes for block, (_, nodes) in zip(own, stored, strict=True)}
        files.append(InputFile(f"f{number}", sum(b.size_bytes for b in own), 0, own))
    splits = splits_of(files, slots, lambda block: places[block.id], split_bytes=split_bytes)

    slices = [piece for split in splits for piece in split.slices]
    assert [piece.file for piece in slices if piece.start == 0] == files
    assert slices[-1].end == files[-1].size_bytes
    for one, following in pairwise(slices):
        assert one.end == (following.start or one.file.size_bytes)
    for split in splits if len(splits) > 1 else []:
        for piece in split.slices:
            offset = 0
            for block in piece.file.blocks:
                if offset < piece.end and piece.start < offset + block.size_bytes:
                    assert split.nodes and set(split.nodes) <= places[block.id]
                offset += block.size_bytes
