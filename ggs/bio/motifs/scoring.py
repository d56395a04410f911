"""Log-odds scores of windows, and their exact p-values under a background of single letters."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.motifs._columns import WIDTH_LIMIT
from ggs.bio.motifs._scan import sites_above
from ggs.bio.motifs.known import KnownMotif

_LEVELS = 1000  # of a column's score, as in FIMO, so that the same windows pass a threshold


class ScoreMatrix:
    """A motif's log-odds, rounded to whole numbers, and the least sum that makes a site.

    With ``or_best``, the best possible word is a site even if its p-value is above the threshold.
    """

    def __init__(
        self,
        motif: KnownMotif,
        background: NDArray[np.float64],
        max_pvalue: float,
        or_best: bool = False,
    ) -> None:
        if motif.width > WIDTH_LIMIT:
            raise ValueError(f"motif {motif.id} is wider than the limit of {WIDTH_LIMIT} columns")
        bits = np.log2(motif.smoothed(background) / background)
        self.offset = np.floor(bits.min() if np.ptp(bits) else bits.min() - 1)
        self.scale = np.floor(_LEVELS / (bits.max() - self.offset))
        self.matrix = np.floor((bits - self.offset) * self.scale + 0.5).astype(np.int32, order="C")
        chances = np.ones(1)
        for column in self.matrix:
            before, chances = chances, np.zeros(len(chances) + column.max())
            for score, share in zip(column.tolist(), background.tolist(), strict=True):
                chances[score : score + len(before)] += share * before
        tail = np.minimum(chances[::-1].cumsum()[::-1], 1)
        self.least = min(int(np.count_nonzero(tail > max_pvalue)), len(tail) - or_best)
        self._tail = tail[self.least :].copy()

    @property
    def is_reachable(self) -> bool:
        """Whether any word is a site."""
        return len(self._tail) > 0

    def sites(
        self, codes: Codes, words: Codes, both_strands: bool, starts: int | None = None
    ) -> NDArray[np.int64]:
        """(site, 3): the start, the strand (1 for the reverse) and the whole score, in no order."""
        starts = len(codes) if starts is None else starts
        return sites_above(codes, words, starts, self.matrix, self.least, both_strands)

    def pvalues(self, scores: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.take(self._tail, scores - self.least)

    def bits(self, scores: NDArray[np.int64]) -> NDArray[np.float64]:
        bits: NDArray[np.float64] = scores / self.scale + len(self.matrix) * self.offset
        return bits
