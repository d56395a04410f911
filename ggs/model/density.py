"""A user's log density, whether Python, numba or C, as a target for the compiled loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ggs._arrays import Vector
from ggs._core import PointerTarget, PythonTarget, Target, capsule_addresses
from ggs.errors import DensityError, density_error, show
from ggs.model import _budget, extras, jit
from ggs.model.undefined import UndefinedError

_SCALAR_SIGNATURES = ("double (double)", "double (double, void *)")
_VECTOR_SIGNATURES = ("double (int, double *)", "double (int, double *, void *)")
# A vectorized function gets only these sizes, and 1, since JAX compiles anew for each.
_BATCH_SIZES = (512, 128, 32, 8)
# A difference between two calls at one point that rounding explains, as in single precision or a
# threaded sum: absolute, and relative to the log density.
_NOISE, _RELATIVE_NOISE = 0.01, 1e-5


def as_number(value: Any) -> float:
    """What a log density returned, be it a NumPy scalar or a one-element array, as a float."""
    if type(value) in (float, int):
        return float(value)
    array = _as_numbers(value)
    if array.size != 1:
        raise TypeError(f"the log density must return one number, but returned {show(value)}")
    if np.ma.is_masked(value):
        raise UndefinedError("the log density is masked")
    if math.isnan(number := float(array.item())) and np.iscomplexobj(value):
        raise UndefinedError(f"the log density is complex, {value}")
    return number


def _as_numbers(value: Any) -> Vector:
    """Log densities as floats, with NaN for those that are masked or complex."""
    if hasattr(value, "to") and (hasattr(value, "unit") or hasattr(value, "units")):
        value = value.to("")  # a quantity of astropy, pint or unyt: Jy / mJy is a factor of 1000
        value = value.magnitude if hasattr(value, "magnitude") else value.value
    array = np.asarray(value)
    if array.dtype.kind not in "fiuc":
        raise TypeError(f"the log density must return one number, but returned {show(value)}")
    if array.dtype.kind == "c":
        array = np.where(array.imag == 0, array.real, np.nan)
    if np.ma.is_masked(value):
        array = np.where(value.mask, np.nan, array)
    return array.astype(float)


def blame(error: BaseException, point: Any) -> None:
    """Record on an exception from the user's function where that function was called."""
    error.add_note(f"The log density was called at {show(point)}")
    vars(error)["point"] = point


def _not_finite(point: Any, value: float) -> DensityError:
    error = (UndefinedError if math.isnan(value) else DensityError)(
        f"the log density is {value} at {show(point)}; "
        "where the density is zero return -inf, or give bounds"
    )
    error.point = point
    return error


def refuse(point: Any, value: float) -> NoReturn:
    """Raise the error for a log density of NaN or +inf."""
    raise _not_finite(point, value)


def check_repeatable(point: Any, first: float, second: float) -> None:
    """Refuse a density that gave two values at one point, further apart than rounding allows."""
    if not math.isclose(first, second, rel_tol=_RELATIVE_NOISE, abs_tol=_NOISE):
        raise density_error(
            f"the log density gave {first:.8g} and then {second:.8g} at the same point, {{point}}. "
            "It must not be random: draw any random numbers that it needs once, outside it",
            point,
        )


def check_start(point: Any, value: float) -> None:
    """Refuse a start where the density is zero."""
    if value == -math.inf:
        raise density_error(
            "the log density is -inf at the start {point}; start where the density is positive",
            point,
        )


@dataclass(frozen=True)
class Layout:
    """How the flat vector of the compiled loops becomes the user's arguments: as it is."""

    def bind(self, function: Callable[..., Any]) -> Callable[[Vector], Any]:
        """A function of the flat vector, written so that numba can compile it."""
        return function

    def bind_rows(self, function: Callable[..., Any]) -> Callable[[Vector], Any]:
        """A function of (n, d) points, for a vectorized density."""
        return function

    def point(self, x: Vector) -> Any:
        """The flat vector as the user knows it."""
        return x


@dataclass(frozen=True)
class Scalar(Layout):
    """The user's function takes a float."""

    def bind(self, function: Callable[..., Any]) -> Callable[[Vector], Any]:
        return lambda x: function(x[0])

    def bind_rows(self, function: Callable[..., Any]) -> Callable[[Vector], Any]:
        return lambda x: function(x[:, 0])

    def point(self, x: Vector) -> Any:
        return float(x[0])


