"""Parsers of motif files: MEME's text formats, JASPAR's, and MEME's background files."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import DNA, PROTEIN, RNA, Alphabet
from ggs.bio.io.formats import FormatError
from ggs.bio.motifs.known import DEFAULT_SITES, KnownMotif

MAX_CHARACTERS = 200_000_000  # the largest public collections have a tenth of this
_ROUNDING = 0.1  # how far from 1 a row of probabilities may sum; 20 values at two decimals can

_FLAGS = re.MULTILINE | re.IGNORECASE
_MOTIF = re.compile(r"^MOTIF(?: (.*))?$", re.MULTILINE)
_MATRIX = re.compile(r"^letter-probability matrix:?(.*)$", _FLAGS)
_ALPHABET = re.compile(r"^ALPHABET ?= ?(\S+)", _FLAGS)
_DEFINED_ALPHABET = re.compile(r'^ALPHABET "(DNA|RNA|Protein)"|^ALPHABET\b', _FLAGS)
_STRANDS = re.compile(r"^strands ?:(.*)$", _FLAGS)
_BACKGROUND = re.compile(r"^Background letter frequencies.*\n\s*((?:\w [\d.][^\s]*\s*)*)", _FLAGS)
_SETTING = re.compile(r"\b(\w+) ?= ?(\S+)")
_ROW = re.compile(r"[-+]?\.?\d|(nan|inf)\b", re.IGNORECASE)


class MotifFile(NamedTuple):
    """The motifs of a file, with its letter frequencies and whether it is for both strands."""

    motifs: list[KnownMotif]
    frequencies: NDArray[np.float64]
    alphabet: Alphabet
    both_strands: bool


def parse_motifs(text: TextIO) -> MotifFile:
    """Read a MEME or a JASPAR file, whichever it is."""
    whole = text.read(MAX_CHARACTERS + 1)
    if len(whole) > MAX_CHARACTERS:
        raise FormatError(f"more than the limit of {MAX_CHARACTERS:,} characters for motifs")
    if "\0" in whole:
        raise FormatError("binary or UTF-16 data; a motif file must be plain or UTF-8 text")
    lines = [" ".join(line.split()) for line in whole.replace("\ufeff", "").split("\n")]
    whole = "\n".join(line for line in lines if not line.startswith("#"))
    if whole.lstrip().startswith("<"):
        raise FormatError("this is XML or HTML; give the text file, such as meme.txt or streme.txt")
    if _MOTIF.search(whole) or re.search("^MEME version", whole, _FLAGS):
        return _meme(whole)
    if not whole.strip():
        raise FormatError("it is empty")
    motifs = [*_jaspar(whole)]
    return MotifFile(motifs, np.full(4, 0.25), motifs[0].alphabet, motifs[0].alphabet == DNA)


def parse_frequencies(words: list[str], alphabet: Alphabet) -> NDArray[np.float64]:
    """Letter frequencies from words in pairs, such as ``A 0.3``. Longer words are passed over."""
    given = dict(zip(map(str.upper, words[::2]), words[1::2], strict=False))
    if alphabet.is_nucleic:
        given[alphabet.letters[3]] = given.get("T") or given.get("U", "")
    if missing := [letter for letter in alphabet.letters if not given.get(letter)]:
        raise FormatError(f"the background gives no frequency for {missing[0]}")
    values = np.array(_numbers([given[letter] for letter in alphabet.letters], "the background"))
    if abs(values.sum() - 1) > _ROUNDING:
        raise FormatError(f"the background's frequencies sum to {values.sum():.3g}, not to 1")
    return values


def _numbers(words: list[str], owner: str) -> list[float]:
    values = []
    for word in words:
        try:
            values.append(float(word))
        except ValueError:
            values.append(math.nan)
        if not 0 <= values[-1] < 1e15:
            raise FormatError(f"{owner} has {word[:30]!r} in place of a number, 0 or more")
    return values


def _meme(whole: str) -> MotifFile:
    head, *rest = _MOTIF.split(whole)
    blocks = [(title or "", body) for title, body in zip(rest[::2], rest[1::2], strict=True)]
    matrices = [_meme_matrix(title, body) for title, body in blocks]
    alphabet = _meme_alphabet(head, matrices[0][2].shape[1] if matrices else 4)
    motifs = [KnownMotif(id, name, pwm, alphabet, sites) for id, name, pwm, sites in matrices]
    for motif in motifs:
        if motif.pwm.shape[1] != alphabet.size:
            raise FormatError(
                f"motif {motif.id} has {motif.pwm.shape[1]} numbers a row, but the alphabet "
                f"{alphabet.name} has {alphabet.size} letters"
            )
    frequencies = np.full(alphabet.size, 1 / alphabet.size)
    if background := _BACKGROUND.search(head):
        frequencies = parse_frequencies(background[1].split(), alphabet)
    strands = _STRANDS.search(head)
    both = alphabet.is_nucleic and ("-" in strands[1] if strands else alphabet == DNA)
    return MotifFile(motifs, frequencies, alphabet, both)


def _meme_alphabet(head: str, size: int) -> Alphabet:
    if named := _ALPHABET.search(head):
        letters = named[1].upper()
        if (
            letters.isascii()
            and letters.isalnum()
            and [*letters] == sorted({*letters}) != [letters]
        ):
            return Alphabet.of(letters)
        raise FormatError(
            f"the alphabet must be letters in alphabetical order, not {letters!r:.40}"
        )
    if defined := _DEFINED_ALPHABET.search(head):
        if not defined[1]:
            raise FormatError("a custom alphabet can be given only as 'ALPHABET= letters'")
        return Alphabet.of(defined[1])
    return PROTEIN if size == PROTEIN.size else DNA


def _meme_matrix(title: str, body: str) -> tuple[str, str, NDArray[np.float64], float]:
    """A motif's identifier, name, probabilities and number of sites."""
    # MEME's own output goes on with "width = 18 sites = 5".
    id, _, name = re.split(r"\b(?:width|w) ?=", title)[0].strip().partition(" ")
    if not id:
        raise FormatError("a MOTIF line has no identifier")
    owner = f"motif {id[:60]}"
    heading = _MATRIX.search(body)
    if not heading or _MATRIX.search(body, heading.end()):
        raise FormatError(f"{owner} must have one 'letter-probability matrix', and has not")
    settings = dict(_SETTING.findall(heading[1]))
    rows = []
    for line in filter(None, body[heading.end() :].split("\n")):
        if not _ROW.match(line):
            break
        rows.append(_numbers(line.split(), owner))
    width, sites = _numbers([settings.get("w", str(len(rows))), settings.get("nsites", "0")], owner)
    if not rows or len(rows) != width or len({*map(len, rows)}) > 1:
        raise FormatError(f"{owner} is cut short, or has not {width:.0f} rows of equal length")
    pwm = np.array(rows)
    totals = pwm.sum(1, keepdims=True)
    if (off := np.abs(totals - 1)).max() > _ROUNDING:
        row = int(off.argmax())
        raise FormatError(f"row {row + 1} of {owner} sums to {totals[row, 0]:.3g}, not to 1")
    return id, name or id, pwm / totals, sites or DEFAULT_SITES


