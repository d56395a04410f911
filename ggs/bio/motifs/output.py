"""The MEME file, the BED file and the table of motifs."""

from __future__ import annotations

import csv
import io
import math

from ggs.bio.motifs.known import KnownMotif
from ggs.bio.motifs.motif import Motif, Survey

COLUMNS = (
    *("id", "consensus", "name", "evalue", "sites", "share", "background_share"),
    *("fold_enrichment", "central_share", "site_pvalue", "width", "repeat"),
    *("match_id", "match_evalue", "other_matches", "logo"),
)


def identifier(rank: int, motif: Motif) -> str:
    return f"{rank}-{motif.consensus}"


def logo_file(rank: int) -> str:
    return f"logos/motif-{rank}.svg"


def as_known(rank: int, motif: Motif) -> KnownMotif:
    """A found motif with the identifier and the name that it has in the MEME file."""
    name = "_".join(motif.matches[0].label.split()) if motif.matches else f"ggs-{rank}"
    return KnownMotif(identifier(rank, motif), name, motif.pwm, motif.alphabet, len(motif.sites))


def meme(motifs: list[Motif], survey: Survey) -> str:
    """The motifs in MEME's minimal format."""
    alphabet = survey.sequences.alphabet
    parts = ["MEME version 4", f"ALPHABET= {alphabet.letters}"]
    if alphabet.is_nucleic:
        parts.append("strands: + -" if survey.both_strands else "strands: +")
    pairs = zip(alphabet.letters, survey.frequencies, strict=True)
    parts.append("Background letter frequencies\n" + " ".join(f"{a} {p:.6f}" for a, p in pairs))
    for rank, motif in enumerate(motifs, 1):
        known = as_known(rank, motif)
        lines = [
            f"MOTIF {known.id} {known.name}",
            f"letter-probability matrix: alength= {alphabet.size} w= {motif.width} "
            f"nsites= {len(motif.sites)} E= {motif.evalue_text}",
            *(" ".join(f"{p:.6f}" for p in row) for row in motif.pwm),
        ]
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n\n"


def bed(motifs: list[Motif], survey: Survey) -> str:
    """The sites as BED6, whose score is 1,000 times the probability.

    A site that overlapping sequences share is given once, with its greatest probability.
    """
    locate, lines = survey.sequences.locate, []
    for rank, motif in enumerate(motifs, 1):
        label = identifier(rank, motif)
        best: dict[tuple[str, int, int, str], tuple[float, str]] = {}
        for site in motif.sites:
            name, start, end, strand = locate(site.record, site.start, site.end, site.strand)
            place = name, start, end, "" if survey.both_strands else strand
            best[place] = max(best.get(place, (0, "")), (site.probability, strand))
        for (name, start, end, _), (probability, strand) in best.items():
            score = round(1000 * probability)
            lines.append(f"{name}\t{start}\t{end}\t{label}\t{score}\t{strand}\n")
    return "".join(lines)


def table(motifs: list[Motif]) -> str:
    """The report's table, with a heading and a line for each motif. What is unknown is empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, delimiter="\t", lineterminator="\n")
    writer.writeheader()
    writer.writerows(_row(rank, motif) for rank, motif in enumerate(motifs, 1))
    return text.getvalue()


def _row(rank: int, motif: Motif) -> dict[str, object]:
    row = {
        "id": identifier(rank, motif),
        "consensus": motif.consensus,
        "evalue": motif.evalue_text,
        "sites": len(motif.sites),
        "width": motif.width,
        "repeat": "yes" if motif.repeat else "no",
        "logo": logo_file(rank),
    }
    if found := motif.enrichment:
        row |= {
            "share": f"{found.share:.4g}",
            "background_share": f"{found.background:.4g}",
            "fold_enrichment": f"{found.fold:.2f}",
            "central_share": "" if math.isnan(found.central) else f"{found.central:.3f}",
            "site_pvalue": f"{found.pvalue:.3g}",
        }
    if motif.matches:
        best, *others = motif.matches
        row |= {
            "name": _inert(best.label),
            "match_id": _inert(best.id),
            "match_evalue": f"{best.evalue:.1e}",
            "other_matches": _inert(", ".join(f"{one.label} ({one.id})" for one in others)),
        }
    return row


def _inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@")) else text
