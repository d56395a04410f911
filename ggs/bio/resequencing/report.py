"""The figure of a resequencing run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ggs.results.plots import subplots
from ggs.results.trace import Trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(trace: Trace, confidence: NDArray[np.float64]) -> Figure:
    """Each chain's log-likelihood from its start, above the confidence."""
    figure, axes = subplots(2, 1, (8, 5.5), height_ratios=[2, 1])
    climb, bases = axes[:, 0]
    for state, kept in zip(trace.states, trace.log_density, strict=True):
        warming = len(state.history)
        spacing = state.thin
        iterations = np.r_[np.arange(warming), warming - 1 + spacing * np.arange(1, len(kept) + 1)]
        climb.plot(iterations, np.r_[state.history, kept], linewidth=1)
    climb.set(xlabel="iteration", ylabel="log-likelihood")
    doubtful = np.flatnonzero(confidence < 1)
    bases.axhline(1, linewidth=1)
    bases.vlines(doubtful, confidence[doubtful], 1, linewidth=1)
    bases.set(xlabel="position", ylabel="confidence", ylim=(0, 1.05))
    bases.set_xlim(0, len(confidence))
    return figure
