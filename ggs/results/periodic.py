"""Periodic quantities, laid on a line so that means, quantiles and R-hat make sense."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_ARCS = 24  # of 15 degrees: wide enough for a short run to fill, narrow enough to fit between modes


def unwrapped(values: NDArray[np.float64], low: float, high: float) -> NDArray[np.float64]:
    """The values, moved by whole periods so that the circle is cut where it is emptiest.

    Their mean stays between ``low`` and ``high``.
    """
    period = high - low
    counts, edges = np.histogram(values, _ARCS, (low, high))
    beside = counts + np.roll(counts, 1)  # on both sides of each edge
    if beside[0] <= 2 * beside.min():  # the user's own cut is about as good as any
        return values
    moved = np.where(values < edges[beside.argmin()], values + period, values)
    return moved - period if moved.mean() >= high else moved
