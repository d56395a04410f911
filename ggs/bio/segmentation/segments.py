"""A segmented record's data, which its files and its report are made from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.segmentation.model import Gaps, Model
from ggs.results.trace import Trace


class Segment(NamedTuple):
    """A stretch of a record, 0-based and half-open.

    Attributes
    ----------
    composition : ndarray
        The share of its letters in each of `Segmentation.labels`. Ambiguous ones are not counted.
    """

    start: int
    end: int
    composition: NDArray[np.float64]


class Profile(NamedTuple):
    """The posterior in runs over which it hardly varies. They leave out ambiguous positions.

    Attributes
    ----------
    starts, ends : ndarray
        Of each run.
    probability : ndarray
        Its mean probability of a change-point, for each position.
    composition : ndarray
        (run, class): its posterior mean composition.
    """

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    probability: NDArray[np.float64]
    composition: NDArray[np.float32]


@dataclass(eq=False, repr=False)
class SegmentedRecord:
    """The attributes of a `Segmentation`, which describes them."""

    name: str
    labels: tuple[str, ...]
    segments: list[Segment]
    rate: float
    profile: Profile
    trace: Trace
    converged: bool
    source: str
    _model: Model
    _gaps: Gaps
    _by_letter: NDArray[np.float32]  # `probability` without the ambiguous positions

    @property
    def length(self) -> int:
        """The record's length, with its ambiguous positions."""
        return self._gaps.length

    @cached_property
    def probability(self) -> NDArray[np.float64]:
        """``[i]`` is the posterior probability that a new segment starts at ``i``; ``[0]`` is 0."""
        probability = np.zeros(self.length)
        probability[self._gaps.known()] = self._by_letter
        return probability

    @property
    def count(self) -> NDArray[Any]:
        """(chain, draw): the number of change-points."""
        return self.trace["count"]

    @cached_property
    def composition(self) -> NDArray[np.float32]:
        """(position, class): the posterior mean composition, and NaN at ambiguous positions."""
        profile = self.profile
        edges = np.r_[0, np.column_stack([profile.starts, profile.ends]).ravel()]
        rows = np.full((len(edges), len(self.labels)), np.nan, np.float32)
        rows[1::2] = profile.composition
        return np.repeat(rows, np.diff(edges, append=self.length), axis=0)


def describe(segment: Segment, labels: tuple[str, ...]) -> str:
    """Its composition, such as ``GC=0.512``. Of two classes, the first goes without saying."""
    shares = list(zip(labels, segment.composition.tolist(), strict=True))
    return ",".join(f"{label}={share:.3f}" for label, share in shares[len(shares) == 2 :])
