"""The de Bruijn graph of a spectrum, and whether any one sequence can have that spectrum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import Codes
from ggs.bio.kmers import Spectrum, Words
from ggs.bio.resequencing._route import components

Indices = NDArray[np.int32]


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

    def spell(self, path: Indices) -> Codes:
        """The sequence along a path of edges."""
        opening = kmers.letters_of(self.words[path[:1]], self.k)[0, :-1]
        return np.concatenate([opening, self.words[path].astype(np.uint8) & 3])

    def flip(self, path: Indices) -> Indices:
        """The same path on the other strand."""
        return self.twins[path[::-1]]


def graph_of(spectrum: Spectrum) -> DeBruijnGraph:
    """The graph in which a sequence with this spectrum is a path through every k-mer.

    A spectrum that does not say is read as stranded if it can be, and else as canonical.
    """
    fault = None
    if not spectrum.canonical:
        graph = _build(spectrum, canonical=False)
        if not (fault := _find_ends(graph)):
            return graph
        del graph
    turned = kmers.reverse_complement(spectrum.words, spectrum.k)
    paired = (kmers.find(spectrum.words, turned) >= 0) & (turned != spectrum.words)
    if spectrum.canonical is not False and not paired.any():
        graph = _build(spectrum, canonical=True)
        if not (other := _find_ends(graph)):
            return graph
        if not fault or (spectrum.words <= turned).all():
            fault = other
    if spectrum.counted and spectrum.counts.min() > 1:
        cause = "No k-mer has count 1: KMC drops those unless it is run with -ci1"
    elif spectrum.counts.max() == 255:
        cause = "The counts stop at 255: KMC caps them unless it is run with a larger -cs"
    else:
        cause = "They must be all the k-mers of one sequence without N, not those of reads"
    raise ValueError(f"no one sequence can have these {spectrum.k}-mers: {fault}. {cause}.")


def _build(spectrum: Spectrum, canonical: bool) -> DeBruijnGraph:
    k, words = spectrum.k, spectrum.words
    kmer, twins = np.arange(len(words), dtype=np.int32), np.empty(0, np.int32)
    if canonical:
        both = np.concatenate([words, kmers.reverse_complement(words, k)])
        words, index = np.unique(both, return_index=True)
        kmer = (index % len(spectrum)).astype(np.int32)
        del both, index
        twins = kmers.find(words, kmers.reverse_complement(words, k))
    prefixes, suffixes = words >> np.uint64(2), words & np.uint64(4 ** (k - 1) - 1)
    nodes = np.concatenate([prefixes, suffixes])
    nodes.sort(kind="stable")  # five sorted runs
    nodes = nodes[np.r_[True, nodes[1:] != nodes[:-1]]]
    tails, heads = (nodes.searchsorted(side).astype(np.int32) for side in (prefixes, suffixes))
    first = np.r_[0, np.bincount(tails, minlength=len(nodes)).cumsum()].astype(np.int32)
    unknown = np.empty(0, np.int32)
    return DeBruijnGraph(
        spectrum, canonical, words, kmer, tails, heads, first, twins, unknown, unknown
    )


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
