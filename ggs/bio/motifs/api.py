"""`find_motifs`: its arguments, and the reading of its input."""

from __future__ import annotations

import numbers
from typing import Unpack

import numpy as np

from ggs.bio.alphabet import Alphabet
from ggs.bio.motifs.discovery import Settings, discover
from ggs.bio.motifs.kernel import SiteModel, check_rules, check_widths, load
from ggs.bio.motifs.result import Motifs
from ggs.bio.sequences import Source
from ggs.run.options import Options, RunOptions, whole_number

MAX_MOTIFS = 100


def find_motifs(
    sequences: Source,
    *,
    n_motifs: int = 3,
    max_evalue: float | None = 0.05,
    model: SiteModel = "zoops",
    both_strands: bool | None = None,
    width: int | tuple[int, int] = (6, 30),
    control: Source | None = None,
    alphabet: Alphabet | str | None = None,
    mask_lowercase: bool = False,
    **options: Unpack[RunOptions],
) -> Motifs:
    """Find the motifs that sequences share, by Gibbs sampling.

    Parameters
    ----------
    sequences
        A path, strings, a mapping from names to sequences, or Biopython records.
    n_motifs
        The most motifs to find.
    max_evalue
        Motifs with a greater E-value are not reported. None or ``inf`` reports them all.
    model
        One site a sequence (``oops``), zero or one (``zoops``), or any number (``anr``).
    both_strands
        Whether sites may lie on the reverse strand. By default true for DNA and false for RNA.
        Proteins have one strand.
    width
        The motifs' width, or the least and the greatest.
    control
        Sequences in which a motif must be rarer than in ``sequences``.
    alphabet
        "dna", "rna" or "protein". By default it is detected.
    mask_lowercase
        Whether to treat lower-case letters as ambiguous.
    **options
        See `RunOptions`. ``rng``, ``workers`` and ``executor`` govern all the work, and the others
        the chains that give each motif's matrix and sites.

    Returns
    -------
    Motifs
        A list, the most prominent first, and empty if nothing is.
    """
    n_motifs = whole_number("n_motifs", n_motifs, most=MAX_MOTIFS)
    if max_evalue is not None and not (isinstance(max_evalue, numbers.Real) and max_evalue > 0):
        raise ValueError(f"max_evalue must be a positive number or None, not {max_evalue!r}")
    threshold = np.inf if max_evalue is None else float(np.log(max_evalue))
    least, most = check_widths(width)
    Options.of(options)  # refuse a bad option before the input is read
    read, text = load(sequences, alphabet, mask_lowercase)
    both = check_rules(read.alphabet, model, both_strands)
    room = text.has_room(least)
    if room.sum() < 2 and text.lengths[room].sum() < 10 * least:
        raise ValueError(
            f"{read.source}: too few sequences to search, as {room.sum()} of {len(text):,} "
            f"{'has' if room.sum() == 1 else 'have'} {least} unambiguous letters in a row"
        )
    if room.sum() == 1 and model == "zoops":
        model = "anr"  # in a single sequence a motif can only be something that recurs
    against = None if control is None else load(control, read.alphabet, mask_lowercase)[1]
    settings = Settings(n_motifs, threshold, model, both, least, most)
    return Motifs(*discover(read, text, against, settings, options))
