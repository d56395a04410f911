"""The one test for a density that cannot be sampled: improper, or holding a coordinate fast."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.domain import FAR, Domain, LogDensity
from ggs.continuous.mixture import Peak
from ggs.continuous.preconditioner import Preconditioner
from ggs.errors import DensityError, density_error, listing
from ggs.model._transforms import constrained
from ggs.model.undefined import HIGHEST_FLOOR

# The natural logs of the factors by which a walk goes out. A proper density fails one of the first.
_RUNGS = 2.5, 7, 18, 60, 450
_PRODUCT_RUNGS = 3  # beyond these, rounding leaves a ridge
_DENOMINATORS = 1, 2, 3, 4  # of the powers in a product
_FALL = 2.0  # in the mass for each unit of the logarithm, at which a walk ends
_THINNEST = 1e-12  # ridge, as width over length, that rounding can tell from an endless one
_ROUNDINGS = 32  # a coordinate whose sd is less cannot move
_ASIDE = 0.3  # conditional sds
_PART = 0.1  # of a direction, from which a coordinate is named


class Flaw(NamedTuple):
    """Why a density cannot be sampled."""

    message: str  # with {names} and {point}
    coordinates: NDArray[np.intp]
    held: bool = False  # whether it is rounding that holds them fast

    def error(self, names: Sequence[str], point: Any) -> DensityError:
        named = listing([names[i] for i in self.coordinates])
        return density_error(self.message.replace("{names}", named), point)


def immobile(coordinates: NDArray[np.intp]) -> Flaw:
    return Flaw(
        "no chain can move {names} from {point} by more than rounding. Parameters must be "
        "continuous and free of equality constraints, and the log density not so large that "
        "rounding hides its changes",
        coordinates,
        held=True,
    )


def _improper(how: str, coordinates: NDArray[np.intp]) -> Flaw:
    message = (
        f"the density is flat or improper: from {{point}} {how} {{names}}; add a prior or bounds"
    )
    return Flaw(message, coordinates)


def floored(value: float) -> Flaw:
    """For a start at which the density is zero in all but name, if no better point was found."""
    return Flaw(
        f"the log density is {value:g} at the start {{point}} and wherever else it was tried, "
        "which stands for zero density; start where the density is positive",
        np.empty(0, np.intp),
    )


def flaw(density: LogDensity, domain: Domain, peak: Peak) -> Flaw | None:
    """What is wrong with the density about a peak, if anything."""
    x, shape = peak.point, Preconditioner(peak.point, peak.directions)
    if (far := np.abs(x) > FAR / 1e10).any():
        return _improper("it keeps rising along", np.flatnonzero(far))
    if (endless := _endless_axes(density, domain, peak, shape.scales)).size:
        if peak.log_density <= HIGHEST_FLOOR and len(endless) == len(x):
            return floored(peak.log_density)
        return _improper("it does not fall off along", endless)
    if (held := shape.scales <= _ROUNDINGS * np.spacing(np.maximum(np.abs(x), 1 / FAR))).any():
        return immobile(np.flatnonzero(held))
    tied = np.flatnonzero(np.abs(shape.axes[0]) > _PART)
    if shape.spread[-1] < _THINNEST:
        return _improper("it does not fall off along a combination of", tied)
    if not peak.regular and _endless_product(
        density, peak, shape.axes[0] * shape.scales * ~domain.periodic
    ):
        return _improper("it depends only on a product or ratio of", tied)
    return None


def _endless_axes(
    density: LogDensity, domain: Domain, peak: Peak, scales: Vector
) -> NDArray[np.intp]:
    """The axes along which each factor of e, outward or toward a bound, holds as much."""
    # A summit can be a singular point, through which a line says nothing of the mass.
    beside = peak.point + _ASIDE * np.cos(np.arange(len(scales))) * peak.scales
    if (height := density(beside[None])[0]) == -np.inf:
        beside, height = peak.point, peak.log_density
    u, log_jacobian = domain.unconstrained(beside[None])
    axes = np.repeat(np.flatnonzero(~domain.periodic), 2)
    signs = np.resize([1.0, -1.0], len(axes))
    for rung in _RUNGS:
        bounded = domain.kinds[axes] > 0
        there = np.repeat(u, len(axes), axis=0)
        steps = np.where(bounded, rung, np.minimum(scales[axes] * np.exp(rung), FAR))
        there[np.arange(len(axes)), axes] += signs * steps
        there = np.where(domain.kinds, there.clip(-np.log(FAR), np.log(FAR)), there)
        x = constrained(domain.kinds, there, domain.lower, domain.upper)
        rise = density(x) - height + log_jacobian - domain.unconstrained(x)[1]
        rise += np.where(bounded, 0, np.log(steps / scales[axes]))
        axes, signs = axes[rise > -_FALL], signs[rise > -_FALL]
        if not axes.size:
            break
    return np.unique(axes)


def _endless_product(density: LogDensity, peak: Peak, way: Vector) -> bool:
    """Whether scaling some coordinates up and others down, as ``way`` begins to, costs nothing."""
    powers = way / np.where(np.abs(peak.point) > peak.scales, peak.point, np.inf)
    powers = np.nan_to_num(powers / np.abs(powers).max())
    simple = np.unique([np.rint(powers * n) / n for n in _DENOMINATORS], axis=0)
    simple = simple[np.count_nonzero(simple, axis=1) > 1]
    simple *= np.where(simple.sum(axis=1) < 0, -1, 1)[:, None]  # the way in which the volume grows
    for rung in _RUNGS[:_PRODUCT_RUNGS]:
        rise = density(peak.point * np.exp(rung * simple)) - peak.log_density
        simple = simple[rise + rung * simple.sum(axis=1) > -_FALL]
    return bool(len(simple))
