"""One segmentation to stand for the posterior.

The most probable one is a start, but it lacks boundaries that are certain to exist and uncertain
in their place. So a segment is also split if all its splits together outweigh it threefold.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs.bio.segmentation._evidence import Letters

Edges = NDArray[np.int32]

_PER_CHANGEPOINT = 8  # candidates for the most probable segmentation
_REACH = 96
_SPLITS = 2
_CONVINCING = np.log(3)  # at even odds, one uniform sequence in 20 would be split


def representative(
    letters: Letters, cells: Edges, masses: NDArray[np.float64], log_odds: float
) -> Edges:
    """The edges of the segments, both ends included, given each cell's mass of change-points."""
    middles, widths = cells[1:-1] + (np.diff(cells[1:]) - 1) // 2, np.diff(cells[1:])

    def splits(edges: Edges) -> tuple[Edges, NDArray[np.float64]]:
        """For each segment that can be split: the median split, and the log odds of having one."""
        segment = np.searchsorted(edges, middles, "right") - 1
        inside = middles > edges[segment]
        at, segment = middles[inside], segment[inside]
        weights = letters.scores(edges[segment], at) + letters.scores(at, edges[segment + 1])
        weights += np.log(widths[inside]) + log_odds - letters.scores(edges, edges[1:])[segment]
        first = np.flatnonzero(np.diff(segment, prepend=-1))
        top = np.maximum.reduceat(weights, first)
        weights = np.exp(weights - np.repeat(top, np.diff(first, append=len(at))))
        total, running = np.add.reduceat(weights, first), np.r_[0, weights.cumsum()]
        return at[np.searchsorted(running, running[first] + total / 2) - 1], top + np.log(total)

    def centred(edges: Edges) -> Edges:
        """Move each change-point to its median place between its neighbours."""
        for parity in (1, 2):
            moving = np.arange(parity, len(edges) - 1, 2)
            medians = splits(np.delete(edges, moving))[0]
            edges[moving] = medians[np.searchsorted(medians, edges[moving - 1], "right")]
        return edges

    steps = np.diff(np.round(masses.cumsum() * _PER_CHANGEPOINT)) > 0
    edges = letters.most_probable(np.r_[cells[0], middles[steps], cells[-1]], log_odds, _REACH)
    for _ in range(_SPLITS):
        medians, odds = splits(edges := centred(edges))
        if not (odds > _CONVINCING).any():
            return edges
        edges = np.sort(np.r_[edges, medians[odds > _CONVINCING]])
    return centred(edges)
