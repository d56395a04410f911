"""The one reader of sequences, and what it returns."""

from __future__ import annotations

import io
import os
import re
import string
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import INVALID, PLACEHOLDERS, TRACK_ADVICE, Alphabet, Codes, detect
from ggs.bio.io.formats import FormatError, Piece, label_of, open_text, pieces
from ggs.bio.io.regions import Region, regions_of

#: A path, ``-``, a string, strings, a mapping from names, Biopython records, or `Sequences`.
Source = Any

MAX_LETTERS = 4_000_000_000
MAX_LENGTH = 1_000_000_000  # of one record
MAX_RECORDS = 10_000_000

_BLOCK = 1 << 20
_SPACE = string.whitespace.encode() + b"\x1a"  # which ends a file from DOS
_DIGITS = string.digits.encode()
_ALLOWED = (string.ascii_letters + string.digits + PLACEHOLDERS).encode()
_INVISIBLE = re.compile(r"[\s\ufeff\u200b]+")
_NUMBERED_TRACK = re.compile(r"^ *1 +\d\d", re.MULTILINE)
_LONG_VALUE = re.compile(r"(?<!\S)\d\s+\d\s+(\S{2,20})|^\s*(\S{2,20})\s+\d\s+\d\s")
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
        return regions_of(self.headers, self.lengths.tolist())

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
        names to sequences; or Biopython records.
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
        headers, letters, offsets = _gather(parts, max_letters)
        found, codes = _encode(letters, offsets, headers, chosen, mask_lowercase)
        # A mapping's keys are whole names; a header's name is its first word.
        names = headers if isinstance(source, Mapping) else map(_first_word, headers)
        return Sequences(found, codes, offsets, _distinct(names), headers, label)

    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source, chosen)):
        with open_text(source) as text:
            return build(pieces(text), label_of(source))
    try:
        return build(_pieces_in_memory(source), "the sequences")
    except FormatError as error:
        raise ValueError(f"the sequences: {error}") from None


def _is_path(text: str, alphabet: Alphabet | None) -> bool:
    if len(text) > 4096 or "\n" in text:
        return False
    if text == "-" or os.path.exists(text) or re.search(r"[./\\_~]", text):  # noqa: PTH110
        return True
    # A short word such as "peaks" is a missing file, though it would pass for a protein.
    word = alphabet is None and len(text) < 20 and not text.isupper()
    return word and bool(re.search(r"[^ACGTUNacgtun\d\s]", text))


def _pieces_in_memory(source: Source) -> Iterator[Piece]:
    if isinstance(source, str) and source.lstrip("\ufeff" + string.whitespace)[:1] in (">", "@"):
        source = io.StringIO(source.lstrip("\ufeff"), newline=None)
    if isinstance(source, io.TextIOBase):
        yield from pieces(source)  # type: ignore[arg-type]
        return
    records: Iterable[tuple[Any, Any]]
    if _letters_of(source, probe=True) is not None:
        records = [(None, source)]
    elif hasattr(source, "items"):
        records = source.items()
    elif isinstance(source, Iterable):
        records = (r if isinstance(r, tuple) and len(r) == 2 else (None, r) for r in source)
    else:
        raise TypeError(
            "sequences must be a path, a string, strings, a mapping from names to sequences or "
            f"Biopython records, not {type(source).__name__}"
        )
    for number, (name, record) in enumerate(records, 1):
        letters = _letters_of(record)
        if letters is None:
            raise TypeError(
                f"sequence {number} must be a string or a Biopython record, not {record!r:.60}"
            )
        yield _header_of(record) if name is None else str(name), letters[:_BLOCK]
        for start in range(_BLOCK, len(letters), _BLOCK):
            yield None, letters[start : start + _BLOCK]


def _letters_of(record: Any, probe: bool = False) -> str | None:
    """The text of a string, ``Seq`` or ``SeqRecord``, and None for anything else."""
    if isinstance(record, str):
        return record
    record = record if hasattr(record, "items") else getattr(record, "seq", record)
    if isinstance(record, (str, bytes, bytearray)) or hasattr(record, "reverse_complement"):
        if probe:
            return ""
        return record.decode("latin-1") if isinstance(record, (bytes, bytearray)) else str(record)
    return None


def _header_of(record: Any) -> str:
    name, description = getattr(record, "id", None), getattr(record, "description", "")
    if name in (None, "<unknown id>"):
        return ""
    return str(description if _first_word(description) == name else name)


