"""k-mers as 64-bit words, and the spectrum of a sequence."""

from __future__ import annotations

import os
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._files import replacing
from ggs.bio._kmers import Table, absorb, as_rows, insert, rolled
from ggs.bio._kmers import reverse_complement as reverse_complement
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.io.formats import FormatError
from ggs.bio.io.writing import write_lines

#: Two bits a letter, the first letter highest, so that words sort as their k-mers do.
Words = NDArray[np.uint64]
Counts = NDArray[np.int64]

MAX_K = 32
MAX_LENGTH = 50_000_000  # of a reference, and of a sequence recovered
#: Where KMC and Meryl stop counting.
COUNTER_CAPS = (255, 65_535)
MAX_KMERS = 1_000_000_000  # distinct; they take 16 GB
_BLOCK = 1 << 16
_LEAST_BATCH = 1 << 24  # words, which take 128 MB
_ROOM = 4  # times its size, when an array grows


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

    def blocks(self) -> Iterator[str]:
        """Lines of a k-mer, a tab and its count, many at a time."""
        for start in range(0, len(self), _BLOCK):
            rows = slice(start, start + _BLOCK)
            yield as_rows(self.words[rows], self.counts[rows], self.k, self.counted)

    def folded(self) -> Spectrum:
        """The canonical spectrum, in which a k-mer and its reverse complement are one."""
        if self.canonical:
            return self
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


class _Growing:
    """An array with room to spare, which costs no memory until it is used."""

    def __init__(self, dtype: type) -> None:
        self._room: NDArray[Any] = np.empty(0, dtype)
        self.values = self._room

    def resize(self, size: int) -> None:
        if size > len(self._room):
            self._room = np.empty(_ROOM * size, self._room.dtype)
            self._room[: len(self.values)] = self.values
        self.values = self._room[:size]

    def extend(self, values: NDArray[Any]) -> None:
        self.resize((size := len(self.values)) + len(values))
        self.values[size:] = values


class Tally:
    """Counts of words, in memory that follows the number of distinct ones.

    Words wait in a batch, which is sorted and merged in place once it is as large as the
    tally. So the time is linear in the words.
    """

    def __init__(self) -> None:
        self._words, self._counts = _Growing(np.uint64), _Growing(np.int64)
        self._batch, self._weights = _Growing(np.uint64), _Growing(np.int64)

    def __bool__(self) -> bool:
        return bool(len(self._batch.values) or len(self._words.values))

    def add(self, words: Words, counts: Counts | None = None) -> None:
        """Add words, each once unless it has a count."""
        if len(self._batch.values) and (counts is None) == bool(len(self._weights.values)):
            self._merge()  # a batch has weights for all its words, or for none
        if counts is not None:
            words = words[counts > 0]
            self._weights.extend(counts[counts > 0])
        self._batch.extend(words)
        if len(self._batch.values) > max(_LEAST_BATCH, len(self._words.values)):
            self._merge()

    def _merge(self) -> None:
        batch, weights = self._batch.values, self._weights.values
        weights = (
            weights[batch.argsort()] if len(weights) else np.broadcast_to(np.int64(1), len(batch))
        )
        batch.sort()
        new = absorb(self._words.values, self._counts.values, batch, weights)
        if (size := len(self._words.values) + len(new)) > MAX_KMERS:
            raise FormatError(f"more than the limit of {MAX_KMERS:,} distinct k-mers")
        self._words.resize(size)
        self._counts.resize(size)
        insert(self._words.values, self._counts.values, batch[: len(new)], new)
        self._batch.resize(0)
        self._weights.resize(0)

    def total(self) -> tuple[Words, Counts]:
        """The distinct words in order, and their counts."""
        self._merge()
        return self._words.values, self._counts.values
