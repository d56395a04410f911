"""Reading a spectrum from the dumps of k-mer counters, or from Python values."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TextIO, cast

import numpy as np

from ggs.bio._kmers import plain_rows
from ggs.bio.alphabet import DNA
from ggs.bio.io.formats import FormatError, label_of, open_text
from ggs.bio.kmers import MAX_K, Counts, Spectrum, Tally, Words, words_of

_Path = str | os.PathLike[str]
SpectrumSource = Spectrum | _Path | Mapping[str, int] | Iterable[_Path]

_BLOCK = 1 << 20
_MAX_HEADER_ROWS = 8
_LONGEST_PATH = 4096
_FILE_NAME = re.compile(r"[/\\]|\.[A-Za-z]")  # which no sequence or row of k-mers holds
_FOR_SEQUENCES = "; for sequences, give k (-k) or run `ggs spectrum` first"
_GAP = "\t ,;|\"'\xa0\u200b\ufeff"
# A k-mer, with or without a count; or else, in the third group, any other line.
_ROW = re.compile(
    rf"^[{_GAP}]*+(?:([ACGTUacgtu]++)(?:[{_GAP}]++(\d{{1,12}}+)(?:\.0++)?)?[{_GAP}]*+|(.*))$", re.M
)
_COUNT_FIRST = re.compile(rf"^[{_GAP}]*+(\d++)[{_GAP}]++([ACGTUacgtu]++)[{_GAP}]*+$", re.M)
_JELLYFISH = re.compile(r"^ *+> *+(\d++)[ \t]*+(\n\s*+)(\S++)", re.M)


def read_spectrum(source: SpectrumSource) -> Spectrum:
    """Read k-mers, with or without counts.

    Parameters
    ----------
    source
        A file, compressed or not, or ``"-"``: a k-mer and its count on each line, as from
        ``jellyfish dump -c`` and ``kmc_tools transform dump``; jellyfish's FASTA dump; or a k-mer
        a line. The counts of several files are added.
        Or a mapping from k-mers to counts, or a collection of k-mers. A bare list that
        repeats a k-mer is taken to list every occurrence.

    Raises
    ------
    ValueError
        For a line that cannot be read, or k-mers of mixed lengths.
    """
    if isinstance(source, Spectrum):
        return source
    if isinstance(source, str) or paths_in(source):
        return read_files(paths_in(source) or [cast(str, source)], read_dump)
    if isinstance(source, Mapping):
        lines: Iterable[str] = (f"{kmer} {count}" for kmer, count in source.items())
    elif isinstance(source, Iterable):
        lines = (str(kmer).rstrip() for kmer in source)
    else:
        raise TypeError(
            "the spectrum must be a path, a mapping from k-mers to counts, a collection of k-mers "
            f"or the result of ggs.spectrum, not {type(source).__name__}"
        )
    try:
        tally = Tally()
        return _spectrum(tally, *read_dump(io.StringIO("\n".join(lines)), tally))
    except FormatError as error:
        raise ValueError(f"the spectrum: {error}") from None


def paths_in(source: Any) -> list[str | os.PathLike[str]]:
    """The files that a path or a list of paths names; none if it holds sequences or k-mers."""

    def is_path(one: Any) -> bool:
        if not isinstance(one, str) or len(one) > _LONGEST_PATH or "\n" in one:
            return isinstance(one, os.PathLike)
        return one is source == "-" or os.path.isfile(one) or bool(_FILE_NAME.search(one))  # noqa: PTH113

    several = list(source) if isinstance(source, (list, tuple)) else [source]
    return several if all(map(is_path, several)) else []


def read_files(paths: list[_Path], read: Callable[[TextIO, Tally], tuple[int, bool]]) -> Spectrum:
    """The sum of the k-mers in several files, each of which ``read`` adds to a tally."""
    tally, forms = Tally(), set()
    for path in paths:
        with open_text(path) as text:
            forms.add(read(text, tally))
            if len(forms) > 1:
                raise FormatError("its k-mers differ in length or form from those before")
    ((k, counted),) = forms
    if not tally:
        raise ValueError(f"{label_of(paths[0])}: there is no run of {k} unambiguous letters")
    return _spectrum(tally, k, counted, len(paths))


def _spectrum(tally: Tally, k: int, counted: bool, files: int = 1) -> Spectrum:
    words, counts = tally.total()
    if counted or (files == 1 and counts.max() > 1):  # a list that repeats lists every occurrence
        return Spectrum(k, words, counts)
    return Spectrum(k, words, np.ones_like(counts), counted=False)


def _blocks(text: TextIO) -> Iterator[str]:
    """Whole lines, with no record of jellyfish's FASTA cut in two."""
    while block := text.read(_BLOCK):
        block += text.readline(_BLOCK)
        if "\0" in block:
            raise FormatError(
                "binary or UTF-16 data; k-mers must be plain text, as from `jellyfish dump` or "
                "`kmc_tools transform DATABASE dump`"
            )
        while ">" in block.rstrip()[-20:].rpartition("\n")[2] and (more := text.readline(99)):
            block += more
            if len(block) > 3 * _BLOCK:
                break
        yield block


