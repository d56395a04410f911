"""The warm-up of `ggs.sample`: a search, which is resumed if the kept draws find what it missed."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ggs._arrays import Vector
from ggs.continuous import grouping, laplace, mixture, moves
from ggs.continuous.chains import DensityState, Problem
from ggs.continuous.domain import Domain, Evaluator
from ggs.continuous.mixture import Fit, Moves, Peak
from ggs.continuous.proper import floored
from ggs.continuous.region import FromUnit
from ggs.continuous.search import Found, find_modes
from ggs.continuous.trace import DensityTrace, Tuning
from ggs.errors import DensityError
from ggs.model.density import check_repeatable
from ggs.run.kernel import Warmup

_MAX_SEARCHES = 5
# The search resumes if the fits missed this share of the kept draws. One such draw is enough if the
# fits are otherwise so good that it is odd, and few draws are lost.
_MISSED_SHARE = 0.02
_SMOOTH_TIME, _FEW_DRAWS = 2.0, 8000
_MISSED_POINTS = 4  # that it resumes from
_REPEATS = 3  # of a call, to show noise


def untuned(domain: Domain) -> Tuning:
    """Lines along the axes at every scale, which suit any start."""
    size, unit = len(domain.lower), np.eye(len(domain.lower))
    centre = np.clip(0, domain.lower, domain.upper)
    peak = Peak(centre, 0, unit, unit, size / 2 * math.log(2 * math.pi), regular=False)
    mix = Moves(candidates=1, local=size, elliptical=0, stuck=math.inf)
    return Tuning([laplace.widened(peak, domain, 1)], mix, np.zeros(1, np.int32))


def missed_a_mode(trace: DensityTrace) -> bool:
    tuning, count = trace.tuning, trace.log_density.size
    smooth = tuning.searches == 1 and all(
        fit.peak.regular and fit.rates.correlation_time <= _SMOOTH_TIME for fit in tuning.fits
    )
    allowed = 0 if smooth and count < _FEW_DRAWS else _MISSED_SHARE * count
    return sum(map(len, trace.ragged["_missed"])) > allowed and tuning.searches < _MAX_SEARCHES


def tune(
    problem: Problem,
    states: Sequence[DensityState],
    old: Tuning,
    warmup: Warmup,
    search: bool,
    from_unit: FromUnit | None,
) -> Tuning:
    """Search from the starts, or from the kept draws that were missed, and move the chains."""
    space, calls = problem.space, warmup.calls
    density = Evaluator(lambda x: calls(space.whole(x))[:, 0], space.domain, calls.width)
    if old.frozen:
        missed = np.concatenate([one["_missed"] for one in warmup.last])
        points = missed[np.argsort(-missed[:, 0]), 1:][:: -(-len(missed) // _MISSED_POINTS)].copy()
    else:
        starts = [one.x[space.free] for one in states if one.log_density > -math.inf]
        points = np.reshape(starts, (-1, len(space.free)))
    _check_repeatable(problem, density, points[:1])
    calls.stage("searching" if search else "tuning")
    try:
        found = find_modes(
            density,
            points,
            warmup.rng,
            search=search,
            from_unit=from_unit,
            known=old.fits if old.frozen else (),
            steps=math.inf if warmup.limit is None else warmup.limit,
        )
    except Exception as error:
        if search and hasattr(error, "point"):
            error.add_note(
                "The search for modes looks far from the start. Where the model cannot be "
                "computed, return -inf or give bounds; or pass search=False."
            )
        raise
    problem.count_undefined(states[0], space.whole(density.undefined_points()))
    _check_found(problem, found, states[0], density.calls)
    _check_repeatable(problem, density, found.fits[0].draws[:1])
    _place(problem, states, found.fits, warmup)
    with np.errstate(all="ignore"):
        modes = grouping.group(density, found.fits, warmup.rng)
    return Tuning(
        found.fits,
        moves.choose(found.fits),
        modes,
        searches=old.searches + 1,
        complete=found.complete and old.complete,
        unseen=max(found.trickle, old.unseen),
    )


def _check_repeatable(problem: Problem, density: Evaluator, points: Vector) -> None:
    for x in points:
        values = density(np.tile(x, (_REPEATS, 1)))
        check_repeatable(problem.shown(x), values.min(), values.max())


def _check_found(problem: Problem, found: Found, start: DensityState, calls: int) -> None:
    space = problem.space
    if found.flaw:
        peak, flaw = found.flaw
        raise flaw.error([space.names[i] for i in space.free], problem.shown(peak.point))
    if not found.fits and start.log_density > -math.inf:
        raise floored(start.log_density).error([], problem.layout.point(start.x))
    if not found.fits:
        raise DensityError(
            f"the density is zero or undefined at all {calls:,} points that were tried; "
            "give an x0 where it is positive"
        )


def _place(
    problem: Problem, states: Sequence[DensityState], fits: list[Fit], warmup: Warmup
) -> None:
    """Start each chain at one of the tuning's draws, in a mode chosen by its mass."""
    masses = np.exp(np.array([fit.log_mass for fit in fits]) - mixture.total_log_mass(fits))
    chosen = [
        fits[i].draws for i in warmup.rng.choice(len(fits), len(states), p=masses / masses.sum())
    ]
    points = np.array([draws[-1 - i % len(draws)] for i, draws in enumerate(chosen)])
    rows = warmup.calls(points := problem.space.whole(points))
    forms = []
    if rows.shape[1] > 1:
        forms = problem.density.extras_at(problem.layout, points[0])
        states[0].evaluations += 1
    for state, x, row in zip(states, points, rows, strict=True):
        state.x, state.log_density = x.copy(), float(row[0])
        state.forms, state.extras = forms, row[1:].copy()
