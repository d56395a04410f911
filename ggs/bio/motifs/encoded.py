"""Sequences laid out for the scan, with the cost of each letter under their background."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.euler import shuffle
from ggs.bio.motifs._scan import words_of
from ggs.bio.motifs.background import Background, Contexts, Floats, contexts_of

MARGIN = 256  # ambiguous letters at each end, so that no loop need check where it reads
_LONGEST_STRETCH = 2000  # of one sequence in a sample
_ROOM_FOR_TRIPLES = 50  # letters; a shorter sequence has few other orders with the same triples

Marks = NDArray[np.bool_]


def ranks_within(counts: NDArray[Any]) -> NDArray[np.int64]:
    """0 .. n - 1 for each n of ``counts``, end to end."""
    ranks: NDArray[np.int64] = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


@dataclass(frozen=True, eq=False)
class EncodedSequences:
    """Coded sequences, each followed by one ambiguous letter.

    Sequence ``i`` is ``codes[bounds[i] : bounds[i + 1] - 1]``.
    """

    codes: Codes
    bounds: NDArray[np.int32]
    size: int

    @classmethod
    def of(
        cls, codes: Codes, starts: NDArray[Any], ends: NDArray[Any], size: int
    ) -> EncodedSequences:
        """The stretches ``codes[starts[i] : ends[i]]``."""
        letters, gap = codes.data, bytes([size])
        stretches = [letters[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        joined = gap.join([gap * (MARGIN - 1), *stretches, gap * MARGIN])
        bounds = MARGIN + np.concatenate([[0], np.cumsum(ends - starts + 1)])
        return cls(np.frombuffer(joined, np.uint8), bounds.astype(np.int32), size)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def lengths(self) -> NDArray[np.int32]:
        return np.diff(self.bounds) - 1

    @cached_property
    def letters(self) -> int:
        """The number of unambiguous letters."""
        return int(np.count_nonzero(self.codes < self.size))

    def masked(self, marks: NDArray[np.bool_]) -> Self:
        return replace(self, codes=np.where(marks, np.uint8(self.size), self.codes))

    def frequencies(self) -> Floats:
        """Of the letters, with a pseudocount."""
        counts = np.array([np.count_nonzero(self.codes == code) for code in range(self.size)]) + 1
        frequencies: Floats = counts / counts.sum()
        return frequencies

    def subset(self, indices: NDArray[Any]) -> EncodedSequences:
        starts, ends = self.bounds[indices], self.bounds[indices + 1] - 1
        return EncodedSequences.of(self.codes, starts, ends, self.size)

    def repeated(self, letters: int, most: int) -> EncodedSequences:
        """Up to ``most`` copies end to end: as many as have so many letters, or else one."""
        copies = min(letters // len(self.codes), most)
        return self.subset(np.tile(np.arange(len(self)), copies)) if copies > 1 else self

    def shuffled(
        self, rng: np.random.Generator, word: int | None = None, fixed: Marks | None = None
    ) -> EncodedSequences:
        """A copy that keeps each sequence's amino acids, or its words of bases.

        By default those are triples, or pairs in short sequences. ``fixed`` letters stay in place.
        """
        if self.size > 4:
            word = 1
        elif word is None:
            word = 3 if np.median(self.lengths) >= _ROOM_FOR_TRIPLES else 2
        if fixed is None:
            codes = shuffle(self.codes, self.bounds, self.size, word, rng)
        else:
            codes, bounds = self.codes.copy(), np.flatnonzero(fixed).searchsorted(self.bounds)
            codes[~fixed] = shuffle(codes[~fixed], self.bounds - bounds, self.size, word, rng)
        return EncodedSequences(codes, self.bounds, self.size)

    def sample(self, letters: int, width: int, rng: np.random.Generator) -> EncodedSequences:
        """Random sequences, or stretches of long ones, of which none gives more than it must."""
        counts = -(-self.lengths // _LONGEST_STRETCH)
        owner = np.repeat(np.arange(len(self)), counts)
        starts = self.bounds[owner] + ranks_within(counts) * _LONGEST_STRETCH
        ends = np.minimum(starts + _LONGEST_STRETCH, self.bounds[owner + 1] - 1)
        usable = np.add.reduceat(self.codes < self.size, starts, dtype=np.int32) >= width
        order = np.lexsort((rng.random(len(owner)) * np.sqrt(counts[owner]), ~usable))
        chosen = np.sort(order[(ends - starts)[order].cumsum() <= letters])
        return EncodedSequences.of(self.codes, starts[chosen], ends[chosen], self.size)

    @staticmethod
    def positions(sites: NDArray[Any], width: int, reach: int = 0) -> NDArray[np.int64]:
        """(site, column): the positions in sites and ``reach`` beside them, along the motif."""
        span = np.arange(-reach, reach + width)
        offsets = np.where(sites[:, None] & 1, span[::-1], span)
        positions: NDArray[np.int64] = (sites[:, None] >> 1) + offsets
        return positions

    def spelled(self, sites: NDArray[Any], width: int, reach: int = 0) -> NDArray[np.int32]:
        """The letters at `positions`, on the motif's strand. Ambiguous ones have the top codes."""
        forward = self.codes[self.positions(sites, width, reach)]
        letters: NDArray[np.int32] = forward ^ 3 * (sites[:, None] & 1)
        return letters

    def covering(self, starts: NDArray[Any], width: int) -> Marks:
        """Which positions lie in windows of ``width`` from ``starts``."""
        covered = np.zeros(len(self.codes), bool)
        for offset in range(width):
            covered[starts + offset] = True
        return covered

    def has_room(self, width: int) -> NDArray[np.bool_]:
        """Whether each sequence has ``width`` unambiguous letters in a row."""
        edges = np.flatnonzero(np.diff(self.codes < self.size)) + 1
        starts = edges[::2][edges[1::2] - edges[::2] >= width]
        return np.diff(np.searchsorted(starts, self.bounds)) > 0


