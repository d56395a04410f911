"""Tuning the fit of one mode on chains that run in it, in growing windows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs.continuous import fitting, mixture, moves
from ggs.continuous._mixture import CompiledTransform, Mixture
from ggs.continuous._walker import Walker, run_together
from ggs.continuous.domain import Evaluator
from ggs.continuous.evidence import bridge
from ggs.continuous.mixture import Fit
from ggs.results.diagnostics import mean_error

#: By how much a log density must exceed the fits' envelope for them not to explain it.
SLACK = 1.0
_CHAINS = 8  # enough to fill a pool with the points of their slices, and few enough to burn in
_MIN_STEPS = 16  # in a window
# Each pair is so many, and so many more for each coordinate.
_FIRST_CALLS = 240, 40  # of a window
_WANTED_ESS = 120, 10  # of the last window, for a mode that holds all the mass
_LEAST_EFFORT = 0.3  # the share of that ESS for a light mode
_LEAST_SHARE = 0.05  # and of the budget
# A fit to few draws is too narrow, and then draws few from beyond itself. So it is tried wider.
_WIDER, _HEAVIER = 1.2, 8
_DOUBTED = 2 * moves.GOOD_FIT
_LITTLE_GAIN = 0.75  # a ratio of correlation times that is not worth another window
_RUN_ESS = 1000  # tuning stops once a window costs as much as this many effective draws would


class Budget(NamedTuple):
    """What one mode's tuning may spend."""

    calls: float  # if it holds all the mass
    steps: float  # of each chain


class _Window(NamedTuple):
    walkers: list[Walker]
    points: Vector  # (chain, draw, d), less the burn-in
    log_density: Vector
    log_weights: Vector
    calls: float


def explore(
    density: Evaluator, fit: Fit, others: Sequence[Fit], budget: Budget, rng: np.random.Generator
) -> Fit:
    """The fit, tuned to the mass about it that ``others`` do not explain."""
    domain, size = density.domain, len(fit.peak.point)
    masked = _share_of(fit, density, others)
    starts = np.resize(fit.draws, (_CHAINS, size))
    values = masked(starts)
    if not (usable := np.flatnonzero(values > -np.inf)).size:
        return replace(fit, log_mass=-math.inf)
    starts, values = (one[np.resize(usable, _CHAINS)] for one in (starts, values))
    share, rest = 1.0, mixture.total_log_mass(others)
    tried = _wider(fit, 0) if fit.rates.correlation_time > moves.GOOD_FIT else fit
    calls, spent, made = float(np.dot(_FIRST_CALLS, [1, size])), 0.0, 0
    while spent < budget.calls * max(share, _LEAST_SHARE) and budget.steps - made >= _MIN_STEPS:
        fit, mix = tried, moves.choose([tried])
        steps = calls / _CHAINS / (mix.candidates + mix.local * fit.rates.cost)
        steps = int(min(max(steps, _MIN_STEPS), budget.steps - made))
        window = _run(masked, fit, mix, starts, values, steps, rng)
        starts, values = window.points[:, -1], window.log_density[:, -1]
        spent, made = spent + window.calls, made + steps
        x, log_density = window.points.reshape(-1, size), window.log_density.ravel()
        early, late = (half.mean() for half in np.array_split(window.log_density, 2, axis=1))
        transient = abs(late - early) > 2 + math.sqrt(size)
        ess = _least_ess(fit, density, window)
        rates = moves.local_rates(window.walkers, fit.rates, len(fit.students))
        old = replace(fit, log_mass=bridge(window.log_weights, ess)[0], rates=rates)
        share = math.exp(old.log_mass - np.logaddexp(old.log_mass, rest))
        wanted = np.dot(_WANTED_ESS, [1, size]) * max(math.sqrt(share), _LEAST_EFFORT)
        old = fitting.measured(old, domain, x, log_density)
        fit = fitting.refit(old, domain, x, log_density, None if transient else rng)
        before, after = old.rates.correlation_time, fit.rates.correlation_time
        # A fit that proved good on fresh draws hides little, and needs fewer to be trusted.
        trusted = not transient and ess >= wanted * min(before / moves.GOOD_FIT, 1)
        costly = window.calls > _RUN_ESS * share * (moves.calls_a_draw(fit.rates) - 1)
        if trusted and (after > _LITTLE_GAIN * before or costly):
            return replace(fit if after < before else old)
        tried = fit if trusted else _wider(fit, before)
        # On the way to the typical set, each new fit helps more than a longer look does.
        calls = window.calls * (1.1 if transient else 2)
    return fit


def _wider(fit: Fit, last_time: float) -> Fit:
    """The fit for the next window, when its draws were too few to show what it misses."""
    students = [replace(one.scaled(_WIDER), dof=min(one.dof, _HEAVIER)) for one in fit.students]
    time = max(fit.rates.correlation_time, min(last_time, _DOUBTED))
    return replace(fit, students=students, rates=replace(fit.rates, correlation_time=time))


def _share_of(fit: Fit, density: Evaluator, others: Sequence[Fit]) -> Evaluator:
    """The density, less all that other fits explain.

    A regular peak also leaves to the other regular peaks every point that is more theirs.
    """
    if not others:
        return density
    envelope = mixture.envelope(density.domain, others)
    rivals = [fit, *(one for one in others if one.peak.regular and fit.peak.regular)]
    owners = Mixture(density.domain, rivals, np.array([one.log_mass for one in rivals]))

    def rows(points: Vector) -> Vector:
        values = np.full(len(points), -np.inf)
        if (own := owners.at(points)[1] == 0).any():
            values[own] = density.inside(points[own])
        return np.where(values > envelope.at(points)[0] + SLACK, values, -np.inf)

    return Evaluator(rows, density.domain, density.width)


def _run(
    density: Evaluator,
    fit: Fit,
    mix: mixture.Moves,
    starts: Vector,
    values: Vector,
    steps: int,
    rng: np.random.Generator,
) -> _Window:
    proposal = mixture.proposal(density.domain, [fit])
    candidates = proposal.sample(rng, _CHAINS * steps * mix.candidates)
    found = density(candidates)
    chains = zip(
        starts,
        values,
        np.split(candidates, _CHAINS),
        np.split(found, _CHAINS),
        rng.spawn(_CHAINS),
        strict=True,
    )
    walkers = [
        Walker(proposal, mix, x, value, steps * i, own, points, heights, steps, 1)
        for i, (x, value, points, heights, own) in enumerate(chains)
    ]
    run_together(walkers, density.inside, density.width, moves.MOST_AHEAD)
    burn_in = min(steps // 4, math.ceil(moves.calls_a_draw(fit.rates)) + 1)
    points, log_density, log_weights = (
        np.array([getattr(one, name)[burn_in:] for one in walkers])
        for name in ("draws", "log_density", "log_weights")
    )
    calls = len(candidates) + sum(one.costs[0].sum() for one in walkers)
    return _Window(walkers, points, log_density, log_weights, calls)


def _least_ess(fit: Fit, density: Evaluator, window: _Window) -> float:
    """The least ESS of the log density and of the whitened draws, which hide no slow direction."""
    student = max(fit.students, key=lambda one: one.log_share)
    x = window.points.reshape(-1, window.points.shape[2])
    u = CompiledTransform(density.domain, fit.transform).to_u(x)[0]
    z = np.arcsinh((u - student.centre) @ student.inverse).T.reshape(-1, *window.points.shape[:2])
    found = [mean_error(one) for one in [*z, window.log_density]]
    return max(1.0, min((ess for error, ess in found if error > 0), default=1.0))
