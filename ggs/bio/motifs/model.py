"""The model that a chain samples: its sequences, its rules for sites, and its priors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs._columns import Mixture
from ggs.bio.motifs.background import Floats as Floats
from ggs.bio.motifs.encoded import ScoredSequences

ZONES = 16  # of a sequence, in each of which the prior on a site's position is flat

# The prior on a column. Its kinds are anything, like the background, and conserving one letter.
# The weights and concentrations were chosen on ChIP-seq peaks and on the classic protein families.
_BASE_KINDS, _PROTEIN_KINDS = (0.35, 0.15, 0.5), (0.1, 0.15, 0.75)
_BROAD = 0.7  # for each base; the columns of JASPAR's matrices have about 0.6
_BROAD_PROTEIN = 6  # in all
_LIKE_BACKGROUND = 5  # for each letter, on average
_CONSERVED, _OTHERS = 10, 0.2  # for the conserved base and for each; JASPAR has about 8.5 and 0.2
_CONSERVED_PROTEIN, _SUBSTITUTES = 1.5, 4  # for the amino acid itself, and for its row of BLOSUM62
_PSEUDOCOUNTS = 0.5  # in all, in a reported matrix: enough that no probability is 0
_RAREST_RESIDUE = 0.01  # BLOSUM62's scores are rounded, so the frequencies behind them are rough

# The prior on a site's position: flat, or with a Laplace peak whose scale is in zones.
_FLAT, _CENTRAL, _ELSEWHERE = 0.4, 0.4, 0.2  # their weights: ChIP-seq peaks are centred on sites
_PEAKED = 0.9  # the usual share of sites in the peak
_CENTRAL_PEAKS = ((0.7, _PEAKED), (1.5, _PEAKED), (1.5, 0.6), (3, _PEAKED))  # scale and share
_OTHER_PLACES, _OTHER_SCALES = 12, (1, 2.5)
_TABLED_WINDOWS = 2048  # in a longer sequence, the zones are taken to be equal

_TABLED_LOGS = 2**20  # at most, for the counts in a column: 4 MB, which stay in the cache

# Most motifs lie on both strands alike, but some, such as those of transcripts, lean to one. A row
# is the logs of twice the share of sites on each strand, and of that lean's prior probability.
_LEANS = np.log(
    [
        (2 * share, 2 - 2 * share, prior)
        for share, prior in [(0.5, 0.8), (0.8, 0.04), (0.2, 0.04), (0.98, 0.06), (0.02, 0.06)]
    ]
)


@dataclass(frozen=True)
class ColumnPrior:
    """A mixture of Dirichlet distributions for a column. The first is the broadest."""

    weights: tuple[float, ...]
    alphas: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, frequencies: Floats, protein: bool) -> ColumnPrior:
        """A column is anything, or like the background, or conserves one letter."""
        size = len(frequencies)
        anything, plain, conserving = _PROTEIN_KINDS if protein else _BASE_KINDS
        if protein:
            letters, broad = frequencies, _BROAD_PROTEIN * frequencies
            conserved = _SUBSTITUTES * _substitutions() + _CONSERVED_PROTEIN * np.eye(size)
        else:
            letters, broad = np.full(size, 1 / size), np.full(size, _BROAD)
            conserved = _OTHERS + _CONSERVED * np.eye(size)
        weights = [anything, plain, *conserving * letters]
        alphas = np.vstack([broad, _LIKE_BACKGROUND * size * frequencies, conserved])
        return cls(tuple(weights), tuple(map(tuple, alphas)))

    def mean(self, counts: NDArray[Any]) -> Floats:
        """Letter probabilities from counts, with a few pseudocounts."""
        broad = np.array(self.alphas[0])
        smoothed: Floats = counts + _PSEUDOCOUNTS * broad / broad.sum()
        smoothed /= smoothed.sum(1, keepdims=True)
        return smoothed


@cache
def _substitutions() -> Floats:
    """Row a: the probability of each amino acid in a column that holds a, from BLOSUM62."""
    from Bio.Align import substitution_matrices

    scores = substitution_matrices.load("BLOSUM62").select("ACDEFGHIKLMNPQRSTVWY")
    odds = 2 ** (np.array(scores) / 2)
    # The frequencies behind the matrix are those under which each row's odds average 1.
    joint: Floats = odds * np.linalg.solve(odds, np.ones(len(odds))).clip(_RAREST_RESIDUE)
    joint /= joint.sum(1, keepdims=True)
    return joint


@lru_cache(8)
def _mixture(prior: ColumnPrior, reach: int) -> Mixture:
    return Mixture(np.array(prior.weights), np.array(prior.alphas), reach)


@cache
def _profiles() -> tuple[Floats, Floats, Floats]:
    """The shapes that the prior on a site's position can take, over `ZONES` parts of a sequence.

    Returns the logs of: their prior weights; their heights by zone; and their mean heights by
    number of windows, with row 0 for all larger numbers. The first shape is flat, and the others
    add a peak to it, most often at the centre.
    """
    zones = np.arange(ZONES) + 0.5
    shapes = [(_FLAT, np.ones(ZONES))]
    peaks = [(_CENTRAL / len(_CENTRAL_PEAKS), ZONES / 2, *peak) for peak in _CENTRAL_PEAKS]
    others = [(at, scale) for at in np.linspace(0, ZONES, _OTHER_PLACES) for scale in _OTHER_SCALES]
    peaks += [(_ELSEWHERE / len(others), at, scale, _PEAKED) for at, scale in others]
    for weight, centre, scale, share in peaks:
        peak = np.exp(-abs(zones - centre) / scale)
        shapes.append((weight, 1 - share + share * peak / peak.mean()))
    weights, heights = map(np.array, zip(*shapes, strict=True))
    windows = np.arange(_TABLED_WINDOWS)[:, None]
    windows[0] = ZONES
    starts = np.diff((np.arange(ZONES + 1) * windows + ZONES // 2 - 1) // ZONES)
    means = starts @ heights.T / windows
    return np.log(weights / weights.sum()), np.log(heights.T, order="C"), np.log(means)


@dataclass(frozen=True)
class MotifModel:
    """What an `Alignment` samples.

    Attributes
    ----------
    required
        Whether every sequence has a site.
    piece
        If not 0, sites are not limited to one a sequence, but to one in each piece this long.
        Otherwise the prior on a site's position in its sequence is learned.
    variant
        The instructions that the scan uses. None of them changes a result.
    """

    encoded: ScoredSequences
    columns: ColumnPrior
    both_strands: bool
    min_width: int
    max_width: int
    required: bool = False
    piece: int = 0
    variant: str | None = None

    @property
    def units(self) -> int:
        return int(self.encoded.bounds[-1]) // self.piece + 1 if self.piece else len(self.encoded)

    @property
    def mixture(self) -> Mixture:
        # Few sizes of table, so that the many models of one search share them.
        reach = 4 ** int(np.ceil(np.log2(2 * self.units + 2) / 2))
        return _mixture(self.columns, min(reach, _TABLED_LOGS // np.size(self.columns.alphas)))

    @property
    def leans(self) -> Floats:
        return _LEANS

    @property
    def profiles(self) -> tuple[Floats, Floats, Floats]:
        return _profiles()
