"""The kernel of `ggs.sample`: a search and a fit in warm-up, then frozen moves."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs._options import RunOptions
from ggs.continuous import grouping, laplace, mixture, moves
from ggs.continuous._walker import Walker, run_together
from ggs.continuous.criteria import CRITERIA, advice
from ggs.continuous.domain import Evaluator
from ggs.continuous.exploration import SLACK
from ggs.continuous.mixture import Fit, Peak
from ggs.continuous.proper import floored
from ggs.continuous.region import FromUnit, without_vast_bounds
from ggs.continuous.search import find_modes
from ggs.continuous.space import Space
from ggs.continuous.trace import DensityTrace, Tuning
from ggs.errors import DensityError
from ggs.model import extras, undefined
from ggs.model.bounds import Box, as_point
from ggs.model.density import Density, Layout, Scalar, check_repeatable, check_start
from ggs.model.extras import Extra
from ggs.results.state import ChainState
from ggs.results.trace import Columns, Trace
from ggs.run.kernel import Calls, Criterion, Warmup
from ggs.run.sampler import Sampler
from ggs.run.schedule import generator_from

_BURN_IN = 8  # steps, which part chains that start at one of the tuning's draws
_MAX_SEARCHES = 5
# The search runs again if this share of the kept draws exceed the fits' envelope by this much. One
# such draw is enough if the fits are otherwise so good that it is odd, and few draws are lost.
_MISSED_SHARE, _MISSED_BY = 0.02, 1.0
_SMOOTH_TIME, _FEW_DRAWS = 2.0, 8000
_MISSED_POINTS = 4
_CHUNK = 2**21  # numbers in the candidates that are held at once


@dataclass
class DensityState(ChainState):
    """One chain of `ggs.sample`."""

    x: Vector  # with the fixed coordinates; NaN if the search is to find the start
    scalar: bool  # whether the user's function takes a float
    log_density: float
    candidates: dict[str, Any]  # the state of their generator, which nothing else draws from
    step: int = 0
    forms: list[Extra] = field(default_factory=list)
    extras: Vector = field(default_factory=lambda: np.empty(0))  # at x, flat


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

    def reported(self, points: Vector, scalar: bool) -> Vector:
        """(n, d) points as the trace's draws."""
        return points[:, 0] if scalar else points

    def _space(self, size: int) -> Space:
        if size not in self._spaces:
            self._spaces[size] = Space(self._box, size, self._names, self._periodic)
        return self._spaces[size]

    def start(self, x0: Any, rng: np.random.Generator) -> DensityState:
        candidates = dict(np.random.SFC64(rng.integers(2**63, size=2)).state)
        if x0 is None:
            size, scalar = self._box.shape(self._names)
            closed = np.isfinite(without_vast_bounds(self._space(size).domain).span).all()
            if not self._search or not (closed or self.from_unit):
                raise ValueError("x0 must be given, unless all bounds are finite and are searched")
            return DensityState(np.full(size, np.nan), scalar, -math.inf, candidates)
        point = as_point(x0)
        x = self._space(point.size).wrapped(point.reshape(-1))
        self._box.check(x.reshape(point.shape))
        state = DensityState(x, point.ndim == 0, 0, candidates, evaluations=1)
        state.log_density = self.density.target(self.layout(state.scalar))(x)
        check_start(self.layout(state.scalar).point(x), state.log_density)
        return state

    def first_tuning(self, states: list[DensityState]) -> Tuning:
        """Lines along the axes at every scale, which suit any start: `step` uses them."""
        if len({(state.scalar, state.x.size) for state in states}) > 1:
            raise ValueError("all starts must have the same shape")
        domain = self._space(states[0].x.size).domain
        size, unit = len(domain.lower), np.eye(len(domain.lower))
        peak = Peak(
            np.clip(0, domain.lower, domain.upper),
            0,
            unit,
            unit,
            size / 2 * math.log(2 * math.pi),
            False,
        )
        fit = laplace.widened(peak, domain, 1)
        return Tuning([fit], mixture.Moves(1, size, 0, 0, math.inf), np.zeros(1, np.int32))

    def batch(self, points: Vector) -> Vector:
        return self.density.batch(self.layout(self._scalar), points)

    def tune(
        self, states: list[DensityState], tuning: Tuning, warmup: Warmup
    ) -> tuple[Tuning, int]:
        left = 0 if warmup.limit is None else warmup.limit - warmup.steps
        if tuning.searches and not tuning.frozen:
            return tuning, left
        first, space = states[0], self._space(states[0].x.size)

        def table(points: Vector) -> Vector:
            return warmup.calls(space.whole(points))

        density = Evaluator(lambda points: table(points)[:, 0], space.domain, warmup.calls.width)
        points = np.array([one.x[space.free] for one in states if one.log_density > -math.inf])
        points = points.reshape(-1, len(space.free))
        if tuning.frozen:
            points = np.concatenate([one["_missed"] for one in warmup.last])
            points = points[np.argsort(-points[:, 0]), 1:]
            points = points[:: -(-len(points) // _MISSED_POINTS)].copy()
        self._check_repeatable(density, first, points[:1])
        warmup.calls.stage("searching" if self._search else "tuning")
        found = find_modes(
            density,
            points,
            warmup.rng,
            search=self._search,
            from_unit=self.from_unit,
            known=tuning.fits if tuning.frozen else (),
            steps=math.inf if warmup.limit is None else warmup.limit,
        )
        self._count(first, list(space.whole(np.reshape(density.undefined, (-1, len(space.free))))))
        if found.flaw:
            peak, flaw = found.flaw
            raise flaw.error([space.names[i] for i in space.free], self._shown(first, peak.point))
        if not found.fits and len(points):
            raise floored(first.log_density).error([], self._shown(first, points[0]))
        if not found.fits:
            raise DensityError(
                f"the density is zero or undefined at all {density.calls:,} points that were "
                "tried; give an x0 where it is positive"
            )
        self._check_repeatable(density, first, found.fits[0].draws[:1])
        self._place(states, found.fits, table, warmup.rng)
        with np.errstate(all="ignore"):
            modes = grouping.group(density, found.fits, warmup.rng)
        complete = found.complete and tuning.complete
        new = Tuning(
            found.fits,
            moves.choose(found.fits),
            modes,
            tuning.searches + 1,
            complete,
            found.trickle,
        )
        return new, _BURN_IN if warmup.limit is None else left

    def _shown(self, state: DensityState, x: Vector) -> Any:
        return self.layout(state.scalar).point(self._space(state.x.size).whole(x[None])[0])

    def _check_repeatable(self, density: Evaluator, state: DensityState, point: Vector) -> None:
        if len(point):
            values = density(np.repeat(point, 3, axis=0))
            check_repeatable(self._shown(state, point[0]), values.min(), values.max())

    def _place(
        self,
        states: list[DensityState],
        fits: list[Fit],
        table: Callable[[Vector], Vector],
        rng: np.random.Generator,
    ) -> None:
        """Start each chain at one of the tuning's draws, in a mode chosen by its mass."""
        masses = np.exp([fit.log_mass - mixture.total_log_mass(fits) for fit in fits])
        chosen = [
            fits[i].draws for i in rng.choice(len(fits), len(states), p=masses / masses.sum())
        ]
        points = np.array([draws[-1 - i % len(draws)] for i, draws in enumerate(chosen)])
        rows, whole = table(points), self._space(states[0].x.size).whole(points)
        forms = []
        if rows.shape[1] > 1:
            forms = self.density.extras_at(self.layout(states[0].scalar), whole[0])
            states[0].evaluations += 1
        for state, x, row in zip(states, whole, rows, strict=True):
            state.x, state.log_density = x.copy(), float(row[0])
            state.forms, state.extras = forms, row[1:].copy()

    def freeze(self, states: list[DensityState], tuning: Tuning) -> Tuning:
        return replace(tuning, frozen=True)

    def restarts(self, trace: Trace) -> bool:
        tuning, count = cast(Tuning, trace.tuning), trace.log_density.size
        smooth = tuning.searches == 1 and tuning.fits[0].rates.correlation_time < _SMOOTH_TIME
        allowed = 0 if smooth and count < _FEW_DRAWS else _MISSED_SHARE * count
        return sum(map(len, trace.ragged["_missed"])) > allowed and tuning.searches < _MAX_SEARCHES

    def advance(
        self, state: DensityState, tuning: Tuning, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        return self._walk([state], tuning, [rng], draws, thin, None)[0]

    def advance_together(
        self,
        states: list[DensityState],
        tuning: Tuning,
        rngs: list[np.random.Generator],
        draws: int,
        thin: int,
        calls: Calls,
    ) -> list[Columns]:
        return self._walk(states, tuning, rngs, draws, thin, calls)

    def _walk(
        self,
        states: list[DensityState],
        tuning: Tuning,
        rngs: list[np.random.Generator],
        draws: int,
        thin: int,
        calls: Calls | None,
    ) -> list[Columns]:
        """Move chains through ``calls``, or one chain by calls of its own."""
        first, space = states[0], self._space(states[0].x.size)
        count = draws * thin * tuning.moves.candidates
        if draws == 1 and thin > 1 and count * len(space.free) > _CHUNK:
            self._walk(states, tuning, rngs, 1, thin // 2, calls)
            return self._walk(states, tuning, rngs, 1, thin - thin // 2, calls)
        proposal = mixture.proposal(space.domain, tuning.fits)
        streams = [generator_from(state.candidates) for state in states]
        candidates = [proposal.sample(stream, count) for stream in streams]
        tables: list[Vector] = []
        table = calls or self._counted(first)

        def rows(points: Vector) -> Vector:
            tables.append(table(space.whole(points)))
            return tables[-1][:, 0]

        density = Evaluator(rows, space.domain, calls.width if calls else 1)
        inside = ~np.isnan(np.vstack(candidates)[:, 0])
        values = np.full(len(inside), -np.inf)
        if inside.any():
            values[inside] = density.inside(np.vstack(candidates)[inside])
        walkers = []
        for state, rng, own, heights in zip(
            states, rngs, candidates, np.split(values, len(states)), strict=True
        ):
            place = state.x[space.free], state.log_density, state.step
            walkers.append(Walker(proposal, tuning.moves, *place, rng, own, heights, draws, thin))
        missed = list(space.whole(np.reshape(density.undefined, (-1, len(space.free)))))
        if calls or first.forms:
            density.undefined.clear()
            ahead = moves.MOST_AHEAD * len(states) if self.vectorized else density.width
            run_together(walkers, density.inside, ahead, moves.MOST_AHEAD)
            missed += list(space.whole(np.reshape(density.undefined, (-1, len(space.free)))))
        else:
            target = self.density.target(self.layout(first.scalar))
            target.undefined = missed
            walkers[0].run(target, first.x.copy(), space.free)
            first.evaluations += target.evaluations
        points = [space.whole(walker.draws) for walker in walkers]
        heights = np.concatenate([walker.log_density for walker in walkers])
        self._count(first, missed, (np.vstack(points), heights))
        blocks = []
        for i, (state, walker) in enumerate(zip(states, walkers, strict=True)):
            block = self._columns(tuning, walker, points[i], state.scalar)
            if state.forms:
                found = _extras(state, walker.origins, tables, inside, i * count, count)
                state.extras = found[-1].copy()
                block |= extras.columns(state.forms, found)
            state.x, state.log_density = points[i][-1].copy(), float(walker.log_density[-1])
            state.candidates = dict(streams[i].bit_generator.state)
            state.step += draws * thin
            blocks.append(block)
        return blocks

    def _counted(self, state: DensityState) -> Callable[[Vector], Vector]:
        def batch(points: Vector) -> Vector:
            state.evaluations += len(points)
            return self.density.batch(self.layout(state.scalar), points)

        return batch

    def _count(
        self, state: DensityState, points: list[Vector], draws: tuple[Vector, Vector] | None = None
    ) -> None:
        """Count undefined points, and refuse those beside the ``draws``."""
        if points:
            target = self.density.target(self.layout(state.scalar))
            undefined.count(state.undefined, points, target)
            if draws:
                undefined.check_far(points, target, *draws)
            state.evaluations += target.evaluations

    def _columns(self, tuning: Tuning, walker: Walker, points: Vector, scalar: bool) -> Columns:
        weights = walker.log_weights - mixture.total_log_mass(tuning.fits)
        # The envelope is costly, and can only be exceeded where the weight is high.
        ceilings = np.array([fit.ceiling for fit in tuning.fits]) - mixture.log_weights(tuning.fits)
        high = np.flatnonzero(walker.log_weights[:, 0] > ceilings.min() + SLACK + _MISSED_BY)
        missed = np.column_stack([walker.log_density[high], walker.draws[high]])
        if high.size:
            domain = self._space(points.shape[1]).domain
            missed[:, 0] -= mixture.envelope(domain, tuning.fits).at(walker.draws[high])[0]
        return {
            "draws": self.reported(points, scalar),
            "log_density": walker.log_density,
            "_log_weights": np.maximum(weights, -1e30).astype(np.float32),
            "_mode": tuning.modes[walker.components],
            "_missed": missed[missed[:, 0] > SLACK + _MISSED_BY],
        }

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


def _extras(
    state: DensityState,
    origins: NDArray[np.int64],
    tables: list[Vector],
    inside: Vector,
    first: int,
    count: int,
) -> Vector:
    """The extras of a walker's draws, from the tables of its candidates and then of its rounds."""
    width = 1 + len(state.extras)
    if any(one.shape[1] not in (1, width) for one in tables):
        raise ValueError("the extras of the log density must keep their names and shapes")
    padded = [
        np.pad(one, [(0, 0), (0, width - one.shape[1])], constant_values=np.nan) for one in tables
    ]
    rows = np.vstack([*padded, np.r_[0, state.extras]])[:, 1:]
    called = np.cumsum(inside) - 1
    places = np.where(
        origins < count,
        called[first + np.minimum(origins, count - 1)],
        inside.sum() + origins - count,
    )
    return np.asarray(rows[np.where(origins < 0, -1, places)])
