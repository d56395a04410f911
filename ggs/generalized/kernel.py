"""The base class of the samplers of arbitrary Python states."""

from __future__ import annotations

import numbers
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.errors import density_error, show
from ggs.generalized._states import StateDensity, copy_of
from ggs.generalized.enumeration import Enumerator, Law
from ggs.generalized.monitored import named, objects, packed
from ggs.generalized.trace import PythonState, StateTrace
from ggs.model.bounds import check_names
from ggs.model.density import check_repeatable, check_start
from ggs.model.undefined import is_floor
from ggs.results.trace import Columns, Trace
from ggs.run.kernel import Criterion, Warmup
from ggs.run.sampler import Sampler

Statistics = Mapping[str, Callable[[Any], Any]]
Rng = np.random.Generator
Draw = Callable[[Any, Rng], Any]

_DRIFT_DRAWS = 20_000  # a chain, after which a drift is no longer put down to chance
_LEAST_RISE = 50  # of the log density: far more than it varies by in the typical set
_DRIFT_ESS = 20  # a random walk's ESS stays at a few a chain, however long it runs
_FLOOR_STEPS = 10_000  # in which a chain may wander off a floor that stands for -inf
_TRIAL_STEPS = 8  # that show whether the user's functions write fractions


def check_functions(**functions: Any) -> None:
    """Refuse an argument that should be a function."""
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {show(function)}")


