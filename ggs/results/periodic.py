"""Periodic quantities, laid on a line so that means, quantiles and R-hat make sense."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_ARCS = 24  # of 15 degrees: wide enough for a short run to fill, narrow enough to fit between modes
# How much each arc's draws crowd each edge: by the inverse square of their distance.
_STEPS = (np.arange(_ARCS) - np.arange(_ARCS)[:, None]) % _ARCS + 0.5
_CROWDING = np.minimum(_STEPS, _ARCS - _STEPS) ** -2.0


def unwrapped(values: NDArray[np.float64], low: float, high: float) -> NDArray[np.float64]:
    """The values, moved by whole periods so that the circle is cut where it is emptiest.

    Their mean stays between ``low`` and ``high``.
    """
    period = high - low
    counts, edges = np.histogram(values, _ARCS, (low, high))
    crowding = _CROWDING @ counts
    if crowding[0] <= 2 * crowding.min():  # the user's own cut is about as good as any
        return values
    moved = np.where(values < edges[crowding.argmin()], values + period, values)
    return moved - period if moved.mean() >= high else moved
