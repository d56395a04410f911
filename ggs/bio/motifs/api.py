"""`find_motifs`: its arguments, and the reading of its input."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ggs.bio.alphabet import DNA, Alphabet
from ggs.bio.motifs.discovery import Settings, discover
from ggs.bio.motifs.encoded import EncodedSequences
from ggs.bio.motifs.enrichment import Comparison
from ggs.bio.motifs.kernel import MAX_LETTERS, SiteModel, check_rules, check_widths, load
from ggs.bio.motifs.match import Comparer
from ggs.bio.motifs.motif import Motif, Survey
from ggs.bio.motifs.motif_files import read_motifs
from ggs.bio.motifs.output import as_known
from ggs.bio.motifs.peaks import PeakSequences, resolve_peaks
from ggs.bio.motifs.report import Provenance, describe
from ggs.bio.motifs.result import Motifs
from ggs.bio.motifs.scanning import KnownMotifs
from ggs.bio.sequences import Sequences, Source
from ggs.run.options import Options, RunOptions, whole_number

MAX_MOTIFS = 100
DEFAULT_SIZE = 100  # bases about a summit; nearly all of a factor's own sites lie within 50 of it
_LONGEST_PATH = 300  # a longer string in a call is taken for a sequence


def find_motifs(
    sequences: Source,
    *,
    n_motifs: int = 3,
    max_evalue: float | None = 0.05,
    model: SiteModel = "zoops",
    both_strands: bool | None = None,
    width: int | tuple[int, int] = (6, 30),
    control: Source | None = None,
    genome: str | os.PathLike[str] | None = None,
    size: int | None = DEFAULT_SIZE,
    database: str | os.PathLike[str] | KnownMotifs | None = None,
    alphabet: Alphabet | str | None = None,
    mask_lowercase: bool = False,
    **options: Unpack[RunOptions],
) -> Motifs:
    """Find the motifs that sequences share, by Gibbs sampling.

    Parameters
    ----------
    sequences
        A path, strings, a mapping from names to sequences, or Biopython records. With
        ``genome``, a BED, narrowPeak or broadPeak file.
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
        Sequences or peaks to tell ``sequences`` from. A motif must be rarer in them.
    genome
        The FASTA or 2bit file in which peaks lie.
    size
        The bases to take about each peak's summit or centre. None takes whole peaks.
    database
        Known motifs, by which to name those found: anything that `read_motifs` takes or returns.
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
    call = _spell_call(locals())
    n_motifs = whole_number("n_motifs", n_motifs, most=MAX_MOTIFS)
    if max_evalue is not None and not (isinstance(max_evalue, numbers.Real) and max_evalue > 0):
        raise ValueError(f"max_evalue must be a positive number or None, not {max_evalue!r}")
    threshold = np.inf if max_evalue is None else float(np.log(max_evalue))
    least, most = check_widths(width)
    Options.of(options)  # refuse a bad option before the input is read
    size = None if size is None else whole_number("size", size, least, MAX_LETTERS)
    if genome is None and size not in (None, DEFAULT_SIZE):
        raise ValueError("size= is for a peak file and its genome=; sequences are searched whole")
    known = database if isinstance(database, KnownMotifs | None) else read_motifs(database)
    sequences, control = resolve_peaks(
        [sequences, control], genome, size, alphabet, mask_lowercase, MAX_LETTERS
    )
    read, text = _load(sequences, alphabet, mask_lowercase)
    _check_database(known, read)
    both = check_rules(read.alphabet, model, both_strands)
    room = text.has_room(least)
    if room.sum() < 2 and text.lengths[room].sum() < 10 * least:
        raise ValueError(
            f"{read.source}: too few sequences to search, as {room.sum()} of {len(text):,} "
            f"{'has' if room.sum() == 1 else 'have'} {least} unambiguous letters in a row"
        )
    if room.sum() == 1 and model == "zoops":
        model = "anr"  # in a single sequence a motif can only be something that recurs
    try:
        other, against = (
            (None, None) if control is None else _load(control, read.alphabet, mask_lowercase)
        )
    except ValueError as error:  # the reader calls whatever is in memory "the sequences"
        raise ValueError(re.sub("^the sequences", "the control", str(error))) from None
    settings = Settings(n_motifs, threshold, model, both, least, most)
    found, survey = discover(read, text, against, settings, options)
    provenance = Provenance(
        call,
        None if other is None else describe(other),
        None if known is None else f"{known.source} ({len(known):,} motifs)",
    )
    return Motifs(_annotated(found, survey, text, against, known), survey, provenance)


def _load(
    source: Source, alphabet: Alphabet | str | None, mask_lowercase: bool
) -> tuple[Sequences, EncodedSequences]:
    """`load`, for peaks too, which were masked as they were cut and may serve as DNA or RNA."""
    if isinstance(source, PeakSequences) and (chosen := Alphabet.of(alphabet or DNA)).is_nucleic:
        return load(replace(source, alphabet=chosen), None, False)
    return load(source, alphabet, mask_lowercase)


def _check_database(known: KnownMotifs | None, read: Sequences) -> None:
    if known is None:
        return
    if not known:
        raise ValueError(f"{known.source}: it has no motifs to name others by")
    ours, theirs = read.alphabet, known.alphabet
    if ours != theirs and not (ours.is_nucleic and theirs.is_nucleic):
        raise ValueError(f"{known.source} has {theirs.name} motifs, but the input is {ours.name}")


def _annotated(
    motifs: list[Motif],
    survey: Survey,
    text: EncodedSequences,
    against: EncodedSequences | None,
    known: KnownMotifs | None,
) -> Iterator[Motif]:
    """Each motif with its enrichment and its matches."""
    if not motifs:
        return
    comparison = Comparison(text, against, survey.frequencies, survey.both_strands)
    comparer = None
    if known:
        # A database may hold either strand of a motif in DNA, even if the input has one strand.
        either = known.alphabet == DNA and (known.both_strands or survey.both_strands)
        either = either and survey.sequences.alphabet == DNA
        comparer = Comparer(known, survey.frequencies, either)
    for rank, motif in enumerate(motifs, 1):
        query = as_known(rank, motif)
        matches = comparer.matches(query) if comparer else []
        yield replace(motif, enrichment=comparison.enrichment(query), matches=matches)


def _spell_call(arguments: dict[str, Any]) -> str:
    """The call of `find_motifs`, without its defaults, and with data in memory as ``...``."""

    def spell(value: Any) -> str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(value, str):
            return repr(value) if len(value) <= _LONGEST_PATH else "..."
        parts = value if isinstance(value, tuple | list) and len(value) == 2 else [value]
        return str(value) if all(isinstance(p, numbers.Number | None) for p in parts) else "..."

    defaults = {name: spell(value) for name, value in (find_motifs.__kwdefaults__ or {}).items()}
    given = {name: arguments[name] for name in defaults} | arguments["options"]
    words = [f"{k}={spell(v)}" for k, v in given.items() if spell(v) != defaults.get(k)]
    return f"ggs.find_motifs({', '.join([spell(arguments['sequences']), *words])})"