class Density:
    """A log density of doubles.

    Parameters
    ----------
    function
        A Python callable, a numba ``njit`` or ``cfunc`` function, or a ``LowLevelCallable``.
    args
        More arguments for it, after those of the layout.
    vectorized
        Whether it takes many points, along a first axis, and returns a value for each.
    """

    def __init__(self, function: Any, args: Sequence[Any] = (), vectorized: bool = False) -> None:
        kinds = {cls.__name__ for cls in type(function).__mro__}  # naming them imports nothing
        self._numba = bool(kinds & {"CPUDispatcher", "CFunc"}) and not vectorized
        self._low_level = "LowLevelCallable" in kinds
        if self._low_level and function.signature not in _SCALAR_SIGNATURES + _VECTOR_SIGNATURES:
            raise TypeError(
                f"a LowLevelCallable density cannot have the signature {function.signature!r}; "
                f"use one of {_SCALAR_SIGNATURES + _VECTOR_SIGNATURES}"
            )
        if not self._low_level and not callable(function):
            raise TypeError(f"the log density must be a function, not {show(function)}")
        if not isinstance(args, tuple | list):
            raise TypeError(f"args must be a tuple, such as (data,), not {show(args)}")
        if (args or vectorized) and (self._low_level or "CFunc" in kinds):
            raise TypeError("a C function can take neither args= nor vectorized=")
        if self._numba and jit.is_parallel(function):
            self._numba = False  # it has threads of its own, and two callers at once can abort
        self.function, self.args, self.vectorized = function, tuple(args), bool(vectorized)
        self.compiled = self._numba or self._low_level
        self._entries: dict[Layout, jit.Entry | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_entries": {}}

    def target(self, layout: Layout) -> Target:
        """A new target, for one thread, which counts its own evaluations."""
        return self._target(_Reporter(layout))

    def _target(self, reporter: _Reporter) -> Target:
        return _budget.current().capped(self._uncapped(reporter))

    def _uncapped(self, reporter: _Reporter) -> Target:
        layout = reporter.layout
        scalar = isinstance(layout, Scalar)
        if self._low_level:
            by_value = self.function.signature in _SCALAR_SIGNATURES
            if by_value and not scalar:
                raise TypeError(f"a density of type {self.function.signature!r} needs a scalar x0")
            addresses = capsule_addresses(tuple.__getitem__(self.function, 0))
            return PointerTarget(reporter, *addresses, by_value)
        if self.vectorized:
            return PythonTarget(reporter, lambda x: self._one_row(layout, x), False)
        if self._numba:
            if layout not in self._entries:
                form = "scalar" if scalar else "vector" if type(layout) is Layout else "other"
                self._entries[layout] = jit.entry(self.function, layout, form, self.args)
            if entry := self._entries[layout]:
                reporter.entry, user_data = entry, entry.arguments.ctypes.data
                return PointerTarget(reporter, entry.compiled.address, user_data, False)
        function = self._with_args()
        return PythonTarget(reporter, function if scalar else layout.bind(function), scalar)

    def _with_args(self) -> Callable[..., Any]:
        function, args = self.function, self.args
        return (lambda *point, **named: function(*point, *args, **named)) if args else function

    def _one_row(self, layout: Layout, x: Vector) -> Any:
        values, more = extras.split(layout.bind_rows(self._with_args())(x[None]))
        return (values, {name: part[0] for name, part in more.items()}) if more else values

    def batch(self, layout: Layout, points: Vector) -> Vector:
        """For each of (n, d) points: the log density, or NaN if undefined, then any extras."""
        points = np.ascontiguousarray(points, dtype=float)
        if (
            self.vectorized
            and len(points)
            and (table := self._all_at_once(layout, points)) is not None
        ):
            return table
        reporter = _Reporter(layout, extras={})
        values = self._target(reporter).rows(points)
        return extras.table(values, reporter.extras or {})

    def _all_at_once(self, layout: Layout, points: Vector) -> Vector | None:
        """None if some row is at fault, which calls of one row at a time then find."""
        function, tables = layout.bind_rows(self._with_args()), []
        for rows, used in _batches(points):
            _budget.current().spend(len(rows))
            try:
                values, more = extras.split(function(rows))
            except Exception:
                return None
            if (numbers := _as_numbers(values)).size != len(rows):
                raise TypeError(
                    f"a vectorized log density must return a value for each of its {len(rows)} "
                    f"points, but returned the shape {numbers.shape}"
                )
            tables.append(extras.beside(numbers.ravel(), more)[:used])
        table = np.concatenate(tables)
        return None if (table[:, 0] == math.inf).any() else table

    def extras_at(self, layout: Layout, x: Vector) -> list[extras.Extra]:
        """The extras that the function returns at a point. It costs one call."""
        reporter = _Reporter(layout, extras={})
        self._target(reporter)(x)
        return extras.describe((reporter.extras or {}).get(0, {}))


def _batches(points: Vector) -> Iterator[tuple[Vector, int]]:
    """Copies of the points in batches of a few fixed sizes, and the rows of each that count."""
    start = 0
    while (left := len(points) - start) > 0:
        size = next((one for one in _BATCH_SIZES if left > one / 2), _BATCH_SIZES[-1])
        yield points[np.minimum(np.arange(start, start + size), len(points) - 1)], min(size, left)
        start += size


@dataclass
class _Reporter:
    """What a target calls when an evaluation is not an ordinary float."""

    layout: Layout
    entry: jit.Entry | None = None  # of a numba function, which this keeps alive
    extras: dict[int, dict[str, Any]] | None = None  # by the number of the call, if wanted

    def number(self, result: Any, call: int) -> float:
        value, more = extras.split(result)
        number = as_number(value)
        if more and self.extras is not None and math.isfinite(number):
            self.extras[call] = extras.copied(more)
        return number

    def failure(self, x: Vector, value: float, error: Exception | None = None) -> Exception:
        # A numba function that raised has returned NaN. Called from Python, it raises for real.
        if self.entry is not None:
            try:
                self.entry.replay(x.copy())
            except Exception as raised:
                error = raised
        if error is None:
            return _not_finite(self.layout.point(x), value)
        blame(error, self.layout.point(x))
        return error
