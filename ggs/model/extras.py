"""Values that a density returns beside its log, which are kept with the draws."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.errors import show


@dataclass(frozen=True)
class Extra:
    """The form of one extra value."""

    name: str
    shape: list[int]
    dtype: str


def split(result: Any) -> tuple[Any, Mapping[str, Any]]:
    """The log density and the extras by name, from ``(value, {...})`` or ``(value, a, b)``."""
    if type(result) is not tuple or len(result) < 2:
        return result, {}
    if len(result) == 2 and isinstance(result[1], Mapping):
        return result[0], result[1]
    return result[0], {f"extra_{i}": value for i, value in enumerate(result[1:])}


def copied(extras: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """The extras as arrays of their own, since a function may reuse its buffers."""
    arrays = {str(name): np.array(value) for name, value in extras.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "fiub":
            raise TypeError(f"the extra {name!r} must be real numbers, not {show(extras[name])}")
    return dict(sorted(arrays.items()))


def describe(extras: Mapping[str, NDArray[Any]]) -> list[Extra]:
    return [Extra(name, list(one.shape), one.dtype.name) for name, one in extras.items()]


def beside(values: Vector, extras: Mapping[str, Any]) -> Vector:
    """A row for each value, followed by its extras, which have a first axis of points."""
    parts = [one.reshape(len(values), -1) for one in copied(extras).values()]
    return np.hstack([values[:, None], *parts]) if parts else values[:, None]


def table(values: Vector, extras: Mapping[int, Mapping[str, NDArray[Any]]]) -> Vector:
    """A row for each value, followed by the extras of that row, or by NaN if it has none."""
    if not extras:
        return values[:, None]
    forms = {tuple((name, one.shape) for name, one in row.items()) for row in extras.values()}
    if len(forms) > 1:
        raise ValueError(f"the extras must keep their names and shapes, but are {show(forms)}")
    rows = [np.concatenate([one.ravel() for one in row.values()]) for row in extras.values()]
    result = np.full((len(values), 1 + len(rows[0])), np.nan)
    result[:, 0], result[list(extras), 1:] = values, rows
    return result


def columns(forms: list[Extra], rows: Vector) -> dict[str, NDArray[Any]]:
    """A trace's columns, from the flat extras of its draws."""
    found, start = {}, 0
    for one in forms:
        part = rows[:, start : (start := start + math.prod(one.shape))].reshape(-1, *one.shape)
        # An extra that was a whole number at the start need not be one everywhere.
        with np.errstate(invalid="ignore"):
            narrow = part.astype(one.dtype)
        found[f"+{one.name}"] = narrow if (narrow == part).all() else part
    return found
