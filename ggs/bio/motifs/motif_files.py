"""`read_motifs`: known motifs from MEME's text formats, JASPAR's, or its installed database."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import closing
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import DNA, PROTEIN, RNA, Alphabet
from ggs.bio.io.formats import FormatError, label_of, open_text
from ggs.bio.motifs.known import (
    DEFAULT_SITES,
    ROUNDING,
    KnownMotif,
    parse_frequencies,
    parse_numbers,
)
from ggs.bio.motifs.scanning import KnownMotifs

MAX_CHARACTERS = 200_000_000  # the largest public collections have a tenth of this

_FLAGS = re.MULTILINE | re.IGNORECASE
_MOTIF = re.compile(r"^MOTIF(?: (.*))?$", re.MULTILINE)
_MATRIX = re.compile(r"^letter-probability matrix:?(.*)$", _FLAGS)
_ALPHABET = re.compile(r"^ALPHABET ?= ?(\S+)", _FLAGS)
_DEFINED_ALPHABET = re.compile(r'^ALPHABET "(DNA|RNA|Protein)"|^ALPHABET\b', _FLAGS)
_STRANDS = re.compile(r"^strands ?:(.*)$", _FLAGS)
_BACKGROUND = re.compile(r"^Background letter frequencies.*\n\s*((?:\w [\d.][^\s]*\s*)*)", _FLAGS)
_SETTING = re.compile(r"\b(\w+) ?= ?(\S+)")
_ROW = re.compile(r"[-+]?\.?\d|(nan|inf)\b", re.IGNORECASE)

TAXA = ("vertebrates", "plants", "insects", "fungi", "nematodes", "urochordates", "all")

# The latest version of each curated matrix. pyjaspar's own call takes a second for these.
_MATRICES = """
    SELECT id, base_id || '.' || version, name FROM matrix AS m
    WHERE collection = 'CORE'
      AND (base_id, version) IN (SELECT base_id, max(version) FROM matrix GROUP BY base_id)
      AND id IN (SELECT id FROM matrix_annotation WHERE tag = 'tax_group' AND ? IN (val, 'all'))
    ORDER BY base_id
"""
_COUNTS = "SELECT val FROM matrix_data WHERE id = ? ORDER BY row, col"


def read_motifs(source: str | os.PathLike[str]) -> KnownMotifs:
    """Read motifs, to scan for or to name others by.

    Parameters
    ----------
    source
        A MEME file (minimal, or the text output of MEME or STREME) or a JASPAR file, compressed
        or not. Or ``"jaspar"`` for the vertebrates of JASPAR CORE, which the extra ``jaspar``
        installs; ``"jaspar:plants"``, ``insects``, ``fungi``, ``nematodes``, ``urochordates``
        and ``all`` choose other groups.

    Returns
    -------
    KnownMotifs
        A list of `KnownMotif`.
    """
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"motifs must be a path or 'jaspar', not {source!r:.60}")
    name, _, taxon = os.fspath(source).lower().partition(":")
    if isinstance(source, str) and name == "jaspar":
        return _installed_jaspar(taxon or TAXA[0])
    with open_text(source) as text:
        return _parse(text, label_of(source))


def _installed_jaspar(taxon: str) -> KnownMotifs:
    if taxon not in TAXA:
        raise ValueError(f"JASPAR's groups are {', '.join(TAXA)}; not {taxon!r}")
    try:
        from pyjaspar import jaspardb
    except ImportError:
        raise ValueError(
            "JASPAR is not installed: pip install 'ggs-mcmc[jaspar]', or name a MEME or JASPAR file"
        ) from None
    jaspar, motifs = jaspardb(), []
    with closing(jaspar.conn) as tables:
        for key, id, name in tables.execute(_MATRICES, [taxon]).fetchall():
            counts = np.fromiter(itertools.chain(*tables.execute(_COUNTS, [key])), float)
            motifs.append(_from_counts(id, name, counts.reshape(4, -1).T, DNA))
    label = f"JASPAR {jaspar.release.removeprefix('JASPAR')} CORE, {taxon}"
    return KnownMotifs(motifs, DNA, np.full(4, 0.25), True, label)


def _parse(text: TextIO, label: str) -> KnownMotifs:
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
        return _meme(whole, label)
    if not whole.strip():
        raise FormatError("it is empty")
    motifs = [*_jaspar(whole)]
    alphabet = motifs[0].alphabet
    return KnownMotifs(motifs, alphabet, np.full(4, 0.25), alphabet == DNA, label)


def _meme(whole: str, label: str) -> KnownMotifs:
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
    return KnownMotifs(motifs, alphabet, frequencies, both, label)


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
        rows.append(parse_numbers(line.split(), owner))
    width, sites = parse_numbers(
        [settings.get("w", str(len(rows))), settings.get("nsites", "0")], owner
    )
    if not rows or len(rows) != width or len({*map(len, rows)}) > 1:
        raise FormatError(f"{owner} is cut short, or has not {width:.0f} rows of equal length")
    pwm = np.array(rows)
    totals = pwm.sum(1, keepdims=True)
    if (off := np.abs(totals - 1)).max() > ROUNDING:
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
        counts = np.array([parse_numbers(rows[index], owner) for index in order]).T
        yield _from_counts(id, name or id, counts, RNA if "U" in labels else DNA)


def _from_counts(id: str, name: str, counts: NDArray[np.float64], alphabet: Alphabet) -> KnownMotif:
    """A motif from counts, (width, letters). Probabilities stand for `DEFAULT_SITES` sites."""
    totals = counts.sum(1, keepdims=True)
    if not totals.all():
        raise FormatError(f"column {totals.argmin() + 1} of motif {id[:60]} has no counts")
    sites = float(totals.mean())
    return KnownMotif(
        id, name, counts / totals, alphabet, sites if sites > 1 + ROUNDING else DEFAULT_SITES
    )
