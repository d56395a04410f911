"""k-mers as 64-bit words, and the spectrum of a sequence."""

from __future__ import annotations

import os
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ggs._files import replacing
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.io.writing import write_lines
from ggs.bio.sequences import Sequences, Source, read_sequences
from ggs.run.options import whole_number

#: Two bits a letter, the first letter highest, so that words sort as their k-mers do.
Words = NDArray[np.uint64]

MAX_K = 32
MAX_LENGTH = 50_000_000
_BLOCK = 1 << 16


def words_of(codes: Codes, k: int) -> tuple[Words, NDArray[np.bool_]]:
    """The k-mer that starts at each position, and whether it is free of ambiguous letters."""
    size = max(len(codes) - k + 1, 0)
    words, power = np.zeros(size, np.uint64), (codes & 3).astype(np.uint64)
    done = 0
    for width in (1 << bit for bit in range(k.bit_length())):
        if k & width:
            words <<= np.uint64(2 * width)
            words |= power[done : done + size]
            done += width
        if 2 * width <= k:
            power = power[:-width] << np.uint64(2 * width) | power[width:]
    unknown = np.r_[0, np.cumsum(codes > 3, dtype=np.int32)]
    return words, unknown[k : k + size] == unknown[:size]


def letters_of(words: Words, k: int) -> Codes:
    """A row of k letters for each word."""
    shifts = np.arange(2 * k - 2, -1, -2, dtype=np.uint64)
    return (words[:, None] >> shifts).astype(np.uint8) & np.uint8(3)


def reverse_complement(words: Words, k: int) -> Words:
    turned = (~words).byteswap()
    for shift, mask in np.array([(4, 0x0F0F0F0F0F0F0F0F), (2, 0x3333333333333333)], np.uint64):
        turned = (turned & mask) << shift | (turned >> shift) & mask
    return turned >> np.uint64(64 - 2 * k)


def find(table: Words, words: Words) -> NDArray[np.int32]:
    """The index of each word in a sorted table, or -1."""
    found = np.full(len(words), -1, np.int32)
    if len(table):
        order = words.argsort()  # sorted searches stay in the cache
        ordered = words[order]
        at = np.minimum(table.searchsorted(ordered), len(table) - 1)
        found[order] = np.where(table[at] == ordered, at, -1)
    return found


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Mapping[str, int]):
    """The k-mers of a sequence, as a read-only mapping from each to its count.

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
    counts: NDArray[np.int64]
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
            word = words_of(DNA.encode(kmer), self.k)[0]
            if self.canonical:
                word = np.minimum(word, reverse_complement(word, self.k))
            if (at := find(self.words, word)[0]) >= 0:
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
        if not self.counted:
            return (f"{kmer}\n" for kmer in self)
        return map("{}\t{}\n".format, self, self.counts.tolist())

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a table that `ggs.read_spectrum` reads; a name ending in .gz is compressed."""
        with replacing(path) as temporary:
            write_lines(temporary, self.lines())


def read_nucleic(source: Source) -> Sequences:
    """Read DNA or RNA, and refuse anything else."""
    sequences = read_sequences(source, max_letters=MAX_LENGTH)
    if not sequences.alphabet.is_nucleic:
        raise ValueError(
            f"{sequences.source}: resequencing needs DNA or RNA, not {sequences.alphabet.name}"
        )
    return sequences


def spectrum(sequence: Source, k: int, *, canonical: bool = False) -> Spectrum:
    """Count the k-mers of a sequence.

    Parameters
    ----------
    sequence
        A path, a string or a Biopython record. The counts of several records are added.
        k-mers with N or another ambiguous letter are left out.
    k
        From 2 to 32.
    canonical
        Count a k-mer and its reverse complement as one, under the name that sorts first.
    """
    k = whole_number("k", k, 2, MAX_K)
    sequences = read_nucleic(sequence)
    words, known = words_of(np.insert(sequences.codes, sequences.offsets[1:-1], 4), k)
    words = words[known]
    if not len(words):
        raise ValueError(f"{sequences.source}: there is no run of {k} unambiguous letters")
    if canonical:
        words = np.minimum(words, reverse_complement(words, k))
    return Spectrum(k, *np.unique(words, return_counts=True), canonical=bool(canonical))
