"""A model's parameters by name, and the maps between their values and a sampler's coordinates."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs.errors import density_error, listing, show
from ggs.model._coordinates import Kind, Transform
from ggs.model._maps import Priors
from ggs.model.bounds import check_names
from ggs.model.density import Layout
from ggs.model.parameter_kinds import Rule, as_parameter

_RULE_SIZE = len(Rule(Kind.FIXED).row())
# Coordinates at a table's end. Nearer than seven scores the end is an atom, which is the prior's.
_END, _ATOM_REACH = 0.999, 7


class Slot(NamedTuple):
    """Where a parameter lies in the flat vector of values."""

    name: str
    start: int
    stop: int
    shape: tuple[int, ...]
    dtype: type


@dataclass(frozen=True)
class Named(Layout):
    """The flat vector holds the values of named parameters."""

    slots: tuple[Slot, ...]

    def point(self, x: Vector) -> Any:
        return {
            name: x[start:stop].reshape(shape).astype(dtype).tolist()
            for name, start, stop, shape, dtype in self.slots
        }


class Parameters:
    """Named parameters with independent priors.

    Values are the parameters' elements end to end. Coordinates are what a sampler moves: a fixed
    number has none, and a simplex has one less than its weights.

    Attributes
    ----------
    labels : list of str
        A name for each value, such as ``b[0]``.
    integers : list of str
        The labels of the values that are whole numbers.
    transform : Transform
        From coordinates to values, with the exact log prior of the coordinates.
    bounds : ndarray
        (low, high) for each coordinate.
    periodic : list of int
        The coordinates whose bounds meet.
    """

    def __init__(self, priors: Mapping[str, Any], what: str = "priors") -> None:
        if not isinstance(priors, Mapping) or not all(isinstance(name, str) for name in priors):
            raise TypeError(
                f"{what} must map names to SciPy distributions, as in "
                "{'x': scipy.stats.norm(0, 1)}"
            )
        self.each = [as_parameter(*item) for item in priors.items()]
        edges = itertools.pairwise([0, *np.cumsum([len(one.rules) for one in self.each]).tolist()])
        self.layout = Named(
            tuple(
                Slot(name, start, stop, one.shape, one.dtype)
                for name, one, (start, stop) in zip(priors, self.each, edges, strict=True)
            )
        )
        self.labels = [
            f"{slot.name}{list(index)}" if index else slot.name
            for slot in self.layout.slots
            for index in np.ndindex(slot.shape)
        ]
        check_names(self.labels, len(self.labels))
        self.integers = [
            label
            for slot in self.layout.slots
            if slot.dtype is int
            for label in self.labels[slot.start : slot.stop]
        ]
        self.rules = [rule for one in self.each for rule in one.rules]
        #: For each coordinate, the value that it moves first.
        self.moved = [i for i, rule in enumerate(self.rules) if rule.kind >= Kind.FLAT]
        self.free = [self.rules[i] for i in self.moved]
        self.bounds = np.array([rule.bounds() for rule in self.free]).reshape(-1, 2)
        self.periodic = [i for i, rule in enumerate(self.free) if rule.periodic]
        self.transform = transform_of(self.rules)

    def periods(self) -> dict[str, tuple[float, float]]:
        """The range of each periodic value, by label."""
        rules = zip(self.labels, self.rules, strict=True)
        return {label: (rule.low, rule.high) for label, rule in rules if rule.periodic}

    def values(self, u: Vector) -> Vector:
        """The values at coordinates, which lie along the last axis."""
        rows = np.ascontiguousarray(u, float).reshape(-1, len(self.moved))
        return self.transform(rows)[0].reshape(*np.shape(u)[:-1], len(self.rules))

    def log_density(self, values: Vector) -> Vector:
        """The log prior of each row of values, on the parameters' own scales."""
        parts = (values[:, slot.start : slot.stop] for slot in self.layout.slots)
        logs = [one.log_density(part) for one, part in zip(self.each, parts, strict=True)]
        return np.asarray(sum(logs))

    def from_unit(self, cube: Vector) -> Vector:
        """Coordinates that follow the priors if the rows of ``cube`` are uniform."""
        parts = (cube[:, self._own(slot)] for slot in self.layout.slots)
        return np.hstack([one.from_unit(part) for one, part in zip(self.each, parts, strict=True)])

    def _own(self, slot: Slot) -> slice:
        """The coordinates of one parameter."""
        return slice(*np.searchsorted(self.moved, [slot.start, slot.stop]))

    def coordinates(self, point: Mapping[str, Any]) -> Vector:
        """The coordinates of values given by name, with NaN for the parameters left out."""
        names = [slot.name for slot in self.layout.slots]
        if not isinstance(point, Mapping) or not set(point) <= set(names):
            raise ValueError(
                f"a start must map some of the names {listing(names)} to values, not {show(point)}"
            )
        u = np.full(len(self.moved), np.nan)
        for one, slot in zip(self.each, self.layout.slots, strict=True):
            name, shape = slot.name, slot.shape
            if name not in point:
                continue
            try:
                values = np.broadcast_to(np.asarray(point[name], float), shape).ravel()
            except (TypeError, ValueError):
                raise ValueError(
                    f"the start of {name!r} must have the shape {shape}: {show(point[name])}"
                ) from None
            if not np.isfinite(own := one.coordinates(values)).all():
                raise density_error(f"the prior of {name!r} rules out the start {{point}}", point)
            u[self._own(slot)] = own
        return u

    def at_an_end(self, u: Vector) -> list[str]:
        """The labels of values that these rows have driven as far out as SciPy has a density."""
        x = self.values(u)
        found = []
        for i, rule in zip(self.moved, self.free, strict=True):
            if rule.table is None or rule.periodic or rule.kind == Kind.STICK:
                continue
            table = rule.table
            reach = np.abs(table.z[[0, -1]])
            ends = rule.shift + rule.scale * Priors([table]).values(0, _END * table.z[[0, -1]])
            reached = np.array([x[:, i].min() <= ends[0], x[:, i].max() >= ends[1]])
            own = table.discrete & np.isfinite([rule.low, rule.high])
            if (reached & (reach > _ATOM_REACH) & ~own).any():
                found.append(self.labels[i])
        return found

    def fingerprint(self) -> list[str]:
        """Text that tells these priors from others, whatever a machine's rounding."""
        return [
            f"{number:.12g}"
            for rule in self.rules
            for part in (rule.row(), rule.factors, rule.table.fingerprint if rule.table else ())
            for number in (*part, rule.periodic)
        ]


def transform_of(rules: list[Rule], padded: bool = False) -> Transform:
    """The compiled form of rules."""
    tables = list({id(rule.table): rule.table for rule in rules if rule.table}.values())
    index = {id(table): i for i, table in enumerate(tables)}
    rows = [rule.row(index.get(id(rule.table), 0)) for rule in rules]
    factors = [factor for rule in rules for factor in rule.factors]
    return Transform(
        np.array(rows, float).reshape(-1, _RULE_SIZE), tables, np.array(factors, float), padded
    )
