"""The geometry of the pictures of a segmented record."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs._report import Line, Plot
from ggs.bio.segmentation.segments import Profile, SegmentedRecord

DRAWN = 250  # segments in one plot, beyond which they would hide the curve
_BINS = 1000
_BARS = 40
_COLORS = ("blue", "orange", "green", "red")

_PIXELS = 780  # across a row of the map
_ROWS, _PER_ROW = 12, 60  # the most rows, and the segments for which a row is added
_SHADES = (
    "#1b4f9c", "#3572b9", "#6598cd", "#9bbfdf", "#cfe0ee", "#f1efea",
    "#f8dcb8", "#f2b87a", "#e68f45", "#cf6320", "#a53a10",
)  # fmt: skip
_MARK = 8  # the pixels of a character in a mark
_CONTRAST = 0.98  # the share of the map that is within the range of its shades


def _round_up(least: float, steps: tuple[float, ...] = (1, 2, 5)) -> int:
    return next(w for p in range(11) for m in steps if (w := int(m * 10**p)) >= least)


def _binned(profile: Profile, edges: NDArray[Any], values: NDArray[Any] | float) -> Vector:
    """The sum between successive edges of what is given for each position of each run."""
    first, last = np.searchsorted(profile.ends, edges[[0, -1]], "right")
    starts, ends = profile.starts[first : last + 1], profile.ends[first : last + 1]
    values = np.broadcast_to(values, len(profile.starts))[first : last + 1]
    if not len(starts):
        return np.zeros(len(edges) - 1)
    totals = np.cumsum(values * (ends - starts), dtype=float)
    run = np.minimum(np.searchsorted(ends, edges, "right"), len(ends) - 1)
    beyond = ends[run] - edges.clip(starts[run], ends[run])
    return np.asarray(np.diff(totals[run] - values[run] * beyond))


def _shown(record: SegmentedRecord) -> list[int]:
    """The classes to draw: the second of two, or else those that vary most, in that order."""
    if len(record.labels) == 2:
        return [1]
    return list(np.argsort(-record.profile.composition.var(axis=0))[: len(_COLORS)])


def along(
    record: SegmentedRecord, begin: int, end: int, width: int = 880, height: int = 240
) -> tuple[Plot, Plot, str]:
    """Plots of the composition and the change-points over a range, and the width of their bins."""
    profile, labels, step = record.profile, record.labels, _round_up((end - begin) / _BINS)
    edges = np.r_[begin:end:step, end]
    letters = _binned(profile, edges, 1.0)
    letters[letters < 0.5] = np.nan  # breaks the curve over runs of N
    inside = [one for one in record.segments if one.end > begin and one.start < end]
    two, lines = len(labels) == 2, []
    for index, color in zip(sorted(_shown(record)), _COLORS, strict=False):
        if two and len(inside) <= DRAWN:
            x = [begin, *(min(one.end, end) for one in inside)]
            y = [one.composition[index] for one in [*inside, inside[-1]]]
            lines.append(Line(x, y, "segments", "orange", steps=True))
        means = _binned(profile, edges, profile.composition[:, index]) / letters
        label = "posterior mean" if two else labels[index]
        lines.append(Line((edges[:-1] + edges[1:]) / 2, means, label, color))
    share = f"share of {labels[1]}" if two else "posterior mean share"
    composition = Plot(lines, "position", share, x_range=(begin, end), width=width, height=height)

    masses = _binned(profile, edges, profile.probability)
    bars = Line(edges, np.r_[masses, masses[-1]], fill=True, steps=True)
    top = 1.05 * max(1, masses.max())
    changes = Plot([bars], "position", "change-points", y_range=(0, top), width=width, height=170)
    return composition, changes, "position" if step == 1 else f"{step:,} positions"


def histogram(values: NDArray[Any], x_label: str, y_label: str) -> Plot:
    """The share of the values, which are whole numbers, in each bar."""
    step = int(np.ptp(values)) // _BARS + 1
    heights = np.r_[np.bincount((values - values.min()).ravel() // step), 0] / values.size
    edges = values.min() - 0.5 + step * np.arange(len(heights))
    return Plot(
        [Line(edges, heights, fill=True, steps=True)], x_label, y_label, width=430, height=200
    )


def lengths(record: SegmentedRecord) -> Plot:
    """The distribution of the segments' lengths, on a log scale."""
    logs = np.log10([one.end - one.start for one in record.segments])
    limits = np.floor(logs.min()), np.floor(logs.max()) + 1
    counts, edges = np.histogram(logs, _BARS, limits)
    bars = Line(edges, np.r_[counts, 0], fill=True, steps=True)
    plot = Plot([bars], "length", "segments", width=430, height=200)
    powers = range(int(limits[0]), int(limits[1]) + 1)
    plot.x.ticks = [(f"{plot.x(power):.1f}", f"{10**power:,}") for power in powers]
    return plot


