"""Where the search's chains start. In a word, the ambiguous code stands for any letter."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.motifs import _search
from ggs.bio.motifs.encoded import EncodedSequences
from ggs.bio.motifs.fisher import log_ratio
from ggs.bio.motifs.model import Floats, MotifModel

_WORDS = 8  # of each kind, to start from
_WIDEST_GAP = 12
# From so many letters on, the best words are mostly variants of one, so they are chosen from a
# longer list, leaving out each that has this share of its letters in common with a better one.
_MANY_LETTERS, _LISTED, _ALIKE = 20_000, 100, 0.75
# From so many on, a faint spaced motif can be significant though its words hardly show, so every
# gap is counted and twice as many spaced words are tried.
_VAST_LETTERS = 250_000
_COUNTED_LETTERS = 2_000_000  # of each set, in which words are contrasted
_WINDOW_WIDTHS = (8, 21)  # those of most motifs
_FIRM = 0.8


def _shapes(model: MotifModel, spaced: bool) -> Iterator[tuple[int, list[int]]]:
    """The lengths of a word's halves, each with the gaps between them."""
    for half in (3, 4) if model.encoded.size <= 4 else (1, 2):
        widest = min(_WIDEST_GAP, model.max_width - 2 * half)
        # A motif with long halves shows in a word with either of two gaps.
        step = 2 if half == 4 and model.encoded.letters < _VAST_LETTERS else 1
        yield half, list(range(1, widest + 1, step)) if spaced else [0]


def enriched(model: MotifModel, spaced: bool) -> list[Codes]:
    """The words most enriched over the background, whole or with a gap in the middle."""
    text, found = model.encoded, []
    listed = _LISTED if text.letters > _MANY_LETTERS else _WORDS
    vast = text.letters >= _VAST_LETTERS
    # Whole words are judged as prominent motifs are, without regard to local composition, unless
    # the search is for rare ones.
    scored = text if spaced or vast else text.plain
    for half, gaps in _shapes(model, spaced):
        scores, places = _search.enriched_words(scored, model.both_strands, half, gaps, listed)
        chance = half * math.log(text.size)  # of the longer words, more score well by chance
        for gap, row, starts in zip(gaps, scores.tolist(), places.tolist(), strict=True):
            found += [(s - chance, at, half, gap) for s, at in zip(row, starts, strict=True) if at]
    words = (
        _gapped(text.codes[at : at + half], gap, text.codes[at + half + gap :][:half], text.size)
        for _, at, half, gap in sorted(found, reverse=True)[:listed]
    )
    count = _WORDS * (2 if spaced and vast else 1)
    return _unlike(words, model, count) if listed > _WORDS else list(words)


def contrasting(model: MotifModel, theirs: EncodedSequences, spaced: bool) -> list[Codes]:
    """The words most enriched over other sequences, whole or with a gap in the middle."""
    size, found = theirs.size, []
    # So much commoner a letter is in ours, which makes words commoner that are no motif.
    one, other = (
        np.bincount(text.codes[:_COUNTED_LETTERS], minlength=size)[:size] + 1
        for text in (model.encoded, theirs)
    )
    if model.both_strands:
        one, other = one + one[::-1], other + other[::-1]
    bias = one / one.sum() / (other / other.sum())
    for half, gaps in _shapes(model, spaced):
        tables = (_counts(text, half, gaps, model.both_strands) for text in (model.encoded, theirs))
        odds = np.maximum(reduce(np.kron, [bias] * 2 * half), 1)
        for gap, ours, others in zip(gaps, *tables, strict=True):
            (seen,) = np.nonzero(ours > 1)
            scores = log_ratio(ours[seen], ours.sum(), others[seen], others.sum(), odds[seen])
            scores -= half * math.log(size)
            found += [(scores[i], seen[i], half, gap) for i in np.argsort(-scores)[:_LISTED]]
    words = []
    for _, number, half, gap in sorted(found, reverse=True)[:_LISTED]:
        letters = np.array(np.unravel_index(number, (size,) * 2 * half), np.uint8)
        words.append(_gapped(letters[:half], gap, letters[half:], size))
    return _unlike(words, model, _WORDS)


def _counts(
    text: EncodedSequences, half: int, gaps: list[int], both_strands: bool
) -> Iterator[NDArray[Any]]:
    """For each gap, the count of every word, with that of its reverse complement if need be."""
    codes, halves = text.codes[:_COUNTED_LETTERS], text.size**half
    numbers = np.zeros(len(codes) - half, np.int64)
    for at in range(half):
        letters = codes[at : at - half]
        numbers = numbers * text.size + np.where(letters < text.size, letters, np.int64(halves))
    numbers = np.minimum(numbers, halves)  # which stands for any half with an ambiguous letter
    first = numbers * (halves + 1)
    for gap in gaps:
        pairs = first[: -half - gap] + numbers[half + gap :]
        table = np.bincount(pairs, minlength=(halves + 1) ** 2).reshape(halves + 1, -1)[:-1, :-1]
        table = table.reshape((text.size,) * 2 * half)
        yield (table + np.flip(table).T if both_strands else table).ravel()


def _gapped(first: Codes, gap: int, second: Codes, size: int) -> Codes:
    return np.concatenate([first, np.full(gap, size, np.uint8), second])


def _unlike(words: Iterable[Codes], model: MotifModel, wanted: int) -> list[Codes]:
    """The first words that are no variant or shifted copy of an earlier one."""
    size, reach = model.encoded.size, 8 + _WIDEST_GAP

    def bits(letters: list[int]) -> int:
        return sum(1 << size * at + code for at, code in enumerate(letters) if 0 <= code < size)

    kept: list[Codes] = []
    shifted: list[tuple[int, int]] = []
    for word in words:
        own = bits(word.tolist()) << size * reach
        count = own.bit_count()
        if any((own & other).bit_count() >= _ALIKE * min(count, n) for other, n in shifted):
            continue
        kept.append(word)
        if len(kept) == wanted:
            break
        strands = [word.tolist(), (3 - word[::-1].astype(int)).tolist()][: 1 + model.both_strands]
        for other in map(bits, strands):
            shifted += [(other << size * by, count) for by in range(reach - len(word), 2 * reach)]
    return kept


def window(model: MotifModel, rng: np.random.Generator) -> Codes:
    """A random stretch of the sequences."""
    bounds = model.encoded.bounds
    start = rng.integers(bounds[0], bounds[-1])
    return model.encoded.codes[start : start + max(model.min_width, rng.integers(*_WINDOW_WIDTHS))]


def matrix(model: MotifModel, word: Codes, trust: float) -> Floats:
    """A matrix of an allowed width that favours ``word`` by ``trust``, from 0 to 1."""
    size, frequencies = model.encoded.size, model.encoded.background.frequencies
    rows: Floats = trust * np.eye(size + 1, size) + (1 - trust) * frequencies
    rows[size] = frequencies
    short = max(0, model.min_width - len(word))
    padded = [size] * (short // 2) + word.tolist() + [size] * (short - short // 2)
    return np.take(rows, np.array(padded[: model.max_width], int), axis=0)


def is_palindrome(pwm: Floats) -> bool:
    firm = pwm > _FIRM
    return bool((firm == firm[::-1, ::-1]).all())
