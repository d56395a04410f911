"""The initial path for an exact spectrum: through every k-mer, and close to the reference.

The anchored walk uses some k-mers too often and others too seldom. Round after round, prices rise
on the former and fall on the latter, as routers of circuit boards negotiate for tracks. `complete`
settles whatever is left.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.resequencing import align
from ggs.bio.resequencing._route import Router, components
from ggs.bio.resequencing.completion import complete
from ggs.bio.resequencing.graph import DeBruijnGraph, Indices
from ggs.bio.resequencing.model import Draft
from ggs.bio.resequencing.search import (
    BREAK,
    LONG_GAP,
    STRETCH,
    Search,
    anchors,
    matches_of,
    unrelated,
)

# These were set by trial, on simulated pairs with repeats and gaps at k from 8 to 31.
_ROUNDS = 40
_FIRST_STEP, _GROWTH = 2, 1.25  # of the prices over a substitution's k k-mers, and its growth
_MOST_STEP, _MOST_TOLL = 6, 9  # about the cost of one substitution, and of two
_LEAST_LOOSE_PRICE = -0.5  # of a spare k-mer that has a place to go
_LENIENCY = (2, 4)  # the router's first and last; a narrow beam is quicker, and mostly enough
_MOST_STRAIN = 16  # times k
_ORIGINS = 2000  # tried where the spectrum does not say where the sequence begins
_WORK, _WORK_PER_KMER = 10_000_000, 400  # of a whole search, in units of about 20 ns
_ROUNDS_TO_JOIN = 6  # after which a break is left to `complete`
_RARE_WORD = 6  # letters beyond log4 of the length, so that 1 word in 4,000 matches by chance
_CLEAR_LEAD = 20  # shared words, beyond two standard deviations


def is_reversed(graph: DeBruijnGraph, reference: Codes) -> bool:
    """Whether the spectrum is clearly nearer to the reference's other strand."""
    if graph.canonical:
        return False
    # Short words still match where a distant reference shares no whole k-mer.
    size = min(graph.k, int(math.log(max(len(reference), len(graph.words)), 4)) + _RARE_WORD)
    table, index = np.unique(graph.words >> np.uint64(2 * (graph.k - size)), return_inverse=True)
    counts = np.bincount(index, graph.spectrum.counts)

    def shared(letters: Codes) -> float:
        words, known = kmers.words_of(letters, size)
        found = kmers.find(table, words[known])
        return float(np.minimum(np.bincount(found + 1, None, len(table) + 1)[1:], counts).sum())

    forward = shared(reference)
    return (
        shared(DNA.reverse_complement(reference)) > forward + 2 * math.sqrt(forward) + _CLEAR_LEAD
    )


class InitialPaths:
    """A graph and a reference, with the anchors from which every search sets out."""

    def __init__(self, graph: DeBruijnGraph, reference: Codes) -> None:
        self.graph, self.reference = graph, reference
        self.matches = matches_of(graph, reference)
        present = self.matches >= 0
        used = graph.kmer[self.matches[present]]
        present[present] = np.bincount(used)[used] <= graph.spectrum.counts[used]
        self.anchors = anchors(graph, self.matches, present, len(graph.words))
        self.aligner = align.Aligner(reference)

    def draft(self, rng: np.random.Generator) -> Draft:
        """A sequence with exactly the spectrum, aligned. Chance decides between equals."""
        graph, k = self.graph, self.graph.k
        letters = graph.spell(complete(graph, _Negotiation(self, rng).run(), self.reference, rng))
        blocks = self.aligner.align(letters)
        if not self.aligner.is_related(letters, blocks):
            raise ValueError(
                f"the reference is unrelated to the spectrum: no sequence with these {k}-mers was "
                f"found to resemble it. If it is related, k = {k} is too small to tell."
            )
        if is_closed(letters, k) and len(blocks) and (lead := blocks[0, 0] - blocks[0, 1]) > 0:
            # A circle can be opened anywhere, so open it where the reference begins.
            letters = np.resize(np.roll(letters[: 1 - k], -lead), len(letters))
            blocks = self.aligner.align(letters)
        return Draft(graph, self.reference, letters, blocks)


def is_closed(letters: Codes, k: int) -> bool:
    """Whether the sequence ends as it begins, so that its k-mers are those of a circle."""
    return len(letters) > k and np.array_equal(letters[: k - 1], letters[1 - k :])


