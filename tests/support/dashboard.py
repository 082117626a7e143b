"""What the dashboard's tests share, with a browser and without."""

import re

import requests

from dfs.net.namenode import NameNodeLink
from dfs.overview import CreateLink
from mapreduce import Job, context
from mapreduce.history import AttemptRecord, JobHistory, JobStatus, StageStatus
from mapreduce.runners.cluster import ClusterRunner

MARKUP = "<img src=x onerror=\"document.title='run'\">"


def new_link(cluster):
    return cluster.url + cluster.client.namenode.call(CreateLink())


def session():
    """One that ignores proxy variables, as the project's own clients do."""
    made = requests.Session()
    made.trust_env = False
    return made


def redeem(browser, link, **options):
    url, code = link.split("/ui/#code=")
    return browser.post(f"{url}/ui/session", headers={"X-Code": code}, **options)


def words(html):
    """A page's text, on one line."""
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL).split())


def runner_on(cluster):
    return ClusterRunner(NameNodeLink(cluster.home))


def job_full_of_markup():
    """It gets markup into a name, a counter, a status, a key, a log and, on `fail`, a traceback."""
    markup = MARKUP

    def mapper(offset, line):
        print("printed", markup)
        context.count(f"counted {markup}")
        context.status(f"status {markup}")
        if line == "fail":
            raise ValueError(f"raised {markup}")
        yield markup, 1

    return Job(mapper, lambda key, values: [(key, sum(values))], name=f"named {markup}")


def large_history(maps, reduces=100, nodes=8):
    """A job that ran in even waves, but for one failed attempt in the middle."""
    attempts, waves = [], -(-maps // nodes)
    for task in range(maps + reduces):
        stage = int(task >= maps)
        started_s = waves + (task - maps) // nodes if stage else task // nodes
        attempt = AttemptRecord(
            f"job-00000000-0-{task}",
            stage,
            round=0,
            task=task - maps * stage,
            node=f"dn{task % nodes + 1}",
            started_s=started_s,
            input_bytes=1000,
            state="succeeded",
            ended_s=started_s + 0.9,
            winner=True,
        )
        if task == maps // 2:
            attempt.state, attempt.winner, attempt.message = "failed", False, "the one failure"
        elif not stage:
            attempt.counters = {"map_input_records": 1, "shuffle_bytes": 10 * reduces}
            attempt.partition_bytes, attempt.partition_records = [10] * reduces, [1] * reduces
        attempts.append(attempt)
    end_s = attempts[-1].ended_s
    stages = [
        StageStatus("map", 0, 0, maps, maps, 0, 1.0, 0, waves),
        StageStatus("reduce", 1, 0, reduces, reduces, 0, 1.0, waves, end_s),
    ]
    return JobHistory(
        JobStatus("job-00000000", "large", "succeeded", "dfs:///out", 0, end_s, stages), attempts
    )
