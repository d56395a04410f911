"""The climbs and the mode search of `ggs.sample`, run in the normal scores of part of a state."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs.components.model import ComponentModel
from ggs.components.state import ComponentState, Mode
from ggs.continuous import laplace
from ggs.continuous.climb import climb
from ggs.continuous.domain import Domain, Evaluator
from ggs.continuous.mixture import Peak
from ggs.continuous.search import find_modes
from ggs.run.kernel import Calls

NEGLIGIBLE = 1e-3  # a share of the mass, allowing for the error of Laplace's approximation
NO_DENSITY = -1e30  # a lower log likelihood stands for -inf
MAX_NORMAL = 1000  # parameters: Laplace's approximation then takes a million calls and 8 MB

_BATCH = 2**20  # numbers in the points of one call
_BLOCK = 128  # row parameters that climb together, as a climb's memory grows with their square
_SWEEPS, _PROGRESS = 4, 1  # over the blocks at most, and the gain in nats that earns another
_CALLS = 1500  # for each parameter searched, after which no new climbs begin
_MAX_MODES = 32  # from one search
_DISTANCES = 2.0 ** np.arange(0, 20, 0.5)  # from a summit, in its sds
_FALL = 2  # nats: a normal's, two sds out
_SAME = 2  # the squared distance, in sds, within which two modes are one
_ROUNDING = 1e-12  # of a covariance's diagonal, so that it has a Cholesky factor

LogLikelihood = Callable[[Vector], Vector]  # at rows of scores


def log_likelihoods(calls: Calls, points: Vector) -> Vector:
    """At rows of values, with -inf for what is undefined or stands for -inf."""
    values = calls(points)[:, 0]
    return np.where(values > NO_DENSITY, values, -np.inf)


class Conditional:
    """The likelihood of a block, which is the shared parameters and some rows, given the rest."""

    def __init__(self, model: ComponentModel, z: Vector, rows: Iterable[int], calls: Calls) -> None:
        self.model, self.calls, self.x = model, calls, model.values(z)
        self.entries = model.layout.entries(np.fromiter(rows, int))
        self.block: Vector = z[self.entries]

    def __call__(self, tails: Vector) -> Vector:
        """The log likelihood with the last scores of the block replaced by each row."""
        found = [np.empty(0)]
        for start in range(0, len(tails), size := 1 + _BATCH // len(self.x)):
            part = tails[start : start + size]
            blocks, points = (np.tile(one, (len(part), 1)) for one in (self.block, self.x))
            blocks[:, -part.shape[1] :] = part
            points[:, self.entries] = self.model.values(blocks)
            found.append(log_likelihoods(self.calls, points))
        return np.concatenate(found)


class Summit(NamedTuple):
    """Where a climb ends."""

    z: Vector
    log_likelihood: float
    scales: Vector  # each score's sd, given the others

    @property
    def log_mass(self) -> float:
        """The log evidence if the posterior were a normal with no correlation."""
        return float(self.log_likelihood - self.z @ self.z / 2 + np.log(self.scales).sum())


class Normal(NamedTuple):
    """Laplace's approximation at a summit."""

    log_mass: float
    mean: Vector
    covariance: Vector


def _posterior(log_likelihood: LogLikelihood, size: int) -> Evaluator:
    domain = Domain(np.full(size, -np.inf), np.full(size, np.inf), np.zeros(size, bool))
    return Evaluator(lambda z: log_likelihood(z) - np.einsum("nd,nd->n", z, z) / 2, domain)


@np.errstate(all="ignore")
def summit(log_likelihood: LogLikelihood, start: Vector) -> Summit:
    """Climb from scores that are possible."""
    density, shape = _posterior(log_likelihood, len(start)), np.eye(len(start))[None]
    found = climb(
        density, density.domain, start[None], shape, lambda x, _: np.zeros(len(x), bool), -np.inf
    )
    # The very top of a funnel holds next to no mass.
    end = found.roomiest if found.roomiest.log_mass[0] > -np.inf else found.ends
    z = end.points[0]
    return Summit(z, float(end.log_density[0] + z @ z / 2), end.scales[0])


