"""The errors that ggs raises, and the pieces of their messages."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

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
