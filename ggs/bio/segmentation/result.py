"""What `ggs.segment` returns."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.segmentation import output, report
from ggs.bio.segmentation.model import Model
from ggs.results.plots import subplots
from ggs.results.trace import Trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
class Segmentation:
    """The posterior over one record's change-points.

    Attributes
    ----------
    name : str
        The record's name.
    labels : tuple of str
        The classes of letters, in the order of every composition: ``("AT", "GC")``, or the letters.
    probability : ndarray
        ``[i]`` is the posterior probability that a new segment starts at ``i``; ``[0]`` is 0.
    segments : list of Segment
        One representative segmentation. It covers the record, unless that has no letters at all.
    rate : float
        The probability of a change-point at a position: as given, or its posterior mean.
    profile : Profile
        `probability` and `composition` in compact form.
    trace : Trace
        The count and the log density of each draw, with their diagnostics.
    converged : bool
        Whether the count and the positions have converged. Only ``draws=`` can leave it false.
    source : str
        The name of the file that the record came from, for the report's title.
    """

    name: str
    labels: tuple[str, ...]
    probability: NDArray[np.float64]
    segments: list[Segment]
    rate: float
    profile: Profile
    trace: Trace
    converged: bool
    source: str
    _model: Model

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
        return np.repeat(rows, np.diff(edges, append=len(self.probability)), axis=0)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the tracks and the report of ``ggs segment``, all or none, into a folder."""
        output.write([self], folder)

    def plot(self) -> Figure:
        """The composition along the record, above the change-points expected in each bin."""
        if not self.segments:
            raise ValueError(f"{self.name} has no letters, so there is nothing to plot")
        composition, changes, unit = report.along(self)
        figure, axes = subplots(2, 1, (9, 5), sharex=True, height_ratios=[3, 2])
        above, below = axes[:, 0]
        for line, _ in composition.curves:
            style = "steps-post" if line.steps else "default"
            above.plot(line.x, line.y, f"tab:{line.color}", label=line.label, ds=style, lw=1)
        above.set_title(self.name, parse_math=False)
        above.set_ylabel(composition.y_label)
        above.legend(frameon=False)
        ((bins, _),) = changes.curves
        below.fill_between(bins.x, bins.y, step="post", color="tab:blue")
        below.set(xlabel="position", xlim=composition.x.limits, ylim=changes.y.limits)
        below.set_ylabel(f"change-points in\neach {unit}")
        return figure

    def __repr__(self) -> str:
        return (
            f"<Segmentation of {self.name}: {len(self.probability):,} positions, "
            f"{self.count.mean():,.1f} ± {self.count.std():,.1f} change-points, "
            f"{len(self.segments):,} representative segment{'s' * (len(self.segments) != 1)}>"
        )


class Segmentations(dict[str, Segmentation]):
    """The results for several records, by name."""

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the tracks and the report of ``ggs segment``, all or none, into a folder."""
        output.write(self.values(), folder)
