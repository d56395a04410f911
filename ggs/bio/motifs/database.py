"""`read_motifs`: known motifs from a file or from JASPAR."""

from __future__ import annotations

import itertools
import os
from contextlib import closing

import numpy as np

from ggs.bio.alphabet import DNA
from ggs.bio.io.formats import label_of, open_text
from ggs.bio.motifs.motif_files import MotifFile, from_counts, parse_motifs
from ggs.bio.motifs.scanning import KnownMotifs

TAXA = ("vertebrates", "plants", "insects", "fungi", "nematodes", "urochordates", "all")

# The latest version of each curated matrix. pyjaspar's own call takes a second for these.
_MATRICES = """
    SELECT id, base_id || '.' || version, name FROM matrix AS m
    WHERE collection = 'CORE'
      AND (base_id, version) IN (SELECT base_id, max(version) FROM matrix GROUP BY base_id)
      AND id IN (SELECT id FROM matrix_annotation WHERE tag = 'tax_group' AND ? IN (val, 'all'))
    ORDER BY base_id
"""
_COUNTS = "SELECT val FROM matrix_data WHERE id = ? ORDER BY row, col"


def read_motifs(source: str | os.PathLike[str]) -> KnownMotifs:
    """Read motifs, to scan for or to name others by.

    Parameters
    ----------
    source
        A MEME file (minimal, or the text output of MEME or STREME) or a JASPAR file, compressed
        or not. Or ``"jaspar"`` for the vertebrates of JASPAR CORE, which the extra ``jaspar``
        installs; ``"jaspar:plants"``, ``insects``, ``fungi``, ``nematodes``, ``urochordates``
        and ``all`` choose other groups.

    Returns
    -------
    KnownMotifs
        A list of `KnownMotif`.
    """
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"motifs must be a path or 'jaspar', not {source!r:.60}")
    name, _, taxon = os.fspath(source).lower().partition(":")
    if isinstance(source, str) and name == "jaspar":
        found, label = _jaspar(taxon or TAXA[0])
    else:
        with open_text(source) as text:
            found, label = parse_motifs(text), label_of(source)
    return KnownMotifs(found.motifs, found.alphabet, found.frequencies, found.both_strands, label)


def _jaspar(taxon: str) -> tuple[MotifFile, str]:
    if taxon not in TAXA:
        raise ValueError(f"JASPAR's groups are {', '.join(TAXA)}; not {taxon!r}")
    try:
        from pyjaspar import jaspardb
    except ImportError:
        raise ValueError(
            "JASPAR is not installed: pip install 'ggs-mcmc[jaspar]', or name a MEME or JASPAR file"
        ) from None
    jaspar, motifs = jaspardb(), []
    with closing(jaspar.conn) as tables:
        for key, id, name in tables.execute(_MATRICES, [taxon]).fetchall():
            counts = np.fromiter(itertools.chain(*tables.execute(_COUNTS, [key])), float)
            motifs.append(from_counts(id, name, counts.reshape(4, -1).T, DNA))
    label = f"JASPAR {jaspar.release.removeprefix('JASPAR')} CORE, {taxon}"
    return MotifFile(motifs, np.full(4, 0.25), DNA, True), label
