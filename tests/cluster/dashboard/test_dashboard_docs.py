import re

import pytest

from tests.support.docs import ROOT, run_page


@pytest.fixture(autouse=True)
def stay_out_of_the_users_way(tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setenv("MAPREDUCE_HOME", str(tmp_path / "jobs"))


def test_the_lesson(tmp_path):
    run_page("docs/lesson.md", tmp_path)
    handout = (tmp_path / "straggler.html").read_text()
    assert "stage-0 succeeded remote backup" in handout and "stage-0 killed" in handout


def test_the_dashboard_page(tmp_path, cluster):
    run_page("docs/dashboard.md", tmp_path, cluster)
    assert "Data flow" in (tmp_path / "counts.html").read_text()


def test_every_metric_is_documented(cluster):
    served = cluster.client.namenode.link.send("GET", f"{cluster.url}/metrics").decode()
    documented = re.findall(r"`(minidoop_\w+)`", (ROOT / "docs/dashboard.md").read_text())
    assert set(re.findall(r"^minidoop_\w+", served, re.MULTILINE)) == set(documented)
