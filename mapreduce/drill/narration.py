"""Tells what the cluster does about each fault, from its notices and the job's history."""

import time
from collections import Counter
from collections.abc import Callable

from dfs import wire
from dfs.client import Client
from dfs.terminal import plural
from mapreduce.history import AttemptRecord, JobHistory

NOTICES = {
    "dead": "The NameNode gives {node} up for dead.",
    "joined": "{node} registers with the NameNode.",
    "corrupt": "{node} finds that a replica fails its checksum.",
    "repaired": "{node} makes {copies} to restore replication.",
    "trimmed": "{node} drops {copies}, now surplus.",
}


class Narrator:
    def __init__(self, client: Client, say: Callable[[str], None]) -> None:
        self.reruns = 0  # attempts that a fault made necessary
        self._client, self._say = client, say
        self._started = time.monotonic()
        self._told: set[str] = set()
        self._last_notice = 0
        self.skip_notices()

    def tell(self, line: str) -> None:
        self._say(f"{time.monotonic() - self._started:5.1f} s  {line}")

    def skip_notices(self) -> None:
        """Go on from the latest. A NameNode that has restarted numbers its notices afresh."""
        self._last_notice = 0
        self._new_notices()

    def follow(self, history: JobHistory) -> None:
        news = Counter((notice.kind, notice.node) for notice in self._new_notices())
        for (kind, node), count in news.items():
            self.tell("  " + NOTICES[kind].format(node=node, copies=plural(count, "replica")))
        latest: dict[tuple[int, int, int], AttemptRecord] = {}
        for attempt in history.attempts:
            task = (attempt.stage, attempt.round, attempt.task)
            if task in latest and attempt.id not in self._told:
                self._told.add(attempt.id)
                self.reruns += 1
                self.tell("  " + _explain(history, latest[task], attempt))
            latest[task] = attempt

    def _new_notices(self) -> list[wire.Notice]:
        notices = self._client.namenode.call(wire.Notices(self._last_notice))
        self._last_notice = notices[-1].number if notices else self._last_notice
        return notices


def _explain(history: JobHistory, earlier: AttemptRecord, again: AttemptRecord) -> str:
    stage = next(each.name for each in history.status.stages if each.stage == again.stage)
    task = f"{stage.capitalize()} task {again.task}"
    if again.backup:
        return f"{task} lags on {earlier.node}, and gets a backup attempt on {again.node}."
    lost = f"Its output on {earlier.node} is lost."
    cause = lost if earlier.state == "succeeded" else earlier.message
    return f"{task} runs again on {again.node}. {cause[:1].upper()}{cause[1:].rstrip('.')}."
