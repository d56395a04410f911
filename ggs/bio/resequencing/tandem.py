"""Uncertainty in the length of a tandem repeat, whose k-mers are the same for any number of units.

Only the depth tells, and the search seldom lets that outweigh a gap.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.resequencing.model import READ, Draft

_LONGEST_UNIT = 5000
_ALIKE = 0.25  # the least share of a unit that the next repeats exactly
_CHANGED = 0.1  # the prior odds of a unit more, and of one less: such loci are used to type strains
_UNEVEN = 0.1  # the relative error of a depth that no number of reads removes


def miscounted(draft: Draft) -> NDArray[np.float32]:
    """For each letter, the probability that its tandem repeat has another number of units."""
    graph, edges, uses = draft.graph, draft.edges, draft.uses
    k, chance = graph.k, np.zeros(len(draft.letters), np.float32)
    for begin, end, unit in _arrays(edges, np.flatnonzero(uses > 1), k):
        loop = slice(begin, begin + unit)
        flanks = np.r_[max(begin - READ, 0) : begin, end : min(end + READ, len(uses))]
        flanks = flanks[uses[flanks] == 1]
        if not uses[loop].all():
            continue
        copies = uses[loop].mean() + np.array([0, 1, -1])[: 2 + (uses[loop].min() > 1)]
        counts, misfits = graph.counts(edges[loop]), np.zeros(len(copies))
        if graph.spectrum.counted and len(flanks) and counts.max() not in kmers.COUNTER_CAPS:
            expected = copies * graph.counts(edges[flanks]).mean()
            # The square root of a Poisson count has variance 1/4.
            variance = 1 / (1 + unit / READ) + copies[0] / (1 + len(flanks) / READ)
            variance = (variance + _UNEVEN**2 * expected[0]) / 4
            misfits = (np.sqrt(counts.mean()) - np.sqrt(expected)) ** 2 / (2 * variance)
        weights = np.exp(misfits.min() - misfits)
        doubt = 1 - weights[0] / (weights[0] + _CHANGED * weights[1:].sum())
        stretch = chance[begin : end + k - 1]
        np.maximum(stretch, doubt, out=stretch)
    return chance


def _arrays(edges: NDArray[np.int32], repeated: NDArray[np.intp], k: int) -> list[list[int]]:
    """Where the k-mers of each tandem repeat begin and end, and the length of its unit."""
    order = repeated[edges[repeated].argsort(kind="stable")]
    lags = np.diff(order)
    near = (np.diff(edges[order]) == 0) & (lags <= _LONGEST_UNIT)
    if not near.any():
        return []
    at, lags = order[:-1][near], lags[near]
    at, lags = np.sort(at), lags[at.argsort()]
    first = np.flatnonzero(np.r_[True, (np.diff(at) > 1) | (np.diff(lags) != 0)])
    sizes, units = np.diff(first, append=len(at)), lags[first]
    found = np.column_stack([at[first], at[first] + sizes + units, units])
    arrays: list[list[int]] = found[sizes + k - 1 >= _ALIKE * units].tolist()
    return arrays
