"""R-hat, ESS and MCSE from arviz-stats, and the rule for when chains have converged."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_RHAT = 1.01
_MIN_DRAWS = 4


class Diagnosis(NamedTuple):
    """Bulk ESS and rank-normalised split R-hat. R-hat is NaN for a constant."""

    ess: float
    rhat: float


def _arviz() -> Any:
    from arviz_stats.base import array_stats

    return array_stats


@functools.lru_cache(maxsize=1)
def _normal_scores(size: int) -> NDArray[np.float64]:
    from scipy.special import ndtri

    return ndtri((np.arange(1, size + 1) - 0.375) / (size + 0.25))


def _rank_normalise(values: NDArray[Any]) -> NDArray[np.float64]:
    """Normal scores of the ranks. One table serves all quantities: ArviZ's step is far slower."""
    order = values.argsort(axis=None)
    ordered = values.ravel()[order]
    scores = _normal_scores(values.size)
    edges = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    if len(edges) <= values.size:
        first, last = edges[:-1], edges[1:] - 1
        middle = (scores[(first + last) // 2] + scores[(first + last + 1) // 2]) / 2
        scores = np.repeat(middle, np.diff(edges))
    result = np.empty(values.size)
    result[order] = scores
    return result.reshape(values.shape)


def _split_rhat(scores: NDArray[np.float64]) -> float:
    if np.ptp(scores) == 0:
        return math.nan
    half = scores.shape[1] // 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(_arviz().rhat(np.r_[scores[:, :half], scores[:, -half:]], method="identity"))


def rhat(values: NDArray[Any]) -> float:
    """Rank-normalised split R-hat of the location of a (chain, draw) array."""
    return _split_rhat(_rank_normalise(values))


def diagnose(values: NDArray[Any]) -> Diagnosis:
    """Diagnose a (chain, draw) array."""
    values = np.ascontiguousarray(values, dtype=float)
    if values.shape[1] < 2 * _MIN_DRAWS or np.isnan(values).any():
        return Diagnosis(0.0, math.inf)
    if values.min() == values.max():
        return Diagnosis(float(values.size), math.nan)
    scores = _rank_normalise(values)
    with np.errstate(invalid="ignore"):
        spread = rhat(np.abs(values - np.median(values)))
    ess = float(_arviz().ess(scores, method="mean"))
    return Diagnosis(ess, float(np.fmax(_split_rhat(scores), spread)))


def mean_error(values: NDArray[Any]) -> tuple[float, float]:
    """The Monte Carlo standard error of the mean of a (chain, draw) array, and its ESS."""
    if values.shape[1] < _MIN_DRAWS or not np.isfinite(values).all():
        return math.nan, math.nan
    sd = float(np.std(values, ddof=1))
    if sd == 0:
        return 0.0, float(values.size)
    # ArviZ takes anything that varies by less than 1e-15 for a constant, so standardise.
    ess = float(_arviz().ess((values - values.mean()) / sd, method="mean"))
    return sd / math.sqrt(ess), ess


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
