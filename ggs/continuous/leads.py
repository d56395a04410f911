"""Leads from one mode to others: along its axes, and at its mirror images."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.domain import Domain, LogDensity
from ggs.continuous.mixture import Peak
from ggs.continuous.region import Region
from ggs.continuous.starts import expectedness
from ggs.continuous.symmetry import swaps

_SYMMETRIC = 0.25  # the `expectedness` under which a mirror image is worth a climb
_REMEMBERED = 16  # of the highest such images of a peak
_MAX_PARTS = 5  # whose swaps are learned
_MAX_PAIRS = 200  # of coordinates, the nearest in order: all of them in 20 dimensions


def along_axes(
    density: LogDensity, region: Region, peak: Peak, rng: np.random.Generator
) -> tuple[Vector, Vector]:
    """The local maxima on lines through a peak, best first.

    They lead to seams, signs and products of modes.
    """
    size = len(peak.point)
    lines = region.lines(peak.point, peak.sds, rng)
    lines = np.sort(np.vstack([lines, peak.point]), axis=0)
    points = np.tile(peak.point, (size, len(lines), 1))
    points[np.arange(size), :, np.arange(size)] = lines.T
    values = density(points.reshape(-1, size)).reshape(size, -1)
    padded = np.pad(values, [(0, 0), (1, 1)], constant_values=-np.inf)
    tops = (values > padded[:, :-2]) & (values >= padded[:, 2:]) & (lines != peak.point).T
    order = np.argsort(-values[tops])
    return points[tops][order], values[tops][order]


def _nearest_pairs(size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    first, second = np.triu_indices(size, 1)
    nearest = np.argsort(second - first, kind="stable")[:_MAX_PAIRS]
    return first[nearest], second[nearest]


def _swapped(row: NDArray[Any], first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[Any]:
    """The row once for each pair, with that pair swapped."""
    rows, each = np.tile(row, (len(first), 1)), np.arange(len(first))
    rows[each, first], rows[each, second] = row[second], row[first]
    return rows


class Mirrors:
    """The changes of coordinates that often leave a density about as it is.

    They are swaps of labels, and one or two of: a changed sign, a reflection in the range, half a
    turn of the range, and a swap of neighbours. So an amplitude's sign goes with half a turn of its
    phase, and a swap of an ellipse's axes with a turn of its angle.
    """

    def __init__(self, density: LogDensity, domain: Domain) -> None:
        self._density, self._domain = density, domain
        self._learned = np.empty((0, len(domain.lower)), np.intp)  # permutations
        self._promising: NDArray[np.intp] = np.empty(0, np.intp)

    def learn(self, peak: Peak, axes: list[int]) -> None:
        """Add swaps of whole parts whose parameters lie in any order.

        Once two parts have swapped places on the sharp ``axes``, the density rises with each other
        parameter that follows.
        """
        size = len(peak.point)
        first, second = _nearest_pairs(size)
        for i, j in itertools.combinations(axes[:_MAX_PARTS], 2):
            rows, height = _swapped(np.arange(size), np.array([i]), np.array([j])), -np.inf
            while len(rows) and (values := self._density(peak.point[rows])).max() > height:
                row, height = rows[values.argmax()], values.max()
                free = (row[first] == first) & (row[second] == second)
                rows = _swapped(row, first[free], second[free])
            if height > -np.inf:
                self._learned = np.vstack([self._learned, row])

    def images(self, peak: Peak, heaviest: bool) -> tuple[Vector, Vector]:
        """Images of a peak at which the density is oddly high, best first.

        A symmetry holds for all modes, so only the ``heaviest`` is tried in every mirror.
        """
        points = self._all_images(peak.point)
        tried = np.arange(len(points)) if heaviest else self._promising
        tried = tried[(points[tried] != peak.point).any(axis=1)]
        tried = tried[np.unique(points[tried], axis=0, return_index=True)[1]]
        values = self._density(points[tried])
        odd = expectedness(points[tried], values, [peak], self._domain) < _SYMMETRIC
        best = np.flatnonzero(odd)[np.argsort(-values[odd])[:_REMEMBERED]]
        self._promising = np.union1d(self._promising, tried[best])
        return points[tried[best]], values[best]

    def _all_images(self, x: Vector) -> Vector:
        lower, upper, span = self._domain.lower, self._domain.upper, self._domain.span
        size, unit = len(x), np.eye(len(x), dtype=bool)
        changed = np.array([-x, lower + upper - x, lower + (x - lower + span / 2) % span])
        changed = np.where((lower < changed) & (changed < upper), changed, x)
        singles = np.where(unit, changed[:, None], x)  # (kind, coordinate, d)
        first, second = _nearest_pairs(size)
        pairs = np.where(unit[second], changed[:, None, None], singles[:, first])
        swapped = _swapped(x, first, second)
        beside = unit[np.c_[first - 1, (second + 1) % size]]
        turned = np.where(beside, changed[2], swapped[:, None])[second - first == 1]
        parts = changed[0], singles, pairs, swapped, turned, x[swaps(size)], x[self._learned]
        return np.vstack([part.reshape(-1, size) for part in parts])
