"""Where the search looks: over a finite range evenly, and at growing scales on an open side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.domain import Domain, Evaluator

#: Takes rows of the unit cube to draws from a prior.
FromUnit = Callable[[Vector], Vector]

_VAST = 1e15  # a bound beyond this is there only to say "open"
_OPEN_SCALES = 0.3, 100  # the least and the greatest, in units of the start's size
_LOG_SCALES = 0.5, 3  # the same, of the log of the distance from a single bound
_DECADES = 10  # the ratio of its ends from which a positive range is also searched by its log
_LOG_SHARE = 0.5  # of the points, for that
_AXIS_POINTS = 24
_EDGE = 1e-4  # of a range: where a line across it ends
_REACH = 100  # of a line on an open side, in units of the mode's size
# A wall is sought to 4^7 times the start's size, and then found to 4^-7 of its distance.
_WALL_RATIO, _WALL_ROUNDS = 4, 8
_WITNESSES = 12  # points from which a wall must be the same


def latin_hypercube(count: int, size: int, rng: np.random.Generator) -> Vector:
    """Random points of the unit cube, with one in each of ``count`` slabs along every axis."""
    slabs = rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    return np.asarray((slabs + rng.uniform(1e-9, 1 - 1e-9, (count, size))) / count)


def without_vast_bounds(domain: Domain) -> Domain:
    lower = np.where(domain.lower < -_VAST, -np.inf, domain.lower)
    upper = np.where(domain.upper > _VAST, np.inf, domain.upper)
    # A range that is all on one side of zero may really be that large.
    vast = (domain.lower <= 0) & (domain.upper >= 0) & ~domain.periodic
    return replace(
        domain, lower=np.where(vast, lower, domain.lower), upper=np.where(vast, upper, domain.upper)
    )


@dataclass(frozen=True)
class Region:
    """The part of a domain that is searched.

    Attributes
    ----------
    centre
        The start, which sets the place and the scale of the open sides.
    from_unit
        A prior, if there is one, which then replaces the ranges.
    """

    domain: Domain
    centre: Vector
    from_unit: FromUnit | None = None

    @property
    def closed(self) -> bool:
        """Whether all of it can be searched."""
        return self.from_unit is not None or bool(np.isfinite(self.domain.span).all())

    def scatter(self, count: int, rng: np.random.Generator) -> Vector:
        """Points all over it."""
        cube = latin_hypercube(count, len(self.centre) + 1, rng)
        unit, growth = np.ascontiguousarray(cube[:, 1:]), cube[:, :1]
        if self.from_unit is not None:
            return self.from_unit(unit)
        lower, upper, span = self.domain.lower, self.domain.upper, self.domain.span
        z = np.log(unit / (1 - unit)) / 1.8  # of unit variance
        scales = _OPEN_SCALES[0] * (_OPEN_SCALES[1] / _OPEN_SCALES[0]) ** growth
        points = self.centre + np.maximum(np.abs(self.centre), 1) * scales * z
        factors = np.exp((_LOG_SCALES[0] + growth * (_LOG_SCALES[1] - _LOG_SCALES[0])) * z)
        for bound, sign in (lower, 1), (upper, -1):
            gap = np.abs(self.centre - bound)
            beside = bound + sign * np.where(gap > 0, gap, 1) * factors
            points = np.where(np.isfinite(bound), beside, points)
        points = np.where(np.isfinite(span), lower + span * unit, points)
        return np.where(growth < _LOG_SHARE, self._by_log(unit, points), points)

    def _by_log(self, unit: Vector, others: Vector) -> Vector:
        """Values even in the logarithm, for each positive range that spans decades."""
        lower, upper = self.domain.lower, self.domain.upper
        decades = (lower > 0) & (upper > _DECADES * lower) & (upper < np.inf)
        return np.where(decades, lower * (upper / lower) ** unit, others)

    def lines(self, point: Vector, scales: Vector, rng: np.random.Generator) -> Vector:
        """For each coordinate, a column of increasing values that crosses its range."""
        slabs = (np.arange(_AXIS_POINTS - 2) + rng.random()) / (_AXIS_POINTS - 2)
        unit = np.tile(np.r_[_EDGE, slabs.clip(_EDGE, 1 - _EDGE), 1 - _EDGE][:, None], len(point))
        if self.from_unit is not None:
            return np.sort(self.from_unit(unit), axis=0)
        lower, upper, span = self.domain.lower, self.domain.upper, self.domain.span
        reach = _REACH * np.maximum(np.maximum(np.abs(point), scales), np.abs(self.centre))
        values = point + scales * np.sinh((2 * unit - 1) * np.arcsinh(reach / scales))
        for bound in lower, upper:
            beside = bound + (point - bound) * _REACH ** (2 * unit - 1)
            values = np.where(np.isfinite(bound), beside, values)
        values = np.where(np.isfinite(span), lower + span * unit, values)
        return np.sort(self._by_log(unit, values), axis=0)


def walls(
    density: Evaluator, region: Region, witnesses: Vector, rng: np.random.Generator
) -> Domain:
    """The domain, narrowed to a box that the density itself enforces by being zero outside.

    ``witnesses`` are points of positive density, the best first.
    """
    domain, anchor = region.domain, witnesses[0]
    size = len(anchor)
    sides = np.r_[domain.lower, domain.upper]
    which = np.flatnonzero(np.isinf(sides))

    def positive(points: Vector, which: NDArray[np.intp], values: Vector) -> NDArray[np.bool_]:
        """Whether the density is so at each (side, k) point, moved to the value on that side."""
        points = np.broadcast_to(points, (*values.shape, size)).copy()
        points[np.arange(len(which)), :, which % size] = values
        return density(points.reshape(-1, size)).reshape(values.shape) > -np.inf

    near = anchor[which % size]
    far = near + np.sign(sides[which]) * np.maximum(np.abs(near), 1)
    open_ = np.ones(len(which), bool)
    for _ in range(_WALL_ROUNDS):
        open_[open_] = positive(anchor, which[open_], far[open_, None])[:, 0]
        near, far = np.where(open_, [far, far + _WALL_RATIO * (far - near)], [near, far])
    which, near, far = which[~open_], near[~open_], far[~open_]
    for _ in range(_WALL_ROUNDS):
        cuts = np.linspace(near, far, _WALL_RATIO + 1, axis=1)
        last = positive(anchor, which, cuts[:, 1:-1]).cumprod(axis=1).sum(axis=1)
        near, far = (cuts[np.arange(len(which)), last + k] for k in (0, 1))

    # A wall that another point can pass is slanted or curved, and no side of a box.
    sides[which] = far
    boxed = replace(region, domain=replace(domain, lower=sides[:size], upper=sides[size:]))
    others = boxed.scatter(4 * _WITNESSES, rng)
    others = np.vstack([others[density(others) > -np.inf][:_WITNESSES], witnesses[1:_WITNESSES]])
    passed = positive(others, which, np.repeat(far[:, None], len(others), axis=1)).any(axis=1)
    sides[which[passed]] = np.where(which[passed] < size, -np.inf, np.inf)
    return replace(domain, lower=sides[:size].copy(), upper=sides[size:].copy())
