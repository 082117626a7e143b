"""Turns each stage that the scheduler launches into one Spark job."""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec
from msgspec.structs import replace
from pyspark import RDD, AccumulatorParam, SparkContext

from mapreduce.history import job_of
from mapreduce.protocol import MAX_TASKS, Crashed
from mapreduce.runners.driver import Driver
from mapreduce.runners.spark import session
from mapreduce.runners.spark.executor import Record, Report, StageTasks, is_forwarded
from mapreduce.scheduler.events import Event, Finished, Progress, Submit
from mapreduce.worker import AttemptFiles, Order
from mapreduce.worker.worker import OnEnd

POLL_S = 0.1
KILL_WAIT_S = 10


class SparkDriver(Driver):
    """To the scheduler, Spark is one node with room for every task, and it never needs a retry."""

    node = "spark"

    def __init__(self, master: str | None) -> None:
        super().__init__(SparkWorker(master), slots=MAX_TASKS**2)

    def handle(self, event: Event) -> None:
        if isinstance(event, Submit):
            spec = replace(event.spec, max_attempts=1, backups=False, task_timeout_s=math.inf)
            event = replace(event, spec=spec)
        super().handle(event)

    def finish(self) -> None:
        super().finish()
        session.disconnect()


class SparkWorker:
    def __init__(self, master: str | None) -> None:
        self._master = master
        self._jobs: dict[str, SparkJob] = {}

    def warm(self) -> None:
        """Each job connects for itself, so that it can report a failure to."""

    def start(self, order: Order, on_end: OnEnd) -> None:
        job_id = order.assignment.job_id
        if job_id not in self._jobs:
            self._jobs[job_id] = SparkJob(self._master, order, on_end)
        self._jobs[job_id].orders.put(order)

    def kill(self, attempt_id: str) -> None:
        """Only the end of a job kills an attempt here, and `wait` follows that."""

    def wait(self, attempt_ids: list[str]) -> None:
        for job_id in set(map(job_of, attempt_ids)):
            self._jobs.pop(job_id).close()

    def progress(self) -> list[Progress]:
        return []


class SparkJob:
    """Runs one job's stages in turn, on a thread of its own."""

    def __init__(self, master: str | None, first: Order, on_end: OnEnd) -> None:
        self.orders: SimpleQueue[Order | None] = SimpleQueue()
        self._master, self._on_end = master, on_end
        self._id, self._spec = first.assignment.job_id, first.spec
        self._folder, self._bundle = Path(first.folder), Path(first.bundle)
        self._context: SparkContext | None = None
        self._awaited: set[str] = set()
        self._shuffles: dict[str, RDD] = {}  # by the attempt that wrote into it
        self._broadcasts: dict[str, bytes] = {}  # by attempt
        self._variables: list[Any] = []
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Return once no task can write any more."""
        self.orders.put(None)
        with suppress(Exception):  # if Spark is gone, so are its tasks
            while self._thread.is_alive():
                if self._context and self._awaited:
                    self._context.cancelJobGroup(self._id)
                self._thread.join(POLL_S)
            deadline = time.monotonic() + KILL_WAIT_S
            while self._has_tasks() and time.monotonic() < deadline:
                time.sleep(POLL_S)
            for variable in self._variables:
                variable.destroy()
        # PySpark never forgets an accumulator, and Spark frees a shuffle only once it is dropped.
        self._shuffles.clear()
        self._broadcasts.clear()

    def _has_tasks(self) -> bool:
        if self._context is None or not self._awaited:
            return False
        tracker = self._context.statusTracker()
        newest = tracker.getJobInfo(max(tracker.getJobIdsForGroup(self._id)))
        return any(
            stage and stage.numActiveTasks for stage in map(tracker.getStageInfo, newest.stageIds)
        )

    def _next_stage(self) -> list[Order]:
        orders: list[Order] = []
        while order := self.orders.get():
            orders.append(order)
            self._awaited.add(order.assignment.attempt_id)
            if len(orders) == order.assignment.tasks:
                return sorted(orders, key=lambda order: order.assignment.task)
        return []

    def _run(self) -> None:
        orders = self._next_stage()
        try:
            context = self._context = session.connect(self._master)
            context.setJobGroup(self._id, self._spec.name, interruptOnCancel=True)
            bundle = self._share(context, self._bundle.read_bytes())
            reports = context.accumulator([], _Reports(self))
            while orders:
                self._run_stage(context, orders, bundle, reports)
                if self._awaited:
                    raise ConnectionError("a task's report did not reach the driver")
                orders = self._next_stage()
        except Exception as error:  # Spark's arrive through Py4J, in many classes
            for attempt_id in sorted(self._awaited or self._ids(self._next_stage()))[:1]:
                outcome = Crashed(f"Spark gave up: {session.describe(error)}")
                self._on_end(Finished(attempt_id, outcome))

    @staticmethod
    def _ids(orders: list[Order]) -> set[str]:
        return {order.assignment.attempt_id for order in orders}

    def _run_stage(
        self, context: SparkContext, orders: list[Order], bundle: Any, reports: Any
    ) -> None:
        first = orders[0].assignment
        for_all: list[Record] = [
            (0, (partition.attempt_id, 0, self._broadcasts[partition.attempt_id]))
            for partitions in first.broadcasts.values()
            for partition in partitions
        ]
        assignments = [msgspec.msgpack.encode(order.assignment) for order in orders]
        tasks = StageTasks(
            self._spec, bundle, self._share(context, (assignments, for_all)), reports
        )
        if first.reads:
            source = self._shuffles[first.reads[0].attempt_id]
        else:
            source = context.parallelize([], first.tasks)
        written = source.mapPartitionsWithIndex(tasks)
        if not first.partitions:
            written.count()
            return
        # Reading a spare, empty partition makes Spark run the tasks and keep what they shuffled.
        spare = first.tasks if is_forwarded(self._spec, first.stage) else first.partitions
        shuffled = written.partitionBy(spare + 1, int)
        self._shuffles |= dict.fromkeys(self._ids(orders), shuffled)
        context.runJob(shuffled, list, [spare])

    def _share(self, context: SparkContext, value: object) -> Any:
        self._variables.append(context.broadcast(value))
        return self._variables[-1]

    def hear(self, report: Report) -> None:
        """A task that Spark ran again reports again, and the first report stands."""
        if report.attempt_id in self._awaited:
            self._awaited.remove(report.attempt_id)
            self._broadcasts[report.attempt_id] = report.broadcast
            if report.log:
                with suppress(OSError):
                    AttemptFiles(self._folder, report.attempt_id).log.write_bytes(
                        report.log.encode()
                    )
            self._on_end(Finished(report.attempt_id, report.outcome))


class _Reports(AccumulatorParam):  # type: ignore[misc]
    """Spark adds up an accumulator as each task ends, which gives the driver news of it at once."""

    def __init__(self, job: SparkJob | None = None) -> None:
        self._job = job

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reports, ()  # an executor's copy only collects

    def zero(self, value: list[Report]) -> list[Report]:
        return []

    def addInPlace(self, held: list[Report], fresh: list[Report]) -> list[Report]:
        if self._job is None:
            return held + fresh
        for report in fresh:
            self._job.hear(report)
        return []
