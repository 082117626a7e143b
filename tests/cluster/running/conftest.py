import pytest


@pytest.fixture(autouse=True)
def private_archive(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MAPREDUCE_HOME", str(tmp_path_factory.mktemp("archive")))
