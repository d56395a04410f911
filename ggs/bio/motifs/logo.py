"""The geometry of a sequence logo."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ggs.bio.alphabet import Alphabet
from ggs.bio.motifs.model import Floats

# Bases are outlines in a square of side 100, so that their logos look alike with any fonts.
_C = "M98,30C92,10 74,0 53,0C20,0 2,21 2,50C2,79 20,100 53,100"
_OUTLINES = {
    "A": "M0,100L39,0H61L100,100H78L69,75H31L22,100ZM37,59H63L50,22Z",
    "C": _C + "C74,100 92,90 98,69L78,64C75,77 66,84 53,84C33,84 23,71 23,50C23,29 33,16 53,16"
    "C66,16 75,23 78,34Z",
    "G": _C + "C71,100 88,94 98,85V47H52V62H78V76C72,81 63,84 53,84C33,84 23,71 23,50"
    "C23,29 33,16 53,16C66,16 74,22 78,33Z",
    "T": "M1,0H99V17H61V100H39V17H1Z",
    "U": "M5,0H26V60C26,77 34,84 50,84C66,84 74,77 74,60V0H95V60C95,88 78,100 50,100"
    "C22,100 5,88 5,60Z",
}
_BASES = {"A": "#109648", "C": "#255c99", "G": "#f0a500", "TU": "#d62839"}
_AMINO_ACIDS = {"GSTYC": "#109648", "NQ": "#8e44ad", "KRH": "#255c99", "DE": "#d62839"}


class Glyph(NamedTuple):
    """A letter stretched over a box. One with no outline is set in a font."""

    letter: str
    outline: str | None
    color: str
    x: float
    y: float
    height: float


class Logo:
    """Stacks of letters as high as each column's information, for the ``draw_logo`` macro.

    ``before`` and ``after`` are empty columns, by which logos line up.
    """

    left, top, tall, step = 42, 8, 110, 28

    def __init__(self, pwm: Floats, alphabet: Alphabet, before: int = 0, after: int = 0) -> None:
        most = np.log2(alphabet.size)
        bits = most + (pwm * np.log2(np.maximum(pwm, 1e-12))).sum(1, keepdims=True)
        heights = pwm * bits * self.tall / most
        groups = _BASES if alphabet.is_nucleic else _AMINO_ACIDS
        colors = {letter: color for letters, color in groups.items() for letter in letters}
        self.columns, self.consensus = len(pwm), alphabet.decode(pwm.argmax(1))
        self.before, self.span = before, before + len(pwm) + after
        self.ticks = [
            (bit, self.top + self.tall * (1 - bit / most)) for bit in range(int(most) + 1)
        ]
        self.glyphs = []
        for column, stack in enumerate(heights):
            y = float(self.top + self.tall)
            for code in np.argsort(stack):
                letter, height = alphabet.letters[code], float(stack[code])
                y -= height
                if height > 0.4:
                    outline = _OUTLINES[letter] if alphabet.is_nucleic else None
                    x = self.left + (before + column) * self.step
                    color = colors.get(letter, "#30343b")
                    self.glyphs.append(Glyph(letter, outline, color, x, y, height))
