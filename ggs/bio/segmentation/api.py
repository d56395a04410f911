"""`segment`: from sequences to their posteriors."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from ggs.bio.alphabet import Codes
from ggs.bio.segmentation.kernel import SegmentationKernel
from ggs.bio.segmentation.model import Gaps, Model, Rate, classes
from ggs.bio.segmentation.posterior import Posterior, Solver
from ggs.bio.segmentation.recursion import Recursion
from ggs.bio.segmentation.representative import representative
from ggs.bio.segmentation.result import Segmentation, Segmentations
from ggs.bio.segmentation.segments import Profile, Segment
from ggs.bio.sequences import Sequences, Source, read_sequences
from ggs.results.trace import Trace
from ggs.run.options import Options, RunOptions
from ggs.run.runner import Job, run_each

By = Literal["gc", "letters"] | None


def segment(
    sequence: Source,
    by: By = None,
    rate: Rate = None,
    alpha: float = 1.0,
    *,
    min_length: int = 1,
    alphabet: str | None = None,
    mask_lowercase: bool = False,
    **options: Unpack[RunOptions],
) -> Any:
    """The posterior over the places where a sequence's composition changes.

    Parameters
    ----------
    sequence
        A path, one or more strings, a mapping from names to sequences, or Biopython records. A
        track may be an array of booleans or digits, with NaN, None or a mask where it is missing.
    by
        ``"gc"`` for GC content, the default for DNA and RNA; ``"letters"`` for the frequencies of
        all letters, the default for other alphabets.
    rate
        The prior probability of a change-point at each position. By default each record's is
        learned, under a Beta(1, 1000) prior; a pair ``(a, b)`` gives another Beta prior.
    alpha
        The parameter of the symmetric Dirichlet prior on each segment's composition.
    min_length
        The fewest letters in a segment, which sets the scale of what is found. A shorter record
        is one segment.
    alphabet
        "dna", "rna", "protein", or the letters of another alphabet. By default it is detected.
    mask_lowercase
        Whether lower-case letters count as ambiguous.
    **options
        See `RunOptions`. They concern the draws of the count; the rest of the result needs none.

    Returns
    -------
    Segmentation or dict of str to Segmentation
        The result for one record, or for several a result by name. Either has ``write(folder)``.
    """
    sequences = read_sequences(sequence, alphabet, mask_lowercase=mask_lowercase)
    results = list(segment_each(sequences, by, rate, alpha, min_length, **options))
    return results[0] if len(results) == 1 else Segmentations({one.name: one for one in results})


def segment_each(
    sequences: Sequences,
    by: By = None,
    rate: Rate = None,
    alpha: float = 1.0,
    min_length: int = 1,
    **options: Unpack[RunOptions],
) -> Iterator[Segmentation]:
    """`segment`, yielding each record's result in turn, so that few are in memory at once."""
    if by not in (None, "gc", "letters"):
        raise ValueError(f"by must be 'gc' or 'letters', not {by!r}")
    model = Model.of(rate, alpha, min_length)
    checked = Options.of(options)
    labels, class_of = classes(sequences.alphabet, by)
    _check_lengths(sequences)
    waiting: deque[_Record] = deque()

    def jobs() -> Iterator[Job]:
        for name, codes in zip(sequences.names, sequences, strict=True):
            waiting.append(_Record(name, codes, class_of, model, checked))
            yield Job(waiting[-1].kernel, name=name)

    for trace in run_each(jobs(), options):
        yield waiting.popleft().result(trace, labels, Path(sequences.source).name)


def _check_lengths(sequences: Sequences) -> None:
    if sequences.lengths.max() == 1 and len(sequences) > 1:
        raise ValueError(
            f"{sequences.source}: every record is a single letter. If they are one track, join "
            "them, or put a FASTA header such as '>chr1' above them"
        )
    if sequences.codes.min() == sequences.alphabet.size:
        raise ValueError(f"{sequences.source}: every position is ambiguous or masked")


class _Record:
    """One record, from its kernel to its result."""

    def __init__(
        self, name: str, codes: Codes, class_of: Codes, model: Model, options: Options
    ) -> None:
        self.name, self.model = name, model
        self.gaps = Gaps(codes < len(class_of))
        table = class_of.tobytes().ljust(256)
        ambiguous = bytes([len(class_of)])
        letters = np.frombuffer(codes.tobytes().translate(table, ambiguous), np.uint8)
        self.recursion = Recursion(letters, int(class_of.max()) + 1, model.alpha, model.min_length)
        self.kernel = SegmentationKernel(Solver(self.recursion, model, name, options), options)

    def result(self, trace: Trace, labels: tuple[str, ...], source: str) -> Segmentation:
        # A run that was stored in format 1 has draws but no posterior.
        posterior = trace.tuning or self.kernel.draw_candidates([], 0)
        assert isinstance(posterior, Posterior)
        count, n = float(posterior.masses.sum()), len(posterior.probability)
        converged = trace.converged
        # A copy has no hold on the kernel, so thousands of results take little memory.
        trace = copy.copy(trace)
        trace.states, trace.tuning = [], None
        return Segmentation(
            name=self.name,
            labels=labels,
            segments=self._segments(posterior, self.model.log_odds(count, n)) if n else [],
            rate=self.model.mean_rate(count, n),
            profile=self._profile(posterior),
            trace=trace,
            converged=converged,
            source=source,
            _model=self.model,
            _gaps=self.gaps,
            _by_letter=posterior.probability,
        )

    def _profile(self, posterior: Posterior) -> Profile:
        """The posterior's runs in the record's coordinates, cut at its ambiguous positions."""
        edges = np.sort(np.r_[posterior.edges, self.gaps.after.astype(np.int32)], kind="stable")
        edges = edges[np.diff(edges, prepend=np.int32(-1)) > 0]  # far quicker than np.unique
        starts, widths = self.gaps.position(edges[:-1]), np.diff(edges)
        return Profile(
            starts,
            starts + widths,
            np.add.reduceat(posterior.probability, edges[:-1]) / widths,
            posterior.composition[np.searchsorted(posterior.edges, edges[:-1], "right") - 1],
        )

    def _segments(self, posterior: Posterior, log_odds: float) -> list[Segment]:
        letters = self.recursion.letters
        edges = representative(letters, posterior, log_odds, self.recursion.shortest)
        shares = letters.counts(edges) / np.diff(edges)[:, None]
        bounds = [0, *self.gaps.position(edges[1:]).tolist()]
        return list(map(Segment, bounds, bounds[1:], shares))
