from dfs.cli import COMMANDS, cluster
from tests.support.docs import ROOT, run_page


def test_the_commands_page(tmp_path):
    run_page("docs/commands.md", tmp_path)


def test_the_commands_page_names_every_command():
    page = (ROOT / "docs/commands.md").read_text()
    for name in {*COMMANDS, *cluster.COMMANDS} - {"cluster", "namenode", "datanode"}:
        assert f"`{name}`" in page or f"`{name} " in page


def test_the_python_page(tmp_path, shared_cluster):
    run_page("docs/python.md", tmp_path, shared_cluster)


def test_the_testing_page(tmp_path):
    run_page("docs/testing.md", tmp_path)
