"""Plots of chains."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.errors import optional

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_POINTS = 1000  # of a chain's path: about the pixels across it
_BINS, _MARGIN = 40, 0.05
_MAX_WHOLE_BINS = 100  # whole numbers get a bin each, up to so many
_SHOWN = [0.001, 0.999]  # the quantiles between which a histogram lies, so that tails don't rule it
# An axis is logarithmic if it spans this ratio, and that widens its middle half by this factor.
# A normal, a half-normal and an exponential stay linear.
_LOG_SPAN, _LOG_GAIN = 100, 2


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


class _Axis(NamedTuple):
    """The range of a quantity that a plot shows."""

    low: float
    high: float
    scale: str

    @classmethod
    def of(cls, values: NDArray[Any]) -> _Axis:
        levels = [_SHOWN[0], 0.25, 0.75, _SHOWN[1]]
        marks = low, *_, high = np.quantile(values[np.isfinite(values)], levels)
        wide = high > _LOG_SPAN * low > 0
        log = wide and _middle_share(np.log(marks)) > _LOG_GAIN * _middle_share(marks)
        return cls(low, high, "log" if log else "linear")

    def padded(self) -> list[float]:
        """The range with a margin."""
        low, high, scale = self
        if scale == "log":
            return [low / (factor := (high / low) ** _MARGIN), high * factor]
        return [low - (margin := _MARGIN * (high - low) or 0.5), high + margin]


def _middle_share(marks: NDArray[Any]) -> float:
    return float((marks[2] - marks[1]) / (marks[3] - marks[0]))


def plot_quantities(quantities: dict[str, NDArray[Any]]) -> Figure:
    """A row for each (chain, draw) series: the chains' paths, then their histograms."""
    rows = len(quantities)
    figure, axes = subplots(rows, 2, (9, 0.5 + 1.4 * rows), width_ratios=[2, 1])
    for (path, histogram), (name, values) in zip(axes, quantities.items(), strict=True):
        values = values.astype(float)
        low, high, scale = _Axis.of(values)
        if high - low <= _MAX_WHOLE_BINS and np.array_equal(values, values.round()):
            bins = np.arange(np.floor(low) - 0.5, high + 1)
        elif scale == "log":
            bins = np.geomspace(low, high, _BINS + 1)
            path.set_yscale(scale)
            histogram.set_xscale(scale)
        else:
            bins = np.histogram_bin_edges([low, high], _BINS)
        shown = np.arange(0, values.shape[1], -(-values.shape[1] // _MAX_POINTS))
        for chain in values:
            path.plot(shown, chain[shown], linewidth=0.5, alpha=0.7)
            histogram.stairs(np.histogram(chain, bins)[0] / len(chain), bins)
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
    axes = [_Axis.of(column) for column in table.T]
    style: dict[str, Any] = {
        "labels": list(quantities),
        "color": "C0",
        "bins": 30,
        "smooth": 0.8,
        "levels": (0.5, 0.9),
        "plot_density": False,
        "fill_contours": True,
        "truth_color": "C1",
        "quiet": True,
    }
    if not options.keys() & {"range", "axes_scale"}:  # each must suit the other
        style["range"] = [axis.padded() for axis in axes]
        style["axes_scale"] = [axis.scale for axis in axes]
    if "labels" not in options:
        style["label_kwargs"] = {"parse_math": False}
    figure: Figure = optional("corner", "plot").corner(table, **style | options)
    return figure
