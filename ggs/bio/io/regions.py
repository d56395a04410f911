"""Genome regions in FASTA headers, as samtools, bedtools, NCBI and UCSC write them."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

_MAX_SEARCHED = 1000  # characters of a header; every tool puts the region near its start
_NUMBER = r"\d[\d,]{0,20}"
_REGION = re.compile(
    rf"(?:(?P<bed_name>.*::)|(?P<ucsc>range=))?(?P<contig>.+):(?P<ncbi>c)?"
    rf"(?P<first>{_NUMBER})-(?P<last>{_NUMBER})(?P<suffix>\([-+.]?\)|:[-+]|/rc)?"
)


class Region(NamedTuple):
    """A stretch of a named sequence: 0-based, half-open, counted on the forward strand."""

    name: str
    start: int
    end: int
    strand: str

    def locate(self, start: int, end: int, strand: str = "+") -> Region:
        """Where a stretch of this region's own letters lies on the named sequence."""
        if self.strand != "-":
            return Region(self.name, self.start + start, self.start + end, strand)
        flipped = {"+": "-", "-": "+"}.get(strand, strand)
        return Region(self.name, self.end - end, self.end - start, flipped)


class _Range(NamedTuple):
    """A range as a header gives it, with the length of its record."""

    contig: str
    first: int
    length: int
    shortfall: int  # letters that the record lacks, if the range counts from 1
    strand: str
    base: int | None  # 0 or 1, if only tools that count from there spell a range so
    bare: bool  # nothing follows the numbers

    def counted_from(self, base: int) -> Region:
        return Region(self.contig, self.first - base, self.first - base + self.length, self.strand)


def regions_of(
    headers: Iterable[str], lengths: Iterable[int], like_samtools: bool = False
) -> list[Region | None]:
    """Where each record of a file lies in its genome; None if its header does not settle that.

    A record's length tells a range that counts from 1 (samtools, NCBI, UCSC) from one that counts
    from 0 (bedtools), except that samtools cuts a record short at the end of its contig and keeps
    the range. Then the spelling decides, or else the file's other records. ``like_samtools`` says
    that the lines are wrapped as samtools wraps them, which bedtools never does.
    """
    ranges = [*map(_parse, headers, lengths)]
    found = [one for one in ranges if one]
    reach: dict[str, int] = {}
    for one in found:
        reach[one.contig] = max(reach.get(one.contig, 0), one.first + one.length)

    def outermost(one: _Range) -> bool:
        """Whether it may end its contig, as no record lies beyond it."""
        return one.first + one.length == reach[one.contig]

    def own_base(one: _Range) -> int | None:
        if one.shortfall == 0:
            return 1 if one.first else None
        if one.shortfall == 1:
            return one.base if one.base is not None or outermost(one) else 0
        return None

    own = [one and own_base(one) for one in ranges]
    bases = set(own) - {None}

    def place(one: _Range, base: int | None) -> Region | None:
        if base is not None:
            return one.counted_from(base)
        if bases == {1} and one.first and outermost(one):
            return one.counted_from(1)
        if one.shortfall != 1:
            return None
        if 1 in bases or (like_samtools and len(found) == 1 and one.bare):
            _warn_of_doubt(one)
            return None
        return one.counted_from(0)

    return [one and place(one, base) for one, base in zip(ranges, own, strict=True)]


def _parse(header: str, length: int) -> _Range | None:
    if ":" not in header:
        return None
    words = header[:_MAX_SEARCHED].split()
    for word in words[:2]:
        if match := _REGION.fullmatch(word):
            break
    else:
        return None
    bed_name, ucsc, contig, ncbi, one, other, suffix = match.groups("")
    first, last = int(one.replace(",", "")), int(other.replace(",", ""))
    if ncbi:
        first, last = last, first
    shortfall = last - first + 1 - length
    if shortfall < 0 or not length:
        return None
    base = None
    if bed_name or suffix in ("()", "(.)") or first == 0:
        base = 0
    elif ucsc or ncbi or suffix == "/rc" or "," in one + other:
        base = 1
    minus = ncbi or suffix in ("(-)", ":-", "/rc") or "strand=-" in words
    return _Range(contig, first, length, shortfall, "-" if minus else "+", base, not suffix)


def _warn_of_doubt(one: _Range) -> None:
    name = f"{one.contig}:{one.first}-{one.first + one.length}"
    warnings.warn(
        f"{name} may count from 0, or count from 1 and overrun its contig, so positions are given "
        f"within the record. For genome positions, write {one.contig}:{one.first + 1}-"
        f"{one.first + one.length} if bedtools made it, or {one.contig}:{one.first}-"
        f"{one.first + one.length - 1} if samtools did",
        stacklevel=2,
    )
