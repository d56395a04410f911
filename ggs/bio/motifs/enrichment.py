"""How common a motif is in the sequences and in their background, and where it lies in them.

The sampler's own sites exist only in the input, and lean on a learned prior on position. So these
figures come from one score threshold, applied alike to both sets.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs._scan import words_of
from ggs.bio.motifs.encoded import EncodedSequences
from ggs.bio.motifs.fisher import log_ratio
from ggs.bio.motifs.known import KnownMotif, usable_background
from ggs.bio.motifs.scoring import ScoreMatrix

Ints = NDArray[np.int64]

ZONES = 5  # of a sequence; sites in the middle one are central
#: Shuffled copies are made up to so many sequences, which tell a share of 1% to a tenth of itself,
#: or so many letters.
_BACKGROUND_SEQUENCES, _BACKGROUND_LETTERS = 10_000, 1_000_000
_LAXEST = 0.3  # p-value tried as a threshold; one fixed amino acid or base has less
_LIKE_LENGTHS = 0.05  # a control whose mean length differs by more is cut to the input's lengths


@dataclass(frozen=True)
class Enrichment:
    """A motif's matches, at the threshold that best tells the input from its background.

    Attributes
    ----------
    share
        Of the sequences that have a match.
    background
        The same share in the control, or else in shuffled copies of the sequences.
    fold
        Their ratio. If the background has no match, it is reckoned to have one.
    central
        The share of the matches in the middle fifth of their sequence: 0.2 by chance. NaN if the
        sequences are hardly longer than the motif.
    pvalue
        The threshold, as the ``max_pvalue`` of a scan.
    """

    share: float
    background: float
    fold: float
    central: float
    pvalue: float


class _Matches(NamedTuple):
    """Windows by sequence and offset, and the number of windows in each sequence."""

    owners: Ints
    offsets: Ints
    scores: Ints
    windows: Ints

    def best_scores(self) -> Ints:
        """Of each sequence with room for the motif, in rising order; -1 if it has no match."""
        best = np.full(len(self.windows), -1)
        np.maximum.at(best, self.owners, self.scores)
        return np.sort(best[self.windows > 0])

    def recut(self, windows: Ints) -> _Matches:
        """The same windows end to end, divided anew into sequences with the given numbers."""
        places = (self.windows.cumsum() - self.windows)[self.owners] + self.offsets
        total = self.windows.sum()
        pieces = np.tile(windows, total // windows.sum() + 1)
        ends = pieces.cumsum()
        count = max(1, int(np.searchsorted(ends, total, "right")))
        owners = np.searchsorted(ends, places, "right")
        kept = owners < count
        offsets = places - (ends - pieces)[owners]
        return _Matches(owners[kept], offsets[kept], self.scores[kept], pieces[:count])


class Comparison:
    """Sequences beside their control, or beside shuffles that keep each one's pairs of bases."""

    def __init__(
        self,
        text: EncodedSequences,
        control: EncodedSequences | None,
        frequencies: NDArray[np.float64],
        both_strands: bool,
    ) -> None:
        self.both_strands = both_strands
        self.frequencies = usable_background(frequencies, both_strands)
        if control is None:
            # The seed is fixed so that the figures depend on the motif and the sequences alone.
            copies = text.repeated(_BACKGROUND_LETTERS, _BACKGROUND_SEQUENCES // len(text))
            control = copies.shuffled(np.random.default_rng(0), 2)
        self.sets = [(one, words_of(one.codes, one.size)) for one in (text, control)]

    def enrichment(self, motif: KnownMotif) -> Enrichment:
        (text, _), (other, _) = self.sets
        # No threshold is of use at which most of the background has a match.
        windows = (1 + self.both_strands) * max(1, text.lengths.mean() - motif.width + 1)
        matrix = ScoreMatrix(motif, self.frequencies, min(_LAXEST, 1 / windows), or_best=True)
        ours, theirs = (self._matches(matrix, *pair) for pair in self.sets)
        if abs(other.lengths.mean() / text.lengths.mean() - 1) > _LIKE_LENGTHS:
            theirs = theirs.recut(ours.windows[ours.windows > 0])
        tops, rivals = ours.best_scores(), theirs.best_scores()
        levels = np.unique(np.maximum(tops, matrix.least))
        held = len(tops) - np.searchsorted(tops, levels)
        matched = len(rivals) - np.searchsorted(rivals, levels)
        size = max(1, len(rivals))
        best = int(np.argmax(log_ratio(held, len(tops), matched, size)))
        share = held[best] / len(tops)
        return Enrichment(
            share=float(share),
            background=float(matched[best] / size),
            fold=float(share * size / max(1, matched[best])),
            central=_central_share(ours, levels[best]),
            pvalue=float(matrix.pvalues(levels)[best]),
        )

    def _matches(
        self, matrix: ScoreMatrix, text: EncodedSequences, words: NDArray[np.uint8]
    ) -> _Matches:
        starts, _, scores = matrix.sites(text.codes, words, self.both_strands).T
        owners = np.searchsorted(text.bounds, starts, "right") - 1
        windows = np.maximum(0, text.lengths.astype(np.int64) - len(matrix.matrix) + 1)
        return _Matches(owners, starts - text.bounds[owners], scores, windows)


def _central_share(matches: _Matches, least: int) -> float:
    windows = matches.windows[matches.owners]
    counted = (matches.scores >= least) & (windows >= ZONES)
    if not counted.any():
        return float("nan")
    offsets, windows = matches.offsets[counted], windows[counted]
    # A start that straddles the middle zone's edge counts in part, so that chance gives 1 / ZONES.
    low, high = windows * (ZONES // 2) / ZONES, windows * (ZONES // 2 + 1) / ZONES
    return float(np.clip(np.minimum(offsets + 1, high) - np.maximum(offsets, low), 0, 1).mean())
