"""What `resequence` returns, and the files that it writes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ggs._files import replacing_all
from ggs.bio.alphabet import DNA, Codes
from ggs.bio.io.writing import write_lines
from ggs.bio.resequencing.align import Blocks
from ggs.bio.resequencing.reference import Reference
from ggs.bio.resequencing.variants import Variant, differences, vcf_lines
from ggs.results.plots import subplots
from ggs.results.trace import Trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Below this posterior probability a base is reported as uncertain.
CERTAIN = 0.95
_LINE = 60

Path = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Resequenced:
    """The most probable sequence with a spectrum, and how sure each of its bases is.

    Attributes
    ----------
    sequence : str
        It has exactly the spectrum.
    confidence : ndarray
        The posterior probability of each base of ``sequence``.
    strand : str
        "-" if ``sequence`` matches the reverse complement of the reference, else "+".
    trace : Trace
        The chains' log probabilities and diagnostics.
    """

    sequence: str
    confidence: NDArray[np.float64]
    strand: str
    trace: Trace
    _reference: Reference = field(kw_only=True)
    _blocks: Blocks = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<Resequenced: {self.summary()}>"

    def summary(self) -> str:
        """One line on the sequence, its differences from the reference and its uncertain bases."""
        strand = " (on its reverse strand)" if self.strand == "-" else ""
        count = len(self.variants)
        return (
            f"{len(self.sequence):,} bases, {count:,} difference{'s' * (count != 1)} from the "
            f"reference{strand}, {len(self.uncertain):,} uncertain"
        )

    @property
    def name(self) -> str:
        """The name of the reference."""
        return self._reference.name

    @property
    def uncertain(self) -> NDArray[np.intp]:
        """The positions whose confidence is below 0.95."""
        return np.flatnonzero(self.confidence < CERTAIN)

    @cached_property
    def variants(self) -> list[Variant]:
        """The differences from the reference, in order along its forward strand."""
        letters: Codes = DNA.encode(self.sequence)
        reference, confidence, blocks = self._reference.codes, self.confidence, self._blocks
        if self.strand == "-":
            letters, confidence, blocks = (
                DNA.reverse_complement(letters),
                confidence[::-1],
                blocks[::-1],
            )
            starts = [len(letters), len(reference)] - blocks[:, :2] - blocks[:, 2:]
            blocks = np.column_stack([starts, blocks[:, 2]])
        return differences(self._reference, letters, blocks, confidence)

    def fasta_lines(self) -> Iterator[str]:
        yield f">{self.name} resequenced{', reverse strand' * (self.strand == '-')}\n"
        for start in range(0, len(self.sequence), _LINE):
            yield self.sequence[start : start + _LINE] + "\n"

    def confidence_lines(self) -> Iterator[str]:
        # Rounding down never shows a base that varied as certain.
        levels = np.floor(self.confidence * 1e4 + 1e-6) / 1e4
        starts = np.flatnonzero(np.diff(levels, prepend=-1)).tolist()
        for start, end in zip(starts, [*starts[1:], len(levels)], strict=True):
            yield f"{self.name}\t{start}\t{end}\t{levels[start]:g}\n"

    def vcf_lines(self) -> Iterator[str]:
        return vcf_lines(self.name, len(self._reference.codes), self.variants, self.strand, CERTAIN)

    def write(
        self, fasta: Path | None = None, *, confidence: Path | None = None, vcf: Path | None = None
    ) -> None:
        """Write the named files, all or none. A name that ends in .gz is compressed as by bgzip.

        Parameters
        ----------
        fasta
            The sequence.
        confidence
            Each base's posterior probability, as a bedGraph along the sequence.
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

    def plot(self) -> Figure:
        """Each chain's log-likelihood from its start, as in figure 4, above the confidence."""
        figure, axes = subplots(2, 1, (8, 5.5), height_ratios=[2, 1])
        climb, bases = axes[:, 0]
        for state, kept in zip(self.trace.states, self.trace.log_density, strict=True):
            warming = len(state.history)
            spacing = state.thin
            iterations = np.r_[
                np.arange(warming), warming - 1 + spacing * np.arange(1, len(kept) + 1)
            ]
            climb.plot(iterations, np.r_[state.history, kept], linewidth=1)
        climb.set(xlabel="iteration", ylabel="log-likelihood")
        doubtful = np.flatnonzero(self.confidence < 1)
        bases.axhline(1, linewidth=1)
        bases.vlines(doubtful, self.confidence[doubtful], 1, linewidth=1)
        bases.set(xlabel="position", ylabel="confidence", ylim=(0, 1.05))
        bases.set_xlim(0, len(self.sequence))
        return figure
