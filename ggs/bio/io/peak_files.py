"""Peak files: BED, narrowPeak, broadPeak and the table of MACS."""

from __future__ import annotations

import csv
import itertools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from ggs.bio.io.formats import FormatError, open_text

MAX_PEAKS = 10_000_000
MAX_LINE = 1 << 16
_MAX_HEADINGS = 20  # lines above the first peak that are neither comments nor track lines

_NOT_DATA = re.compile(r"""["']?#|(track|browser)\s+[^\d\s]|[\s,;"\x1a]*$""")
# R writes 100000 as 1e+05, exactly. A spreadsheet's 1.23E+08 has lost digits, and is refused.
_COORDINATE = re.compile(
    r"\d{1,15}(\.0*)?|\d{1,3}(,\d{3}){1,4}|\d(\.\d{1,14})?e\+(0\d|1[0-4])", re.ASCII
)
_NUMBER = re.compile(r"[-+]?\.?\d[\d.,]*([eE][-+]?\d+)?")
_BLOCK_STARTS = re.compile(r"0(,\d+)*,?")


class Peak(NamedTuple):
    """A line of a peak file. Positions count from 0, and ``summit`` is the centre if not given."""

    contig: str
    start: int
    end: int
    strand: str
    summit: int


def holds_peaks(source: object) -> bool:
    """Whether ``source`` is a regular file that begins as a peak file does."""
    if not (isinstance(source, (str, os.PathLike)) and os.path.isfile(source)):  # noqa: PTH113
        return False
    with open_text(source) as text:
        try:
            rows = [row for _, row in itertools.islice(_rows(text), _MAX_HEADINGS + 1)]
        except FormatError:
            return False
    rows = [*itertools.takewhile(lambda row: not row[0].startswith((">", "@")), rows)]
    # Single digits are a track.
    spans = [row[1:3] for row in rows if len(row) > 2 and len(row[2]) > 1]
    return any(all(map(_COORDINATE.fullmatch, span)) for span in spans)


def read_peaks(path: str | os.PathLike[str]) -> list[Peak]:
    """The peaks of a file, compressed or not, in order."""
    peaks: list[Peak] = []
    headings: list[list[str]] = []
    with open_text(path) as text:
        for number, row in _rows(text):
            if row in headings:  # files that were joined repeat them
                continue
            if not peaks and _is_heading(row) and len(headings) < _MAX_HEADINGS:
                headings.append(row)
                continue
            try:
                from_macs = bool(headings) and headings[-1][4:5] == ["abs_summit"]
                peaks.append(_macs_peak(row) if from_macs else _bed_peak(row))
            except FormatError as error:
                raise FormatError(f"line {number:,}: {error}") from None
            if len(peaks) > MAX_PEAKS:
                raise FormatError(f"more than the limit of {MAX_PEAKS:,} peaks")
        if not peaks:
            raise FormatError("it has no peaks: lines that give a chromosome, a start and an end")
    return peaks


def _rows(text: TextIO) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is not blank, a comment or a track line."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
        if "\0" in line:
            raise FormatError("binary or UTF-16 data; a peak file must be plain or UTF-8 text")
        if len(line) == MAX_LINE:
            raise FormatError(f"line {number:,} is longer than {MAX_LINE:,} characters")
        line = line.lstrip("\ufeff").strip()
        if _NOT_DATA.match(line):
            continue
        # Whatever ends the chromosome's name separates the fields.
        mark = re.match(r"[^\s,;]*\s*([,;])", line)
        delimiter = mark[1] if mark else "\t"
        if '"' in line:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        else:
            row = line.split(delimiter)
        if not mark and len(row) < 3:
            row = line.replace('"', "").split()
        yield number, [field.strip() for field in row] or [""]


def _is_heading(row: list[str]) -> bool:
    numbers = [field.lstrip("-")[:1].isdigit() for field in row[1:3]]
    return not any(numbers) or (not all(numbers) and not _COORDINATE.fullmatch(row[1]))


def _coordinate(field: str, what: str) -> int:
    if not _COORDINATE.fullmatch(field):
        raise FormatError(f"the {what} must be a whole number, 0 or more, not {field[:30]!r}")
    return round(float(field.replace(",", "")))


def _span(row: list[str]) -> tuple[int, int]:
    if len(row) < 3 or not row[0]:
        shown = " ".join(row)[:40]
        raise FormatError(f"a peak is a chromosome, a start and an end, not {shown!r}")
    start, end = _coordinate(row[1], "start"), _coordinate(row[2], "end")
    if end < start:
        raise FormatError(f"the end, {end:,}, is before the start, {start:,}")
    return start, end


def _macs_peak(row: list[str]) -> Peak:
    """A line of ``NAME_peaks.xls``, which counts from 1."""
    start, end = _span(row)
    summit = _coordinate("".join(row[4:5]), "summit")
    if not 0 < start <= summit <= end:
        raise FormatError(f"the summit, {summit:,}, is outside its peak")
    return Peak(row[0], start - 1, end, "+", summit - 1)


def _bed_peak(row: list[str]) -> Peak:
    start, end = _span(row)
    summit = (start + end) // 2
    if _has_summit(row):
        summit = start + _coordinate(row[9], "summit in column 10")
        if summit > end:
            raise FormatError(
                f"column 10 of narrowPeak is the summit's distance from the start, but {row[9]} "
                "is outside the peak. To use the peaks' centres, keep only the first 6 columns"
            )
    return Peak(row[0], start, end, "-" if row[5:6] == ["-"] else "+", summit)


def _has_summit(row: list[str]) -> bool:
    """Whether a line begins as narrowPeak does, and gives a summit."""
    if len(row) < 10 or not _NUMBER.fullmatch(row[9]) or row[9] in ("-1", "-1.0"):
        return False
    # In wider BED, column 9 is a colour and column 10 counts blocks.
    blocks = len(row) > 11 and row[6].isdigit() and _BLOCK_STARTS.fullmatch(row[11])
    return row[5] in ("+", "-", ".", "*", "") and not blocks and row[8].count(",") < 2
