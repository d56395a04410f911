"""Aligning a sequence with the reference: chained exact seeds, and Biopython between them."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio._kmers import Table
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.resequencing._route import longest_rise
from ggs.bio.resequencing.graph import Indices

#: A row for each gap-free block: its start in the sequence and in the reference, and its length.
Blocks = NDArray[np.int64]

# Log odds against unrelated letters.
_MATCH, _MISMATCH, _OPEN, _EXTEND = 1.3, -3.0, -8.0, -0.1
#: What gaps must gain before two sequences of equal length are taken to have any.
_EVIDENCE = 30.0
_FEW = 4  # mismatches that no pair of gaps could explain better
_MAX_CELLS = 2**23
_BESIDE = 1000  # letters aligned on each side of a stretch with more cells than that
_GAP_POWER = 1.5  # gap lengths follow a power law
_SEED_MARGIN = 7  # letters beyond log4 of the length, so that 1 seed in 16,000 is chance's
_LONG, _STRIDE = 100_000, 4  # a sequence so long has a seed at every so many letters
_FIRM = 2.5  # seed lengths of support that make a diagonal real
# Matches beyond half of the aligned letters, as a share of the span and at the least. A search
# among unrelated k-mers stays below that.
_KINSHIP, _LEAST_KINSHIP = 0.06, 10
_SHORT = 100  # letters in which kinship cannot be judged


def seed_length(size: int) -> int:
    """The length of a word that a sequence of this size seldom has by chance."""
    return int(math.log(size, 4)) + _SEED_MARGIN


class Aligner:
    """Aligns sequences with one reference."""

    def __init__(self, reference: Codes) -> None:
        self.reference = reference
        self._seed = seed_length(len(reference))
        words, known = kmers.words_of(reference, self._seed)
        words = words[known]
        self._table = Table(kmers.distinct(words.copy()))
        index = self._table.find(words)
        #: Where each word of the table lies, or -1 if in several places. A last -1 is for no word.
        self._places = np.full(len(index) + 1, -1, np.int32)
        self._places[index] = np.where((np.bincount(index) == 1)[index], np.flatnonzero(known), -1)

    def align(self, sequence: Codes) -> Blocks:
        size = len(self.reference)
        blocks: list[tuple[int, int, int]] = []
        x = r = 0
        for x_next, r_next, length in [*self._seeds(sequence), (len(sequence), size, 0)]:
            between = _fill(sequence[x:x_next], self.reference[r:r_next], not blocks, not length)
            blocks += [(x + a, r + b, n) for a, b, n in between] + [(x_next, r_next, length)]
            x, r = x_next + length, r_next + length
        found, plain = _joined(np.array(blocks)), np.array([[0, 0, size]])
        if (
            len(sequence) == size
            and not np.array_equal(found, plain)
            and (
                size < _SHORT
                or self.score(sequence, found) < self.score(sequence, plain) + _EVIDENCE
            )
        ):
            return plain
        return found

    def _seeds(self, sequence: Codes) -> list[list[int]]:
        """Runs of words that the reference has once, as many as lie in the same order in both."""
        words, known = kmers.words_of(sequence, self._seed)
        stride = 1 if len(words) < _LONG else _STRIDE
        found = np.where(known[::stride], self._table.find(words[::stride].copy()), -1)
        places = self._places[found].astype(np.int64)
        x, r = np.flatnonzero(places >= 0) * stride, places[places >= 0]
        chain = longest_rise(r)
        x, r = x[chain], r[chain]
        if not len(x):
            return []
        # A diagonal with only a few letters of support is a repeat's or chance's.
        diagonal = np.cumsum(np.diff(r - x, prepend=r[0] - x[0]) != 0)
        support = np.bincount(diagonal, np.minimum(np.diff(x, append=2**40), self._seed))
        firm = support[diagonal] >= min(_FIRM * self._seed, support.max())
        x, r = x[firm], r[firm]
        # Only a word's middle letter is pinned, which leaves room to place the gaps well.
        pins = np.column_stack([x + self._seed // 2, r + self._seed // 2, np.ones_like(x)])
        near = (np.diff(r - x) == 0) & (np.diff(x) <= 2 * self._seed)
        pins[:-1, 2][near] = np.diff(x)[near]
        seeds: list[list[int]] = _joined(pins).tolist()
        return seeds

    def score(self, sequence: Codes, blocks: Blocks) -> float:
        """The log odds of an alignment against unrelated sequences."""
        facing = template(self.reference, blocks, sequence)
        matches = np.count_nonzero((facing == sequence) & (facing < 4))
        score = _MATCH * matches + _MISMATCH * (np.count_nonzero(facing < 4) - matches)
        return float(score + gap_score(blocks, len(sequence), len(self.reference)))

    def is_related(self, sequence: Codes, blocks: Blocks) -> bool:
        """Whether the aligned letters agree far more than by chance, over much of either."""
        span = min(len(sequence), int(np.count_nonzero(self.reference < 4)))
        facing = template(self.reference, blocks, sequence)
        excess = np.count_nonzero((facing == sequence) & (facing < 4)) - 0.5 * np.count_nonzero(
            facing < 4
        )
        return bool(span < _SHORT or excess - 2 * len(blocks) > _KINSHIP * span + _LEAST_KINSHIP)


def gap_score(blocks: Blocks, length: int, reference_length: int) -> float:
    """The log prior probability of an alignment's gaps, those at its ends included."""
    begins = np.r_[blocks[:, :2], [[length, reference_length]]]
    gaps = begins - np.r_[[[0, 0]], blocks[:, :2] + blocks[:, 2:]]
    return float(np.sum(_OPEN - _GAP_POWER * np.log(gaps[gaps > 0])))


