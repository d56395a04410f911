"""The HTML report on the segmentations of a file's records."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggs._report import render
from ggs.bio.segmentation import figures
from ggs.bio.segmentation.model import Model
from ggs.bio.segmentation.segments import Segment, SegmentedRecord, describe

# These keep the page of any genome under 5 MB.
_PLOTTED = 12  # records, the longest
_LISTED = 1000  # records
_UNUSUAL = 15  # segments of a record
_CLOSE_UPS = 4  # of those, where the whole record's plot cannot show its segments
_CONTEXT = 4  # segments on each side in a close-up


@dataclass
class _Row:
    name: str
    length: int
    mean: float
    interval: list[int]
    rate: float
    segments: int

    @classmethod
    def of(cls, record: SegmentedRecord) -> _Row:
        interval = np.quantile(record.count, [0.025, 0.975], method="inverted_cdf").tolist()
        mean = float(record.count.mean())
        return cls(record.name, record.length, mean, interval, record.rate, len(record.segments))


class Report:
    """Takes records one at a time, and keeps only what the page shows."""

    source: str
    model: Model
    labels: tuple[str, ...]

    def __init__(self) -> None:
        self.rows: list[_Row] = []
        self.unconverged = 0
        self._sections: list[tuple[int, int, dict[str, Any]]] = []

    def add(self, record: SegmentedRecord) -> None:
        self.source, self.model, self.labels = record.source, record._model, record.labels
        self.rows.append(row := _Row.of(record))
        self.unconverged += not record.converged
        rank = (row.length, -len(self.rows))
        if record.segments and (len(self._sections) < _PLOTTED or rank > self._sections[0][:2]):
            heapq.heappush(self._sections, (*rank, {"row": row, **_section(record)}))
            if len(self._sections) > _PLOTTED:
                heapq.heappop(self._sections)

    def html(self) -> str:
        sections = [entry[2] for entry in sorted(self._sections, key=lambda entry: -entry[1])]
        return render("segmentation.html", report=self, sections=sections, listed=_LISTED)


def _most_unusual(record: SegmentedRecord) -> tuple[Segment, dict[int, float]]:
    """The record as one segment, and by index the segments least like it, with their scores.

    A score is the log likelihood ratio, in bits, of a segment's own composition to the record's.
    """
    shares = np.array([one.composition for one in record.segments])
    ends = record._gaps.letters_before(np.array([one.end for one in record.segments]))
    letters = np.diff(ends, prepend=0)
    overall = letters @ shares / ends[-1]
    ratios = np.divide(shares, overall, np.ones_like(shares), where=shares > 0)
    bits = letters * (shares * np.log2(ratios)).sum(axis=1)
    top = np.argsort(-bits, kind="stable")[: _UNUSUAL if len(bits) > 1 else 0]
    return Segment(0, record.length, overall), {int(i): float(bits[i]) for i in top}


def _section(record: SegmentedRecord) -> dict[str, Any]:
    segments = record.segments
    whole, unusual = _most_unusual(record)
    composition, changes, unit = figures.along(record, 0, record.length)
    many = len(segments) > figures.DRAWN

    def entry(one: Segment) -> tuple[int, int, str]:
        return one.start, one.end, describe(one, record.labels).replace(",", ", ")

    def close_up(i: int) -> Any:
        begin, end = segments[max(i - _CONTEXT, 0)].start, segments[i : i + _CONTEXT + 1][-1].end
        return figures.along(record, begin, end, width=430, height=190)[0]

    return {
        "overall": entry(whole)[2],
        "map": figures.SegmentMap.of(record, list(unusual)),
        "composition": composition,
        "changes": changes,
        "unit": unit,
        "unusual": [(*entry(segments[i]), bits) for i, bits in unusual.items()],
        "close_ups": [close_up(i) for i in list(unusual)[: _CLOSE_UPS * many]],
        "count": figures.histogram(record.count, "change-points", "probability"),
        "lengths": figures.lengths(record),
        "segments": [] if many else list(map(entry, segments)),
    }
