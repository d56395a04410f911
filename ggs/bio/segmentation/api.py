"""`segment`: from sequences to their posteriors."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.segmentation.guide import Guide
from ggs.bio.segmentation.kernel import SegmentationKernel, cell_means
from ggs.bio.segmentation.model import Gaps, Model, Rate, classes
from ggs.bio.segmentation.representative import representative
from ggs.bio.segmentation.result import Profile, Segment, Segmentation, Segmentations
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
    alphabet: str | None = None,
    mask_lowercase: bool = False,
    **options: Unpack[RunOptions],
) -> Any:
    """Sample the posterior over the places where a sequence's composition changes.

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
    alphabet
        "dna", "rna", "protein", or the letters of another alphabet. By default it is detected.
    mask_lowercase
        Whether lower-case letters count as ambiguous.
    **options
        See `RunOptions`. ``ess`` also sets how closely the chains must agree on the positions.

    Returns
    -------
    Segmentation or dict of str to Segmentation
        The result for one record, or for several a result by name. Either has ``write(folder)``.
    """
    sequences = read_sequences(sequence, alphabet, mask_lowercase=mask_lowercase)
    results = list(segment_each(sequences, by, rate, alpha, **options))
    return results[0] if len(results) == 1 else Segmentations({one.name: one for one in results})


def segment_each(
    sequences: Sequences,
    by: By = None,
    rate: Rate = None,
    alpha: float = 1.0,
    **options: Unpack[RunOptions],
) -> Iterator[Segmentation]:
    """`segment`, yielding each record's result in turn, so that few are in memory at once."""
    if by not in (None, "gc", "letters"):
        raise ValueError(f"by must be 'gc' or 'letters', not {by!r}")
    model = Model.of(rate, alpha)
    trusted_ess = Options.of(options).trusted_ess
    labels, class_of = classes(sequences.alphabet, by)
    _check_lengths(sequences)
    waiting: deque[_Record] = deque()

    def jobs() -> Iterator[Job]:
        for name, codes in zip(sequences.names, sequences, strict=True):
            waiting.append(_Record(name, codes, labels, class_of, model))
            yield Job(waiting[-1].kernel, name=name)

    for trace in run_each(jobs(), options):
        yield waiting.popleft().result(trace, trusted_ess, Path(sequences.source).name)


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
        self, name: str, codes: Codes, labels: tuple[str, ...], class_of: Codes, model: Model
    ) -> None:
        self.name, self.labels, self.model = name, labels, model
        self.gaps = Gaps(codes < len(class_of))
        table = class_of.tobytes().ljust(256)
        ambiguous = bytes([len(class_of)])
        letters = np.frombuffer(codes.tobytes().translate(table, ambiguous), np.uint8)
        try:
            self.guide = Guide.of(letters, len(labels), model)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        self.kernel = SegmentationKernel(letters, len(labels), model, self.guide, name)

    def result(self, trace: Trace, ess: float, source: str) -> Segmentation:
        masses, composition = cell_means(trace.states)
        count, n = float(masses.sum()), len(self.guide.probability)
        segments = self._segments(masses, self.model.log_odds(count, n)) if n else []

        by_letter = self.guide.spread(masses)
        edges = np.sort(np.r_[self.guide.edges, self.gaps.after], kind="stable")
        edges = edges[np.diff(edges, prepend=-1) > 0]  # far quicker than np.unique
        starts, widths = self.gaps.position(edges[:-1]), np.diff(edges)
        profile = Profile(
            starts,
            starts + widths,
            np.add.reduceat(by_letter, edges[:-1]) / widths,
            composition[np.searchsorted(self.guide.edges, edges[:-1], "right") - 1],
        )
        probability = np.zeros(len(self.gaps.known))
        probability[self.gaps.known] = by_letter

        converged = trace.converged and self.kernel.position_excess(trace.states, ess) <= 1
        # A copy has no hold on the kernel, so thousands of results take little memory.
        trace = copy.copy(trace)
        trace.states = []
        rate = self.model.mean_rate(count, n)
        return Segmentation(
            self.name, self.labels, probability, segments, rate, profile, trace, converged,
            source, self.model,
        )  # fmt: skip

    def _segments(self, masses: NDArray[np.float64], log_odds: float) -> list[Segment]:
        edges = representative(self.kernel.letters, self.guide.edges, masses, log_odds)
        shares = self.kernel.letters.counts(edges) / np.diff(edges)[:, None]
        bounds = [0, *self.gaps.position(edges[1:]).tolist()]
        return list(map(Segment, bounds, bounds[1:], shares))
