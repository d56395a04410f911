"""Kinds of neighborhoods, and how a chain walks on each. Stored graphs are in `graph`."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.errors import SamplerError, show
from ggs.generalized._states import StateDensity, copy_of, key_of
from ggs.generalized.enumeration import MAX_OUTCOMES, Law, NotFinite, law_of
from ggs.generalized.kernel import Rng, check_functions
from ggs.generalized.reversibility import FEW_OUTCOMES, LOG_SLACK, Listing
from ggs.generalized.trace import PythonState
from ggs.model import undefined
from ggs.model.bounds import Box, as_point
from ggs.model.density import Density, Layout, Scalar, as_number
from ggs.neighborhood._neighborhood import (
    Cube,
    Listed,
    Objects,
    Regions,
    asymmetry,
    neighborhood_of,
)
from ggs.results.trace import Trace
from ggs.run.kernel import Criterion

ENDLESS = 2**62
_SPOTS = 30  # draws around which the user's neighborhoods are checked


class Hypercube:
    """Neighborhoods that are cubes centred on the state. A rejection shrinks H to a rectangle.

    Parameters
    ----------
    side
        The length of a side, or one for each coordinate. Too long costs little; too short, much.
    bounds
        ``(low, high)``, or one such pair for each coordinate; None leaves a side open. The
        density is never called outside them.
    """

    def __init__(self, side: Any, bounds: Any = None) -> None:
        self.side = np.array(side, dtype=float)
        if self.side.ndim > 1 or not ((self.side > 0) & (self.side < np.inf)).all():
            raise ValueError(f"side must be positive and finite, not {show(side)}")
        self._box = Box(bounds)


@dataclass(frozen=True)
class Neighborhood:
    """The user's own neighborhoods. Each must contain its state, and they must be symmetric.

    Parameters
    ----------
    around
        ``around(x)`` returns the neighborhood of x, in any form that the other functions take.
    draw
        ``draw(region, rng)`` returns a state uniform on a region.
    log_measure
        ``log_measure(region)`` is the log of its volume, or of the count of its states.
    shrink
        The optional reduction: ``shrink(region, z, x)`` returns a region without the rejected z and
        with x. It must give that same region for every x that it keeps.
    contains
        ``contains(region, x)``. If given, every step checks the symmetry.
    """

    around: Callable[[Any], Any]
    draw: Callable[[Any, Rng], Any]
    log_measure: Callable[[Any], float]
    shrink: Callable[[Any, Any, Any], Any] | None = None
    contains: Callable[[Any, Any], bool] | None = None

    def __post_init__(self) -> None:
        check_functions(around=self.around, draw=self.draw, log_measure=self.log_measure)
        check_functions(**{name: one for name, one in vars(self).items() if one is not None})


class Walk(ABC):
    """A density on a space with neighborhoods."""

    compiled = False
    may_stand_still = False
    #: The rejections after which a step stays where it is, with and without a reduction.
    patience = (1_000, 1_000)

    def __init__(self, log_density: Any, moves: int, reduce: bool) -> None:
        self.function, self.moves, self.reduce = log_density, moves, reduce

    @property
    def limit(self) -> int:
        return self.patience[0 if self.reduce and self.moves == 1 else 1]

    def log_density(self, x: Any) -> float:
        return StateDensity(self.function)(x)

    def first_point(self, x0: Any, rng: Rng) -> Any:
        return x0

    def stored(self, point: Any) -> Any:
        """A point as a chain's state holds it. `point` undoes this."""
        return point

    def point(self, state: PythonState) -> Any:
        return state.x

    @abstractmethod
    def walk(self, state: PythonState, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        """As `StateSampler._walk`."""

    def members(self, x: Any) -> Law:
        """The law of one uniform move from x."""
        raise NotFinite("the space is continuous")

    def log_measure(self, x: Any) -> float:
        return math.log(len(self.members(x)))

    def criteria(self) -> list[Criterion]:
        """What the space can check in draws that look converged."""
        return []

    def settings(self) -> dict[str, Any]:
        return {}


class CubeWalk(Walk):
    patience = (2_000, 10_000)

    def __init__(self, log_density: Any, cube: Hypercube, moves: int, reduce: bool) -> None:
        super().__init__(log_density, moves, reduce)
        self._density, self._side, self._box = Density(log_density), cube.side, cube._box
        self.compiled = self._density.compiled

    def log_density(self, x: Any) -> float:
        point = as_point(x)
        self._box.check(point)
        return self._density.target(Layout() if point.ndim else Scalar())(point.reshape(-1))

    def first_point(self, x0: Any, rng: Rng) -> Any:
        point = as_point(x0)
        if self._side.size not in (1, point.size):
            raise ValueError(f"there are {self._side.size} sides for {point.size} coordinates")
        return point if point.ndim else float(point)

    def walk(self, state: PythonState, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        scalar, x = isinstance(state.x, float), np.array(state.x, ndmin=1)
        layout = Scalar() if scalar else Layout()
        target = self._density.target(layout)
        target.undefined = []
        lower, upper = self._box.sides(x.size)
        points, side = np.empty((draws, x.size)), np.where(lower < upper, self._side, 0)
        cube = Cube(target, side, lower, upper, self.moves, x, state.log_density, points)
        values = cube.run(rng, draws, thin, self.reduce, self.limit)
        if target.undefined:
            strict = self._density.target(layout)
            undefined.count(state.undefined, target.undefined, strict)
            if not state.warming:
                undefined.check_far(target.undefined, strict, points, values)
        state.x, state.log_density = float(x[0]) if scalar else x, cube.log_density
        state.evaluations += target.evaluations
        return points[:, 0] if scalar else points, values

    def settings(self) -> dict[str, Any]:
        return {"side": self._side, "bounds": self._box.table}


class ObjectWalk(Walk):
    @abstractmethod
    def _space(self, rng: Rng, *arguments: Any) -> Objects: ...

    def walk(self, state: PythonState, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        density = state.density_of(self.function)
        space = None
        try:
            space = self._space(rng, density, self.moves, state.x, state.log_density)
            values = space.run(rng, draws, thin, self.reduce, self.limit)
        except Exception as error:
            if getattr(error, "point", None) is None:
                vars(error)["point"] = point = state.x if space is None else space.x
                error.add_note(f"The chain was at {show(point)}")
            raise
        finally:
            state.evaluations += density.evaluations
        state.x, state.log_density = space.x, space.log_density
        return space.points, values


class ListedWalk(ObjectWalk):
    patience = (ENDLESS, 10_000)

    def __init__(
        self, log_density: Any, neighbors: Callable[[Any], Iterable[Any]], moves: int, reduce: bool
    ) -> None:
        check_functions(log_density=log_density)
        super().__init__(log_density, moves, reduce)
        self._neighbors = neighbors

    def _space(self, rng: Rng, *arguments: Any) -> Objects:
        return Listed(self._neighbors, *arguments)

    def members(self, x: Any) -> Law:
        found = neighborhood_of(self._neighbors, x)
        return [(one, 1 / len(found)) for one in found.values()]


class RegionWalk(ObjectWalk):
    def __init__(self, log_density: Any, parts: Neighborhood, moves: int, reduce: bool) -> None:
        check_functions(log_density=log_density)
        super().__init__(log_density, moves, reduce)
        self.parts = parts

    def _space(self, rng: Rng, *arguments: Any) -> Objects:
        return Regions(self.parts, rng, *arguments)

    def uniform(self, region: Any, most: int = MAX_OUTCOMES) -> Law:
        return law_of(functools.partial(_draw, self.parts.draw, region), most)

    def criteria(self) -> list[Criterion]:
        return [Criterion("symmetric neighborhoods", self._check_spots)]

    def _check_spots(self, trace: Trace, ess: float) -> dict[str, float]:
        spots = [state.x for state in trace.states]
        if trace.draws.ndim == 2:  # or else lists may have been joined into an array
            spots += trace.draws[0, :: -(-trace.draws.shape[1] // _SPOTS)].tolist()
        for x in spots:
            self._check_around(x)
        return {}

    def _check_around(self, x: Any) -> None:
        """Where neighborhoods are small and finite, check their symmetry and their measure."""

        def law_around(x: Any) -> Law:
            return self.uniform(self.parts.around(copy_of(x)), FEW_OUTCOMES)

        try:
            mine = law_around(x)
            theirs = [(y, p, law_around(y)) for y, p in mine[:2] + mine[2:][-2:]]
        except Exception:  # they are not finite, or need a real generator
            return
        # One member may mean that the randomness came from elsewhere; floats may not come back.
        if len(mine) == 1 or Listing([(y, None) for y, _ in mine]).continuous:
            return
        for y, there, law in theirs:
            if not (back := sum(p for z, p in law if key_of(z) == key_of(x))):
                raise asymmetry(x, y)
            real, claimed = math.log(there / back), self.log_measure(y) - self.log_measure(x)
            if abs(real - claimed) > LOG_SLACK:
                raise SamplerError(
                    f"log_measure is wrong, or draw is not uniform: {show(y)} is drawn around "
                    f"{show(x)} with chance {there:.4g}, and the reverse with {back:.4g}, but "
                    f"log_measure puts the log of their ratio at {claimed:.4g}, not {real:.4g}"
                )

    def members(self, x: Any) -> Law:
        return self.uniform(self.parts.around(copy_of(x)))

    def log_measure(self, x: Any) -> float:
        return as_number(self.parts.log_measure(self.parts.around(copy_of(x))))


def _draw(draw: Callable[[Any, Rng], Any], region: Any, rng: Rng) -> Any:
    return draw(copy_of(region), rng)
