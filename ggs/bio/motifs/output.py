"""The MEME file and the BED file."""

from __future__ import annotations

from ggs.bio.motifs.motif import Motif, Survey


def identifier(rank: int, motif: Motif) -> str:
    return f"{rank}-{motif.consensus}"


def meme(motifs: list[Motif], survey: Survey) -> str:
    """The motifs in MEME's minimal format."""
    alphabet = survey.sequences.alphabet
    parts = ["MEME version 4", f"ALPHABET= {alphabet.letters}"]
    if alphabet.is_nucleic:
        parts.append("strands: + -" if survey.both_strands else "strands: +")
    pairs = zip(alphabet.letters, survey.frequencies, strict=True)
    parts.append("Background letter frequencies\n" + " ".join(f"{a} {p:.6f}" for a, p in pairs))
    for rank, motif in enumerate(motifs, 1):
        lines = [
            f"MOTIF {identifier(rank, motif)} ggs-{rank}",
            f"letter-probability matrix: alength= {alphabet.size} w= {motif.width} "
            f"nsites= {len(motif.sites)} E= {motif.evalue_text}",
            *(" ".join(f"{p:.6f}" for p in row) for row in motif.pwm),
        ]
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n\n"


def bed(motifs: list[Motif], survey: Survey) -> str:
    """The sites as BED6, whose score is 1,000 times the probability."""
    locate, lines = survey.sequences.locate, []
    for rank, motif in enumerate(motifs, 1):
        label = identifier(rank, motif)
        for site in motif.sites:
            name, start, end, strand = locate(site.record, site.start, site.end, site.strand)
            score = round(1000 * site.probability)
            lines.append(f"{name}\t{start}\t{end}\t{label}\t{score}\t{strand}\n")
    return "".join(lines)
