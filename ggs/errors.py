"""The errors that ggs raises, the checks that all modules share, and pieces of messages."""

from __future__ import annotations

import importlib
import numbers
import reprlib
from collections.abc import Sequence
from typing import Any, cast

import numpy as np


class DensityError(ValueError):
    """A density that cannot be sampled: NaN, +inf, zero at the start, or improper.

    Attributes
    ----------
    point
        Where it was noticed.
    trace : Trace or None
        The draws made until then.
    """

    point: Any = None
    trace: Any = None


class ConvergenceError(RuntimeError):
    """The budget of draws ended before the chains converged.

    Attributes
    ----------
    trace : Trace
        All the draws, to inspect or to extend.
    """

    trace: Any = None


class CheckpointError(OSError):
    """A checkpoint that is damaged, belongs to another problem, or cannot be written."""


class SamplerError(ValueError):
    """The parts of a custom sampler contradict each other, so its draws would be wrong."""


def optional(module: str, extra: str) -> Any:
    """Import a module that comes with one of ggs's optional extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        error.add_note(f"It comes with an optional extra: pip install 'ggs-mcmc[{extra}]'")
        raise


def whole_number(name: str, value: Any, least: int = 1, most: int = 2**62) -> int:
    """``value`` as an int, with an error that names the argument if it is none or out of range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1:
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = int(cast(float, value))
    if number < least:
        raise ValueError(f"{name} must be at least {least:,}, not {number:,}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:,}, not {number:,}")
    return number


def show(point: Any) -> str:
    """A state as it appears in a message."""
    if isinstance(point, np.ndarray | np.generic):
        point = point.tolist()
    short = reprlib.Repr()
    short.maxlist = short.maxtuple = short.maxset = short.maxfrozenset = short.maxdict = 50
    short.maxother = short.maxstring = 500
    return short.repr(point)


def listing(phrases: Sequence[str], most: int = 6) -> str:
    """The first few phrases, and how many more there are."""
    rest = f" and {len(phrases) - most} more" if len(phrases) > most else ""
    return ", ".join(phrases[:most]) + rest


def density_error(message: str, point: Any) -> DensityError:
    """An error whose message shows the point in place of ``{point}``."""
    error = DensityError(message.replace("{point}", show(point)))
    error.point = point
    return error
