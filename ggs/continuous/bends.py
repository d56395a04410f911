"""A map that straightens funnels and curved ridges, where a few coordinates drive the rest.

The coordinates are standardised and ordered, drivers first, into y. Each y[i] is then taken to be
normal, with a log scale that is linear in the drivers, and a mean that is linear in the earlier y
with slopes that are linear in the drivers. Its standardised residual is the new coordinate.
"""

from __future__ import annotations

import numpy as np

from ggs._arrays import Vector

Bend = dict[str, Vector]

MAX_DIMENSION = 60
_MAX_DRIVERS = 3
_MAX_POINTS = 3000
_MIN_T = 4.0  # the t statistic of a term that is kept; high, as the points are correlated
_MIN_GAIN = 0.2  # in log likelihood a point, on points held out, for each driver


def _terms(bend: Bend, points: Vector) -> tuple[Vector, Vector]:
    """The columns (1, y) and (1, drivers). Drivers are clipped, so that nothing explodes."""
    y = np.linalg.solve(bend["root"].T, (points - bend["centre"]).T).T
    drivers = y[:, : bend["limits"].shape[1]].clip(*bend["limits"])
    return np.insert(y, 0, 1, axis=1), np.insert(drivers, 0, 1, axis=1)


def apply(bend: Bend, points: Vector) -> tuple[Vector, Vector]:
    """Points, a row each, straightened, and the log Jacobian of that up to a constant."""
    y, drivers = _terms(bend, points)
    means = sum(
        driver[:, None] * (y[:, :-1] @ bend["slopes"][:, k].T) for k, driver in enumerate(drivers.T)
    )
    log_scales = drivers @ bend["log_scales"].T
    return (y[:, 1:] - means) * np.exp(-log_scales), -log_scales.sum(axis=1)


def _regress(terms: Vector, values: Vector, weights: Vector, prune: bool) -> Vector:
    """Weighted least squares, which may drop the terms that noise could explain, weakest first.

    In the neck of a funnel the least error in a mean outweighs the scale, and bars the way.
    """
    weighted = terms.T * weights
    gram = weighted @ terms
    gram[np.diag_indices_from(gram)] *= 1 + 1e-10  # some of the products are equal
    inverse = np.linalg.inv(gram)
    slopes = inverse @ (weighted @ values)
    noise = np.mean(weights * (values - terms @ slopes) ** 2)
    kept = np.arange(1, len(slopes))
    while prune and len(kept):
        strength = slopes[kept] ** 2 / inverse.diagonal()[kept]
        if strength.min() > _MIN_T**2 * noise:
            break
        kept = np.delete(kept, strength.argmin())
        used = np.r_[0, kept]
        inverse[:] = 0
        inverse[np.ix_(used, used)] = np.linalg.inv(gram[np.ix_(used, used)])
        slopes = inverse @ (weighted @ values)
    return slopes


def _fit(points: Vector, leaders: list[int], prune: bool = False) -> Bend:
    count, size = points.shape
    order = leaders + [i for i in range(size) if i not in leaders]
    centre, scales = points.mean(axis=0), points.std(axis=0)
    leading = ((points - centre) / scales)[:, leaders]
    bend = {
        "centre": centre,
        "root": np.diag(scales)[order],
        "limits": np.array([leading.min(axis=0) - 2, leading.max(axis=0) + 2]),
        "slopes": np.zeros((size, len(leaders) + 1, size)),
        "log_scales": np.zeros((size, len(leaders) + 1)),
    }
    y, drivers = _terms(bend, points)
    for i in range(size):
        known = drivers[:, : i + 1]
        terms = (known[:, :, None] * y[:, None, : i + 1]).reshape(count, -1)
        to_scales, log_scale = np.linalg.pinv(known), np.zeros(count)
        for rounds_left in reversed(range(4)):
            weights = np.exp(-2 * (log_scale - log_scale.mean()))
            funnel = not rounds_left and float(np.ptp(log_scale)) > 3
            slopes = _regress(terms, y[:, i + 1], weights, prune and funnel)
            # For a standard normal the mean of log |r| is -0.635.
            scales = to_scales @ (np.log(np.abs(y[:, i + 1] - terms @ slopes) + 1e-12) + 0.635)
            log_scale = known @ scales
        bend["slopes"][i, : len(scales), : i + 1] = slopes.reshape(len(scales), -1)
        bend["log_scales"][i, : len(scales)] = scales
    return bend


def _score(points: Vector, leaders: list[int]) -> float:
    """The log likelihood of each half of the points under the fit to the other, with t tails."""
    score = 0.0
    for train, test in (halves := np.array_split(points, 2)), halves[::-1]:
        bend = _fit(train, leaders)
        residuals, log_jacobian = apply(bend, test)
        score += np.mean(log_jacobian - 6.5 * np.log1p(residuals**2 / 12).sum(axis=1))
        score -= np.linalg.slogdet(bend["root"])[1]
    return score / 2


def choose(points: Vector) -> Bend | None:
    """The bend for points in chain order, or None if none helps."""
    points = points[:: -(-len(points) // _MAX_POINTS)]
    count, size = points.shape
    if not 1 < size <= MAX_DIMENSION or count < 20 * size:
        return None
    centred = points - points.mean(axis=0)
    y, triangle = np.linalg.qr(centred)
    if not (np.abs(triangle.diagonal()) > 1e-10 * np.linalg.norm(centred, axis=0)).all():
        return None
    # A driver changes the covariance of the others, which third moments show cheaply.
    y, columns = (
        np.arcsinh(part / (np.median(np.abs(part), axis=0) + 1e-300)) for part in (y, centred)
    )
    y, columns = (y - y.mean(axis=0)) / y.std(axis=0), columns - columns.mean(axis=0)
    pull = [np.sum(((y.T * column / column.std()) @ y) ** 2) for column in columns.T]
    candidates = [int(i) for i in np.argsort(pull)[::-1][:5]]
    leaders: list[int] = []
    best = _score(points, leaders)
    while len(leaders) < min(_MAX_DRIVERS, size - 1):
        score, leader = max(
            (_score(points, [*leaders, i]), i) for i in candidates if i not in leaders
        )
        if not score > best + _MIN_GAIN:
            break
        best, leaders = score, [*leaders, leader]
    return _fit(points, leaders, prune=True) if leaders else None
