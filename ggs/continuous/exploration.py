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
from ggs.continuous.mixture import Fit, Rates
from ggs.results.diagnostics import mean_error

#: By how much a log density must exceed the fits' envelope for them not to explain it.
SLACK = 1.0
_CHAINS = 8  # enough to fill a pool with the points of their slices, and few enough to burn in
_MIN_STEPS = 16  # in a window
# Each pair is so many, and so many more for each coordinate.
_FIRST_CALLS = 240, 40  # of a window
_WANTED_ESS = 120, 10  # of the last window, for a mode that holds all the mass
_LEAST_EFFORT = 0.3  # the share of that ESS for a light mode
_GROWTH = 0.5  # a window, over all the calls before it
_POOLED = 0.7  # the share of the calls, the latest, whose draws a fit is made from
_MOSTLY = 0.3  # the share of the mass from which a fit is tuned until it can be trusted
_RISING = 0.3  # in log mass: a light fit that still grows by this much may become a heavy one
# A fit to few draws is too narrow, and then draws few from beyond itself. So it is tried wider, by
# this over the root of the dimension, and with at most these degrees of freedom.
_WIDER, _HEAVIER = 0.6, 8
_RUN_ESS = 1000  # tuning stops once a window would cost more than these effective draws could save


class Budget(NamedTuple):
    """What one mode's tuning may spend."""

    calls: float
    steps: float  # of each chain


class _Window(NamedTuple):
    walkers: list[Walker]
    points: Vector  # (chain, draw, d), less the burn-in
    log_density: Vector
    log_weights: Vector
    steps: int
    calls: float


def explore(
    density: Evaluator,
    fit: Fit,
    others: Sequence[Fit],
    rest: float,
    budget: Budget,
    rng: np.random.Generator,
) -> Fit:
    """The fit, tuned to the mass about it that ``others`` do not explain.

    Its effort goes by its share of the mass, beside the log mass ``rest``.
    """
    density, size = _share_of(fit, density, others), len(fit.peak.point)
    starts = np.resize(fit.draws, (_CHAINS, size))
    values = density(starts)
    if not (usable := np.flatnonzero(values > -np.inf)).size:
        return replace(fit, log_mass=-math.inf)
    starts, values = (one[np.resize(usable, _CHAINS)] for one in (starts, values))
    windows: list[_Window] = []
    spent, steps, trusted = 0.0, budget.steps, fit.rates.correlation_time <= moves.GOOD_FIT
    while steps >= _MIN_STEPS and spent <= budget.calls:
        calls = max(np.dot(_FIRST_CALLS, [1, size]), _GROWTH * spent)
        tried = fit if trusted else _wider(fit)
        window = _run(density, tried, starts, values, calls, steps, rng)
        starts, values = window.points[:, -1], window.log_density[:, -1]
        spent, steps = spent + window.calls, steps - window.steps
        windows.append(window)
        seen, fit, ess = _refit(tried, density, windows)

        share = math.exp(fit.log_mass - np.logaddexp(fit.log_mass, rest))
        wanted = np.dot(_WANTED_ESS, [1, size]) * max(math.sqrt(share), _LEAST_EFFORT)
        trusted = ess >= wanted
        if trusted and spent > _RUN_ESS * share * (moves.calls_a_draw(fit.rates) - 1):
            break
        # A light part of the mass is not worth knowing well, unless it may yet prove heavy.
        worth = 2 * _RUN_ESS * share**2 * moves.calls_a_draw(seen)
        if share < _MOSTLY and spent > worth and fit.log_mass < tried.log_mass + _RISING:
            break
    return fit


def _refit(tried: Fit, density: Evaluator, windows: list[_Window]) -> tuple[Rates, Fit, float]:
    """The rates that the last window showed, the fit to the latest windows, and their ESS."""
    domain, last = density.domain, windows[-1]
    size, later = last.points.shape[2], np.cumsum([0, *(one.calls for one in windows[::-1])])
    kept = windows[-np.searchsorted(later, _POOLED * later[-1]) :]
    points = np.concatenate([one.points for one in kept], axis=1)
    log_density = np.concatenate([one.log_density for one in kept], axis=1)
    ess = _least_ess(tried, density, points, log_density)
    seen = replace(
        tried,
        log_mass=bridge(last.log_weights, ess * min(last.steps / points.shape[1], 1))[0],
        rates=moves.local_rates(last.walkers, tried.rates, len(tried.students)),
    )
    seen = fitting.measured(seen, domain, last.points.reshape(-1, size), last.log_density.ravel())
    points, log_density = points.reshape(-1, size), log_density.ravel()
    fit = fitting.refit(seen, domain, points, log_density)
    # Draws flatter their own fit, by about a factor of e for each number fitted to each draw.
    flattery = math.exp(min(len(fit.students) * size * (size + 3) / 2 / ess, 2))
    time = np.clip(
        seen.rates.correlation_time, *fit.rates.correlation_time * np.array([1, flattery])
    )
    return seen.rates, replace(fit, rates=replace(fit.rates, correlation_time=float(time))), ess


def _wider(fit: Fit) -> Fit:
    """The fit for the next window, when its draws were too few to show what it misses."""
    factor = 1 + _WIDER / math.sqrt(len(fit.peak.point) + 2)
    students = [replace(one.scaled(factor), dof=min(one.dof, _HEAVIER)) for one in fit.students]
    return replace(fit, students=students)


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
    starts: Vector,
    values: Vector,
    calls: float,
    most_steps: float,
    rng: np.random.Generator,
) -> _Window:
    """A window of about so many calls."""
    mix = moves.choose([fit], tuning=True)
    calls_a_step = _CHAINS * (mix.candidates + mix.local * fit.rates.cost)
    steps = int(np.clip(calls / calls_a_step, _MIN_STEPS, most_steps))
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
    return _Window(walkers, points, log_density, log_weights, steps, calls)


def _least_ess(fit: Fit, density: Evaluator, points: Vector, log_density: Vector) -> float:
    """The least ESS of the log density and of the whitened draws, which hide no slow direction."""
    student, transform = fit.heaviest, CompiledTransform(density.domain, fit.transform)
    u = transform.to_u(points.reshape(-1, points.shape[2]))[0]
    z = np.arcsinh((u - student.centre) @ student.inverse).T.reshape(-1, *log_density.shape)
    found = [mean_error(one) for one in [*z, log_density]]
    return max(1.0, min((ess for error, ess in found if error > 0), default=1.0))
