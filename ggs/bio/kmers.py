"""k-mers as 64-bit words, and the spectrum of a sequence."""

from __future__ import annotations

import os
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ggs._files import replacing
from ggs.bio._kmers import Table, as_rows, merged, rolled
from ggs.bio._kmers import reverse_complement as reverse_complement
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.io.formats import FormatError
from ggs.bio.io.writing import write_lines

#: Two bits a letter, the first letter highest, so that words sort as their k-mers do.
Words = NDArray[np.uint64]
Counts = NDArray[np.int64]

MAX_K = 32
MAX_LENGTH = 50_000_000  # of a reference, and of a sequence recovered
MAX_KMERS = 1_000_000_000  # distinct; they take 16 GB
_BLOCK = 1 << 16


def words_of(codes: Codes, k: int, canonical: bool = False) -> tuple[Words, NDArray[np.bool_]]:
    """The k-mer that starts at each position, and whether it is free of ambiguous letters."""
    return rolled(np.ascontiguousarray(codes), k, canonical)


def letters_of(words: Words, k: int) -> Codes:
    """A row of k letters for each word."""
    shifts = np.arange(2 * k - 2, -1, -2, dtype=np.uint64)
    return (words[:, None] >> shifts).astype(np.uint8) & np.uint8(3)


def distinct(words: Words) -> Words:
    """The distinct words in order. It sorts them in place, many times faster than `np.unique`."""
    words.sort()
    return np.asarray(words[np.r_[True, words[1:] != words[:-1]][: len(words)]])


def find(table: Words, words: Words) -> NDArray[np.int32]:
    """The index of each word in a sorted table, or -1."""
    return Table(np.ascontiguousarray(table)).find(np.ascontiguousarray(words))


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Mapping[str, int]):
    """The k-mers of a sequence or of reads, as a read-only mapping from each to its count.

    Attributes
    ----------
    k
        Their length.
    words, counts
        The distinct k-mers in order, at two bits a letter, and how often each occurs.
    counted
        False for a bare list, in which each k-mer occurs at least once.
    canonical
        Whether each k-mer also stands for its reverse complement; None if the source did not say.
    """

    k: int
    words: Words
    counts: Counts
    counted: bool = True
    canonical: bool | None = None

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _BLOCK):
            text = DNA.decode(letters_of(self.words[start : start + _BLOCK], self.k))
            yield from (text[at : at + self.k] for at in range(0, len(text), self.k))

    def __getitem__(self, kmer: str) -> int:
        if isinstance(kmer, str) and len(kmer) == self.k and set(kmer.upper()) <= set("ACGTU"):
            (word,) = words_of(DNA.encode(kmer), self.k, bool(self.canonical))[0]
            if (at := self.words.searchsorted(word)) < len(self) and self.words[at] == word:
                return int(self.counts[at])
        raise KeyError(kmer)

    def items(self) -> ItemsView[str, int]:
        return dict(zip(self, self.counts.tolist(), strict=True)).items()

    def values(self) -> ValuesView[int]:
        return dict(enumerate(self.counts.tolist())).values()

    def __repr__(self) -> str:
        kind = "canonical " if self.canonical else ""
        total = f"{self.counts.sum():,} in all" if self.counted else "without counts"
        return f"<Spectrum: {len(self):,} distinct {kind}{self.k}-mers, {total}>"

    def lines(self) -> Iterator[str]:
        """Each k-mer, a tab and its count."""
        return (line for block in self.blocks() for line in block.splitlines(keepends=True))

    def blocks(self) -> Iterator[str]:
        """The same lines, many at a time."""
        for start in range(0, len(self), _BLOCK):
            rows = slice(start, start + _BLOCK)
            yield as_rows(self.words[rows], self.counts[rows], self.k, self.counted)

    def folded(self) -> Spectrum:
        """The canonical spectrum, in which a k-mer and its reverse complement are one."""
        least = np.minimum(self.words, reverse_complement(self.words, self.k))
        if np.array_equal(least, self.words):
            return replace(self, canonical=True)
        tally = Tally()
        tally.add(least, self.counts)
        words, counts = tally.total()
        counts = counts if self.counted else np.ones_like(counts)
        return Spectrum(self.k, words, counts, self.counted, canonical=True)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a table that `ggs.read_spectrum` reads; a name ending in .gz is compressed."""
        with replacing(path) as temporary:
            write_lines(temporary, self.blocks())


class Tally:
    """Counts of words, gathered batch by batch.

    Sorted runs of like size are merged as they come, so memory follows the distinct words.
    """

    def __init__(self) -> None:
        self._runs: list[tuple[Words, Counts]] = []

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, words: Words, counts: Counts | None = None) -> None:
        """Add words, each once unless it has a count. ``words`` may be reordered."""
        if counts is None:
            words.sort()
            counts = np.broadcast_to(np.int64(1), len(words))
        else:
            order = np.flatnonzero(counts)
            order = order[words[order].argsort()]
            words, counts = words[order], counts[order]
        if len(words):
            self._runs.append(merged(words, counts, words[:0], counts[:0]))
        while len(self._runs) > 1 and 2 * len(self._runs[-1][0]) > len(self._runs[-2][0]):
            self._merge()

    def _merge(self) -> None:
        self._runs.append(merged(*self._runs.pop(), *self._runs.pop()))
        if len(self._runs[-1][0]) > MAX_KMERS:
            raise FormatError(f"more than the limit of {MAX_KMERS:,} distinct k-mers")

    def total(self) -> tuple[Words, Counts]:
        """The distinct words in order, and their counts."""
        while len(self._runs) > 1:
            self._merge()
        return self._runs[0]
