"""When a run of `ggs.sample` may stop, beside R-hat and the bulk ESS."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from ggs._arrays import Vector
from ggs.continuous.trace import DensityTrace
from ggs.results.diagnostics import mean_error
from ggs.results.trace import Trace
from ggs.run.kernel import MIXING, Criterion
from ggs.run.options import DEFAULT_ESS

_SPREAD_SHARE = 0.2  # of the ESS wanted, up to the default, for spreads and the log density
_CAP = 0.995  # the quantile at which deviations are capped, so that their squares have a variance
_SPARSE = 1000  # draws a chain: thinning can only lower an ESS, and keeps a check cheap
_SD_DRAWS = 40  # for each unit of that ESS, after which an sd that may not exist is let be
_WEIGHT_ERROR = 0.035  # the expected total variation of the modes' weights, at the default ESS
_MEAN_ERROR = math.sqrt(2 / math.pi)  # of a standard normal's size
_HOPELESS = 1e12  # a growth that no budget allows
_EXPECTED = 0.05  # the mass of a mode that the chains must have visited
_EVIDENCE_ERROR = 0.04  # at the default ESS
_EVIDENCE_DRAWS = 40  # for each unit of ESS wanted, after which that error is let be
# A hierarchy shows as so many differences that have this rank correlation with one scale.
_GROUP, _TIED = 3, 0.35


def _wanted(ess: float) -> float:
    return min(ess, DEFAULT_ESS) * _SPREAD_SHARE


def _spreads(trace: DensityTrace, ess: float) -> dict[str, float]:
    """Bulk ESS misses one long stay in a tail, and a creep along a ridge that wider ones hide."""
    sparse = np.s_[:, :: -(-trace.log_density.shape[1] // _SPARSE)]
    series = {
        f"the spread of {name}": _squares(x[sparse]) for name, x in trace.quantities().items()
    }
    series["log_density"] = trace.log_density[sparse]
    found = {name: mean_error(values)[1] for name, values in series.items()}
    least = _wanted(ess)
    return {f"{name} (ESS {n:,.0f})": least / n for name, n in found.items() if n < least}


def _squares(values: Vector) -> Vector:
    ordered = np.sort(values, axis=None)
    middle, tail = len(ordered) // 2, int((1 - _CAP) / 2 * len(ordered))
    return np.asarray((values.clip(ordered[tail], ordered[-1 - tail]) - ordered[middle]) ** 2)


def _sds(trace: DensityTrace, ess: float) -> dict[str, float]:
    """One visit to a tail can rule a short run's sd."""
    short = {}
    if (room := _SD_DRAWS * _wanted(ess) / trace.log_density.size) > 1:
        for name, x in trace.quantities().items():
            error = mean_error(((x - x.mean()) / x.std()) ** 2)[0] / 2 if x.std() else 0
            if (factor := 1.25 * _wanted(ess) * error**2) > 1:
                short[f"the sd of {name} (to {error:.0%})"] = min(factor, room)
    return short


def _weights(trace: DensityTrace, ess: float) -> dict[str, float]:
    """The modes' weights have the ESS wanted, and are near enough all together."""
    tuning = trace.tuning
    if not tuning.modes.any():
        return {}
    masses = np.array([fit.log_mass + one.log_share for fit in tuning.fits for one in fit.students])
    expected = np.bincount(tuning.modes, np.exp(masses - np.logaddexp.reduce(masses)))
    seen = np.bincount(trace.mode_labels.ravel(), minlength=len(expected)) / trace.mode_labels.size
    short, total = {}, 0.0
    for label in np.flatnonzero((seen > 0) | (expected > _EXPECTED)):
        error, found = mean_error(trace.mode_labels == label)
        total += _MEAN_ERROR * error / 2
        if not seen[label]:
            short["a mode that no chain has visited"] = 2.0
        elif _EXPECTED < seen[label] < 1 and found < ess:
            short[f"a mode of weight {seen[label]:.2f} (ESS {found:,.0f})"] = ess / found
    if (factor := (total / _WEIGHT_ERROR) ** 2 * ess / DEFAULT_ESS) > 1 and ess <= DEFAULT_ESS:
        short[f"the weights of the modes (to {total:.2f} in all)"] = factor
    return short


def _search(trace: DensityTrace, ess: float) -> dict[str, float]:
    if trace.tuning.complete:
        return {}
    return {"the search ended while it was still finding new modes": _HOPELESS}


def _evidence(trace: DensityTrace, ess: float) -> dict[str, float]:
    """Good fits meet this with ease, so it is checked only where local moves carry the chains."""
    room = _EVIDENCE_DRAWS * ess / trace.log_density.size
    if room <= 1 or not trace.tuning.moves.local or np.isnan(trace.private("_log_weights")).any():
        return {}
    error = trace.log_evidence().mcse
    factor = (error / _EVIDENCE_ERROR) ** 2 * min(ess / DEFAULT_ESS, 1)
    return {f"the log evidence (to {error:.2g})": min(factor, room)} if factor > 1 else {}


def advice(trace: DensityTrace) -> str:
    """What the user might change about a run that did not converge."""
    if not trace.tuning.complete:
        return "Narrow the bounds, or order the parameters that can swap places."
    found = trace.quantities()
    x = np.array([one.ravel()[:: -(-one.size // _SPARSE)] for one in found.values()], float)
    if len(x) > _GROUP and x.shape[1] > _GROUP:
        # Members of a group differ from their neighbours in proportion to its scale.
        ranks = np.vstack([x, np.abs(np.diff(x, axis=0))]).argsort(axis=1).argsort(axis=1)
        ties = np.atleast_2d(np.corrcoef(ranks))[: len(x), len(x) :] > _TIED
        if ties.sum(axis=1).max() >= _GROUP:
            return (
                f"{list(found)[ties.sum(axis=1).argmax()]} sets the spread of other parameters, as "
                "in a centred hierarchy. Try non-centring it: sample z, with a standard normal "
                "prior, and use mean + scale * z."
            )
    return "The density may be improper, or have a thin curved ridge: try other parameters."


def _criterion(
    name: str, shortfall: Callable[[DensityTrace, float], dict[str, float]], decisive: bool = True
) -> Criterion:
    def check(trace: Trace, ess: float) -> dict[str, float]:
        return shortfall(cast(DensityTrace, trace), ess)

    return Criterion(name, check, decisive)


CRITERIA = [
    _criterion("search", _search),
    MIXING,
    _criterion("weights", _weights),
    _criterion("spreads", _spreads),
    _criterion("sds", _sds, decisive=False),
    _criterion("evidence", _evidence, decisive=False),
]
