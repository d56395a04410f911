"""Interspersed repeats: copies of a stretch, and families of old copies such as Alu."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs import _background
from ggs.bio.motifs.background import Floats
from ggs.bio.motifs.encoded import EncodedSequences, Marks, ranks_within

BEYOND_CHANCE = 20  # bits of likeness, which chance gives once in a million places
_USUAL_MAX_WIDTH = 30  # the default; a narrower search does not make more things repeats
_COPY_SCORE = 10  # matches less mismatches, beyond the greatest width: 20 bits in DNA
# Letters beyond the greatest width, from which a stretch that many sequences share is no motif.
# That makes 70 by default: the longest known motifs have about 40, and the shortest SINEs 80.
_REPEAT_LENGTH = 40
_WIDE, _RARE = 20, 0.01  # as many columns as few known motifs have; a share of the sequences
_WHOLE = 0.8  # of a short sequence: a copy of so much is a copy of the sequence
_SHORT = 40  # letters; a shorter sequence may have no word by which its copies are found
_WORD_LETTERS, _WORD_BITS = 12, 26  # the most in such a word
# The alignment of sites' flanks: how far it goes, and how far off their diagonal sites may drift.
_REACH, _BAND = 200, 8
_GAP, _JUMP, _END = 0.01, 0.001, 0.02  # a column's chances; Alu has a gap in about 50 letters
_TOLL = 0.1  # nats a column: a third of what the oldest common repeat, MIR, gains
_PATIENCE = 15  # columns that gain nothing, after which the alignment stops
_ALIKE = 3  # nats, after the toll: chance gives that to under one site in twenty
_FAMILY = 0.1  # of the sites: chance takes fewer of a long motif's that far
_PROBED = 200  # sites that are enough to tell whether there is a family
_COMPLEMENT = bytes.maketrans(b"\0\1\2\3", b"\3\2\1\0")


def copies(text: EncodedSequences, both_strands: bool, max_width: int) -> Marks:
    """The positions in later copies of a sequence, or of something longer than a motif."""
    marks, bits = np.zeros(len(text.codes), np.uint8), np.log2(text.size)
    widest, whole = max(max_width, _USUAL_MAX_WIDTH), np.maximum(_WHOLE * text.lengths, _SHORT / 2)
    least, longest = (
        np.minimum(widest + more, whole).astype(np.int32) for more in (_COPY_SCORE, _REPEAT_LENGTH)
    )
    k = min(_WORD_LETTERS, int(_WORD_BITS / bits))
    _background.mark_copies(
        text.codes, text.bounds, text.size, both_strands, k, least, longest, marks
    )
    # Copies of a still shorter sequence come of chance and a motif, and are its evidence.
    seen = set()
    for index in np.flatnonzero((text.lengths < _SHORT) & (text.lengths * bits >= BEYOND_CHANCE)):
        where = slice(text.bounds[index], text.bounds[index + 1] - 1)
        key = min(strands(text.codes[where].tobytes(), both_strands))
        if key in seen:
            marks[where] = True
        seen.add(key)
    return marks.view(np.bool_)


def family(
    text: EncodedSequences,
    sites: NDArray[np.int32],
    hidden: NDArray[np.int32],
    width: int,
    max_width: int,
) -> tuple[float, Marks]:
    """The share of a motif's sites that lie in a family of repeats, and where those copies lie.

    There is a family if some sites are alike far beyond any motif's ends. The ``hidden`` ones, in
    known copies, help to show that: the copies that are left are the old and broken ones.
    """
    # The sites of a wide and rare motif may be just the copies that their sequences cut short.
    suspect = width >= _WIDE and len(sites) < _RARE * len(text)
    longest = max(max_width, _USUAL_MAX_WIDTH) + (_COPY_SCORE if suspect else _REPEAT_LENGTH)
    marks = np.zeros(len(text.codes), bool)
    few, helpers = (some[:: 1 + len(some) // _PROBED] for some in (sites, hidden))
    scores, lengths = _align_flanks(text, np.concatenate([few, helpers]), width)
    # Each side by itself, as the ends of short sequences cut some copies here and others there.
    if width + np.quantile(lengths * (scores > _ALIKE), 1 - _FAMILY, axis=1).sum() < longest:
        return 0.0, marks
    if len(few) < len(sites):
        scores, lengths = _align_flanks(text, np.concatenate([sites, helpers]), width)
    alike, lengths = scores[: len(sites)] > _ALIKE, lengths[:, : len(sites)]
    before, after = np.where(sites & 1, lengths[::-1], lengths)[:, alike].astype(int)
    spans = before + width + after
    marks[np.repeat((sites[alike] >> 1) - before, spans) + ranks_within(spans)] = True
    return float(np.mean(scores > _ALIKE if suspect else alike)), marks


def _align_flanks(
    text: EncodedSequences, sites: NDArray[np.int32], width: int
) -> tuple[Floats, Floats]:
    """Each site's score, and by side its length, in the alignment of their flanks."""
    letters = text.spelled(sites, width, _REACH + _BAND)
    flanks = letters[:, _REACH + _BAND - 1 :: -1], letters[:, -_REACH - _BAND :]
    scores, lengths = np.transpose([_align(one, text.size) for one in flanks], (1, 0, 2))
    return scores.sum(0), lengths


def _align(flanks: NDArray[np.int32], size: int) -> tuple[Floats, Floats]:
    """Each flank's score and length in a gapped alignment that grows outward from the motif.

    This is the forward algorithm of a profile hidden Markov model. For each flank, a column's
    probabilities are the votes of the others, so that its score is an honest log likelihood ratio.
    """
    flanks = np.where(np.logical_or.accumulate(flanks >= size, axis=1), size, flanks)
    flanks = np.pad(flanks, ((0, 0), (_BAND, 0)), constant_values=size)
    counts = np.bincount(flanks.ravel(), minlength=size)[:size] + 1
    frequencies, offsets = counts / counts.sum(), np.arange(2 * _BAND + 1)
    apart = abs(offsets[:, None] - offsets)
    moves = np.where(apart == 1, _GAP, _JUMP * (apart > 0))
    moves += np.diag(1 - _END - moves.sum(1))
    # By flank, the probability of each offset; the rest is that the likeness has ended.
    state = np.tile(0.5 * (offsets == _BAND), (len(flanks), 1))
    score, best, length = np.zeros((3, len(flanks)))
    rows, odds = (size + 1) * np.arange(len(flanks))[:, None], np.zeros((len(flanks), size + 1))
    for column in range(_REACH):
        cells = rows + flanks[:, column : column + len(offsets)]
        state = state @ moves
        votes = np.bincount(cells.ravel(), state.ravel(), odds.size).reshape(odds.shape)[:, :size]
        others = votes.sum(0) - votes + frequencies
        odds[:, :size] = others / others.sum(1, keepdims=True) / frequencies
        ended = 1 - state.sum(1)
        state *= odds.take(cells)
        total = ended + state.sum(1)
        state /= total[:, None]
        score += np.log(total) - _TOLL
        length[score > best], best = column + 1, np.maximum(best, score)
        if column >= length[best > _ALIKE].max(initial=0) + _PATIENCE:
            break
    return best, length


def strands(letters: bytes, both_strands: bool) -> list[bytes]:
    """Coded letters and, if both strands count, their reverse complement."""
    return [letters, letters[::-1].translate(_COMPLEMENT)] if both_strands else [letters]
