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
from ggs.bio.motifs._columns import UNITS_PER_BIT
from ggs.bio.motifs.encoded import EncodedSequences, ScoredSequences
from ggs.bio.motifs.fisher import log_ratio
from ggs.bio.motifs.model import Floats, MotifModel

_WORDS = 8  # of each kind, to start from
_TRUST = 0.9  # how far a word's matrix favours its letters
_WIDEST_GAP = 12
# From so many letters on, a faint spaced motif can be significant though its words hardly show,
# so every gap is counted and twice as many spaced words are tried.
_VAST_LETTERS = 250_000
# Of so many enriched words, so many columns are read on each side, and so many are starts.
_FLANKED, _FLANK, _FLANKED_STARTS = 500, 6, 6
_LOOSENESS = 0.02  # pseudocounts a site, so that such a start admits variants of its word
_COUNTED_LETTERS = 2_000_000  # of each set, in which words are contrasted
# The best of those words are mostly variants of one, so they are chosen from a longer list,
# leaving out each that has this share of its letters in common with a better one.
_LISTED, _ALIKE = 100, 0.75
_RANDOM_WIDTHS = (8, 21)  # those of most motifs


def _shapes(model: MotifModel, spaced: bool) -> Iterator[tuple[int, list[int]]]:
    """The lengths of a word's halves, each with the gaps between them."""
    for half in (3, 4) if model.encoded.size <= 4 else (1, 2):
        widest = min(_WIDEST_GAP, model.max_width - 2 * half)
        # A motif with long halves shows in a word with either of two gaps.
        step = 2 if half == 4 and model.encoded.letters < _VAST_LETTERS else 1
        yield half, list(range(1, widest + 1, step)) if spaced else [0]


def enriched(model: MotifModel, spaced: bool) -> list[Floats]:
    """Matrices of the words most enriched over the background, whole or with a central gap."""
    text, found = model.encoded, []
    count = _WORDS * (2 if spaced and text.letters >= _VAST_LETTERS else 1)
    for half, gaps in _shapes(model, spaced):
        scores, places = _search.enriched_words(text, model.both_strands, half, gaps, count)
        chance = half * math.log(text.size)  # of the longer words, more score well by chance
        for gap, row, starts in zip(gaps, scores.tolist(), places.tolist(), strict=True):
            found += [(s - chance, at, half, gap) for s, at in zip(row, starts, strict=True) if at]
    return [
        matrix(model, _gapped(text.codes[at : at + 2 * half + gap], half, gap, text.size))
        for _, at, half, gap in sorted(found, reverse=True)[:count]
    ]


def flanked(model: MotifModel) -> list[Floats]:
    """Matrices about the enriched words of eight bases whose flanks are most alike.

    A long, loose motif, such as CTCF's, has no word that stands out by its count alone.
    """
    text, width = model.encoded, 8 + 2 * _FLANK
    if text.size != 4 or model.min_width > width:
        return []
    places = _search.enriched_words(text, model.both_strands, 4, [0], _FLANKED)[1][0]
    sites, owners = _occurrences(text, places[places > 0], model.both_strands)
    letters = text.spelled(sites, 8, _FLANK)
    known = letters < 4
    cells = (owners[:, None] * width + np.arange(width))[known]
    counts = np.bincount(4 * cells + letters[known], minlength=_FLANKED * width * 4)
    counts = counts.reshape(_FLANKED, width, 4)
    at = text.positions(sites, 8, _FLANK)[known]
    costs = np.bincount(cells, text.cost[at + 1] - text.cost[at], _FLANKED * width)
    # Each column's log Bayes factor against the background, under a flat Dirichlet prior.
    log_factorials = np.log(np.arange(counts.sum(-1).max() + 4).clip(1)).cumsum()
    gains = log_factorials[counts].sum(-1) + log_factorials[3] - log_factorials[counts.sum(-1) + 3]
    gains += costs.reshape(gains.shape) * np.log(2) / UNITS_PER_BIT
    scores = np.logaddexp(np.delete(gains, np.s_[_FLANK:-_FLANK], 1), 0).sum(1)
    shown = min(width, model.max_width)
    return [
        model.columns.mean(one + _LOOSENESS * one.sum(1).max())[(width - shown) // 2 :][:shown]
        for one in counts[np.argsort(-scores)[:_FLANKED_STARTS]]
    ]


def _occurrences(
    text: ScoredSequences, places: NDArray[np.int32], both_strands: bool
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The sites of the words of eight bases at ``places``, and the index of each site's word."""
    fours = text.words[:-2] << 4 | text.words[2:]
    eights = fours[:-4].astype(np.uint16) << 8 | fours[4:]
    table = np.full(4**8, -1, np.int32)
    for strand in [1, 0] if both_strands else [0]:
        words = text.spelled(2 * places + strand, 8) @ 4 ** np.arange(8)[::-1]
        table[words] = 2 * np.arange(len(places)) + strand
    (starts,) = np.nonzero((table >= 0)[eights[: text.bounds[-1]]])
    starts = starts[(text.cost[starts + 8] - text.cost[starts]).view(np.int32) >= 0]
    found = table[eights[starts]]
    return 2 * starts + (found & 1), found >> 1


def contrasting(model: MotifModel, theirs: EncodedSequences, spaced: bool) -> list[Floats]:
    """Matrices of the words most enriched over other sequences, whole or with a central gap."""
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
        words.append(_gapped(letters, half, gap, size))
    return [matrix(model, word) for word in _unlike(words, model)]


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


def _gapped(letters: Codes, half: int, gap: int, size: int) -> Codes:
    """The word of the first and the last ``half`` letters, with a gap between them."""
    return np.concatenate([letters[:half], np.full(gap, size, np.uint8), letters[-half:]])


def _unlike(words: Iterable[Codes], model: MotifModel) -> list[Codes]:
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
        if len(kept) == _WORDS:
            break
        strands = [word.tolist(), (3 - word[::-1].astype(int)).tolist()][: 1 + model.both_strands]
        for other in map(bits, strands):
            shifted += [(other << size * by, count) for by in range(reach - len(word), 2 * reach)]
    return kept


def flat(model: MotifModel, rng: np.random.Generator) -> Floats:
    """A matrix of random width that favours no site."""
    return matrix(model, np.full(rng.integers(*_RANDOM_WIDTHS), model.encoded.size, np.uint8))


def matrix(model: MotifModel, word: Codes) -> Floats:
    """A matrix of an allowed width that favours ``word``."""
    size, frequencies = model.encoded.size, model.encoded.background.frequencies
    rows: Floats = _TRUST * np.eye(size + 1, size) + (1 - _TRUST) * frequencies
    rows[size] = frequencies
    short = max(0, model.min_width - len(word))
    padded = [size] * (short // 2) + word.tolist() + [size] * (short - short // 2)
    return np.take(rows, np.array(padded[: model.max_width], int), axis=0)
