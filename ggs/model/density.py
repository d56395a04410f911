"""A user's log density, whether Python, numba or C, as a target for the compiled loops."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ggs._arrays import Vector
from ggs._core import PointerTarget, PythonTarget, Target, capsule_addresses
from ggs.errors import density_error, show

_SCALAR_SIGNATURES = ("double (double)", "double (double, void *)")
_VECTOR_SIGNATURES = ("double (int, double *)", "double (int, double *, void *)")


def as_number(value: Any) -> float:
    """What a log density returned, be it a NumPy scalar or a one-element array, as a float."""
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "fiu":
        raise TypeError(f"the log density must return one number, but returned {show(value)}")
    return float(array.item())


def blame(error: BaseException, point: Any) -> None:
    """Record on an exception from the user's function where that function was called."""
    error.add_note(f"The log density was called at {show(point)}")
    if isinstance(error, OverflowError):
        error.add_note("Slice samplers look beyond the mass: give bounds, or return -inf there.")
    vars(error)["point"] = point


def refuse(point: Any, value: float) -> NoReturn:
    """Raise the error for a log density of NaN or +inf."""
    raise density_error(
        f"the log density is {value} at {{point}}; "
        "where the density is zero return -inf, or give bounds",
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

    def point(self, x: Vector) -> Any:
        """The flat vector as the user knows it."""
        return x


@dataclass(frozen=True)
class Scalar(Layout):
    """The user's function takes a float."""

    def bind(self, function: Callable[..., Any]) -> Callable[[Vector], Any]:
        return lambda x: function(x[0])

    def point(self, x: Vector) -> Any:
        return float(x[0])


class Density:
    """A log density of doubles.

    Parameters
    ----------
    function
        A Python callable, a numba ``njit`` or ``cfunc`` function, or a ``LowLevelCallable``.
    """

    def __init__(self, function: Any) -> None:
        kinds = {cls.__name__ for cls in type(function).__mro__}  # naming them imports nothing
        self._numba = bool(kinds & {"CPUDispatcher", "CFunc"})
        self._low_level = "LowLevelCallable" in kinds
        if self._low_level and function.signature not in _SCALAR_SIGNATURES + _VECTOR_SIGNATURES:
            raise TypeError(
                f"a LowLevelCallable density cannot have the signature {function.signature!r}; "
                f"use one of {_SCALAR_SIGNATURES + _VECTOR_SIGNATURES}"
            )
        if not self._low_level and not callable(function):
            raise TypeError(f"the log density must be a function, not {show(function)}")
        self.function = function
        self.compiled = self._numba or self._low_level

    def target(self, layout: Layout) -> Target:
        """A new target, for one thread, which counts its own evaluations."""
        scalar = isinstance(layout, Scalar)
        if self._low_level:
            by_value = self.function.signature in _SCALAR_SIGNATURES
            if by_value and not scalar:
                raise TypeError(f"a density of type {self.function.signature!r} needs a scalar x0")
            addresses = capsule_addresses(tuple.__getitem__(self.function, 0))
            return PointerTarget(_Reporter(layout), *addresses, by_value)
        if self._numba:
            flat, pointer = _compile(self.function, layout)
            return PointerTarget(_Reporter(layout, flat), pointer.address, 0, False)
        function = self.function if scalar else layout.bind(self.function)
        return PythonTarget(_Reporter(layout), function, scalar)


@dataclass
class _Reporter:
    """What a target calls when an evaluation is not an ordinary float."""

    layout: Layout
    replay: Callable[[Vector], Any] | None = None
    number = staticmethod(as_number)

    def blame(self, error: Exception, x: Vector) -> None:
        blame(error, self.layout.point(x))

    def refuse(self, x: Vector, value: float) -> NoReturn:
        # A numba function that raised has returned NaN. Called from Python, it raises for real.
        if self.replay is not None:
            try:
                self.replay(x.copy())
            except Exception as error:
                self.blame(error, x)
                raise
        refuse(self.layout.point(x), value)


@functools.lru_cache(maxsize=64)
def _compile(function: Any, layout: Layout) -> tuple[Callable[[Vector], Any], Any]:
    """A numba function of the flat vector, and a C entry point that returns NaN if it raises."""
    import numba

    if not hasattr(function, "py_func"):
        # A cfunc that raises returns 0.0, a valid log density, so compile its source again.
        arity = len(function.ctypes.argtypes)
        if isinstance(layout, Scalar) and arity == 1:
            function = numba.njit(function.__wrapped__)
        elif arity == 2 and type(layout) is Layout:
            source = numba.njit("float64(intc, CPointer(float64))")(function.__wrapped__)
            function = numba.njit(lambda x: source(x.size, x.ctypes))
        else:
            raise TypeError(
                "a cfunc density must be double(double) for a scalar x0 or "
                "double(intc, double *) for a vector; an @njit function works everywhere"
            )
    flat = layout.bind(function)
    if flat is not function:
        flat = numba.njit(flat)

    def entry(n: int, x: Any, user_data: Any) -> Any:
        try:
            return flat(numba.carray(x, n)).item()
        except Exception:
            return np.nan

    return flat, numba.cfunc("float64(intc, CPointer(float64), voidptr)")(entry)
