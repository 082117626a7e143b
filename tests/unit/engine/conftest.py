import pytest


@pytest.fixture(autouse=True, scope="module")
def job_archive(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAPREDUCE_HOME", str(tmp_path_factory.mktemp("jobs")))
        yield
