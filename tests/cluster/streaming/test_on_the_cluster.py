import fsspec

from tests.support.docs import run_page


def test_the_manual(cluster, tmp_path):
    run_page("docs/streaming.md", tmp_path, cluster)


def test_files_in_the_dfs_are_read_and_shipped(command, folder):
    for name, text in {"in": "a\nb\nc\n", "unwanted": "b\n"}.items():
        with fsspec.open(f"dfs://{folder}/{name}", "w", skip_instance_cache=True) as file:
            file.write(text)
    line = (
        f"streaming -files hdfs://{folder}/unwanted#stop -input hdfs://{folder}/in "
        f"-output {folder}/out -mapper 'grep -v -f stop' -reducer 'sort -r'"
    )
    assert command(line).status == 0
    with fsspec.open(f"dfs://{folder}/out/part-00000", skip_instance_cache=True) as file:
        assert file.read() == b"c\t\na\t\n"
    assert command(line).status == 4
    assert command(f"streaming -input {folder}/absent -output {folder}/other").status == 2