class StateSampler(Sampler[PythonState, None]):
    """A sampler whose chain holds a Python object."""

    state_type, trace_type = PythonState, StateTrace
    #: Whether draws that are arrays of one shape are joined into one array.
    _packs = True

    def __init__(
        self, log_density: Any, statistics: Statistics | None, names: Sequence[str] | None
    ) -> None:
        self._log_density = log_density
        if not isinstance(statistics, Mapping | None):
            raise TypeError(f"statistics must map names to functions, not {show(statistics)}")
        self._statistics = dict(statistics or {})
        for name, function in self._statistics.items():
            if not isinstance(name, str) or name[:1] == "_" or name in ("draws", "log_density"):
                raise ValueError(f"a statistic cannot be named {name!r}")
            check_functions(**{f"the statistic {name!r}": function})
        self._names = names

    @abstractmethod
    def _walk(self, state: PythonState, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        """Advance, and return the states, as a list or an array, and their log densities."""

    @abstractmethod
    def _laws(self) -> list[Callable[[Any], Law]]:
        """The exact laws of the parts of one step, in order, on a finite space."""

    def _begin(self, x: Any, rng: Rng) -> PythonState:
        check_start(x, value := self._log_f(x))
        return PythonState(x=copy_of(x), log_density=value, evaluations=1)

    def _point(self, state: PythonState) -> Any:
        """The chain's place as the user knows it."""
        return state.x

    def _log_f(self, x: Any) -> float:
        return StateDensity(self._log_density)(x)

    def _log_target(self, x: Any) -> float:
        """The log density of a state of the exact chain."""
        return self._log_f(x)

    def start(self, x0: Any, rng: Rng) -> PythonState:
        state = self._open(x0, rng)
        self._check_repeatable(state)
        state.warming, x = True, state.x
        # A fraction written into an array of integers is cut off without a word.
        for key, value in list(x.items()) if type(x) is dict else [(..., x)]:
            if type(value) is np.ndarray and value.dtype.kind in "iu":
                trial = replace(state, x=copy_of(_replaced(state.x, key, value.view(_Whole))))
                try:
                    self._walk(trial, np.random.default_rng(0), 1, _TRIAL_STEPS)
                except _Fraction:
                    state.x = _replaced(state.x, key, value.astype(float))
                except Exception:  # any real fault comes again in the run, with the draws so far
                    pass
                state.evaluations = trial.evaluations
        return state

    def _open(self, x0: Any, rng: Rng) -> PythonState:
        """A chain's state, for a run or for a single step."""
        if not (type(x0) is list and x0 and all(isinstance(one, numbers.Real) for one in x0)):
            try:
                return self._begin(x0, rng)
            except Exception as error:
                if x0 is None:  # which may be a state, but is more often an oversight
                    error.add_note("No start was given: call run(x0).")
                raise
        # A list of numbers is a state in its own right, unless the functions need an array.
        trial = PythonState(x=x0, log_density=0, evaluations=1)
        try:
            state = self._begin(x0, rng)
            trial = replace(state, warming=True)
            self._walk(trial, np.random.default_rng(0), 1, 1)
            state.evaluations = trial.evaluations
        except (TypeError, AttributeError):
            state = self._begin(np.array(x0, dtype=float), rng)
            state.evaluations += trial.evaluations
        return state

    def _check_repeatable(self, state: PythonState) -> None:
        point = self._point(state)
        state.evaluations += 1
        check_repeatable(point, state.log_density, self._log_f(point))

    def tune(self, states: list[PythonState], tuning: None, warmup: Warmup) -> tuple[None, int]:
        for state, window in zip(states, warmup.last, strict=False):
            if is_floor(state.log_density) and not np.ptp(window["log_density"]):
                if warmup.limit is None and warmup.steps < _FLOOR_STEPS:
                    return None, warmup.steps
                raise density_error(
                    f"the log density is {state.log_density:.3g} all around the start, as at "
                    "{point}, which is as good as -inf; start where the density is positive",
                    self._point(state),
                )
        return None, self.next_window(warmup)

    def freeze(self, states: list[PythonState], tuning: None) -> None:
        for state in states:
            self._check_repeatable(state)  # noise may show only near the mass
            state.warming = False

    def advance(self, state: PythonState, tuning: None, rng: Rng, draws: int, thin: int) -> Columns:
        points, log_density = self._walk(state, rng, draws, thin)
        columns = {"log_density": log_density, **self._measure(points)}
        if isinstance(points, np.ndarray):
            return {**columns, "draws": points}
        if not self._packs:
            return {**columns, "draws": objects(points)}
        return {**columns, "_blocks": objects([packed(points)])}

    def _measure(self, points: Any) -> Columns:
        columns: Columns = {}
        if self._statistics and isinstance(points, np.ndarray) and points.ndim == 1:
            points = points.tolist()
        for name, function in self._statistics.items():
            values: list[Any] = []
            last: Any = values
            for x in points:
                if x is not last:
                    last, value = x, copy_of(_statistic(name, function, x))
                values.append(value)
            array = packed([list(v) if type(v) is tuple else v for v in values], lists=True)
            if array.dtype == object:
                raise TypeError(
                    f"the statistic {name!r} must return a number, or always as many numbers, "
                    f"but returned {show(values[-1])}"
                )
            if (undefined := np.isnan(array).reshape(len(array), -1).any(axis=1)).any():
                point = points[int(undefined.argmax())]
                raise ValueError(f"the statistic {name!r} is NaN at {show(point)}")
            columns.update(named(name, array))
        return columns

    def step(self, x: Any, rng: Rng, steps: int = 1) -> Any:
        if isinstance(rng, Enumerator):  # this sampler is a part of one whose exact law is wanted
            for law in self._laws() * steps:
                x = rng.pick(law(x))
            return x
        if not isinstance(rng, np.random.Generator):
            raise TypeError(
                f"step needs a generator, not {show(rng)}: make one with "
                "np.random.default_rng(seed), and pass it to every step"
            )
        state = self._open(x, rng)
        self._walk(state, rng, 1, steps)
        return self._point(state)

    def criteria(self) -> list[Criterion]:
        return [Criterion("proper density", _check_proper), *super().criteria()]

    def labels(self, state: PythonState) -> list[str] | None:
        if self._names is None:
            return None
        if (first := packed([self._point(state)], lists=True)).dtype == object:
            raise ValueError("names= is for states that are arrays; for others use statistics=")
        return check_names(self._names, first.size)

    def settings(self) -> dict[str, Any]:
        return {"statistics": list(self._statistics)}

    def evaluate(self, state: PythonState) -> float | None:
        return self._log_f(self._point(state))


class _Fraction(Exception):
    pass


class _Whole(np.ndarray[Any, Any]):
    """An array of integers that refuses to round what is written into it."""

    def __setitem__(self, place: Any, value: Any) -> None:
        if self.dtype.kind in "iu" and (np.asarray(value) % 1).any():
            raise _Fraction
        super().__setitem__(place, value)


def _replaced(x: Any, key: Any, value: Any) -> Any:
    return value if key is ... else {**x, key: value}


def _check_proper(trace: Trace, ess: float) -> dict[str, float]:
    """Stop a run whose chains are leaving for infinity."""
    if trace.draws.shape[1] < _DRIFT_DRAWS:
        return {}
    log_density, last = trace.log_density, trace.draws[0, -1]
    eighths = np.array_split(log_density, 8, axis=1)
    lows, highs = (np.array([end(one, axis=1) for one in eighths]) for end in (np.min, np.max))
    if (lows[2:] > highs[:-2]).all() and (lows[-1] - highs[0] > _LEAST_RISE).all():
        raise density_error(
            "the density is improper, or its mass is too far for these steps: it rose all through "
            "the run, up to {point}; add a prior or bounds, start nearer, or take longer steps",
            last,
        )
    moving = any(np.ptp(one[0]) for one in trace.quantities().values() if one.dtype.kind == "f")
    drifting = any(one.ess < _DRIFT_ESS for one in trace.diagnostics().values())
    if moving and drifting and np.ptp(log_density) == 0:
        raise density_error(
            "the density is flat or improper: it was the same at every draw while the chains "
            "drifted to {point}; add a prior or bounds, or take longer steps",
            last,
        )
    return {}


def _statistic(name: str, function: Callable[[Any], Any], x: Any) -> Any:
    try:
        value = function(copy_of(x))
    except Exception as error:
        error.add_note(f"The statistic {name!r} was called at {show(x)}")
        raise
    masked = isinstance(value, np.ma.MaskedArray)
    return value.astype(float).filled(np.nan) if masked and value.mask.any() else value
