"""Uncertainty in long gaps, where the reference has nothing to say about the order of the k-mers.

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
from ggs.bio.resequencing.align import Blocks, places_of, seed_length, template
from ggs.bio.resequencing.graph import DeBruijnGraph
from ggs.bio.resequencing.search import LONG_GAP, covered, runs, unrelated

_SLACK = 8  # letters by which chance may carry an alignment past a junction


def undecided(
    letters: Codes,
    reference: Codes,
    blocks: Blocks,
    graph: DeBruijnGraph,
    doubted: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    """The letters in and beside long gaps that lie between the cuts of such moves.

    A stretch that is aligned no better than by chance counts as a gap. If a gap is open or
    already ``doubted``, and its letters belong elsewhere, so is everything on the way there.
    """
    length, k = len(letters), graph.k
    changed = np.zeros(length, bool)
    facing = template(reference, blocks, letters)
    unlike = (facing != letters) & (facing < 4) | (places_of(blocks, length) < 0)
    firm = blocks[blocks[:, 2] > _SLACK]  # a few letters that match by chance may split a deletion
    skips = firm[1:, 0][np.diff(firm[:, 1]) - firm[:-1, 2] >= LONG_GAP]
    begins, ends = runs(unrelated(unlike, skips, _SLACK))
    if not len(begins):
        return changed
    gap, edge = np.full(length, -1, np.int32), np.zeros(length, bool)
    for index, (begin, end) in enumerate(zip(begins, ends, strict=True)):
        gap[max(begin - k, 0) : end] = index
        for side in {begin, end} - {0, length}:
            edge[max(side - k - 2 * _SLACK, 0) : side + 2 * _SLACK] = True
    words, known = kmers.words_of(letters, k - 1)
    places = np.flatnonzero((gap[: len(words)] >= 0) & known)
    words = words[places]
    moves = list(_transpositions(letters, k, places, words))
    if graph.canonical:
        # Between two gaps, an inversion is likely only if the alignment stops at one of its ends.
        moves += [
            (a, d)
            for a, d in _inversions(letters, k, places, words)
            if gap[a] == gap[d] or edge[a] or edge[d]
        ]
    cuts = np.array([cut for move in moves for cut in move], int)
    for index in np.unique(gap[cuts]):
        inside = cuts[gap[cuts] == index] + k - 1
        # The letters on either side of a gap count, so that a deletion shows its doubt too.
        first = np.clip(inside.min(), begins[index], ends[index])
        last = np.clip(inside.max(), begins[index], ends[index])
        changed[max(first - 1, 0) : last + 1] = True
    if k <= seed_length(length):  # so short that moves between any two gaps arise by chance
        at, homes = _displaced(letters, reference, blocks, unlike, graph.spectrum.counted)
        at, homes = at[gap[at] >= 0], homes[gap[at] >= 0]
        pairs, pair, moved = np.unique(
            [gap[at], gap[homes]], axis=1, return_inverse=True, return_counts=True
        )
        unsure = np.isin(pairs, gap[(changed | doubted) & (gap >= 0)]).any(axis=0)
        real = (unsure & (moved >= _SLACK))[pair.ravel()]
        changed |= covered(np.minimum(at, homes)[real], np.maximum(at, homes)[real], length)
    return changed


def _displaced(
    letters: Codes, reference: Codes, blocks: Blocks, unlike: NDArray[np.bool_], counted: bool
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The unaligned words that the reference has unused, and where in the sequence they belong.

    They are the trace of a rearrangement, in which the blocks between may have taken part.
    """
    size, places = seed_length(len(reference)), places_of(blocks, len(letters))
    unused = np.ones(len(reference), bool)
    unused[places[~unlike]] = not counted  # without counts, a word can be in both places

    def loose(codes: Codes, among: NDArray[np.bool_]) -> tuple[NDArray[np.intp], kmers.Words]:
        words, known = kmers.words_of(codes, size, canonical=True)
        begins, ends = runs(among)
        at = np.flatnonzero(known & covered(begins - size + 1, ends, len(words)))
        return at, words[at]

    (at, ours), (homes, theirs) = loose(letters, unlike), loose(reference, unused)
    _, here, there = np.intersect1d(ours, theirs, return_indices=True)
    homes = np.maximum.accumulate(places).searchsorted(homes[there] + size // 2)
    return at[here] + size // 2, np.minimum(homes, len(letters) - 1)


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
        head, tail = letters[a : d + k - 1][:1000], letters[a : d + k - 1][-1000:]
        if a < d and not np.array_equal(head, DNA.reverse_complement(tail)):
            yield int(a), int(d)
