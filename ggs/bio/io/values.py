"""Refusing text that is a list of values, and would change its length if read letter by letter."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import BINARY, TRACK_ADVICE, Alphabet
from ggs.bio.io.formats import SPACE, FormatError

# Fewer digits between spaces may be one number. No column of counts is all like 1011 and 1100.
_RUN, _BINARY_RUN = 10, 4
_COLUMN = 4  # records, from which short ones are taken for the cells of a column
_SAMPLE = 1 << 14  # bytes in which to look for repeated words
# The most labels, and their most letters. In DNA they must be fewer than the codons of a gene.
_LABELS, _NUCLEIC_LABELS = (30, 15), (12, 3)
_SHAPE = bytes(ord(" ") if byte in SPACE else ord("x") for byte in range(256))
_HEADING = re.compile(rb"\s*([xXn]) *\n\s*\d\s")  # as R writes it
_FIRST_LETTER = re.compile(rb"[A-Za-z]")
_ROW = re.compile(rb"\S[ \t]+\S")
_GAP_IN_COLUMN = re.compile(rb"\n[ \t]*\n")
_GAP_IN_ROW = re.compile(rb"(?:^|[\t\n]) *\t|\t *(?:\n|$)|\S  +\S")


def check_not_labels(text: bytearray, alphabet: Alphabet) -> None:
    """Refuse a text that repeats a few short words, such as TRUE and FALSE."""
    start = _FIRST_LETTER.search(text)  # which may follow a long run of numbers
    sample = bytes(text[start.start() : start.start() + _SAMPLE] if start else b"").split()
    words = Counter(word for word in sample if not word.isdigit())
    most, longest = _NUCLEIC_LABELS if alphabet.is_nucleic else _LABELS
    repeated = len(words) <= most and words.total() >= max(2 * len(words), _COLUMN)
    if repeated and 1 < max(map(len, words)) <= longest:
        shown = ", ".join(repr(word.decode()) for word, _ in words.most_common(3))
        raise FormatError(
            f"this looks like a list of labels ({shown}), not sequences; {TRACK_ADVICE}. If they "
            "are sequences, give alphabet= (--alphabet)"
        )


def check_not_a_column(lengths: NDArray[np.int64], headers: list[str]) -> None:
    """Refuse tracks that are so many and so short that each is more likely one number."""
    named = any(header[:1].isalpha() for header in headers)  # not just by a table's row numbers
    lengths = lengths[lengths > 0]
    if not named and len(lengths) >= _COLUMN and np.median(lengths) < _RUN:
        raise FormatError(f"this looks like a column of numbers, not sequences; {TRACK_ADVICE}")


def fault_in_track(text: bytearray, alphabet: Alphabet) -> str | None:
    """Why a record's positions are in doubt, if its text has spaces between its values."""
    shape = b" " + text.translate(_SHAPE)
    if b"xx" in shape:
        longest = (_BINARY_RUN if alphabet == BINARY else _RUN) - 1
        # The last run of a record may be short, as the last line of wrapped text is.
        if alphabet.has_digits and (short := re.search(rb" (x{1,%d}) +x" % longest, shape)):
            word = re.compile(rb" (xx+)").search(shape, short.start()) or short
            value = text[word.start(1) - 1 : word.end(1) - 1][:40].decode()
            return f"holds {value!r}, which may be one value or several; {TRACK_ADVICE}"
        return None
    if heading := _HEADING.match(text):
        return f"begins with {heading[1].decode()!r}; put '>' before a heading, or N for a value"
    # One blank line may end a record, as it may a file.
    text = text.replace(b"\r\n", b"\n").rstrip(b" ").removesuffix(b"\n")
    if gap := (_GAP_IN_ROW if _ROW.search(text) else _GAP_IN_COLUMN).search(text):
        return (
            f"has a blank line or an empty cell after {shape.count(b'x', 0, gap.start() + 2):,} "
            "values; write N where a value is missing, or remove the gap"
        )
    return None
