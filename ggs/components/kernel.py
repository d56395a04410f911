"""The chain over any number of components, as the runner sees it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs._records import copied
from ggs.components import mixture, tuning
from ggs.components._jumps import Chain
from ggs.components._within import Move
from ggs.components.trace import ComponentTrace
from ggs.errors import density_error
from ggs.model._maps import Priors
from ggs.model.density import Density, Layout, check_start
from ggs.model.priors import count_table, parameter_table
from ggs.results.trace import Columns, Estimate, Trace
from ggs.run.kernel import Kernel, State, Warmup

MAX_COMPONENT_PARAMETERS = 50
MAX_SHARED_PARAMETERS = 500

_START_ATTEMPTS = 2000
_WINDOW = 96  # steps; it is the moves in a step that double
_FIRST_MOVES, _MAX_MOVES = 6, 1536
_MIN_WINDOWS, _MAX_WINDOWS = 5, 12
_TURNOVER = 128  # rows
_CROWDED_WINDOW, _CROWD = 2, 16  # which window, and its extra components
# An ESS of 1,000 leaves each P(count) uncertain by about 0.01, so a cheap run goes on to this.
_COUNT_ERROR = 0.006
_CHEAP = 400_000  # evaluations


@dataclass(frozen=True)
class Rows(Layout):
    """The flat vector is ``m`` shared parameters and then rows of ``d``."""

    d: int
    m: int

    def bind(self, function: Callable[..., Any]) -> Callable[[Vector], Any]:
        d, m = self.d, self.m
        return lambda x: function(x[m:].reshape(-1, d), x[:m])

    def point(self, x: Vector) -> Any:
        components = x[self.m :].reshape(-1, self.d)
        return {"components": components.tolist(), "shared": x[: self.m].tolist()}


def _names(what: str, priors: Any, least: int, most: int) -> list[str]:
    if not isinstance(priors, Mapping) or not all(isinstance(name, str) for name in priors):
        raise TypeError(
            f"{what} must map names to SciPy distributions, as in {{'x': scipy.stats.norm(0, 1)}}"
        )
    if not least <= len(priors) <= most:
        raise ValueError(f"{what} must have {least} to {most} parameters, not {len(priors):,}")
    return list(priors)


class ComponentKernel(Kernel[State, None]):
    """See `sample_components`. ``max_s=False`` takes the plain R-step, for comparison."""

    trace_type = ComponentTrace
    may_stand_still = True  # the data may rule out every component, and leave nothing to vary
    draws_per_ess = 50
    #: Whether a cheap run goes on until each count's probability is precise.
    sharpen = False

    def __init__(
        self,
        log_likelihood: Any,
        component: Mapping[str, Any],
        count: Any,
        shared: Mapping[str, Any],
        max_s: bool = True,
    ) -> None:
        self.component_names = _names("component", component, 1, MAX_COMPONENT_PARAMETERS)
        self.shared_names = _names("shared", shared, 0, MAX_SHARED_PARAMETERS)
        self.sums = [f"sum({name})" for name in component]
        if taken := {"count", "log_density", *self.sums} & set(shared):
            raise ValueError(
                f"a shared parameter cannot be named {taken.pop()!r}: the trace uses it"
            )
        self.density = Density(log_likelihood)
        self.compiled, self.max_s = self.density.compiled, max_s
        self.layout = Rows(len(component), len(shared))
        self.count_prior = count_table(count)
        self.tables = [parameter_table(*item) for item in [*shared.items(), *component.items()]]
        d, m = len(component), len(shared)
        self.usable = np.ones(Move.SPLIT + 1 + d, bool)
        self.usable[Move.JOINT_SHARED] = m > 1
        self.usable[Move.SPLIT + 1 :] = [not table.discrete for table in self.tables[m:]]
        self.usable[Move.BIRTH :] &= np.isfinite(self.count_prior).sum() > 1

    def _parameters(self, count: int) -> Any:
        """Which prior each entry of a flat vector has."""
        d, m = self.layout.d, self.layout.m
        return np.r_[np.arange(m), np.tile(np.arange(m, m + d), count)]

    def _values(self, z: Vector, count: int) -> Vector:
        priors, parameters = Priors(self.tables), self._parameters(count)
        x = np.empty(len(z))
        for index in range(len(self.tables)):
            x[parameters == index] = priors.values(index, z[parameters == index])
        return x

    def _given_start(self, start: Any) -> tuple[int, Vector, Vector]:
        d, m = self.layout.d, self.layout.m
        try:
            components, shared = (np.asarray(part, float) for part in start)
            if shared.size != m or (components.size and components.shape[1:] != (d,)):
                raise ValueError
        except (TypeError, ValueError):
            raise ValueError(
                f"start must be a pair: components of shape (k, {d}) and {m} shared values"
            ) from None
        x, count = np.r_[shared.ravel(), components.ravel()], components.size // d
        if count + 1 >= len(self.count_prior) or self.count_prior[count] == -np.inf:
            raise density_error(
                "the count's prior rules out the start {point}", self.layout.point(x)
            )
        z = np.empty(len(x))
        for i, table in enumerate(self.tables[index] for index in self._parameters(count)):
            if table.discrete and math.isnan(table.lattice):
                z[i] = table.z[table.x == x[i]].mean() if x[i] in table.x else np.nan
            else:
                z[i] = np.interp(x[i] + table.discrete / 2, table.x, table.z)
        values = self._values(z, count)
        if not np.allclose(values, x, rtol=1e-9, atol=1e-100 + 1e-9 * (x == 0)):
            raise density_error("the start {point} is outside the priors", self.layout.point(x))
        return count, z, values

    def _drawn_start(self, rng: np.random.Generator, attempt: int) -> tuple[int, Vector, Vector]:
        # Few components at first: a needed one is found sooner than a tangle of extra ones goes.
        logs = self.count_prior[:-1]
        likely = np.flatnonzero(logs > logs.max() - (5 if attempt < 100 else 50))
        count = int(rng.choice(likely[: 3 + attempt // 20]))
        z = rng.standard_normal(self.layout.m + count * self.layout.d)
        return count, z, self._values(z, count)

    def start(self, x0: Any, rng: np.random.Generator) -> State:
        target = self.density.target(self.layout)
        for attempt in range(_START_ATTEMPTS):
            count, z, x = self._drawn_start(rng, attempt) if x0 is None else self._given_start(x0)
            if (value := target(x)) > -math.inf:
                break
            if x0 is not None:
                check_start(self.layout.point(x), value)
        else:
            raise density_error(
                f"the log likelihood is -inf at all of {_START_ATTEMPTS:,} draws from the priors, "
                "such as {point}; give an x0= where it is not",
                self.layout.point(x),
            )
        d, m, kinds = self.layout.d, self.layout.m, len(self.usable)
        return {
            "count": count,
            "z": z,  # the normal scores of x
            "x": x,
            "log_likelihood": value,
            "log_density": value + float(self.count_prior[count]),
            "evaluations": target.evaluations,
            "rising": np.ones(kinds, np.int8),  # the direction of each kind of jump
            # Tuning, the same in all chains.
            "moves": _FIRST_MOVES,
            "weights": tuning.move_weights(np.zeros((3, kinds)), self.usable, 0.3),
            "scales": np.full(m + d, 0.5),
            "component_mixture": mixture.only_prior(d),
            "shared_mixture": mixture.only_prior(m),
            "past": [np.zeros(1), np.zeros(0, np.int64), np.zeros(1, np.int64)],
            "key": -1,
            "ordered": False,
            "warming": True,
            "crowd": 0,  # the count up to which this window pushes the chain
            "level": -math.inf,  # the median log density of the last window
            **self._fresh_tallies(0),
            # For the trace.
            "component_names": self.component_names,
            "count_prior": self.count_prior[: count + 1].copy(),
        }

    def _fresh_tallies(self, to_explore: int) -> State:
        return {
            "to_explore": to_explore,  # moves
            "tallies": np.zeros((3, len(self.usable))),  # gains, evaluations and tries
            "strides": np.zeros((2, len(self.tables))),  # the sum of their logs, and their number
            "turnover": np.zeros((_TURNOVER, self.layout.d)),  # the last components to come or go
            "turned": 0,
        }

    def advance(
        self, state: State, _: None, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        target, m = self.density.target(self.layout), self.layout.m
        prior = self.count_prior
        if state["crowd"]:
            prior, thin = tuning.crowded(prior, state["crowd"]), 2 * thin
        chain = Chain(target, self.layout, self.tables, prior, state, self.max_s)
        counts, values, heads, rows = chain.run(rng, draws, thin)
        log_density = values + self.count_prior[counts]
        state["evaluations"] += target.evaluations
        state["log_density"] = float(log_density[-1])
        state["count_prior"] = self.count_prior[: max(len(state["count_prior"]), counts.max() + 1)]
        columns = {
            "log_density": log_density,
            "draws": heads[0, :, :m].copy(),
            "count": counts,
            **{name: heads[0, :, m + c].copy() for c, name in enumerate(self.sums)},
            "_components": rows[0].copy(),
        }
        if state["warming"]:
            columns |= {"_scores": rows[1].copy(), "_shared_scores": heads[1, :, :m].copy()}
        return columns

    def tune(self, states: list[State], tuning: None, warmup: Warmup) -> tuple[None, int]:
        return None, self._tune(states, warmup)

    def _tune(self, states: list[State], warmup: Warmup) -> int:
        left = math.inf if warmup.limit is None else warmup.limit - warmup.steps
        update: State = {}
        moves, done = states[0]["moves"], False
        if states[0]["crowd"]:
            update = {"crowd": 0}
        elif warmup.last and len(warmup.last[0]["count"]) >= _WINDOW // 4:
            if warmup.windows >= _MIN_WINDOWS:
                self._check_proper(states)
            window = tuning.Window(warmup.last)
            update, settled, wanted = self._learn(window, states)
            done = (settled and warmup.windows >= _MIN_WINDOWS) or warmup.windows >= _MAX_WINDOWS
            moves = wanted if done or not left else min(2 * moves, _MAX_MOVES)
            if warmup.windows == _CROWDED_WINDOW and left >= 3 * _WINDOW:
                update["crowd"] = int(window.counts.max()) + _CROWD
        # A fixed warm-up is cut into windows likewise, the last of which takes what is over.
        steps = (0 if done else _WINDOW) if warmup.limit is None else int(left)
        if not done and steps >= 2 * _WINDOW:
            steps = _WINDOW
        for state in states:
            fresh = self._fresh_tallies(moves * min(steps, _WINDOW) // 4)
            state.update(copied(update), moves=moves, **fresh)
        return steps

    def _learn(self, window: tuning.Window, states: list[State]) -> tuple[State, bool, int]:
        """New tuning, whether the chains have settled, and the moves that a kept draw needs."""
        scales = tuning.learn_scales(states)
        ordered = states[0]["ordered"] or any(map(self._order_matters, states))
        rhat, count_time, other_time = window.mixing()
        jump_share = float(np.clip(count_time / (count_time + other_time), 0.3, 0.7))
        tallies = np.sum([state["tallies"] for state in states], axis=0)
        lower, level, upper = np.quantile(window.series["log_density"], [0.16, 0.5, 0.84]).tolist()
        update = {
            "scales": scales,
            "ordered": ordered,
            "level": level,
            "weights": tuning.move_weights(tallies, self.usable, jump_share),
            **tuning.learn_mixtures(window, states, scales),
            **tuning.learn_past(window, ordered),
        }
        tuning.rescue_stragglers(window, states, scales)
        settled = rhat < 1.1 and level - states[0]["level"] < 1 + (upper - lower) / 2
        wanted = states[0]["moves"] * max(count_time, other_time) / 2.5
        return update, settled, int(np.clip(wanted, _FIRST_MOVES, _MAX_MOVES))

    def _order_matters(self, state: State) -> bool:
        """Whether the likelihood changes when the rows are rotated. Only speed depends on it."""
        if state["count"] < 2:
            return False
        x, m = state["x"], self.layout.m
        value = self.density.target(self.layout)(np.r_[x[:m], np.roll(x[m:], self.layout.d)])
        state["evaluations"] += 1
        return not math.isclose(value, state["log_likelihood"], rel_tol=1e-7, abs_tol=1e-4)

    def _check_proper(self, states: list[State]) -> None:
        """Refuse a chain that the likelihood has driven to the very end of a prior's table."""
        ends = np.array(
            [(-np.inf, np.inf) if one.discrete else one.z[[0, -1]] for one in self.tables]
        )
        names = self.shared_names + self.component_names
        for state in states:
            z, parameters = state["z"], self._parameters(state["count"])
            low, high = 0.999 * ends[parameters].T
            if (off := (np.abs(z) > 7) & ((z < low) | (z > high))).any():
                raise density_error(
                    f"the posterior is improper, or lies where the prior of "
                    f"{names[parameters[off.argmax()]]!r} has next to no mass: it ran to {{point}}",
                    self.layout.point(state["x"]),
                )

    def freeze(self, states: list[State], tuning: None) -> None:
        for state in states:
            self._freeze(state)

    def _freeze(self, state: State) -> None:
        state.update(warming=False, to_explore=0)

    def shortfall(self, trace: Trace, ess: float) -> dict[str, float]:
        self._check_proper(trace.states)
        short = super().shortfall(trace, ess)
        counts = trace["count"]
        if short or not self.sharpen or max(trace.evaluations, 20 * counts.size) > _CHEAP:
            return short
        common = np.flatnonzero(np.bincount(counts.ravel()) > 0.05 * counts.size)
        error = max((Estimate.of(counts == count).mcse for count in common), default=0)
        return {"P(count)": (error / _COUNT_ERROR) ** 2} if error > _COUNT_ERROR else {}

    def labels(self, state: State) -> Sequence[str] | None:
        return self.shared_names

    def settings(self) -> dict[str, Any]:
        # Single precision, so that another machine's rounding is not another problem.
        tables = [np.interp([-2, -1, 0, 1, 2], one.z, one.x).astype("f4") for one in self.tables]
        return {
            "names": [self.component_names, self.shared_names],
            "set of priors": [self.count_prior.astype("f4"), tables],
        }

    def evaluate(self, state: State) -> float | None:
        value = self.density.target(self.layout)(state["x"])
        return value + float(self.count_prior[state["count"]])
