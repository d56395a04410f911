"""`resequence`: from a reference and k-mers to a sequence with its confidence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ggs.bio.alphabet import DNA, Codes
from ggs.bio.counting import kmers_in
from ggs.bio.io.kmer_files import SpectrumSource
from ggs.bio.kmers import Spectrum
from ggs.bio.resequencing import align
from ggs.bio.resequencing.confidence import consensus
from ggs.bio.resequencing.fitting import Fit
from ggs.bio.resequencing.graph import DeBruijnGraph, NoSingleSequenceError, graph_of
from ggs.bio.resequencing.initial_path import InitialPaths, is_closed, is_reversed
from ggs.bio.resequencing.kernel import Resequencer
from ggs.bio.resequencing.levels import solid_kmers
from ggs.bio.resequencing.misreads import unsupported
from ggs.bio.resequencing.model import DEFAULT_ALPHA, PAPER_ALPHA, Draft, SubstitutionModel
from ggs.bio.resequencing.reference import Reference, read_reference
from ggs.bio.resequencing.result import Resequenced, ResequencedRecords
from ggs.bio.resequencing.scaffold import Scaffold, scaffolds
from ggs.bio.sequences import Source
from ggs.errors import CheckpointError
from ggs.results.trace import Trace
from ggs.run.options import Options, RunOptions, whole_number
from ggs.run.runner import run

#: The default ``ess`` for noisy counts, whose likelihood is less precise than more draws would be.
NOISY_ESS = 100

# Counts with a common factor are depths if they make so many times the reference, and letters more.
_TOO_MANY, _SHORT = 1.5, 100
_REPEATS_ONLY = 0.1  # the most of a sequence that its repeated k-mers are taken to cover


def resequence(
    reference: Source,
    spectrum: SpectrumSource,
    *,
    k: int | None = None,
    start: Literal["guided", "random"] = "guided",
    alpha: float | None = None,
    matrix: ArrayLike | None = None,
    moves: int = 1,
    **options: Unpack[RunOptions],
) -> Any:
    """Recover a sample's sequence from its k-mers and a related reference.

    Parameters
    ----------
    reference
        DNA or RNA, in one record or several: a path, a string, a mapping from names or Biopython
        records. It may hold N.
    spectrum
        Files of reads, the result of `ggs.spectrum`, or anything that `ggs.read_spectrum` takes.
        The k-mers may have sequencing errors, uneven coverage and unrelated DNA among them.
    k
        The length of the k-mers to count in reads. Default 31; for FASTA it must be given.
    start
        "guided" starts each chain near the reference and samples in windows. "random" is the
        paper's method, a uniform start and whole neighborhoods. It needs the exact spectrum of
        one sequence, and often gets stuck.
    alpha
        The Dirichlet parameter of each row of the substitution matrix, which is integrated out.
        Default 1; the paper's is 0.001.
    matrix
        A known substitution matrix M instead: ``matrix[i][j]`` is the probability that the
        reference's letter i became j, in the order A, C, G, T.
    moves
        2 widens each neighborhood to two successive moves.
    **options
        See `RunOptions`.

    Returns
    -------
    Resequenced or dict of str to Resequenced
        A dict if the reference has several records. It has ``write`` and ``summary`` too.

    Raises
    ------
    ValueError
        If the reference is unrelated to the k-mers.
    ConvergenceError
        If chains from random starts never agree.
    """
    if start not in ("guided", "random"):
        raise ValueError(f"start must be 'guided' or 'random', not {start!r}")
    Options.of(options)
    SubstitutionModel(2, DEFAULT_ALPHA if alpha is None else alpha, matrix)  # before the long read
    sampler = _Sampler(
        alpha, matrix, start == "guided", whole_number("moves", moves, 1, 2), options
    )
    records, kmers = read_reference(reference), kmers_in(spectrum, k)
    try:
        if len(records) > 1:
            raise NoSingleSequenceError(f"the reference has {len(records):,} records")
        return _from_exact(records[0], kmers, sampler)
    except NoSingleSequenceError as error:
        if not sampler.guided:
            raise ValueError(
                f"start='random' needs exactly the {kmers.k}-mers of one sequence, but {error}"
            ) from None
    joined, bounds = _end_to_end([record.codes for record in records])
    solid = solid_kmers(kmers.folded(), joined, bounds)
    among = 2 * len(kmers)  # with which the reference could match by chance, on both strands
    no_singletons = kmers.counts.min() > 1 and np.median(kmers.counts) == 2
    del kmers  # mostly errors, and the largest thing in memory
    fit = _fitted(solid and Fit(*solid, joined, bounds, among), bool(no_singletons))
    results = _from_noisy(records, fit, sampler)
    return results[0] if len(results) == 1 else ResequencedRecords({r.name: r for r in results})


@dataclass
class _Sampler:
    """The user's choices for the chains."""

    alpha: float | None
    matrix: ArrayLike | None
    guided: bool
    hops: int
    options: RunOptions

    def run(
        self,
        graph: DeBruijnGraph,
        reference: Codes,
        drafts: Callable[[np.random.Generator], Draft],
        reverse: bool = False,
    ) -> tuple[Resequencer, Trace]:
        matrix = np.flip(self.matrix) if reverse and self.matrix is not None else self.matrix

        def under(alpha: float) -> tuple[Resequencer, Trace]:
            model = SubstitutionModel(graph.k, alpha, matrix)
            kernel = Resequencer(graph, reference, drafts, model, self.guided, self.hops)
            return kernel, run(kernel, None, self.options)

        try:
            kernel, trace = under(DEFAULT_ALPHA if self.alpha is None else self.alpha)
        except CheckpointError as error:
            if self.alpha is not None or "its model differs" not in str(error):
                raise
            kernel, trace = under(PAPER_ALPHA)  # the default in checkpoints of format 1
        if self.guided:  # chains in different modes are no error, but have not converged
            trace.verdicts = {"mixing": list(trace.unmixed(Options.of(self.options).trusted_ess))}
        return kernel, trace


