"""The Neighborhood Sampler: algorithm 2.2 of the paper."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from ggs._arrays import Vector
from ggs.errors import show
from ggs.generalized.enumeration import Law
from ggs.generalized.kernel import Rng, StateSampler, Statistics
from ggs.generalized.trace import PythonState
from ggs.neighborhood.enumeration import ExactStep
from ggs.neighborhood.graph import Graph, GraphWalk
from ggs.neighborhood.spaces import CubeWalk, Hypercube, ListedWalk, Neighborhood, RegionWalk, Walk
from ggs.run.kernel import Criterion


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

    def _begin(self, x: Any, rng: Rng) -> PythonState:
        state = super()._begin(self._space.first_point(x, rng), rng)
        state.x = self._space.stored(state.x)
        return state

    def _open(self, x0: Any, rng: Rng) -> PythonState:
        return self._begin(x0, rng) if isinstance(self._space, CubeWalk) else super()._open(x0, rng)

    def criteria(self) -> list[Criterion]:
        return [*super().criteria(), *self._space.criteria()]

    def _point(self, state: PythonState) -> Any:
        return self._space.point(state)

    def _walk(self, state: PythonState, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        return self._space.walk(state, rng, draws, thin)

    def _log_f(self, x: Any) -> float:
        return self._space.log_density(x)

    def settings(self) -> dict[str, Any]:
        space = self._space
        own = {"neighborhoods": type(space).__name__, "moves": space.moves, "reduce": space.reduce}
        return {**super().settings(), **own, **space.settings()}

    def _laws(self) -> list[Callable[[Any], Law]]:
        return [ExactStep(self._space)]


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
