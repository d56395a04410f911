"""The schedule of the warm-up: what is done after each window, and when it ends."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ggs._arrays import Vector
from ggs.components import mixture, moves, optimize, structure
from ggs.components.counts import CountSearch
from ggs.components.joint import with_modes
from ggs.components.model import ComponentModel
from ggs.components.search import RowSearch
from ggs.components.state import ComponentState, Mode, Search, Tallies, Tuning
from ggs.components.tuning import Window, learn_archive, learn_mixtures, learn_scales
from ggs.run.kernel import Warmup

_WINDOW = 96  # steps; it is the moves in a step that double
_SHORTEST = 24  # steps, of a window that is learned from
_FIRST_MOVES, _MAX_MOVES = 6, 1536  # eight doublings
_MIN_WINDOWS, _MAX_WINDOWS = 5, 12
_CROWDED_WINDOW, _CROWD = 2, 16  # which window, and its extra components
_PUSH = 30  # nats for each of those: more than one costs under a wide prior
_SEARCH_WINDOW = 4  # by its end the chains have found what is easy, and shed the crowd
_BIRTHS_WORK = 0.01  # the part of births and deaths that is accepted, for them to cross a range
_FIRST_SCALE = 0.5  # about the usual step of a slice under the prior
_ABOUT_AS_SLOW = 0.5  # the ratio of two autocorrelation times that a window cannot tell apart
_SETTLED_RHAT = 1.1  # loose, as a window is short
_DRAW_TIME = 2.5  # the autocorrelation time at which kept draws are aimed


def first_tuning(model: ComponentModel) -> Tuning:
    """Proposals from the priors, and about equal effort for every move."""
    d, m, usable = model.layout.d, model.layout.m, moves.usable(model)
    weights = moves.weights(np.zeros((3, len(usable))), usable, count_is_slowest=False)
    scales = np.full(m + d, _FIRST_SCALE)
    return Tuning(_FIRST_MOVES, weights, scales, mixture.only_prior(m), mixture.only_prior(d))


def crowded(count_prior: Vector, tuning: Tuning) -> tuple[Vector, Tuning]:
    """A prior that forces the count up to the tuning's ``crowd``, and the moves that suit it.

    Some components help only together, as the two ends of a short segment do, and no path of
    single births leads to them. Spare components slide into such places along their axes, which
    get half of the moves, and stay when the rest go.
    """
    push = _PUSH * np.minimum(np.arange(len(count_prior)), tuning.crowd)
    along_axes = np.arange(len(tuning.weights)) == moves.Kind.AXIS
    return count_prior + push, replace(tuning, weights=tuning.weights + along_axes)


def tune(
    model: ComponentModel, states: list[ComponentState], tuning: Tuning, warmup: Warmup
) -> tuple[Tuning, int]:
    """The tuning for the next window and its steps, or for the kept draws and 0."""
    left = math.inf if warmup.limit is None else warmup.limit - warmup.steps
    done = False
    if not tuning.warming:  # the kept draws disagreed
        search = replace(tuning.search, median_log_density=-math.inf)
        tuning = replace(tuning, warming=True, search=search, restarts=tuning.restarts + 1)
    elif not warmup.last and left and model.layout.m > 1:
        for state in states:  # or components would pile up to mend the shared parameters' misfit
            top = optimize.summit_of_state(model, state.z, 0, warmup.calls)
            optimize.move_to(top, state, model, warmup.calls)
    elif tuning.crowd:
        tuning = replace(tuning, crowd=0)
    elif warmup.last and len(warmup.last[0]["count"]) >= _SHORTEST:
        tuning, done = _after_window(model, states, tuning, warmup, left)
    # A fixed warm-up is cut into windows likewise, the last of which takes what is over.
    steps = (0 if done else _WINDOW) if warmup.limit is None else int(left)
    if not done and steps >= 2 * _WINDOW:
        steps = _WINDOW
    for state in states:
        state.tallies = Tallies.empty(len(tuning.weights), model.layout.m, model.layout.d)
    return tuning, steps


def _after_window(
    model: ComponentModel, states: list[ComponentState], tuning: Tuning, warmup: Warmup, left: float
) -> tuple[Tuning, bool]:
    if warmup.windows >= _MIN_WINDOWS:
        for state in states:
            model.check_proper(state.z, state.x)
    window = Window(warmup.last)
    learned, rhat = _learn(model, window, states, tuning, warmup)
    log_density, search = window.series["log_density"], tuning.search
    medians = np.median(log_density, axis=1)
    best = int(medians.argmax())
    # A rise that a chain's own fluctuation does not explain: a nat more than a standard deviation.
    rise = 1 + float(np.ptp(np.quantile(log_density[best], [0.16, 0.84]))) / 2

    due = left > 0 and (warmup.windows >= _SEARCH_WINDOW or left < 2 * _WINDOW)
    new = medians[best] > search.median_log_density + rise
    if searching := due and new:
        modes = _search(model, window, states, best, learned, warmup)
        search = Search(modes, search.rounds + 1, float(medians[best]))
    if due or not left:
        learned = with_modes(replace(learned, search=search), window, model.layout)

    steady = rhat < _SETTLED_RHAT and learned.median_log_density < tuning.median_log_density + rise
    done = not searching and warmup.windows >= (_MIN_WINDOWS if steady else _MAX_WINDOWS)
    if left and not done:
        slow = warmup.windows < _MIN_WINDOWS or learned.moves > tuning.moves
        learned = replace(learned, moves=min((1 + slow) * tuning.moves, _MAX_MOVES))
    if warmup.windows == _CROWDED_WINDOW and left >= 3 * _WINDOW:
        learned = replace(learned, crowd=int(window.counts.max()) + _CROWD)
    return learned, done


def _search(
    model: ComponentModel,
    window: Window,
    states: list[ComponentState],
    best: int,
    tuning: Tuning,
    warmup: Warmup,
) -> list[Mode]:
    """The modes about the ``best`` chain, and those of other counts, to which chains may move."""
    own = window.series["count"][best]
    search = RowSearch(model, states, best, tuning, warmup.calls, warmup.rng)
    modes = search.modes(few=bool(np.median(own) <= 1))
    if tuning.ordered or not np.ptp(own):
        births, _, tries = np.sum([one.tallies.moves[:, moves.Kind.BIRTH] for one in states], 0)
        counts = CountSearch(model, states, tuning.ordered, warmup.calls, warmup.rng)
        modes += counts.modes(births_work=births > _BIRTHS_WORK * tries)
        counts.move_chains(visited=set(window.counts.tolist()))
    return modes


def _learn(
    model: ComponentModel,
    window: Window,
    states: list[ComponentState],
    tuning: Tuning,
    warmup: Warmup,
) -> tuple[Tuning, float]:
    """The tuning that kept draws would have after this window, and its worst R-hat."""
    scales = learn_scales(states, tuning.scales)
    ordered = tuning.ordered or structure.order_matters(model, states, warmup.calls, warmup.rng)
    nuclei = tuning.nuclei
    if nuclei < 0:
        nuclei = structure.nuclei_column(model, states, warmup.calls)
    rhat, times = window.mixing()
    slowest = max(times.values())
    count_is_slowest = times["count"] > _ABOUT_AS_SLOW * slowest
    tallies = np.sum([state.tallies.moves for state in states], axis=0)
    wanted = tuning.moves * slowest / _DRAW_TIME
    shared_mixture, component_mixture = learn_mixtures(window, states, scales)
    return replace(
        tuning,
        moves=int(np.clip(wanted, _FIRST_MOVES, _MAX_MOVES)),
        weights=moves.weights(tallies, moves.usable(model, nuclei >= 0), count_is_slowest),
        scales=scales,
        shared_mixture=shared_mixture,
        component_mixture=component_mixture,
        archive=learn_archive(window, ordered),
        nuclei=nuclei,
        ordered=ordered,
        median_log_density=float(np.median(window.series["log_density"])),
    ), rhat
