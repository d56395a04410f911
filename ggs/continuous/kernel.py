"""The kernel of `ggs.sample`: a search and a fit in warm-up, then frozen moves."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from ggs._arrays import Vector
from ggs._options import RunOptions
from ggs.continuous import chains
from ggs.continuous.chains import DensityState, Problem
from ggs.continuous.criteria import CRITERIA, advice
from ggs.continuous.region import FromUnit, without_vast_bounds
from ggs.continuous.space import Space
from ggs.continuous.trace import DensityTrace, Tuning
from ggs.continuous.warmup import missed_a_mode, tune, untuned
from ggs.model.bounds import Box, as_point
from ggs.model.density import Density, Layout, Scalar, check_start
from ggs.results.trace import Columns, Trace
from ggs.run.kernel import Calls, Criterion, Warmup
from ggs.run.sampler import Sampler

_BURN_IN = 8  # steps, which part chains that start at one of the tuning's draws


class AdaptiveSliceSampler(Sampler[DensityState, Tuning]):
    """The sampler behind `sample`, which describes it."""

    watches_log_density = False
    draws_per_ess = 100
    state_type, tuning_type, trace_type = DensityState, Tuning, DensityTrace
    #: A prior, over which the search scatters its points in place of the bounds.
    from_unit: FromUnit | None = None

    def __init__(
        self,
        log_density: Any,
        *,
        bounds: Any = None,
        names: Sequence[str] | None = None,
        periodic: Sequence[str | int] | None = None,
        search: bool = True,
        args: Sequence[Any] = (),
        vectorized: bool = False,
    ) -> None:
        self.density = Density(log_density, args, vectorized)
        self.compiled, self.vectorized = self.density.compiled, self.density.vectorized
        self._box, self._names, self._periodic, self._search = Box(bounds), names, periodic, search
        self._spaces: dict[int, Space] = {}
        self._scalar = False

    def run(
        self, x0: Any = None, *, starts: Sequence[Any] | None = None, **options: Unpack[RunOptions]
    ) -> DensityTrace:
        first = x0 if starts is None else next(iter(starts := self._listed(starts)), None)
        kernel = copy.copy(self)  # which knows whether a batch's points are plain numbers
        kernel._scalar = (
            self._box.shape(self._names)[1] if first is None else not as_point(first).ndim
        )
        return cast(DensityTrace, Sampler.run(kernel, x0, starts=starts, **options))

    def layout(self, scalar: bool) -> Layout:
        """How a point reaches the user's function."""
        return Scalar() if scalar else Layout()

    def reported(self, columns: Columns, scalar: bool) -> Columns:
        """A chain's columns, whose draws are (n, d), as the trace has them."""
        return columns | {"draws": columns["draws"][:, 0]} if scalar else columns

    def _space(self, size: int) -> Space:
        if size not in self._spaces:
            self._spaces[size] = Space(self._box, size, self._names, self._periodic)
        return self._spaces[size]

    def _problem(self, state: DensityState) -> Problem:
        return Problem(self.density, self.layout(state.scalar), self._space(state.x.size))

    def start(self, x0: Any, rng: np.random.Generator) -> DensityState:
        candidates = dict(np.random.SFC64(rng.integers(2**63, size=2)).state)
        if x0 is None:
            size, scalar = self._box.shape(self._names)
            closed = np.isfinite(without_vast_bounds(self._space(size).domain).span).all()
            if not self._search or not (closed or self.from_unit):
                raise ValueError("x0 must be given, unless all bounds are searched and within 1e15")
            return DensityState(np.full(size, np.nan), scalar, -math.inf, candidates)
        point = as_point(x0)
        x = self._space(point.size).wrapped(point.reshape(-1))
        self._box.check(x.reshape(point.shape))
        state = DensityState(x, point.ndim == 0, 0, candidates, evaluations=1)
        state.log_density = self.density.target(self.layout(state.scalar))(x)
        check_start(self.layout(state.scalar).point(x), state.log_density)
        return state

    def first_tuning(self, states: list[DensityState]) -> Tuning:
        if len({(state.scalar, state.x.size) for state in states}) > 1:
            raise ValueError("all starts must have the same shape")
        return untuned(self._space(states[0].x.size).domain)

    def batch(self, points: Vector) -> Vector:
        return self.density.batch(self.layout(self._scalar), points)

    def tune(
        self, states: list[DensityState], tuning: Tuning, warmup: Warmup
    ) -> tuple[Tuning, int]:
        left = 0 if warmup.limit is None else warmup.limit - warmup.steps
        if tuning.searches and not tuning.frozen:
            return tuning, left
        problem = self._problem(states[0])
        tuning = tune(problem, states, tuning, warmup, self._search, self.from_unit)
        return tuning, _BURN_IN if warmup.limit is None else left

    def freeze(self, states: list[DensityState], tuning: Tuning) -> Tuning:
        return replace(tuning, frozen=True)

    def restarts(self, trace: Trace) -> bool:
        return missed_a_mode(cast(DensityTrace, trace))

    def advance(
        self, state: DensityState, tuning: Tuning, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        return self.advance_together([state], tuning, [rng], draws, thin, None)[0]

    def advance_together(
        self,
        states: list[DensityState],
        tuning: Tuning,
        rngs: list[np.random.Generator],
        draws: int,
        thin: int,
        calls: Calls | None,
    ) -> list[Columns]:
        problem, scalar = self._problem(states[0]), states[0].scalar
        blocks = chains.advance(problem, states, tuning, rngs, draws, thin, calls)
        return [self.reported(one, scalar) for one in blocks]

    def criteria(self) -> list[Criterion]:
        return CRITERIA

    def advice(self, trace: Trace) -> str:
        return advice(cast(DensityTrace, trace))

    def labels(self, state: DensityState) -> Sequence[str] | None:
        return self._space(state.x.size).labels

    def periods(self, state: DensityState) -> dict[str, tuple[float, float]]:
        space = self._space(state.x.size)
        names = ["x"] if state.scalar and not space.labels else space.names
        ends = zip(space.lower.tolist(), space.upper.tolist(), strict=True)
        return {
            name: pair for name, pair, on in zip(names, ends, space.periodic, strict=True) if on
        }

    def settings(self) -> dict[str, Any]:
        chosen = {"periodic": self._periodic, "search": None if self._search else False}
        return {"bounds": self._box.table} | {k: v for k, v in chosen.items() if v is not None}

    def evaluate(self, state: DensityState) -> float | None:
        if state.log_density == -math.inf:
            return None
        return self.density.target(self.layout(state.scalar))(state.x)
