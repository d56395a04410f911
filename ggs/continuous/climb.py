"""Quasi-Newton climbs from many starts at once, with no gradients.

Slopes come from a stencil that is kept half a conditional sd wide, as in implicit filtering (Kelley
2011), so the climbs cope with any scale, and with steps and rounding noise. They run in coordinates
that are free of the bounds, where even a mode at a bound has a summit inside.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.domain import FAR, Domain, LogDensity
from ggs.model._transforms import constrained

_BEND = 0.25  # the second difference that the stencil aims for
_ROUNDING = 1e-8  # of the log density: a smaller second difference would be noise
_FIRST_STEP = 1e-3  # of the stencil, as a share of a coordinate's size
_MOST_SHRINKING, _MOST_GROWTH = 1e-3, 30  # of the stencil at a time
_AT_A_WALL = 0.05  # the stencil's shrinking where both sides have zero density
_FITTING = 4  # the factor within which a stencil is about right
_LENGTHS = np.array([0, 0.25, 1, 4])  # of the line search, in Newton steps
_RETREAT = 1 / 64  # of those, when none gains
_MAX_STEP = 2.0  # in a logarithm or a logit, so that no step leaps to a bound
_TOLERANCE = 2e-3  # a gain in log density that counts as none
_HOPELESS = 3e-3  # the same, as a share of what a climb lacks to matter
_AT_A_SUMMIT = 0.5  # the most that Newton's step may promise there
_PATIENCE = 2, 6  # rounds with no gain: once the stencil fits, and if it never does
_MAX_ROUNDS = 60, 6  # so many, and so many more for each coordinate

Known = Callable[[Vector, Vector], NDArray[np.bool_]]


class Places(NamedTuple):
    """A point for each climb."""

    points: Vector
    log_density: Vector
    scales: Vector  # conditional sds
    log_mass: Vector  # of a normal with those sds: for comparing places


class Climbs(NamedTuple):
    """Where climbs went."""

    ends: Places
    #: The places of most mass on their ways. In a funnel the summit holds next to none.
    roomiest: Places
    arrived: NDArray[np.bool_]  # whether it stopped in a known mode
    stationary: NDArray[np.bool_]  # whether it stopped at a summit


class _Landscape:
    """The log density of the unconstrained coordinates."""

    def __init__(self, density: LogDensity, domain: Domain) -> None:
        self.density, self.domain = density, domain
        self.widest = np.where(domain.kinds, 1, np.where(domain.periodic, domain.span / 8, FAR))

    def x(self, u: Vector) -> Vector:
        return constrained(self.domain.kinds, u, self.domain.lower, self.domain.upper)

    def __call__(self, u: Vector) -> tuple[Vector, Vector]:
        """At (..., d) points: the log density of u, and that of x."""
        x = self.x(u.reshape(-1, u.shape[-1]))
        values = self.density(x)
        heights = np.fmax(values - self.domain.unconstrained(x)[1], -np.inf)
        return heights.reshape(u.shape[:-1]), values.reshape(u.shape[:-1])

    def places(self, table: Vector) -> Places:
        """From rows of u, its scales, the log density of x and the log mass."""
        u, scales = np.split(table[:, :-2], 2, axis=1)
        steps = np.minimum(scales, self.widest)
        stretch = np.abs(self.x(u + steps / 2) - self.x(u - steps / 2)) / steps
        scales = np.maximum(scales * np.where(self.domain.kinds, stretch, 1), 1 / FAR**3)
        return Places(self.domain.wrapped(self.x(u)), table[:, -2], scales, table[:, -1])


class _Climbers:
    """The climbs under way. Each array has a row for each."""

    def __init__(self, landscape: _Landscape, u: Vector, shapes: Vector) -> None:
        count, size = u.shape
        self.index = np.arange(count)
        self.u, self.safe = u, u.copy()  # the next point, and the best that is sure
        self.height = np.full(count, -np.inf)
        sizes = np.where(landscape.widest < FAR, landscape.widest, np.maximum(np.abs(u), 1))
        self.steps = _FIRST_STEP * sizes
        self.shapes = shapes  # inverse Hessians, in units of conditional sds
        self.length = np.ones(count)
        self.idle = np.zeros(count, int)
        self.last_u, self.last_slope = u.copy(), np.full((count, size), np.nan)

    def keep(self, which: NDArray[np.bool_]) -> None:
        for name, values in vars(self).items():
            setattr(self, name, values[which])

    def learn(self, slope: Vector, scales: Vector) -> None:
        """The BFGS update, from the change in slope since the last round."""
        s, y = (self.u - self.last_u) / scales, (self.last_slope - slope) * scales
        curvature = np.einsum("md,md->m", s, y)
        if (i := np.flatnonzero(curvature > 1e-12 * np.einsum("md,md->m", s, s))).size:
            s, y, curvature = s[i], y[i], curvature[i, None]
            hy = (self.shapes[i] @ y[..., None])[..., 0] / curvature
            v = s * (1 / curvature + np.einsum("md,md->m", y, hy)[:, None] / curvature) / 2 - hy
            change = s[:, :, None] * v[:, None]
            self.shapes[i] += change + change.swapaxes(1, 2)
        self.last_u, self.last_slope = self.u, slope

    def search(self, landscape: _Landscape, way: Vector, stencil: Vector, tried: Vector) -> None:
        """Move to the best point along each way, or else to the best of the stencil."""
        rows = np.arange(len(way))
        limits = _MAX_STEP * landscape.widest
        way = way * self.length[:, None]
        way /= np.maximum(np.abs(way / limits).max(axis=1), 1)[:, None]
        line = landscape(self.u[:, None] + _LENGTHS[1:, None] * way[:, None])[0]
        line = np.column_stack([self.height, line])
        best = line.argmax(axis=1)
        # The summit of the parabola through the best point and those beside it.
        middle = np.clip(best, 1, 2)
        a, b, c = (_LENGTHS[middle + k] for k in (-1, 0, 1))
        fa, fb, fc = (line[rows, middle + k] for k in (-1, 0, 1))
        left, right = (fb - fa) / (b - a), (fc - fb) / (c - b)
        vertex = (a + b) / 2 + left / (left - right) * (c - a) / 2
        usable = (best == middle) & (right > -np.inf) & (left > right)
        self.safe = self.u + _LENGTHS[best, None] * way
        self.u = self.u + np.where(usable, vertex, _LENGTHS[best])[:, None] * way
        self.length = np.where(
            best == 0,
            self.length * _RETREAT,
            np.where(best == 3, self.length * 4, np.sqrt(self.length)),
        )
        pick = tried.argmax(axis=1)
        if (i := np.flatnonzero(tried[rows, pick] > line[rows, best])).size:
            self.u[i] = self.safe[i] = stencil[i, pick[i]]


def _slopes(heights: Vector, steps: Vector, widest: Vector) -> tuple[Vector, Vector, Vector]:
    """From the heights on the stencils: the slopes, the conditional sds, and the next steps."""
    middle = heights[:, :1]
    ahead, behind = np.split(heights[:, 1:] - middle, 2, axis=1)
    aim = np.maximum(_BEND, _ROUNDING * np.abs(middle))
    slope, bend = (ahead - behind) / 2, np.abs(ahead + behind)
    if (walled := ~(bend < np.inf)).any():
        # Beside zero density the slope has one side, and never leads into the wall.
        rise = np.maximum(ahead, behind)
        slope = np.where(walled, np.maximum(rise, 0) * np.where(ahead > behind, 1, -1), slope)
        bend = np.where(walled, np.clip(np.abs(rise), aim, aim / _AT_A_WALL**2), bend)
    factors = np.clip(np.sqrt(aim / bend), _MOST_SHRINKING, _MOST_GROWTH)
    return slope / steps, steps * factors / np.sqrt(aim), np.minimum(steps * factors, widest)


def climb(
    density: LogDensity,
    domain: Domain,
    starts: Vector,
    shapes: Vector,
    known: Known,
    least_log_mass: float,
) -> Climbs:
    """Climb from each start until a summit, or a known mode.

    Parameters
    ----------
    starts
        Points strictly inside the domain, where the density is positive.
    shapes
        For each, a guess at the covariance ahead, in units of conditional sds.
    known
        Given points and their log densities, says which lie in a known mode.
    least_log_mass
        What a place must hold to matter. Climbs that are far below it stop sooner.
    """
    count, size = starts.shape
    landscape = _Landscape(density, domain)
    climbers = _Climbers(landscape, domain.unconstrained(starts)[0], shapes)
    cross = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    ends = np.column_stack([climbers.u, climbers.steps, np.full((count, 2), -np.inf)])
    roomiest = ends.copy()
    arrived, stationary = np.zeros((2, count), bool)
    for _ in range(np.dot(_MAX_ROUNDS, [1, size])):
        stencil = climbers.u[:, None] + cross * climbers.steps[:, None]
        heights, values = landscape(stencil)
        if (fell := ~(heights[:, 0] >= climbers.height)).any():  # the parabola misled
            stencil[fell] = climbers.safe[fell, None] + cross * climbers.steps[fell, None]
            heights[fell], values[fell] = landscape(stencil[fell])
        climbers.u, i = stencil[:, 0], climbers.index
        slope, scales, steps = _slopes(heights, climbers.steps, landscape.widest)
        fitting = (np.abs(np.log(steps / climbers.steps)) < np.log(_FITTING)).all(axis=1)
        gain, climbers.height, climbers.steps = (
            heights[:, 0] - climbers.height,
            heights[:, 0],
            steps,
        )
        climbers.learn(slope, scales)
        way = scales * (climbers.shapes @ (scales * slope)[..., None])[..., 0]
        promise = np.einsum("md,md->m", way, slope) / 2

        log_mass = heights[:, 0] + np.log(np.minimum(scales, 2 * landscape.widest)).sum(axis=1)
        ends[i] = np.column_stack([climbers.u, scales, values[:, 0], log_mass])
        better = i[fitting & (log_mass > roomiest[i, -1])]
        roomiest[better] = ends[better]
        arrived[i] = known(domain.wrapped(landscape.x(climbers.u)), values[:, 0])
        stationary[i] = fitting & (promise < _AT_A_SUMMIT)
        tolerance = np.maximum(_TOLERANCE, _HOPELESS * (least_log_mass - log_mass))
        climbers.idle = np.where(gain > tolerance, 0, climbers.idle + 1)
        patience = np.where(stationary[i], _PATIENCE[0], _PATIENCE[1])
        going = ~(arrived[i] | (fitting & (promise < tolerance)) | (climbers.idle >= patience))
        going &= np.isfinite(promise) & (np.abs(climbers.u).max(axis=1) < FAR)
        if not going.any():
            break
        if not going.all():
            climbers.keep(going)
        climbers.search(landscape, way[going], stencil[going], heights[going])
    return Climbs(landscape.places(ends), landscape.places(roomiest), arrived, stationary)
