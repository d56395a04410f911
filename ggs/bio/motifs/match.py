"""Comparing a motif with known ones.

The method is Tomtom's (Gupta et al. 2007) with its default settings: Euclidean distance between
columns, and the complete scores of Tanaka et al. (2011).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs.known import KnownMotif, usable_background

Floats = NDArray[np.float64]

MAX_MATCHES = 10
#: A match is listed up to this E-value, as a perfect match of six columns in a thousand motifs
#: has little less; and up to this p-value, as in a small database every E-value is small.
MAX_EVALUE, MAX_PVALUE = 1.0, 0.01
#: Above this E-value a match is marked as doubtful.
SURE_EVALUE = 0.05
_BINS = 100  # of a pair of columns' score, as in Tomtom


@dataclass(frozen=True)
class Match:
    """A known motif that resembles one that was found.

    Attributes
    ----------
    id, name
        Of the known motif.
    evalue
        The number of motifs in the database expected to match as well by chance.
    pvalue
        The chance that one of them would.
    strand
        "-" if it is the known motif's reverse complement that matches.
    offset
        The found motif's column under which that strand of the known one begins; it may be
        negative.
    pwm
        The known motif's matrix on that strand.
    """

    id: str
    name: str
    evalue: float
    pvalue: float
    strand: str
    offset: int
    pwm: Floats = field(repr=False, compare=False)

    @property
    def label(self) -> str:
        """The name, with a question mark if the match is doubtful."""
        return self.name + "?" * (self.evalue > SURE_EVALUE)


class Comparer:
    """Known motifs, laid out to be compared with one query after another."""

    def __init__(self, known: Sequence[KnownMotif], frequencies: Floats, both_strands: bool):
        self.known, self.strands = known, 1 + both_strands
        self.background = usable_background(frequencies, known[0].alphabet.is_nucleic)
        forward = [motif.smoothed(self.background) for motif in known]
        targets = [one for pwm in forward for one in (pwm, pwm[::-1, ::-1])[: self.strands]]
        self.widths = np.array([len(pwm) for pwm in targets])
        self.columns = np.concatenate(targets)

    def matches(self, query: KnownMotif) -> list[Match]:
        """The best matches of a motif, best first."""
        return self.ranked(query, MAX_MATCHES, min(MAX_PVALUE, MAX_EVALUE / len(self.known)))

    def ranked(self, query: KnownMotif, most: int, max_pvalue: float) -> list[Match]:
        """At most so many matches, each on its better strand."""
        scores = self._column_scores(query.smoothed(self.background))
        sums, firsts = self._alignment_scores(scores)
        best = np.maximum.reduceat(sums, firsts).reshape(-1, self.strands)
        tops, widths = best.max(1), self.widths[:: self.strands]
        pvalues = _pvalues(scores, tops, widths, self.strands)
        found = []
        for index in np.argsort(pvalues, kind="stable")[:most].tolist():
            if (pvalue := float(pvalues[index])) > max_pvalue:
                break
            motif, reverse = self.known[index], int(best[index].argmax())
            offsets = query.width - 1 - np.arange(query.width + motif.width - 1)
            own = sums[firsts[index * self.strands + reverse] :][: len(offsets)]
            overlaps = np.minimum(query.width, offsets + motif.width) - np.maximum(offsets, 0)
            offset = int(offsets[np.argmax(overlaps * (own == tops[index]))])
            pwm = motif.pwm[::-1, ::-1] if reverse else motif.pwm
            evalue = pvalue * len(self.known)
            found.append(Match(motif.id, motif.name, evalue, pvalue, "+-"[reverse], offset, pwm))
        return found

    def _column_scores(self, query: Floats) -> NDArray[np.int32]:
        """(query column, known column): their likeness in whole numbers, whose median is 0.

        So a column that overlaps nothing scores as a typical pair does.
        """
        differences = (self.columns - column for column in query)
        scores = -np.sqrt([np.einsum("ij,ij->i", one, one) for one in differences])
        middle = (len(self.columns) - 1) // 2, max(0, len(self.columns) // 2 - 1)
        scores -= np.partition(scores, middle, axis=1)[:, middle].mean(1, keepdims=True)
        scale = np.floor(_BINS / max(1, scores.max() - np.floor(scores.min())))
        whole: NDArray[np.int32] = np.floor(scores * scale + 0.5).astype(np.int32)
        return whole

    def _alignment_scores(
        self, scores: NDArray[np.int32]
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The score of every overlap with every target, and where each target's begin."""
        spare = len(scores) - 1
        counts = self.widths + spare
        owners = np.repeat(np.arange(len(counts)), self.widths)
        places = np.arange(len(owners)) + spare * (owners + 1)
        sums = np.zeros(counts.sum(), np.int32)
        for column, row in enumerate(scores):
            sums[places - column] += row
        return sums, counts.cumsum() - counts


def _pvalues(
    scores: NDArray[np.int32], tops: NDArray[np.int32], widths: NDArray[np.int64], strands: int
) -> Floats:
    """The chance that columns drawn from the database make a target that scores ``tops``.

    The overlaps of a query and a target are taken to be independent.
    """
    width, low = len(scores), int(scores.min())
    histograms = [np.bincount(row - low) / len(row) for row in scores]
    levels, level_of = np.unique(tops, return_inverse=True)
    # For the query's columns from first to last: the log chance of a sum below each level.
    log_below = {}
    for first in range(width):
        sums = np.ones(1)
        for last in range(first, min(width, first + widths.max())):
            sums = np.convolve(sums, histograms[last])
            tail = np.append(sums[::-1].cumsum()[::-1], 0)
            reached = tail[np.clip(levels - low * (last - first + 1), 0, len(sums))]
            log_below[first, last] = np.log1p(-np.minimum(reached, 1 - 1e-16))
    pvalues = np.empty(len(tops))
    for target in np.unique(widths).tolist():
        spans = [(max(0, at), min(width, at + target) - 1) for at in range(1 - target, width)]
        log_none = strands * np.sum([log_below[span] for span in spans], axis=0)
        pvalues[widths == target] = -np.expm1(log_none[level_of[widths == target]])
    return pvalues
