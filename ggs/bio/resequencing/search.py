"""The search for a walk through the de Bruijn graph that keeps close to the reference.

Runs of the reference's own k-mers are laid down as anchors, and a beam search joins them. Round
after round, the stretches that disagree with the counts are taken up and searched again.

A walk is two rows: its edges, with `BREAK` where it is not joined up, and for each edge the number
of letters of the reference consumed so far.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import Codes
from ggs.bio.resequencing._route import Router
from ggs.bio.resequencing.graph import DeBruijnGraph, Indices

#: In a walk, stands between edges that are not joined.
BREAK = -1
#: The most edges that one search replaces.
STRETCH = 2000
#: Letters from which a gap is more likely a rearrangement than a slip.
LONG_GAP = 30

_UNRELATED = 15  # differences in so many letters; at 20% divergence 1 place in 4,000 has them
_FALSE_ANCHORS = 0.1  # expected by chance
_MOST_ONWARD = 0.95  # keeps the least run finite in a graph that has every k-mer
_TRIM = 4  # edges at each end of a run, which are the least sure
_WIDE = 1000  # letters of a gap that is searched only after the narrow ones


def runs(mask: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """Where each run of true values begins and ends."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)).astype(np.int32)
    return changes[::2], changes[1::2]


def covered(begins: NDArray[np.integer], ends: NDArray[np.integer], size: int) -> NDArray[np.bool_]:
    """Whether each position lies in one of the intervals, which may overrun."""
    bounds = np.clip(np.r_[begins, ends], 0, size)
    order = bounds.argsort(kind="stable")
    inside = np.r_[0, np.cumsum(np.where(order < len(begins), 1, -1))] > 0
    return np.repeat(inside, np.diff(bounds[order], prepend=0, append=size))


def unrelated(
    unlike: NDArray[np.bool_], skips: NDArray[np.integer], margin: int
) -> NDArray[np.bool_]:
    """The stretches that no kinship with the reference explains, and those at long deletions."""
    at = np.flatnonzero(unlike)
    dense = np.flatnonzero(at[_UNRELATED - 1 :] - at[: 1 - _UNRELATED] < LONG_GAP)
    begins, ends = np.r_[at[dense], skips], np.r_[at[dense + _UNRELATED - 1] + 1, skips]
    return covered(begins - margin, ends + margin, len(unlike))


def matches_of(graph: DeBruijnGraph, reference: Codes) -> Indices:
    """The edge of the k-mer at each position of the reference, or `BREAK`."""
    words, known = kmers.words_of(reference, graph.k)
    return np.where(known, kmers.find(graph.words, words), BREAK)


def anchors(
    graph: DeBruijnGraph, matches: Indices, present: NDArray[np.bool_], among: int
) -> Indices:
    """The walk along the runs of present matches that are too long for chance among so many k-mers.

    If it can be, a run is also too long to come of one substitution in a repeat.
    """
    begins, ends = runs(present)
    onward = min((np.diff(graph.first) ** 2).sum() / len(graph.words) / 4, _MOST_ONWARD)
    chance = len(matches) * among / 4.0**graph.k
    least = 1 + math.log(max(chance / _FALSE_ANCHORS, 1)) / -math.log(onward)
    if len(lengths := (ends - begins)[ends - begins >= least]):
        least = max(least, min(graph.k + 1, np.median(lengths)))
    long = ends - begins >= least
    begins, ends = begins[long], ends[long]
    trim = np.minimum((ends - begins - 1) // 2, _TRIM)
    kept = np.flatnonzero(covered(begins + trim, ends - trim, len(matches)))
    walk = np.array([matches[kept], kept + graph.k], np.int32)
    gaps = np.r_[0, np.flatnonzero(np.diff(kept) > 1) + 1, len(kept)]
    return np.insert(walk, np.unique(gaps), BREAK, axis=1)


class Search(ABC):
    """A walk, and the means to replace stretches of it. A subclass prices the k-mers."""

    graph: DeBruijnGraph
    router: Router
    walk: Indices
    rng: np.random.Generator
    excess: int  # the most edges by which a stretch may be longer than its reference

    @abstractmethod
    def take(self, steps: Indices, times: int) -> None:
        """Count the k-mers of some steps as used, or with ``times`` -1 as free again."""

    def lifted(self, suspect: NDArray[np.bool_], radius: int) -> NDArray[np.bool_]:
        """The steps near a suspect one, but for some that keep the stretches short."""
        begins, ends = runs(suspect)
        lifted = covered(begins - radius, ends + radius, len(suspect))
        posts = np.arange(self.rng.integers(STRETCH), len(suspect), STRETCH)
        lifted[posts[self.walk[0, posts] != BREAK]] = False
        return lifted

    def reroute(self, lifted: NDArray[np.bool_]) -> None:
        """Search each run of lifted steps again. One for which no way is found stays as it is."""
        walk, (begins, ends) = self.walk, runs(lifted)
        pieces = np.split(walk, np.column_stack([begins, ends]).ravel(), axis=1)
        # Wide gaps and the two ends come last, when the others have taken their k-mers.
        outer = (begins == 0) | (ends == walk.shape[1])
        widths = walk[1, ends % walk.shape[1]] - walk[1, begins - 1]
        late = np.where(outer, np.inf, np.maximum(widths, _WIDE))
        for index in np.lexsort([self.rng.random(len(begins)), late]).tolist():
            old = pieces[2 * index + 1]
            self.take(old, -1)
            new = self.replacement(int(begins[index]), int(ends[index]))
            pieces[2 * index + 1] = old if new is None else new
            self.take(pieces[2 * index + 1], 1)
        self.walk = np.concatenate(pieces, axis=1)

    def replacement(self, begin: int, end: int) -> Indices | None:
        """The best steps in place of ``walk[:, begin:end]``, which has an edge on either side."""
        (before, low), (after, place) = self.walk[:, begin - 1].tolist(), self.walk[:, end].tolist()
        origins, goals = self.graph.heads[before : before + 1], self.graph.tails[after : after + 1]
        high = max(place - 1, low)
        if (edges := self.router.forced(origins[0], goals[0], high - low)) is not None:
            return np.array([edges, np.arange(low + 1, high + 1)], np.int32)
        return self.router.route(origins, low, goals, high, self.excess)
