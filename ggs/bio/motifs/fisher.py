"""Tests of whether something is commoner in one set than in another."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs.background import Floats


def log_ratio(ours: NDArray[Any], of_ours: int, theirs: NDArray[Any], of_theirs: int) -> Floats:
    """The log likelihood ratio of two binomial shares to one, or 0 if ours is not the greater."""

    def likelihood(hits: NDArray[Any], total: int) -> Any:
        return sum(n * np.log(np.maximum(n, 1) / max(total, 1)) for n in (hits, total - hits))

    gain = likelihood(ours, of_ours) + likelihood(theirs, of_theirs)
    gain -= likelihood(ours + theirs, of_ours + of_theirs)
    return np.where(ours * of_theirs > theirs * of_ours, gain, 0.0)


def log_fisher(ours: int, of_ours: int, theirs: int, of_theirs: int) -> float:
    """The log of the one-sided p-value of Fisher's exact test, however small."""
    hits = ours + theirs
    k = np.arange(max(0, hits - of_theirs), min(hits, of_ours), dtype=float)
    ratios = (of_ours - k) * (hits - k) / ((k + 1) * (of_theirs - hits + k + 1))
    logs = np.concatenate([[0], np.log(ratios).cumsum()])
    tail = logs[ours - max(0, hits - of_theirs) :]
    return float(np.logaddexp.reduce(tail) - np.logaddexp.reduce(logs))
