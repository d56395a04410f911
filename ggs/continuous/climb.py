"""Quasi-Newton climbs from many starts at once, with no gradients.

Slopes come from a stencil that is kept half a conditional sd wide, as in implicit filtering (Kelley
2011), so the climbs cope with any scale, and with steps and rounding noise. What they climb is the
log density plus `Domain.barrier`, under which even a mode at a bound has a summit inside.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.domain import FAR, Domain, LogDensity

_BEND = 0.25  # the second difference that the stencil aims for
_ROUNDING = 1e-8  # of the log density: a smaller second difference would be noise
_FIRST_STEP = 1e-3  # of the stencil, as a share of a coordinate's size
_MOST_SHRINKING, _MOST_GROWTH = 1e-3, 30  # of the stencil at a time
_AT_A_WALL = 0.05  # its most shrinking beside zero density
_FITTING = 4  # the factor within which a stencil is about right
_STEADY = 1.5  # the factor within which all sds must stay for a step to teach the curvature
_LENGTHS = np.array([0, 0.25, 1, 4])  # of the line search, in Newton steps
_RETREAT = 1 / 64  # of those, when none gains
_STRAIGHT = 0.4  # of the way to a bound, after which a step closes on it geometrically
_MOST_CLOSING = 0.7  # the log of the factor by which it may then do so
_TOLERANCE = 0.01  # a gain in log density that counts as none
_HOPELESS = 3e-3  # the same, as a share of what a climb lacks to matter
_AT_A_SUMMIT = 0.5  # the most that Newton's step may promise there
_PATIENCE = 2, 6  # rounds with no gain: at a summit, and elsewhere
_MAX_ROUNDS = 60, 6  # so many, and so many more for each coordinate
_NECK = 12  # in log mass: a climb that falls this far below a place that it passed is in a funnel
_VALLEY = 0.7  # its least depth in log density: two equal normals have it from 3.4 sds apart
_CROSSING = np.array([0, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 1])[:, None]

Known = Callable[[Vector, Vector], NDArray[np.bool_]]


class Places(NamedTuple):
    """A point for each climb."""

    points: Vector
    log_density: Vector
    scales: Vector  # conditional sds
    log_mass: Vector  # of a normal with those sds

    def rows(self, which: NDArray[np.intp] | slice) -> Places:
        return Places(*(part[which] for part in self))


class Climbs(NamedTuple):
    """Where climbs went."""

    ends: Places
    #: The places of most mass on their ways. In a funnel the summit holds next to none.
    roomiest: Places
    arrived: NDArray[np.bool_]  # whether it stopped in a known mode
    stationary: NDArray[np.bool_]  # whether it stopped at a summit


def has_valley(heights: Vector) -> NDArray[np.bool_]:
    """For each row of log densities along a line, whether it dips between two higher places."""
    ahead = np.maximum.accumulate(heights[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(
        (heights < np.minimum(np.maximum.accumulate(heights, axis=1), ahead) - _VALLEY).any(axis=1)
    )


def divided(
    density: LogDensity, domain: Domain, points: Vector, others: Vector
) -> NDArray[np.bool_]:
    """Whether a valley lies on the line from each point to its other."""
    lines = points[:, None] + _CROSSING * domain.difference(others, points)[:, None]
    return has_valley(density(lines.reshape(-1, points.shape[1])).reshape(-1, len(_CROSSING)))


class _Climbers:
    """The climbs under way. Each array has a row for each."""

    def __init__(self, domain: Domain, x: Vector, shapes: Vector) -> None:
        count, size = x.shape
        self.index = np.arange(count)
        self.x, self.safe = x, x.copy()  # the next point, and the best that is sure
        self.height = np.full(count, -np.inf)
        room = domain.room(x)
        self.steps = _FIRST_STEP * np.where(
            np.isfinite(domain.span), room, np.minimum(room, np.maximum(np.abs(x), 1))
        )
        self.shapes = shapes  # inverse Hessians, in units of conditional sds
        self.length, self.last_scales, self.first_shapes = np.ones(count), self.steps, shapes.copy()
        self.idle = np.zeros(count, int)
        self.last_x, self.last_pull = x.copy(), np.full((count, size), np.nan)

    def keep(self, which: NDArray[np.bool_]) -> None:
        for name, values in vars(self).items():
            setattr(self, name, values[which])

    def learn(self, slope: Vector, scales: Vector) -> None:
        """The BFGS update. It compares slopes times variances, which rescaling leaves be."""
        pull = slope * scales**2
        s, y = (self.x - self.last_x) / scales, (self.last_pull - pull) / scales
        curvature = np.einsum("md,md->m", s, y)
        steady = np.abs(np.log(scales / self.last_scales)).max(axis=1) < np.log(_STEADY)
        if (i := np.flatnonzero(steady & (curvature > 1e-12 * np.einsum("md,md->m", s, s)))).size:
            s, y, curvature = s[i], y[i], curvature[i, None]
            hy = (self.shapes[i] @ y[..., None])[..., 0] / curvature
            v = s * (1 + np.einsum("md,md->m", y, hy)[:, None]) / (2 * curvature) - hy
            change = s[:, :, None] * v[:, None]
            self.shapes[i] += change + change.swapaxes(1, 2)
        self.last_x, self.last_pull, self.last_scales = self.x, pull, scales

    def search(
        self, height: LogDensity, domain: Domain, way: Vector, stencil: Vector, tried: Vector
    ) -> None:
        """Move to the best point along each way, or else to the best of the stencil."""
        rows, way = np.arange(len(way)), way * self.length[:, None]
        points = _step(domain, self.x[:, None], _LENGTHS[:, None] * way[:, None])
        line = height(points[:, 1:].reshape(-1, way.shape[1])).reshape(len(way), -1)
        line = np.column_stack([self.height, line])
        best = line.argmax(axis=1)
        # The summit of the parabola through the best point and those beside it.
        middle = np.clip(best, 1, 2)
        a, b, c = (_LENGTHS[middle + k] for k in (-1, 0, 1))
        fa, fb, fc = (line[rows, middle + k] for k in (-1, 0, 1))
        left, right = (fb - fa) / (b - a), (fc - fb) / (c - b)
        vertex = (a + b) / 2 + left / (left - right) * (c - a) / 2
        usable = (best == middle) & (right > -np.inf) & (left > right)
        self.safe = points[rows, best]
        self.x = _step(domain, self.x, np.where(usable, vertex, _LENGTHS[best])[:, None] * way)
        self.length = np.choose(
            best,
            [
                _RETREAT * self.length,
                self.length**0.5,
                self.length**0.5,
                _LENGTHS[-1] * self.length,
            ],
        )
        lost = (best == 0) & (self.shapes != self.first_shapes).any(axis=(1, 2))
        self.shapes[lost], self.length[lost] = self.first_shapes[lost], 1
        pick = tried.argmax(axis=1)
        if (i := np.flatnonzero(tried[rows, pick] > line[rows, best])).size:
            self.x[i] = self.safe[i] = stencil[i, pick[i]]


def _step(domain: Domain, x: Vector, steps: Vector) -> Vector:
    """``x + steps``, with each coordinate held short of its bound."""
    if not domain.kinds.any():
        return x + steps
    gaps = np.where(domain.kinds, np.where(steps > 0, domain.upper, domain.lower) - x, np.inf)
    closing = np.minimum((steps / gaps - _STRAIGHT) / (1 - _STRAIGHT), _MOST_CLOSING)
    return x + np.where(closing > 0, gaps * (1 - (1 - _STRAIGHT) * np.exp(-closing)), steps)


def _slopes(heights: Vector, steps: Vector) -> tuple[Vector, Vector, Vector]:
    """From the heights on the stencils: the slopes, the conditional sds, and the next steps."""
    middle, size = heights[:, :1], steps.shape[1]
    ahead, behind = heights[:, 1 : 1 + size] - middle, heights[:, 1 + size :] - middle
    aim = np.maximum(_BEND, _ROUNDING * np.abs(middle))
    slope, bend = (ahead - behind) / 2, np.abs(ahead + behind)
    if (walled := ~(bend < np.inf)).any():
        # Beside zero density the slope has one side, and never leads into the wall.
        rise = np.maximum(ahead, behind)
        slope = np.where(walled, np.maximum(rise, 0) * np.where(ahead > behind, 1, -1), slope)
        bend = np.where(walled, np.clip(np.abs(rise), aim, aim / _AT_A_WALL**2), bend)
    wanted = steps * np.clip(np.sqrt(aim / bend), _MOST_SHRINKING, _MOST_GROWTH)
    return slope / steps, wanted / np.sqrt(aim), wanted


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
    height, climbers = domain.with_barrier(density), _Climbers(domain, starts, shapes)
    cross = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    ends = Places(
        starts.copy(), np.full(count, -np.inf), climbers.steps.copy(), np.full(count, -np.inf)
    )
    roomiest = ends.rows(climbers.index)
    arrived, stationary = np.zeros((2, count), bool)

    def stencils(x: Vector, steps: Vector) -> tuple[Vector, Vector, Vector]:
        steps = np.minimum(steps, domain.room(x) / 2)
        points = x[:, None] + cross * steps[:, None]
        return points, height(points.reshape(-1, size)).reshape(len(x), -1), steps

    for _ in range(np.dot(_MAX_ROUNDS, [1, size])):
        stencil, heights, used = stencils(climbers.x, climbers.steps)
        if (fell := ~(heights[:, 0] >= climbers.height)).any():  # the parabola misled
            stencil[fell], heights[fell], used[fell] = stencils(climbers.safe[fell], used[fell])
        x, i = stencil[:, 0], climbers.index
        slope, scales, steps = _slopes(heights, used)
        room = domain.room(x)
        scales, steps = np.minimum(scales, 2 * room), np.minimum(steps, room / 2)
        fitting = (np.abs(np.log(steps / used)) < np.log(_FITTING)).all(axis=1)
        gain = heights[:, 0] - climbers.height
        climbers.x, climbers.height, climbers.steps = x, heights[:, 0], steps
        climbers.learn(slope, scales)
        way = scales * (climbers.shapes @ (scales * slope)[..., None])[..., 0]
        promise = np.einsum("md,md->m", way, slope) / 2

        values = heights[:, 0] - domain.barrier(x)
        log_mass = values + np.log(scales * np.sqrt(2 * np.pi)).sum(axis=1)
        here = Places(domain.wrapped(x), values, scales, log_mass)
        better = fitting & (log_mass > roomiest.log_mass[i])
        for part, end, roomy in zip(here, ends, roomiest, strict=True):
            end[i], roomy[i[better]] = part, part[better]
        arrived[i] = known(here.points, values)
        stationary[i] = fitting & (promise < _AT_A_SUMMIT)
        tolerance = np.maximum(_TOLERANCE, _HOPELESS * (least_log_mass - log_mass))
        climbers.idle = np.where(gain > tolerance, 0, climbers.idle + 1)
        patience = np.where(stationary[i], _PATIENCE[0], _PATIENCE[1])
        going = ~(arrived[i] | (fitting & (promise < tolerance)) | (climbers.idle >= patience))
        going &= ~(fitting & (log_mass < roomiest.log_mass[i] - _NECK - size))
        going &= np.isfinite(promise) & (np.abs(x).max(axis=1) < FAR)
        if not going.any():
            break
        if not going.all():
            climbers.keep(going)
        climbers.search(height, domain, way[going], stencil[going], heights[going])
    return Climbs(ends, roomiest, arrived, stationary)
