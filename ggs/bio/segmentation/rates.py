"""The integral over a rate that is learned: its posterior, and a few rates that stand for it.

Rates are held as log odds. A forward pass gives the log evidence at one of them, and also its
slope, which is the mean number of change-points. So a few passes fix the whole curve.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector

_KNOWN = 5  # the fall in log density within which passes must be close together: 3.2 sd
_RIVAL = 12  # the fall within which another mode is looked into
_REGULAR = math.log(1 / 250)  # the least log odds of a mode that regular segments are taken to make
_SCOUTING_REACH, _SCOUTING_MISFIT = 0.4, 3  # in log odds and log density: enough to see a mode
# In log density, between two passes: a misfit that making it up leaves negligible, and for each
# root of the count, a bound on the passes' own errors.
_MISFIT, _NOISE = 0.06, 0.003
_STRIDE = 2  # how far from all earlier passes a new one may be
_SETTLED = 0.05  # a count this near to its least or greatest value needs no pass beyond it
_STEEPEST = 0.9  # the slope of the log count beyond the passes. At 1 the density would not fall
_MOST_PASSES = 64  # a guard: twenty do for the hardest records tried
# A Gauss rule with this many nodes for each unit of the rate's variance, over its variance given
# the count, proposes every likely count at within about 15% of its probability.
_NODES_PER_VARIANCE = 1.15
# Two more are needed for a skewed posterior: one with few change-points, which vary with the rate.
_FEW, _VARYING = 100, 0.3
_SHORT = 20_000  # letters, below which spare nodes cost next to nothing
_MOST_NODES = 24
_LEAST_WEIGHT = 1e-4  # of a mode that gets nodes


class Point(NamedTuple):
    """What a forward pass gives."""

    log_odds: float
    log_evidence: float
    mean_count: float


class Rates(NamedTuple):
    """A quadrature rule for the rate's posterior, with the log evidence at each node."""

    log_odds: Vector
    weights: Vector
    log_evidence: Vector


def _spacing(count: float | Vector) -> Vector:
    """Between passes this far apart, the count is known to a tenth of its sd (by its curvature)."""
    return np.asarray(1.2 * (np.asarray(count) + 1) ** -0.25)


def around(log_odds: float, count: float) -> list[float]:
    """Where to make the first two passes, given a guess at the mode."""
    half = float(_spacing(count)) / 2
    return [log_odds - half, log_odds + half]


