"""Records, which are dataclasses of plain data, to and from the dicts that a file holds.

Plain data are None, numbers, strings, arrays, and lists, tuples, sets and dicts of those. A field
may also be a record, an optional record, or a list of records.
"""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from typing import Any, TypeVar, cast

import numpy as np

R = TypeVar("R")


@functools.cache
def _fields(kind: type) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _record_in(hint: Any) -> type | None:
    """The record class that a field's annotation names, alone, optional or in a list."""
    nested = typing.get_origin(hint) in (list, types.UnionType, typing.Union)
    parts = typing.get_args(hint) if nested else [hint]
    return next((p for p in parts if isinstance(p, type) and dataclasses.is_dataclass(p)), None)


def as_plain(record: Any) -> Any:
    """A record as a dict of its fields. Plain data are returned as they are."""
    if type(record) is list:
        return [as_plain(item) for item in record]
    if not dataclasses.is_dataclass(record):
        return record
    return {
        name: as_plain(getattr(record, name)) if _record_in(hint) else getattr(record, name)
        for name, hint in _fields(cast(type, type(record))).items()
    }


def from_plain(kind: type[R], plain: Any) -> R:
    """The record of that class for a dict from `as_plain`. A record is returned as it is.

    A field that the dict lacks takes its default, and a key that the class lacks is left out.
    """
    if type(plain) is list:
        return cast(R, [from_plain(kind, item) for item in plain])
    if type(plain) is not dict or not dataclasses.is_dataclass(kind):
        return cast(R, plain)
    values = {
        name: from_plain(inner, plain[name]) if (inner := _record_in(hint)) else plain[name]
        for name, hint in _fields(cast(type, kind)).items()
        if name in plain
    }
    return cast(R, kind(**values))


@functools.cache
def _copied_fields(kind: type) -> tuple[str, ...]:
    """The fields of one of ggs's own records. A user's dataclass is a value like any other."""
    own = kind.__module__.startswith("ggs.") and dataclasses.is_dataclass(kind)
    return tuple(_fields(kind)) if own else ()


def copied(value: R) -> R:
    """A copy of the arrays, lists, dicts and records in a state. Other values are shared."""
    node: Any = value
    kind: type = type(node)
    if kind is np.ndarray:
        node = node.copy()
    elif kind is dict:
        node = {key: copied(item) for key, item in node.items()}
    elif kind is list:
        node = [copied(item) for item in node]
    elif names := _copied_fields(kind):
        node = kind(**{name: copied(getattr(node, name)) for name in names})
    return cast(R, node)
