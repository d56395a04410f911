"""Monitored quantities: the numbers inside states of any form, on which convergence is judged."""

from __future__ import annotations

import itertools
import numbers
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.errors import show
from ggs.generalized._states import key_of
from ggs.results.trace import Columns

_MOST = 100  # series from one state, or from one entry of a dict state
_MOST_SHARES = 20  # indicators of labels or members; like _MOST, it bounds the diagnostics' cost
_RARE = 0.02  # a value in fewer of the draws has too few visits for an R-hat
_DEEPEST = 5  # levels of nesting, so that a large tree or a cycle ends

Series = Iterator[tuple[str, NDArray[Any]]]


def objects(values: Sequence[Any]) -> NDArray[Any]:
    """A flat array of any values."""
    return np.fromiter(values, object, len(values))


def packed(values: Sequence[Any], lists: bool = False) -> NDArray[Any]:
    """Numbers, or numeric arrays of one shape, as one array; anything else as objects."""
    wanted = (numbers.Real, np.bool_, np.ndarray, *([list] if lists else []))
    if all(issubclass(kind, wanted) for kind in set(map(type, values))):
        with suppress(ValueError):  # of uneven shapes
            if (array := np.array(values)).dtype.kind in "fiub":
                return array
    return objects(values)


def named(name: str, values: NDArray[Any], most: int | None = None) -> Series:
    """One series for each number in a row, or for an even spread of them."""
    indices = list(itertools.product(*map(range, values.shape[1:])))
    for index in _spread(indices, most or len(indices)):
        yield (f"{name}{list(index)}" if index else name), values[:, *index]


def parts_of(x: Any) -> Any:
    """What a value holds, as a sequence or a dict."""
    if isinstance(x, np.ndarray | Sequence):
        return () if isinstance(x, str) and len(x) == 1 else x
    if isinstance(x, Mapping):
        return dict(x)
    slots = {name: getattr(x, name, None) for name in getattr(x, "__slots__", ())}
    return slots or dict(getattr(x, "__dict__", {}))


def monitored(draws: NDArray[Any]) -> Columns:
    """Series by name from a (chain, draw) array of objects."""
    # A rejected move leaves one object in several draws, and one look at it is enough.
    places = np.fromiter(map(id, draws.flat), np.uintp, draws.size)
    new = np.r_[True, places[1:] != places[:-1]]
    states, rows = draws.ravel()[new].tolist(), (new.cumsum() - 1).reshape(draws.shape)
    found: Series
    if all(type(x) is dict for x in states):
        entries = ((str(key), [x.get(key) for x in states]) for key in states[0])
        found = (one for name, values in entries for one in _series(name, values, _MOST, 1))
    else:
        found = _series("x", states, _MOST, 0)
    # NaN in a state marks a part that is not in use.
    return {name: values[rows] for name, values in found if not np.isnan(values).any()}


def _spread(items: Sequence[Any], most: int) -> Sequence[Any]:
    return items[:: -(-len(items) // most)] if items else items


def _series(name: str, values: list[Any], room: int, depth: int) -> Series:
    if (array := packed(values, lists=True)).dtype != object:
        yield from named(name, array, room)
        return
    kinds = set(map(type, values))
    if all(issubclass(kind, Set) for kind in kinds):
        yield f"len({name})", np.array(list(map(len, values)))
        yield from _shares("", f" in {name}", values, room)
        return
    parts: list[Any]
    if kinds == {str} and len(set(values)) <= _MOST:  # labels, not sequences of letters
        parts = [()]
    else:
        parts = [parts_of(x) if getattr(x, "shape", None) != () else () for x in values]
    sizes = np.array(list(map(len, parts)))
    fields = type(parts[0]) is dict
    public = [key for key in parts[0] if str(key)[:1] != "_"] if fields else range(sizes[0])
    if np.ptp(sizes):
        yield f"len({name})", sizes
    elif public and depth < _DEEPEST and all((type(one) is dict) == fields for one in parts):
        keys = _spread(public, room)
        for key in keys:
            inner = [one.get(key) if fields else one[key] for one in parts]
            label = f"{name}[{key!r}]" if not fields or dict in kinds else f"{name}.{key}"
            yield from _series(label, inner, room // len(keys), depth + 1)
    else:
        with suppress(TypeError):  # they cannot be compared
            yield from _shares(f"{name} = ", "", [(key_of(x),) for x in values], room)


def _shares(before: str, after: str, groups: Sequence[Collection[Any]], room: int) -> Series:
    """Whether each group holds a value, for the values that are the least certain."""
    counts = Counter(itertools.chain.from_iterable(groups))
    rarer = {value: min(count, len(groups) - count) for value, count in counts.items()}
    enough = max(1, min(_RARE * len(groups), max(rarer.values(), default=0)))
    # Ties go by name, because the order of a set differs between processes.
    common = [(-rarer[value], show(value), value) for value in rarer if rarer[value] >= enough]
    for _, text, value in sorted(common, key=lambda one: one[:2])[: min(room, _MOST_SHARES)]:
        yield before + text + after, np.array([value in one for one in groups])
