"""The report on a search for motifs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from ggs._report import Line, Plot, render, version
from ggs.bio.motifs.logo import Logo
from ggs.bio.motifs.match import SURE_EVALUE
from ggs.bio.motifs.model import Floats
from ggs.bio.motifs.motif import Motif, Site, Survey
from ggs.bio.motifs.output import identifier
from ggs.bio.motifs.peaks import PeakSequences
from ggs.bio.sequences import Sequences

_LISTED_SITES = 25
_ALIGNED_MATCHES = 3
_FLANK = 6


@dataclass
class Provenance:
    """What the report says of a search, beside its `Survey`.

    Attributes
    ----------
    command
        The command line or the call.
    control, database
        Their descriptions, if they were given.
    """

    command: str
    control: str | None = None
    database: str | None = None


def describe(sequences: Sequences) -> str:
    """Where sequences came from, and how many they are."""
    if isinstance(sequences, PeakSequences):
        part = (
            f"{sequences.size:,} bases about the summit or centre of"
            if sequences.size
            else "all of"
        )
        return f"{sequences.source}: {part} {len(sequences):,} peaks in {sequences.genome}"
    count = f"{len(sequences):,} {sequences.alphabet.name} sequence" + "s" * (len(sequences) != 1)
    return f"{sequences.source}: {count} of {len(sequences.codes):,} letters in all"


def logo(motif: Motif) -> str:
    """A motif's logo as an SVG file."""
    return render("logo.svg", logo=Logo(motif.pwm, motif.alphabet)).lstrip()


def page(motifs: list[Motif], survey: Survey, provenance: Provenance) -> str:
    """A page that needs no other file."""
    sections = [
        {
            "motif": motif,
            "identifier": identifier(rank, motif),
            "logo": Logo(motif.pwm, motif.alphabet),
            "reverse": Logo(motif.pwm[::-1, ::-1], motif.alphabet)
            if survey.both_strands and not motif.palindrome
            else None,
            "aligned": _aligned(motif),
            "kin": _runners_up(motif),
            "positions": _positions(motif, survey),
            "convergence": _convergence(motif.runs, survey, 450),
            "best": [
                _in_context(site, survey)
                for site in sorted(motif.sites, key=lambda site: -site.probability)[:_LISTED_SITES]
            ],
        }
        for rank, motif in enumerate(motifs, 1)
    ]
    rejected = _convergence(survey.rejected, survey, 880) if survey.rejected else None
    return render(
        "motifs.html",
        title=PurePath(survey.sequences.source).name,
        input=describe(survey.sequences),
        survey=survey,
        provenance=provenance,
        version=version(),
        sure=SURE_EVALUE,
        sections=sections,
        rejected=rejected,
    )


def _runners_up(motif: Motif) -> list[str]:
    """The next names among the sure matches. Factors of one family can hardly be told apart."""
    sure = [match.name for match in motif.matches if match.evalue <= SURE_EVALUE]
    return [*{name.upper(): name for name in sure}.values()][1:_ALIGNED_MATCHES]


def _aligned(motif: Motif) -> list[Logo]:
    """The logos of a motif and of its best matches, in one frame of columns."""
    placed = [(0, motif.pwm), *((m.offset, m.pwm) for m in motif.matches[:_ALIGNED_MATCHES])]
    first, end = min(at for at, _ in placed), max(at + len(pwm) for at, pwm in placed)
    return [Logo(pwm, motif.alphabet, at - first, end - at - len(pwm)) for at, pwm in placed]


def _positions(motif: Motif, survey: Survey) -> Plot:
    """A histogram of the sites' centres: in letters if the sequences are of one length."""
    lengths = survey.sequences.lengths
    centres = np.array([site.start for site in motif.sites]) + motif.width / 2
    if np.ptp(lengths) == 0:
        span, label = int(lengths[0]), "Centre of the site in its sequence"
    else:
        centres *= 100 / lengths[[site.record for site in motif.sites]]
        span, label = 100, "Centre of the site, as % of its sequence"
    step = -(-span // (50 if len(centres) > 200 else 20))
    counts, edges = np.histogram(centres, np.arange(0, span + step, step))
    line = Line(edges, np.append(counts, counts[-1]), fill=True, steps=True)
    top = max(4, 1.05 * counts.max())
    return Plot([line], label, "Sites", x_range=(0, span), y_range=(0, top), width=450, height=260)


def _convergence(runs: list[Floats], survey: Survey, width: int) -> Plot:
    """The graph of Lawrence et al. (1993): scores by iteration, beside those of controls."""
    groups = [(runs, "Runs", "blue"), (survey.controls, "Shuffled controls", "orange")]
    lines = [
        Line(np.arange(1, len(scores) + 1), scores, label, color)
        for group, label, color in groups
        for scores in group
    ]
    return Plot(lines, "Iteration", "Score (log Bayes factor)", width=width)


def _in_context(site: Site, survey: Survey) -> dict[str, Any]:
    """A site's letters between their flanks, read along the motif's strand."""
    alphabet, codes = survey.sequences.alphabet, survey.sequences[site.record]
    parts = [
        codes[max(0, site.start - _FLANK) : site.start],
        codes[site.start : site.end],
        codes[site.end : site.end + _FLANK],
    ]
    if site.strand == "-":
        parts = [alphabet.reverse_complement(part) for part in reversed(parts)]
    before, letters, after = map(alphabet.decode, parts)
    return {"site": site, "before": before.rjust(_FLANK), "letters": letters, "after": after}
