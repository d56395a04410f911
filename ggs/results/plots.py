"""Plots of chains."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ggs.errors import optional

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_POINTS = 1000  # of a chain's path: about the pixels across it
_BINS = 40
_MAX_WHOLE_BINS = 100  # whole numbers get a bin each, up to so many
_SHOWN = [0.001, 0.999]  # the quantiles between which a histogram lies, so that tails don't rule it


def subplots(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    """A figure and its 2-d array of axes, in the style that all of ggs's plots share."""
    figure, axes = optional("matplotlib.pyplot", "plot").subplots(
        rows, columns, figsize=size, squeeze=False, layout="constrained", **options
    )
    for one in axes.flat:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plot_quantities(quantities: dict[str, NDArray[Any]]) -> Figure:
    """A row for each (chain, draw) series: the chains' paths, then their histograms."""
    rows = len(quantities)
    figure, axes = subplots(rows, 2, (9, 0.5 + 1.4 * rows), width_ratios=[2, 1])
    for (path, histogram), (name, values) in zip(axes, quantities.items(), strict=True):
        values = values.astype(float)
        low, high = np.quantile(values[np.isfinite(values)], _SHOWN)
        discrete = high - low <= _MAX_WHOLE_BINS and np.array_equal(values, values.round())
        if discrete:
            bins = np.arange(np.floor(low) - 0.5, high + 1)
        else:
            bins = np.histogram_bin_edges([low, high], _BINS)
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


def plot_pairs(quantities: dict[str, NDArray[Any]], options: dict[str, Any]) -> Figure:
    """A corner plot of (chain, draw) series."""
    if not quantities:
        raise ValueError("no quantity of this trace varies, so there are no pairs to plot")
    table = np.column_stack([values.ravel() for values in quantities.values()]).astype(float)
    low, high = np.quantile(table, _SHOWN, axis=0)
    margin = np.where(high > low, (high - low) / 20, 0.5)
    style: dict[str, Any] = {
        "labels": list(quantities),
        "range": np.c_[low - margin, high + margin].tolist(),
        "color": "C0",
        "bins": 30,
        "smooth": 0.8,
        "levels": (0.5, 0.9),
        "plot_density": False,
        "fill_contours": True,
        "truth_color": "C1",
        "quiet": True,
    }
    if "labels" not in options:
        style["label_kwargs"] = {"parse_math": False}
    figure: Figure = optional("corner", "plot").corner(table, **style | options)
    return figure
