"""A dense scan of one axis, such as a period's, along which a density has many narrow modes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.climb import Places
from ggs.continuous.domain import FAR, LogDensity
from ggs.continuous.region import Region
from ggs.continuous.starts import running_median

_ANCHORS = 8  # summits, whose other coordinates a scan borrows
_TRIALS = 6  # of each coordinate of each
_PICKS, _POINTS_A_PICK = 12, 400  # to climb from: the least, and more where the scan costs more
_LEAST_SPREAD = 0.5  # of the log density along a scan, so that a flat one shows nothing odd
_SCAN_POINTS = 256, 30_000  # the least and the most, of those an sd apart
_SCATTERED = 0.2  # for each of those, the points that are spread as the region's are
_FINE_GRID = 512
_SMOOTHED = 5  # neighbouring summits, whose median sd sets the spacing
_APART = 4  # sds along a scanned axis, from which a summit is another


def sharpest_axes(summits: Places, region: Region) -> list[int]:
    """The axes along which the summits lie most sds apart: a frequency or a time, say."""
    spread = np.subtract(*np.quantile(summits.points, [0.9, 0.1], axis=0))
    spread = np.where(np.isfinite(region.domain.span), (spread * region.domain.span) ** 0.5, spread)
    sharpness = spread / np.quantile(summits.scales, 0.25, axis=0)
    order = np.argsort(-sharpness)
    return [int(i) for i in order if sharpness[i] >= sharpness[order[0]] / _APART]


def dense_scan(
    density: LogDensity,
    region: Region,
    summits: Places,
    heavy: NDArray[np.bool_],
    axis: int,
    rng: np.random.Generator,
) -> tuple[Vector, Vector]:
    """The best points on a scan of one axis, an sd apart, away from the ``heavy`` summits.

    Where a signal lies, the density is oddly high if the other coordinates have its phase, and
    oddly low if the opposite. So the odd places are tried again, with other phases.
    """
    grid, scales = _scan_grid(region, summits, axis, rng)
    anchors = _Anchors(density, region, summits, axis, rng)
    owners = rng.integers(len(anchors.points), size=len(grid))
    points = anchors.at(grid, owners)
    values = np.maximum(density(points), -FAR)
    low, middle, high = np.transpose(
        [
            np.quantile(np.r_[values[owners == k], -FAR], [0.25, 0.5, 0.75])
            for k in range(len(anchors.points))
        ]
    )
    oddness = (values - middle[owners]) / np.maximum(high - low, _LEAST_SPREAD)[owners]
    free = values > -FAR
    for place in summits.points[heavy, axis]:
        free &= np.abs(grid - place) > _APART * scales
    count = max(_PICKS, len(grid) // _POINTS_A_PICK)
    odd = []
    for scores in [values, -oddness, oddness] * count:
        if free[best := np.where(free, scores, -np.inf).argmax()]:
            odd.append(best)
            free &= np.abs(grid - grid[best]) > _APART * scales[best]
    places = grid[odd, None] + scales[odd, None] * rng.uniform(-1, 1, (len(odd), _ANCHORS))
    again = anchors.at(places, np.arange(_ANCHORS) % len(anchors.points))
    values = np.c_[values[odd], density(again.reshape(-1, points.shape[1])).reshape(places.shape)]
    points = np.concatenate([points[odd, None], again], axis=1)
    picks = np.argsort(-values.max(axis=1))[:count]
    chosen = picks, values[picks].argmax(axis=1)
    return points[chosen], values[chosen]


class _Anchors:
    """Good summits, which give a scan its other coordinates.

    Once the scanned coordinate has moved, some of those are as good anywhere, as the phase of a
    period is. Each is drawn anew with the chance that this did no harm in a few trials.
    """

    def __init__(
        self,
        density: LogDensity,
        region: Region,
        summits: Places,
        axis: int,
        rng: np.random.Generator,
    ) -> None:
        self._region, self._axis, self._rng = region, axis, rng
        ranks = np.argsort(-summits.log_density)[: 2 * _ANCHORS]
        self.points = summits.points[np.r_[ranks[:1], rng.permutation(ranks[1:])][:_ANCHORS]]
        count, size = self.points.shape
        redrawn = np.eye(size, dtype=bool)[:, None] | (np.arange(size) == axis)
        trials = np.where(redrawn, region.scatter(_TRIALS, rng), self.points[:, None, None])
        values = density(trials.reshape(-1, size)).reshape(count, size, _TRIALS)
        self._chances = np.mean(values > values[:, axis].min(axis=1)[:, None, None], axis=2)

    def at(self, places: Vector, owners: NDArray[np.intp]) -> Vector:
        """For each place on the axis, a point there like its owner."""
        shape = *places.shape, self.points.shape[1]
        drawn = self._region.scatter(places.size, self._rng).reshape(shape)
        redrawn = self._rng.random(shape) < self._chances[owners]
        points = np.where(redrawn, drawn, self.points[owners])
        points[..., self._axis] = places
        return points


def _scan_grid(
    region: Region, summits: Places, axis: int, rng: np.random.Generator
) -> tuple[Vector, Vector]:
    """Values of one coordinate, spaced as the sds of the summits near each, and that spacing."""
    order = np.argsort(summits.points[:, axis])
    at, log_scales = summits.points[order, axis], np.log(summits.scales[order, axis])
    log_scales = running_median(log_scales, _SMOOTHED)
    low, high = region.lines(summits.points[0], summits.scales[0], rng)[[0, -1], axis]
    if np.isfinite(region.domain.span[axis]):
        low, high = region.domain.lower[axis], region.domain.upper[axis]
    elif region.from_unit is not None:
        low, high = np.sort(region.scatter(_FINE_GRID, rng)[:, axis])[[0, -1]]
    else:
        low, high = max(low, at[0] - np.ptp(at) / 4), min(high, at[-1] + np.ptp(at) / 4)
    positive = region.domain.lower[axis] > 0
    fine = (np.geomspace if positive else np.linspace)(low, high, _FINE_GRID)
    scales = np.exp(np.interp(fine, at, log_scales))
    sds = np.r_[0, np.cumsum(np.diff(fine) / scales[1:])]
    count = int(np.clip(sds[-1], *_SCAN_POINTS))
    grid = np.interp((np.arange(count) + rng.random(count)) / count * sds[-1], sds, fine)
    # Broad modes get few of those points, though a prior may give them most of its mass.
    grid = np.r_[grid, region.scatter(int(_SCATTERED * count), rng)[:, axis].clip(low, high)]
    return grid, np.interp(grid, fine, scales)