def summit_of_state(model: ComponentModel, z: Vector, rows: int, calls: Calls) -> Summit:
    """Climb in a state's shared parameters and its first so many rows, a block at a time."""
    blocks = np.array_split(np.arange(rows), math.ceil(rows * model.layout.d / _BLOCK) or 1)
    z, scales, value = z.copy(), np.ones(len(z)), -math.inf
    for _ in range(_SWEEPS if len(blocks) > 1 else 1):
        before = value
        for block in blocks:
            likelihood = Conditional(model, z, block, calls)
            z[likelihood.entries], value, scales[likelihood.entries] = summit(
                likelihood, likelihood.block
            )
        if value < before + _PROGRESS:
            break
    return Summit(z, value, scales)


def move_to(top: Summit, state: ComponentState, model: ComponentModel, calls: Calls) -> None:
    """Put a chain at a summit."""
    state.z, state.x, state.count = top.z.copy(), model.values(top.z), model.layout.count(top.z)
    state.log_likelihood = float(calls(state.x[None])[0, 0])
    state.log_density = state.log_likelihood + float(model.count_prior[state.count])


@np.errstate(all="ignore")
def normal_at(log_likelihood: LogLikelihood, top: Summit) -> Normal:
    """Laplace's approximation in all the scores of a summit."""
    density = _posterior(log_likelihood, len(top.z))
    value = top.log_likelihood - float(top.z @ top.z) / 2
    peak = laplace.approximate(density, density.domain, top.z, value, top.scales, True)
    return _normal(density, peak, peak.log_mass)


def modes(log_likelihood: LogLikelihood, starts: Vector, rng: np.random.Generator) -> list[Mode]:
    """All that the search finds, heaviest first. It runs no chains, as the warm-up's own follow."""
    from scipy.special import ndtri, softmax

    size = starts.shape[1]
    density = _posterior(log_likelihood, size)
    fits = find_modes(density, starts, rng, from_unit=ndtri, steps=0, max_calls=_CALLS * size).fits
    normals = [_normal(density, fit.peak, fit.log_mass) for fit in fits[:_MAX_MODES]]
    kept: list[Normal] = []
    for normal in sorted(normals, key=lambda one: -one.log_mass):
        gaps = ((normal.mean - one.mean, one.covariance) for one in kept)
        if all(gap @ np.linalg.solve(covariance, gap) > _SAME for gap, covariance in gaps):
            kept.append(normal)
    shares = softmax([one.log_mass for one in kept]).tolist() if kept else []
    found = [Mode(one.mean, one.covariance, s) for one, s in zip(kept, shares, strict=True)]
    return [mode for mode in found if mode.share > NEGLIGIBLE]


def _normal(density: Evaluator, peak: Peak, log_mass: float) -> Normal:
    """A peak as a normal, stretched over any plateau that its summit is on.

    A climb on a plateau, as of a place that is rounded, ends at an edge, where curvature misleads.
    """
    point, covariance = peak.point, peak.directions.T @ peak.directions
    covariance += np.diag(_ROUNDING * covariance.diagonal())
    log_mass -= len(point) / 2 * math.log(math.tau)  # the prior's constant
    if peak.regular:
        return Normal(log_mass, point, covariance)
    sds = np.sqrt(covariance.diagonal())
    ways, reach = np.r_[-np.diag(sds), np.diag(sds)], np.zeros(2 * len(point))
    level = np.arange(len(ways))
    for distance in _DISTANCES:
        level = level[density(point + distance * ways[level]) > peak.log_density - _FALL]
        if not len(level):
            break
        reach[level] = distance
    left, right = reach.reshape(2, -1)
    factors = np.maximum((left + right) / 3, 1)  # a uniform's sd is its length over 3.5
    wider = covariance + np.diag((factors**2 - 1) * sds**2)
    growth = (np.linalg.slogdet(wider)[1] - np.linalg.slogdet(covariance)[1]) / 2
    return Normal(log_mass + growth, point + (factors > 1) * (right - left) / 2 * sds, wider)
