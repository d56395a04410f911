"""The mode search of `ggs.sample`, run in normal scores, and its peaks as normals."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ggs._arrays import Vector
from ggs.components.state import Mode
from ggs.continuous.domain import Domain, Evaluator
from ggs.continuous.mixture import Fit
from ggs.continuous.search import find_modes

NEGLIGIBLE = 1e-3  # a share of the mass, allowing for the error of Laplace's approximation

_CALLS = 1500  # for each parameter searched, after which no new climbs begin
_MAX_MODES = 32  # from one search
_LADDER = 2.0 ** np.arange(0, 20, 0.5)  # distances from a summit, in its sds
_FALL = 2  # nats: a normal's, two sds out
_SAME = 2  # the squared distance, in sds, within which two peaks are one
_ROUNDING = 1e-12  # of a covariance's diagonal, so that it has a Cholesky factor


def find(
    log_likelihood: Callable[[Vector], Vector], starts: Vector, rng: np.random.Generator
) -> list[Mode]:
    """The modes under a standard normal prior, heaviest first.

    The search runs no chains, as the warm-up's own follow.
    """
    from scipy.special import ndtri, softmax

    size = starts.shape[1]
    domain = Domain(np.full(size, -np.inf), np.full(size, np.inf), np.zeros(size, bool))
    density = Evaluator(lambda z: log_likelihood(z) - np.einsum("nd,nd->n", z, z) / 2, domain)
    fits = find_modes(density, starts, rng, from_unit=ndtri, steps=0, max_calls=_CALLS * size).fits
    peaks: list[tuple[float, Vector, Vector]] = []
    for peak in sorted((_widened(density, f) for f in fits[:_MAX_MODES]), key=lambda p: -p[0]):
        gaps = ((peak[1] - mean, covariance) for _, mean, covariance in peaks)
        if all(gap @ np.linalg.solve(covariance, gap) > _SAME for gap, covariance in gaps):
            peaks.append(peak)
    shares = softmax([peak[0] for peak in peaks]).tolist() if peaks else []
    found = [Mode(*peak[1:], share) for peak, share in zip(peaks, shares, strict=True)]
    return [mode for mode in found if mode.share > NEGLIGIBLE]


def _widened(density: Evaluator, fit: Fit) -> tuple[float, Vector, Vector]:
    """A fit's log mass, mean and covariance, stretched over any plateau that its summit is on.

    A climb on a plateau, as of a place that is rounded, ends at an edge, where curvature misleads.
    """
    point, covariance = fit.peak.point, fit.peak.directions.T @ fit.peak.directions
    covariance += np.diag(_ROUNDING * covariance.diagonal())
    if fit.peak.regular:
        return fit.log_mass, point, covariance
    sds = np.sqrt(covariance.diagonal())
    offsets = np.multiply.outer(np.outer([-1, 1], _LADDER), np.diag(sds))  # side, rung, axis
    values = density((point + offsets).reshape(-1, len(point))).reshape(offsets.shape[:3])
    rungs = (values > fit.peak.log_density - _FALL).cumprod(axis=1).sum(axis=1)
    left, right = np.r_[0, _LADDER][rungs]
    factors = np.maximum((left + right) / 3, 1)  # a uniform's sd is its length over 3.5
    wider = covariance + np.diag((factors**2 - 1) * sds**2)
    growth = (np.linalg.slogdet(wider)[1] - np.linalg.slogdet(covariance)[1]) / 2
    return fit.log_mass + growth, point + (factors > 1) * (right - left) / 2 * sds, wider
