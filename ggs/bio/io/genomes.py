"""Genomes as FASTA or 2bit, read without being held in memory. Nothing is written beside them."""

from __future__ import annotations

import os
import string
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ggs.bio.io.formats import FormatError, Piece, first_word, open_text, pieces
from ggs.bio.io.regions import Region
from ggs.bio.io.two_bit import SIGNATURE, TwoBit

_BGZF = bytes.fromhex("1f8b0804")
_BLOCK = 1 << 20
_NOT_LETTERS = (string.whitespace + string.digits).encode()


def fetch(
    path: str | os.PathLike[str], regions: Sequence[Region], keep_case: bool
) -> tuple[dict[str, int], list[str]]:
    """The length of each contig, and the forward strand of each region.

    A region is cut short at its contig's end, and is empty if there is no such contig. Only the
    regions are read of 2bit or of FASTA with a current index; other FASTA is read through once.
    """
    if _magic(path) == SIGNATURE:
        with Path(path).open("rb") as file:
            genome = TwoBit(file, keep_case)
            return _look_up(genome.lengths, genome.sequence, regions)
    if not _is_indexed(Path(path)):
        return _read_through(path, regions)
    from pysam import FastaFile

    try:
        with FastaFile(os.fspath(Path(path).absolute())) as fasta:
            lengths = dict(zip(fasta.references, fasta.lengths, strict=True))
            return _look_up(lengths, fasta.fetch, regions)
    except (OSError, ValueError):
        raise ValueError(
            f"{os.fspath(path)}: it is damaged, or its .fai index belongs to another file"
        ) from None


@contextmanager
def open_pieces(path: str | os.PathLike[str], keep_case: bool) -> Iterator[Iterator[Piece]]:
    """The records of a 2bit file or of any sequence file, in pieces of bounded size."""
    if _magic(path) != SIGNATURE:
        with open_text(path) as text:
            yield pieces(text)
        return
    with Path(path).open("rb") as file:
        genome = TwoBit(file, keep_case)
        yield (
            (None if at else name, genome.sequence(name, at, min(at + _BLOCK, length)))
            for name, length in genome.lengths.items()
            for at in range(0, length, _BLOCK)
        )


def holds_records(path: str | os.PathLike[str]) -> bool:
    """Whether a regular file is 2bit, FASTA or FASTQ."""
    if (magic := _magic(path)) in (b"", SIGNATURE):
        return bool(magic)
    with open_text(path) as text:
        lines = map(str.strip, text.read(_BLOCK).splitlines())
        return next((line for line in lines if line[:1] not in ";#"), "").startswith((">", "@"))


def _magic(path: str | os.PathLike[str]) -> bytes:
    if not Path(path).is_file():  # a pipe can be read only once
        return b""
    with Path(path).open("rb") as file:
        return file.read(4)


def _is_indexed(path: Path) -> bool:
    """Whether samtools' index is beside the file, and was made from it as it is now."""
    magic = _magic(path)
    indexes = [Path(f"{path}.{end}") for end in (["fai", "gzi"] if magic == _BGZF else ["fai"])]
    if magic[:1] != b">" and magic != _BGZF:
        return False
    if not all(one.is_file() and one.stat().st_mtime >= path.stat().st_mtime for one in indexes):
        return False
    if magic == _BGZF:
        return True
    # Downloads and copies keep old dates, so the last record must also end where the file does.
    try:
        length, offset, letters, line = map(int, indexes[0].read_bytes().split()[-4:])
        end = offset + length + length // letters * (line - letters)
    except (ValueError, ZeroDivisionError):
        return False
    return abs(path.stat().st_size - end) <= 2 * (line - letters)


def _look_up(
    lengths: dict[str, int], read: Any, regions: Sequence[Region]
) -> tuple[dict[str, int], list[str]]:
    texts = [""] * len(regions)
    # In the file's order, so that a compressed block is unpacked once.
    for index in sorted(range(len(regions)), key=regions.__getitem__):
        name, start, end, _ = regions[index]
        if start < (end := min(end, lengths.get(name, 0))):
            texts[index] = read(name, start, end)
    return lengths, texts


def _read_through(
    path: str | os.PathLike[str], regions: Sequence[Region]
) -> tuple[dict[str, int], list[str]]:
    waiting: dict[str, list[int]] = {}  # for each contig, with the next to start last
    for index in sorted(range(len(regions)), key=regions.__getitem__, reverse=True):
        waiting.setdefault(regions[index].name, []).append(index)
    parts: list[list[bytes]] = [[] for _ in regions]
    lengths: dict[str, int] = {}
    name, ahead, begun = "", list[int](), list[int]()
    with open_text(path) as text:
        for header, piece in pieces(text):
            if header is not None:
                name = first_word(header)
                if name in lengths and name in waiting:
                    raise FormatError(f"two records are named {name!r}")
                lengths[name], ahead, begun = 0, waiting.get(name, []), []
            if letters := piece.encode("ascii", "ignore").translate(None, _NOT_LETTERS):
                at = lengths[name]
                lengths[name] = end = at + len(letters)
                while ahead and regions[ahead[-1]].start < end:
                    begun.append(ahead.pop())
                for index in begun:
                    region = regions[index]
                    parts[index].append(letters[max(0, region.start - at) : region.end - at])
                begun = [index for index in begun if regions[index].end > end]
        if not any(lengths):
            raise FormatError("a genome must be FASTA, with a name for each record, or 2bit")
    return lengths, [b"".join(part).decode() for part in parts]
