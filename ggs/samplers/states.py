"""What samplers of arbitrary Python states share: starting, recording, and named statistics."""

from __future__ import annotations

import functools
import itertools
import numbers
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.chains.kernel import State
from ggs.chains.trace import Columns, Estimate, Trace
from ggs.samplers._states import StateDensity, copy_of, key_of
from ggs.samplers.base import Sampler
from ggs.samplers.box import check_names
from ggs.samplers.density import Vector, check_start, density_error, show
from ggs.samplers.outcomes import Law, Outcomes

Statistics = Mapping[str, Callable[[Any], Any]]
Rng = np.random.Generator

_MOST_WATCHED = 100  # numbers in one entry of a dict state
_FLAT_DRAWS = 20_000


def check_functions(**functions: Any) -> None:
    """Refuse an argument that should be a function."""
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {show(function)}")


def objects(values: Sequence[Any]) -> NDArray[Any]:
    """A flat array of any values."""
    return np.fromiter(values, object, len(values))


def packed(values: Sequence[Any], lists: bool = False) -> NDArray[Any]:
    """Numbers, or numeric arrays of one shape, as one array; anything else as objects."""
    wanted = (numbers.Real, np.bool_, np.ndarray, *([list] if lists else []))
    if all(issubclass(kind, wanted) for kind in set(map(type, values))):
        with suppress(ValueError):  # of uneven shapes
            if (array := np.array(values)).dtype.kind in "fiub":
                return array
    return objects(values)


def _named(name: str, values: NDArray[Any], axes: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """One series for each number in what follows the first ``axes`` axes."""
    for index in itertools.product(*map(range, values.shape[axes:])):
        yield (f"{name}{list(index)}" if index else name), values[(slice(None),) * axes + index]


class StateTrace(Trace):
    """A trace of Python states. Whether they form one array is known only once all are in."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if chains := self.ragged.pop("_blocks", None):
            shape = self.log_density.shape
            forms = {(block.shape[1:], block.dtype == object) for c in chains for block in c}
            if len(forms) == 1 and not forms.pop()[1]:
                self.draws = np.stack([np.concatenate(list(c))[: shape[1]] for c in chains])
            else:
                rows = (itertools.islice(itertools.chain(*c), shape[1]) for c in chains)
                flat = packed(list(itertools.chain(*rows)), lists=True)
                self.draws = flat.reshape(*shape, *flat.shape[1:])

    @functools.cached_property
    def _entries(self) -> Columns:
        """The numeric entries of states that are dicts."""
        found: Columns = {}
        if self.draws.dtype == object and all(type(x) is dict for x in self.draws.flat):
            for key, first in self.draws.flat[0].items():
                if np.size(packed([first], lists=True)) <= _MOST_WATCHED:
                    values = packed([x.get(key) for x in self.draws.flat], lists=True)
                    if values.dtype != object:
                        values = values.reshape(*self.draws.shape, *values.shape[1:])
                        found.update(_named(str(key), values, 2))
        return found

    @functools.cached_property
    def _numbered(self) -> Columns:
        """The states numbered as they appear, for when nothing else varies, as on a flat target."""
        seen: dict[Hashable, int] = {}
        with suppress(TypeError):
            found = [seen.setdefault(key_of(x), len(seen)) for x in self.draws.T.flat]
            return {"state number": np.reshape(found, self.draws.T.shape).T}
        return {}

    def quantities(self) -> Columns:
        found = {**self._entries, **super().quantities()}
        if self.draws.dtype == object and all(one.min() == one.max() for one in found.values()):
            found |= self._numbered
        return found

    def expectation(self, function: Callable[[Any], Any]) -> Estimate:
        # A rejected move leaves one object in several draws.
        return super().expectation(lambda x: function(copy_of(x)))


class StateSampler(Sampler):
    """A sampler whose chain holds a Python object in ``state["x"]``."""

    trace_type = StateTrace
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
    def _walk(self, state: State, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        """Advance, and return the states, as a list or an array, and their log densities."""

    @abstractmethod
    def _laws(self) -> list[Callable[[Any], Law]]:
        """The exact laws of the parts of one step, in order, on a finite space."""

    def _begin(self, x: Any, rng: Rng) -> State:
        density = StateDensity(self._log_density)
        check_start(x, value := density(x))
        return {"x": copy_of(x), "log_density": value, "evaluations": 1}

    def _point(self, state: State) -> Any:
        """The chain's place as the user knows it."""
        return state["x"]

    def _log_target(self, x: Any) -> float:
        """The log density of a state of the exact chain."""
        return StateDensity(self._log_density)(x)

    def start(self, x0: Any, rng: Rng) -> State:
        if not (type(x0) is list and x0 and all(isinstance(one, numbers.Real) for one in x0)):
            try:
                return self._begin(x0, rng)
            except Exception as error:
                if x0 is None:  # which may be a state, but is more often an oversight
                    error.add_note("No start was given: call run(x0).")
                raise
        # A list of numbers is a state in its own right, unless the functions need an array.
        trial: State = {"evaluations": 1}
        try:
            state = self._begin(x0, rng)
            trial = copy_of(state)
            self._walk(trial, np.random.default_rng(0), 1, 1)
            state["evaluations"] = trial["evaluations"]
        except (TypeError, AttributeError):
            state = self._begin(np.array(x0, dtype=float), rng)
            state["evaluations"] += trial["evaluations"]
        return state

    def advance(self, state: State, rng: Rng, draws: int, thin: int) -> Columns:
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
            columns.update(_named(name, array, 1))
        return columns

    def step(self, x: Any, rng: Rng, steps: int = 1) -> Any:
        if isinstance(rng, Outcomes):  # this sampler is a part of one whose exact law is wanted
            for law in self._laws() * steps:
                x = rng.pick(law(x))
            return x
        state = self.start(x, rng)
        self._walk(state, rng, 1, steps)
        return self._point(state)

    def shortfall(self, trace: Trace, ess: float) -> dict[str, float]:
        short = super().shortfall(trace, ess)
        if short and trace.draws.dtype.kind == "f" and trace.draws.shape[1] >= _FLAT_DRAWS:
            drifting = any(one.ess < 20 for one in trace.diagnostics().values())
            if drifting and np.ptp(trace.log_density) == 0 and np.ptp(trace.draws[0], axis=0).any():
                raise density_error(
                    "the density is flat or improper: it was the same at every draw while the "
                    "chains drifted to {point}; add a prior or bounds, or take longer steps",
                    trace.draws[0, -1],
                )
        return short

    def labels(self, state: State) -> list[str] | None:
        if self._names is None:
            return None
        if (first := packed([self._point(state)], lists=True)).dtype == object:
            raise ValueError("names= is for states that are arrays; for others use statistics=")
        return check_names(self._names, first.size)

    def settings(self) -> dict[str, Any]:
        return {"statistics": list(self._statistics)}

    def evaluate(self, state: State) -> float | None:
        return StateDensity(self._log_density)(self._point(state))


def _statistic(name: str, function: Callable[[Any], Any], x: Any) -> Any:
    try:
        return function(copy_of(x))
    except Exception as error:
        error.add_note(f"The statistic {name!r} was called at {show(x)}")
        raise
