"""R-hat, ESS and MCSE as Vehtari et al. (2021) define them, and the rule for convergence."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.results._diagnostics import SplitChains, normal_scores

MAX_RHAT = 1.01  # as Vehtari et al. advise
_MIN_DRAWS = 4  # a chain: two in each half
# A count of k rare events gets the error of k + z^2, as in Wilson's interval, where z is the
# number of errors up to which the estimate should hold.
_ERRORS = 4


class Diagnosis(NamedTuple):
    """Bulk ESS and rank-normalised split R-hat. R-hat is NaN for a constant."""

    ess: float
    rhat: float


@functools.cache
def _normal_cdf() -> tuple[Vector, Vector]:
    """A table whose interpolation gives quantiles to 1e-5, far sooner than SciPy is imported."""
    z = np.linspace(-7, 7, 4097)
    return np.array([math.erfc(x) / 2 for x in (-z / math.sqrt(2)).tolist()]), z


@functools.lru_cache(maxsize=1)
def _score_table(size: int) -> Vector:
    """The normal score of each rank, with Blom's offsets."""
    table: Vector = np.interp((np.arange(1, size + 1) - 3 / 8) / (size + 1 / 4), *_normal_cdf())
    return table


def _rank_normalised(values: Vector) -> Vector:
    """Normal scores of a (chain, draw) array, then of its distances from its median."""
    order = values.argsort(axis=None)
    scores = normal_scores(values.take(order), order, _score_table(values.size))
    return scores.reshape(2, *values.shape)


def rhat(values: NDArray[Any]) -> float:
    """Rank-normalised split R-hat of the location of a (chain, draw) array."""
    if values.shape[1] < _MIN_DRAWS:
        return math.nan
    return SplitChains(_rank_normalised(np.ascontiguousarray(values, dtype=float))[0]).rhat()


def diagnose(values: NDArray[Any]) -> Diagnosis:
    """Diagnose a (chain, draw) array."""
    values = np.ascontiguousarray(values, dtype=float)
    if values.shape[1] < 2 * _MIN_DRAWS or math.isnan(least := values.min()):
        return Diagnosis(0.0, math.inf)
    if least == values.max():
        return Diagnosis(float(values.size), math.nan)
    location, spread = map(SplitChains, _rank_normalised(values))
    return Diagnosis(location.ess(), float(np.fmax(location.rhat(), spread.rhat())))


def _deviations(values: NDArray[Any]) -> tuple[Vector, float]:
    """The values about their mean, in units of their range, so that no power overflows."""
    values = np.ascontiguousarray(values, dtype=float)
    span = float(values.max()) - float(values.min())
    return (values - values.mean()) / span if 0 < span < math.inf else values, span


def mean_error(values: NDArray[Any]) -> tuple[float, float]:
    """The Monte Carlo standard error of the mean of a (chain, draw) array, and its ESS."""
    if values.shape[1] < _MIN_DRAWS:
        return math.nan, math.nan
    scaled, span = _deviations(values)
    if not 0 < span < math.inf:
        return (0.0, float(values.size)) if span == 0 else (math.nan, math.nan)
    ess = SplitChains(scaled).ess()
    return span * math.sqrt(np.square(scaled).sum() / (values.size - 1) / ess), ess


def stated_error(values: NDArray[Any], ess: float | None = None) -> tuple[float, float]:
    """`mean_error`, widened where the mean rests on few events, and the ESS that this is worth.

    A run that met a rare event too seldom also finds too small an error. The size of one event is
    the third moment over the second. ``ess`` is that of the whole run, where it is known: a few
    brief events, or none, say little about how long the next would last.
    """
    error, own = mean_error(values)
    if error == 0 and values.dtype == bool:
        ess = min(ess or own, own)
        return min(_ERRORS / ess, 0.5), ess
    if not error > 0:
        return error, own
    scaled, span = _deviations(values)
    squares = np.square(scaled)
    event = span * float((squares * scaled).sum() / squares.sum()) / min(own, ess or own)
    wider = math.hypot(error, _ERRORS * event)
    return wider, own * (error / wider) ** 2


def shortfall(
    found: Mapping[str, Diagnosis], ess: float, may_stand_still: bool = False
) -> dict[str, float]:
    """A phrase for each quantity that has not converged, and the factor more draws it needs."""
    if not may_stand_still and all(math.isnan(one.rhat) for one in found.values()):
        return {"nothing ever changed": math.inf}
    # R-hat exceeds 1 by an amount that falls as 1 / draws.
    return {
        f"{name} (R-hat {one.rhat:.3f}, ESS {one.ess:,.0f})": max(
            ess / max(one.ess, 1e-3), (one.rhat - 1) / (MAX_RHAT - 1)
        )
        for name, one in found.items()
        if not math.isnan(one.rhat) and (one.ess < ess or one.rhat > MAX_RHAT)
    }
