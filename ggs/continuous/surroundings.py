"""Draws about the heavy modes, where a scatter over the whole region is too coarse."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs.continuous import laplace, mixture
from ggs.continuous.domain import Evaluator
from ggs.continuous.mixture import Peak

# A mode that is half as wide as its neighbour has a basin only about as far out as it lies, and a
# small one. So most draws about a peak are near it.
_WIDENINGS = 1.7, 2.3, 3, 4, 5.5, 8, 16, 50
_DRAWS_ABOUT = 24, 1600  # for each coordinate squared, and the most
_DRAWS_AMONG = 256, 10_000  # the least and the most
_HITS = 4  # that are expected in the basin of a mode that is sought
_SPREADS = 0.7, 1.3  # of the draws among modes, over the distance between the modes


class Draws(NamedTuple):
    """Draws about a peak at growing scales."""

    peak: Peak
    points: Vector
    log_density: Vector
    log_masses: Vector  # that each stands for


def about(density: Evaluator, peak: Peak, modes: int, rng: np.random.Generator) -> Draws:
    """Draws about one of so many heavy ``modes``."""
    domain = density.domain
    wide = mixture.proposal(domain, [laplace.widened(peak, domain, by) for by in _WIDENINGS])
    count = min(_DRAWS_ABOUT[0] * (len(peak.point) + 1) ** 2, _DRAWS_ABOUT[1]) / math.sqrt(modes)
    points = wide.sample(rng, int(count))
    values = density(points)
    return Draws(peak, points, values, values - wide.at(points)[0] - math.log(len(points)))


def among(density: Evaluator, peaks: list[Peak], rng: np.random.Generator) -> tuple[Vector, Vector]:
    """Points that lie as the peaks do, and the log density there.

    A mode r times as wide as another is hidden under its flank, but for a cone that takes about
    r^(d - 1) of the directions. The points are enough to find one that is as much narrower than the
    narrowest peak as that is than the widest.
    """
    first, size = peaks[0], len(peaks[0].point)
    narrowing = np.ptp([peak.log_volume for peak in peaks]) / size
    rarity = math.sqrt(2 * math.pi * size) * np.exp(2 * (size - 1) * narrowing)
    count = int(np.clip(_HITS * rarity, *_DRAWS_AMONG))
    gaps = density.domain.difference(np.array([peak.point for peak in peaks]), first.point)
    sds = first.sds
    apart = np.sqrt(2 * np.mean(gaps.var(axis=0, ddof=1) / sds**2))
    steps = apart * sds * rng.uniform(*_SPREADS, (count, 1)) * rng.normal(size=(count, size))
    points = density.domain.wrapped(first.point + gaps.mean(axis=0) + steps)
    return points, density(points)
