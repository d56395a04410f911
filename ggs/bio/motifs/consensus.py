"""A matrix spelled with one character a column."""

from __future__ import annotations

import numpy as np

from ggs.bio.alphabet import Alphabet
from ggs.bio.motifs.background import Floats

# The IUPAC code of each set of bases, with A, C, G and T as the bits 1, 2, 4 and 8.
_IUPAC = "-ACMGRSVTWYHKDBN"
# A column is free if it differs from the background by less than this, in nats. One that lacks a
# base altogether has 0.29, and one with half of one base and a sixth of each other has 0.14.
_FREE = 0.15
# Sampling noise gives a free column a chi-squared divergence. This is its 95% point, in standard
# deviations above the mean.
_NOISE = 2.0
_CONSERVED = 0.5  # of the most that a column can have: so much counts however few the sites
# Cavener's (1987) rules: one base if it has over half and twice the next; two if they have 75%.
_ONE, _TWO = 0.5, 0.75
_ABSENT = 0.1  # three bases if the fourth has less than this, which is 40% of an even share
_RESIDUE = 0.3  # an amino acid is spelled from this share on, so either of two alike can be


def spell(
    pwm: Floats, alphabet: Alphabet, frequencies: Floats | None = None, sites: int | None = None
) -> str:
    """The consensus of a matrix, without free columns at its ends.

    Nucleic acids get IUPAC codes. In other alphabets a free column is ``x``.

    Parameters
    ----------
    pwm
        (width, letters).
    alphabet
        Whose letters label the columns.
    frequencies
        The background's. By default they are even.
    sites
        The number behind the matrix, if it is known: few sites make a free column uneven.
    """
    background = np.full(alphabet.size, 1 / alphabet.size) if frequencies is None else frequencies
    divergence = (pwm * np.log(np.maximum(pwm, 1e-12) / background)).sum(1)
    freedom = alphabet.size - 1
    noise = (freedom + _NOISE * np.sqrt(2 * freedom)) / (2 * sites) if sites else 0
    informative = divergence >= np.clip(noise, _FREE, _CONSERVED * np.log(alphabet.size))
    free = "N" if alphabet.is_nucleic else "x"
    letters = "".join(
        _code(column, alphabet) if spelled else free
        for column, spelled in zip(pwm, informative, strict=True)
    )
    # A matrix too faint for any letter still needs a name.
    return letters.strip(free) or alphabet.decode(pwm.argmax(1)).lower()


def _code(column: Floats, alphabet: Alphabet) -> str:
    order = np.argsort(-column, kind="stable")
    shares = column[order]
    if not alphabet.is_nucleic:
        return alphabet.letters[order[0]] if shares[0] >= _RESIDUE else "x"
    if shares[0] > max(_ONE, 2 * shares[1]):
        count = 1
    elif shares[:2].sum() > _TWO:
        count = 2
    else:
        count = 3 if shares[3] < _ABSENT else 4
    return _IUPAC[int((1 << order[:count]).sum())].replace("T", alphabet.letters[3])
