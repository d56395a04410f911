"""The most probable walk for counts that are noisy, incomplete or of several sequences."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.resequencing._coverage import Coverage
from ggs.bio.resequencing._route import Router
from ggs.bio.resequencing.graph import DeBruijnGraph, Indices
from ggs.bio.resequencing.levels import Levels, local_depths
from ggs.bio.resequencing.search import BREAK, Search, anchors, covered, matches_of, runs
from ggs.bio.resequencing.seeds import distant, divergence, nearest


class _Round(NamedTuple):
    radius: float  # how far around a suspect step the walk is taken up, in multiples of k
    insertion: int  # the longest sought, in multiples of k
    #: Overlapping k-mers come from the same reads, so k of them count as so many observations.
    observations: float
    #: However short a branch is, whether it is used at all counts this much more at each end.
    branch: float
    thorough: bool  # whether every difference from the reference in a repeat is suspect


# The counts weigh little at first, while unfilled gaps have left k-mers spare that would lure the
# walk away. The longest insertion holds a bacterial insertion sequence.
_ROUNDS = [
    _Round(0, 1, 0.2, 0, False),
    _Round(1.25, 4, 1, 0, True),
    _Round(2.5, 16, 2, 0.1, False),
    _Round(5, 100, 2, 0.3, False),
    _Round(1.5, 4, 2, 0.3, False),
]
_SUSPECT = 0.2  # the doubt at which a step is searched again
_HOT_SPOT = math.log(20)  # sites at which copies of a repeat differ mutate fast, as CpG does
_TRUST = 0.5  # in the counts of a repeat, whose copies have depths that are only estimated
_GAP = 9.0  # the cost of opening a gap, as for an exact spectrum
_LENIENCY = 4  # the beam's final width for other nodes, as for an exact spectrum
_DIVERGENCES = (1e-3, 0.15)  # beyond these the beam would lose real substitutions, or real gaps
_WORK, _WORK_PER_LETTER = 300_000, 400  # of one search: 6 ms, and a full beam along its stretch
_MINOR, _LONGEST_BRANCH = 2, 500  # times shallower than its rival, and k-mers
_SPACING = 100  # letters between inexact anchors, at the least
_FEW_READS = 2  # that one sequencing error may well account for


class Fit(Search):
    """A search in which each k-mer is priced by the likelihood of its count.

    The reference is its records, each followed by an N, and then all that reversed and
    complemented, so that the walk can be turned round and extended at either end.
    """

    def __init__(
        self, graph: DeBruijnGraph, levels: Levels, reference: Codes, bounds: Indices, among: int
    ) -> None:
        self.graph, self.levels, self.bounds = graph, levels, bounds
        self.rng = np.random.default_rng(0)  # only orders the work: all chains share one result
        matches = matches_of(graph, reference)
        self.walk = anchors(graph, matches, (matches >= 0) & ~self._minor(matches), among)
        self._add_seeds(reference, matches, among)
        self.divergence = float(np.clip(divergence(matches), *_DIVERGENCES))
        self.reference = np.r_[reference, DNA.reverse_complement(reference)]
        turned = np.where(matches >= 0, graph.twins[matches], BREAK)[::-1]
        matches = np.concatenate([matches, np.full(graph.k - 1, BREAK, np.int32), turned])
        self.depths = np.ones(len(self.reference) + 1, np.float32)
        self.coverage = Coverage(graph, levels, self.depths)
        self.take(self.walk, 1)
        self.router = Router(graph, self.reference, matches, _GAP)
        self.router.coverage, self.router.mismatch = self.coverage, math.log(3 / self.divergence)
        self.router.max_strain = 2 * graph.k

    def _minor(self, matches: Indices) -> NDArray[np.bool_]:
        """The matches on a branch that is far shallower than one that the reference lacks."""
        graph = self.graph
        counts = graph.spectrum.counts
        novel = np.ones(len(counts), bool)
        novel[graph.kmer[matches[matches >= 0]]] = False
        rivals = self._deepest(np.flatnonzero(novel[graph.kmer]), graph.tails)
        depths = np.where(matches >= 0, counts[graph.kmer[matches]], 0)
        forks = np.flatnonzero((rivals[graph.tails[matches]] > _MINOR * depths) & (depths > 0))
        minor = np.zeros(len(depths), bool)
        for fork in forks.tolist():
            shallow = (
                _MINOR * depths[fork : fork + _LONGEST_BRANCH] < rivals[graph.tails[matches[fork]]]
            )
            minor[fork : fork + (shallow.argmin() or len(shallow))] = True
        return minor

    def _deepest(self, edges: NDArray[np.intp], nodes: Indices) -> NDArray[np.float32]:
        """For each node, the greatest count among some edges that have it as tail, or as head."""
        deepest = np.zeros(self.graph.nodes, np.float32)
        counts = self.graph.spectrum.counts[self.graph.kmer[edges]]
        np.maximum.at(deepest, nodes[edges], counts.astype(np.float32))
        return deepest

    def _add_seeds(self, reference: Codes, matches: Indices, among: int) -> None:
        """Put single inexact anchors into the wide gaps of distant records."""
        k, places = self.graph.k, self.walk[1]
        wanted = distant(matches, self.bounds)
        if not wanted.any():
            return
        starts = places[places >= 0] - k
        words, known = kmers.words_of(reference, k)
        at = np.flatnonzero(
            wanted & known & ~covered(starts - _SPACING, starts + _SPACING, len(words))
        )
        edges = nearest(self.graph.words, words[at], k, among)
        at, edges = at[edges >= 0], edges[edges >= 0]
        first = np.unique(at // _SPACING, return_index=True)[1][::2]
        steps = np.array([edges[first], at[first] + k], np.int32)
        steps = np.insert(steps, np.arange(1, len(first) + 1), BREAK, axis=1)
        after = np.maximum.accumulate(places).searchsorted(at[first] + k)
        self.walk = np.insert(self.walk, np.repeat(after, 2), steps, axis=1)

    def take(self, steps: Indices, times: int) -> None:
        self.coverage.take(steps, times)

    def run(self) -> None:
        k = self.graph.k
        for turn, (radius, insertion, observations, branch, thorough) in enumerate(_ROUNDS):
            self.coverage.weight, self.coverage.branch_weight = observations / k, branch
            if turn in (0, 2):  # once the counts have had a say, the walk knows the depth better
                self._learn_depths()
            suspect = self.walk[0] == BREAK
            if turn:
                suspect |= np.logical_or(*self.doubts(self.walk, shared=False) > _SUSPECT)
                suspect = self._widened(suspect | self._differences(thorough))
            self.excess, self.router.leniency = int(insertion * k), min(2 + turn, _LENIENCY)
            lifted = self.lifted(suspect, int(radius * k))
            lifted[self._record_ends()] = False
            self.reroute(lifted)

    def replacement(self, begin: int, end: int) -> Indices | None:
        span = int(self.walk[1, end] - self.walk[1, begin - 1])
        self.router.budget = _WORK + _WORK_PER_LETTER * span
        return super().replacement(begin, end)

    def extension(self, piece: Indices, limit: int) -> Indices:
        """The steps that best carry a piece on along the reference, up to a place."""
        edge, place = piece[:, -1].tolist()
        self.router.budget = _WORK + _WORK_PER_LETTER * (limit - place)
        origins = self.graph.heads[edge : edge + 1]
        found = self.router.route(origins, place, origins[:0], max(limit, place), self.graph.k)
        if found is None or not found.size or found[1, -1] == place:
            return piece[:, :0]
        return found[:, : found[1].searchsorted(found[1, -1]) + 1]  # less a closing insertion

    def turned(self, piece: Indices) -> Indices:
        """A piece of the walk on the other strand."""
        places = len(self.reference) + self.graph.k - piece[1, ::-1]
        return np.array([self.graph.flip(piece[0]), np.minimum(places, len(self.reference))])

    def record_of(self, places: Indices) -> NDArray[np.intp]:
        return self.bounds.searchsorted(places, "right") - 1

    def _learn_depths(self) -> None:
        size = len(self.reference) // 2
        self.take(self.walk, -1)
        self.depths[:size] = local_depths(self.graph, self.levels, self.walk, size)
        self.depths[size:] = self.depths[
            np.clip(size + self.graph.k - np.arange(size + 1), 0, size - 1)
        ]
        self.take(self.walk, 1)

    def _record_ends(self) -> NDArray[np.intp]:
        """The breaks that begin or end a record, and the steps beside them."""
        edges, places = self.walk
        inner = np.flatnonzero(edges == BREAK)[1:-1]
        ends = inner[self.record_of(places[inner - 1]) != self.record_of(places[inner + 1])]
        beside = np.r_[0, ends, len(edges) - 1] + np.array([[-1], [0], [1]])
        return np.asarray(np.clip(beside, 0, len(edges) - 1)).ravel()

    def _differences(self, thorough: bool) -> NDArray[np.bool_]:
        """The gaps in repeats; if thorough, all gaps and all substitutions at a fork."""
        graph, (edges, places) = self.graph, self.walk
        gaps = np.diff(places, prepend=0) != 1
        if not thorough:
            gaps[gaps] = self.coverage.uses[graph.kmer[edges[gaps]]] > 1
            return np.asarray(gaps)
        unlike = graph.words[edges].astype(np.uint8) & 3 != self.reference[places - 1]
        unlike[unlike] = graph.junctions[graph.tails[edges[unlike]]]
        return np.asarray(unlike | gaps)

    def _widened(self, suspect: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Add the adjoining k-mers that other places use too, or that are far too shallow."""
        used = self.graph.kmer[self.walk[0]]
        shallow = _MINOR * self.graph.spectrum.counts[used] < self.depths[self.walk[1]]
        begins, ends = runs(suspect | shallow | (self.coverage.uses > 1)[used])
        steps = np.flatnonzero(suspect)
        touching = steps.searchsorted(begins) < steps.searchsorted(ends)
        return covered(begins[touching], ends[touching], len(suspect))

    def doubts(self, walk: Indices, shared: bool = True) -> NDArray[np.float32]:
        """For each step, the probability that its first letter is wrong, and that its last is.

        An unused branch off a repeat belongs to one copy, so the copies have its doubt ``shared``.
        """
        graph = self.graph
        odds = self.coverage.rivals(walk, self.reference, self.router.mismatch - _HOT_SPOT, _TRUST)
        unused = np.flatnonzero((self.coverage.uses == 0)[graph.kmer])
        first = self._unexplained(walk, unused, graph.heads, graph.k, shared)
        last = self._unexplained(walk, unused, graph.tails, 1, shared)
        return np.array([first, np.maximum(last, odds / (1 + odds))])

    def _unexplained(
        self, walk: Indices, unused: NDArray[np.intp], nodes: Indices, back: int, shared: bool
    ) -> NDArray[np.float32]:
        """Where an unused k-mer shares a node with a step, the chance that it is the commoner.

        That shows mixed samples, copies that the reference lacks, and what the search has missed.
        """
        from scipy.special import betainc

        graph, counts = self.graph, self.graph.spectrum.counts
        rivals = self._deepest(unused, nodes)
        steps = np.flatnonzero((rivals > 0)[nodes[walk[0]]] & (walk[0] != BREAK))
        edges, places = walk[:, steps]
        uses, rival = self.coverage.uses[graph.kmer[edges]], rivals[nodes[edges]]
        chance = betainc(counts[graph.kmer[edges]] / uses + 1, rival + 1, 0.5) / uses**shared
        letters = graph.words[edges] >> np.uint64(2 * back - 2) & np.uint64(3)
        expected = letters == self.reference[places - back]
        chance[expected & (rival <= _FEW_READS) & (self.levels.error > 0)] *= self.divergence
        doubts = np.zeros(walk.shape[1], np.float32)
        doubts[steps] = chance
        return doubts
