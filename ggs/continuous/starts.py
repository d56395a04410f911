"""Scattered points from which the search climbs, and how surprising a point's density is."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.domain import Domain
from ggs.continuous.mixture import Peak

_FORETELLING = 32  # of the heaviest peaks, which say what is surprising
_FORETOLD = 0.03  # within this of 1, `expectedness` shows a point on the flank of a known peak
_AS_FAR = 21  # points, whose median is the usual fall at their distance


def running_median(values: Vector, width: int) -> Vector:
    """The median of an odd ``width`` of values about each, reflected at the ends."""
    padded = np.pad(values, width // 2, "reflect")
    return np.asarray(np.median(np.lib.stride_tricks.sliding_window_view(padded, width), axis=1))


def _falls(
    points: Vector, values: Vector, peaks: Sequence[Peak], domain: Domain
) -> tuple[Vector, Vector]:
    """How far each point has fallen from 1 above the top, and how far the peaks' normals say."""
    top = 1 + max(peak.log_density for peak in peaks)
    falls = np.full(len(points), np.inf)
    for peak in peaks[:_FORETELLING]:
        z = domain.difference(points, peak.point) @ peak.inverse
        falls = np.fmin(falls, top - peak.log_density + np.einsum("ij,ij->i", z, z) / 2)
    return top - values, falls


def expectedness(points: Vector, values: Vector, peaks: Sequence[Peak], domain: Domain) -> Vector:
    """The ratio of each point's fall to that foretold. In another mode's basin it is below 1."""
    return np.asarray(np.divide(*_falls(points, values, peaks, domain)))


def unforetold(points: Vector, values: Vector, peaks: Sequence[Peak], domain: Domain) -> Vector:
    """The points, less those whose log density is just what a known peak's normal says."""
    if not peaks:
        return points
    return points[~(np.abs(expectedness(points, values, peaks, domain) - 1) < _FORETOLD)]


def oddest(
    points: Vector, values: Vector, peaks: Sequence[Peak], domain: Domain
) -> NDArray[np.intp]:
    """The order of the points, from that whose density is highest beside others as far out.

    Under heavy tails every far point has fallen less than a normal says.
    """
    fallen, foretold = _falls(points, values, peaks, domain)
    outward = np.argsort(foretold)
    ratios = np.log(np.maximum(fallen, 1) / foretold)[outward]
    usual = running_median(np.r_[ratios, 0], _AS_FAR)[:-1]  # the 0 lets there be no points
    return outward[np.lexsort((ratios, np.where(fallen[outward] < 1, -np.inf, ratios - usual)))]


class Scatter:
    """Scored points, from which starts are taken in turn: the best, the oddest, and any."""

    def __init__(self, domain: Domain, rng: np.random.Generator) -> None:
        self._domain, self._rng = domain, rng
        self.points: Vector = np.empty((0, len(domain.lower)))
        self.values: Vector = np.empty(0)

    def __len__(self) -> int:
        return len(self.values)

    def add(self, points: Vector, values: Vector) -> None:
        self.points = np.vstack([self.points, points[values > -np.inf]])
        self.values = np.r_[self.values, values[values > -np.inf]]

    def drop(self, which: NDArray[np.intp | np.bool_]) -> None:
        self.points, self.values = np.delete(self.points, which, 0), np.delete(self.values, which)

    def take(self, count: int, peaks: Sequence[Peak]) -> Vector:
        queues = [best := np.argsort(-self.values)]
        if peaks:
            odd = oddest(self.points, self.values, peaks, self._domain)
            queues = [best, odd, best, odd, self._rng.permutation(len(self))]
        turns = [iter(queue.tolist()) for queue in queues]
        chosen: list[int] = []
        for queue in itertools.islice(itertools.cycle(turns), min(count, len(self))):
            chosen.append(next(i for i in queue if i not in chosen))
        points = unforetold(self.points[chosen], self.values[chosen], peaks, self._domain)
        self.drop(np.array(chosen, int))
        return points
