"""The de Bruijn graph of a spectrum, and whether any one sequence can have that spectrum."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio._kmers import Table
from ggs.bio.alphabet import Codes
from ggs.bio.kmers import Counts, Spectrum, Words
from ggs.bio.resequencing._route import components

Indices = NDArray[np.int32]

_SAMPLE = 2000  # nodes
_ENDS = 4  # that one sequence can have, on two strands


@dataclass(eq=False)
class DeBruijnGraph:
    """Nodes are (k - 1)-mers and edges are k-mers. A canonical k-mer has an edge on each strand."""

    spectrum: Spectrum
    canonical: bool
    words: Words  # of the edges, sorted
    kmer: Indices  # each edge's place in the spectrum, whose count the two strands share
    tails: Indices
    heads: Indices
    first: Indices  # the edges out of a node are first[node]:first[node + 1]
    twins: Indices  # if canonical, each edge's reverse complement
    starts: Indices  # where a sequence can begin and end; empty if the spectrum does not say
    ends: Indices

    @property
    def k(self) -> int:
        return self.spectrum.k

    @property
    def nodes(self) -> int:
        return len(self.first) - 1

    @cached_property
    def junctions(self) -> NDArray[np.uint8]:
        """Whether each node has several ways in or out."""
        forks = np.diff(self.first) > 1
        if self.canonical:  # a merge is a fork on the other strand
            forks[self.heads[self.twins[self.first[:-1][forks]]]] = True
        else:
            forks |= np.bincount(self.heads, None, self.nodes) > 1
        forks[self.tails[0]] = True  # even a plain cycle has one
        return np.asarray(forks).view(np.uint8)

    def counts(self, edges: Indices | int) -> Counts:
        """The count of each edge's k-mer."""
        return self.spectrum.counts[self.kmer[edges]]

    def spell(self, path: Indices) -> Codes:
        """The sequence along a path of edges."""
        opening = kmers.letters_of(self.words[path[:1]], self.k)[0, :-1]
        return np.concatenate([opening, self.words[path].astype(np.uint8) & 3])

    def flip(self, path: Indices) -> Indices:
        """The same path on the other strand."""
        return self.twins[path[::-1]]


class NoSingleSequenceError(ValueError):
    """The k-mers are not exactly those of one sequence."""


def graph_of(spectrum: Spectrum) -> DeBruijnGraph:
    """The graph in which one sequence with exactly this spectrum is a path through every k-mer.

    A spectrum that does not say is read as stranded if it can be, and else as canonical. A
    canonical list without counts is never taken as exact, since reads give just such lists.
    """
    if spectrum.counts.sum() > kmers.MAX_LENGTH or _plainly_unbalanced(spectrum):
        raise NoSingleSequenceError("they are too many, or have too many loose ends")
    fault: str | None = "canonical k-mers need their counts"
    if not spectrum.canonical:
        graph = build_graph(spectrum, canonical=False)
        if not (fault := _find_ends(graph)):
            return graph
    if (
        spectrum.counted
        and spectrum.canonical is not False
        and len(spectrum.folded()) == len(spectrum)
    ):
        graph = build_graph(spectrum, canonical=True)
        if not (fault := _find_ends(graph)):
            return graph
    raise NoSingleSequenceError(fault)


def _plainly_unbalanced(spectrum: Spectrum) -> bool:
    """Whether a sample of nodes has more ends than one sequence, which spares a large graph."""
    k = spectrum.k
    if len(spectrum) < _SAMPLE:
        return False
    nodes = np.unique(spectrum.words[:: len(spectrum) // _SAMPLE] >> np.uint64(2))
    letters = np.arange(4, dtype=np.uint64)[:, None]

    def flow(words: Words) -> NDArray[np.int64]:
        both = np.r_[words.ravel(), kmers.reverse_complement(words.ravel(), k)]
        at = np.minimum(spectrum.words.searchsorted(both), len(spectrum) - 1)
        total = (spectrum.counts[at] * (spectrum.words[at] == both)).reshape(8, -1).sum(axis=0)
        return np.asarray(total if spectrum.counted else np.minimum(total, 1))

    leaving, entering = (
        flow(nodes << np.uint64(2) | letters),
        flow(letters << np.uint64(2 * k - 2) | nodes),
    )
    # A canonical k-mer that is its own complement is counted twice here, as the graph counts it.
    return bool(np.count_nonzero(leaving != entering) > _ENDS)


def build_graph(spectrum: Spectrum, canonical: bool) -> DeBruijnGraph:
    """The graph of any spectrum, with no starts or ends."""
    k, words = spectrum.k, spectrum.words
    kmer, twins = np.arange(len(words), dtype=np.int32), np.empty(0, np.int32)
    if canonical:
        turned = kmers.reverse_complement(words, k)
        words = kmers.distinct(np.concatenate([words, turned]))
        table = Table(words)
        forward, backward = table.find(spectrum.words), table.find(turned)
        kmer, twins = np.empty((2, len(words)), np.int32)
        kmer[forward] = kmer[backward] = np.arange(len(spectrum), dtype=np.int32)
        twins[forward], twins[backward] = backward, forward
    # Nodes are numbered as their first edges are, and those with no edge out come last.
    prefixes = words >> np.uint64(2)
    fresh = np.r_[True, prefixes[1:] != prefixes[:-1]]
    tails = np.cumsum(fresh, dtype=np.int32) - 1
    prefixes, suffixes = prefixes[fresh], words & np.uint64(4 ** (k - 1) - 1)
    heads = kmers.find(prefixes, suffixes)
    dead, index = np.unique(suffixes[heads < 0], return_inverse=True)
    heads[heads < 0] = len(prefixes) + index
    first = np.concatenate(
        [np.flatnonzero(fresh), np.full(len(dead) + 1, len(words))], dtype=np.int32
    )
    ends = np.empty(0, np.int32)
    return DeBruijnGraph(spectrum, canonical, words, kmer, tails, heads, first, twins, ends, ends)


def _find_ends(graph: DeBruijnGraph) -> str | None:
    """Set the graph's starts and ends, or say why it has no path through every k-mer."""
    spectrum, tails, heads = graph.spectrum, graph.tails, graph.heads
    strands = 1 + graph.canonical
    weights = spectrum.counts[graph.kmer].astype(float)
    if graph.canonical:
        weights[graph.twins == np.arange(len(weights))] *= 2  # its own twin counts on both strands
    leaving, entering = (np.bincount(side, weights, graph.nodes) for side in (tails, heads))
    if spectrum.counted:
        surplus = leaving - entering
        opening, closing = np.maximum(surplus, 0), np.maximum(-surplus, 0)
        if graph.canonical:
            # A node that is its own reverse complement always balances; at an end it is odd.
            own = tails[tails == heads[graph.twins]]
            opening[own] = closing[own] = leaving[own] % 2
    else:
        opening, closing = entering == 0, leaving == 0
    if (needed := -(-int(max(opening.sum(), closing.sum())) // strands)) > 1:
        return f"they would need at least {needed:,} separate sequences"
    if graph.canonical:
        tails, heads = np.r_[tails, tails], np.r_[heads, heads[graph.twins]]
    labels = components(tails, heads, graph.nodes)
    if (pieces := np.count_nonzero(labels == np.arange(graph.nodes))) > 1:
        return f"they fall into {pieces:,} groups that do not overlap"
    graph.starts, graph.ends = (np.flatnonzero(one).astype(np.int32) for one in (opening, closing))
    return None
