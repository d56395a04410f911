"""The errors that ggs raises, beside the built-in ones."""

from __future__ import annotations

from typing import Any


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