class Curve:
    """The rate's posterior on a fine grid, interpolated between passes.

    Parameters
    ----------
    a, b
        The rate's Beta prior.
    gaps, most
        The places for a change-point, and how many of them can be one at once.
    """

    def __init__(self, points: Iterable[Point], a: float, b: float, gaps: int, most: int) -> None:
        self.points = sorted(points)
        self._a, self._total, self._gaps, self._most = a, a + b + gaps, gaps, most
        self._known, self._known_evidence, counts = np.array(self.points).T
        self._known_counts = np.maximum(counts, 1e-300)
        known, tail = self._known, np.geomspace(0.01, _RIVAL / min(a, b, 1), 60)
        near = known[:, None] + _spacing(counts)[:, None] * np.linspace(-0.5, 0.5, 81)
        between = np.linspace(known[:-1], known[1:], 17)
        self._fit(np.r_[near.ravel(), between.ravel(), known[0] - tail, known[-1] + tail])
        # A strong prior makes a peak narrower than that grid.
        count = self.counts[self.height.argmax()]
        ones, zeros = a + count, b + gaps - count
        sharp = math.sqrt(1 / ones + 1 / zeros)
        if sharp < _spacing(count) / 20:
            self._fit(np.r_[self.grid, math.log(ones / zeros) + sharp * np.linspace(-8, 8, 65)])

    def _fit(self, grid: Vector) -> None:
        known, log_counts = self._known, np.log(self._known_counts)
        self.grid = grid = np.unique(np.r_[grid, known])
        slopes = np.clip(np.diff(log_counts) / np.diff(known), 0, _STEEPEST)
        left = 1 if self._known_counts[0] < _SETTLED else slopes[0]
        # To the right it grows more slowly than the rate, so it can make no peak of its own.
        rise = np.logaddexp(0, -known[-1]) - np.logaddexp(0, -grid)
        beyond = left * np.minimum(grid - known[0], 0) + slopes[-1] * np.maximum(rise, 0)
        self.counts = np.minimum(np.exp(np.interp(grid, known, log_counts) + beyond), self._most)
        if (room := self._most - self._known_counts[-1]) < _SETTLED:
            self.counts[grid > known[-1]] = self._most - room * np.exp(
                known[-1] - grid[grid > known[-1]]
            )
        area = np.r_[0, np.cumsum(np.diff(grid) * (self.counts[1:] + self.counts[:-1]) / 2)]
        # What the area misses between two passes is made up in a way that keeps their slopes.
        offsets = self._known_evidence - area[np.searchsorted(grid, known)]
        self._misfit = np.abs(np.diff(offsets))
        whole, part = np.divmod(np.interp(grid, known, np.arange(len(known))), 1)
        eased = whole + part**2 * (3 - 2 * part)
        self.log_evidence = area + np.interp(eased, np.arange(len(known)), offsets)
        self.height = self._log_prior(grid) + self.log_evidence

    def _log_prior(self, log_odds: Vector) -> Vector:
        """With the factor (1 - rate) of each gap, which the evidence leaves out."""
        return self._a * log_odds - self._total * np.logaddexp(0, log_odds)

    def wanted(self, scouting: bool) -> list[float]:
        """Where to make the next passes, at most two. None if the curve is known well enough.

        If ``scouting``, it need only be known roughly, but must hide no mode between its passes.
        """
        grid, known, counts = self.grid, self._known, self._known_counts
        height, spacing = self.height - self.height.max(), _spacing(self.counts)
        if scouting:
            # The log evidence is convex, so it lies below its chords.
            bound = self._log_prior(grid) + np.interp(grid, known, self._known_evidence)
            matters = (bound > self.height.max() - _RIVAL) & (grid > _REGULAR) | (height == 0)
            matters &= grid < known[-1]
            reach = np.maximum(spacing / 2, _SCOUTING_REACH)
        else:
            matters = height > -_KNOWN
            reach = spacing * (0.55 - height / _KNOWN)  # the tails need less precision
        bare = matters & (np.abs(grid[:, None] - known).min(axis=1) > reach)
        bare &= (grid > known[0]) | (counts[0] >= _SETTLED)
        bare &= (grid < known[-1]) | (counts[-1] <= self._most - _SETTLED)
        found: list[float] = []
        while bare.any() and len(found) < 2:
            at = np.flatnonzero(bare)[height[bare].argmax()]
            found.append(float(np.clip(grid[at], known[0] - _STRIDE, known[-1] + _STRIDE)))
            bare &= (
                np.abs(np.clip(grid, known[0] - _STRIDE, known[-1] + _STRIDE) - found[-1]) > reach
            )
        if found:
            return found
        allowed = _MISFIT / _spacing(counts[1:]) + _NOISE * np.sqrt(counts[1:])
        rough = self._misfit > (_SCOUTING_MISFIT if scouting else allowed)
        tops = np.maximum.reduceat(height, np.searchsorted(grid, known))[:-1]
        rough &= tops + self._misfit > -(_RIVAL if scouting else _KNOWN)
        rough &= np.diff(known) > _spacing(counts[1:]) / 8
        return list((known[:-1] + np.diff(known) / 2)[rough][:2])

    def _modes(self) -> list[NDArray[np.intp]]:
        """The runs of the grid that are high enough to matter."""
        high = np.flatnonzero(self.height > self.height.max() - _RIVAL)
        return np.split(high, np.flatnonzero(np.diff(high) > 1) + 1)

    def peaks(self, doubt: float) -> list[tuple[float, float]]:
        """The log odds and the count at each mode that could matter, were it ``doubt`` higher."""
        height = self.height[self.grid <= self._known[-1]]
        padded = np.r_[-np.inf, height, -np.inf]
        tops = np.flatnonzero((height > padded[:-2]) & (height >= padded[2:]))
        if doubt and len(tops) > 1:  # a rise toward the last pass may be the sample's alone
            tops = tops[tops < len(height) - 1]
        tops = tops[height[tops] > height[tops].max() - _RIVAL - doubt]
        tops = tops[np.diff(self.grid[tops], prepend=-np.inf) > _spacing(self.counts[tops])]
        return list(zip(self.grid[tops].tolist(), self.counts[tops].tolist(), strict=True))

    def rates(self) -> Rates:
        """A Gauss rule for each mode, in an angle that has one variance at any given count."""
        masses = np.exp(self.height - self.height.max()) * np.gradient(self.grid)
        masses /= masses.sum()
        nodes, weights = [], []
        for mode in self._modes():
            if (weight := masses[mode].sum()) < _LEAST_WEIGHT:
                continue
            shares, angles = masses[mode] / weight, np.arctan(np.exp(self.grid[mode] / 2))
            variance = shares @ (angles - shares @ angles) ** 2
            size = max(2, math.ceil(_NODES_PER_VARIANCE * variance * 4 * self._total))
            count = shares @ self.counts[mode]
            skewed = count < _FEW and shares @ (self.counts[mode] - count) ** 2 > _VARYING**2
            size += 2 * skewed + 2 * (self._gaps < _SHORT)
            angles, shares = _gauss(angles, shares, min(size, _MOST_NODES, len(mode)))
            nodes.append(2 * np.log(np.tan(np.clip(angles, 1e-150, math.pi / 2))))
            weights.append(weight * shares)
        log_odds, shares = np.concatenate(nodes), np.concatenate(weights)
        return Rates(log_odds, shares / shares.sum(), self._evidence_at(log_odds))

    def _evidence_at(self, log_odds: Vector) -> Vector:
        below = np.clip(np.searchsorted(self.grid, log_odds) - 1, 0, len(self.grid) - 1)
        slope = (self.counts[below] + np.interp(log_odds, self.grid, self.counts)) / 2
        return np.asarray(self.log_evidence[below] + slope * (log_odds - self.grid[below]))


def _gauss(x: Vector, weights: Vector, size: int) -> tuple[Vector, Vector]:
    """The Gauss rule for a discrete distribution, by Lanczos's method (Golub and Welsch 1969)."""
    mean, basis = weights @ x, np.sqrt(weights)[:, None]
    x = x - mean
    for _ in range(size - 1):
        basis = np.linalg.qr(np.column_stack([basis, x * basis[:, -1]]))[0]
    nodes, vectors = np.linalg.eigh(basis.T @ (x[:, None] * basis))
    return mean + nodes, vectors[0] ** 2


def explore(
    passes: Callable[[list[float]], list[Point]],
    curve: Callable[[list[Point]], Curve],
    first: list[float],
    scouting: bool = False,
) -> Curve:
    """Make passes at the ``first`` log odds, and then wherever the curve wants them."""
    found = curve(passes(sorted(set(first))))
    while len(found.points) < _MOST_PASSES and (wanted := found.wanted(scouting)):
        found = curve(found.points + passes(wanted))
    return found
