"""The box that the chains move in, and the log density on it at many points at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.model._transforms import unconstrained
from ggs.model.transforms import Kinds, onto_the_line
from ggs.model.undefined import HIGHEST_FLOOR, is_floor

#: The log density at each of (n, d) points.
LogDensity = Callable[[Vector], Vector]

FAR = 1e100  # no proper density has mass out here, and squares do not yet overflow
_NO_DENSITY = -1e200  # a lower log density can only stand for -inf, and would overflow in sums
_FLOOR_POINTS = 3  # distant ones, that must share a value for it to be a floor


@dataclass(frozen=True)
class Domain:
    """The bounds of the free coordinates, and which of them are periodic."""

    lower: Vector
    upper: Vector
    periodic: NDArray[np.bool_]

    @cached_property
    def _cycles(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.periodic)

    @cached_property
    def span(self) -> Vector:
        with np.errstate(over="ignore"):
            return self.upper - self.lower

    @cached_property
    def kinds(self) -> Kinds:
        """The transforms that free the coordinates of their bounds. A period is no bound."""
        return onto_the_line(self.lower, self.upper) * ~self.periodic

    def unconstrained(self, x: Vector) -> tuple[Vector, Vector]:
        """Rows of x under `kinds`, and log |du/dx| at each."""
        return unconstrained(self.kinds, x, self.lower, self.upper)

    def barrier(self, x: Vector) -> Vector:
        """log |dx/du| under `kinds`: it falls to -inf at the bounds, and is NaN beyond them."""
        return -self.unconstrained(x)[1]

    def with_barrier(self, density: LogDensity) -> LogDensity:
        """The log density of the unconstrained coordinates, as a function of x."""

        def rows(x: Vector) -> Vector:
            return np.fmax(density(x) + self.barrier(x), -np.inf)

        return rows if self.kinds.any() else density

    def room(self, x: Vector) -> Vector:
        """The distance of each coordinate from its nearer bound, or a quarter of its period."""
        return np.where(self.periodic, self.span / 4, np.minimum(x - self.lower, self.upper - x))

    def wrapped(self, points: Vector) -> Vector:
        """Points with their periodic coordinates brought inside the bounds."""
        if len(i := self._cycles):
            points = points.copy()
            points[..., i] = self.lower[i] + (points[..., i] - self.lower[i]) % self.span[i]
        return points

    def difference(self, one: Vector, other: Vector) -> Vector:
        """``one - other``, the short way round."""
        gap = one - other
        if len(i := self._cycles):
            gap[..., i] -= self.span[i] * np.rint(gap[..., i] / self.span[i])
        return gap

    def contains(self, points: Vector) -> NDArray[np.bool_]:
        """Which rows lie strictly inside. A periodic coordinate may be at its ends."""
        inside = ((self.lower < points) & (points < self.upper)) | self.periodic
        return np.asarray((inside & (np.abs(points) < 10 * FAR)).all(axis=1))


class Evaluator:
    """The log density at rows anywhere: -inf, with no call, outside the domain.

    Parameters
    ----------
    rows
        The log density at rows inside the domain, and NaN where it is undefined.
    width
        How many points are worth asking for at once. It changes no result.

    Attributes
    ----------
    calls : int
        The rows evaluated.
    floor : float
        The value that the density gives in place of -inf, once `find_floor` has seen it.
    """

    def __init__(self, rows: LogDensity, domain: Domain, width: int = 1) -> None:
        self._rows = np.errstate(**np.geterr())(rows)  # the user's function keeps their settings
        self.domain, self.width = domain, width
        self.calls, self.floor = 0, -np.inf
        self._undefined: list[Vector] = []

    def __call__(self, points: Vector) -> Vector:
        points = self.domain.wrapped(points)
        if (inside := self.domain.contains(points)).all() and len(points):
            return self.inside(points)
        values = np.full(len(points), -np.inf)
        if inside.any():
            values[inside] = self.inside(points[inside])
        return values

    def inside(self, points: Vector) -> Vector:
        """The same, for one or more rows that are known to be inside the domain."""
        values = self._rows(points)
        self.calls += len(points)
        if not values.min() > max(self.floor, _NO_DENSITY):
            self._undefined += list(points[np.isnan(values)])
            values = np.where((values > _NO_DENSITY) & (values != self.floor), values, -np.inf)
        return np.ascontiguousarray(values)

    def undefined_points(self) -> Vector:
        """The rows that gave NaN, and so -inf."""
        return np.reshape(self._undefined, (-1, len(self.domain.lower)))

    def find_floor(self, values: Vector) -> Vector:
        """Learn the floor from the values at distant points, and return them with -inf for it."""
        low = np.sort(values[(values > -np.inf) & (values <= HIGHEST_FLOOR)])
        repeated = low[_FLOOR_POINTS - 1 :][low[_FLOOR_POINTS - 1 :] == low[: 1 - _FLOOR_POINTS]]
        self.floor = next(filter(is_floor, repeated), self.floor)
        return np.where(values == self.floor, -np.inf, values)
