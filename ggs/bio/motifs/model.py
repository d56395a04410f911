"""The model that a chain samples: its input, its rules for sites, and its priors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs._columns import Mixture
from ggs.bio.motifs.background import Floats as Floats
from ggs.bio.motifs.encoded import ScoredSequences

MAX_WIDTH = 100
ZONES = 16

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
        if protein:
            weights = [0.1, 0.15, *0.75 * frequencies]
            broad, conserved = 6 * frequencies, 4 * _substitutions() + 1.5 * np.eye(size)
        else:
            weights = [0.35, 0.15, *[0.5 / size] * size]
            broad, conserved = np.full(size, 0.7), 0.2 + 10 * np.eye(size)
        alphas = np.vstack([broad, 5 * size * frequencies, conserved])
        return cls(tuple(weights), tuple(map(tuple, alphas)))

    def softened(self) -> ColumnPrior:
        """A prior under which a column's rare letters are less rare."""
        alphas = np.array(self.alphas)
        return ColumnPrior(self.weights, tuple(map(tuple, alphas + 1.2 / alphas.shape[1])))

    def mean(self, counts: NDArray[Any]) -> Floats:
        """Letter probabilities from counts, with half a site's worth of pseudocounts."""
        broad = np.array(self.alphas[0])
        smoothed: Floats = counts + 0.5 * broad / broad.sum()
        smoothed /= smoothed.sum(1, keepdims=True)
        return smoothed


@cache
def _substitutions() -> Floats:
    """Row a: the probability of each amino acid in a column that holds a, from BLOSUM62."""
    from Bio.Align import substitution_matrices

    scores = substitution_matrices.load("BLOSUM62").select("ACDEFGHIKLMNPQRSTVWY")
    odds = 2 ** (np.array(scores) / 2)
    # The frequencies behind the matrix are those under which each row's odds average 1.
    joint: Floats = odds * np.linalg.solve(odds, np.ones(20)).clip(0.01)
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
    shapes = [(0.4, np.ones(ZONES))]
    peaks = [
        (0.1, 8.0, scale, share) for scale, share in [(0.7, 0.9), (1.5, 0.9), (1.5, 0.6), (3, 0.9)]
    ]
    peaks += [(0.2 / 24, at, s, 0.9) for at in np.linspace(0, ZONES, 12) for s in (1, 2.5)]
    for weight, centre, scale, share in peaks:
        peak = np.exp(-abs(zones - centre) / scale)
        shapes.append((weight, 1 - share + share * peak / peak.mean()))
    weights, heights = map(np.array, zip(*shapes, strict=True))
    windows = np.arange(2048)[:, None]
    windows[0] = ZONES
    starts = np.diff((np.arange(ZONES + 1) * windows + 7) // ZONES)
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
        return _mixture(self.columns, min(reach, 2**20 // np.size(self.columns.alphas)))

    @property
    def leans(self) -> Floats:
        return _LEANS

    @property
    def profiles(self) -> tuple[Floats, Floats, Floats]:
        return _profiles()
