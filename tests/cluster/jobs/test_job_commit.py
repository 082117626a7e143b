"""What is durable about a job, on a NameNode that crashes on cue."""

import pytest

from dfs.errors import NotFoundError
from mapreduce.runners.cluster import ClusterRunner
from tests.support import job_crashes
from tests.support.cluster_jobs import word_count
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    patches = (job_crashes.crash_on_countdown, job_crashes.keep_two_jobs)
    with job_crashes.patched_cluster(tmp_path_factory.mktemp("hook"), *patches) as cluster:
        yield cluster


def test_a_job_is_published_whole_and_once_wherever_the_namenode_crashes(cluster):
    assert job_crashes.sweep_job(cluster) >= 8


def test_the_oldest_jobs_are_forgotten_with_their_files(cluster):
    cluster.client.write("/small", b"a\n")
    ids = [word_count().run("/small", f"/kept-{number}").id for number in range(3)]
    folder = cluster.directory("namenode") / "jobs"
    wait_until(lambda: {path.name for path in folder.iterdir()} == set(ids[1:]))
    assert [status.id for status in ClusterRunner().jobs()] == ids[:0:-1]
    with pytest.raises(NotFoundError):
        ClusterRunner().status(ids[0])
