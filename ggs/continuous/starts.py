"""The points from which the search climbs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.climb import Places
from ggs.continuous.domain import FAR, Domain, LogDensity
from ggs.continuous.mixture import Peak
from ggs.continuous.region import Region
from ggs.continuous.symmetry import swaps

_NEIGHBOURS = 8  # that a scattered point must beat to be the best of its basin
_FORETELLING = 32  # of the heaviest peaks, which say what is surprising
#: Within this of 1, `expectedness` shows that a point is on the flank of a known peak.
FORETOLD = 0.03
_SYMMETRIC = 0.25  # the `expectedness` under which a mirror image is worth a climb
_MAX_IMAGES = 600
_ANCHORS = 8  # summits, whose other coordinates a dense scan borrows
_ODD_PLACES, _PICKS = 24, 12  # of a dense scan: those tried again, and those climbed from
_LEAST_SPREAD = 0.5  # of the log density along a scan, so that a flat one shows nothing odd
_SCAN_POINTS = 256, 40_000  # the least and the most
_FINE_GRID = 512
_TREND = 2  # in the log of the sd, from the lowest summit to the highest
_APART = 4  # sds along a scanned axis, from which a summit is another


def expectedness(points: Vector, values: Vector, peaks: Sequence[Peak], domain: Domain) -> Vector:
    """How far each point has fallen from the top, over how far the peaks' normals say it should.

    In another mode's basin it is below 1.
    """
    top = max(peak.log_density for peak in peaks)
    falls = np.full(len(points), np.inf)
    for peak in peaks[:_FORETELLING]:
        z = domain.difference(points, peak.point) @ peak.inverse
        falls = np.fmin(falls, top - peak.log_density + np.einsum("ij,ij->i", z, z) / 2)
    return np.asarray((top - values + 1) / (falls + 1))


def unforetold(points: Vector, values: Vector, peaks: Sequence[Peak], domain: Domain) -> Vector:
    """The points, less those whose log density is just what a known peak's normal says."""
    if not peaks:
        return points
    return points[~(np.abs(expectedness(points, values, peaks, domain) - 1) < FORETOLD)]


class Scatter:
    """Scored points, from which starts are taken in turn: the best of a basin, the most
    surprising, and any."""

    def __init__(self, domain: Domain, rng: np.random.Generator) -> None:
        self._domain, self._rng = domain, rng
        self.points: Vector = np.empty((0, len(domain.lower)))
        self.values: Vector = np.empty(0)
        self._winners: NDArray[np.bool_] = np.empty(0, bool)

    def __len__(self) -> int:
        return len(self.values)

    def add(self, points: Vector, values: Vector) -> None:
        order = np.argsort(-values)[: np.count_nonzero(values > -np.inf)]
        points, values = points[order], values[order]
        # Ranks put all coordinates on one scale. Only better points, which come first, matter.
        ranks = points.argsort(axis=0).argsort(axis=0).astype(np.float32)
        squares = np.einsum("ij,ij->i", ranks, ranks)
        distances = squares - 2 * ranks @ ranks.T
        better = np.where(np.tri(len(values), k=-1, dtype=bool), distances, np.inf)
        nearer = np.count_nonzero(distances < better.min(axis=1, initial=np.inf)[:, None], axis=1)
        self.points, self.values = np.vstack([self.points, points]), np.r_[self.values, values]
        self._winners = np.r_[self._winners, nearer > min(_NEIGHBOURS, 2 * points.shape[1])]
        self._winners[len(self.values) - len(values) :][:1] = True

    def drop(self, which: NDArray[np.intp | np.bool_]) -> None:
        kept = np.delete(np.arange(len(self)), which)
        self.points, self.values = self.points[kept], self.values[kept]
        self._winners = self._winners[kept]

    def take(self, count: int, peaks: Sequence[Peak]) -> Vector:
        best = np.lexsort((-self.values, ~self._winners))
        queues = [best, best]
        if peaks:
            odd = np.argsort(expectedness(self.points, self.values, peaks, self._domain))
            queues = [best, odd, best, odd, self._rng.permutation(len(self))]
        turns = [iter(queue.tolist()) for queue in queues]
        chosen: list[int] = []
        for queue in itertools.islice(itertools.cycle(turns), min(count, len(self))):
            chosen.append(next(i for i in queue if i not in chosen))
        points = unforetold(self.points[chosen], self.values[chosen], peaks, self._domain)
        self.drop(np.array(chosen, int))
        return points


