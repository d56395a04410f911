"""Monotone maps of bounded coordinates, chosen to bring the draws nearer a normal.

No map is imposed: a logarithm straightens a skewed scale, but bends a linear ridge.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous._chart import Warp

_MAX_POINTS = 1500
_MIN_GAIN = 4.0  # in log likelihood, for a warp to replace a plain coordinate


def warp(kind: int, x: Vector, lower: float, upper: float) -> tuple[Vector, Vector]:
    """Values of one coordinate as u, and log |du/dx|. `Chart` holds the inverse."""
    if kind == Warp.PLAIN:
        return x, np.zeros_like(x)
    if kind == Warp.LOGIT:
        above, below = np.log(x - lower), np.log(upper - x)
        return above - below, np.log(upper - lower) - above - below
    distance = x - lower if kind in (Warp.LOG_ABOVE, Warp.ROOT_ABOVE) else upper - x
    logs = np.log(distance)
    if kind in (Warp.LOG_ABOVE, Warp.LOG_BELOW):
        return logs, -logs
    return np.cbrt(distance), -np.log(3) - logs * 2 / 3


def apply(
    kinds: NDArray[np.int8], x: Vector, lower: Vector, upper: Vector
) -> tuple[Vector, Vector]:
    """Points, a row each, as u, and log |du/dx| at each."""
    u, slopes = x.copy(), np.zeros(x.shape[:-1])
    for i in np.flatnonzero(kinds):
        u[..., i], slope = warp(kinds[i], x[..., i], lower[i], upper[i])
        slopes += slope
    return u, slopes


def _kinds(x: Vector, lower: float, upper: float) -> list[int]:
    """The warps that suit the bounds, with the strongest last."""
    kinds: list[int] = [Warp.PLAIN]
    low, high = x.min(), x.max()
    if lower < low and high < upper:
        # Far from its bound a warp is as good as linear, and only loses digits.
        above, below = (gap < 20 * (high - low) for gap in (low - lower, upper - high))
        kinds += [Warp.ROOT_ABOVE, Warp.LOG_ABOVE] if above else []
        kinds += [Warp.ROOT_BELOW, Warp.LOG_BELOW] if below else []
        kinds += [Warp.LOGIT] if above and below else []
    return kinds


def choose(points: Vector, lower: Vector, upper: Vector) -> NDArray[np.int8] | None:
    """The warps under which a joint normal fits the points best, or None if they are too few."""
    size = points.shape[1]
    choices = [_kinds(points[:, i], lower[i], upper[i]) for i in range(size)]
    points = points[:: -(-len(points) // max(_MAX_POINTS, 4 * size))]
    kinds = np.zeros(size, np.int8)
    if len(points) < 2 * size + 10:
        return None
    if max(map(len, choices)) == 1:
        return kinds

    def column(i: int, kind: int) -> tuple[Vector, float]:
        """A standardised coordinate, and the log likelihood that it has on its own."""
        u, slopes = warp(kind, points[:, i], lower[i], upper[i])
        norm = np.hypot.reduce(u := u - u.mean(), initial=1e-300)
        return u / norm, slopes.sum() - len(u) * np.log(norm) - _MIN_GAIN * (kind != Warp.PLAIN)

    def jointly(kinds: NDArray[np.int8]) -> tuple[float, Any, Vector, Vector]:
        columns, scores = zip(*map(column, range(size), kinds), strict=True)
        basis, spread, turn = np.linalg.svd(np.transpose(columns), full_matrices=False)
        spread = np.maximum(spread, 1e-15)
        return (
            sum(scores) - len(points) * np.log(spread).sum(),
            kinds,
            basis,
            turn / spread[:, None],
        )

    # Coordinates that are tied together must change together, so begin at the better extreme.
    strongest = np.array([choice[-1] for choice in choices], np.int8)
    best = max(jointly(kinds), jointly(strongest), key=lambda fit: fit[0])
    _, _, basis, duals = best
    for i, choice in enumerate(choices):
        own = basis @ (duals[:, i] / np.linalg.norm(duals[:, i]))  # what the others cannot explain
        scores = []
        for u, score in (column(i, kind) for kind in choice):
            residual = np.sum((u - basis @ (basis.T @ u)) ** 2) + (own @ u) ** 2
            scores.append(score - len(points) / 2 * np.log(max(residual, 1e-30)))
        kinds[i] = choice[np.argmax(scores)]
    return max(jointly(kinds), best, key=lambda fit: fit[0])[1]  # type: ignore[no-any-return]
