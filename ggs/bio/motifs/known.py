"""A motif that was read from a file or a database, and the letter frequencies behind it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Alphabet
from ggs.bio.io.formats import FormatError
from ggs.bio.motifs.consensus import spell

#: As in FIMO and Tomtom, so that results agree with theirs: the sites added to each column, the
#: sites assumed behind a matrix that does not say, and what keeps a background above zero.
PSEUDOCOUNT, DEFAULT_SITES, _LEAST_FREQUENCY = 0.1, 20, 5e-7
#: How far from 1 probabilities may sum; 20 values at two decimals can.
ROUNDING = 0.1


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


def parse_frequencies(words: list[str], alphabet: Alphabet) -> NDArray[np.float64]:
    """Letter frequencies from words in pairs, such as ``A 0.3``. Longer words are passed over."""
    given = dict(zip(map(str.upper, words[::2]), words[1::2], strict=False))
    if alphabet.is_nucleic:
        given[alphabet.letters[3]] = given.get("T") or given.get("U", "")
    if missing := [letter for letter in alphabet.letters if not given.get(letter)]:
        raise FormatError(f"the background gives no frequency for {missing[0]}")
    values = np.array(
        parse_numbers([given[letter] for letter in alphabet.letters], "the background")
    )
    if abs(values.sum() - 1) > ROUNDING:
        raise FormatError(f"the background's frequencies sum to {values.sum():.3g}, not to 1")
    return values


def parse_numbers(words: list[str], owner: str) -> list[float]:
    values = []
    for word in words:
        try:
            values.append(float(word))
        except ValueError:
            values.append(math.nan)
        if not 0 <= values[-1] < 1e15:
            raise FormatError(f"{owner} has {word[:30]!r} in place of a number, 0 or more")
    return values