def along_axes(
    density: LogDensity, region: Region, peak: Peak, rng: np.random.Generator
) -> tuple[tuple[Vector, Vector], int]:
    """The local maxima on lines through a peak, best first, and the most on one line.

    They lead to seams, signs and products of modes.
    """
    size = len(peak.point)
    lines = region.lines(peak.point, np.hypot.reduce(peak.directions, axis=0, initial=0), rng)
    lines = np.sort(np.vstack([lines, peak.point]), axis=0)
    points = np.tile(peak.point, (size, len(lines), 1))
    points[np.arange(size), :, np.arange(size)] = lines.T
    values = density(points.reshape(-1, size)).reshape(size, -1)
    padded = np.pad(values, [(0, 0), (1, 1)], constant_values=-np.inf)
    tops = (values > padded[:, :-2]) & (values >= padded[:, 2:]) & (lines != peak.point).T
    order = np.argsort(-values[tops])
    return (points[tops][order], values[tops][order]), int(tops.sum(axis=1).max())


def images(
    density: LogDensity, domain: Domain, peak: Peak, peaks: Sequence[Peak], rng: np.random.Generator
) -> tuple[Vector, Vector]:
    """A peak with signs changed or two coordinates swapped, where the density is oddly high."""
    x, size = peak.point, len(peak.point)
    first, second = np.triu_indices(size, 1)
    pairs = rng.permutation(len(first))[:_MAX_IMAGES]
    first, second, rows = first[pairs], second[pairs], np.arange(len(pairs))
    swapped = np.tile(x, (len(pairs), 1))
    swapped[rows, first], swapped[rows, second] = x[second], x[first]
    # A coordinate that cannot change its sign is left as it is, so that the rest can all together.
    flipped = np.where((domain.lower < -x) & (-x < domain.upper), -x, x)
    points = np.vstack(
        [swapped, x[swaps(size)[size - 1 :]], np.where(np.eye(size), flipped, x), flipped]
    )
    points = points[(points != x).any(axis=1)]
    values = density(points)
    scores = expectedness(points, values, peaks, domain)
    order = np.argsort(scores)[: np.count_nonzero(scores < _SYMMETRIC)]
    return points[order], values[order]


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

    The other coordinates are those of good summits, at random. Where a signal lies, the density is
    oddly high if they have its phase, and oddly low if the opposite. So the odd places are tried
    again with each of the summits.
    """
    grid, scales = _scan_grid(region, summits, axis, rng)
    ranks = np.argsort(-summits.log_density)[: 2 * _ANCHORS]
    anchors = summits.points[np.r_[ranks[:1], rng.permutation(ranks[1:])][:_ANCHORS]]
    owners = rng.integers(len(anchors), size=len(grid))
    points = anchors[owners]
    points[:, axis] = grid
    values = np.maximum(density(points), -FAR)
    low, middle, high = np.transpose(
        [
            np.quantile(np.r_[values[owners == k], -FAR], [0.25, 0.5, 0.75])
            for k in range(len(anchors))
        ]
    )
    spreads = np.maximum(high - low, _LEAST_SPREAD)
    oddness = np.abs(values - middle[owners]) / spreads[owners] * (values > -FAR)
    for place in summits.points[heavy, axis]:
        oddness[np.abs(grid - place) < _APART * scales] = 0
    odd: list[np.intp] = []
    while len(odd) < _ODD_PLACES and oddness[best := oddness.argmax()] > 0:
        odd.append(best)
        oddness[np.abs(grid - grid[best]) < _APART * scales[best]] = 0
    points = np.tile(anchors, (len(odd), 1, 1))
    points[..., axis] = grid[odd, None] + scales[odd, None] * rng.uniform(-1, 1, points.shape[:2])
    points[np.arange(len(odd)), owners[odd], axis] = grid[odd]
    values = density(points.reshape(-1, anchors.shape[1])).reshape(points.shape[:2])
    scores = (values - middle) / spreads
    picks = np.argsort(-scores.max(axis=1))[:_PICKS]
    chosen = picks, scores[picks].argmax(axis=1)
    return points[chosen], values[chosen]


def _scan_grid(
    region: Region, summits: Places, axis: int, rng: np.random.Generator
) -> tuple[Vector, Vector]:
    """Values of one coordinate, spaced as the sds of the summits near each, and that spacing."""
    order = np.argsort(summits.points[:, axis])
    at, log_scales = summits.points[order, axis], np.log(summits.scales[order, axis])
    log_scales = np.median(
        np.lib.stride_tricks.sliding_window_view(np.pad(log_scales, 2, "reflect"), 5), axis=1
    )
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
    # Below the lowest summit, go on as for a period, whose sd goes as its square.
    if positive and log_scales[0] < log_scales[-1] - _TREND:
        scales *= np.clip(fine / at[0], 1 / _APART, 1) ** 2
    sds = np.r_[0, np.cumsum(np.diff(fine) / scales[1:])]
    count = int(np.clip(sds[-1], *_SCAN_POINTS))
    grid = np.interp((np.arange(count) + rng.random(count)) / count * sds[-1], sds, fine)
    return grid, np.interp(grid, fine, scales)
