"""What `find_motifs` returns."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ggs._files import replacing_all
from ggs.bio.alphabet import Alphabet
from ggs.bio.motifs import output
from ggs.bio.motifs.model import Floats
from ggs.bio.sequences import Sequences


class Site(NamedTuple):
    """One occurrence of a motif.

    Attributes
    ----------
    name
        Of its sequence.
    start, end
        In that sequence: 0-based, half-open and counted on the strand that was given.
    strand
        "+" if the motif reads along that strand, else "-".
    probability
        The posterior probability that the motif has a site just here, on either strand.
    record
        The sequence's index in the input.
    """

    name: str
    start: int
    end: int
    strand: str
    probability: float
    record: int


@dataclass(frozen=True, eq=False, repr=False)
class Motif:
    """A motif and its sites. In a notebook it shows its logo.

    Attributes
    ----------
    pwm
        (width, letters): the probability of each letter, in alphabetical order, in each column.
    alphabet
        Whose ``letters`` label the columns of ``pwm``.
    log10_evalue
        The log of `evalue`, which tells apart values too small for a float.
    palindrome
        Whether the motif is its own reverse complement.
    sites
        In the order of the input.
    score
        A lower bound on the natural log of the Bayes factor against the background alone.
    runs
        The score at each sweep of the best chains that searched for it.
    """

    pwm: Floats
    alphabet: Alphabet
    log10_evalue: float
    palindrome: bool
    sites: list[Site]
    score: float
    runs: list[Floats]

    @property
    def width(self) -> int:
        return len(self.pwm)

    @property
    def consensus(self) -> str:
        """The most probable letter of each column."""
        return self.alphabet.decode(self.pwm.argmax(1))

    @property
    def evalue(self) -> float:
        """The number of motifs as good that the search should find in sequences with none."""
        return float(10.0**self.log10_evalue)

    @property
    def evalue_text(self) -> str:
        """`evalue` to two figures, however small."""
        exponent = math.floor(self.log10_evalue + 0.0021)  # 9.96 is written as 1.0e+01
        return f"{10 ** (self.log10_evalue - exponent):.1f}e{exponent:+03d}"

    def __repr__(self) -> str:
        return f"<Motif {self.consensus}: {len(self.sites):,} sites, E = {self.evalue_text}>"

    def _repr_html_(self) -> str:
        return output.card(self)


@dataclass(eq=False)
class Survey:
    """What was searched, and how.

    Attributes
    ----------
    sequences
        The input.
    frequencies
        Of its letters.
    skipped
        The number of records with no room for the narrowest motif.
    repeats
        The number of letters that were left out of the search as repeats or copies.
    controls
        The score at each sweep of the best chain on each shuffled copy of the input.
    """

    sequences: Sequences
    model: str
    both_strands: bool
    frequencies: Floats
    skipped: int
    repeats: int
    controls: list[Floats] = field(default_factory=list)
    #: The chains of the search that ended the run by finding nothing significant.
    rejected: list[Floats] = field(default_factory=list)
    #: The consensus of each significant pattern that was passed over as a repeat.
    passed_over: list[str] = field(default_factory=list)


class Motifs(list[Motif]):
    """A list of motifs, the most prominent first.

    Attributes
    ----------
    survey : Survey
        What was searched, and how.
    """

    FILES = ("motifs.meme", "sites.bed", "report.html")

    def __init__(self, motifs: Iterable[Motif], survey: Survey) -> None:
        super().__init__(motifs)
        self.survey = survey

    def texts(self) -> tuple[str, str, str]:
        """The contents of `FILES`."""
        return output.meme(self), output.bed(self), output.report(self)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write ``motifs.meme``, ``sites.bed`` and ``report.html``, all or none, into a folder."""
        with replacing_all(*(Path(folder, name) for name in self.FILES)) as paths:
            for path, text in zip(paths, self.texts(), strict=True):
                path.write_text(text, encoding="utf-8")

    def __str__(self) -> str:
        if not self:
            return "No significant motif"
        wide = max(9, *(motif.width for motif in self))
        rows = [("#", "consensus", "sites", "E-value")]
        rows += [
            (str(rank), motif.consensus, f"{len(motif.sites):,}", motif.evalue_text)
            for rank, motif in enumerate(self, 1)
        ]
        return "\n".join(f"{a:>2}  {b:{wide}}  {c:>7}  {d}" for a, b, c, d in rows)

    def _repr_html_(self) -> str:
        return "".join(map(output.card, self)) or str(self)