@dataclass(frozen=True, eq=False)
class ScoredSequences(EncodedSequences):
    """Sequences with a background. Sites that start at a ``silent`` place do not shape a motif."""

    background: Background
    contexts: Contexts
    silent: Codes = field(default_factory=lambda: np.zeros(0, np.uint8))

    @classmethod
    def over(cls, text: EncodedSequences, background: Background | None = None) -> ScoredSequences:
        """``text`` under the given background, or one fitted to it."""
        frequencies = background.frequencies if background else text.frequencies()
        contexts = contexts_of(text.codes, text.bounds, frequencies)
        background = background or Background.fit(text.codes, contexts, frequencies)
        return cls(text.codes, text.bounds, text.size, background, contexts)

    @classmethod
    def under_frequencies(cls, text: EncodedSequences, frequencies: Floats) -> ScoredSequences:
        """``text`` under a background of independent letters."""
        background = Background(frequencies, frequencies[None], frequencies[None])
        contexts = np.zeros(len(text.codes), np.uint16)
        return cls(text.codes, text.bounds, text.size, background, contexts)

    def erased(self, marks: Marks) -> ScoredSequences:
        """The text with letters masked, under the background of the others."""
        rest = self.masked(marks)
        background = Background.fit(rest.codes, self.contexts, self.background.frequencies)
        return replace(rest, background=background)

    @cached_property
    def plain(self) -> ScoredSequences:
        """The same text under the Markov chain alone, whatever the local composition."""
        return replace(self, background=replace(self.background, local=self.background.markov))

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max())

    @cached_property
    def words(self) -> Codes:
        return words_of(self.codes, self.size)

    @cached_property
    def cost(self) -> NDArray[np.uint32]:
        return self.background.costs(self.codes, self.contexts)
