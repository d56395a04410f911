"""The one reader of sequences, and what it returns."""

from __future__ import annotations

import os
import re
import string
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import INVALID, PLACEHOLDERS, TRACK_ADVICE, Alphabet, Codes, detect
from ggs.bio.io import values
from ggs.bio.io.formats import SPACE, FormatError, Piece, first_word, label_of, open_text, pieces
from ggs.bio.io.memory import pieces_in_memory
from ggs.bio.io.regions import Region, regions_of

#: A path, ``-``, a string, strings, a mapping from names, Biopython records, or `Sequences`.
Source = Any

MAX_LETTERS = 4_000_000_000
MAX_LENGTH = 1_000_000_000  # of one record
MAX_RECORDS = 10_000_000

_BLOCK = 1 << 20
_SPACES_A_LETTER = 16  # above any indented column, and it bounds the memory that a file can take
_MOST_FOREIGN = 0.1  # of a record's letters: above a slip of the hand, below English
_FOREIGN, _NUMBER = INVALID - 1, INVALID - 2  # codes that last only while a block is read
_ALLOWED = (string.ascii_letters + string.digits + PLACEHOLDERS).encode()
_INVISIBLE = re.compile(r"[\ufeff\u200b]")
_WIDE_SPACE = re.compile(r"[^\S\0-\x7f]")
_IN_A_PATH = re.compile(r"[./\\~]|[^_]_+[^_]")  # at the ends, underscores pad a peptide
_SAMTOOLS_LINE = re.compile(rb"\s*\S{60}\n\S")
_BED_HEADING = re.compile(r"[!>]|track|browser|chrom$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Sequences:
    """Named sequences, coded and laid end to end. ``sequences[i]`` is a view of one's codes.

    Attributes
    ----------
    alphabet
        Their alphabet. Ambiguous and masked positions are coded ``alphabet.size``.
    codes, offsets
        Record ``i`` is ``codes[offsets[i]:offsets[i + 1]]``. Empty records are kept.
    names
        Distinct, never empty, and free of tabs, line ends and control characters.
    headers
        The whole header lines, as given.
    source
        What to call the input in a message.
    """

    alphabet: Alphabet
    codes: Codes = field(repr=False)
    offsets: NDArray[np.int64] = field(repr=False)
    names: list[str] = field(repr=False)
    headers: list[str] = field(repr=False)
    source: str
    _like_samtools: bool = field(default=False, repr=False)  # in how its lines are wrapped

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Codes:
        index = range(len(self))[index]
        return self.codes[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[Codes]:
        return (self[index] for index in range(len(self)))

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def text(self, index: int) -> str:
        """One record in upper case, with N (or X) at its ambiguous positions."""
        return self.alphabet.decode(self[index])

    @cached_property
    def regions(self) -> list[Region | None]:
        """Where in a genome each record lies, if its header says so and agrees with its length."""
        return regions_of(self.headers, self.lengths.tolist(), self._like_samtools)

    def locate(self, index: int, start: int, end: int, strand: str = "+") -> Region:
        """A stretch of a record, for BED: in its genome if it has a region, else in itself."""
        region = self.regions[index] or Region(self.names[index], 0, end, "+")
        return region._replace(name=bed_name(_safe(region.name))).locate(start, end, strand)


def read_sequences(
    source: Source,
    alphabet: Alphabet | str | None = None,
    *,
    mask_lowercase: bool = False,
    max_letters: int = MAX_LETTERS,
) -> Sequences:
    """Read sequences in any of the forms that the sequence tools take.

    Parameters
    ----------
    source
        A FASTA or FASTQ file or one with a sequence a line, compressed or not; ``"-"`` for
        standard input; an open text file; one sequence as a string; several; a mapping from
        names to sequences; Biopython records; or a track of digits as an array, a list or the
        columns of a DataFrame.
    alphabet
        "dna", "rna", "protein", or the letters of another alphabet. By default it is detected.
    mask_lowercase
        Whether lower-case letters count as ambiguous.
    max_letters
        Reading stops with an error beyond this many letters, or `MAX_RECORDS` records.

    Raises
    ------
    ValueError
        If the input is not sequences, is damaged, holds no letters, or is too large.
    """
    chosen = None if alphabet is None else Alphabet.of(alphabet)
    if isinstance(source, Sequences):
        if chosen not in (None, source.alphabet) or mask_lowercase:
            raise ValueError("these sequences are already coded: set the options on reading them")
        if len(source.codes) > max_letters:
            raise ValueError(f"{source.source}: more than the limit of {max_letters:,} letters")
        return source

    def build(parts: Iterable[Piece], label: str) -> Sequences:
        text = _gather(batches(parts), max_letters)
        wrapped = bool(_SAMTOOLS_LINE.match(text.spaced))
        found = _checked_alphabet(text, chosen)
        codes = _encode(text, found, mask_lowercase)
        # A mapping's keys are whole names; a header's name is its first word.
        names = text.headers if isinstance(source, Mapping) else map(first_word, text.headers)
        distinct = distinct_names(names)
        return Sequences(found, codes, text.offsets, distinct, text.headers, label, wrapped)

    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source, chosen)):
        with open_text(source) as file:
            return build(pieces(file), label_of(source))
    try:
        return build(pieces_in_memory(source), "the sequences")
    except FormatError as error:
        raise ValueError(f"the sequences: {error}") from None