def _gather(
    parts: Iterable[Piece], max_letters: int
) -> tuple[list[str], bytearray, NDArray[np.int64]]:
    """The headers, all sequence text without white space, and where each record begins in it."""
    headers: list[str] = []
    letters, offsets = bytearray(), array("q")
    for header, text in parts:
        if header is not None:
            headers.append(header.strip())
            offsets.append(len(letters))
            if len(headers) > MAX_RECORDS:
                raise FormatError(f"more than the limit of {MAX_RECORDS:,} records")
        if not text.isascii():
            text = _INVISIBLE.sub("", text)
        if " " in text and _NUMBERED_TRACK.search(text[:1000]):
            raise FormatError("a track of digits cannot have position numbers; remove them")
        piece = text.encode("utf-8", "backslashreplace").translate(None, _SPACE)
        spaced = len(text) > 1.5 * len(piece)  # spares wrapped sequences the search
        if spaced and (value := _LONG_VALUE.search(text)):
            raise FormatError(f"{value[1] or value[2]!r} is among single digits; {TRACK_ADVICE}")
        if odd := piece.translate(None, _ALLOWED):
            raise _stray(odd.decode()[0], headers, len(headers) - 1, "a sequence")
        letters += piece
        if len(letters) > max_letters:
            raise FormatError(f"more than the limit of {max_letters:,} letters")
        if offsets and len(letters) - offsets[-1] > MAX_LENGTH:
            raise FormatError(f"a record has more than the limit of {MAX_LENGTH:,} letters")
    offsets.append(len(letters))
    return headers, letters, np.array(offsets, np.int64)


def _stray(character: str, headers: list[str], index: int, place: str) -> FormatError:
    if character == "\ufffd" or not character.isprintable():
        return FormatError(f"record {index + 1} holds binary data, not a sequence")
    name = f" ({_first_word(headers[index])[:40]!r})" if headers[index] else ""
    return FormatError(
        f"record {index + 1}{name} holds {character!r}, which is not part of {place}"
    )


def _encode(
    letters: bytearray,
    offsets: NDArray[np.int64],
    headers: list[str],
    alphabet: Alphabet | None,
    mask_lowercase: bool,
) -> tuple[Alphabet, Codes]:
    """Code ``letters`` in place, dropping position numbers and moving ``offsets`` to match."""
    if not letters:
        raise FormatError("its records are all empty" if headers else "it is empty")
    codes = np.frombuffer(letters, np.uint8)
    blocks = range(0, len(letters), _BLOCK)
    if alphabet is None:
        counts = sum(np.bincount(codes[at : at + _BLOCK], minlength=256) for at in blocks)
        try:
            alphabet = detect(np.asarray(counts))
        except ValueError as error:
            raise FormatError(str(error)) from None
    table = alphabet.table(mask_lowercase)
    numbers = b"" if any(map(str.isdigit, alphabet.letters)) else _DIGITS
    before, size = offsets.copy(), 0
    for at in blocks:
        block = letters[at : at + _BLOCK]
        coded = block.translate(table, numbers)
        if INVALID in coded:
            where = next(i for i, b in enumerate(block) if table[b] == INVALID and b not in numbers)
            record = int(np.searchsorted(before, at + where, "right")) - 1
            raise _stray(chr(block[where]), headers, record, f"the alphabet {alphabet.name}")
        if len(coded) < len(block):
            dropped = np.flatnonzero(np.frombuffer(block, np.uint8) - np.uint8(ord("0")) < 10)
            offsets -= np.searchsorted(at + dropped, before)
        letters[size : size + len(coded)] = coded
        size += len(coded)
    if not size:
        raise FormatError(f"it holds only digits, and no letters of the alphabet {alphabet.name}")
    return alphabet, codes[:size]


def _first_word(header: str) -> str:
    return (header.split(None, 1) or [""])[0]


def _safe(name: str) -> str:
    if not name.isprintable():
        name = "".join(c if c.isprintable() else "_" for c in name)
    return "_" + name if name.startswith("#") else name  # or its line would be a comment


def bed_name(name: str) -> str:
    """A record's name for BED, whose readers skip a line that begins like a heading."""
    return "_" + name if _BED_HEADING.match(name.lstrip("_")) else name


def _distinct(given: Iterable[str]) -> list[str]:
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
