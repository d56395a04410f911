"""A motif, its sites, and the account of the search that found it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ggs._report import render
from ggs.bio.alphabet import Alphabet
from ggs.bio.motifs.consensus import spell
from ggs.bio.motifs.enrichment import Enrichment
from ggs.bio.motifs.logo import Logo
from ggs.bio.motifs.match import Match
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
    matches
        The known motifs that it resembles, best first, if a database was given.
    repeat
        Whether it is a short tandem repeat.
    frequencies
        Of the letters in the background, if they are known.
    enrichment
        How common it is in the sequences and in their background, and how central.
    """

    pwm: Floats
    alphabet: Alphabet
    log10_evalue: float
    palindrome: bool
    sites: list[Site]
    score: float
    runs: list[Floats]
    matches: list[Match] = field(default_factory=list)
    repeat: bool = False
    frequencies: Floats | None = None
    enrichment: Enrichment | None = None

    @property
    def width(self) -> int:
        return len(self.pwm)

    @cached_property
    def consensus(self) -> str:
        """IUPAC codes, or amino acids and x, without free columns at the ends."""
        return spell(self.pwm, self.alphabet, self.frequencies, len(self.sites))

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
        return render("motif_card.html", motif=self, logo=Logo(self.pwm, self.alphabet))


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
    #: Whether the search stopped at ``n_motifs`` with a significant motif left.
    more: bool = False
    #: The whole number that repeats the search as ``rng``; None if that was a generator.
    seed: int | None = None
