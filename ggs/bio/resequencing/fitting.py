"""The most probable walk for counts that are noisy, incomplete or of several sequences."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.kmers import Spectrum
from ggs.bio.resequencing._coverage import Coverage
from ggs.bio.resequencing._route import Router
from ggs.bio.resequencing.graph import Indices, build_graph
from ggs.bio.resequencing.levels import Levels, local_depths
from ggs.bio.resequencing.search import BREAK, Search, anchors, covered, matches_of
from ggs.bio.resequencing.seeds import distant, divergence, nearest


class _Round(NamedTuple):
    radius: float  # how far around a suspect step the walk is taken up, in multiples of k
    insertion: int  # the longest sought, in multiples of k
    #: Overlapping k-mers come from the same reads, so k of them count as so many observations.
    observations: float
    leniency: float  # of the `Router`


# The counts weigh little at first, while unfilled gaps have left k-mers spare that would lure the
# walk away. The longest insertion holds a bacterial insertion sequence.
_ROUNDS = [
    _Round(0, 1, 0.2, 2),
    _Round(1.25, 4, 1, 3),
    _Round(2.5, 16, 2, 4),
    _Round(5, 100, 2, 4),
    _Round(1.5, 4, 2, 4),
]
_SUSPECT = 0.2  # the doubt at which a step is searched again
_HOT_SPOT = math.log(20)  # sites at which copies of a repeat differ mutate fast, as CpG does
_TRUST = 0.5  # in the counts of a repeat, whose copies have depths that are only estimated
_DIVERGENCES = (1e-3, 0.15)  # beyond these the beam would lose real substitutions, or real gaps
_WORK, _WORK_PER_LETTER = 300_000, 400  # of one search: 6 ms, and a full beam along its stretch
_MINOR, _LONGEST_BRANCH = 2, 500  # times shallower than its rival, and k-mers
_SPACING = 100  # letters between inexact anchors, at the least
_LEAVES, _ENTERS = 1, 2
_SLIGHT = 0.01  # a doubt that marks no letter
_DRIFT = 10  # letters by which short gaps may put a branch out of step with the walk
_FEW_READS = 2  # that one sequencing error may well account for


class Fit(Search):
    """A search in which each k-mer is priced by the likelihood of its count.

    The reference is its records, each followed by an N, and then all that reversed and
    complemented, so that the walk can be turned round and extended at either end.
    """

    def __init__(
        self, solid: Spectrum, levels: Levels, reference: Codes, bounds: Indices, among: int
    ) -> None:
        self.graph = graph = build_graph(solid, canonical=True)
        self.levels, self.bounds = levels, bounds
        #: Whether the counts are numbers of copies, as in an assembly, and not depths.
        self.exact_counts = solid.counted and not levels.error
        self.rng = np.random.default_rng(0)  # only orders the work: all chains share one result
        #: For each edge, whether it leaves a fork and whether it enters a merge; none for `BREAK`.
        self.forking = np.zeros(len(graph.words) + 1, np.uint8)
        leaving = np.flatnonzero((np.diff(graph.first) > 1)[graph.tails])
        self.forking[leaving] = _LEAVES
        self.forking[graph.twins[leaving]] |= _ENTERS
        matches = matches_of(graph, reference)
        #: For each k-mer of the spectrum, whether the reference lacks it.
        self.novel = np.ones(len(solid), bool)
        self.novel[graph.kmer[matches[matches >= 0]]] = False
        self.walk = anchors(graph, matches, (matches >= 0) & ~self._minor(matches), among)
        self._add_seeds(reference, matches, among)
        self.divergence = float(np.clip(divergence(matches), *_DIVERGENCES))
        self.reference = np.r_[reference, DNA.reverse_complement(reference)]
        turned = np.where(matches >= 0, graph.twins[matches], BREAK)[::-1]
        matches = np.concatenate([matches, np.full(graph.k - 1, BREAK, np.int32), turned])
        self.matches = matches
        depths = local_depths(graph, levels, self.walk, len(reference))
        self.coverage = Coverage(graph, levels, np.r_[depths, depths[-1], depths[::-1]])
        self.take(self.walk, 1)
        self.router = Router(graph, self.reference, matches)
        self.router.coverage, self.router.mismatch = self.coverage, math.log(3 / self.divergence)
        self.router.max_strain = 2 * graph.k

    def _minor(self, matches: Indices) -> NDArray[np.bool_]:
        """The matches on a branch that is far shallower than one that the reference lacks."""
        graph, counts = self.graph, self.graph.spectrum.counts
        used = graph.kmer[matches]
        forks = np.flatnonzero(self.forking[matches] & _LEAVES != 0)
        rivals = self._deepest(graph.tails[matches[forks]], self.novel)
        rivals = np.where(rivals >= 0, counts[graph.kmer[rivals]], 0)
        deeper = rivals > _MINOR * counts[used[forks]]
        minor = np.zeros(len(matches), bool)
        for fork, rival in zip(forks[deeper].tolist(), rivals[deeper].tolist(), strict=True):
            branch = slice(fork, fork + _LONGEST_BRANCH)
            shallow = (_MINOR * counts[used[branch]] < rival) | (matches[branch] < 0)
            minor[fork : fork + (shallow.argmin() or len(shallow))] = True
        return minor

    def _deepest(self, nodes: Indices, among: NDArray[np.bool_]) -> Indices:
        """For each node, the way out with the greatest count among some k-mers, or `BREAK`."""
        graph = self.graph
        ways = np.minimum(graph.first[nodes] + np.arange(4)[:, None], graph.first[nodes + 1] - 1)
        some = graph.kmer[ways]
        counts = graph.spectrum.counts[some] * among[some] * (graph.tails[ways] == nodes)
        best = ways[counts.argmax(axis=0), np.arange(len(nodes))]
        return np.where(counts.any(axis=0), best, BREAK).astype(np.int32)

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
        for turn, (radius, insertion, observations, leniency) in enumerate(_ROUNDS):
            self.coverage.weight, self.router.leniency = observations / k, leniency
            suspect = self.walk[0] == BREAK
            if turn:
                suspect |= np.logical_or(*self.doubts(self.walk, shared=False) > _SUSPECT)
                suspect |= self._differences(thorough=turn == 1)
                self.coverage.widen(self.walk, suspect.view(np.uint8), _MINOR)
            self.excess = insertion * k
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

    def matching(self, piece: Indices) -> NDArray[np.bool_]:
        """Whether each step has the reference's k-mer of its place."""
        return np.asarray(self.matches.take(piece[1] - self.graph.k, mode="clip") == piece[0])

    def record_of(self, places: Indices) -> NDArray[np.intp]:
        return self.bounds.searchsorted(places, "right") - 1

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
        found = np.append(False, np.diff(places) != 1)
        if thorough:
            forks = np.flatnonzero(self.forking[edges] & _LEAVES != 0)
            found[forks] |= graph.words[edges[forks]] & 3 != self.reference[places[forks] - 1]
        else:
            found[found] = self.coverage.uses[graph.kmer[edges[found]]] > 1
        return found

    def doubts(self, walk: Indices, shared: bool = True) -> NDArray[np.float32]:
        """For each step, the probability that its first letter is wrong, and that its last is.

        An unused branch off a repeat belongs to one copy, so the copies have its doubt ``shared``.
        """
        forking, doubts = self.forking[walk[0]], np.zeros((2, walk.shape[1]), np.float32)
        forks, merges = (np.flatnonzero(forking & side != 0) for side in (_LEAVES, _ENTERS))
        doubts[0, merges] = self._unexplained(self.turned(walk[:, merges]), shared)[::-1]
        doubts[1, forks] = self._unexplained(walk[:, forks], shared)
        mismatch = self.router.mismatch - _HOT_SPOT
        odds = self.coverage.rivals(walk, forks, self.reference, mismatch, _TRUST)
        at = np.flatnonzero(odds > 0)
        doubts[1, at] = np.maximum(doubts[1, at], odds[at] / (1 + odds[at]))
        return doubts

    def spread(self, edges: Indices, doubts: NDArray[np.float32]) -> None:
        """Give a fork's doubt to each letter in which its unused branch differs, if that rejoins.

        Variants of a mixed sample that lie within k letters of each other have only one fork.
        """
        graph, unused = self.graph, self.coverage.uses == 0
        forks = np.flatnonzero((doubts > _SLIGHT) & (self.forking[edges] & _LEAVES != 0))
        going, nodes = np.arange(len(forks)), graph.tails[edges[forks]]
        rejoined, differing = np.zeros(len(forks), bool), []
        for offset in range(_LONGEST_BRANCH):
            ways, steps = self._deepest(nodes, unused), forks[going] + offset
            onward = (ways != BREAK) & (edges[steps] != BREAK)
            ways, steps, going = ways[onward], steps[onward], going[onward]
            differing.append(going[(graph.words[ways] ^ graph.words[edges[steps]]) & 3 != 0])
            beside = edges.take(steps + np.arange(-_DRIFT, _DRIFT + 1)[:, None], mode="clip")
            met = (graph.heads[beside] == graph.heads[ways]).any(axis=0)
            rejoined[going[met]] = True
            going, nodes = going[~met], graph.heads[ways[~met]]
            if not len(going):
                break
        own = doubts[forks] * rejoined
        for offset, some in enumerate(differing):
            doubts[forks[some] + offset] = np.maximum(doubts[forks[some] + offset], own[some])

    def _unexplained(self, steps: Indices, shared: bool) -> NDArray[np.float64]:
        """For steps at forks, the chance that an unused k-mer there is the commoner in the sample.

        That shows mixed samples, copies that the reference lacks, and what the search has missed.
        """
        from scipy.special import betainc

        graph, (edges, places) = self.graph, steps
        rivals = self._deepest(graph.tails[edges], self.coverage.uses == 0)
        rivals = np.where(rivals >= 0, graph.counts(rivals), 0)
        uses = self.coverage.uses[graph.kmer[edges]]
        depths = graph.counts(edges) / uses
        chance = (rivals > 0) * betainc(depths + 1, rivals + 1, 0.5) / uses**shared
        expected = graph.words[edges] & 3 == self.reference[places - 1]
        chance[expected & (rivals <= _FEW_READS) & (self.levels.error > 0)] *= self.divergence
        return np.asarray(chance)
