"""Slice samplers on R^d: algorithm 2.1 of the paper, and Neal's procedures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, Unpack

import numpy as np

from ggs._arrays import Vector
from ggs._core import Target
from ggs.continuous._chart import Chart
from ggs.continuous._slice import Bracket, Walker
from ggs.errors import density_error, listing, show
from ggs.model.bounds import Box, as_point, check_names
from ggs.model.density import Density, Layout, Scalar, check_start
from ggs.results.trace import Columns, Trace
from ggs.run.kernel import State, Warmup
from ggs.run.options import RunOptions
from ggs.run.sampler import Sampler

LevelSetDraw = Callable[[Vector, np.random.Generator], Any]

_BRACKETS = {"stepping_out": int(Bracket.STEPPING_OUT), "doubling": int(Bracket.DOUBLING)}


class SliceFamily(Sampler[State, None]):
    """What the samplers that run on a `Walker` share."""

    watches_log_density = False

    def __init__(self, factors: Sequence[Any], bounds: Any, names: Sequence[str] | None) -> None:
        self._factors = [Density(factor) for factor in factors]
        self._box = Box(bounds)
        self._names = names
        self.compiled = all(factor.compiled for factor in self._factors)

    def run(
        self, x0: Any = None, *, starts: Sequence[Any] | None = None, **options: Unpack[RunOptions]
    ) -> Trace:
        if (
            starts is not None
            and len({as_point(start).shape for start in self._listed(starts)}) > 1
        ):
            raise ValueError("all starts must have the same shape")
        return super().run(x0, starts=starts, **options)

    def start(self, x0: Any, rng: np.random.Generator) -> State:
        point = as_point(x0)
        self._box.check(point)
        x = point.reshape(-1)
        state: State = {
            "scalar": point.ndim == 0,
            "x": x,
            "u": x.copy(),
            "widths": np.ones(x.size),  # of the first bracket along each direction
            "bracket": int(Bracket.STEPPING_OUT),
            "adapting": False,  # whether moves change the widths
            "turn": 0,  # lines take the directions in turn
            "moves": x.size,  # a draw
            "evaluations": len(self._factors),
        }
        state["values"] = np.array([target(x) for target in self._targets(state)])
        state["log_density"] = float(state["values"].sum())
        check_start(point[()], state["log_density"])
        return state

    def _targets(self, state: State) -> tuple[Target, ...]:
        return tuple(factor.target(_layout(state)) for factor in self._factors)

    def _walk(self, state: State, action: Callable[[Walker], Any]) -> Any:
        targets = self._targets(state)
        chart = Chart(*self._box.sides(state["x"].size), state.get("warps"), state.get("bend"))
        result = action(Walker(targets, _layout(state), chart, state))
        state["evaluations"] += sum(target.evaluations for target in targets)
        return result

    def _level_set_draw(self, state: State) -> LevelSetDraw | None:
        return None

    def advance(
        self, state: State, tuning: None, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        exact = self._level_set_draw(state)
        points, log_density = self._walk(state, lambda walker: walker.run(rng, draws, thin, exact))
        return {"draws": points[:, 0] if state["scalar"] else points, "log_density": log_density}

    def _names_of(self, state: State) -> list[str]:
        return self.labels(state) or [f"x[{i}]" for i in range(state["x"].size)]

    def _check_room(self, state: State, warmup: Warmup) -> None:
        """Refuse a density that holds a coordinate fast, which would pass for convergence."""
        points = np.array([one["draws"].reshape(-1, state["x"].size) for one in warmup.last])
        fast = (np.ptp(points, axis=1) <= 32 * np.spacing(np.abs(points[:, 0]))).all(axis=0)
        if points.shape[1] >= 64 and fast.any():
            names = listing([self._names_of(state)[i] for i in np.flatnonzero(fast)])
            raise density_error(
                f"no chain can move {names} from {{point}} by more than rounding. Parameters must "
                "be continuous and free of equality constraints, and the log density not so large "
                "that rounding hides its changes",
                _layout(state).point(state["x"]),
            )

    def labels(self, state: State) -> list[str] | None:
        return check_names(self._names, state["x"].size)

    def settings(self) -> dict[str, Any]:
        return {"bounds": self._box.table}

    def evaluate(self, state: State) -> float:
        return sum(target(state["x"]) for target in self._targets(state))


def _layout(state: State) -> Layout:
    return Scalar() if state["scalar"] else Layout()


class ProductSliceSampler(SliceFamily):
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
        super().__init__(log_factors, bounds, names)
        if method not in _BRACKETS:
            raise ValueError(f"method must be 'stepping_out' or 'doubling', not {method!r}")
        self._width = None if width is None else np.array(width, dtype=float)
        if self._width is not None and not ((self._width > 0) & (self._width < np.inf)).all():
            raise ValueError(f"width must be positive and finite, not {show(width)}")
        self._bracket = _BRACKETS[method]
        self._draw = draw
        self.compiled &= draw is None

    def start(self, x0: Any, rng: np.random.Generator) -> State:
        state = super().start(x0, rng)
        state["bracket"] = self._bracket
        if self._width is not None:
            if self._width.size not in (1, size := state["x"].size):
                raise ValueError(f"there are {self._width.size} widths for {size} coordinates")
            state["widths"][:] = self._width.ravel()
        return state

    def _level_set_draw(self, state: State) -> LevelSetDraw | None:
        if (draw := self._draw) is None:
            return None

        def checked(log_levels: Vector, rng: np.random.Generator) -> Vector:
            point = np.array(draw(log_levels, rng), dtype=float)
            if point.size != state["x"].size:
                raise ValueError(f"draw returned {show(point)}, which is not shaped like x0")
            self._box.check(point, "the result of draw")
            return point.reshape(-1)

        return checked

    def tune(self, states: list[State], tuning: None, warmup: Warmup) -> tuple[None, int]:
        return None, self._tune(states, warmup)

    def _tune(self, states: list[State], warmup: Warmup) -> int:
        for state in states:
            state["adapting"] = self._width is None
            # The first window finds the mass from any start, at any scale.
            state["bracket"] = self._bracket if warmup.windows else int(Bracket.GROWING)
            state["turn"] = 0
        if not warmup.windows and warmup.limit:
            return min(self.warmup_range[0], -(-warmup.limit // 2))
        window = self.next_window(warmup)
        if not window and warmup.windows > 1 and self._draw is None:
            self._check_room(states[0], warmup)
        return window

    def freeze(self, states: list[State], tuning: None) -> None:
        for state in states:
            self._freeze(state)

    def _freeze(self, state: State) -> None:
        state["adapting"], state["bracket"] = False, self._bracket

    def settings(self) -> dict[str, Any]:
        method = [self._bracket, self._draw is None]
        return {**super().settings(), "width": self._width, "method": method}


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