class _Negotiation(Search):
    def __init__(self, paths: InitialPaths, rng: np.random.Generator) -> None:
        self.graph = graph = paths.graph
        self.reference, self.walk, self.rng = paths.reference, paths.anchors, rng
        self.counted = graph.spectrum.counted
        self.left = graph.spectrum.counts.astype(np.int32)
        self.prices = np.zeros(len(self.left), np.float32)
        self.take(self.walk, 1)
        self.router = Router(graph, self.reference, paths.matches)
        self.router.left, self.router.prices = self.left, self.prices
        self.router.salt = int(rng.integers(2**32))

    def run(self) -> Indices:
        """The walk with the fewest faults."""
        k, router = self.graph.k, self.router
        best, fewest = self.walk, math.inf
        suspect = self.walk[0] == BREAK
        router.budget = _WORK + _WORK_PER_KMER * len(self.left)
        for turn in range(_ROUNDS):
            self.reroute(self.lifted(suspect, self._begin_round(turn)))
            broken = self.walk[0] == BREAK
            exact = not (broken.any() or (self.left != 0 if self.counted else self.left > 0).any())
            # A gap may come of a false anchor, so at first each is searched again.
            gaps = np.append(False, np.diff(self.walk[1]) != 1) & (turn < 2)
            if exact and not gaps.any():
                return self.walk
            # What does not resemble the reference is no guide, so `complete` may lay it anew.
            guided = self.walk if exact else np.where(self._unrelated(), BREAK, self.walk)
            over, under, astray = self._faults(guided)
            if (faults := astray + k * int(broken.sum())) <= fewest:
                best, fewest = guided, faults
            step = min(_FIRST_STEP * _GROWTH**turn, _MOST_STEP) / k
            self.prices[over] += step / 2
            self.prices[under] -= step
            suspect = broken | gaps | self._touching(over, under)
            stuck = router.budget <= 0 or (turn > 2 and broken.all())
            settled = not astray and turn >= (_ROUNDS_TO_JOIN if broken.any() else 2)
            if stuck or settled or not suspect.any():
                break
        return best

    def _unrelated(self) -> NDArray[np.bool_]:
        """The steps in and beside long gaps and stretches that are unlike the reference."""
        edges, places = self.walk
        facing = self.reference[np.maximum(places, 1) - 1]
        strides = np.r_[1, np.diff(places)]
        unlike = (self.graph.words[edges] & 3 != facing) & (facing < 4) | (strides == 0)
        skips = np.flatnonzero((strides > LONG_GAP) & (np.roll(edges, 1) != BREAK))
        return unrelated(unlike & (edges != BREAK), skips, self.graph.k)

    def _begin_round(self, turn: int) -> int:
        """Widen the search, and return how far around a suspect step the walk is taken up."""
        k, router = self.graph.k, self.router
        router.toll = min(_FIRST_STEP * _GROWTH**turn, _MOST_TOLL) / k * self.counted
        router.leniency = min(_LENIENCY[0] + turn / 2, _LENIENCY[1])
        router.max_strain = min((2 + turn) * k // 2, _MOST_STRAIN * k)
        # At first most k-mers are spare, and a long insertion could wander anywhere.
        self.excess = min(k * 4**turn, int(np.maximum(self.left, 0).sum()) + STRETCH)
        return turn and int(k * (1 + self.rng.random() * 2))

    def take(self, steps: Indices, times: int) -> None:
        np.subtract.at(self.left, self.graph.kmer[steps[0, steps[0] != BREAK]], np.int32(times))

    def _faults(self, guided: Indices) -> tuple[NDArray[np.intp], NDArray[np.intp], int]:
        """The k-mers used too often and too seldom, and how many faults `complete` cannot mend.

        Spare k-mers that touch a break or a run of N belong there, in an order that `complete` can
        choose freely. A falling price would only draw them to some other place.
        """
        graph, (edges, places) = self.graph, guided
        dropped = self.walk[0, edges != self.walk[0]]
        left = self.left + np.bincount(graph.kmer[dropped], minlength=len(self.left))
        free = np.r_[self.reference, 0][places - 1] > 3
        free[1:] |= edges[:-1] == BREAK
        free[:-1] |= edges[1:] == BREAK
        free = edges[free & (edges != BREAK)]
        if len(free):
            spare = np.flatnonzero(left[graph.kmer] > 0)
            labels = components(graph.tails[spare], graph.heads[spare], graph.nodes)
            touched = labels[np.r_[graph.tails[free], graph.heads[free]]]
            belonging = graph.kmer[spare[np.isin(labels[graph.tails[spare]], touched)]]
            if not self.counted:  # the way to them may need k-mers again, as only a search sees
                belonging = belonging[self.left[belonging] <= 0]
            self.prices[belonging] = np.maximum(self.prices[belonging], _LEAST_LOOSE_PRICE)
            left[belonging] = 0
        over = np.flatnonzero((self.left < 0) & self.counted)
        under = np.flatnonzero((left > 0) & (self.left > 0))
        return over, under, int(np.abs(left if self.counted else left[under]).sum())

    def _touching(self, over: NDArray[np.intp], under: NDArray[np.intp]) -> NDArray[np.bool_]:
        """The steps of the walk that use a k-mer of the first kind or pass one of the second."""
        graph = self.graph
        fault = np.zeros(len(self.left), np.int8)
        fault[over], fault[under] = -1, 1
        fault = fault[graph.kmer]
        near = np.zeros(graph.nodes, bool)
        near[graph.tails[fault > 0]] = near[graph.heads[fault > 0]] = True
        touching: NDArray[np.bool_] = ((fault < 0) | near[graph.heads])[self.walk[0]]
        touching[0] |= near[graph.tails[self.walk[0, 0]]]
        return touching

    def replacement(self, begin: int, end: int) -> Indices | None:
        graph, walk = self.graph, self.walk
        if begin and end < walk.shape[1]:
            return super().replacement(begin, end)
        origins, low, goals, high = graph.starts, -1, graph.ends, len(self.reference)
        if end < walk.shape[1]:
            edge, place = walk[:, end].tolist()
            goals, high = graph.tails[edge : edge + 1], max(place - 1, 0)
        if begin:
            edge, low = walk[:, begin - 1].tolist()
            origins, high = graph.heads[edge : edge + 1], max(low, high)
        elif not len(origins):
            origins = self.rng.permutation(graph.tails[self.left[graph.kmer] > 0])[:_ORIGINS]
            if end < walk.shape[1]:
                origins = np.r_[goals, origins]
        found = self.router.route(origins, low, goals, high, self.excess)
        return found if found is not None and (found.size or end - begin < walk.shape[1]) else None
