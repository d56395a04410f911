"""`ggs.sample`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from ggs._options import RunOptions
from ggs.continuous.kernel import AdaptiveSliceSampler
from ggs.continuous.trace import DensityTrace


def sample(
    log_density: Any,
    x0: Any = None,
    *,
    bounds: Any = None,
    names: Sequence[str] | None = None,
    starts: Sequence[Any] | None = None,
    periodic: Sequence[str | int] | None = None,
    search: bool = True,
    args: Sequence[Any] = (),
    vectorized: bool = False,
    **options: Unpack[RunOptions],
) -> DensityTrace:
    """Draw from a density on R^d, with no gradients and no tuning.

    The warm-up searches for the modes and fits each. Then, with everything frozen, the chains mix
    candidates from that fit with slice steps until they have converged.

    Parameters
    ----------
    log_density
        A Python, numba or ``LowLevelCallable`` function, of a float if ``x0`` is a number and of
        an array otherwise. It need not be normalised, and returns -inf where the density is zero.
        It may return ``(value, {"name": extra})`` or ``(value, extra, ...)``; the trace keeps the
        extras.
    x0
        Any point where the density is positive. It may be left out if every bound is finite.
    bounds
        ``(low, high)``, one such pair for each coordinate, or a ``scipy.optimize.Bounds``. None
        leaves a side open, and equal bounds fix a coordinate. The density is never called outside.
    names
        The names of the coordinates.
    starts
        A start for each chain, in place of ``x0``. The mode of each keeps its true weight.
    periodic
        The names or indices of angles, whose bounds span one period.
    search
        False skips the search for modes other than those of the starts.
    args
        More arguments for the function.
    vectorized
        Whether the function takes many points, along a first axis, and returns a value for each.
    **options
        See `RunOptions`.

    Raises
    ------
    DensityError
        If the density is zero at the start, +inf anywhere, NaN beside the mass, random or improper.
    ConvergenceError
        If the budget ends first.
    """
    sampler = AdaptiveSliceSampler(
        log_density,
        bounds=bounds,
        names=names,
        periodic=periodic,
        search=search,
        args=args,
        vectorized=vectorized,
    )
    return sampler.run(x0, starts=starts, **options)
