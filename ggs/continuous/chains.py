"""The chains of `ggs.sample`: their states, and how they advance and what they record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous import mixture, moves
from ggs.continuous._walker import Walker, run_together
from ggs.continuous.domain import Evaluator
from ggs.continuous.exploration import SLACK
from ggs.continuous.space import Space
from ggs.continuous.trace import Tuning
from ggs.model import extras, undefined
from ggs.model.density import Density, Layout
from ggs.model.extras import Extra
from ggs.results.state import ChainState
from ggs.results.trace import Columns
from ggs.run.kernel import Calls
from ggs.run.schedule import generator_from

_MISSED_BY = SLACK + 1  # the log of the factor by which a draw exceeds the fits, to be noted
_CHUNK = 2**21  # numbers in the candidates that are held at once
_NO_WEIGHT = -1e30  # a log weight that single precision can hold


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


class Problem(NamedTuple):
    """A density, with the form of its argument."""

    density: Density
    layout: Layout
    space: Space

    def shown(self, x: Vector) -> Any:
        """The free coordinates of a point, as the user knows the point."""
        return self.layout.point(self.space.whole(x[None])[0])

    def count_undefined(
        self, state: DensityState, points: Vector, draws: tuple[Vector, Vector] | None = None
    ) -> None:
        """Count undefined points, and refuse those beside the ``draws``."""
        if len(points):
            target = self.density.target(self.layout)
            undefined.count(state.undefined, list(points), target)
            if draws:
                undefined.check_far(list(points), target, *draws)
            state.evaluations += target.evaluations


def advance(
    problem: Problem,
    states: Sequence[DensityState],
    tuning: Tuning,
    rngs: Sequence[np.random.Generator],
    draws: int,
    thin: int,
    calls: Calls | None,
) -> list[Columns]:
    """Move chains through ``calls``, or one chain by calls of its own. The draws are the same."""
    first, space = states[0], problem.space
    count = draws * thin * tuning.moves.candidates
    if draws == 1 and thin > 1 and count * len(space.free) > _CHUNK:
        advance(problem, states, tuning, rngs, 1, thin // 2, calls)
        return advance(problem, states, tuning, rngs, 1, thin - thin // 2, calls)
    tables = _Tables(space, calls or _own_calls(problem, first), keep=bool(first.forms))
    density = Evaluator(tables, space.domain)

    proposal = mixture.proposal(space.domain, tuning.fits)
    streams = [generator_from(state.candidates) for state in states]
    candidates = np.array([proposal.sample(stream, count) for stream in streams])
    inside, values = ~np.isnan(candidates[..., 0]), np.full(candidates.shape[:2], -np.inf)
    if inside.any():
        values[inside] = density.inside(candidates[inside])
    walkers = []
    for state, rng, own, heights in zip(states, rngs, candidates, values, strict=True):
        place = state.x[space.free], state.log_density, state.step
        walkers.append(Walker(proposal, tuning.moves, *place, rng, own, heights, draws, thin))

    missed: list[Vector] = []
    if calls or first.forms:
        width = calls.width if calls else 1
        width = moves.MOST_AHEAD * len(states) if problem.density.vectorized else width
        run_together(walkers, density.inside, width, moves.MOST_AHEAD)
    else:
        target = problem.density.target(problem.layout)
        target.undefined = missed
        walkers[0].run(target, first.x.copy(), space.free)
        first.evaluations += target.evaluations

    blocks = [_columns(space, tuning, walker) for walker in walkers]
    if missed := missed + list(space.whole(density.undefined_points())):
        points, heights = (
            np.concatenate([b[key] for b in blocks]) for key in ("draws", "log_density")
        )
        problem.count_undefined(first, np.array(missed), (points, heights))
    for i, (state, walker, block) in enumerate(zip(states, walkers, blocks, strict=True)):
        if state.forms:
            found = tables.extras(walker.origins, state.extras, inside, i)
            block |= extras.columns(state.forms, found)
            state.extras = found[-1].copy()
        state.x, state.log_density = block["draws"][-1].copy(), float(walker.log_density[-1])
        state.candidates = dict(streams[i].bit_generator.state)
        state.step += draws * thin
    return blocks


def _own_calls(problem: Problem, state: DensityState) -> Callable[[Vector], Vector]:
    def batch(points: Vector) -> Vector:
        state.evaluations += len(points)
        return problem.density.batch(problem.layout, points)

    return batch


class _Tables:
    """The log density at rows of the free coordinates, which may ``keep`` the extras there."""

    def __init__(self, space: Space, calls: Callable[[Vector], Vector], keep: bool) -> None:
        self._space, self._calls, self._keep = space, calls, keep
        self._kept: list[Vector] = []

    def __call__(self, points: Vector) -> Vector:
        table = self._calls(self._space.whole(points))
        if self._keep:
            self._kept.append(table[:, 1:])
        return table[:, 0]

    def extras(
        self, origins: NDArray[np.int64], before: Vector, inside: NDArray[np.bool_], chain: int
    ) -> Vector:
        """Those of a chain's draws. ``inside`` marks the (chain, k) candidates that were called."""
        if any(one.shape[1] not in (0, len(before)) for one in self._kept):
            raise ValueError("the extras of the log density must keep their names and shapes")
        whole = [
            one if one.size else np.full((len(one), len(before)), np.nan) for one in self._kept
        ]
        count, rows = inside.shape[1], inside.cumsum().reshape(inside.shape)[chain]
        later = 1 + inside.sum() + origins - count
        places = np.select(
            [origins < 0, origins < count], [0, rows[origins.clip(0, count - 1)]], later
        )
        return np.asarray(np.vstack([before, *whole])[places])


def _columns(space: Space, tuning: Tuning, walker: Walker) -> Columns:
    """The draws, their importance weights, their modes, and those that the fits missed."""
    weights = walker.log_weights - mixture.total_log_mass(tuning.fits)
    # The envelope is costly, and can only be exceeded where the weight is high.
    ceilings = np.array([fit.ceiling for fit in tuning.fits]) - mixture.log_weights(tuning.fits)
    high = np.flatnonzero(walker.log_weights[:, 0] > ceilings.min() + _MISSED_BY)
    excess, points = walker.log_density[high], walker.draws[high]
    if high.size:
        excess -= mixture.envelope(space.domain, tuning.fits).at(points)[0]
    return {
        "draws": space.whole(walker.draws),
        "log_density": walker.log_density,
        "_log_weights": np.maximum(weights, _NO_WEIGHT).astype(np.float32),
        "_mode": tuning.modes[walker.components],
        "_missed": np.column_stack([excess, points])[excess > _MISSED_BY],
    }
