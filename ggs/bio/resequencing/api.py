"""`resequence`: from a reference and a spectrum to a sequence with its confidence."""

from __future__ import annotations

from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ggs.bio.alphabet import DNA, Codes
from ggs.bio.io.kmer_files import SpectrumSource, read_spectrum
from ggs.bio.resequencing import align
from ggs.bio.resequencing.gaps import survival
from ggs.bio.resequencing.graph import graph_of
from ggs.bio.resequencing.initial_path import is_reversed
from ggs.bio.resequencing.kernel import Resequencer
from ggs.bio.resequencing.model import SubstitutionModel
from ggs.bio.resequencing.reference import read_reference
from ggs.bio.resequencing.result import Resequenced
from ggs.bio.resequencing.state import SequenceState
from ggs.bio.resequencing.unaligned import undecided
from ggs.bio.sequences import Source
from ggs.run.options import Options, RunOptions, whole_number
from ggs.run.runner import run


def resequence(
    reference: Source,
    spectrum: SpectrumSource,
    *,
    start: Literal["guided", "random"] = "guided",
    alpha: float = 0.001,
    matrix: ArrayLike | None = None,
    moves: int = 1,
    **options: Unpack[RunOptions],
) -> Resequenced:
    """Recover a sequence from its k-mers and a related reference.

    Parameters
    ----------
    reference
        One DNA sequence, on either strand: a path, a string or a Biopython record. It may hold N.
    spectrum
        The result of `ggs.spectrum`, or anything that `ggs.read_spectrum` takes.
    start
        "guided" starts each chain near the reference and samples in windows. "random" is the
        paper's method, a uniform start and whole neighborhoods, and often gets stuck.
    alpha
        The Dirichlet parameter of each row of the substitution matrix, which is integrated out.
    matrix
        A known substitution matrix M instead: ``matrix[i][j]`` is the probability that the
        reference's letter i became j, in the order A, C, G, T.
    moves
        2 widens each neighborhood to two successive moves.
    **options
        See `RunOptions`.

    Raises
    ------
    ValueError
        If no one sequence can have the spectrum, or the reference is unrelated to it.
    ConvergenceError
        If chains from random starts never agree.
    """
    if start not in ("guided", "random"):
        raise ValueError(f"start must be 'guided' or 'random', not {start!r}")
    hops = whole_number("moves", moves, 1, 2)
    checked = Options.of(options)
    known = read_reference(reference)
    kmers = read_spectrum(spectrum)
    model, graph = SubstitutionModel(kmers.k, alpha, matrix), graph_of(kmers)
    facing, strand = known.codes, "+"
    if is_reversed(graph, facing):
        facing, strand = DNA.reverse_complement(facing), "-"
        if matrix is not None:
            model = SubstitutionModel(kmers.k, alpha, np.flip(matrix))
    kernel = Resequencer(graph, facing, model, start == "guided", hops)
    trace = run(kernel, None, options)
    if kernel.guided:  # chains in different modes are no error, but have not converged
        trace.verdicts = {"mixing": list(trace.unmixed(checked.trusted_ess))}
    modes = [kernel.mode(state) for state in trace.states]
    best = max(range(len(modes)), key=lambda chain: modes[chain][1])
    letters, blocks = modes[best][0], trace.states[best].blocks
    confidence = sum(_agreement(state, letters, blocks) for state in trace.states) / len(modes)
    confidence *= survival(graph, letters, facing, blocks)
    ceiling = np.where(undecided(letters, blocks, graph.k, graph.canonical), 0.5, 1)
    return Resequenced(
        known.alphabet.decode(letters),
        np.clip(confidence, 0, ceiling),
        strand,
        trace,
        _reference=known,
        _blocks=blocks,
    )


def _agreement(state: SequenceState, letters: Codes, blocks: align.Blocks) -> NDArray[np.float64]:
    """How often a chain has each letter of a sequence, at the same place on the reference."""
    if state.length == len(letters) and np.array_equal(blocks, state.blocks):
        return state.frequency(np.arange(len(letters)), letters)
    ours, theirs = _addresses(blocks, len(letters)), _addresses(state.blocks, state.length)
    positions = np.minimum(theirs.searchsorted(ours), len(theirs) - 1)
    # A base after which the chain has more letters does not count as agreed either.
    same = theirs[positions] == ours
    same[:-1] &= (np.diff(positions) == 1) | ~same[1:]
    return np.where(same, state.frequency(positions, letters), 0)


def _addresses(blocks: align.Blocks, length: int) -> NDArray[np.int64]:
    """Each letter's last aligned position of the reference, and how far past that it is."""
    places, index = align.places_of(blocks, length), np.arange(length)
    anchor = np.maximum.accumulate(np.where(places >= 0, index, -1))
    return np.asarray(np.maximum.accumulate(places).astype(np.int64) * 2**32 + index - anchor)
