"""A centre and directions that whiten the density, from its draws or from its curvature."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ggs._arrays import Vector

_FOLDS = 4
_DEGREES = np.array([1.0, 2, 4, 8, 16, 32, 100, 400])
_SCALES = 2.0 ** np.r_[-12:-2, -2:0.3:0.25]
_MAX_TERMS = 500
_CLIFF = 1e6  # a fall in log density, beyond which an exponential may soon overflow


class Frame:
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

    @property
    def inverse(self) -> Vector:
        return np.asarray((self.axes.T / self.spread) @ self.axes / self.scales[:, None])

    def whiten(self, u: Vector) -> Vector:
        return np.asarray((u - self.centre) / self.scales @ self.axes.T / self.spread @ self.axes)

    def misfit(self, u: Vector, heights: Vector) -> float:
        """How far the log densities at the points are from those of this frame's normal."""
        return float(np.std(heights + 0.5 * np.sum(self.whiten(u) ** 2, axis=-1)))

    def student(self, u: Vector, heights: Vector) -> tuple[float, float]:
        """The degrees of freedom and the scale of the Student-t that follows the heights best."""
        stride = -(-len(u) // 500)
        squares = np.sum(self.whiten(u[::stride]) ** 2, axis=1)
        # The points say little about the tails, and light ones trap a chain where the fit is poor.
        degrees = (
            _DEGREES if self.misfit(u, heights) < 0.5 else _DEGREES[16 + u.shape[1] >= _DEGREES]
        )
        dof, scale = np.reshape(np.meshgrid(degrees, _SCALES), (2, -1, 1))
        falls = (dof + u.shape[1]) / 2 * np.log1p(squares / (dof * scale**2))
        best = np.argmin(np.var(heights[::stride] + falls, axis=1))
        return dof[best].item(), scale[best].item()


def from_draws(base: Frame, u: Vector) -> Frame:
    """The mean and covariance of points in chain order, as a correction to ``base``.

    Each principal variance is measured on points that had no part in finding its axis. So noise
    leaves ``base`` almost as it is, and few points never give a singular frame.
    """
    z = base.whiten(u)
    folds = np.array_split(z, min(_FOLDS, len(z) // 2))
    offsets = np.array([fold.mean(axis=0) for fold in folds])
    folds = [fold - offset for fold, offset in zip(folds, offsets, strict=True)]
    scatters = [fold.T @ fold for fold in folds]
    total = np.sum(scatters, axis=0)
    variances = np.zeros(z.shape[1])
    for fold, scatter in zip(folds, scatters, strict=True):
        variances += np.sum((fold @ np.linalg.eigh(total - scatter)[1]) ** 2, axis=0)
    within = np.linalg.eigh(total)[1] * np.sqrt(np.maximum(variances / (len(z) - len(folds)), 1e-4))
    between = (offsets - offsets.mean(axis=0)) / np.sqrt(len(folds))
    return Frame(u.mean(axis=0), np.r_[within.T, between] @ base.directions)


def from_heights(base: Frame, u: Vector, heights: Vector) -> Frame | None:
    """The normal whose log density fits the heights at the points by least squares.

    Near a normal this is far less noisy than moments. None if there are too few points, too many
    dimensions, or the fit is not close to ``base``.
    """
    size = u.shape[1]
    rows, columns = np.tril_indices(size)
    count = 1 + size + len(rows)
    if count > min(_MAX_TERMS, len(u) / 4):
        return None
    stride = -(-len(u) // max(2000, 8 * count))
    z = base.whiten(u[::stride])
    terms = np.c_[z, z[:, rows] * z[:, columns]]
    terms -= terms.mean(axis=0)
    fit = np.linalg.solve(
        terms.T @ terms + 1e-6 * np.eye(count - 1), (heights[::stride] - heights[0]) @ terms
    )
    precision = np.zeros((size, size))
    precision[rows, columns] = -fit[size:]
    values, axes = np.linalg.eigh(precision + precision.T)
    if not 0.4 < values[0] <= values[-1] < 2.5:
        return None
    root = axes / np.sqrt(values)
    return Frame(
        base.centre + fit[:size] @ root @ root.T @ base.directions, root.T @ base.directions
    )


def from_curvature(heights: Callable[[Vector], Vector], at: Vector, steps: Vector) -> Frame | None:
    """The normal that matches the log density at ``at`` and at d^2 + d points around it.

    ``steps`` has a row for each direction, about one conditional sd long. This is exact for a
    normal density, however few draws there are. None if the points leave the support.
    """
    middle = heights(at[None])[0]
    for _ in range(3):
        ahead, behind = heights(at + steps), heights(at - steps)
        if (inside := np.isfinite(ahead + behind)).all():
            break
        steps = steps * np.where(inside, 1, 0.2)[:, None]
    else:
        return None
    bends = 2 * middle - ahead - behind
    precision = np.diag(bends)
    for i in range(1, len(at)):
        both = steps[i] + steps[:i]
        across = 2 * middle - heights(at + both) - heights(at - both)
        if not np.isfinite(across).all():
            return None
        precision[i, :i] = (across - bends[i] - bends[:i]) / 2
    if not np.isfinite(precision).all() or not bends.all():
        return None
    values, axes = np.linalg.eigh(precision)
    # Far from the mode the curvature may have either sign; its size still gives good directions.
    root = axes / np.sqrt(np.maximum(np.abs(values), 1e-10))
    newton = root @ (root.T @ (ahead - behind) / 2)
    # Where there is hardly any curvature these reach absurdly far, and the density may overflow.
    if not _holds_up(heights, at, newton[None], steps, middle):
        return None
    frame = Frame(at + newton @ steps, root.T @ steps)
    if not _holds_up(heights, frame.centre, np.r_[root.T, -root.T], steps, middle):
        return None
    # Curvature knows nothing of walls: where the density is flat, they alone set the scale.
    reach = np.maximum(*(heights(frame.centre + side * frame.directions) for side in (-1, 1)))
    return frame if np.isfinite(reach).all() else None


def _holds_up(
    heights: Callable[[Vector], Vector], at: Vector, ways: Vector, steps: Vector, height: float
) -> bool:
    """Whether there is no cliff below ``height``, walking out along each of the ways.

    They are in units of ``steps``. The walk stops short of their ends, or at the first cliff.
    """
    lengths = np.linalg.norm(ways, axis=1, keepdims=True)
    distance = 4.0
    while (long := (2 * distance < lengths[:, 0]) & (lengths[:, 0] < np.inf)).any():
        if not (heights(at + distance * (ways / lengths)[long] @ steps) > height - _CLIFF).all():
            return False
        distance *= 4
    return bool(np.isfinite(lengths).all())
