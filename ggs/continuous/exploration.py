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
_LEAST_TRUST = 0.4  # the share of it that will do for a fit that proved good on fresh draws
_GROWTH = 0.5  # a window, over all the calls before it
_POOLED = 0.7  # the share of the calls, the latest, whose draws a fit is made from
_MOSTLY = 0.3  # the share of the mass from which a fit is tuned until it can be trusted
_RISING = 0.3  # in log mass: a light fit that still grows by this much may become a heavy one
# A fit to few draws is too narrow, and then draws few from beyond itself. So it is tried wider, by
# this over the root of the dimension, and with at most these degrees of freedom.
_WIDER, _HEAVIER = 0.6, 8
_LITTLE_GAIN = 0.75  # a ratio of correlation times that is not worth another window
_LEVEL_PATIENCE = 3  # then tuning stops once it has cost the run's calls over this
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
    calls: float


def explore(
    density: Evaluator,
    fit: Fit,
    others: Sequence[Fit],
    rest: float,
    budget: Budget,
    rng: np.random.Generator,
) -> Fit:
    """The fit, tuned to the mass about it that ``others`` do not explain."""
    domain, size = density.domain, len(fit.peak.point)
    masked = _share_of(fit, density, others)
    starts = np.resize(fit.draws, (_CHAINS, size))
    values = masked(starts)
    if not (usable := np.flatnonzero(values > -np.inf)).size:
        return replace(fit, log_mass=-math.inf)
    starts, values = (one[np.resize(usable, _CHAINS)] for one in (starts, values))
    first_calls = float(np.dot(_FIRST_CALLS, [1, size]))
    tried = _wider(fit) if fit.rates.correlation_time > moves.GOOD_FIT else fit
    windows: list[_Window] = []
    spent, made, last_claim = 0.0, 0, math.inf
    while budget.steps - made >= _MIN_STEPS:
        mix = moves.choose([tried], tuning=True)
        calls = max(first_calls, _GROWTH * sum(one.calls for one in windows))
        steps = calls / _CHAINS / (mix.candidates + mix.local * tried.rates.cost)
        steps = int(min(max(steps, _MIN_STEPS), budget.steps - made))
        window = _run(masked, tried, mix, starts, values, steps, rng)
        starts, values = window.points[:, -1], window.log_density[:, -1]
        spent, made = spent + window.calls, made + steps
        early, late = (half.mean() for half in np.array_split(window.log_density, 2, axis=1))
        # On the way to the typical set, old draws mislead, and each new fit helps more than a
        # longer look does.
        transient = abs(late - early) > 2 + math.sqrt(size)
        windows = [window] if transient else [*windows, window]
        points, log_density = _pooled(windows)
        ess = _least_ess(tried, density, points, log_density)
        rates = moves.local_rates(window.walkers, tried.rates, len(tried.students))
        log_mass = bridge(window.log_weights, ess * steps / max(points.shape[1], steps))[0]
        rising = log_mass > tried.log_mass + _RISING
        old = replace(tried, log_mass=log_mass, rates=rates)
        old = fitting.measured(
            old, domain, window.points.reshape(-1, size), window.log_density.ravel()
        )
        fit = fitting.refit(
            old, domain, points.reshape(-1, size), log_density.ravel(), None if transient else rng
        )
        # Draws flatter their own fit, by about a factor of e for each number fitted to each draw.
        before, claimed = old.rates.correlation_time, fit.rates.correlation_time
        flattery = math.exp(min(len(fit.students) * size * (size + 3) / 2 / ess, 2))
        after = max(claimed, min(before, claimed * flattery))
        fit = replace(fit, rates=replace(fit.rates, correlation_time=after))

        share = math.exp(log_mass - np.logaddexp(log_mass, rest))
        wanted = np.dot(_WANTED_ESS, [1, size]) * max(math.sqrt(share), _LEAST_EFFORT)
        trusted = not transient and ess >= wanted * np.clip(
            before / moves.GOOD_FIT, _LEAST_TRUST, 1
        )
        saving = _RUN_ESS * share * (moves.calls_a_draw(fit.rates) - 1)
        level, last_claim = claimed > _LITTLE_GAIN * min(before, last_claim), claimed
        if trusted and saving < spent * (_LEVEL_PATIENCE if level else 1):
            return fit if claimed < before else old
        # A light part of the mass is not worth knowing well, unless it may yet prove heavy.
        worth = 2 * _RUN_ESS * share**2 * moves.calls_a_draw(old.rates)
        if spent > budget.calls or (
            share < _MOSTLY and spent > worth and not (rising or transient)
        ):
            break
        tried = fit if trusted else _wider(fit)
    return fit


def _pooled(windows: list[_Window]) -> tuple[Vector, Vector]:
    """The (chain, draw) points and log densities of the latest windows."""
    later = np.cumsum([0, *(one.calls for one in windows[::-1])])
    kept = windows[-np.searchsorted(later, _POOLED * later[-1]) :]
    points, log_density = zip(*((one.points, one.log_density) for one in kept), strict=True)
    return np.concatenate(points, axis=1), np.concatenate(log_density, axis=1)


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


def _least_ess(fit: Fit, density: Evaluator, points: Vector, log_density: Vector) -> float:
    """The least ESS of the log density and of the whitened draws, which hide no slow direction."""
    student, transform = fit.heaviest, CompiledTransform(density.domain, fit.transform)
    u = transform.to_u(points.reshape(-1, points.shape[2]))[0]
    z = np.arcsinh((u - student.centre) @ student.inverse).T.reshape(-1, *log_density.shape)
    found = [mean_error(one) for one in [*z, log_density]]
    return max(1.0, min((ess for error, ess in found if error > 0), default=1.0))