def _from_exact(record: Reference, kmers: Spectrum, sampler: _Sampler) -> Resequenced:
    """The paper's case: the sequence has exactly the spectrum."""
    if (
        np.gcd.reduce(kmers.counts) > 1
        and kmers.counts.sum() > _TOO_MANY * len(record.codes) + _SHORT
    ):
        raise NoSingleSequenceError("their counts are depths, and not copies")
    graph, k = graph_of(kmers), kmers.k
    reverse = is_reversed(graph, record.codes)
    facing = DNA.reverse_complement(record.codes) if reverse else record.codes
    kernel, trace = sampler.run(graph, facing, InitialPaths(graph, facing).draft, reverse)
    found, confidence = consensus(kernel, trace, kmers.counted)
    # A circle's path ends with its first k - 1 letters again, which then face no reference.
    circular = is_closed(found.letters, k) and 2 * np.count_nonzero(found.places[1 - k :] < 0) >= k
    length = len(found.letters) - (k - 1) * circular
    return _result(record, found, confidence[:length], 0, 0, trace, bool(circular), reverse)


def _fitted(fit: Fit | None, no_singletons: bool) -> Fit:
    """Run the search, and say why if it finds next to nothing."""
    if fit:
        fit.run()
    share = np.count_nonzero(fit.walk[0] >= 0) / np.diff(fit.bounds).max() if fit else 0
    if share < _REPEATS_ONLY and no_singletons:
        raise ValueError(
            "these k-mers cover next to none of the reference. No k-mer has count 1: KMC drops "
            "those unless it is run with -ci1"
        )
    if not (fit and share):
        raise ValueError(
            "the reference is unrelated to the spectrum: they share no more k-mers than chance "
            "gives. If it is related, try another k"
        )
    return fit


def _from_noisy(records: list[Reference], fit: Fit, sampler: _Sampler) -> list[Resequenced]:
    """Counts with a likelihood. All records are sampled as one sequence, as they share repeats."""
    parts = scaffolds(fit)
    del fit.router, fit.coverage, fit.walk, fit.matches  # half of the memory
    letters, bounds = _end_to_end([part.letters for part in parts])
    letters = np.pad(letters, (0, fit.graph.k), constant_values=4)  # a sequence holds a k-mer
    blocks = [
        _aligned(part, record) + np.array([x, r, 0])
        for part, record, x, r in zip(parts, records, bounds, fit.bounds, strict=False)
    ]
    draft = Draft(fit.graph, fit.reference[: fit.bounds[-1]], letters, np.concatenate(blocks))
    if sampler.options.get("ess") is None and sampler.options.get("draws") is None:
        sampler.options["ess"] = NOISY_ESS
    kernel, trace = sampler.run(fit.graph, draft.reference, lambda rng: draft)
    found, confidence = consensus(kernel, trace, fit.exact_counts, draft)
    supported = 1 - unsupported(fit, found)
    results = []
    for part, record, x, r in zip(parts, records, bounds, fit.bounds, strict=False):
        own = slice(x, x + len(part.letters))
        confidence[own] *= np.minimum(part.confidence, supported[own])
        results.append(_result(record, found, confidence[own], x, r, trace, part.circular))
    return results


def _aligned(part: Scaffold, record: Reference) -> align.Blocks:
    if (part.letters < 4).any():
        return align.Aligner(record.codes).align(part.letters)
    return np.array([[0, 0, len(part.letters)]])[: len(part.letters)]


def _end_to_end(records: list[Codes]) -> tuple[Codes, NDArray[np.int32]]:
    """The records, each followed by an N, and where each begins and the last N ends."""
    joined = np.concatenate(
        [part for record in records for part in (record, np.full(1, 4, np.uint8))]
    )
    return joined, np.cumsum([0, *(len(record) + 1 for record in records)], dtype=np.int32)


def _result(
    record: Reference,
    found: Draft,
    confidence: NDArray[np.float64],
    begin: int,
    origin: int,
    trace: Trace,
    circular: bool,
    reverse: bool = False,
) -> Resequenced:
    """One record's part, from ``begin`` in the draft and ``origin`` in the joined reference."""
    end = begin + len(confidence)
    blocks = found.blocks[slice(*found.blocks[:, 0].searchsorted([begin, end]))].copy()
    blocks[:, 2] = np.minimum(blocks[:, 2], end - blocks[:, 0])
    blocks[:, :2] -= [begin, origin]
    sequence, strand = record.alphabet.decode(found.letters[begin:end]), "-" if reverse else "+"
    return Resequenced(
        sequence, confidence, strand, trace, circular, _reference=record, _blocks=blocks
    )
