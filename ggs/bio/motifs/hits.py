"""What a scan finds: sites with p-values, as arrays, as records and as BED."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ggs._files import replacing_all
from ggs.bio.io.writing import write_lines
from ggs.bio.motifs.known import KnownMotif
from ggs.bio.motifs.peaks import PeakSequences
from ggs.bio.sequences import Sequences

_MAX_SCORE = 1000  # of BED


class Hit(NamedTuple):
    """A window that matches a motif.

    Attributes
    ----------
    name, start, end, strand
        As in `Site`: the sequence's name, and the place in it, 0-based and half-open.
    motif, motif_name
        The motif's identifier and name.
    pvalue
        The chance that a window of the background scores as high on one strand.
    score
        The log-odds, in bits.
    letters
        Of the window, read along the motif.
    record
        The sequence's index in the input.
    """

    name: str
    start: int
    end: int
    strand: str
    motif: str
    motif_name: str
    pvalue: float
    score: float
    letters: str
    record: int


class HitArrays(NamedTuple):
    """Hits by position. Positions count through a `SequenceStream`, and motifs by their index."""

    positions: np.ndarray
    reverse: np.ndarray
    motifs: np.ndarray
    pvalues: np.ndarray
    scores: np.ndarray
    letters: np.ndarray


def hits_of(
    batches: Iterable[HitArrays], motifs: Sequence[KnownMotif], records: Sequences
) -> Iterator[Hit]:
    """Each hit, with its position counted in its own record."""
    firsts = records.offsets[:-1] + np.arange(1, len(records) + 1)
    names, labels = records.names, [(motif.id, motif.name) for motif in motifs]
    for batch in batches:
        owners = np.searchsorted(firsts, batch.positions, "right") - 1
        columns = owners, batch.positions - firsts[owners], *batch[1:-1], batch.letters.astype(str)
        for record, start, reverse, motif, pvalue, score, word in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            end, strand = start + len(word), "+-"[reverse]
            id, name = labels[motif]
            yield Hit(names[record], start, end, strand, id, name, pvalue, score, word, record)


def bed_lines(hits: Iterable[Hit], records: Sequences) -> Iterator[str]:
    """BED6, whose score is -10 log10 p; then the p-value, log-odds, letters and motif's name."""
    lines = _bed_lines(hits, records)
    # Peaks that overlap share sites.
    return iter(dict.fromkeys(lines)) if isinstance(records, PeakSequences) else lines


def _bed_lines(hits: Iterable[Hit], records: Sequences) -> Iterator[str]:
    last = -1
    for _, start, end, strand, motif, name, pvalue, bits, letters, record in hits:
        if record != last:
            last, whole = record, records.locate(record, 0, int(records.lengths[record]))
        contig, start, end, strand = whole.locate(start, end, strand)
        score = min(_MAX_SCORE, round(-10 * math.log10(pvalue))) if pvalue else _MAX_SCORE
        yield (
            f"{contig}\t{start}\t{end}\t{motif}\t{score}\t{strand}\t{pvalue:.3g}\t{bits:.2f}\t"
            f"{letters}\t{name}\n"
        )


class Hits(list[Hit]):
    """The sites of a scan, in the order of the sequences and by position."""

    def __init__(self, hits: Iterable[Hit], records: Sequences) -> None:
        super().__init__(hits)
        self._records = records

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the BED file of ``ggs scan``, compressed if the name ends in .gz."""
        with replacing_all(path) as (temporary,):
            write_lines(temporary, bed_lines(self, self._records))
