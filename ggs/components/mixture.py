"""Normal mixtures over the scores of the warm-up, which aim births and give local directions.

Cluster 0 is always the prior, so no region is ever out of reach.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ggs._arrays import Vector

_PRIOR_WEIGHT = 0.2  # so no state is over five times less likely to be proposed than by the prior
_ROUNDS = 4  # of EM: a proposal need not be the best fit
_INFLATION = 1.2  # of covariances, since a proposal too narrow costs more than one too wide
_LEAST_POINTS = 5  # in a cluster
_STEP_FLOOR = 0.3  # squared steps added to a cluster's scatter, which keep it from being flat
_ROUNDING = 1e-13  # of the scatter's diagonal, so that it has a Cholesky factor
_NEGLIGIBLE = -50  # a log share: smaller ones only make denormal numbers


@dataclass(frozen=True)
class Clusters:
    """A mixture of normals, with a cluster along the first axis of each array."""

    weights: Vector
    log_heights: Vector  # the log of weight over the root of the covariance's determinant
    means: Vector
    axes: Vector  # the columns of the covariance's Cholesky factor, as rows
    whiteners: Vector  # the factor's inverse


def only_prior(d: int) -> Clusters:
    return _describe(np.ones(1), np.zeros((1, d)), np.eye(d)[None])


def fit(points: Vector, anchors: Vector, scales: Vector) -> Clusters:
    """Fit by EM, with a cluster begun at each anchor. ``scales`` are the usual steps."""
    from scipy.spatial.distance import cdist

    n, d = points.shape
    if not d or not len(anchors) or n < _LEAST_POINTS:
        return only_prior(d)
    distances = cdist(anchors / scales, points / scales, "sqeuclidean")
    shares = (np.argmin(distances, axis=0) == np.arange(len(anchors))[:, None]).astype(float)
    for remaining in reversed(range(_ROUNDS)):
        sizes = shares.sum(axis=1)
        if not (kept := sizes >= min(d + 1, _LEAST_POINTS)).any():
            return only_prior(d)
        shares, sizes = shares[kept], sizes[kept]
        means = shares @ points / sizes[:, None]
        offsets = points.T - means[:, :, None]
        scatter = (offsets * shares[:, None]) @ offsets.transpose(0, 2, 1)
        floor = _STEP_FLOOR * scales**2 + _ROUNDING * scatter.diagonal(axis1=1, axis2=2)
        covariances = (scatter + floor[:, :, None] * np.eye(d)) / sizes[:, None, None]
        fitted = _describe(
            np.r_[_PRIOR_WEIGHT, (1 - _PRIOR_WEIGHT) * sizes / sizes.sum()],
            np.r_[np.zeros((1, d)), means],
            np.r_[np.eye(d)[None], _INFLATION * covariances],
        )
        if remaining:
            white = fitted.whiteners[1:] @ offsets
            squares = np.r_[np.square(points).sum(axis=1)[None], np.square(white).sum(axis=1)]
            logs = fitted.log_heights[:, None] - squares / 2
            shares = np.exp((logs - logs.max(axis=0)).clip(min=_NEGLIGIBLE))
            shares = shares[1:] / shares.sum(axis=0)
    return fitted


def extended(clusters: Clusters, shares: Vector, means: Vector, covariances: Vector) -> Clusters:
    """The mixture with more clusters, whose shares are beside 1 for the fitted ones together."""
    if not len(shares) or not clusters.means.shape[1]:
        return clusters
    weights = np.r_[clusters.weights[1:] / (1 - _PRIOR_WEIGHT), shares]
    weights = np.r_[_PRIOR_WEIGHT, (1 - _PRIOR_WEIGHT) * weights / weights.sum()]
    more = _describe(weights[-len(shares) :], means, _INFLATION * covariances)
    heights = clusters.log_heights + np.log(weights[: -len(shares)] / clusters.weights)
    return Clusters(
        weights,
        np.r_[heights, more.log_heights],
        np.r_[clusters.means, more.means],
        np.r_[clusters.axes, more.axes],
        np.r_[clusters.whiteners, more.whiteners],
    )


def _describe(weights: Vector, means: Vector, covariances: Vector) -> Clusters:
    factors = np.linalg.cholesky(covariances)
    diagonals = factors.diagonal(axis1=1, axis2=2)
    # Inverting with a unit diagonal keeps the accuracy when scales differ by many orders.
    whiteners = np.linalg.inv(factors / diagonals[:, :, None]) / diagonals[:, None, :]
    return Clusters(
        weights=weights,
        log_heights=np.log(weights) - np.log(diagonals).sum(axis=1),
        means=means,
        axes=np.ascontiguousarray(factors.transpose(0, 2, 1)),
        whiteners=np.ascontiguousarray(whiteners),
    )
