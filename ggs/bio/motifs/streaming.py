"""Sequences of any size as one text that comes in blocks."""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import PROTEIN, Alphabet, Codes
from ggs.bio.io.formats import FormatError, Piece, first_word, label_of
from ggs.bio.io.genomes import open_pieces
from ggs.bio.sequences import (
    Sequences,
    Source,
    batches,
    distinct_names,
    encode_batch,
    read_sequences,
)

BLOCK = 1 << 20
_NUCLEIC = 0.95  # the share of A, C, G, T and N that no set of proteins reaches
_TELLING = 30  # letters; with fewer, a peptide can pass for DNA


class SequenceStream:
    """The codes of all records, with one ambiguous letter before each.

    A file is never held whole. Once the blocks are used up, `records` has the names and offsets
    of the records, but need not have their codes.
    """

    records: Sequences

    def __init__(self, source: Source, alphabet: Alphabet, mask_lowercase: bool) -> None:
        self.source, self.alphabet, self.mask_lowercase = source, alphabet, mask_lowercase

    def __iter__(self) -> Iterator[Codes]:
        for number, block in enumerate(self._blocks()):
            if not number:
                self._check_alphabet(block)
            yield block

    def _blocks(self) -> Iterator[Codes]:
        source = self.source
        if isinstance(source, os.PathLike) or (
            isinstance(source, str) and (source == "-" or os.path.exists(source))  # noqa: PTH110
        ):
            yield from self._from_file(source)
            return
        # Sequences that are coded already keep their alphabet, for DNA and RNA have the same codes.
        alphabet = None if isinstance(source, Sequences) else self.alphabet
        read = self.records = read_sequences(source, alphabet, mask_lowercase=self.mask_lowercase)
        if read.alphabet.size != self.alphabet.size:
            raise ValueError(self._mismatch(read.alphabet.name))
        text = np.insert(read.codes, read.offsets[:-1], self.alphabet.size)
        yield from (text[at : at + BLOCK] for at in range(0, len(text), BLOCK))

    def _from_file(self, path: str | os.PathLike[str]) -> Iterator[Codes]:
        headers: list[str] = []
        offsets, total = array("q"), 0
        with open_pieces(path, self.mask_lowercase) as pieces:
            for batch in batches(pieces):
                begun, codes, bounds = self._encode(batch, headers)
                # The first record goes on, and the last is a filler.
                starts, codes = bounds[1:-2], codes[:-1]
                headers += begun[1:-1]
                offsets.extend((total + starts).tolist())
                total += len(codes)
                yield np.insert(codes, starts, self.alphabet.size)
            if not total:
                raise FormatError("its records are all empty" if headers else "it is empty")
        names, none = distinct_names(map(first_word, headers)), np.zeros(0, np.uint8)
        bounds = np.append(offsets, total)
        self.records = Sequences(self.alphabet, none, bounds, names, headers, label_of(path))

    def _encode(
        self, batch: list[Piece], before: list[str]
    ) -> tuple[list[str], Codes, NDArray[np.int64]]:
        """A batch's codes, and a filler, as the reader refuses an input with no letters."""
        batch = [("".join(before[-1:]), ""), *batch, ("", "-")]
        try:
            return encode_batch(batch, self.alphabet, self.mask_lowercase)
        except FormatError as error:
            cause = str(error)
            word, number, rest = (*cause.split(" ", 2), "", "")[:3]
            if word == "record" and number.isdigit():
                cause = f"record {len(before) + int(number) - 1} {rest}"
            raise FormatError(cause) from None

    def _check_alphabet(self, codes: Codes) -> None:
        """Refuse DNA for motifs of proteins, as the reader would take it for one."""
        if self.alphabet == PROTEIN:
            counts = np.bincount(codes, minlength=PROTEIN.size)[: PROTEIN.size]
            if counts[PROTEIN.encode("ACGTN")].sum() > max(_TELLING, _NUCLEIC * counts.sum()):
                raise ValueError(self._mismatch("DNA or RNA"))

    def _mismatch(self, found: str) -> str:
        return f"the sequences are {found}, but the motifs are {self.alphabet.name}"
