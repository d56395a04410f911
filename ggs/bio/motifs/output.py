"""The MEME file, the BED file and the report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ggs._report import Line, Plot, render
from ggs.bio.motifs.logo import Logo

if TYPE_CHECKING:
    from ggs.bio.motifs.model import Floats
    from ggs.bio.motifs.results import Motif, Motifs, Site, Survey

_LISTED_SITES = 25
_FLANK = 6


def _identifier(rank: int, motif: Motif) -> str:
    return f"{rank}-{motif.consensus}"


def meme(motifs: Motifs) -> str:
    """The motifs in MEME's minimal format."""
    survey, alphabet = motifs.survey, motifs.survey.sequences.alphabet
    parts = ["MEME version 4", f"ALPHABET= {alphabet.letters}"]
    if alphabet.is_nucleic:
        parts.append("strands: + -" if survey.both_strands else "strands: +")
    pairs = zip(alphabet.letters, survey.frequencies, strict=True)
    parts.append("Background letter frequencies\n" + " ".join(f"{a} {p:.6f}" for a, p in pairs))
    for rank, motif in enumerate(motifs, 1):
        lines = [
            f"MOTIF {_identifier(rank, motif)} ggs-{rank}",
            f"letter-probability matrix: alength= {alphabet.size} w= {motif.width} "
            f"nsites= {len(motif.sites)} E= {motif.evalue_text}",
            *(" ".join(f"{p:.6f}" for p in row) for row in motif.pwm),
        ]
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n\n"


def bed(motifs: Motifs) -> str:
    """The sites as BED6, whose score is 1,000 times the probability."""
    locate, lines = motifs.survey.sequences.locate, []
    for rank, motif in enumerate(motifs, 1):
        label = _identifier(rank, motif)
        for site in motif.sites:
            name, start, end, strand = locate(site.record, site.start, site.end, site.strand)
            score = round(1000 * site.probability)
            lines.append(f"{name}\t{start}\t{end}\t{label}\t{score}\t{strand}\n")
    return "".join(lines)


def card(motif: Motif) -> str:
    """A motif's logo and figures, for a notebook."""
    return render("motif_card.html", motif=motif, logo=Logo(motif.pwm, motif.alphabet))


def report(motifs: Motifs) -> str:
    """A page that needs no other file."""
    survey = motifs.survey
    sections = [
        {
            "motif": motif,
            "identifier": _identifier(rank, motif),
            "logo": Logo(motif.pwm, motif.alphabet),
            "reverse": Logo(motif.pwm[::-1, ::-1], motif.alphabet)
            if survey.both_strands and not motif.palindrome
            else None,
            "holders": len({site.record for site in motif.sites}),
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
    return render("motifs.html", survey=survey, sections=sections, rejected=rejected)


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
    groups = [(survey.controls, "Shuffled controls", "grey"), (runs, "Runs", "blue")]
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
