"""Find the code that a job needs and that is not installed where its tasks run.

Functions and classes from the job's own script or notebook are pickled whole. The modules beside
it that they import travel as files. Installed packages do not travel.
"""

import ast
import dis
import io
import linecache
import marshal
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from dfs.errors import InvalidError

OWN_PACKAGES = ("dfs", "mapreduce", "namenode", "datanode")
JOB_MODULE = "minidoop_job"


def _is_installed(path: str) -> bool:
    return (
        "site-packages" in path
        or "dist-packages" in path
        or path.startswith(sysconfig.get_path("stdlib"))
    )


def _is_users(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    if module is None or file is None or module.__name__.partition(".")[0] in OWN_PACKAGES:
        return False
    return not _is_installed(file)


class Shipment:
    """`job_folder` holds the job file, if the job has one."""

    def __init__(self, job_folder: str | None) -> None:
        self.modules: dict[str, bytes] = {}
        self.sources: dict[str, str] = {}
        self.classes: list[type] = []  # those that were pickled whole
        self.strings: set[str] = set()  # the literals in all of that code
        self.job_folder = job_folder
        self._sought: set[str] = set()
        self._roots = [
            Path(root)
            for root in ([job_folder] if job_folder else []) + sys.path
            if not _is_installed(root)
        ]

    def dumps(self, value: object) -> bytes:
        buffer = io.BytesIO()
        pickler = _Pickler(buffer, self)
        try:
            pickler.dump(value)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InvalidError(
                f"The job cannot be sent to its tasks: {error}. Its functions refer to something "
                "that cannot be pickled, such as a lock or a connection. Make it in a setup hook."
            ) from None
        finally:
            for module in pickler.by_value:
                cloudpickle.unregister_pickle_by_value(module)
        return buffer.getvalue()

    def add_function(self, code: CodeType) -> None:
        if code.co_filename not in self.sources:
            self.sources[code.co_filename] = "".join(linecache.getlines(code.co_filename))
        self.strings.update(_strings_in(code))
        for name in _imported_by_code(code):
            self.add_module(name)

    def add_source(self, source: str | bytes, package: str = "") -> None:
        with suppress(SyntaxError, ValueError):  # the task reports it, if it does import that file
            nodes = list(ast.walk(ast.parse(source)))
            literals = tuple(node.value for node in nodes if isinstance(node, ast.Constant))
            self.strings.update(_strings_in(literals))
            for name in _imported_by_source(nodes, package):
                self.add_module(name)

    def add_module(self, name: str) -> None:
        parts = name.split(".")
        if name in self._sought or parts[0] in OWN_PACKAGES or not all(parts):
            return
        self._sought.add(name)
        self.add_module(".".join(parts[:-1]))
        for root in self._roots:
            for relative in (Path(*parts, "__init__.py"), Path(*parts).with_suffix(".py")):
                if os.path.isfile(root / relative):
                    source = self.modules[relative.as_posix()] = (root / relative).read_bytes()
                    self.add_source(source, ".".join(relative.parent.parts))
                    return


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, shipment: Shipment) -> None:
        super().__init__(file)
        self.shipment = shipment
        self.by_value: list[ModuleType] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            # cloudpickle would drop the file's name, which tracebacks need. Tasks run this Python.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, ModuleType):
            if _is_users(value):
                self.shipment.add_module(value.__name__)
                for name in [name for name in sys.modules if name.startswith(value.__name__ + ".")]:
                    self.shipment.add_module(name)
        elif isinstance(value, FunctionType | type):
            self._choose_route(sys.modules.get(value.__module__))
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            self.shipment.add_function(value.__code__)
        elif isinstance(value, type) and reduced is not NotImplemented:
            self.shipment.classes.append(value)
        return reduced

    def _choose_route(self, module: ModuleType | None) -> None:
        """Importing the script that defines a job would run all of it again in each task."""
        if module is None or not _is_users(module):
            return
        name = module.__name__
        if name == JOB_MODULE and self.shipment.job_folder:
            return
        if name != JOB_MODULE and self.shipment.job_folder:
            self.shipment.add_module(name)
        elif name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self.by_value.append(module)


def _strings_in(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType):
        yield from _strings_in(constant.co_consts)
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _strings_in(item)


def _imported_by_code(code: CodeType) -> Iterator[str]:
    module = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            yield (module := instruction.argval)
        elif instruction.opname == "IMPORT_FROM":
            yield f"{module}.{instruction.argval}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imported_by_code(constant)


def _imported_by_source(nodes: list[ast.AST], package: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            for alias in node.names:
                yield ".".join(filter(None, (base, node.module, alias.name)))
