"""Label switching: swaps of coordinates that leave the density as it is, and the fits they copy."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous import mixture
from ggs.continuous.domain import Evaluator
from ggs.continuous.mixture import Fit

Permutations = NDArray[np.intp]  # a row each

#: Six parts that can swap make 720 modes, and seven make 5,040.
MAX_MODES = 1500
_MAX_PARAMETERS = 8  # of one part
_MAX_GAP = 6  # other parameters that may lie between two parts, or between two of one part
_MAX_SWAPS = 2000  # which is all of them in 30 dimensions
_ROUNDING = 1e-6  # of a log density that is summed in another order, in single precision
_MOST_ROUNDING = 0.1  # a greater change is real, whatever constant the log density has
_TRIED_DRAWS = 3  # of a fit, most of which a copy must put outside all other copies


@functools.cache
def swaps(size: int) -> Permutations:
    """The ways to swap two neighbouring parts of a model, fewest coordinates first.

    The parts' parameters may lie as (a1, b1, a2, b2) or as (a1, a2, b1, b2).
    """
    rows = list(itertools.islice(_swaps(size), max(_MAX_SWAPS, size)))
    return np.array(rows, np.intp).reshape(-1, size)


def _swaps(size: int) -> Iterator[Permutations]:
    for count in range(1, _MAX_PARAMETERS + 1):
        gaps = range(_MAX_GAP + 1 if count > 1 else 1)
        layouts = [(1, count + gap) for gap in gaps] + [(1 + gap, 1) for gap in gaps[1:]]
        for stride, offset in layouts:
            for start in range(size - offset - stride * (count - 1)):
                row, part = np.arange(size), start + stride * np.arange(count)
                row[part], row[part + offset] = part + offset, part
                yield row


class Symmetries:
    """The swaps that no fit has yet shown to change the density.

    Attributes
    ----------
    complete : bool
        False if a fit had more than `MAX_MODES` copies.
    """

    def __init__(self, density: Evaluator, sought: bool) -> None:
        self._density, self.complete = density, True
        domain = density.domain
        rows = swaps(len(domain.lower))[: None if sought else 0]
        sides = np.column_stack([domain.lower, domain.upper, domain.periodic])
        kinds = np.unique(sides, axis=0, return_inverse=True)[1].ravel()
        self._swaps = rows[(kinds[rows] == kinds).all(axis=1)]
        self._copies: dict[int, tuple[Fit, list[Fit]]] = {}  # holding the fit keeps its id its own

    def copies(self, fit: Fit) -> list[Fit]:
        """The fit under each other labelling that takes it away from itself."""
        if not len(self._swaps):
            return []
        if id(fit) not in self._copies:
            self._test(fit.draws[-1])
            self._copies[id(fit)] = fit, [permuted(fit, row) for row in self._orbit(fit)[1:]]
        return self._copies[id(fit)][1]

    def _test(self, x: Vector) -> None:
        """Keep the swaps that hold at a point, less those that follow from earlier ones."""
        values = self._density(np.vstack([x, x[self._swaps]]))
        orbits, kept = np.arange(len(x)), []
        rounding = min(_ROUNDING * (1 + abs(values[0])), _MOST_ROUNDING)
        for i in np.flatnonzero(np.abs(values[1:] - values[0]) <= rounding):
            if (moved := np.flatnonzero(orbits != orbits[row := self._swaps[i]])).size:
                kept.append(i)
                for j in moved:
                    orbits[orbits == orbits[row[j]]] = orbits[j]
        self._swaps = self._swaps[kept]

    def _orbit(self, fit: Fit) -> list[Permutations]:
        """One permutation for each copy, by a breadth-first search from the identity."""
        own = mixture.proposal(self._density.domain, [fit])
        draws, size = np.ascontiguousarray(fit.draws[-_TRIED_DRAWS:]), fit.draws.shape[1]
        least = own.at(draws)[0].min() - mixture.depth_of_draws(size)
        found, inverses = [np.arange(size)], np.arange(size)[None]
        seen = {found[0].tobytes()}
        for row in (earlier[swap] for earlier in found for swap in self._swaps):
            if row.tobytes() in seen:
                continue
            seen.add(row.tobytes())
            # The draws of this copy, as each earlier copy sees them.
            points = draws.take(row[inverses], axis=1)
            inside = own.at(points.reshape(-1, size))[0].reshape(len(draws), -1) > least
            if inside.any(axis=1).mean() < 0.5:
                found.append(row)
                inverses = np.vstack([inverses, np.argsort(row)])
            if len(found) > MAX_MODES:
                self.complete = False
                break
        return found


def permuted(fit: Fit, row: Permutations) -> Fit:
    """The fit of ``x[row]``."""
    transform, peak = fit.transform, fit.peak
    if triangular := transform.triangular:
        triangular = replace(
            triangular,
            centre=triangular.centre[row],
            scales=triangular.scales[row],
            order=np.argsort(row)[triangular.order],
        )
    asinh = None if transform.asinh is None else transform.asinh.take(row, axis=1)
    students = [
        replace(
            one,
            centre=one.centre[row],
            directions=one.directions.take(row, axis=1),
            inverse=one.inverse[row],
        )
        for one in fit.students
    ]
    peak = replace(
        peak,
        point=peak.point[row],
        directions=peak.directions.take(row, axis=1),
        inverse=peak.inverse[row],
    )
    return replace(
        fit,
        transform=mixture.Transform(transform.shift[row], transform.kinds[row], triangular, asinh),
        students=students,
        peak=peak,
        draws=fit.draws.take(row, axis=1),
    )
