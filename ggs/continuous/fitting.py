"""The fit of a mode to draws from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous import clusters, laplace, preconditioner, triangular
from ggs.continuous._mixture import CompiledTransform, Mixture
from ggs.continuous.domain import Domain
from ggs.continuous.mixture import Fit, Student, Transform, plain
from ggs.continuous.preconditioner import Preconditioner
from ggs.model import transforms
from ggs.model._transforms import BoundTransform as Kind

_RARE = 0.01  # the share of a mode's draws above its ceiling, and below its level
_BEYOND = 0.3  # of the way from their median weight: how much higher unseen weights may go
_KEPT_DRAWS = 8
_MAX_POINTS = 4000  # on which a fit is scored
_NUDGE = 0.01  # sds, for a transform's slope
# A correlation time from which a triangular map or several components are tried, and the distinct
# draws that they need: so many, and so many more for each coordinate.
_POOR_FIT = 3.0
_FLEXIBLE_DRAWS = 100, 20
# A map that suits a funnel's neck gains only where draws have yet to go, so it may fit them worse,
# by this factor in the correlation time.
_FOR_A_NECK = 2.5


class _Single(NamedTuple):
    """A fit of one component, with its normal and the draws under its transform."""

    fit: Fit
    shape: Preconditioner
    u: Vector


def correlation_time(log_weights: Vector) -> float:
    """That of independent candidates, from draws' log importance weights over the mode's mass.

    A chain leaves a point of weight w with the chance E min(1 / w, 1 / w') over draws w'.
    """
    inverse = np.sort(np.exp(np.clip(-log_weights, -50, 50)))
    inverse = np.maximum(inverse, inverse[int(_RARE / 2 * len(inverse))])  # local moves free those
    leaving = (np.cumsum(inverse) + inverse * np.arange(len(inverse))[::-1]) / len(inverse)
    return float(np.mean(2 / np.minimum(leaving, 1)) - 1)


def measured(fit: Fit, domain: Domain, x: Vector, log_density: Vector) -> Fit:
    """The fit with what draws from its mode say of it."""
    stride = -(-len(x) // _MAX_POINTS)
    x, log_density = np.ascontiguousarray(x[::stride]), log_density[::stride]
    weights = np.sort(log_density - Mixture(domain, [fit], np.zeros(1)).at(x)[0])
    top = weights[-1 - (rare := int(_RARE * len(x)))]
    return replace(
        fit,
        ceiling=float(top + _BEYOND * (top - weights[len(x) // 2])),
        level=float(np.partition(log_density, rare)[rare]),
        draws=x[(len(x) * np.arange(1, _KEPT_DRAWS + 1)) // _KEPT_DRAWS - 1],
        rates=replace(fit.rates, correlation_time=correlation_time(weights - fit.log_mass)),
    )


def refit(fit: Fit, domain: Domain, x: Vector, log_density: Vector) -> Fit:
    """A new fit to (n, d) draws in chain order."""
    distinct = np.r_[True, (x[1:] != x[:-1]).any(axis=1)]
    shifted = plain(domain, _circular_mean(domain, x))[0]
    turned = CompiledTransform(domain, shifted).to_u(x)[0]
    kinds, asinh = transforms.choose(turned, domain.lower, domain.upper, tails=True)

    def single(transform: Transform) -> _Single:
        compiled = CompiledTransform(domain, transform)
        u, log_jacobian = compiled.to_u(x)
        # The curvature at a regular peak is free of the noise that earlier draws have left.
        earlier = [fit, laplace.fit_of(fit.peak, domain)][: 1 + fit.peak.regular]
        bases = [_carried(one, domain, compiled, x, u) for one in earlier]
        shape = _normal(bases, u, log_density - log_jacobian, distinct)
        dof, scale = shape.student(u, log_density - log_jacobian)
        new = replace(fit, transform=transform, students=[Student.of(shape, dof).scaled(scale)])
        return _Single(measured(new, domain, x, log_density), shape, u)

    best = unbent = single(replace(shifted, kinds=kinds, asinh=asinh))
    least, more = _FLEXIBLE_DRAWS
    if distinct.sum() < least + more * x.shape[1] or _time(best.fit) < _POOR_FIT:
        return best.fit
    # A funnel's or a banana's tails are heavy, but an asinh would hide their cause.
    if (kinds == Kind.ASINH).any():
        kinds = transforms.choose(turned, domain.lower, domain.upper, tails=False)[0]
        unbent = single(replace(shifted, kinds=kinds))
    rivals, necked = [best, unbent], []
    for transform, u, drivers in _driven(unbent, domain, x):
        free, neck = (triangular.fit(u, drivers, flag) for flag in (False, True))
        rivals.append(single(replace(transform, triangular=free)))
        if (neck.slopes != free.slopes).any():
            necked.append(single(replace(transform, triangular=neck)))
    best, funnel = _quickest(rivals), _quickest(necked or rivals)
    if has_neck := bool(necked) and _time(funnel.fit) < _FOR_A_NECK * _time(best.fit):
        best = funnel
    fit = best.fit
    if _time(fit) > _POOR_FIT and (students := clusters.choose(best.shape, best.u)):
        fit = min(fit, measured(replace(fit, students=students), domain, x, log_density), key=_time)
    if has_neck and fit.transform.triangular:
        students = triangular.with_neck(fit.transform.triangular, fit.students, best.shape)
        fit = measured(replace(fit, students=students), domain, x, log_density)
    return fit


def _driven(
    one: _Single, domain: Domain, x: Vector
) -> Iterator[tuple[Transform, Vector, list[int]]]:
    """If a triangular map helps: a fit's transform, its u and the drivers; then with those logged.

    A driver that is a scale sets the logs of other scales by its own, though it may look normal.
    """
    transform, kinds = one.fit.transform, one.fit.transform.kinds.copy()
    if drivers := triangular.drivers_of(one.u):
        yield transform, one.u, drivers
        positive = (domain.lower >= 0) & ~domain.periodic
        kinds[[i for i in drivers if positive[i]]] = Kind.LOG_ABOVE
        if (kinds != transform.kinds).any() and (x > domain.lower).all():
            transform = replace(transform, kinds=kinds)
            yield transform, CompiledTransform(domain, transform).to_u(x)[0], drivers


def _quickest(rivals: list[_Single]) -> _Single:
    return min(rivals, key=lambda one: _time(one.fit))


def _time(fit: Fit) -> float:
    return fit.rates.correlation_time


def _circular_mean(domain: Domain, x: Vector) -> Vector:
    """The mean of each periodic coordinate; the others are of no use."""
    mean, i = x[0].copy(), domain.periodic
    turn = np.exp(2j * np.pi * (x[:, i] - domain.lower[i]) / domain.span[i]).mean(axis=0)
    mean[i] = domain.lower[i] + np.angle(turn) / (2 * np.pi) % 1 * domain.span[i]
    return np.asarray(mean)


def _carried(
    fit: Fit, domain: Domain, new: CompiledTransform, x: Vector, u: Vector
) -> Preconditioner:
    """The fit's heaviest component under a new transform: the base on which the draws improve."""
    student = fit.heaviest
    old = CompiledTransform(domain, fit.transform)
    old_u = old.to_u(x[:: -(-len(x) // _MAX_POINTS)].copy())[0]
    at = old_u[np.argmin(np.abs((old_u - student.centre) @ student.inverse).sum(axis=1))]
    ahead, behind = (new.to_u(old.to_x(at + h * student.directions))[0] for h in (_NUDGE, -_NUDGE))
    directions = (ahead - behind) / (2 * _NUDGE)
    if not (np.isfinite(directions).all() and directions.any(axis=0).all()):
        directions = np.diag(u.std(axis=0) + 1e-100)
    return Preconditioner(u.mean(axis=0), directions)


def _normal(
    bases: list[Preconditioner], u: Vector, log_density: Vector, distinct: NDArray[np.bool_]
) -> Preconditioner:
    """Of the normals that agree with the draws' moments, the nearest to their log densities."""

    def misfit(one: Preconditioner) -> float:
        return one.misfit(u, log_density)

    moments = min((preconditioner.from_draws(base, u) for base in bases), key=misfit)
    rivals = [preconditioner.from_log_density(moments, u[distinct], log_density[distinct]), *bases]
    return min([moments, *(one for one in rivals if one and one.resembles(moments))], key=misfit)
