"""Where the search's chains start. In a word, the ambiguous code stands for any letter."""

from __future__ import annotations

import math

import numpy as np

from ggs.bio.alphabet import Codes
from ggs.bio.motifs import _search
from ggs.bio.motifs.model import Floats, MotifModel

_WIDEST_GAP = 12


def enriched(model: MotifModel, spaced: bool, count: int) -> list[Codes]:
    """The most enriched words, whole or with a gap in the middle."""
    encoded, found = model.encoded, []
    for half in (3, 4) if encoded.size <= 4 else (1, 2):
        widest = min(_WIDEST_GAP, model.max_width - 2 * half)
        # A motif with long halves shows in a word with either of two gaps.
        gaps = list(range(1, widest + 1, 1 + (half == 4))) if spaced else [0]
        # Whole words are judged as prominent motifs are, without regard to local composition.
        scores, places = _search.enriched_words(
            encoded if spaced else encoded.plain, model.both_strands, half, gaps, count
        )
        chance = half * math.log(encoded.size)  # of the longer words, more score well by chance
        for gap, row, starts in zip(gaps, scores.tolist(), places.tolist(), strict=True):
            found += [(s - chance, at, half, gap) for s, at in zip(row, starts, strict=True) if at]
    words = []
    for _, at, half, gap in sorted(found, reverse=True)[:count]:
        words.append(encoded.codes[at : at + 2 * half + gap].copy())
        words[-1][half : half + gap] = encoded.size
    return words


def window(model: MotifModel, rng: np.random.Generator) -> Codes:
    """A random stretch of the input, about as wide as most motifs."""
    bounds = model.encoded.bounds
    start = rng.integers(bounds[0], bounds[-1])
    return model.encoded.codes[start : start + max(model.min_width, rng.integers(8, 21))]


def matrix(model: MotifModel, word: Codes, trust: float) -> Floats:
    """A matrix of an allowed width that favours ``word`` by ``trust``, from 0 to 1."""
    size, frequencies = model.encoded.size, model.encoded.background.frequencies
    rows: Floats = trust * np.eye(size + 1, size) + (1 - trust) * frequencies
    rows[size] = frequencies
    short = max(0, model.min_width - len(word))
    padded = [size] * (short // 2) + word.tolist() + [size] * (short - short // 2)
    return np.take(rows, np.array(padded[: model.max_width], int), axis=0)


def is_palindrome(pwm: Floats) -> bool:
    firm = pwm > 0.8
    return bool((firm == firm[::-1, ::-1]).all())