def _jaspar(whole: str) -> Iterator[KnownMotif]:
    """Counts in four rows, labelled or in the order A, C, G, T, each under ``>id name``."""
    head, *records = re.split("^>", whole, flags=re.MULTILINE)
    if head.strip():
        if records or not re.match(r"[ACGT]? ?[\[|:]? ?\d", head.strip()):
            shown = head.strip().split("\n")[0][:40]
            raise FormatError(f"not a MEME or JASPAR file of motifs: it begins {shown!r}")
        records = ["motif\n" + head]  # a .pfm file has one matrix and no title
    for record in records:
        title, *lines = record.split("\n")
        id, _, name = title.strip().partition(" ")
        owner = f"motif {id[:60]}"
        rows = [words for line in lines if (words := re.sub(r"[\[\]|:]", " ", line).split())]
        labels = "".join(row.pop(0).upper() for row in rows if row[0].isalpha())
        if not id or len(rows) != 4 or "".join(sorted(labels)) not in ("", "ACGT", "ACGU"):
            raise FormatError(
                f"not a MEME or JASPAR file of motifs: {'>' + title[:40]!r} is not a title above "
                "four rows of counts, for A, C, G and T"
            )
        if not rows[0] or len({*map(len, rows)}) > 1:
            raise FormatError(f"{owner} is cut short, or its rows differ in length")
        order = sorted(range(4), key=(labels or "ACGT").__getitem__)
        counts = np.array([_numbers(rows[index], owner) for index in order]).T
        yield from_counts(id, name or id, counts, RNA if "U" in labels else DNA)


def from_counts(id: str, name: str, counts: NDArray[np.float64], alphabet: Alphabet) -> KnownMotif:
    """A motif from counts, (width, letters). Probabilities stand for `DEFAULT_SITES` sites."""
    totals = counts.sum(1, keepdims=True)
    if not totals.all():
        raise FormatError(f"column {totals.argmin() + 1} of motif {id[:60]} has no counts")
    sites = float(totals.mean())
    return KnownMotif(
        id, name, counts / totals, alphabet, sites if sites > 1 + _ROUNDING else DEFAULT_SITES
    )
