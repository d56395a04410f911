"""Uncertainty in long gaps and rearrangements, where the reference cannot order the k-mers.

The chains keep each gap's length, so they never move a loop from one insertion to another. A move
whose cuts all lie in long gaps breaks no aligned run, and the reference cannot rule it out. Shorter
gaps are weighed by `gaps.survival`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.resequencing.align import seed_length
from ggs.bio.resequencing.graph import Indices
from ggs.bio.resequencing.model import Draft, repeating
from ggs.bio.resequencing.search import LONG_GAP, covered, runs, unrelated

_SLACK = 8  # letters by which chance may carry an alignment past a junction
_LEAST_MOVED = 4  # words that two gaps share, which is more than one chance match gives
# Letters from a moved word. Repeats that could hide a junction lie closer than this, and blocks
# further along have stayed where they were while the words moved.
_REACH = 10_000
_PALINDROME = 1000  # letters compared at each end of a stretch that may be its own complement


def undecided(draft: Draft, counted: bool) -> NDArray[np.bool_]:
    """The letters in and about long gaps whose order, strand or source the k-mers leave open.

    A stretch that is aligned no better than by chance counts as a gap. ``counted`` says that the
    counts are exact.
    """
    letters, blocks, k = draft.letters, draft.blocks, draft.graph.k
    unlike = (draft.template != letters) & (draft.template < 4) | (draft.places < 0)
    firm = blocks[blocks[:, 2] > _SLACK]  # a few letters that match by chance may split a deletion
    skips = firm[1:, 0][np.diff(firm[:, 1]) - firm[:-1, 2] >= LONG_GAP]
    begins, ends = runs(unrelated(unlike, skips, _SLACK))
    if not len(begins):
        return np.zeros(len(letters), bool)
    gaps = _Gaps(draft, begins, ends)
    found = gaps.reorderable() | gaps.rearranged(unlike)
    if not counted:  # neither counts nor reference say which copy of a repeat a gap has
        firsts, lasts = runs(draft.uses > 1)
        repeats = covered(firsts, lasts + k - 1, len(letters))
        for begin, end in zip(begins, ends, strict=True):
            # Amid repeats, even a gap's own letters may have been put in the wrong one.
            found[begin:end] |= repeats[begin:end] | (repeats[begin:end].mean() > 0.5)
    return found


class _Gaps:
    """A draft's long gaps, each with the k letters before it, where its first words begin."""

    def __init__(self, draft: Draft, begins: Indices, ends: Indices) -> None:
        self.draft, self.begins, self.ends = draft, begins, ends
        length, k = len(draft.letters), draft.graph.k
        #: The gap at each position or -1, and whether it is near where an alignment stops.
        self.index, self.junction = np.full(length, -1, np.int32), np.zeros(length, bool)
        for index, (begin, end) in enumerate(zip(begins, ends, strict=True)):
            self.index[max(begin - k, 0) : end] = index
            for side in {begin, end} - {0, length}:
                self.junction[max(side - k - 2 * _SLACK, 0) : side + 2 * _SLACK] = True

    def reorderable(self) -> NDArray[np.bool_]:
        """The letters of each gap that lie between the cuts of moves which cut only in gaps."""
        letters, graph, gap = self.draft.letters, self.draft.graph, self.index
        k, found = graph.k, np.zeros(len(letters), bool)
        words, known = kmers.words_of(letters, k - 1)
        places = np.flatnonzero((gap[: len(words)] >= 0) & known)
        words = words[places]
        moves = list(_transpositions(letters, k, places, words))
        if graph.canonical:
            # Between two gaps, an inversion is likely only if the alignment stops at one end of it.
            moves += [
                (a, d)
                for a, d in _inversions(letters, k, places, words)
                if gap[a] == gap[d] or self.junction[a] or self.junction[d]
            ]
        cuts = np.array([cut for move in moves for cut in move], int)
        for index in np.unique(gap[cuts]):
            inside = cuts[gap[cuts] == index] + k - 1
            # The letters on either side of a gap count, so that a deletion shows its doubt too.
            first, last = np.clip(
                [inside.min(), inside.max()], self.begins[index], self.ends[index]
            )
            found[max(first - 1, 0) : last + 1] = True
        return found

    def rearranged(self, unlike: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The letters that a rearrangement has moved and passed, if a junction is in a repeat or N.

        Other junctions may then lie unseen in repeats, and the search, which knows only gaps,
        chose among the orders of the blocks by how much of them it could align.
        """
        gap = self.index
        at, homes = _displaced(self.draft, unlike & (gap >= 0))
        pairs, pair, moved = np.unique(
            [gap[at], gap[homes]], axis=1, return_inverse=True, return_counts=True
        )
        doubted = [one for one in np.unique(pairs) if one >= 0 and self._has_unclear_junction(one)]
        real = (np.isin(pairs, doubted).any(axis=0) & (moved >= _LEAST_MOVED))[pair.ravel()]
        if not real.any():
            return np.zeros(len(gap), bool)
        low, high = np.minimum(at, homes)[real], np.maximum(at, homes)[real]
        reach = np.minimum(_REACH, high - low)
        begins, ends = runs(covered(np.r_[low, high - reach], np.r_[low + reach, high], len(gap)))
        # Each stretch reaches out to the furthest repeat that is too long for chance.
        size = seed_length(len(gap)) + _LEAST_MOVED
        firsts, lasts = runs(repeating(self.draft.letters, size, self.draft.graph.canonical))
        firsts, lasts = np.r_[firsts, len(gap)], np.r_[0, lasts + size]
        begins = np.minimum(begins, firsts[firsts.searchsorted(begins - _REACH)])
        ends = np.maximum(ends, lasts[lasts.searchsorted(ends + _REACH) - 1])
        return covered(begins, ends, len(gap))

    def _has_unclear_junction(self, index: int) -> bool:
        """Whether a repeat, a fork or an N lies at either end of a gap, or chance may put one."""
        draft, graph = self.draft, self.draft.graph
        if graph.k <= seed_length(len(draft.letters)):
            return True
        about = np.arange(-graph.k - _SLACK, 2 * _SLACK)
        at = np.r_[self.begins[index] + about, self.ends[index] - _SLACK + about]
        edges, uses = (one.take(at, mode="clip") for one in (draft.edges, draft.uses))
        return bool((uses != 1).any() or graph.junctions[graph.tails[edges]].any())


def _displaced(
    draft: Draft, unlike: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The unaligned words that the reference has unused, and where they would belong."""
    letters, reference = draft.letters, draft.reference
    size, unused = seed_length(len(reference)), np.ones(len(reference), bool)
    if draft.graph.spectrum.counted:  # without counts, a word may have been put in both places
        unused[draft.places[~unlike & (draft.places >= 0)]] = False

    def loose(codes: Codes, among: NDArray[np.bool_]) -> tuple[NDArray[np.intp], kmers.Words]:
        words, known = kmers.words_of(codes, size, canonical=True)
        begins, ends = runs(among)
        at = np.flatnonzero(known & covered(begins - size + 1, ends, len(words)))
        return at + size // 2, words[at]

    (at, ours), (homes, theirs) = loose(letters, unlike), loose(reference, unused)
    shared, here, there = np.intersect1d(ours, theirs, return_indices=True)
    if draft.graph.k > size and len(shared):  # a repeat's word may be any copy's
        copies = kmers.find(shared, kmers.words_of(reference, size, canonical=True)[0])
        once = np.bincount(copies[copies >= 0]) == 1
        here, there = here[once], there[once]
    homes = np.maximum.accumulate(draft.places).searchsorted(homes[there])
    return at[here], np.minimum(homes, len(letters) - 1)


def _transpositions(
    letters: Codes, k: int, places: NDArray[np.intp], words: kmers.Words
) -> Iterator[tuple[int, ...]]:
    """For each place that is the c of a transposition which changes something, one such move."""
    _, index, copies = np.unique(words, return_inverse=True, return_counts=True)
    repeated = copies[index] > 1
    marks = list(zip(places[repeated].tolist(), index[repeated].tolist(), strict=True))
    last = {word: at for at, word in marks}
    first: dict[int, dict[int, int]] = defaultdict(dict)  # of each word, by the letter after it
    pending: list[tuple[int, int]] = []  # places whose word comes again, and where it last does
    for c, word in marks:
        pending.append((c, last[word]))
        while pending and pending[-1][1] <= c:
            pending.pop()
        if pending:
            (b, d), onward = pending[-1], int(letters[c + k - 1])
            a = min((at for letter, at in first[word].items() if letter != onward), default=b)
            first[word].setdefault(onward, c)
            if a < b:
                yield a, b, c, d


def _inversions(
    letters: Codes, k: int, places: NDArray[np.intp], words: kmers.Words
) -> Iterator[tuple[int, int]]:
    """Pairs of places that hold a word and its reverse complement, with no palindrome between."""
    table, first = np.unique(words, return_index=True)
    found = kmers.find(table, kmers.reverse_complement(words, k - 1))
    for a, d in zip(places[first[found[found >= 0]]], places[found >= 0], strict=True):
        head, tail = letters[a : d + k - 1][:_PALINDROME], letters[a : d + k - 1][-_PALINDROME:]
        if a < d and not np.array_equal(head, DNA.reverse_complement(tail)):
            yield int(a), int(d)
