"""What `ggs.segment` returns."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ggs.bio.segmentation import figures, output
from ggs.bio.segmentation.segments import SegmentedRecord
from ggs.results.plots import subplots

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Segmentation(SegmentedRecord):
    """The posterior over one record's change-points.

    Attributes
    ----------
    name : str
        The record's name.
    labels : tuple of str
        The classes of letters, in the order of every composition: ``("AT", "GC")``, or the letters.
    probability : ndarray
        ``[i]`` is the posterior probability that a new segment starts at ``i``; ``[0]`` is 0.
    composition : ndarray
        (position, class): the posterior mean composition, and NaN at ambiguous positions.
    count : ndarray
        (chain, draw): the number of change-points.
    segments : list of Segment
        One representative segmentation. It covers the record, unless that has no letters at all.
    rate : float
        The probability of a change-point at a position: as given, or its posterior mean.
    profile : Profile
        `probability` and `composition` in compact form.
    trace : Trace
        The count and the log density of each draw, with their diagnostics.
    converged : bool
        Whether there are enough draws of the count. Only ``draws=`` can leave it false.
    source : str
        The name of the file that the record came from, for the report's title.
    """

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the tracks and the report of ``ggs segment``, all or none, into a folder."""
        output.write([self], folder)

    def plot(self) -> Figure:
        """The composition along the record, above the change-points expected in each bin."""
        if not self.segments:
            raise ValueError(f"{self.name} has no letters, so there is nothing to plot")
        composition, changes, unit = figures.along(self, 0, self.length)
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
            f"<Segmentation of {self.name}: {self.length:,} positions, "
            f"{self.count.mean():,.1f} ± {self.count.std():,.1f} change-points, "
            f"{len(self.segments):,} representative segment{'s' * (len(self.segments) != 1)}>"
        )


class Segmentations(dict[str, Segmentation]):
    """The results for several records, by name."""

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the tracks and the report of ``ggs segment``, all or none, into a folder."""
        output.write(self.values(), folder)
