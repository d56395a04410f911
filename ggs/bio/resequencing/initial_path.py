"""The guided start: a path through every k-mer that keeps close to the reference.

Runs of the reference's own k-mers are laid down first, and a beam search joins them. The walk
then uses some k-mers too often and others too seldom. Round after round, prices rise on the
former and fall on the latter, and the stretches around them are taken up and searched again, as
routers of circuit boards negotiate for tracks. `complete` settles whatever is left.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.resequencing._route import Router, components
from ggs.bio.resequencing.completion import BREAK, complete, runs
from ggs.bio.resequencing.graph import DeBruijnGraph, Indices

_ROUNDS = 150
_PATIENCE = 40  # rounds without a better walk
_MEMORY = 0.93  # what a round leaves of a price
_STRETCH = 2000  # the most edges that one search replaces


def is_reversed(graph: DeBruijnGraph, reference: Codes) -> bool:
    """Whether the spectrum is clearly nearer to the reference's other strand."""
    if graph.canonical:
        return False
    # Short words still match where a distant reference shares no whole k-mer.
    size = min(graph.k, int(math.log(max(len(reference), len(graph.words)), 4)) + 6)
    table, index = np.unique(graph.words >> np.uint64(2 * (graph.k - size)), return_inverse=True)
    counts = np.bincount(index, graph.spectrum.counts)

    def shared(letters: Codes) -> float:
        words, known = kmers.words_of(letters, size)
        found = kmers.find(table, words[known])
        return float(np.minimum(np.bincount(found + 1, None, len(table) + 1)[1:], counts).sum())

    forward = shared(reference)
    return shared(DNA.reverse_complement(reference)) > forward + 2 * math.sqrt(forward) + 20


