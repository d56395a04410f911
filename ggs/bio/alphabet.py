"""Alphabets: letters as small integer codes, and which alphabet a text is written in."""

from __future__ import annotations

import string
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Codes = NDArray[np.uint8]

#: Gaps, stops and unknowns: in every alphabet they hold a position without being a letter.
PLACEHOLDERS = "-*?"
#: The entry of `Alphabet.table` for a byte that has no place in a sequence.
INVALID = 255
TRACK_ADVICE = "a track has one digit for each position, or N where that is missing"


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

    bases, ambiguous, amino = total("ACGTU"), total("BDHKMRSVWY"), total("EFIJLOPQZ")
    letters = bases + ambiguous + amino  # N and X say nothing: they mask DNA too
    advice = "choose with alphabet= (--alphabet): dna, rna, protein, or the letters themselves"
    digits = "".join(digit for digit in string.digits if total(digit))
    if digits and not letters:
        return BINARY if digits in "01" else Alphabet.of(digits if digits[1:] else "0" + digits)
    if total(string.digits) > letters + total("NX") / 4:  # too many to be position numbers
        raise ValueError(
            f"cannot tell the alphabet, as it is mostly digits but has letters too; "
            f"{TRACK_ADVICE}. Otherwise {advice}"
        )
    if ambiguous + amino <= max(0.1 * letters, min(2, bases / 3)) and amino <= max(
        0.01 * letters, min(1, bases / 15)
    ):
        return RNA if total("U") > total("T") else DNA
    if ambiguous + amino >= 0.3 * letters and amino >= 0.05 * letters:
        return PROTEIN
    raise ValueError(
        f"cannot tell the alphabet, as {(ambiguous + amino) / letters:.0%} of the letters are not "
        f"A, C, G, T, U or N; {advice}"
    )
