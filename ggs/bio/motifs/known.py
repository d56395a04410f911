"""A motif that was read from a file or a database."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Alphabet
from ggs.bio.motifs.consensus import spell

#: As in FIMO and Tomtom, so that results agree with theirs: the sites added to each column, the
#: sites assumed behind a matrix that does not say, and what keeps a background above zero.
PSEUDOCOUNT, DEFAULT_SITES, _LEAST_FREQUENCY = 0.1, 20, 5e-7


@dataclass(frozen=True, eq=False, repr=False)
class KnownMotif:
    """A named matrix.

    Attributes
    ----------
    id, name
        Such as "MA0139.2" and "CTCF". The name is the identifier if the file gives no other.
    pwm
        (width, letters): the probability of each letter, in alphabetical order, in each column.
    alphabet
        Whose ``letters`` label the columns of ``pwm``.
    n_sites
        The number of sites behind the matrix.
    """

    id: str
    name: str
    pwm: NDArray[np.float64]
    alphabet: Alphabet
    n_sites: float = DEFAULT_SITES

    @property
    def width(self) -> int:
        return len(self.pwm)

    @property
    def consensus(self) -> str:
        """The motif in letters, as `Motif.consensus` spells it."""
        return spell(self.pwm, self.alphabet)

    def smoothed(self, background: NDArray[np.float64]) -> NDArray[np.float64]:
        """`pwm` with a pseudocount spread by the background, so that no letter is impossible."""
        return (self.pwm * self.n_sites + PSEUDOCOUNT * background) / (self.n_sites + PSEUDOCOUNT)

    def __repr__(self) -> str:
        return f"<KnownMotif {self.id} {self.name}: {self.consensus}>"


def usable_background(frequencies: NDArray[np.float64], both_strands: bool) -> NDArray[np.float64]:
    """Frequencies that are positive and sum to 1, and are alike on both strands if both count."""
    shares = frequencies / frequencies.sum()
    if both_strands:
        shares = (shares + shares[::-1]) / 2
    usable: NDArray[np.float64] = (shares + _LEAST_FREQUENCY) / (1 + len(shares) * _LEAST_FREQUENCY)
    return usable