@dataclass
class SegmentMap:
    """A record in rows, like lines of text, shaded by the composition of its segments.

    Attributes
    ----------
    rows
        For each: its first position, an SVG path for each colour, and one of its boundaries.
    marks
        The row, the pixel and the ranks of the marked segments. Those close together share one.
    """

    label: str  # the class whose share is shown
    limits: tuple[float, float]  # of the shades
    rows: list[tuple[int, dict[str, str], str]]
    marks: list[tuple[int, float, str]]
    blurred: bool  # whether a pixel holds several segments
    shades = _SHADES
    pixels = _PIXELS

    @classmethod
    def of(cls, record: SegmentedRecord, marked: list[int]) -> SegmentMap:
        index, segments = _shown(record)[0], record.segments
        rows = min(1 + len(segments) // _PER_ROW, _ROWS)
        span = record.length if rows == 1 else _round_up(record.length / rows, (1, 2, 2.5, 5))
        scale = span / _PIXELS
        edges = np.r_[np.arange(0, record.length - scale / 2, scale), record.length]
        bounds = np.array([0, *(one.end for one in segments)])
        # Each pixel has the mean of the segments over its letters.
        counted = np.r_[0, _binned(record.profile, edges, 1.0).cumsum()]
        before = record._gaps.letters_before(bounds)
        sums = np.cumsum([one.composition[index] for one in segments] * np.diff(before))
        known = np.diff(counted) > 1e-6
        shares = (
            np.diff(np.interp(counted, before, np.r_[0, sums]))[known] / np.diff(counted)[known]
        )
        middle = sums[-1] / before[-1]
        reach = max(float(np.quantile(np.abs(shares - middle), _CONTRAST)), 0.01)
        shades = np.full(len(known), -1)
        shades[known] = np.rint(np.interp(shares - middle, (-reach, reach), (0, len(_SHADES) - 1)))

        drawn = []
        for first in range(0, len(shades), _PIXELS):
            row, begin = shades[first : first + _PIXELS], first // _PIXELS * span
            starts = np.flatnonzero(np.diff(row, prepend=-2))
            paths: dict[str, str] = {}
            for at, run in zip(starts, np.diff(starts, append=len(row)), strict=True):
                if row[at] >= 0:
                    paths[_SHADES[row[at]]] = paths.get(_SHADES[row[at]], "") + f"M{at},0h{run}"
            cuts = bounds[(bounds > begin) & (bounds < min(begin + span, record.length))] - begin
            lines = "".join(f"M{at / scale:.1f},-9v18" for at in cuts) if len(cuts) <= DRAWN else ""
            drawn.append((begin, paths, lines))
        centres = (divmod((segments[i].start + segments[i].end) / 2, span) for i in marked)
        return cls(
            record.labels[index],
            (max(middle - reach, 0), min(middle + reach, 1)),
            drawn,
            _marks([(int(row), round(at / scale, 1)) for row, at in centres]),
            len(segments) > len(drawn) * DRAWN,
        )


def _marks(places: list[tuple[int, float]]) -> list[tuple[int, float, str]]:
    """Each place with its rank, but with the ranks of those whose labels would overlap joined."""
    marks: list[tuple[int, float, str]] = []
    for (row, at), rank in sorted(zip(places, map(str, range(1, len(places) + 1)), strict=True)):
        if (
            marks
            and marks[-1][0] == row
            and at - marks[-1][1] < _MARK * len(marks[-1][2] + rank) / 2
        ):
            marks[-1] = (row, marks[-1][1], f"{marks[-1][2]},{rank}")
        else:
            marks.append((row, at, rank))
    return marks
