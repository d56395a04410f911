"""The choice of a transform for each coordinate, to bring draws nearer a normal.

None is imposed: a logarithm straightens a skewed scale, but bends a linear ridge.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.model._transforms import BoundTransform as Kind
from ggs.model._transforms import unconstrained

Kinds = NDArray[np.int8]

_MAX_POINTS = 1500  # more would only take longer
_MIN_GAIN = 4.0  # in log likelihood, for a transform to replace a plain coordinate
# At more than this many ranges of the draws from a bound, a transform is as good as linear, and
# only loses digits.
_FAR = 20
_SKEWED, _KURTIC = 0.5, 4.5  # moments from which an asinh is tried
# Its centres and scales, in half interquartile ranges about the median.
_ASINH = np.array([(0, 0.5), (0, 1), (0, 2), (-1.5, 1), (1.5, 1), (-3, 1), (3, 1), (-3, 3), (3, 3)])
_POINTS_FOR_ASINH = 400


def onto_the_line(lower: Vector, upper: Vector) -> Kinds:
    """The transforms that take each coordinate's range onto the whole line."""
    above, below = np.isfinite(lower), np.isfinite(upper)
    cases = [above & below, above, below]
    return np.select(cases, [Kind.LOGIT, Kind.LOG_ABOVE, Kind.LOG_BELOW]).astype(np.int8)


def _suitable(low: float, high: float, lower: float, upper: float) -> list[int]:
    """The transforms for draws from ``low`` to ``high``, with the strongest last."""
    kinds: list[int] = [Kind.PLAIN]
    if lower < low and high < upper:
        above, below = (gap < _FAR * (high - low) for gap in (low - lower, upper - high))
        kinds += [Kind.ROOT_ABOVE, Kind.LOG_ABOVE] if above else []
        kinds += [Kind.ROOT_BELOW, Kind.LOG_BELOW] if below else []
        kinds += [Kind.LOGIT] if above and below else []
    return kinds


def _asinh(points: Vector) -> Vector:
    """The best centre and scale for each coordinate, or a scale of 0 where it is near a normal."""
    points = points[:: -(-len(points) // _POINTS_FOR_ASINH)]
    z = (points - points.mean(axis=0)) / points.std(axis=0)
    cubes, found = z * z * z, np.zeros((2, points.shape[1]))
    odd = (np.abs(cubes.mean(axis=0)) > _SKEWED) | ((cubes * z).mean(axis=0) > _KURTIC)
    for i in np.flatnonzero(odd):
        low, middle, high = np.sort(points[:, i])[len(points) * np.arange(1, 4) // 4]
        centres, scales = (high - low) / 2 * _ASINH.T[..., None]
        gaps = points[:, i] - middle - centres
        misfits = np.log(np.arcsinh(gaps / scales).std(axis=1) + 1e-300)
        best = np.argmin(misfits + np.log(np.hypot(gaps, scales)).mean(axis=1))
        found[:, i] = middle + centres[best, 0], scales[best, 0]
    return found


def choose(points: Vector, lower: Vector, upper: Vector, tails: bool) -> tuple[Kinds, Vector]:
    """The transforms under which a joint normal fits the points best.

    With them come the (2, d) centres and scales of those that are ASINH, which ``tails`` allows.
    """
    size = points.shape[1]
    choices = list(map(_suitable, points.min(axis=0), points.max(axis=0), lower, upper))
    strongest = np.array([choice[-1] for choice in choices], np.int8)
    points = points[:: -(-len(points) // max(_MAX_POINTS, 4 * size))]
    kinds, asinh = np.zeros(size, np.int8), _asinh(points) if tails else np.zeros((2, size))
    for i in np.flatnonzero(asinh[1]).tolist():
        choices[i].append(Kind.ASINH)
    if max(map(len, choices)) == 1 or len(points) <= 2 * size:
        return kinds, asinh

    def column(i: int, kind: int) -> tuple[Vector, float]:
        """A standardised coordinate, and the log likelihood that it has on its own."""
        one = np.s_[i : i + 1]
        ends = asinh[:, one] if kind == Kind.ASINH else (lower[one], upper[one])
        u, log_jacobian = unconstrained(np.full(1, kind, np.int8), points[:, one], *ends)
        u = u[:, 0] - u.mean()
        norm = np.hypot.reduce(u, initial=1e-300)
        return u / norm, log_jacobian.sum() - len(u) * np.log(norm) - _MIN_GAIN * bool(kind)

    columns = [{kind: column(i, kind) for kind in choice} for i, choice in enumerate(choices)]

    def jointly(kinds: Kinds) -> tuple[float, Any, Vector, Vector]:
        chosen, scores = zip(*map(dict.__getitem__, columns, kinds.tolist()), strict=True)
        basis, spread, turn = np.linalg.svd(np.transpose(chosen), full_matrices=False)
        spread = np.maximum(spread, 1e-15)
        score = sum(scores) - len(points) * np.log(spread).sum()
        return score, kinds.copy(), basis, turn / spread[:, None]

    # Coordinates that are tied together must change together, so begin at the better extreme.
    best = max(jointly(kinds), jointly(strongest), key=lambda fit: fit[0])
    _, _, basis, duals = best
    for i, choice in enumerate(choices):
        own = basis @ (duals[:, i] / np.linalg.norm(duals[:, i]))  # what the others cannot explain
        scores = []
        for u, score in columns[i].values():
            residual = np.sum((u - basis @ (basis.T @ u)) ** 2) + (own @ u) ** 2
            scores.append(score - len(points) / 2 * np.log(max(residual, 1e-30)))
        kinds[i] = choice[np.argmax(scores)]
    return max(jointly(kinds), best, key=lambda fit: fit[0])[1], asinh
