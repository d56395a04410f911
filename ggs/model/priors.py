"""SciPy distributions as tables, since a call to one costs more than most likelihoods.

A parameter x is sampled as its normal score z, whose prior is standard normal whatever that of x.
The map from z to x is piecewise linear. It is built by integrating the log density, which every
distribution computes quickly and, unlike the quantile function, accurately far into its tails.
"""

from __future__ import annotations

import math
import numbers
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs.run.options import whole_number

MAX_COUNT = 10_000

_TOLERANCE = 0.01  # of the log density from one end of a cell to the other; its error is half
_OCTAVES = 2.0 ** np.arange(-498, 499)  # the squares of these are finite and not zero
_LEAST_LOG_MASS = -1e12
_PASSES = 10
_MAX_KNOTS = 300_000


class Table(NamedTuple):
    """x at the knots z. If ``lattice`` is a number, x is rounded down to it plus an integer."""

    z: Vector
    x: Vector
    discrete: bool
    lattice: float = math.nan


class _Distribution:
    """One face for SciPy's frozen distributions and its newer random variables."""

    def __init__(self, what: str, prior: Any) -> None:
        self.what, self.prior = what, prior
        self.family = getattr(prior, "dist", prior)
        kinds = {cls.__name__ for cls in type(self.family).__mro__}
        self.discrete = bool(kinds & {"rv_discrete", "DiscreteDistribution"})
        try:
            self.log_density = prior.logpmf if self.discrete else prior.logpdf
            low, high = prior.support()
        except (AttributeError, TypeError):
            raise TypeError(
                f"{what} must be a SciPy distribution of one variable with its parameters given, "
                f"such as scipy.stats.poisson(3) or scipy.stats.uniform(0, 10), not {prior!r:.80}"
            ) from None
        if np.ndim(low) or np.ndim(high):
            raise ValueError(f"{what} has arrays for parameters; name each variable on its own")
        if not low <= high:
            raise ValueError(f"{what} has invalid parameters, such as a scale that is not positive")
        self.low, self.high = float(low), float(high)
        if getattr(self.family, "name", "") == "vonmises":  # SciPy repeats it along the whole line
            self.low, self.high = prior.mean() - math.pi, prior.mean() + math.pi

    def method(self, old: str, new: str) -> Callable[..., Any]:
        found: Callable[..., Any] = getattr(self.prior, old, None) or getattr(self.prior, new)
        return found

    def logs(self, x: Vector) -> Vector:
        try:
            values = np.asarray(self.log_density(x), float)
        except OverflowError:  # some raise it far out in a tail
            if len(x) == 1:
                return np.full(1, -np.inf)
            return np.concatenate([self.logs(half) for half in np.array_split(x, 2)])
        return np.where(values < np.inf, values, -np.inf)


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def count_table(prior: Any) -> Vector:
    """log P(k) from k = 0 to one past the greatest count that is possible or allowed."""
    if isinstance(prior, numbers.Real):
        count = whole_number("count", prior, 0, MAX_COUNT)
        return np.where(np.arange(count + 2) == count, 0.0, -np.inf)
    given = _Distribution("count", prior)
    if not given.discrete:
        raise TypeError("count must be a discrete distribution, such as scipy.stats.poisson(3)")
    if given.low < 0 or given.low % 1:
        raise ValueError(f"count must be a distribution on 0, 1, 2, ..., but allows {given.low:g}")
    with _quietly():
        logs = given.logs(np.arange(min(given.high, MAX_COUNT) + 2))
    possible = np.flatnonzero(logs > -np.inf)
    if not len(possible) or possible[0] > MAX_COUNT or logs[-1] > logs[:-1].max():
        raise ValueError(f"count's prior lies beyond the limit of {MAX_COUNT:,} components")
    gaps = possible[:-1][np.diff(possible) > 1]
    if len(gaps := gaps[logs[gaps] > -700]):  # and not where the probabilities underflow
        raise ValueError(
            f"count's prior rules out {gaps[0] + 1} but allows counts on both sides; components "
            "come and go one at a time, so the possible counts must be consecutive"
        )
    return logs[: possible[-1] + 2]


def parameter_table(name: str, prior: Any) -> Table:
    """The map from normal scores to a prior's values."""
    from scipy.special import ndtri

    given = _Distribution(f"the prior of {name!r}", prior)
    if hasattr(given.family, "xk"):  # rv_discrete(values=...): any values, each a flat step
        values, masses = given.family.xk + given.low - given.family.xk[0], given.family.pk
        edges = ndtri(np.cumsum(masses[masses > 0])[:-1].clip(max=1 - 1e-16))
        z = np.r_[-40.0, np.repeat(edges, 2), 40.0]
        return Table(z, np.repeat(values[masses > 0], 2).astype(float), discrete=True)
    with _quietly():
        x, lattice = _first_knots(given)
        for remaining in reversed(range(_PASSES)):
            x, z, logs, total = _integrate(given, x, lattice)
            finer = _refine(x, z, logs, given.discrete)
            if not remaining or not len(x) < len(finer) < _MAX_KNOTS:
                break
            x = finer
    if not abs(total) < 2e-3:
        raise ValueError(f"{given.what} integrates to {math.exp(min(total, 700)):.4g}, not to 1")
    if given.discrete:
        return Table(z, x + lattice, True, lattice)
    return Table(z, x, False)


