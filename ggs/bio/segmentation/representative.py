"""One segmentation to stand for the posterior.

The most probable one is a start, but it lacks boundaries that are certain to exist and uncertain
in their place. So a segment is also split if all its splits together outweigh it threefold.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs.bio.segmentation._evidence import Letters
from ggs.bio.segmentation.posterior import Posterior

Edges = NDArray[np.int32]

_PER_CHANGEPOINT = 8  # candidates for the most probable segmentation
_REACH = 96  # candidates that a segment may span: twelve change-points' worth
_SPLITS = 2  # rounds of splitting; a third hardly ever finds more
_CONVINCING = np.log(3)  # at even odds, one uniform sequence in 20 would be split


def representative(letters: Letters, posterior: Posterior, log_odds: float, shortest: int) -> Edges:
    """The edges of the segments, both ends included. None is shorter than ``shortest``."""
    runs = posterior.edges
    widths = np.diff(runs[1:])
    middles = runs[1:-1] + (widths - 1) // 2

    def splits(edges: Edges) -> tuple[NDArray[np.intp], Edges, NDArray[np.float64]]:
        """The segments that can be split, their median splits, and the log odds of having one."""
        segment = np.repeat(
            np.arange(len(edges) - 1, dtype=np.int32), np.diff(np.searchsorted(middles, edges))
        )
        inside = np.minimum(middles - edges[segment], edges[segment + 1] - middles) >= shortest
        at, segment = middles[inside], segment[inside]
        weights = letters.scores(edges[segment], at) + letters.scores(at, edges[segment + 1])
        weights += np.log(widths[inside]) + log_odds - letters.scores(edges, edges[1:])[segment]
        first = np.flatnonzero(np.diff(segment, prepend=-1))
        top = np.maximum.reduceat(weights, first)
        weights = np.exp(weights - np.repeat(top, np.diff(first, append=len(at))))
        total, running = np.add.reduceat(weights, first), np.r_[0, weights.cumsum()]
        medians = at[np.searchsorted(running, running[first] + total / 2) - 1]
        return segment[first], medians, top + np.log(total)

    def centred(edges: Edges) -> Edges:
        """Move each change-point to its median place between its neighbours."""
        for parity in (1, 2):
            moving = np.arange(parity, len(edges) - 1, 2)
            segments, medians, _ = splits(np.delete(edges, moving))
            joined = moving - 1 - np.arange(len(moving))
            edges[moving[np.isin(joined, segments)]] = medians[np.isin(segments, joined)]
        return edges

    # A draw's edges fit together even where a row of segments have just the least length.
    steps = np.diff(np.round(posterior.masses.cumsum() * _PER_CHANGEPOINT)) > 0
    candidates = np.sort(np.r_[runs[0], middles[steps], posterior.example])
    edges = letters.most_probable(candidates, log_odds, shortest, _REACH)
    for _ in range(_SPLITS):
        _, medians, odds = splits(edges := centred(edges))
        if not (odds > _CONVINCING).any():
            return edges
        edges = np.sort(np.r_[edges, medians[odds > _CONVINCING]])
    return centred(edges)
