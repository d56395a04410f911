"""Scattered points from which the search climbs, and how surprising a point's density is."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.domain import Domain
from ggs.continuous.mixture import Peak

_NEIGHBOURS = 8  # that a scattered point must beat to be the best of its basin
_FORETELLING = 32  # of the heaviest peaks, which say what is surprising
#: Within this of 1, `expectedness` shows that a point is on the flank of a known peak.
FORETOLD = 0.03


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