def _first_knots(given: _Distribution) -> tuple[Vector, float]:
    """Knots that double their distance from the middle and from each bound."""
    bounds = [bound for bound in (given.low, given.high) if math.isfinite(bound)]
    if given.discrete:
        # Only the mean and the bounds are cheap: SciPy finds some quantiles by adding up terms.
        lattice = (bounds[0] if bounds else float(given.method("ppf", "icdf")(0.5))) % 1
        centres = np.floor(np.array([*bounds, given.prior.mean()]) - lattice)
        steps = np.r_[np.arange(1024), 2.0 ** np.arange(10, 53)]
        x = (centres[:, None] + np.r_[-steps, steps]).ravel()
        return np.unique(x[(given.low <= x + lattice) & (x + lattice <= given.high + 1)]), lattice
    quantiles = np.asarray(given.method("ppf", "icdf")(np.arange(1, 32) / 32), float)
    spread = quantiles[23] - quantiles[7]
    steps = np.r_[_OCTAVES, spread * 2.0 ** np.arange(-24, 24)]
    wide = steps[steps > spread / 2**25]
    ladders = [bound + np.r_[-steps, steps] for bound in bounds]
    x = np.concatenate([quantiles, quantiles[15] + np.r_[-wide, wide], *ladders])
    inside = (x - given.low >= _OCTAVES[0]) & (given.high - x >= _OCTAVES[0])
    x = np.unique(x[inside & (np.abs(x) <= _OCTAVES[-1])])
    # Cells much finer than their neighbours would have widths in z that are mostly rounding.
    nearest = np.minimum(np.minimum(x - given.low, given.high - x), spread)
    return x[np.diff(x, prepend=-np.inf) > nearest / 2**26], math.nan


def _integrate(
    given: _Distribution, x: Vector, lattice: float
) -> tuple[Vector, Vector, Vector, float]:
    """The knots that have mass beside them, their scores and log densities, and log(total mass)."""
    from scipy.special import exprel, ndtri_exp

    logs = given.logs(x + lattice if given.discrete else x)
    left, right = logs[:-1], given.logs(x[1:] - 1 + lattice) if given.discrete else logs[1:]
    # Within a cell the log density is taken to be linear, or the density if one end is zero.
    fall = np.abs(left - right)
    shape = np.where(np.isfinite(fall), exprel(-fall), 0.5)
    masses = np.maximum(left, right) + np.log(shape * np.diff(x))
    held = np.flatnonzero(masses > _LEAST_LOG_MASS)
    if not len(held):
        raise ValueError(f"{given.what} is too narrow or too wide for double precision")
    masses, kept = masses[held[0] : held[-1] + 1], slice(held[0], held[-1] + 2)
    x, logs = x[kept], logs[kept]
    # What lies beyond the outer knots, as at the pole of a vague gamma, goes to those knots.
    tails = masses[[0, -1]] - (40 if given.discrete else 0)
    if not given.discrete:
        for side, names in [(0, ("cdf", "cdf")), (-1, ("sf", "ccdf"))]:
            if tails[side] > -20 and (beyond := given.method(*names)(x[side])) > 0:
                tails[side] = math.log(beyond)
    below = np.logaddexp.accumulate(np.r_[tails[0], masses])
    above = np.logaddexp.accumulate(np.r_[tails[1], masses[::-1]])[::-1]
    total = float(np.logaddexp(below[-1], tails[1]))
    z = np.where(below < above, 1, -1) * ndtri_exp(np.minimum(below, above) - total)
    return x, np.maximum.accumulate(z), logs, total


def _refine(x: Vector, z: Vector, logs: Vector, discrete: bool) -> Vector:
    """Cut the cells across which the map bends too much. Far tails may bend more."""
    depth = np.minimum(np.abs(z[:-1]), np.abs(z[1:]))
    bend = np.nan_to_num(np.abs(np.diff(logs + z * z / 2)), posinf=100)
    bend /= _TOLERANCE * np.clip(depth / 6, 1, 4) ** 4
    parts = np.maximum(bend * (depth < 30), np.diff(z) / (0.02 * np.maximum(depth / 2, 1)))
    parts = np.where((parts > 1.3) & (np.diff(z) > 1e-7), np.ceil(parts.clip(max=100)), 1)
    place = np.r_[0, np.cumsum(parts)]
    finer = np.interp(np.arange(place[-1] + 1), place, x)
    return np.unique(np.floor(finer) if discrete else finer)
