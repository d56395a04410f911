"""The normal that matches a density at a summit, from differences."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ggs._arrays import Vector
from ggs.continuous import mixture, moves
from ggs.continuous.domain import Domain, LogDensity
from ggs.continuous.mixture import Fit, Peak, Student
from ggs.continuous.preconditioner import Preconditioner
from ggs.model._transforms import BoundTransform as Kind

_STENCIL = 0.5  # sds
_REACH = 2.0  # sds, at which a direction's length is checked
_FALLS = 0.6, 6  # of the log density there, between which the length is taken from the fall
_MOST_CHANGE = 64  # of a length at a time
_PROBES = 24  # rounds, which span 40 orders of magnitude
_REGULAR = 1.5  # the factor within which the curvature must foretell every length
_ROUNDS = 5  # each gains up to eight digits in the direction of a ridge
_LEAST_CURVATURE = 1e-14  # of the greatest, which is rounding
_BESIDE = 2.2  # conditional sds from a bound: a flat density has 1.4, and a half-normal too
_LOGISTIC = 1.25  # the sd of a uniform's logit, over what its curvature gives
_BATCH = 2**22  # numbers in the points of one call


def _lengths(height: LogDensity, x: Vector, top: float, ways: Vector, limits: Vector) -> Vector:
    """The sd along each way, in units of it, from where the log density has fallen by about 2."""
    count = len(ways)
    most = 1 / np.abs(ways / limits).max(axis=1)
    t, lengths = np.minimum(_REACH, most), np.ones(count)
    near, far = np.zeros(count), np.full(count, np.inf)
    i = np.arange(count)
    for _ in range(_PROBES):
        steps = t[i, None] * ways[i]
        sides = top - height(np.vstack([x + steps, x - steps])).reshape(2, -1)
        # Where one side has zero density, the other sets the scale.
        falls = np.where(sides.max(axis=0) < np.inf, sides.mean(axis=0), np.abs(sides.min(axis=0)))
        short, long = falls < _FALLS[0], falls > _FALLS[1]
        near[i[short]], far[i[long]] = t[i[short]], t[i[long]]
        factors = np.clip(1 / np.sqrt(2 * np.maximum(falls, 0)), 1 / _MOST_CHANGE, _MOST_CHANGE)
        lengths[i] = t[i] * np.where(short | long, 1 / _REACH, factors)
        bracketed = (near[i] > 0) & (far[i] < np.inf)
        t[i] = np.where(bracketed, np.sqrt(near[i] * far[i]), _REACH * factors * t[i])
        t = np.minimum(t, most)
        if not (i := i[(short | long) & (far[i] > 2 * near[i]) & (near[i] < most[i])]).size:
            break
    return lengths


def _curvature(height: LogDensity, x: Vector, top: float, ways: Vector) -> tuple[Vector, Vector]:
    """The slope and the negative Hessian, in units of the ways, from d^2 + d points."""
    size, steps = len(x), _STENCIL * ways
    rows, columns = np.tril_indices(size)
    sides = []
    for part in np.array_split(np.arange(len(rows)), 1 + len(rows) * size // _BATCH):
        offsets = steps[rows[part]] + steps[columns[part]] * (rows != columns)[part, None]
        sides.append(height(np.vstack([x + offsets, x - offsets])).reshape(2, -1) - top)
    ahead, behind = np.hstack(sides)
    falls = np.zeros((size, size))
    falls[rows, columns] = falls[columns, rows] = -(ahead + behind)
    own = falls.diagonal()
    precision = (falls - own - own[:, None]) / 2
    np.fill_diagonal(precision, own)
    return (ahead - behind)[rows == columns] / (2 * _STENCIL), precision / _STENCIL**2


def approximate(
    density: LogDensity, domain: Domain, x: Vector, value: float, scales: Vector, summit: bool
) -> Peak:
    """The peak at a point whose conditional sds are about ``scales``.

    At a point that is no ``summit``, or is beside zero density, it has only the sds along the axes.
    """
    height = domain.with_barrier(density)
    top = value + float(domain.barrier(x[None])[0])
    limits = np.where(domain.periodic, domain.span / 2, np.inf)
    ways, regular, probed = np.diag(np.minimum(scales, limits / _REACH)), False, False
    for attempt in range(_ROUNDS if summit else 0):
        slope, precision = _curvature(height, x, top, ways)
        if not np.isfinite(precision).all() or not precision.any():
            break
        values, axes = np.linalg.eigh(precision)
        root = axes / np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE * np.abs(values).max()))
        promise, ways = (slope @ root) @ (slope @ root) / 2, root.T @ ways
        moved = False
        if promise > _STENCIL**2:
            there = x + (slope @ root) @ ways
            # A summit that was not quite reached is where Newton's step says. A funnel's is not.
            if moved := abs((found := float(height(there[None])[0])) - top - promise) < promise / 2:
                x, top = domain.wrapped(there), found
        lengths, probed = _lengths(height, x, top, ways, limits), True
        ways = ways * lengths[:, None]
        regular = bool(values[0] > 0 and (np.abs(np.log(lengths)) < math.log(_REGULAR)).all())
        longer = (lengths * np.linalg.norm(root, axis=0)).max() > _MOST_CHANGE / 8**attempt + 2
        if not ((moved and promise > _FALLS[1]) or (longer and not regular)):
            break
    if not probed:
        ways = ways * _lengths(height, x, top, ways, limits)[:, None]
    shape = Preconditioner(x, ways)
    value = top - float(domain.barrier(x[None])[0])
    log_mass = value + shape.log_volume + len(x) / 2 * math.log(2 * math.pi)
    return Peak(x, value, shape.directions, shape.inverse, log_mass, regular)


def widened(peak: Peak, domain: Domain, factor: float) -> Fit:
    """A peak's normal, so many times wider, as a fit of unit mass."""
    transform, centre = mixture.plain(domain, peak.point)
    student = Student(centre, peak.directions, peak.inverse, peak.log_volume, 8).scaled(factor)
    return replace(fit_of(peak, domain), transform=transform, students=[student], log_mass=0)


