"""Reading a spectrum from the dumps of k-mer counters, or from Python values."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import DNA
from ggs.bio.io.formats import FormatError, open_text
from ggs.bio.kmers import MAX_K, MAX_LENGTH, Spectrum, Words

SpectrumSource = Spectrum | str | os.PathLike[str] | Mapping[str, int] | Iterable[str]

_BLOCK = 1 << 20
_MAX_HEADER_ROWS = 8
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
        a line. Or a mapping from k-mers to counts, or a collection of k-mers. A bare list that
        repeats a k-mer is taken to list every occurrence.

    Raises
    ------
    ValueError
        For a line that cannot be read, or k-mers of mixed lengths.
    """
    if isinstance(source, Spectrum):
        return source
    if isinstance(source, (str, os.PathLike)):
        with open_text(source) as text:
            return _parse(text)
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
        return _parse(io.StringIO("\n".join(lines)))
    except FormatError as error:
        raise ValueError(f"the spectrum: {error}") from None


def _blocks(text: TextIO) -> Iterator[str]:
    """Whole lines, with each count, as in jellyfish's FASTA or from `uniq -c`, after its k-mer."""
    while block := text.read(_BLOCK):
        block += text.readline(_BLOCK)
        if "\0" in block:
            raise FormatError(
                "binary or UTF-16 data; k-mers must be plain text, as from `jellyfish dump` or "
                "`kmc_tools transform DATABASE dump`"
            )
        if ">" in block:
            while ">" in block.rstrip()[-20:].rpartition("\n")[2] and (more := text.readline(99)):
                block += more
                if len(block) > 3 * _BLOCK:
                    break
            block = _JELLYFISH.sub(r"\3 \1\2", block)
        yield _COUNT_FIRST.sub(r"\2 \1", block).removesuffix("\n")


def _parse(text: TextIO) -> Spectrum:
    words: list[Words] = []
    counts: list[NDArray[np.int64]] = []
    k, counted, line, total = 0, False, 0, 0
    header: list[tuple[int, str]] = []
    for block in _blocks(text):
        rows = _ROW.findall(block)
        kmers, numbers = [], []
        for kmer, count, other in rows:
            line += 1
            if kmer:
                if len(kmer) != k or bool(count) != counted:
                    _check_first(line, kmer, count, k, header)
                    k, counted = len(kmer), bool(count)
                kmers.append(kmer)
                numbers.append(count)
            elif other and other[0] != "#":
                if k or other[0] in ">@" or len(header) == _MAX_HEADER_ROWS:
                    raise _unreadable(*((line, other) if k else [*header, (line, other)][:2][-1]))
                header.append((line, other))
        if kmers:
            word = np.zeros(len(kmers), np.uint64)
            for column in DNA.encode("".join(kmers)).reshape(-1, k).T:
                word = word << np.uint64(2) | column
            words.append(word)
            counts.append(np.array(numbers if counted else [1] * len(kmers), np.int64))
            total += int(np.maximum(counts[-1], 1).sum())
        if total > MAX_LENGTH:
            raise FormatError(f"more than the limit of {MAX_LENGTH:,} k-mers, counting repeats")
    if header and not k:
        raise _unreadable(*header[:2][-1])
    if not any(one.any() for one in counts):
        raise FormatError("there are no k-mers")
    distinct, index = np.unique(np.concatenate(words), return_inverse=True)
    sums = np.bincount(index, np.concatenate(counts)).astype(np.int64)
    return Spectrum(k, distinct[sums > 0], sums[sums > 0], counted or len(index) > len(distinct))


def _check_first(line: int, kmer: str, count: str, k: int, header: list[tuple[int, str]]) -> None:
    """Refuse a row that sets the length or the form, unless it is the first."""
    if k and len(kmer) != k:
        raise FormatError(f"mixed lengths: line {line:,} has a {len(kmer)}-mer after {k}-mers")
    if k:
        raise FormatError(f"line {line:,} has {'a' if count else 'no'} count, unlike those before")
    if not 2 <= len(kmer) <= MAX_K:
        raise FormatError(f"line {line:,} has a {len(kmer):,}-mer, and k must be from 2 to {MAX_K}")
    for number, text in header:
        # What begins with a k-mer, or ends with a count just above the rows, is a faulty row.
        counts = count and number == line - 1 and re.search(rf"\D[{_GAP}]\d+[{_GAP}]*$", text[-99:])
        if counts or re.match(rf"[ACGTUN]{{{len(kmer)}}}\b", text, re.I):
            raise _unreadable(number, text)


def _unreadable(line: int, text: str) -> FormatError:
    advice = "; for a sequence, run `ggs spectrum` first" if text[0] in ">@" else ""
    return FormatError(
        f"line {line:,} is not a k-mer of A, C, G and T and then, if any, a whole count: "
        f"{text[:60]!r}{advice}"
    )
