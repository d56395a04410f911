"""Counting the k-mers of sequences and of reads."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO, TextIO, cast

import numpy as np

from ggs.bio import kmers
from ggs.bio._kmers import plain_reads
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.io.formats import FormatError, pieces
from ggs.bio.io.kmer_files import SpectrumSource, paths_in, read_dump, read_files, read_spectrum
from ggs.bio.kmers import MAX_K, Spectrum, Tally
from ggs.bio.sequences import Sequences, Source, read_sequences
from ggs.run.options import whole_number

#: For reads: the longest odd k, so that the fewest k-mers repeat and none is its own complement.
DEFAULT_K = 31

_BATCH = 1 << 18  # letters counted at a time, whose k-mers stay in the cache
_EMPTY_READ = b"@\nN\n+\n!\n"  # says that what follows must be FASTQ too
_HEAD = 4096  # bytes from which a file's kind is told
# FASTQ, or FASTA other than a jellyfish dump, whose headers are counts of what is at most a k-mer.
_SEQUENCES = re.compile(
    rb"(?:\xef\xbb\xbf|\s|[#;][^\r\n]*+)*+(?:(?P<fastq>@)|>(?! *\d+\s+\S{2,%d}(?!\S)))" % MAX_K
)


def spectrum(sequence: Source, k: int, *, canonical: bool = False) -> Spectrum:
    """Count the k-mers of a sequence or of reads.

    Parameters
    ----------
    sequence
        A FASTA or FASTQ file, a list of such files, a string or a Biopython record. The counts
        of several records are added. k-mers with N or another ambiguous letter are left out.
        Files are streamed, so memory depends on the number of distinct k-mers.
    k
        From 2 to 32.
    canonical
        Count a k-mer and its reverse complement as one, under the name that sorts first.
    """
    k = whole_number("k", k, 2, MAX_K)

    def read(text: TextIO, tally: Tally) -> tuple[int, bool]:
        _count_file(text, k, canonical, tally)
        return k, True

    if paths := paths_in(sequence):
        return replace(read_files(paths, read), canonical=bool(canonical))
    tally, sequences = Tally(), read_nucleic(sequence)
    _count(np.insert(sequences.codes, sequences.offsets[1:-1], 4), k, canonical, tally)
    if not tally:
        raise ValueError(f"{sequences.source}: there is no run of {k} unambiguous letters")
    return Spectrum(k, *tally.total(), canonical=bool(canonical))


def kmers_in(source: SpectrumSource, k: int | None) -> Spectrum:
    """The k-mers in anything that `read_spectrum` takes, or those counted from files of reads."""
    k = None if k is None else whole_number("k", k, 2, MAX_K)
    folded: list[bool] = []

    def read(text: TextIO, tally: Tally) -> tuple[int, bool]:
        kind = _SEQUENCES.match(cast(io.BufferedReader, text.buffer).peek(_HEAD)[:_HEAD])
        if not (kind and (k or kind["fastq"])):
            return read_dump(text, tally)
        # Reads come from both strands. An assembly is counted as `spectrum` counts it.
        folded.append(bool(kind["fastq"]))
        _count_file(text, k or DEFAULT_K, folded[-1], tally)
        return k or DEFAULT_K, True

    paths = paths_in(source)
    found = read_files(paths, read) if paths else read_spectrum(source)
    if k not in (None, found.k):
        raise ValueError(f"k is {k}, but the spectrum holds {found.k}-mers")
    return replace(found, canonical=True) if paths and sum(folded) == len(paths) else found


def _count_file(text: TextIO, k: int, canonical: bool, tally: Tally) -> None:
    """Add the k-mers of a sequence file to a tally."""
    rest = opening = b""
    while len(rest) < _BATCH and (block := text.buffer.read(2 * _BATCH)):
        block = rest + block
        codes, used = plain_reads(block)
        _count(codes, k, canonical, tally)
        rest, opening = block[used:], _EMPTY_READ if used else opening
    # From the first record that is not plain FASTQ, the reader of all sequence files takes over.
    resumed = io.BufferedReader(_Resumed(opening + rest, text.buffer))
    nucleic = bool(opening)  # judged once, at the file's start
    for batch in _batches(io.TextIOWrapper(resumed, text.encoding, text.errors)):
        try:
            codes = (read_sequences([batch], DNA) if nucleic else read_nucleic([batch])).codes
        except ValueError as error:
            raise FormatError(str(error).removeprefix("the sequences: ")) from None
        _count(codes, k, canonical, tally)
        nucleic = True


class _Resumed(io.RawIOBase):
    """Bytes that were read ahead, and then the rest of their file."""

    def __init__(self, ahead: bytes, file: BinaryIO) -> None:
        self.ahead, self.file = io.BytesIO(ahead), file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.ahead.read(len(buffer)) or self.file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def read_nucleic(source: Source) -> Sequences:
    """Read DNA or RNA, and refuse anything else."""
    sequences = read_sequences(source)
    if not sequences.alphabet.is_nucleic:
        raise ValueError(
            f"{sequences.source}: resequencing needs DNA or RNA, not {sequences.alphabet.name}"
        )
    return sequences


def _batches(text: TextIO) -> Iterator[str]:
    """Whole records, many at a time, each after an N."""
    parts: list[str] = []
    size = 0
    for header, letters in pieces(text):
        if header is not None:
            if size > _BATCH:
                yield "".join(parts)
                parts, size = [], 0
            parts.append("N")
        parts.append(letters)
        size += len(letters) + 1
    if parts:
        yield "".join(parts)


def _count(codes: Codes, k: int, canonical: bool, tally: Tally) -> None:
    for start in range(0, len(codes), 2 * _BATCH):
        words, known = kmers.words_of(codes[start : start + 2 * _BATCH + k - 1], k, canonical)
        tally.add(words[known])
