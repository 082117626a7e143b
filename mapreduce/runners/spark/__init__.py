"""Runs jobs on Spark, which places tasks, shuffles their partitions and survives lost executors.

The rest is the local runner's: the scheduler decides which stage is next and keeps the accounts,
and the same worker and engine run each task, so the output is the same.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from dfs.errors import InvalidError
from mapreduce.runners.local import LocalRunner

if TYPE_CHECKING:
    from mapreduce.runners.driver import Driver


class SparkRunner(LocalRunner):
    """Uses this process's SparkContext, or starts one: on `master`, or as Spark is configured.

    Input is split as for the local runner with as many `slots`.
    """

    name = "spark"

    def __init__(
        self, master: str | None = None, *, slots: int | None = None, detach: bool = False
    ) -> None:
        super().__init__(slots, detach)
        self._master = master

    def warm(self) -> None:
        """Spark takes seconds to start, so it waits until the job is known to be sound."""

    def _settings(self) -> dict[str, object]:
        return super()._settings() | {"master": self._master}

    def _check_ready(self) -> None:
        if not find_spec("pyspark"):
            raise InvalidError("The Spark runner needs PySpark. Run: pip install 'minidoop[spark]'")
        if not self._detach:
            from mapreduce.runners.spark.session import connect

            connect(self._master)

    def _new_driver(self) -> "Driver":
        from mapreduce.runners.spark.stages import SparkDriver

        return SparkDriver(self._master)
