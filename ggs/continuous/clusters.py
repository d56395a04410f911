"""Several Student-t components for a mode that one does not fit, by EM."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs.continuous.mixture import Student
from ggs.continuous.preconditioner import Preconditioner

_MAX_POINTS = 2400
_MAX_COUNT = 16
_POINTS_A_COORDINATE = 12  # for each component
_ROUNDS = 12  # of EM: a proposal need not be the best fit
_PRIOR_POINTS = 2  # for each coordinate, of a round prior that keeps a covariance regular
_MIN_GAIN = 0.08  # in log likelihood a point, on points held out, for each doubling
_CLIP = 3  # sds, so that no one point sets a moment
_APART, _NARROWER = 1.0, 0.85  # how the halves of a cluster start: in sds, and as a ratio
_WIDENING = 1.1  # a proposal is better too wide than too narrow


class _Clusters(NamedTuple):
    log_shares: Vector  # (k,)
    centres: Vector  # (k, d)
    roots: Vector  # (k, d, d): lower Cholesky factors


def _dof(size: int) -> float:
    """Tails that are heavy, but cost little efficiency in that many dimensions."""
    return 6.0 + size


def _log_parts(clusters: _Clusters, z: Vector) -> tuple[Vector, Vector]:
    """For each (cluster, point): the weighted log density, up to a constant, and |z|^2."""
    size = z.shape[1]
    white = (z - clusters.centres[:, None]) @ np.linalg.inv(clusters.roots).swapaxes(1, 2)
    squares = np.einsum("knd,knd->kn", white, white)
    volumes = np.log(np.diagonal(clusters.roots, axis1=1, axis2=2)).sum(axis=1)
    falls = (_dof(size) + size) / 2 * np.log1p(squares / _dof(size))
    return (clusters.log_shares - volumes)[:, None] - falls, squares


def _improve(clusters: _Clusters, z: Vector, rounds: int) -> _Clusters:
    size = z.shape[1]
    for _ in range(rounds):
        parts, squares = _log_parts(clusters, z)
        shares = np.exp(parts - parts.max(axis=0))
        shares /= shares.sum(axis=0)
        weights = shares * (_dof(size) + size) / (_dof(size) + squares) + 1e-12
        counts = shares.sum(axis=1)[:, None, None] + 1
        centres = weights @ z / weights.sum(axis=1)[:, None]
        gaps = z - centres[:, None]
        scatters = (gaps.swapaxes(1, 2) * weights[:, None]) @ gaps / counts
        # The geometric mean of the variances keeps a thin cluster thin.
        scatters += 1e-9 * np.eye(size)
        typical = np.exp(np.linalg.slogdet(scatters)[1] / size)[:, None, None] + 1 / counts**2
        prior = _PRIOR_POINTS * size
        covariances = (counts * scatters + prior * typical * np.eye(size)) / (counts + prior)
        log_shares = np.log(counts.ravel() / counts.sum())
        clusters = _Clusters(log_shares, centres, np.linalg.cholesky(covariances))
    return clusters


def _split(clusters: _Clusters, z: Vector) -> _Clusters:
    """Each cluster as two: apart along the direction of its skew, and one wider than the other."""
    owners, steps = _log_parts(clusters, z)[0].argmax(axis=0), []
    for k, (centre, root) in enumerate(zip(clusters.centres, clusters.roots, strict=True)):
        white = np.linalg.solve(root, (z[owners == k] - centre).T).clip(-_CLIP, _CLIP)
        skew = white @ (white**2).sum(axis=0) + 1e-12
        steps.append(_APART * root @ skew / np.linalg.norm(skew))
    return _Clusters(
        np.tile(clusters.log_shares - np.log(2), 2),
        np.vstack([clusters.centres + steps, clusters.centres - steps]),
        np.vstack([clusters.roots, _NARROWER * clusters.roots]),
    )


def choose(whole: Preconditioner, u: Vector) -> list[Student] | None:
    """The components for points in chain order, or None if one is as good."""
    z = whole.whiten(u[:: -(-len(u) // _MAX_POINTS)])
    size, (train, test) = z.shape[1], np.array_split(z, 2)

    def score(clusters: _Clusters) -> float:
        return float(np.logaddexp.reduce(_log_parts(clusters, test)[0], axis=0).mean())

    best = tried = _improve(_Clusters(np.zeros(1), z.mean(0)[None], np.eye(size)[None]), train, 4)
    most = min(_MAX_COUNT, len(train) / (_POINTS_A_COORDINATE * size))
    # A ring gains nothing from two components, and much from four.
    while 2 * len(tried.centres) <= min(most, 4 * len(best.centres)):
        tried = _improve(_split(tried, train), train, _ROUNDS)
        if score(tried) > score(best) + _MIN_GAIN:
            best = tried
    if len(best.centres) == 1:
        return None
    students = []
    for log_share, centre, root in zip(*_improve(best, z, _ROUNDS // 2), strict=True):
        directions = _WIDENING * root.T @ whole.directions
        shape = Preconditioner(whole.centre + centre @ whole.directions, directions)
        students.append(Student.of(shape, _dof(size), float(log_share)))
    return students
