"""The Neighborhood Sampler: algorithm 2.2 of the paper."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ggs._arrays import Vector
from ggs.errors import SamplerError, show
from ggs.generalized._states import copy_of, key_of
from ggs.generalized.outcomes import MAX_OUTCOMES, Law, NotFinite, merged
from ggs.generalized.states import Rng, StateSampler, Statistics
from ggs.neighborhood._neighborhood import asymmetry
from ggs.neighborhood.graph import Graph, GraphWalk
from ggs.neighborhood.spaces import CubeWalk, Hypercube, ListedWalk, Neighborhood, RegionWalk, Walk
from ggs.results.trace import Trace
from ggs.run.kernel import State


class NeighborhoodSampler(StateSampler):
    """Samples a density by uniform draws from local neighborhoods.

    A step draws Y from the neighborhood N of x and a level under f(x) / mu(N), then draws from the
    neighborhood H of Y until it finds a state that reaches the level.

    Parameters
    ----------
    log_density
        A function of a state. For a `Hypercube` it may be compiled, as in `SliceSampler`. For a
        `Graph` it may be an array or a dict of the nodes' log weights.
    neighborhoods
        A `Hypercube`, a `Graph`, a `Neighborhood`, or a function that lists a state's neighbours.
    moves
        With 2, neighborhoods hold all that two successive moves reach, which can cross a barrier.
    reduce
        Whether a rejected state is taken out of H (step 4a).
    statistics, names
        As for `GeneralizedGibbsSampler`.
    """

    def __init__(
        self,
        log_density: Any,
        neighborhoods: Hypercube | Graph | Neighborhood | Callable[[Any], Iterable[Any]],
        *,
        moves: Literal[1, 2] = 1,
        reduce: bool = True,
        statistics: Statistics | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if moves not in (1, 2):
            raise ValueError(f"moves must be 1 or 2, not {show(moves)}")
        self._space = _walk_on(log_density, neighborhoods, int(moves), bool(reduce))
        super().__init__(self._space.function, statistics, names)
        self.compiled = self._space.compiled and not self._statistics
        self.may_stand_still = self._space.may_stand_still

    def _begin(self, x: Any, rng: Rng) -> State:
        return self._space.begin(x, rng)

    def _open(self, x0: Any, rng: Rng) -> State:
        return self._begin(x0, rng) if isinstance(self._space, CubeWalk) else super()._open(x0, rng)

    def shortfall(self, trace: Trace, ess: float) -> dict[str, float]:
        return super().shortfall(trace, ess) or self._space.shortfall(trace)

    def _point(self, state: State) -> Any:
        return self._space.point(state)

    def _walk(self, state: State, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        return self._space.walk(state, rng, draws, thin)

    def _log_target(self, x: Any) -> float:
        return self._space.log_density(x)

    def evaluate(self, state: State) -> float:
        return self._space.log_density(self._point(state))

    def settings(self) -> dict[str, Any]:
        space = self._space
        own = {"neighborhoods": type(space).__name__, "moves": space.moves, "reduce": space.reduce}
        return {**super().settings(), **own, **space.settings()}

    def _laws(self) -> list[Callable[[Any], Law]]:
        return [_ExactStep(self._space)]


def _walk_on(log_density: Any, space: Any, moves: int, reduce: bool) -> Walk:
    if isinstance(space, Hypercube):
        return CubeWalk(log_density, space, moves, reduce)
    if isinstance(space, Neighborhood):
        return RegionWalk(log_density, space, moves, reduce)
    if isinstance(space, Graph) and space._neighbors is None:
        return GraphWalk(log_density, space, moves, reduce)
    if callable(neighbors := space._neighbors if isinstance(space, Graph) else space):
        return ListedWalk(log_density, neighbors, moves, reduce)
    if isinstance(space, Mapping):
        raise TypeError("for a dict of neighbours, pass ggs.Graph(the dict) as the neighborhoods")
    raise TypeError(
        "neighborhoods must be a ggs.Hypercube, a ggs.Graph, a ggs.Neighborhood or a function "
        f"that lists neighbours, not {show(space)}"
    )


def _by_state(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    known: dict[Hashable, Any] = {}

    def cached(x: Any) -> Any:
        if (key := key_of(x)) not in known:
            known[key] = function(x)
        return known[key]

    return cached


class _ExactStep:
    """The law of a step on a finite space: a sum over Y, and over the ranges of the level."""

    def __init__(self, space: Walk) -> None:
        self._space = space
        self._members = _by_state(space.members)
        self._keys = _by_state(lambda x: {key_of(one) for one, _ in self._members(x)})
        self._height = _by_state(self._height_of)
        self._candidates = _by_state(self._candidates_from)

    def _height_of(self, x: Any) -> float:
        value = self._space.log_density(x)
        return value - self._space.log_measure(x) if value > -math.inf else value

    def _candidates_from(self, y: Any) -> tuple[list[Any], Vector, Vector]:
        """What the moves from y reach, the highest first, with their chances and heights."""
        law = self._members(y)
        if self._space.moves == 2:
            law = merged((z, p * q) for middle, p in law for z, q in self._members(middle))
        law = sorted(law, key=lambda one: -self._height(one[0]))
        states = [z for z, _ in law]
        return states, np.array([p for _, p in law]), np.array(list(map(self._height, states)))

    def __call__(self, x: Any) -> Law:
        space = self._space
        for y, _ in self._members(x) if isinstance(space, ListedWalk) else ():
            if key_of(x) not in self._keys(y):
                raise asymmetry(x, y)
        shrinks = isinstance(space, RegionWalk) and space.parts.shrink is not None
        given_y = self._shrinking if shrinks and space.reduce and space.moves == 1 else self._plain
        middles, chances, _ = self._candidates(x)
        found = zip(middles, chances.tolist(), strict=True)
        return [(z, p * q) for y, p in found for z, q in given_y(x, y)]

    def _levels(self, x: Any, heights: Vector) -> Vector:
        """For each k, the chance that just the k + 1 highest candidates reach the level."""
        reach: Vector = np.exp(np.minimum(heights - self._height(x), 0))
        return -np.diff(reach, append=0.0)

    def _plain(self, x: Any, y: Any) -> Law:
        # Excluding rejected states changes how long the search takes, but not where it ends.
        states, chances, heights = self._candidates(y)
        inside = chances.cumsum()
        found = 1 - np.maximum(1 - inside, 0) ** float(self._space.limit)
        share = self._levels(x, heights) * found / inside
        moved = chances * share[::-1].cumsum()[::-1]
        return [*zip(states, moved.tolist(), strict=True), (x, max(1 - moved.sum(), 0))]

    def _shrinking(self, x: Any, y: Any) -> Law:
        space = self._space
        assert isinstance(space, RegionWalk)
        shrink: Any = space.parts.shrink
        seen = 0

        def search(level: float) -> Callable[[Any], Law]:
            @_by_state
            def within(region: Any) -> Law:
                nonlocal seen
                if (seen := seen + 1) > MAX_OUTCOMES:
                    raise NotFinite(f"shrink leads to more than {MAX_OUTCOMES:,} regions")
                law = []
                for z, p in space.uniform(region):
                    if self._height(z) >= level:
                        law.append((z, p))
                    elif key_of(rest := shrink(*copy_of((region, z, x)))) == key_of(region):
                        raise SamplerError(f"shrink must exclude the rejected state {show(z)}")
                    else:
                        law += [(end, p * q) for end, q in within(rest)]
                return merged(law)

            return within

        heights, region = self._candidates(y)[2], space.parts.around(copy_of(y))
        ranges = zip(heights.tolist(), self._levels(x, heights).tolist(), strict=True)
        law = [(z, p * q) for level, p in ranges if p > 0 for z, q in search(level)(region)]
        return [*law, (x, max(1 - sum(p for _, p in law), 0))]
