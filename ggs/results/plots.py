"""Plots of chains."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ggs.results.trace import Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_POINTS = 1000


def subplots(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    """A figure and its 2-d array of axes, in the style that all of ggs's plots share."""
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        error.add_note("Install matplotlib: it is ggs's optional extra 'plot'.")
        raise
    figure, axes = pyplot.subplots(
        rows, columns, figsize=size, squeeze=False, layout="constrained", **options
    )
    for one in axes.flat:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plot_quantities(quantities: Columns) -> Figure:
    """A row for each (chain, draw) series: the chains' paths, then their histograms."""
    rows = len(quantities)
    figure, axes = subplots(rows, 2, (9, 0.5 + 1.4 * rows), width_ratios=[2, 1])
    for (path, histogram), (name, values) in zip(axes, quantities.items(), strict=True):
        values = values.astype(float)
        low, high = np.quantile(values[np.isfinite(values)], [0.001, 0.999])
        discrete = high - low <= 100 and np.array_equal(values, values.round())
        if discrete:
            bins = np.arange(np.floor(low) - 0.5, high + 1)
        else:
            bins = np.histogram_bin_edges([low, high], 40)
        shown = np.arange(0, values.shape[1], -(-values.shape[1] // _MAX_POINTS))
        for chain in values:
            path.plot(shown, chain[shown], linewidth=0.5, alpha=0.7)
            histogram.stairs(np.histogram(chain, bins)[0] / len(chain) / np.diff(bins), bins)
        path.set_ylabel(name, parse_math=False)
        path.margins(x=0)
        histogram.set_yticks([])
        histogram.spines["left"].set_visible(False)
    axes[-1, 0].set_xlabel("draw")
    return figure
