"""The chain over any number of components, as the runner sees it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ggs.components import mixture, moves
from ggs.components._position import Position
from ggs.components.model import ComponentModel
from ggs.components.state import ComponentState, Tallies, Tuning
from ggs.components.trace import ComponentTrace
from ggs.components.tuning import (
    Window,
    crowded,
    learn_archive,
    learn_mixtures,
    learn_scales,
    rescue_stragglers,
)
from ggs.model._maps import Priors
from ggs.results.trace import Columns, Estimate, Trace
from ggs.run.kernel import MIXING, Criterion, Kernel, Warmup

_WINDOW = 96  # steps; it is the moves in a step that double
_EXPLORING = 4  # the first part in so many of a window explores
_FIRST_MOVES, _MAX_MOVES = 6, 1536  # eight doublings
_MIN_WINDOWS, _MAX_WINDOWS = 5, 12
_CROWDED_WINDOW, _CROWD = 2, 16  # which window, and its extra components
_FIRST_SCALE = 0.5  # about the usual step of a slice under the prior
_JUMP_SHARES = 0.3, 0.7  # the range of the jumps' part of the evaluations
_SETTLED_RHAT = 1.1  # loose, as a window is short
_DRAW_TIME = 2.5  # the autocorrelation time at which kept draws are aimed
# An ESS of 1,000 leaves each P(count) uncertain by about 0.01, so a cheap run goes on to this.
_COUNT_ERROR = 0.006
_COMMON = 0.05  # a count less probable than this has a smaller error
_CHEAP, _LEAST_DRAW_COST = 400_000, 20  # evaluations: a few seconds of a Python likelihood


class ComponentKernel(Kernel[ComponentState, Tuning]):
    """See `sample_components`.

    With ``precise_counts`` a cheap run goes on until each count's probability is precise.
    ``max_s=False`` takes the plain R-step, for comparison.
    """

    state_type, tuning_type, trace_type = ComponentState, Tuning, ComponentTrace
    may_stand_still = True  # the data may rule out every component, and leave nothing to vary
    draws_per_ess = 50

    def __init__(
        self, model: ComponentModel, precise_counts: bool = False, max_s: bool = True
    ) -> None:
        self.model, self.precise_counts, self.max_s = model, precise_counts, max_s
        self.compiled = model.density.compiled
        self.usable = moves.usable(model)

    def _no_tallies(self) -> Tallies:
        return Tallies.empty(len(self.usable), self.model.layout.m, self.model.layout.d)

    def start(self, x0: Any, rng: np.random.Generator) -> ComponentState:
        model, target = self.model, self.model.target()
        z, x, value = model.start(x0, target, rng)
        count = model.layout.count(z)
        return ComponentState(
            count=count,
            z=z,
            x=x,
            log_likelihood=value,
            log_density=value + float(model.count_prior[count]),
            evaluations=target.evaluations,
            upward=np.ones(len(self.usable), np.int64),
            tallies=self._no_tallies(),
            count_prior=model.count_prior[: count + 1].copy(),
        )

    def first_tuning(self, states: list[ComponentState]) -> Tuning:
        d, m = self.model.layout.d, self.model.layout.m
        weights = moves.weights(states[0].tallies.moves, self.usable, _JUMP_SHARES[0])
        scales = np.full(m + d, _FIRST_SCALE)
        return Tuning(_FIRST_MOVES, weights, scales, mixture.only_prior(m), mixture.only_prior(d))

    def advance(
        self, state: ComponentState, tuning: Tuning, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        model, target, prior = self.model, self.model.target(), self.model.count_prior
        if tuning.crowd:
            prior, thin = crowded(prior, tuning.crowd), 2 * thin
        priors = Priors(model.tables)
        here = Position(target, model.layout, priors, prior, tuning.scales, self.max_s)
        here.put(state.z, state.x, state.log_likelihood)
        chain = moves.build(here, state, tuning)
        chain.to_explore = state.to_explore
        counts, values, (shared, rows, sums), scores = chain.run(rng, draws, thin)
        log_density = values + model.count_prior[counts]

        state.z, state.x = here.get()
        state.count, state.to_explore = here.k, chain.to_explore
        state.log_likelihood, state.log_density = here.value, float(log_density[-1])
        state.evaluations += target.evaluations
        state.count_prior = model.count_prior[: max(len(state.count_prior), counts.max() + 1)]
        columns = {
            "log_density": log_density,
            "draws": shared,
            "count": counts,
            **{name: sums[:, c].copy() for c, name in enumerate(model.sums)},
            "_components": rows,
        }
        if tuning.warming:
            return columns | {"_shared_scores": scores[0], "_scores": scores[1]}
        return model.shown(columns)

    def tune(
        self, states: list[ComponentState], tuning: Tuning, warmup: Warmup
    ) -> tuple[Tuning, int]:
        left = math.inf if warmup.limit is None else warmup.limit - warmup.steps
        done = False
        if tuning.crowd:
            tuning = replace(tuning, crowd=0)
        elif warmup.last and len(warmup.last[0]["count"]) >= _WINDOW // _EXPLORING:
            if warmup.windows >= _MIN_WINDOWS:
                self._check_proper(states)
            window, longer = Window(warmup.last), min(2 * tuning.moves, _MAX_MOVES)
            tuning, settled = self._learn(window, states, tuning)
            done = (settled and warmup.windows >= _MIN_WINDOWS) or warmup.windows >= _MAX_WINDOWS
            if left and not done:
                tuning = replace(tuning, moves=longer)
            if warmup.windows == _CROWDED_WINDOW and left >= 3 * _WINDOW:
                tuning = replace(tuning, crowd=int(window.counts.max()) + _CROWD)
        # A fixed warm-up is cut into windows likewise, the last of which takes what is over.
        steps = (0 if done else _WINDOW) if warmup.limit is None else int(left)
        if not done and steps >= 2 * _WINDOW:
            steps = _WINDOW
        for state in states:
            state.tallies = self._no_tallies()
            state.to_explore = tuning.moves * min(steps, _WINDOW) // _EXPLORING
        return tuning, steps

    def _learn(
        self, window: Window, states: list[ComponentState], tuning: Tuning
    ) -> tuple[Tuning, bool]:
        """The tuning for kept draws after this window, and whether the chains have settled."""
        scales = learn_scales(states, tuning.scales)
        ordered = tuning.ordered or any(map(self._order_matters, states))
        rhat, count_time, other_time = window.mixing()
        jump_share = float(np.clip(count_time / (count_time + other_time), *_JUMP_SHARES))
        tallies = np.sum([state.tallies.moves for state in states], axis=0)
        lower, median, upper = np.quantile(window.series["log_density"], [0.16, 0.5, 0.84]).tolist()
        wanted = tuning.moves * max(count_time, other_time) / _DRAW_TIME
        learned = Tuning(
            int(np.clip(wanted, _FIRST_MOVES, _MAX_MOVES)),
            moves.weights(tallies, self.usable, jump_share),
            scales,
            *learn_mixtures(window, states, scales),
            archive=learn_archive(window, ordered),
            ordered=ordered,
            median_log_density=median,
        )
        rescue_stragglers(window, states, scales)
        rising = not median - tuning.median_log_density < 1 + (upper - lower) / 2
        return learned, rhat < _SETTLED_RHAT and not rising

    def _order_matters(self, state: ComponentState) -> bool:
        """Whether the likelihood changes when the rows are rotated. Only speed depends on it."""
        if state.count < 2:
            return False
        x, layout = state.x, self.model.layout
        value = self.model.target()(np.r_[x[: layout.m], np.roll(x[layout.m :], layout.d)])
        state.evaluations += 1
        return not math.isclose(value, state.log_likelihood, rel_tol=1e-7, abs_tol=1e-4)

    def _check_proper(self, states: list[ComponentState]) -> None:
        for state in states:
            self.model.check_proper(state.z, state.x)

    def freeze(self, states: list[ComponentState], tuning: Tuning) -> Tuning:
        for state in states:
            state.to_explore = 0
        return replace(tuning, warming=False)

    def criteria(self) -> list[Criterion]:
        precise = [Criterion("P(count)", _imprecise_counts, decisive=False)]
        return [Criterion("proper", self._improper), MIXING, *precise * self.precise_counts]

    def _improper(self, trace: Trace, ess: float) -> dict[str, float]:
        self._check_proper(trace.states)  # more draws would not help, so it raises
        return {}

    def labels(self, state: ComponentState) -> Sequence[str] | None:
        return self.model.shared_names

    def periods(self, state: ComponentState) -> dict[str, tuple[float, float]]:
        return self.model.shared.parameters.periods()

    def settings(self) -> dict[str, Any]:
        model = self.model
        priors = [one.parameters.fingerprint() for one in (model.shared, model.row)]
        return {
            "names": [model.component_names, model.shared_names],
            "set of priors": [model.count_prior.astype("f4"), priors],
        }

    def evaluate(self, state: ComponentState) -> float | None:
        if not self.model.has_priors_of(state.z, state.x, state.count_prior):
            return math.nan
        return self.model.target()(state.x) + float(self.model.count_prior[state.count])


def _imprecise_counts(trace: Trace, ess: float) -> dict[str, float]:
    counts = trace["count"]
    if max(trace.evaluations, _LEAST_DRAW_COST * counts.size) > _CHEAP:
        return {}
    common = np.flatnonzero(np.bincount(counts.ravel()) > _COMMON * counts.size)
    error = max((Estimate.of(counts == count).mcse for count in common), default=0)
    return {"P(count)": (error / _COUNT_ERROR) ** 2} if error > _COUNT_ERROR else {}
