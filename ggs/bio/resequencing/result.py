"""What `resequence` returns."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ggs._files import replacing_all
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.io.writing import write_lines
from ggs.bio.resequencing import output, report
from ggs.bio.resequencing.align import Blocks
from ggs.bio.resequencing.reference import Reference
from ggs.bio.resequencing.search import runs
from ggs.bio.resequencing.variants import Variant, differences
from ggs.results.trace import Trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Path = str | os.PathLike[str]


class Writable(ABC):
    """The files of one result or of several."""

    @abstractmethod
    def _records(self) -> list[Resequenced]: ...

    def fasta_lines(self) -> Iterator[str]:
        for one in self._records():
            notes = ", reverse strand" * (one.strand == "-") + ", circular" * one.circular
            yield from output.fasta_lines(f"{one.name} resequenced{notes}", one.sequence)

    def confidence_lines(self) -> Iterator[str]:
        for one in self._records():
            yield from output.confidence_lines(one.name, one.confidence)

    def vcf_lines(self) -> Iterator[str]:
        return output.vcf_lines(one._calls() for one in self._records())

    def write(
        self, fasta: Path | None = None, *, confidence: Path | None = None, vcf: Path | None = None
    ) -> None:
        """Write the named files, all or none. A name that ends in .gz is compressed as by bgzip.

        Parameters
        ----------
        fasta
            The sequence.
        confidence
            Each base's confidence, as a bedGraph along the sequence.
        vcf
            The differences, which ``bcftools consensus`` applies to the reference.
        """
        every = [
            (fasta, self.fasta_lines),
            (confidence, self.confidence_lines),
            (vcf, self.vcf_lines),
        ]
        wanted = [(path, lines) for path, lines in every if path is not None]
        with replacing_all(*(path for path, _ in wanted)) as temporaries:
            for temporary, (_, lines) in zip(temporaries, wanted, strict=True):
                write_lines(temporary, lines())


@dataclass(frozen=True, eq=False, repr=False)
class Resequenced(Writable):
    """The most probable sequence for one record of the reference, and how sure each base is.

    Attributes
    ----------
    sequence : str
        With N where no k-mer supports a base.
    confidence : ndarray
        An estimate of the chance that each base of ``sequence`` is right; 0 at N. It is a
        posterior probability only for an exact spectrum without gaps. 0.5 is often a cap.
    strand : str
        "-" if ``sequence`` matches the reverse complement of the reference, else "+".
    trace : Trace
        The chains' log probabilities and diagnostics. All records share one.
    circular : bool
        Whether the k-mers lead from the sequence's end back into its start.
    """

    sequence: str
    confidence: NDArray[np.float64]
    strand: str
    trace: Trace
    circular: bool = False
    _reference: Reference = field(kw_only=True)
    _blocks: Blocks = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<Resequenced: {self.summary()}>"

    def summary(self) -> str:
        """One line on the sequence, its differences from the reference and its uncertain bases."""
        strand = " (on its reverse strand)" if self.strand == "-" else ""
        count, missing = len(self.variants), self.sequence.count("N")
        doubted = sum(one.confidence < output.CERTAIN for one in self.variants)
        return (
            f"{len(self.sequence):,} bases{' in a circle' * self.circular}, "
            f"of which {len(self.uncertain):,} uncertain{f' ({missing:,} N)' * bool(missing)}; "
            f"{count:,} difference{'s' * (count != 1)} from the reference{strand}"
            + f", of which {doubted:,} uncertain"
            * bool(doubted)
        )

    @property
    def name(self) -> str:
        """The name of the reference's record."""
        return self._reference.name

    @property
    def uncertain(self) -> NDArray[np.intp]:
        """The positions whose confidence is below 0.95."""
        return np.flatnonzero(self.confidence < output.CERTAIN)

    @property
    def missing(self) -> list[tuple[int, int]]:
        """The start and end of each run of N in ``sequence``."""
        begins, ends = runs(DNA.encode(self.sequence) > 3)
        return list(zip(begins.tolist(), ends.tolist(), strict=True))

    @cached_property
    def variants(self) -> list[Variant]:
        """The differences from the reference, in order along its forward strand.

        Stretches that are merely unknown are not among them: see `missing`.
        """
        return [one for one in self._differences if not one.missing]

    def plot(self) -> Figure:
        """Each chain's log-likelihood from its start, as in figure 4, above the confidence."""
        return report.plot(self.trace, self.confidence)

    def _records(self) -> list[Resequenced]:
        return [self]

    @cached_property
    def _differences(self) -> list[Variant]:
        return self._differences_from(self._reference, self.strand == "-")

    def _differences_from(
        self, reference: Reference, reverse: bool, inside: bool = False
    ) -> list[Variant]:
        """If ``inside``, less what overhangs the reference."""
        letters: Codes = DNA.encode(self.sequence)
        confidence, blocks = self.confidence, self._blocks
        if inside and len(blocks):
            begin = max(blocks[0, 0] - blocks[0, 1], 0)
            end = blocks[-1, 0] - blocks[-1, 1] + len(reference.codes)
            letters, confidence = letters[begin:end], confidence[begin:end]
            blocks = blocks - np.array([begin, 0, 0])
        if reverse:
            letters, confidence = DNA.reverse_complement(letters), confidence[::-1]
            starts = [len(letters), len(reference.codes)] - blocks[:, :2] - blocks[:, 2:]
            blocks = np.column_stack([starts, blocks[:, 2]])[::-1]
        return differences(reference, letters, blocks, confidence)

    def _calls(self) -> output.Calls:
        """The differences on the genome's forward strand, if the record is a region of one."""
        reference, region, reverse = self._reference, self._reference.region, self.strand == "-"
        if region is None:
            return output.Calls(self.name, len(reference.codes), 0, self._differences, reverse)
        if region.strand == "-":
            reference, reverse = reference.flipped(), not reverse
        # What runs on past a region is the genome's own flank, and no insertion.
        found = self._differences_from(reference, reverse, inside=True)
        return output.Calls(region.name, None, region.start, found, reverse)


class ResequencedRecords(dict[str, Resequenced], Writable):
    """A result for each record of the reference, by name. `write` puts all in each file."""

    def summary(self) -> str:
        """A line for each record."""
        return "\n".join(f"{name}: {one.summary()}" for name, one in self.items())

    def _records(self) -> list[Resequenced]:
        return list(self.values())
