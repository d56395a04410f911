"""A triangular map that straightens funnels and curved ridges that few coordinates drive.

The coordinates are standardised and ordered, drivers first, into y. Each y[i] is then taken to be
normal, with a log scale that is linear in the drivers, and a mean that is linear in the earlier y
with slopes that are linear in the drivers. Its standardised residual is the new coordinate.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ggs._arrays import Vector
from ggs.continuous._mixture import CompiledTransform
from ggs.continuous.domain import Domain
from ggs.continuous.mixture import Student, Transform, TriangularMap
from ggs.continuous.preconditioner import Preconditioner

MAX_DIMENSION = 60
_MAX_DRIVERS = 3
_MAX_POINTS = 2000
_MIN_T = 4.0  # the t statistic of a term that is kept; high, as the points are correlated
_MIN_GAIN = 0.2  # in log likelihood a point, on points held out, for each driver
_CANDIDATES = 5  # for the drivers
_MARGIN = 2  # sds beyond the draws, at which a driver is clipped
_ROUNDS = 4  # of reweighted least squares, after which the scales hardly change
_FUNNEL = 1.5, 12  # the range of log scales that makes a funnel: in one coordinate, or in all
_NEARLY = 1.3  # the ratio of squared residuals within which a plain mean will do
# The neck's component. In sds of the driver, it covers an exponential tail to a thousandth of its
# mass. It is narrower across, since the data slow a scale's growth and so flatten its fitted slope.
_NECK_SHARE, _NECK_DEPTH, _NECK_SD, _NECK_WIDTH = 0.2, 2.5, 1.5, 0.75
_MEAN_LOG_RESIDUAL = -0.635  # of log |r|, for a standard normal
_DOF = 12  # of the Student-t that scores residuals, so that no one point decides
_POINTS_A_COORDINATE = 20


def _funnel(size: int) -> float:
    return min(_FUNNEL[0], _FUNNEL[1] / size)


def _apply(triangular: TriangularMap, points: Vector) -> tuple[Vector, Vector]:
    """Points, a row each, straightened, and the log Jacobian of that."""
    far, zeros = np.full(points.shape[1], np.inf), np.zeros(points.shape[1])
    transform = Transform(zeros, zeros.astype(np.int8), triangular)
    return CompiledTransform(Domain(-far, far, zeros > 0), transform).to_u(points)


def _regress(
    terms: Vector, values: Vector, weights: Vector, doubtful: Iterable[int] = ()
) -> Vector:
    """Weighted least squares, less the ``doubtful`` terms that noise could explain."""
    weighted = terms.T * weights
    gram = weighted @ terms
    gram[np.diag_indices_from(gram)] *= 1 + 1e-10  # some of the products are equal
    inverse = np.linalg.inv(gram)
    slopes = inverse @ (weighted @ values)
    noise = np.mean(weights * (values - terms @ slopes) ** 2)
    used, doubtful = list(range(len(slopes))), list(doubtful)
    while doubtful:
        strength = slopes[doubtful] ** 2 / inverse.diagonal()[doubtful]
        if strength.min() > _MIN_T**2 * noise:
            break
        used.remove(doubtful.pop(strength.argmin()))
        inverse[:] = 0
        inverse[np.ix_(used, used)] = np.linalg.inv(gram[np.ix_(used, used)])
        slopes = inverse @ (weighted @ values)
    return slopes


def _neck_slopes(
    terms: Vector, values: Vector, weights: Vector, earlier: Vector, plain: Vector
) -> Vector:
    """The slopes of a mean that stays true as its scale shrinks to nothing.

    There the least error in a mean bars the way. So the part that shrinks with the scale is left to
    the residual, doubtful terms are dropped, and a row of ``plain`` slopes is taken if it will do,
    as it will in a centred hierarchy.
    """
    count, roots = terms.shape[1], np.sqrt(weights)[:, None]
    both = np.hstack([terms, earlier / roots])
    doubtful = np.delete(np.arange(both.shape[1]), [0, count, count + 1]).tolist()
    fitted = _regress(both, values, weights, doubtful)[:count]
    rivals = np.vstack([fitted, np.pad(plain, [(0, 0), (0, count - len(plain))])])
    residuals = roots * (values[:, None] - terms @ rivals.T)
    misfits = (residuals - earlier @ np.linalg.lstsq(earlier, residuals)[0]).var(axis=0)
    best = 1 + misfits[1:].argmin()
    return np.asarray(rivals[best if misfits[best] < _NEARLY * misfits[0] else 0])


def fit(points: Vector, leaders: list[int], neck: bool = False) -> TriangularMap:
    """The map driven by the coordinates ``leaders``. It may be made to suit a funnel's ``neck``."""
    points = points[:: -(-len(points) // _MAX_POINTS)]
    count, size = points.shape
    order = np.array(leaders + [i for i in range(size) if i not in leaders], np.int64)
    centre, sd = points.mean(axis=0), points.std(axis=0)
    y = np.column_stack([np.ones(count), ((points - centre) / sd)[:, order]])
    drivers = y[:, : len(leaders) + 1]
    limits = np.array([drivers[:, 1:].min(axis=0) - _MARGIN, drivers[:, 1:].max(axis=0) + _MARGIN])
    all_slopes = np.zeros((size, len(leaders) + 1, size))
    log_scales = np.zeros((size, len(leaders) + 1))
    for i in range(size):
        known = drivers[:, : i + 1]
        terms = (known[:, :, None] * y[:, None, : i + 1]).reshape(count, -1)
        to_scales, log_scale = np.linalg.pinv(known), np.zeros(count)
        for _ in range(_ROUNDS if i and leaders else 1):
            weights = np.exp(-2 * (log_scale - log_scale.mean()))
            slopes = _regress(terms, y[:, i + 1], weights)
            sizes = np.log(np.abs(y[:, i + 1] - terms @ slopes) + 1e-12) - _MEAN_LOG_RESIDUAL
            log_scale = known @ (scales := to_scales @ sizes)
        if neck and np.ptp(log_scale) > _funnel(size):
            # The slopes for which the mean is zero, or just one of the earlier coordinates.
            shifts = np.r_[0, centre[order[:i]]] - centre[order[i]]
            plain = np.c_[shifts, np.eye(i + 1, i, -1) * sd[order[:i]]] / sd[order[i]]
            slopes = _neck_slopes(terms, y[:, i + 1], weights, y[:, : i + 1], plain)
        all_slopes[i, : len(scales), : i + 1] = slopes.reshape(len(scales), -1)
        log_scales[i, : len(scales)] = scales
    return TriangularMap(centre, sd, order, limits, all_slopes, log_scales)


def _score(points: Vector, leaders: list[int]) -> float:
    """The log likelihood of each half of the points under the fit to the other, with t tails."""
    score = 0.0
    for train, test in (halves := np.array_split(points, 2)), halves[::-1]:
        residuals, log_jacobian = _apply(fit(train, leaders), test)
        score += np.mean(log_jacobian - (_DOF + 1) / 2 * np.log1p(residuals**2 / _DOF).sum(axis=1))
    return score / 2


def drivers_of(points: Vector) -> list[int]:
    """The coordinates that should drive the map for points in chain order: none if no map helps."""
    points = points[:: -(-len(points) // _MAX_POINTS)].copy()
    count, size = points.shape
    if not 1 < size <= MAX_DIMENSION or count < _POINTS_A_COORDINATE * size:
        return []
    centred = points - points.mean(axis=0)
    y, triangle = np.linalg.qr(centred)
    if not (np.abs(triangle.diagonal()) > 1e-10 * np.linalg.norm(centred, axis=0)).all():
        return []
    # A driver changes the covariance of the others, which third moments show cheaply.
    y, columns = (
        np.arcsinh(part / (np.median(np.abs(part), axis=0) + 1e-300)) for part in (y, centred)
    )
    y, columns = (y - y.mean(axis=0)) / y.std(axis=0), columns - columns.mean(axis=0)
    pull = [np.sum(((y.T * column / column.std()) @ y) ** 2) for column in columns.T]
    candidates = [int(i) for i in np.argsort(pull)[::-1][:_CANDIDATES]]
    leaders: list[int] = []
    best = _score(points, leaders)
    while len(leaders) < min(_MAX_DRIVERS, size - 1):
        score, leader = max(
            (_score(points, [*leaders, i]), i) for i in candidates if i not in leaders
        )
        if not score > best + _MIN_GAIN:
            break
        best, leaders = score, [*leaders, leader]
    return leaders


def with_neck(
    triangular: TriangularMap, students: list[Student], whole: Preconditioner
) -> list[Student]:
    """The components, and for a funnel one more, further down it than the draws may have gone.

    The log of a scale has a long tail there, which is never seen unless it is proposed.
    """
    slopes, way = triangular.log_scales[:, 1:], np.zeros(len(triangular.order))
    funnels = np.abs(slopes) @ (np.ptp(triangular.limits, axis=0) - 2 * _MARGIN) > _funnel(len(way))
    if not funnels.any():
        return students
    way[triangular.order[: slopes.shape[1]]] = -slopes[funnels].sum(axis=0)
    way /= np.linalg.norm(way)
    across = whole.directions - np.outer(whole.directions @ way, way)
    neck = Preconditioner(
        whole.centre + _NECK_DEPTH * way, np.vstack([_NECK_WIDTH * across, _NECK_SD * way])
    )
    rest = [replace(one, log_share=one.log_share + math.log1p(-_NECK_SHARE)) for one in students]
    return [*rest, Student.of(neck, _DOF, math.log(_NECK_SHARE))]
