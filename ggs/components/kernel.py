"""The chain over any number of components, as the runner sees it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs._records import copied
from ggs.components import evidence, moves, undefined
from ggs.components._position import Position
from ggs.components.model import ComponentModel
from ggs.components.state import ComponentState, Tallies, Tuning
from ggs.components.trace import ComponentTrace
from ggs.components.warmup import crowded, first_tuning, tune
from ggs.errors import ConvergenceError
from ggs.model._maps import Priors
from ggs.results.trace import Columns, Estimate, Trace
from ggs.run.kernel import MIXING, Criterion, Kernel, Warmup
from ggs.run.options import RunOptions
from ggs.run.runner import run

_DISAGREEMENT = 1.2  # an R-hat of kept draws that shows a mode that the warm-up did not
_MAX_RESTARTS = 3
_ENOUGH_VISITS = 100  # of a count, for its draws and the run's tuning to serve for its evidence
_FIXED_COUNT_ESS = 200  # of a run that only supplies starts and tuning
_LEAST_BRIDGED = 5  # draws on which an evidence rests: with fewer its error is not known
_RESIZINGS = 200  # tries at a possible state of another count, near a draw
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
    draws_per_ess = 100  # spare components on the peaks of noise have needed a fifth of this

    def __init__(
        self, model: ComponentModel, precise_counts: bool = False, max_s: bool = True
    ) -> None:
        self.model, self.precise_counts, self.max_s = model, precise_counts, max_s
        self.compiled = model.density.compiled

    def start(self, x0: Any, rng: np.random.Generator) -> ComponentState:
        model, target = self.model, self.model.target()
        z, x, value = model.start(x0, target, rng)
        count, kinds = model.layout.count(z), len(moves.usable(model))
        return ComponentState(
            count=count,
            z=z,
            x=x,
            log_likelihood=value,
            log_density=value + float(model.count_prior[count]),
            evaluations=target.evaluations,
            upward=np.ones(kinds, np.int64),
            tallies=Tallies.empty(kinds, model.layout.m, model.layout.d),
            count_prior=model.count_prior[: count + 1].copy(),
        )

    def first_tuning(self, states: list[ComponentState]) -> Tuning:
        return first_tuning(self.model)

    def advance(
        self, state: ComponentState, tuning: Tuning, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        model, target, prior = self.model, self.model.target(), self.model.count_prior
        if tuning.crowd:
            prior, tuning = crowded(prior, tuning)
        priors = Priors(model.tables)
        here = Position(target, model.layout, priors, prior, tuning.scales, self.max_s)
        here.put(state.z, state.x, state.log_likelihood)
        chain = moves.build(model, here, state, tuning)
        counts, values, (shared, rows, sums), scores = chain.run(rng, draws, thin)
        log_density = values + model.count_prior[counts]

        state.z, state.x = here.get()
        state.count, state.log_likelihood = here.k, here.value
        state.log_density = float(log_density[-1])
        state.evaluations += target.evaluations
        state.count_prior = model.count_prior[: max(len(state.count_prior), counts.max() + 1)]
        columns = {
            "log_density": log_density,
            "draws": shared,
            "count": counts,
            **{name: sums[:, c].copy() for c, name in enumerate(model.sums)},
            "_components": rows,
        }
        undefined.count(model, state.undefined, here.undefined)
        if tuning.warming:
            return columns | {"_shared_scores": scores[0], "_scores": scores[1]}
        if here.undefined:
            undefined.check_far(model, here.undefined)
        return model.shown(columns)

    def batch(self, points: Vector) -> Vector:
        return self.model.target().rows(np.ascontiguousarray(points))[:, None]

    def tune(
        self, states: list[ComponentState], tuning: Tuning, warmup: Warmup
    ) -> tuple[Tuning, int]:
        return tune(self.model, states, tuning, warmup)

    def freeze(self, states: list[ComponentState], tuning: Tuning) -> Tuning:
        return replace(tuning, warming=False)

    def restarts(self, trace: Trace) -> bool:
        apart = any(one.rhat > _DISAGREEMENT for one in trace.diagnostics().values())
        return apart and trace.tuning.restarts < _MAX_RESTARTS

    def criteria(self) -> list[Criterion]:
        precise = [Criterion("P(count)", _imprecise_counts, decisive=False)]
        return [Criterion("proper", self._improper), MIXING, *precise * self.precise_counts]

    def _improper(self, trace: Trace, ess: float) -> dict[str, float]:
        for state in trace.states:  # more draws would not help, so it raises
            self.model.check_proper(state.z, state.x)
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

    def log_evidence(
        self, trace: ComponentTrace, count: int, rng: np.random.Generator
    ) -> tuple[Estimate, int]:
        """The log of the likelihood's mean under the priors at one count, and the calls taken."""
        if not self.model.allows(count):
            raise ValueError(f"the count's prior rules out {count} components")
        fixed, calls = self.model.fixed_at(count), 0
        if not (fixed.layout.m or count):
            return Estimate(fixed.target()(np.empty(0)), 0.0, math.inf), 1
        source = trace
        if np.count_nonzero(trace.count == count) < _ENOUGH_VISITS:
            source, calls = self._run_at(fixed, trace, count, rng)
        starts = self._draws_near(source, count, evidence.CHAINS, rng)
        descent = evidence.Descent(fixed, source.tuning, copied(source.states[0]), starts, rng)
        if (found := descent.log_evidence()).ess < _LEAST_BRIDGED:
            error = ConvergenceError(
                f"the evidence for {count} components cannot be measured: the likelihood is zero "
                "at nearly every point of a mixture fitted to their posterior"
            )
            error.trace = trace
            raise error
        return found, calls + descent.target.evaluations

    def _draws_near(
        self, trace: ComponentTrace, count: int, n: int, rng: np.random.Generator
    ) -> Vector:
        """The scores of n draws that have the nearest count visited."""
        nearest = int(trace.count.flat[np.abs(trace.count - count).argmin()])
        rows, shared = trace.given_count(nearest), trace.shared[trace.count == nearest]
        chosen = rng.choice(len(rows), n, replace=len(rows) < n)
        return np.array([self.model.scores((rows[i], shared[i])) for i in chosen])

    def _run_at(
        self, fixed: ComponentModel, trace: ComponentTrace, count: int, rng: np.random.Generator
    ) -> tuple[ComponentTrace, int]:
        """A run at a count that the chains seldom had, from draws with rows added or dropped."""
        target, starts = fixed.target(), []
        for z in self._draws_near(trace, count, len(trace.states), rng):
            tries = np.array([fixed.layout.resized(z, count, rng) for _ in range(_RESIZINGS)])
            values = np.nan_to_num(target.rows(points := fixed.values(tries)), nan=-np.inf)
            best = tuple(fixed.point(points[values.argmax()]).values())
            starts.append(best if values.max() > np.finfo(float).min else None)
        options: RunOptions = {"ess": _FIXED_COUNT_ESS, "chains": len(starts), "rng": rng}
        found = run(ComponentKernel(fixed), None, options, starts)
        assert isinstance(found, ComponentTrace)
        return found, target.evaluations + found.evaluations


def _imprecise_counts(trace: Trace, ess: float) -> dict[str, float]:
    counts = trace["count"]
    if max(trace.evaluations, _LEAST_DRAW_COST * counts.size) > _CHEAP:
        return {}
    common = np.flatnonzero(np.bincount(counts.ravel()) > _COMMON * counts.size)
    error = max((Estimate.of(counts == count).mcse for count in common), default=0)
    return {"P(count)": (error / _COUNT_ERROR) ** 2} if error > _COUNT_ERROR else {}