@np.errstate(all="ignore")
def fit_of(peak: Peak, domain: Domain) -> Fit:
    """A peak's normal as a fit, with the slightly heavier tails that a proposal needs.

    A coordinate that a bound holds in is taken as a gamma variable, whose cube root is nearly
    normal (Wilson and Hilferty 1931). Between two such bounds it takes a logit.
    """
    size = len(peak.point)
    transform, centre = mixture.plain(domain, peak.point)
    gaps = np.array([centre - domain.lower, domain.upper - centre])
    sds = gaps / peak.scales
    above, below = (sds < _BESIDE) & (sds > 0) & ~domain.periodic
    slopes = np.ones(size)
    if (above | below).any():
        gap, shape = gaps.min(axis=0), np.maximum(sds.min(axis=0) ** 2, 0.5)
        cases, root = [above & below, above, below], np.cbrt(gap)
        kinds = np.select(cases, [Kind.LOGIT, Kind.ROOT_ABOVE, Kind.ROOT_BELOW]).astype(np.int8)
        mean, slope = root * (1 - 1 / (9 * shape)), root / (3 * gap)
        centre = np.select(cases, [np.log(gaps[0] / gaps[1]), mean, mean], centre)
        slopes = np.select(cases, [_LOGISTIC * (1 / gaps).sum(axis=0), slope, -slope], 1)
        transform = replace(transform, kinds=kinds)
    volume = peak.log_volume + np.log(np.abs(slopes)).sum()
    directions, inverse = peak.directions * slopes, peak.inverse / slopes[:, None]
    student = Student(centre, directions, inverse, float(volume), 8.0 + 4 * size)
    return Fit(
        transform,
        [student],
        peak,
        log_mass=peak.log_mass,
        ceiling=peak.log_mass,
        level=peak.log_density - mixture.depth_of_draws(size),
        draws=peak.point[None],
        rates=moves.first_rates(size, 2 if peak.regular else 2 * moves.GOOD_FIT),
    )
