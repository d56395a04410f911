"""A user's coordinates, bounds and names, as the chains of `ggs.sample` see them."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.continuous.domain import Domain
from ggs.errors import listing, show
from ggs.model.bounds import Box, check_names

MAX_DIMENSION = 1000


class Space:
    """The coordinates, of which those that equal bounds do not fix are free.

    Attributes
    ----------
    free : ndarray
        Their indices.
    domain : Domain
        Their bounds.
    """

    def __init__(self, box: Box, size: int, names: Sequence[str] | None, periodic: Any) -> None:
        if size > MAX_DIMENSION:
            raise ValueError(f"x0 has {size:,} coordinates, and the limit is {MAX_DIMENSION:,}")
        self.lower, self.upper = box.sides(size)
        self.labels = check_names(names, size)
        self.names = self.labels or [f"x[{i}]" for i in range(size)]
        self.free = np.flatnonzero(self.lower < self.upper)
        if not self.free.size:
            raise ValueError("the bounds fix every coordinate, so there is nothing to sample")
        self.periodic = np.zeros(size, bool)
        listed = [periodic] if isinstance(periodic, str | numbers.Integral) else periodic
        self.periodic[[self._index(one) for one in ([] if listed is None else listed)]] = True
        self.periodic &= self.lower < self.upper
        if (open_ := self.periodic & ~(np.isfinite(self.lower) & np.isfinite(self.upper))).any():
            name = self.names[int(open_.argmax())]
            raise ValueError(f"{name} is periodic, so it needs bounds that span one period")
        self.domain = Domain(self.lower[self.free], self.upper[self.free], self.periodic[self.free])

    def _index(self, one: Any) -> int:
        if isinstance(one, str) and one in self.names:
            return self.names.index(one)
        size = len(self.names)
        if (
            isinstance(one, numbers.Integral)
            and not isinstance(one, bool)
            and -size <= int(one) < size
        ):
            return int(one)
        raise ValueError(
            f"periodic takes names or indices of coordinates, and {show(one)} is neither; "
            f"the names are {listing(self.names, 30)}"
        )

    def wrapped(self, x: Vector) -> Vector:
        """A point with its periodic coordinates brought inside their bounds."""
        x, i = x.copy(), self.periodic & ((x < self.lower) | (x > self.upper))
        x[i] = self.lower[i] + (x[i] - self.lower[i]) % (self.upper[i] - self.lower[i])
        return x

    def whole(self, points: Vector) -> Vector:
        """Rows of the free coordinates, with the fixed ones put in."""
        if len(self.free) == len(self.lower):
            return points
        rows = np.tile(self.lower, (len(points), 1))
        rows[:, self.free] = points
        return rows
