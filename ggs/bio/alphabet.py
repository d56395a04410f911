"""Alphabets: letters as small integer codes, and which alphabet a text is written in."""

from __future__ import annotations

import string
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Codes = NDArray[np.uint8]

#: Gaps, stops, unknowns and padding: in every alphabet they hold a position without being a letter.
PLACEHOLDERS = "-*?_"
#: The entry of `Alphabet.table` for a byte that has no place in a sequence.
INVALID = 255
TRACK_ADVICE = "a track has one digit for each position, or N where that is missing"

_AMINO_ONLY = "EFIJLOPQZ"  # neither bases nor their ambiguity codes
# Shares of the letters that are not bases, and that are _AMINO_ONLY. Natural proteins have about
# 75% and 35%, and reads with ambiguity codes a few percent and none.
_MOST_IN_DNA, _LEAST_IN_PROTEIN = (0.1, 0.01), (0.3, 0.05)


@dataclass(frozen=True)
class Alphabet:
    """Letters, coded ``0 .. size - 1`` in order. Anything ambiguous is coded ``size``.

    Attributes
    ----------
    name
        "DNA", "RNA", "protein", or the letters themselves.
    letters
        In upper case.
    """

    name: str
    letters: str

    @classmethod
    def of(cls, alphabet: Alphabet | str) -> Alphabet:
        """The alphabet called "dna", "rna" or "protein", or that of the letters in a string."""
        if isinstance(alphabet, Alphabet):
            return alphabet
        if isinstance(alphabet, str):
            letters = "".join(sorted(set(alphabet.upper())))
            for known in (DNA, RNA, PROTEIN):
                if alphabet.upper() == known.name.upper() or letters == known.letters:
                    return known
            if len(letters) == len(alphabet) > 1 and letters.isascii() and letters.isalnum():
                return cls(letters, letters)
        raise ValueError(
            "alphabet must be 'dna', 'rna', 'protein', or two or more distinct letters or digits "
            f"such as '01', not {alphabet!r}"
        )

    @property
    def size(self) -> int:
        return len(self.letters)

    @property
    def is_nucleic(self) -> bool:
        return self.letters in ("ACGT", "ACGU")

    @property
    def unknown(self) -> str:
        """The letter that stands for the ambiguous code in output."""
        return "N" if self.is_nucleic else "X" if self.name == "protein" else "?"

    @property
    def has_digits(self) -> bool:
        """Whether digits are letters, as in a track, and not position numbers."""
        return any(map(str.isdigit, self.letters))

    @property
    def foreign(self) -> str:
        """The letters that are rare or unknown in such sequences, and common in words."""
        return _AMINO_ONLY if self.is_nucleic else "OU" if self.name == "protein" else ""

    @cached_property
    def complement(self) -> Codes:
        """``complement[code]`` is the code on the other strand; ambiguous stays ambiguous."""
        if not self.is_nucleic:
            raise ValueError(f"the alphabet {self.name} has no complementary strand")
        return np.frombuffer(bytes([3, 2, 1, 0, 4]), np.uint8)

    def reverse_complement(self, codes: Codes) -> Codes:
        return self.complement[codes[::-1]]

    def table(self, mask_lowercase: bool = False) -> bytes:
        """The code of each byte, for `bytes.translate`."""
        biological = self.is_nucleic or self.name == "protein"
        ambiguous = PLACEHOLDERS + (string.ascii_uppercase if biological else "NX")
        codes = dict.fromkeys(ambiguous, self.size)
        codes |= {letter: code for code, letter in enumerate(self.letters)}
        if self.is_nucleic:
            codes |= {"T": 3, "U": 3}
        table = bytearray([INVALID]) * 256
        for letter, code in codes.items():
            table[ord(letter.lower())] = self.size if mask_lowercase else code
            table[ord(letter)] = code
        return bytes(table)

    def encode(self, text: str, mask_lowercase: bool = False) -> Codes:
        """The codes of ``text``, which holds nothing but a sequence."""
        if text.isascii():
            coded = bytearray(text, "ascii").translate(self.table(mask_lowercase))
            if INVALID not in coded:
                return np.frombuffer(coded, np.uint8)
        table = self.table()
        odd = next(c for c in text if not c.isascii() or table[ord(c)] == INVALID)
        raise ValueError(f"{odd!r} is not in the alphabet {self.name}")

    def decode(self, codes: ArrayLike) -> str:
        table = self.letters.ljust(256, self.unknown).encode()
        return np.asarray(codes, np.uint8).tobytes().translate(table).decode()


DNA = Alphabet("DNA", "ACGT")
RNA = Alphabet("RNA", "ACGU")
PROTEIN = Alphabet("protein", "ACDEFGHIKLMNPQRSTVWY")
BINARY = Alphabet("01", "01")


def detect(counts: NDArray[np.int64]) -> Alphabet:
    """The alphabet of a text in which byte ``b`` occurs ``counts[b]`` times.

    Raises
    ------
    ValueError
        If the text could be in more than one.
    """

    def total(letters: str) -> int:
        return sum(int(counts[byte]) for byte in set((letters + letters.lower()).encode()))

    bases, ambiguous, amino = total("ACGTU"), total("BDHKMRSVWY"), total(_AMINO_ONLY)
    letters = bases + ambiguous + amino  # N and X say nothing: they mask DNA too
    advice = "choose with alphabet= (--alphabet): dna, rna, protein, or the letters themselves"
    digits = "".join(digit for digit in string.digits if total(digit))
    if digits and not letters:
        return BINARY if digits in "01" else Alphabet.of(digits if digits[1:] else "0" + digits)
    if total(string.digits) > letters + total("NX") / 4:  # too many to be position numbers
        raise ValueError(
            f"cannot tell the alphabet, as it is mostly digits but has letters too; "
            f"{TRACK_ADVICE}, and a heading begins with '>'. Otherwise {advice}"
        )
    odd = ambiguous + amino
    # A short sequence may have two ambiguity codes among six bases, and one slip among fifteen.
    few_odd = odd <= max(_MOST_IN_DNA[0] * letters, min(2, bases / 3))
    if few_odd and amino <= max(_MOST_IN_DNA[1] * letters, min(1, bases / 15)):
        return RNA if total("U") > total("T") else DNA
    if odd >= _LEAST_IN_PROTEIN[0] * letters and amino >= _LEAST_IN_PROTEIN[1] * letters:
        return PROTEIN
    raise ValueError(
        f"cannot tell the alphabet, as {odd / letters:.0%} of the letters are not "
        f"A, C, G, T, U or N; {advice}"
    )
