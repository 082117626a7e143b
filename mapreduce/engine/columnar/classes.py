"""Instances of a job's own classes, on their way from one task to another.

A class from a script or a notebook cannot be imported. It reaches every task in the bundle, and
from then on a short name stands for it: pickling the class with each instance is far too slow.
"""

import copyreg
import io
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import repeat
from pkgutil import resolve_name
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numpy.typing import NDArray

# A class that changes none of these is pickled as just its attributes, or a named tuple's items.
_PICKLING_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__")

_shipped: dict[str, type] = {}
_shipped_names: dict[type, str] = {}
_beyond_pickle: set[type] = set()  # a value of such a type has failed, and failing is slow


class Layout(NamedTuple):
    name: str
    fields_of: Callable[[Any], Any]  # a dict or a tuple, as the instance is now, or None


class Parts(tuple[str, Any]):
    """An instance that was taken apart the moment it was yielded: its class's name, and fields."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble_one, tuple(self)


def adopt(classes: Sequence[type]) -> None:
    """Name the classes that came in a bundle. Every task gets the same ones, in the same order."""
    _shipped.clear()
    _shipped.update({f"#{number}": kind for number, kind in enumerate(classes)})
    _shipped_names.clear()
    _shipped_names.update({kind: name for name, kind in _shipped.items()})
    _beyond_pickle.clear()
    layout_of.cache_clear()


def class_named(name: str) -> Any:
    return _shipped.get(name) or resolve_name(name)


@cache
def layout_of(kind: Any) -> Layout | None:
    """For a named tuple, an array or a class of plain attributes. Any other is left to pickle."""
    name = _name_of(kind)
    if name and kind is np.ndarray:
        return Layout(name, _array_fields)
    hooks = (getattr(kind, hook, None) != getattr(object, hook, None) for hook in _PICKLING_HOOKS)
    if not name or any(hooks) or kind in copyreg.dispatch_table:
        return None
    if kind.__bases__ == (tuple,) and hasattr(kind, "_make") and not kind.__dictoffset__:
        return Layout(name, tuple)
    is_plain = kind.__new__ is object.__new__ and kind.__dictoffset__
    if is_plain and not any(vars(base).get("__slots__") for base in kind.__mro__):
        return Layout(name, lambda instance: instance.__dict__.copy())
    return None


def assemble(name: str, all_fields: Iterable[Any]) -> Iterator[Any]:
    kind = class_named(name)
    if issubclass(kind, tuple):
        return map(tuple.__new__, repeat(kind), all_fields)
    if kind is np.ndarray:
        return (np.ndarray(fields[2:], fields[0], bytearray(fields[1])) for fields in all_fields)
    return map(partial(_with_attributes, kind), all_fields)


def _array_fields(array: NDArray[Any]) -> tuple[Any, ...] | None:
    """Only native numbers are wholly described by a type code and their bytes."""
    kind = array.dtype
    if kind.isbuiltin == 1 and kind.kind in "biufc" and array.flags.c_contiguous:
        return (kind.char, array.tobytes(), *array.shape)
    return None


def _with_attributes(kind: type, attributes: dict[str, Any]) -> Any:
    instance: Any = object.__new__(kind)
    instance.__dict__.update(attributes)
    return instance


def _assemble_one(name: str, fields: Any) -> Any:
    return next(assemble(name, [fields]))


def _name_of(kind: type) -> str | None:
    if kind in _shipped_names:
        return _shipped_names[kind]
    name = f"{kind.__module__}:{kind.__qualname__}"
    with suppress(ValueError, ImportError, AttributeError):
        if resolve_name(name) is kind:
            return name
    return None


def dumps(value: Any) -> bytes:
    if type(value) not in _beyond_pickle:
        try:
            return pickle.dumps(value, 5)
        except (pickle.PicklingError, AttributeError):  # a lambda, or a shipped class
            _beyond_pickle.add(type(value))
    _NamingPickler(file := io.BytesIO(), 5).dump(value)
    return file.getvalue()


class _NamingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type) and item in _shipped_names:
            return class_named, (_shipped_names[item],)
        if item is class_named or type(item) in _shipped_names:
            return NotImplemented  # what cloudpickle would say, after a search
        return super().reducer_override(item)