def places_of(blocks: Blocks, length: int) -> Indices:
    """For each position of the sequence, the position of the reference that it faces, or -1."""
    places = np.full(length, -1, np.int32)
    for x, r, size in blocks.tolist():
        places[x : x + size] = np.arange(r, r + size)
    return places


def template(reference: Codes, blocks: Blocks, sequence: Codes) -> Codes:
    """The reference's letter at each position of the sequence, with N at inserted ones and at N."""
    letters = np.full(len(sequence), 4, np.uint8)
    for x, r, size in blocks.tolist():
        letters[x : x + size] = reference[r : r + size]
    letters[sequence > 3] = 4
    return letters


def _joined(blocks: Blocks) -> Blocks:
    """The same alignment with no empty blocks, and none that continues the one before."""
    blocks = blocks[blocks[:, 2] > 0]
    if len(blocks):
        apart = (blocks[1:, :2] != blocks[:-1, :2] + blocks[:-1, 2:]).any(axis=1)
        first = np.flatnonzero(np.r_[True, apart])
        blocks = np.column_stack([blocks[first, :2], np.add.reduceat(blocks[:, 2], first)])
    return blocks


def _fill(x: Codes, r: Codes, first: bool, last: bool) -> list[tuple[int, int, int]]:
    """The blocks between two seeds, or before the first or after the last."""
    if not (len(x) and len(r)):
        return []
    if len(x) == len(r) and np.count_nonzero((x != r) & (r < 4) & (x < 4)) <= _FEW + len(x) // 10:
        return [(0, 0, len(x))]
    if len(x) * len(r) <= _MAX_CELLS:
        pairs = _with_free_ends(first, last).align(DNA.decode(x), DNA.decode(r))[0].aligned
        return [(a, b, end - a) for (a, end), (b, _) in zip(*pairs.tolist(), strict=True)]
    # Too large for a table: align what lies beside each seed, and leave the middle unaligned.
    a, b = (min(len(one) // (1 if first or last else 2), _BESIDE) for one in (x, r))
    head = [] if first and not last else _fill(x[:a], r[:b], False, True)
    tail = [] if last or not a * b else _fill(x[-a:], r[-b:], True, False)
    return head + [(len(x) - a + i, len(r) - b + j, size) for i, j, size in tail]


def pairwise(
    match: float = _MATCH, mismatch: float = _MISMATCH, gap: float = _OPEN, more: float = _EXTEND
) -> Any:
    """Biopython's global aligner, with N neither matching nor mismatching."""
    from Bio.Align import PairwiseAligner, substitution_matrices

    scores = np.pad(np.where(np.eye(4), match, mismatch), (0, 1))
    aligner = PairwiseAligner(mode="global", open_gap_score=gap, extend_gap_score=more)
    aligner.substitution_matrix = substitution_matrices.Array("ACGTN", 2, scores)
    return aligner


@functools.cache
def _with_free_ends(first: bool, last: bool) -> Any:
    aligner = pairwise()
    if first:
        aligner.extend_left_gap_score = 0
    if last:
        aligner.extend_right_gap_score = 0
    return aligner