def read_dump(text: TextIO, tally: Tally) -> tuple[int, bool]:
    """Add a file's k-mers to a tally. Returns their length, and whether they have counts."""
    rows, empty = _Rows(), True
    for block in _blocks(text):
        words, counts = rows.read(block)
        empty &= not counts.any()
        tally.add(words, counts)
    if rows.header and not rows.k:
        raise _unreadable(*rows.header[:2][-1])
    if empty:
        raise FormatError("there are no k-mers")
    return rows.k, rows.counted


class _Rows:
    """Reads blocks of lines. The first k-mer sets the length and the form of all."""

    def __init__(self) -> None:
        self.k, self.counted, self.line = 0, False, 0
        self.header: list[tuple[int, str]] = []

    def read(self, block: str) -> tuple[Words, Counts]:
        if self.k and (plain := plain_rows(block.encode(), self.k, self.counted)):
            self.line += block.count("\n")
            return plain
        # Each count goes after its k-mer: jellyfish's FASTA and `uniq -c` have it before.
        block = _COUNT_FIRST.sub(r"\2 \1", _JELLYFISH.sub(r"\3 \1\2", block))
        kmers, numbers = [], []
        for kmer, count, other in _ROW.findall(block.removesuffix("\n")):
            self.line += 1
            if kmer:
                if len(kmer) != self.k or bool(count) != self.counted:
                    _check_first(self.line, kmer, count, self.k, self.header)
                    self.k, self.counted = len(kmer), bool(count)
                kmers.append(kmer)
                numbers.append(count or 1)
            elif other and other[0] != "#":
                self.header.append((self.line, other))
                if self.k or other[0] in ">@" or len(self.header) > _MAX_HEADER_ROWS:
                    raise _unreadable(*(self.header if self.k else self.header[:2])[-1])
        words = words_of(DNA.encode("".join(kmers)), self.k or 1)[0][:: self.k or 1]
        return words, np.array(numbers, np.int64)


def _check_first(line: int, kmer: str, count: str, k: int, header: list[tuple[int, str]]) -> None:
    """Refuse a row that sets the length or the form, unless it is the first."""
    if k and len(kmer) != k:
        raise FormatError(f"mixed lengths: line {line:,} has a {len(kmer)}-mer after {k}-mers")
    if k:
        raise FormatError(f"line {line:,} has {'a' if count else 'no'} count, unlike those before")
    if not 2 <= len(kmer) <= MAX_K:
        raise FormatError(
            f"line {line:,} has a {len(kmer):,}-mer, and k must be from 2 to {MAX_K}"
            + _FOR_SEQUENCES * (len(kmer) > MAX_K)
        )
    for number, text in header:
        # What begins with a k-mer, or ends with a count just above the rows, is a faulty row.
        counts = count and number == line - 1 and re.search(rf"\D[{_GAP}]\d+[{_GAP}]*$", text[-99:])
        if counts or re.match(rf"[ACGTUN]{{{len(kmer)}}}\b", text, re.I):
            raise _unreadable(number, text)


def _unreadable(line: int, text: str) -> FormatError:
    advice = _FOR_SEQUENCES * (text[0] in ">@")
    return FormatError(
        f"line {line:,} is not a k-mer of A, C, G and T and then, if any, a whole count: "
        f"{text[:60]!r}{advice}"
    )
