"""Tests of whether something is commoner in one set than in another."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs.background import Floats

_TINY = 1e-9  # of a count: rounding error


def log_ratio(
    ours: NDArray[Any], of_ours: int, theirs: NDArray[Any], of_theirs: int, odds: Any = 1.0
) -> Floats:
    """The log likelihood ratio of two free binomial shares to two whose odds ratio is ``odds``.

    It is 0 unless ours is the greater by more than that.
    """
    hits = np.asarray(ours + theirs, float)
    # Our hits at that odds ratio, given the margins, are the root of a quadratic (Cornfield 1956).
    linear, constant = of_theirs - hits + odds * (of_ours + hits), odds * of_ours * hits
    root = np.sqrt(np.maximum(linear**2 - 4 * (odds - 1) * constant, 0))
    excess = ours - 2 * constant / np.maximum(linear + root, _TINY)
    cells = (ours, 1), (of_ours - ours, -1), (theirs, -1), (of_theirs - theirs, 1)
    gain = sum(
        n * np.log(np.maximum(n, 1) / np.maximum(n - sign * excess, _TINY)) for n, sign in cells
    )
    return np.where(excess > _TINY, gain, 0.0)


def log_fisher(ours: int, of_ours: int, theirs: int, of_theirs: int, odds: float = 1.0) -> float:
    """The log p-value, however small, of Fisher's exact test of an odds ratio above ``odds``."""
    hits = ours + theirs
    k = np.arange(max(0, hits - of_theirs), min(hits, of_ours), dtype=float)
    ratios = (of_ours - k) * (hits - k) / ((k + 1) * (of_theirs - hits + k + 1))
    logs = np.concatenate([[0], np.log(odds * ratios).cumsum()])
    tail = logs[ours - max(0, hits - of_theirs) :]
    return float(np.logaddexp.reduce(tail) - np.logaddexp.reduce(logs))
