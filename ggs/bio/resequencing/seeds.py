"""Inexact seeds, for records too distant to share whole k-mers with the sample."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.kmers import Words
from ggs.bio.resequencing.graph import Indices
from ggs.bio.resequencing.search import BREAK

_DISTANT = 0.1  # the divergence beyond which exact 31-mers lie hundreds of letters apart
_FALSE_SEEDS = 0.05  # expected by chance
_LOW_BITS = np.uint64(0x5555555555555555)


def divergence(matches: Indices) -> float:
    """The share of matching k-mers after which the next does not match; 1 if none does."""
    present = matches >= 0
    ends = np.count_nonzero(present[:-1] > present[1:])
    return ends / np.count_nonzero(present) if present.any() else 1.0


def distant(matches: Indices, bounds: Indices) -> NDArray[np.bool_]:
    """Whether each k-mer of the reference lies in a distant record."""
    far = [divergence(matches[a:b]) > _DISTANT for a, b in itertools.pairwise(bounds.tolist())]
    return np.repeat(far, np.diff(bounds))[: len(matches)]


def nearest(table: Words, words: Words, k: int, among: int) -> Indices:
    """For each word, a neighbour in a sorted table that is too alike for chance, or `BREAK`."""
    alike = np.cumsum([math.comb(k, d) * 3.0**d / 4.0**k for d in range(k)])
    most = np.count_nonzero(alike * among * len(words) < _FALSE_SEEDS) - 1
    found = np.full(len(words), BREAK, np.int32)
    for at in np.clip(table.searchsorted(words) - [[0], [1]], 0, len(table) - 1):
        unlike = table[at] ^ words
        near = np.bitwise_count((unlike | unlike >> np.uint64(1)) & _LOW_BITS).astype(int) <= most
        found[near] = at[near]
    return found


def canonical_seeds(table: Words, words: Words, k: int) -> Indices:
    """The entries of a canonical table that are near some word, on either strand."""
    found = nearest(table, np.r_[words, kmers.reverse_complement(words, k)], k, len(table))
    return found[found >= 0]