def _is_path(text: str, alphabet: Alphabet | None) -> bool:
    if len(text) > 4096 or "\n" in text:
        return False
    if text == "-" or os.path.exists(text) or _IN_A_PATH.search(text):  # noqa: PTH110
        return True
    # A short word such as "peaks" is a missing file, though it would pass for a protein.
    word = alphabet is None and len(text) < 20 and not text.isupper()
    return word and bool(re.search(r"[^ACGTUNacgtun\d\s]", text))


class _Text(NamedTuple):
    """All records' text, checked for strays but not yet coded."""

    headers: list[str]
    spaced: bytearray  # with its white space, which tells a track from a list of numbers
    starts: NDArray[np.int64]  # of the records in that, and its end
    offsets: NDArray[np.int64]  # the same, not counting white space


def batches(parts: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Pieces about a block at a time, so that short records share the cost of their checks."""
    batch, size = [], 0
    for piece in parts:
        batch.append(piece)
        size += len(piece[1]) + len(piece[0] or "") + 1
        if size >= _BLOCK:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _gather(parts: Iterable[list[Piece]], max_letters: int) -> _Text:
    headers: list[str] = []
    spaced, size, starts, offsets = bytearray(), 0, array("q"), array("q")
    for batch in parts:
        texts = [text if header is None else " " + text for header, text in batch]
        if not all(map(str.isascii, texts)):
            texts = [_WIDE_SPACE.sub(" ", _INVISIBLE.sub("", text)) for text in texts]
        piece = "".join(texts).encode("utf-8", "backslashreplace")
        spaces = piece.translate(None, _ALLOWED)
        if spaces.lstrip(SPACE):
            _refuse_stray(batch, texts, headers)
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        begun = [at for at, (header, _) in enumerate(batch) if header is not None]
        if len(firsts := (sizes.cumsum() - sizes)[begun]):
            blanks = np.flatnonzero(np.frombuffer(piece, np.uint8)[: firsts[-1]] <= ord(" "))
            headers += [header.strip() for header, _ in batch if header is not None]
            starts.frombytes((len(spaced) + firsts).tobytes())
            offsets.frombytes((size + firsts - blanks.searchsorted(firsts)).tobytes())
        spaced += piece
        size += len(piece) - len(spaces)
        if len(headers) > MAX_RECORDS:
            raise FormatError(f"more than the limit of {MAX_RECORDS:,} records")
        if size > max_letters:
            raise FormatError(f"more than the limit of {max_letters:,} letters")
        if np.diff(offsets[-len(firsts) - 1 :], append=size).max() > MAX_LENGTH:
            raise FormatError(f"a record has more than the limit of {MAX_LENGTH:,} letters")
        if len(spaced) > _SPACES_A_LETTER * (size + len(headers) + _BLOCK):
            raise FormatError("it is nearly all white space")
    if not size:
        raise FormatError("its records are all empty" if headers else "it is empty")
    ends = np.append(starts, len(spaced)), np.append(offsets, size)
    return _Text(headers, spaced, *ends)


def _refuse_stray(batch: list[Piece], texts: list[str], headers: list[str]) -> None:
    for (header, _), text in zip(batch, texts, strict=True):
        if header is not None:
            headers.append(header.strip())
        if stray := text.encode("utf-8", "backslashreplace").translate(None, _ALLOWED + SPACE):
            place = f"a sequence; {TRACK_ADVICE}" if re.search(r"\d", text) else "a sequence"
            raise _stray(stray.decode()[0], headers, len(headers) - 1, place)


def encode_batch(
    batch: list[Piece], alphabet: Alphabet, mask_lowercase: bool
) -> tuple[list[str], Codes, NDArray[np.int64]]:
    """The headers, codes and offsets of some records, for a reader that holds only those."""
    text = _gather([batch], MAX_LETTERS)
    codes = _encode(text, _checked_alphabet(text, alphabet), mask_lowercase)
    return text.headers, codes, text.offsets


def _record(headers: list[str], index: int) -> str:
    name = f" ({first_word(headers[index])[:40]!r})" if headers[index] else ""
    return f"record {index + 1}{name}"


def _stray(character: str, headers: list[str], index: int, place: str) -> FormatError:
    if character == "\ufffd" or not character.isprintable():
        return FormatError(f"record {index + 1} holds binary data, not a sequence")
    return FormatError(
        f"{_record(headers, index)} holds {character!r}, which is not part of {place}"
    )


def _checked_alphabet(text: _Text, chosen: Alphabet | None) -> Alphabet:
    """The text's alphabet, once it is sure that each letter or digit is one position."""
    raw = np.frombuffer(text.spaced, np.uint8)
    blocks = (raw[at : at + _BLOCK] for at in range(0, len(raw), _BLOCK))
    try:
        alphabet = chosen or detect(np.asarray(sum(np.bincount(b, minlength=256) for b in blocks)))
    except ValueError as error:
        raise FormatError(str(error)) from None
    lengths, spans = np.diff(text.offsets), np.diff(text.starts)
    if alphabet.has_digits:
        values.check_not_a_column(lengths, text.headers)
    elif chosen is None:
        values.check_not_labels(text.spaced, alphabet)
    if not alphabet.is_nucleic:
        # Letters are the values of a track only if each has a space after it.
        loose = spans > lengths + 1 if alphabet.has_digits else spans >= 2 * lengths
        for index in np.flatnonzero(loose & (lengths > 1)).tolist():
            record = text.spaced[text.starts[index] : text.starts[index + 1]]
            if fault := values.fault_in_track(record, alphabet):
                raise FormatError(f"{_record(text.headers, index)} {fault}")
    return alphabet


def _encode(text: _Text, alphabet: Alphabet, mask_lowercase: bool) -> Codes:
    """Code the text in place, dropping position numbers and moving its offsets to match."""
    table = bytearray(alphabet.table(mask_lowercase))
    for byte in (alphabet.foreign + alphabet.foreign.lower()).encode():
        table[byte] = _FOREIGN
    if not alphabet.has_digits:
        table[ord("0") : ord("9") + 1] = [_NUMBER] * 10
    foreign, numbers = np.zeros((2, len(text.headers)), np.int64)
    letters, read, size = text.spaced, 0, 0

    def records_at(code: int) -> NDArray[np.intp]:
        places = read + np.flatnonzero(np.frombuffer(coded, np.uint8) == code)
        return np.searchsorted(text.offsets, places, "right") - 1

    for at in range(0, len(letters), _BLOCK):
        block = letters[at : at + _BLOCK]
        kept = coded = block.translate(table, SPACE)
        if INVALID in coded:
            stray = chr(block.translate(None, SPACE)[coded.index(INVALID)])
            place = f"the alphabet {alphabet.name}"
            raise _stray(stray, text.headers, int(records_at(INVALID)[0]), place)
        for code, tally, new in (_FOREIGN, foreign, [alphabet.size]), (_NUMBER, numbers, []):
            if code in coded:
                np.add.at(tally, records_at(code), 1)
                kept = kept.replace(bytes([code]), bytes(new))
        letters[size : size + len(kept)] = kept
        read, size = read + len(coded), size + len(kept)
    if not size:
        raise FormatError(f"it holds only digits, and no letters of the alphabet {alphabet.name}")
    text.offsets[1:] -= numbers.cumsum()
    _check_not_words(text, alphabet, foreign)
    del letters[size:]
    return np.frombuffer(letters, np.uint8)


def _check_not_words(text: _Text, alphabet: Alphabet, foreign: NDArray[np.int64]) -> None:
    """Refuse a record such as "Sequence unavailable", given each one's foreign letters."""
    # One U or O, which are real amino acids, may stand in the shortest peptide.
    allowed = np.maximum(_MOST_FOREIGN * np.diff(text.offsets), not alphabet.is_nucleic)
    if len(wordy := np.flatnonzero(foreign > allowed)):
        others = f", nor are {len(wordy) - 1:,} more" if len(wordy) > 1 else ""
        if alphabet.is_nucleic and len(wordy) > max(1, len(foreign) / 2):
            raise FormatError(
                f"{_record(text.headers, wordy[0])} is not {alphabet.name}{others}: they look like "
                f"proteins or text, where {alphabet.name} is expected"
            )
        raise FormatError(
            f"{_record(text.headers, wordy[0])} is not {alphabet.name}{others}: over "
            f"{_MOST_FOREIGN:.0%} of its letters are among {alphabet.foreign}. Remove a note such "
            f"as 'Sequence unavailable', and write unknown letters as {alphabet.unknown}"
        )


def _safe(name: str) -> str:
    if not name.isprintable():
        name = "".join(c if c.isprintable() else "_" for c in name)
    return "_" + name if name.startswith("#") else name  # or its line would be a comment


def bed_name(name: str) -> str:
    """A record's name for BED, whose readers skip a line that begins like a heading."""
    return "_" + name if _BED_HEADING.match(name.lstrip("_")) else name


def distinct_names(given: Iterable[str]) -> list[str]:
    """Names that tell the records apart. One that is given once is never changed."""
    names = [_safe(name) for name in given]
    taken = set(names)
    if len(taken) == len(names) and "" not in taken:
        return names
    seen: set[str] = set()
    copies: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and name not in seen:
            seen.add(name)
            continue
        unique = stem = name or f"seq{index + 1}"
        while unique in taken:
            copies[stem] = copies.get(stem, 1) + 1
            unique = f"{stem}_{copies[stem]}"
        taken.add(unique)
        names[index] = unique
    return names
