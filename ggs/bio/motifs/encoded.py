"""Sequences laid out for the scan, with the cost of each letter under their background."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.euler import shuffle
from ggs.bio.motifs import _background
from ggs.bio.motifs.background import Background, Contexts, contexts_of

MARGIN = 256  # ambiguous letters at each end, so that no loop need check where it reads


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

    def shuffled(self, rng: np.random.Generator) -> EncodedSequences:
        """Keeping each sequence's triples of bases, or pairs if few, or its amino acids."""
        k = 1 if self.size > 4 else 2 if self.letters < 100_000 else 3
        return replace(self, codes=shuffle(self.codes, self.bounds, self.size, k, rng))

    def has_room(self, width: int) -> NDArray[np.bool_]:
        """Whether each sequence has ``width`` unambiguous letters in a row."""
        edges = np.flatnonzero(np.diff(self.codes < self.size)) + 1
        starts = edges[::2][edges[1::2] - edges[::2] >= width]
        return np.diff(np.searchsorted(starts, self.bounds)) > 0

    def repeats(self, both_strands: bool, max_width: int) -> NDArray[np.bool_]:
        """The positions in tandem repeats, or in later copies of something longer than a motif."""
        marks = np.zeros(len(self.codes), np.uint8)
        bits = np.log2(self.size)
        # Chance explains neither 20 bits of tandem repeat nor 20 beyond the widest motif.
        _background.mark_tandems(self.codes, self.size, 12, int(np.ceil(20 / bits)), marks)
        least = np.minimum(max(max_width, 30) + 10, np.maximum(0.8 * self.lengths, 20)).astype(
            np.int32
        )
        k = min(12, int(26 / bits))
        _background.mark_copies(self.codes, self.bounds, self.size, both_strands, k, least, marks)
        # A very short sequence may have no word by which its copies are found. Under 20 bits,
        # copies come of chance and a motif, and are its evidence.
        seen = set()
        for index in np.flatnonzero((self.lengths < 40) & (self.lengths * bits >= 20)):
            where = slice(self.bounds[index], self.bounds[index + 1] - 1)
            key = self.codes[where].tobytes()
            if both_strands:
                key = min(key, key[::-1].translate(bytes.maketrans(b"\0\1\2\3", b"\3\2\1\0")))
            if key in seen:
                marks[where] = True
            seen.add(key)
        return marks.view(np.bool_)


@dataclass(frozen=True, eq=False)
class ScoredSequences(EncodedSequences):
    """A text with a background. Sites that start where ``silent`` is set do not shape the motif."""

    background: Background
    contexts: Contexts
    silent: Codes = field(default_factory=lambda: np.zeros(0, np.uint8))

    @classmethod
    def over(cls, text: EncodedSequences, background: Background | None = None) -> ScoredSequences:
        """``text`` under the given background, or one fitted to it."""
        if background is None:
            counts = np.array([np.count_nonzero(text.codes == code) for code in range(text.size)])
            frequencies = (counts + 1) / (counts + 1).sum()
        else:
            frequencies = background.frequencies
        contexts = contexts_of(text.codes, text.bounds, frequencies)
        background = background or Background.fit(text.codes, contexts, frequencies)
        return cls(text.codes, text.bounds, text.size, background, contexts)

    def refit(self) -> Background:
        """The background of the letters that are not masked now."""
        return Background.fit(self.codes, self.contexts, self.background.frequencies)

    @cached_property
    def plain(self) -> ScoredSequences:
        """The same text under the Markov chain alone, whatever the local composition."""
        return replace(self, background=replace(self.background, local=self.background.markov))

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max())

    @cached_property
    def words(self) -> Codes:
        if self.size != 4:
            return self.codes % np.uint8(self.size)
        words = self.codes & np.uint8(3)
        words[:-1] = words[:-1] * np.uint8(4) + words[1:]
        return words

    @cached_property
    def cost(self) -> NDArray[np.uint32]:
        return self.background.costs(self.codes, self.contexts)
