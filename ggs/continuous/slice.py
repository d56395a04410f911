"""Slice samplers on R^d: algorithm 2.1 of the paper, and Neal's procedures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ggs._arrays import Vector
from ggs._core import Target
from ggs.continuous._slice import Bracket, CoordinateSlices
from ggs.continuous.proper import immobile
from ggs.errors import show
from ggs.model import undefined
from ggs.model.bounds import Box, as_point, check_names
from ggs.model.density import Density, Layout, Scalar, check_repeatable, check_start
from ggs.results.state import ChainState
from ggs.results.trace import Columns
from ggs.run.kernel import Warmup
from ggs.run.sampler import Sampler

LevelSetDraw = Callable[[Vector, np.random.Generator], Any]

_BRACKETS = {"stepping_out": int(Bracket.STEPPING_OUT), "doubling": int(Bracket.DOUBLING)}
# A coordinate is held fast if this many draws lie within this many roundings of each other.
_HELD_DRAWS, _HELD_ROUNDINGS = 64, 32


@dataclass
class SliceState(ChainState):
    """One chain of a slice sampler."""

    x: Vector
    scalar: bool  # whether the user's function takes a float
    values: Vector  # of the log factors
    log_density: float
    widths: Vector  # of the first bracket along each coordinate
    turn: int = 0  # moves take the coordinates in turn


@dataclass(frozen=True)
class SliceTuning:
    """How brackets are found."""

    bracket: int
    adapting: bool = False  # whether moves change the widths
    warming: bool = False


def _layout(state: SliceState) -> Layout:
    return Scalar() if state.scalar else Layout()


class ProductSliceSampler(Sampler[SliceState, SliceTuning]):
    """The slice sampler of algorithm 2.1, for a density that is a product of factors.

    Each step draws a level under every factor, then a point at which all factors exceed theirs.

    Parameters
    ----------
    log_factors
        The logs of the factors f_k: Python, numba or ``LowLevelCallable`` functions.
    draw
        ``draw(log_levels, rng)`` returns a point uniform on the set where every
        ``log_factors[k](x) >= log_levels[k]``. Without it, each coordinate in turn moves by
        shrinkage, as in `SliceSampler`.
    bounds, width, method, names
        As for `SliceSampler`.
    """

    watches_log_density = False
    state_type, tuning_type = SliceState, SliceTuning

    def __init__(
        self,
        log_factors: Sequence[Any],
        draw: LevelSetDraw | None = None,
        *,
        bounds: Any = None,
        width: Any = None,
        method: Literal["stepping_out", "doubling"] = "stepping_out",
        names: Sequence[str] | None = None,
    ) -> None:
        if callable(log_factors) or not len(log_factors):
            raise TypeError("log_factors must be a list of one or more functions")
        self._factors = [Density(factor) for factor in log_factors]
        self._box, self._names = Box(bounds), names
        if method not in _BRACKETS:
            raise ValueError(f"method must be 'stepping_out' or 'doubling', not {method!r}")
        self._width = None if width is None else np.array(width, dtype=float)
        if self._width is not None and not ((self._width > 0) & (self._width < np.inf)).all():
            raise ValueError(f"width must be positive and finite, not {show(width)}")
        self._bracket = _BRACKETS[method]
        self._draw = draw
        self.compiled = draw is None and all(factor.compiled for factor in self._factors)

    def start(self, x0: Any, rng: np.random.Generator) -> SliceState:
        point = as_point(x0)
        self._box.check(point)
        x, widths = point.reshape(-1), np.ones(point.size)
        if self._width is not None:
            if self._width.size not in (1, x.size):
                raise ValueError(f"there are {self._width.size} widths for {x.size} coordinates")
            widths[:] = self._width.ravel()
        state = SliceState(x, point.ndim == 0, x, 0, widths, evaluations=len(self._factors))
        state.values = np.array([target(x) for target in self._targets(state)])
        state.log_density = float(state.values.sum())
        check_start(point[()], state.log_density)
        return state

    def first_tuning(self, states: list[SliceState]) -> SliceTuning:
        if len({(state.scalar, state.x.size) for state in states}) > 1:
            raise ValueError("all starts must have the same shape")
        return SliceTuning(self._bracket)

    def _targets(self, state: SliceState) -> tuple[Target, ...]:
        return tuple(factor.target(_layout(state)) for factor in self._factors)

    def advance(
        self,
        state: SliceState,
        tuning: SliceTuning,
        rng: np.random.Generator,
        draws: int,
        thin: int,
    ) -> Columns:
        targets, exact = self._targets(state), self._level_set_draw(state)
        missed: list[Vector] = []
        for target in targets:
            target.undefined = None if exact else missed
        sides = self._box.sides(state.x.size)
        slices = CoordinateSlices(
            targets, _layout(state), *sides, state, tuning.bracket, tuning.adapting
        )
        points, log_density = slices.run(rng, draws, thin, exact)
        for target in targets:
            target.undefined = None

        def strict(x: Vector) -> float:
            return sum(target(x) for target in targets)

        undefined.count(state.undefined, missed, strict)
        if not tuning.warming:
            undefined.check_far(missed, strict, points, log_density)
        state.evaluations += sum(target.evaluations for target in targets)
        return {"draws": points[:, 0] if state.scalar else points, "log_density": log_density}

    def _level_set_draw(self, state: SliceState) -> LevelSetDraw | None:
        if (draw := self._draw) is None:
            return None

        def checked(log_levels: Vector, rng: np.random.Generator) -> Vector:
            point = np.array(draw(log_levels, rng), dtype=float)
            if point.size != state.x.size:
                raise ValueError(f"draw returned {show(point)}, which is not shaped like x0")
            self._box.check(point, "the result of draw")
            return point.reshape(-1)

        return checked

    def tune(
        self, states: list[SliceState], tuning: SliceTuning, warmup: Warmup
    ) -> tuple[SliceTuning, int]:
        first = states[0]
        check_repeatable(_layout(first).point(first.x), first.log_density, self.evaluate(first))
        first.evaluations += len(self._factors)
        for state in states:
            state.turn = 0
        # The first window finds the mass from any start, at any scale.
        bracket = self._bracket if warmup.windows else int(Bracket.GROWING)
        tuning = SliceTuning(bracket, adapting=self._width is None, warming=True)
        if not warmup.windows and warmup.limit:
            return tuning, min(self.warmup_range[0], -(-warmup.limit // 2))
        window = self.next_window(warmup)
        if not window and warmup.windows > 1 and self._draw is None:
            self._check_room(first, warmup)
        return tuning, window

    def _check_room(self, state: SliceState, warmup: Warmup) -> None:
        """Refuse a density that holds a coordinate fast, which would pass for convergence."""
        points = np.array([one["draws"].reshape(-1, state.x.size) for one in warmup.last])
        rounding = _HELD_ROUNDINGS * np.spacing(np.abs(points[:, 0]))
        held = (np.ptp(points, axis=1) <= rounding).all(axis=0)
        held &= np.less(*self._box.sides(state.x.size))
        if points.shape[1] >= _HELD_DRAWS and held.any():
            names = self.labels(state) or [f"x[{i}]" for i in range(state.x.size)]
            raise immobile(np.flatnonzero(held)).error(names, _layout(state).point(state.x))

    def freeze(self, states: list[SliceState], tuning: SliceTuning) -> SliceTuning:
        return SliceTuning(self._bracket)

    def labels(self, state: SliceState) -> list[str] | None:
        return check_names(self._names, state.x.size)

    def settings(self) -> dict[str, Any]:
        method = [self._bracket, self._draw is None]
        return {"bounds": self._box.table, "width": self._width, "method": method}

    def evaluate(self, state: SliceState) -> float:
        return sum(target(state.x) for target in self._targets(state))


class SliceSampler(ProductSliceSampler):
    """Neal's slice sampler, along each coordinate in turn.

    `ggs.sample` is far faster where coordinates are correlated.

    Parameters
    ----------
    log_density
        A Python, numba or ``LowLevelCallable`` function, of a float if ``x0`` is a number and of
        an array otherwise. It need not be normalised.
    bounds
        ``(low, high)``, or one such pair for each coordinate; None leaves a side open. The
        density is never called outside them.
    width
        The length of the first bracket, for all coordinates or for each. By default it is
        learned in warm-up.
    method
        How the bracket is widened before it shrinks: ``"stepping_out"``, by at most 32 widths, or
        ``"doubling"``, with its acceptance test.
    names
        The names of the coordinates.
    """

    def __init__(
        self,
        log_density: Any,
        *,
        bounds: Any = None,
        width: Any = None,
        method: Literal["stepping_out", "doubling"] = "stepping_out",
        names: Sequence[str] | None = None,
    ) -> None:
        super().__init__([log_density], bounds=bounds, width=width, method=method, names=names)
