"""A centre and directions that whiten a mode, learned from its draws."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ggs._arrays import Vector

_FOLDS = 4  # of the cross-validation
_LEAST_VARIANCE = 1e-4  # of a whitened direction, so that few draws never give a singular fit
_DEGREES = np.array([1.0, 2, 4, 8, 16, 32, 64, 200])
_SCALES = (
    2.0 ** np.r_[-12:-2, -2:-0.6:0.25, -0.5:0.4:0.125]
)  # heavy tails leave the sd far too wide
_MAX_TERMS = 500  # of a quadratic, beyond which solving takes longer than the calls that it saves
_POINTS_A_TERM = 3
_SCORED = 400  # draws, enough to choose two numbers
_NORMAL = 0.5  # the `misfit` under which a density may be given a normal's tails
_ALIKE = 2.5  # the ratio of variances within which two fits agree


class Preconditioner:
    """The map ``u = centre + z @ directions``.

    Of all directions with the same covariance it keeps those nearest the axes, since densities
    that are far from normal tend to be simplest along them.
    """

    def __init__(self, centre: Vector, directions: Vector) -> None:
        self.centre = centre
        self.scales = np.hypot.reduce(directions, axis=0, initial=1e-300)
        # Working on the root of the correlation matrix keeps twice the digits.
        _, spread, self.axes = np.linalg.svd(directions / self.scales, full_matrices=False)
        self.spread = np.maximum(spread, 1e-15)

    @cached_property
    def directions(self) -> Vector:
        return np.asarray((self.axes.T * self.spread) @ self.axes * self.scales)

    @cached_property
    def inverse(self) -> Vector:
        return np.asarray((self.axes.T / self.spread) @ self.axes / self.scales[:, None])

    @property
    def log_volume(self) -> float:
        return float(np.log(self.spread).sum() + np.log(self.scales).sum())

    def whiten(self, u: Vector) -> Vector:
        return np.asarray((u - self.centre) @ self.inverse)

    def squares(self, u: Vector) -> Vector:
        """The squared length of each row, whitened."""
        z = self.whiten(u)
        return np.asarray(np.einsum("ij,ij->i", z, z))

    def misfit(self, u: Vector, log_density: Vector) -> float:
        """How far the log densities at the points are from those of this normal."""
        return float(np.std(log_density + 0.5 * self.squares(u)))

    def resembles(self, other: Preconditioner) -> bool:
        """Whether the two have about the same variance in every direction."""
        ratios = np.linalg.svd(self.directions @ other.inverse, compute_uv=False) ** 2
        return bool(ratios[-1] > 1 / _ALIKE and ratios[0] < _ALIKE)

    def student(self, u: Vector, log_density: Vector) -> tuple[float, float]:
        """The degrees of freedom and the scale of the Student-t that best proposes the points.

        It has the least mean root of the importance weights: a Renyi divergence, which minds a
        light tail more than the likelihood does.
        """
        stride, size = -(-len(u) // _SCORED), u.shape[1]
        squares, heights = self.squares(u[::stride]), log_density[::stride]
        least = np.sqrt(np.median(squares) / size) / 2
        scales = _SCALES[min(least, 0.5) <= _SCALES][:12]
        dof, scale = _DEGREES[:, None, None], scales[:, None]
        constants = [math.lgamma((v + size) / 2) - math.lgamma(v / 2) for v in _DEGREES]
        log_q = np.reshape(constants, dof.shape) - size * np.log(scale * np.sqrt(dof))
        log_q = log_q - (dof + size) / 2 * np.log1p(squares / (dof * scale**2))
        roots = (heights - log_q) / 2
        top = roots.max(axis=2)
        scores = top + np.log(np.exp(roots - top[..., None]).sum(axis=2))
        if self.misfit(u, log_density) > _NORMAL:
            scores[16 + 2 * size < _DEGREES] = (
                np.inf
            )  # light tails trap a chain where a fit is poor
        best = np.unravel_index(np.argmin(scores), scores.shape)
        return float(_DEGREES[best[0]]), float(scales[best[1]])


def from_draws(base: Preconditioner, u: Vector) -> Preconditioner:
    """The mean and covariance of points in chain order, as a correction to ``base``.

    Each principal variance is measured on points that had no part in finding its axis. So noise
    leaves ``base`` almost as it is, and few points never give a singular fit.
    """
    z = base.whiten(u)
    folds = np.array_split(z, min(_FOLDS, len(z) // 2))
    offsets = np.array([fold.mean(axis=0) for fold in folds])
    folds = [fold - offset for fold, offset in zip(folds, offsets, strict=True)]
    scatters = np.array([fold.T @ fold for fold in folds])
    total = scatters.sum(axis=0)
    axes = np.linalg.eigh(total - scatters)[1]
    variances = ((scatters @ axes) * axes).sum(axis=(0, 1)) / (len(z) - len(folds))
    within = np.linalg.eigh(total)[1] * np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    between = (offsets - offsets.mean(axis=0)) / np.sqrt(len(folds))
    return Preconditioner(u.mean(axis=0), np.vstack([within.T, between]) @ base.directions)


def from_log_density(base: Preconditioner, u: Vector, log_density: Vector) -> Preconditioner | None:
    """The normal whose log density fits that at distinct points by least squares.

    Near a normal this is far less noisy than moments. None if there are too few points, too many
    dimensions, or the fit has no summit.
    """
    size = u.shape[1]
    rows, columns = np.tril_indices(size)
    count = 1 + size + len(rows)
    if count > min(_MAX_TERMS, len(u) / _POINTS_A_TERM):
        return None
    stride = -(-len(u) // max(2000, 8 * count))
    z = base.whiten(u[::stride])
    terms = np.hstack([z, z[:, rows] * z[:, columns]])
    terms -= terms.mean(axis=0)
    gram = terms.T @ terms
    gram += 1e-10 * (1 + gram.diagonal().max()) * np.eye(count - 1)  # never singular
    fit = np.linalg.solve(gram, (log_density[::stride] - log_density[0]) @ terms)
    precision = np.zeros((size, size))
    precision[rows, columns] = -fit[size:]
    values, axes = np.linalg.eigh(precision + precision.T)
    if not values[0] > 1 / _ALIKE:
        return None
    root = axes / np.sqrt(values)
    centre = base.centre + fit[:size] @ root @ root.T @ base.directions
    return Preconditioner(centre, root.T @ base.directions)
