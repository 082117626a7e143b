"""The process's one SparkContext."""

import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from pyspark import SparkConf, SparkContext

from dfs.errors import InvalidError, UnavailableError

_connecting = threading.Lock()
_started: list[SparkContext] = []


def connect(master: str | None) -> SparkContext:
    # On the main thread, PySpark would take Ctrl-C over.
    with _connecting, ThreadPoolExecutor(1) as thread:
        context = SparkContext._active_spark_context or thread.submit(_start, master).result()
    if master not in (None, context.master):
        raise InvalidError(
            f"This process already uses Spark at {context.master}, and can have only one master. "
            f"Stop that SparkContext, or leave out {master}."
        )
    return context


def disconnect() -> None:
    """Stop the context, unless the user made it."""
    while _started:
        _started.pop().stop()


def describe(error: Exception) -> str:
    """Spark's own message, without its Java stack."""
    lines = str(getattr(error, "java_exception", error)).strip().splitlines() or [repr(error)]
    # An executor's Python traceback ends with its cause.
    causes = [line for line in lines[1:] if line[:1].isalpha() and "Error: " in line]
    return " ".join([lines[0].partition("Traceback (most")[0].strip(), *causes[-1:]])


def _start(master: str | None) -> SparkContext:
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise UnavailableError("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
    try:
        SparkContext._ensure_initialized()  # only then does SparkConf see spark-defaults.conf
        conf = SparkConf().setAppName("minidoop")
        master = master or conf.get("spark.master", "local[*]")
        conf.setMaster(master).set("spark.ui.showConsoleProgress", "false")
        if local := master.startswith("local"):
            conf.setIfMissing("spark.driver.host", "127.0.0.1")
            conf.setIfMissing("spark.ui.enabled", "false")
        context = SparkContext(conf=conf)
    except Exception as error:
        raise UnavailableError(
            f"Spark did not start: {describe(error)}. Check --master and Spark's configuration."
        ) from None
    if local and "PYSPARK_PYTHON" not in os.environ:
        context.pythonExec = sys.executable
    _started.append(context)
    return context
