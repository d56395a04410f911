"""The depth and the error rate behind a spectrum, and its solid k-mers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio._kmers import Table
from ggs.bio.alphabet import Codes
from ggs.bio.kmers import Spectrum
from ggs.bio.resequencing._coverage import recruit
from ggs.bio.resequencing.graph import DeBruijnGraph, Indices, build_graph
from ggs.bio.resequencing.search import BREAK
from ggs.bio.resequencing.seeds import canonical_seeds, distant

_SAMPLE = 5000  # k-mers from which the error rate is learned, to within a tenth at 30-fold
_LEAST_ERROR = 1e-3  # a cut at a threshold or a low depth hides errors; reads have about so many
_UNCAPPED = 2**62
#: Counts that are exact still get a little variance, so that no k-mer is impossible.
_EXACT_DISPERSION = 0.02
_EDGES_PER_END = 500  # reads too few to overlap end far more often than this, and sequences less
_STRIDE, _REACH = 16, 6  # the depth is a running median over 200 k-mers, about a read's length


class Levels(NamedTuple):
    """What the counts say of how they were made."""

    depth: float  # the typical count of a k-mer that the sample has once
    error: float  # the chance that a read has a given wrong letter; 0 if there were no reads
    dispersion: float  # a count's variance over its mean
    ceiling: int  # a count that may stand for any larger one: 1 in a list without counts


def solid_kmers(
    spectrum: Spectrum, reference: Codes, bounds: Indices
) -> tuple[Spectrum, Levels] | None:
    """The canonical k-mers that connect with the reference's; None if there are none.

    That leaves out sequencing errors and unrelated DNA, which are most of the k-mers of reads.
    """
    table = Table(spectrum.words)
    words, known = kmers.words_of(reference, spectrum.k, canonical=True)
    seeds = np.where(known, table.find(words), BREAK)
    far = words[distant(seeds, bounds) & known & (seeds < 0)]
    seeds = np.r_[seeds[seeds >= 0], canonical_seeds(spectrum.words, far, spectrum.k)]
    if not len(seeds):
        return None
    ordered = np.sort(seeds)

    def copies(some: Indices) -> NDArray[np.intp]:
        return ordered.searchsorted(some, "right") - ordered.searchsorted(some)

    sample = seeds[:: 1 + len(seeds) // _SAMPLE]
    if len(far):  # most inexact seeds are misread k-mers, so each is weighed by its count
        weights = spectrum.counts[sample] / copies(sample)
        sample = np.random.default_rng(0).choice(sample, _SAMPLE, p=weights / weights.sum())
    depth = max(float(np.median(spectrum.counts[sample] / copies(sample))), 1)
    error = _error_rate(spectrum, table, sample, depth)
    kept = np.flatnonzero(recruit(spectrum, table, ordered, error, depth))
    if not len(kept):
        return None
    solid = Spectrum(
        spectrum.k, spectrum.words[kept], spectrum.counts[kept], spectrum.counted, True
    )
    most = int(solid.counts.max())
    ceiling = most if most in kmers.COUNTER_CAPS or not spectrum.counted else _UNCAPPED
    if not spectrum.counted or (depth == 1 and _is_unbroken(solid)):
        return solid, Levels(1, 0, _EXACT_DISPERSION, ceiling)
    return solid, Levels(depth, error, 1, ceiling)


def _is_unbroken(spectrum: Spectrum) -> bool:
    """Whether the k-mers are those of whole sequences, and not of reads too few to overlap."""
    graph = build_graph(spectrum, canonical=True)
    dead_ends = np.count_nonzero(np.diff(graph.first) == 0)
    return bool(dead_ends < 2 + len(graph.words) / _EDGES_PER_END)


def _error_rate(spectrum: Spectrum, table: Table, sample: Indices, depth: float) -> float:
    """How often the last letter of a k-mer of ordinary depth is read as a given other one."""
    counts = spectrum.counts[sample]
    ordinary = counts <= 2 * depth  # a repeat's neighbours are often real
    words, counts = spectrum.words[sample[ordinary]], counts[ordinary]
    others = (words ^ np.arange(1, 4, dtype=np.uint64)[:, None]).ravel()
    found = table.find(np.minimum(others, kmers.reverse_complement(others, spectrum.k)))
    misread = np.where(found >= 0, spectrum.counts[found], 0).reshape(3, -1)
    total = misread[misread <= np.maximum(counts / 4, 1)].sum()
    return max(float(total / (3 * counts.sum() + 1)), _LEAST_ERROR)


def local_depths(
    graph: DeBruijnGraph, levels: Levels, walk: Indices, size: int
) -> NDArray[np.float32]:
    """The count expected of one use of a k-mer, at each of so many places of the reference."""
    edges, places = walk[:, ::_STRIDE]
    some, places = graph.kmer[edges[edges >= 0]], places[edges >= 0]
    if not (levels.error and len(some)):
        return np.full(size, levels.depth, np.float32)
    uses = np.bincount(graph.kmer[walk[0, walk[0] != BREAK]])[some]
    depths = np.pad((graph.spectrum.counts[some] / uses).astype(np.float32), _REACH, "symmetric")
    medians = np.sort(sliding_window_view(depths, 2 * _REACH + 1))[:, _REACH]
    coarse = np.interp(np.arange(0, size, _STRIDE), places, medians)
    return np.repeat(coarse.astype(np.float32), _STRIDE)[:size]
