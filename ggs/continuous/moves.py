"""The mix of moves that suits a set of fits."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ggs._arrays import Vector
from ggs.continuous._walker import Move, Walker
from ggs.continuous.mixture import Fit, Moves, Rates, log_weights, total_log_mass

# Below this correlation time, in candidates, no local move can compete with independent ones.
GOOD_FIT = 6.0
_ESS_A_STEP = 0.3  # more draws than this asks for would add little but memory
_LOCAL_SHARES = 0.2, 0.95  # of the calls, where the fit is poor: each kind guards the other
_LONGEST = 1000  # correlation time: beyond this, local moves free a chain sooner
_ELLIPTICAL_SHARES = 0.1, 0.9
_STUCK = 8  # times the mean importance weight: a chain would wait this many steps for a candidate
_MAX_CALLS_A_STEP = 40, 10  # so many, and so many more for each coordinate
_TUNING_CALLS_A_STEP = 6, 0.5
_ENOUGH_MOVES = 5  # for each coordinate, to measure a kind of move
_LINE_COST = 3.5  # calls, on a normal
#: How many points of one slice are worth evaluating ahead: few slices need more.
MOST_AHEAD = 8


def first_rates(size: int, correlation_time: float) -> Rates:
    """The rates of local moves that have yet to be measured: those of lines on a rough fit."""
    return Rates(correlation_time, 1 / (2 * _LINE_COST * size), _LINE_COST, 0.5)


def local_rates(walkers: Sequence[Walker], old: Rates, components: int) -> Rates:
    """The rates of the local moves that the walkers made."""
    calls, moves = np.sum([one.costs for one in walkers], axis=0)
    jumps = np.sum([one.squared_jumps for one in walkers], axis=0)
    kinds = [Move.LINE, Move.ELLIPSE]
    if moves[kinds].sum() < _ENOUGH_MOVES * jumps.shape[1] or not calls[kinds].all():
        return old
    # Each kind is as good as its slower directions. A mean squared jump of 4 is worth one draw.
    rates = np.quantile(jumps[kinds], 0.1, axis=1) / calls[kinds] / 4 / components + 1e-9
    share = np.clip(rates[1] ** 2 / (rates @ rates), *_ELLIPTICAL_SHARES)
    made = np.array([1 - share, share]) * moves[kinds] / calls[kinds]
    rate = float(rates @ [1 - share, share])
    return Rates(old.correlation_time, rate, float(1 / made.sum()), float(made[1] / made.sum()))


def _local_share(rates: Rates) -> float:
    if rates.correlation_time < GOOD_FIT:
        return 0.0
    odds = (rates.local * rates.correlation_time) ** 2
    return float(np.clip(odds / (1 + odds), *_LOCAL_SHARES))


def calls_a_draw(rates: Rates) -> float:
    """The calls that one effective draw costs."""
    share = _local_share(rates)
    return 1 / ((1 - share) / rates.correlation_time + share * rates.local)


def choose(fits: Sequence[Fit], tuning: bool = False) -> Moves:
    """The moves for the proposal made of these fits. Steps are short while ``tuning``."""
    log_mass, size = total_log_mass(fits), len(fits[0].peak.point)
    masses: Vector = np.exp([fit.log_mass - log_mass for fit in fits])
    table = np.array(
        [
            [r.correlation_time, 1 / r.local, r.cost, r.elliptical]
            for r in (fit.rates for fit in fits)
        ]
    )
    table[:, 0] = np.minimum(table[:, 0], _LONGEST)
    table[:, 0] = (table[:, 0] + 1) * np.maximum(masses / np.exp(log_weights(fits)), 0.5) - 1
    time, slowness, cost, elliptical = (masses @ table).tolist()
    rates = Rates(max(time, 1), 1 / slowness, cost, elliptical)
    share = _local_share(rates)
    least, more = _TUNING_CALLS_A_STEP if tuning else _MAX_CALLS_A_STEP
    calls = min(_ESS_A_STEP * calls_a_draw(rates), least + more * size)
    candidates = max(1, round((1 - share) * calls))
    stuck = log_mass + math.log(_STUCK * candidates)
    return Moves(candidates, share * calls / cost, elliptical, stuck)