class Anchors:
    """A graph and a reference, with the anchors from which every search sets out.

    A walk is two rows: its edges, with `BREAK` where it is not joined up, and for each edge the
    number of letters of the reference consumed so far.
    """

    def __init__(self, graph: DeBruijnGraph, reference: Codes) -> None:
        self.graph, self.reference = graph, reference
        words, known = kmers.words_of(reference, graph.k)
        self.matches = np.where(known, kmers.find(graph.words, words), BREAK)
        self.anchors = self._anchors()

    def _anchors(self) -> Indices:
        graph, matches = self.graph, self.matches
        present = matches >= 0
        used = graph.kmer[matches[present]]
        present[present] = np.bincount(used)[used] <= graph.spectrum.counts[used]
        begins, ends = runs(present)
        # A run must be too long for chance, and if it can be, for one substitution in a repeat.
        onward = min(np.diff(graph.first)[graph.tails].mean() / 4, 0.95)
        chance = len(matches) * len(graph.words) / 4.0**graph.k
        least = 1 + math.log(max(10 * chance, 1)) / -math.log(onward)
        if len(lengths := (ends - begins)[ends - begins >= least]):
            least = max(least, min(graph.k + 1, np.median(lengths)))
        long = ends - begins >= least
        begins, ends = begins[long], ends[long]
        trim = np.minimum((ends - begins - 1) // 2, 4)  # a run's ends are the least sure
        kept = np.flatnonzero(_covered(begins + trim, ends - trim, len(matches)))
        walk = np.array([matches[kept], kept + graph.k], np.int32)
        gaps = np.r_[0, np.flatnonzero(np.diff(kept) > 1) + 1, len(kept)]
        return np.insert(walk, np.unique(gaps), BREAK, axis=1)

    def path(self, rng: np.random.Generator) -> Indices:
        """The edges of a sequence with exactly the spectrum. Chance decides between equals."""
        return complete(self.graph, _Negotiation(self, rng).run(), self.reference, rng)


class _Negotiation:
    def __init__(self, guide: Anchors, rng: np.random.Generator) -> None:
        self.graph = graph = guide.graph
        self.reference, self.walk, self.rng = guide.reference, guide.anchors, rng
        self.counted = graph.spectrum.counted
        self.left = graph.spectrum.counts.astype(np.int32)
        self.prices = np.zeros(len(self.left), np.float32)
        self._take(self.walk[0], 1)
        # Equal lengths are evidence that there is no gap.
        equal = graph.spectrum.counts.sum() + graph.k - 1 == len(self.reference)
        gap = 16 if equal else 9
        self.router = Router(graph, self.reference, guide.matches, self.left, self.prices, gap)
        self.router.salt = int(rng.integers(2**32))

    def run(self) -> Indices:
        """The walk with the fewest faults."""
        k, router = self.graph.k, self.router
        best, fewest, since = self.walk, math.inf, 0
        suspect = self.walk[0] == BREAK
        # With next to no anchors the reference is likely unrelated, and worth less effort.
        anchored = np.count_nonzero(~suspect) > 20 + len(self.left) // 500
        router.budget = (30_000_000 + 100 * len(self.left)) * (8 if anchored else 1)
        for turn in range(_ROUNDS):
            step = min(2 * 1.25**turn, 6) / k  # a substitution changes k k-mers
            router.toll = min(2 * 1.25**turn, 9) / k * self.counted
            router.leniency = 2 + min(turn / 2, 2)
            router.max_strain = (2 + min(turn, 30)) * k // 2
            # At first most k-mers are spare, and a long insertion could wander anywhere.
            self.excess = min(k * 4**turn, int(np.maximum(self.left, 0).sum()) + _STRETCH)
            radius = turn and int(k * (1 + self.rng.random() * (turn if turn % 5 == 0 else 2)))
            self._reroute(*self._stretches(suspect, radius))
            over, under, loose = self._faults()
            edges, places = self.walk
            broken = edges == BREAK
            faults = int(-self.left[over].sum() + self.left[under].sum() + k * broken.sum())
            since += 1
            if faults <= fewest:
                best, fewest, since = self.walk, faults, since * (faults == fewest)
            self.prices *= _MEMORY
            self.prices[over] += step / 2
            self.prices[under] -= step
            suspect = broken | self._touching(over, under)
            if turn < 2:  # a gap may come of a false anchor
                suspect[1:] |= np.diff(places) != 1
            if (
                since > _PATIENCE
                or router.budget <= 0
                or (turn > 2 and broken.all())
                or not suspect.any()
            ):
                break
            if turn >= 2 and loose and not (len(over) or broken.any()):
                break
        return best

    def _take(self, edges: Indices, times: int) -> None:
        np.subtract.at(self.left, self.graph.kmer[edges[edges != BREAK]], np.int32(times))

    def _faults(self) -> tuple[NDArray[np.intp], NDArray[np.intp], bool]:
        """The k-mers used too often and too seldom, and whether all the latter can be left.

        Spare k-mers that touch a break or a run of N belong there, in an order that `complete` can
        choose freely. A falling price would only draw them to some other place.
        """
        graph, (edges, places) = self.graph, self.walk
        over = np.flatnonzero((self.left < 0) & self.counted)
        under = np.flatnonzero(self.left > 0)
        free = np.r_[self.reference, 0][places - 1] > 3
        free[1:] |= edges[:-1] == BREAK
        free[:-1] |= edges[1:] == BREAK
        free = edges[free & (edges != BREAK)]
        if not (self.counted and len(under) and len(free)):
            return over, under, False
        spare = np.flatnonzero(self.left[graph.kmer] > 0)
        labels = components(graph.tails[spare], graph.heads[spare], graph.nodes)
        touched = labels[np.r_[graph.tails[free], graph.heads[free]]]
        belonging = graph.kmer[spare[np.isin(labels[graph.tails[spare]], touched)]]
        self.prices[belonging] = np.maximum(self.prices[belonging], -0.5)
        under = np.setdiff1d(under, belonging)
        return over, under, not len(under)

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

    def _stretches(self, suspect: NDArray[np.bool_], radius: int) -> tuple[Indices, Indices]:
        """The bounds of the stretches to search again, each with a fixed edge on either side."""
        begins, ends = runs(suspect)
        size = len(suspect)
        lifted = _covered(np.maximum(begins - radius, 0), np.minimum(ends + radius, size), size)
        posts = np.arange(self.rng.integers(_STRETCH), size, _STRETCH)
        lifted[posts[self.walk[0, posts] != BREAK]] = False
        return runs(lifted)

    def _reroute(self, begins: Indices, ends: Indices) -> None:
        walk = self.walk
        bounds = np.column_stack([begins, ends]).ravel()
        pieces = np.split(walk, bounds, axis=1)
        # Wide gaps and the two ends come last, when the others have taken their k-mers.
        outer = (begins == 0) | (ends == walk.shape[1])
        widths = walk[1, ends % walk.shape[1]] - walk[1, begins - 1]
        late = np.where(outer, np.inf, np.maximum(widths, 1000))
        for index in np.lexsort([self.rng.random(len(begins)), late]).tolist():
            old = pieces[2 * index + 1]
            self._take(old[0], -1)
            new = self._search(int(begins[index]), int(ends[index]))
            pieces[2 * index + 1] = old if new is None else new
            self._take(pieces[2 * index + 1][0], 1)
        self.walk = np.concatenate(pieces, axis=1)

    def _search(self, begin: int, end: int) -> Indices | None:
        graph, walk = self.graph, self.walk
        whole = self.counted or len(graph.starts) > graph.canonical
        origins, low, goals, high = graph.starts, 0, graph.ends, len(self.reference)
        if graph.canonical and not whole:  # the one known end could be either
            goals = goals[:0]
        elif graph.canonical and len(origins) == 2 and not self.counted:
            # Each tip is a start on one strand and an end on the other, and can serve only once.
            first, last = graph.twins[walk[0, [0, -1]]]
            if begin and walk[0, 0] != BREAK:
                goals = goals[goals != graph.heads[first]]
            if end < walk.shape[1] and walk[0, -1] != BREAK:
                origins = origins[origins != graph.tails[last]]
        if end < walk.shape[1]:
            edge, place = walk[:, end].tolist()
            goals, high = graph.tails[edge : edge + 1], max(place - 1, 0)
        if begin:
            edge, low = walk[:, begin - 1].tolist()
            origins, high = graph.heads[edge : edge + 1], max(low, high)
        elif not (whole and len(origins)):
            spare = graph.tails[self.left[graph.kmer] > 0]
            origins = np.r_[origins, self.rng.permutation(spare)[:2000]]
            if end < walk.shape[1]:
                origins = np.r_[goals, origins]
        if (
            begin
            and end < walk.shape[1]
            and ((edges := self.router.forced(origins[0], goals[0], high - low)) is not None)
        ):
            return np.array([edges, np.arange(low + 1, high + 1)], np.int32)
        found = self.router.route(origins, low if begin else -1, goals, high, self.excess)
        return found if found is not None and (found.size or end - begin < walk.shape[1]) else None


def _covered(begins: Indices, ends: Indices, size: int) -> NDArray[np.bool_]:
    """Whether each position lies in one of the intervals."""
    changes = np.zeros(size + 1, np.int32)
    np.add.at(changes, begins, 1)
    np.subtract.at(changes, ends, 1)
    return changes.cumsum(dtype=np.int32)[:size] > 0
