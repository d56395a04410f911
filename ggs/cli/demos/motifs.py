"""Motif discovery: what lies before the genes of Staphylococcus aureus?"""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from ggs import datasets
from ggs.bio.motifs.api import find_motifs


def run(seed: int) -> Iterator[str]:
    sequences = datasets.gene_starts()
    yield f"The 30 bases before each of {len(sequences)} genes:"
    motifs = find_motifs(sequences, n_motifs=1, both_strands=False, rng=seed)
    yield str(motifs)
    for motif in motifs:
        columns = motif.alphabet.decode(motif.pwm.argmax(1))
        if (core := columns.find("GGAG")) >= 0:
            gap = median(30 - (site.start + core + 5) for site in motif.sites)
            yield f"That is the ribosome's binding site, AGGAGG, {gap:.0f} bases before the gene."
