"""The HTML report on the segmentations of a file's records."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ggs._report import Line, Plot, render
from ggs.bio.segmentation.tracks import describe

if TYPE_CHECKING:
    from ggs.bio.segmentation.model import Model
    from ggs.bio.segmentation.result import Segmentation

_PLOTTED = 12  # records, the longest
_LISTED = 1000  # records, and segments of a record
_DRAWN = 200  # segments, beyond which they would hide the curve
_BINS = 1000
_BARS = 40
_COLORS = ("blue", "orange", "green", "red")


@dataclass
class _Row:
    name: str
    length: int
    mean: float
    interval: list[int]
    rate: float
    segments: int

    @classmethod
    def of(cls, result: Segmentation) -> _Row:
        interval = np.quantile(result.count, [0.025, 0.975], method="inverted_cdf").tolist()
        length, mean = len(result.probability), float(result.count.mean())
        return cls(result.name, length, mean, interval, result.rate, len(result.segments))


class Report:
    """Takes results one at a time, and keeps only what the page shows."""

    source: str
    model: Model
    labels: tuple[str, ...]

    def __init__(self) -> None:
        self.rows: list[_Row] = []
        self.unconverged = 0
        self._sections: list[tuple[int, int, dict[str, Any]]] = []

    def add(self, result: Segmentation) -> None:
        self.source, self.model, self.labels = result.source, result._model, result.labels
        self.rows.append(row := _Row.of(result))
        self.unconverged += not result.converged
        rank = (row.length, -len(self.rows))
        if result.segments and (len(self._sections) < _PLOTTED or rank > self._sections[0][:2]):
            heapq.heappush(self._sections, (*rank, {"row": row, **_section(result)}))
            if len(self._sections) > _PLOTTED:
                heapq.heappop(self._sections)

    def html(self) -> str:
        sections = [entry[2] for entry in sorted(self._sections, key=lambda entry: -entry[1])]
        return render("segmentation.html", report=self, sections=sections, listed=_LISTED)


def along(result: Segmentation) -> tuple[Plot, Plot, str]:
    """Plots of the composition and the change-points along a record, and the bins' width."""
    profile, length = result.profile, len(result.probability)
    width = next(w for p in range(10) for m in (1, 2, 5) if (w := m * 10**p) * _BINS >= length)
    edges = np.r_[0:length:width, length]
    knots = np.column_stack([profile.starts, profile.ends]).ravel()

    def binned(values: NDArray[Any] | float) -> Any:
        """The sum over each bin of what is given by run."""
        totals = np.repeat(np.r_[0, np.cumsum(values * (profile.ends - profile.starts))], 2)
        return np.diff(np.interp(edges, knots, totals[1:-1]))

    unit = "position" if width == 1 else f"{width:,} positions"
    masses = binned(profile.probability)
    changes = Line(edges, np.r_[masses, masses[-1]], fill=True, steps=True)
    top = 1.05 * max(1, masses.max())
    plot = Plot([changes], "position", "expected change-points", y_range=(0, top), height=200)
    return _composition_plot(result, edges, binned), plot, unit


def _section(result: Segmentation) -> dict[str, Any]:
    composition, changes, unit = along(result)
    count = result.count
    step = int(np.ptp(count)) // _BARS + 1
    shares = np.r_[np.bincount((count - count.min()).ravel() // step), 0] / (count.size * step)
    bars = Line(count.min() - 0.5 + step * np.arange(len(shares)), shares, fill=True, steps=True)
    paths = [
        Line(np.arange(len(one)), one, color=c) for one, c in zip(count, _COLORS, strict=False)
    ]
    return {
        "composition": composition,
        "changes": changes,
        "unit": unit,
        "count": Plot([bars], "change-points", "probability", width=430, height=200),
        "paths": Plot(paths, "draw", "change-points", width=430, height=200),
        "diagnosis": result.trace.diagnostics()["count"],
        "segments": [
            (one.start, one.end, describe(one, result.labels)) for one in result.segments[:_LISTED]
        ],
    }


def _composition_plot(
    result: Segmentation, edges: NDArray[Any], binned: Callable[[Any], NDArray[np.float64]]
) -> Plot:
    labels, composition, segments = result.labels, result.profile.composition, result.segments
    two = len(labels) == 2
    shown = [1] if two else sorted(np.argsort(-composition.var(axis=0))[: len(_COLORS)])
    letters = binned(1.0)
    letters[letters < 0.5] = np.nan  # breaks the curve over runs of N
    lines = []
    if two and len(segments) <= _DRAWN:
        x = [0, *(one.end for one in segments)]
        y = [one.composition[1] for one in [*segments, segments[-1]]]
        lines.append(Line(x, y, "representative segments", "orange", steps=True))
    for index, color in zip(shown, _COLORS, strict=False):
        means = binned(composition[:, index]) / letters
        label = "posterior mean" if two else labels[index]
        lines.append(Line((edges[:-1] + edges[1:]) / 2, means, label, color))
    share = f"share of {labels[1]}" if two else "posterior mean share"
    return Plot(lines, "position", share, x_range=(0, int(edges[-1])))
