"""The state of one resequencing chain."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.resequencing.align import Blocks
from ggs.bio.resequencing.model import Planes, letters_in
from ggs.results.state import ChainState


@dataclass(kw_only=True)
class SequenceState(ChainState):
    """A sequence, the alignment that it is scored on, and a tally of the letters drawn."""

    planes: Planes  # the sequence
    length: int
    blocks: Blocks  # the start's alignment with the reference
    template: Planes  # the reference's letter that faces each position
    constant: float  # turns an arrangement's log density into a log probability
    chords: int = 0  # pairs of equal (k - 1)-mers
    #: The moves that have a window each, as rows (kind, a, b, c, d); None for whole neighborhoods.
    moves: NDArray[np.int32] | None

    best: Planes  # the most probable sequence drawn
    best_log_density: float = -np.inf
    history: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))  # of the warm-up

    # Of the kept draws.
    origin: Planes  # the sequence before the first
    distance: int = 0  # letters in which the sequence differs from that
    draws: int = 0
    thin: int = 1
    sites: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))  # that varied
    #: For each site and letter, the draws that had it, less `draws` for the present letter.
    tally: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 4), np.int64))

    def clear_tally(self) -> None:
        self.origin = self.planes[:2].copy()
        self.sites, self.tally = self.sites[:0], self.tally[:0]
        self.draws = self.distance = 0

    def frequency(self, positions: NDArray[np.intp], letters: Codes) -> NDArray[np.float64]:
        """The share of the draws that have each letter at each position."""
        shares = (letters_in(self.planes, self.length)[positions] == letters).astype(float)
        varied = np.zeros(self.length, bool)
        varied[self.sites] = True
        at = np.flatnonzero(varied[positions])
        shares[at] += self.tally[self.sites.searchsorted(positions[at]), letters[at]] / self.draws
        return np.asarray(shares)
