"""The mixtures that jumps between modes draw from, fitted to draws and to the search's modes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.components import mixture
from ggs.components.mixture import Clusters
from ggs.components.model import Rows
from ggs.components.state import JointMixture, Mode, Tuning
from ggs.components.tuning import Window, apart

MAX_JOINT = 120  # parameters: a window's draws say nothing of a larger covariance
_COMMON = 0.08  # of the draws, for a count to get a mixture: a third of those of one chain in four
_LEAST_CLUSTERS, _MAX_CLUSTERS = 4, 12  # that a count may have: at least one for each chain
_POINTS_A_PARAMETER = 5  # for each further cluster
_SEARCHED = 0.25  # the weight added to a count for the search's modes, beside 1 for all the draws


def with_modes(tuning: Tuning, window: Window, layout: Rows) -> Tuning:
    """The tuning with joint mixtures for a window's draws, and proposals of the search's modes."""
    modes = tuning.search.modes
    return replace(
        tuning,
        component_mixture=_with_rows_of(tuning.component_mixture, modes, layout),
        joint=_joint(window, modes, layout, tuning.archive.key, tuning.scales),
    )


def _order(states: Vector, layout: Rows, key: int) -> NDArray[np.intp]:
    """For each state of one count, the permutation of its entries that ranks its rows."""
    n, (d, m) = len(states), (layout.d, layout.m)
    keys = states[:, m + key :: d] if key >= 0 else np.zeros((n, layout.count(states[0])))
    rows = m + d * keys.argsort(axis=1, kind="stable")[:, :, None] + np.arange(d)
    return np.c_[np.tile(np.arange(m), (n, 1)), rows.reshape(n, -1)]  # type: ignore[no-any-return]


def ranked(states: Vector, layout: Rows, key: int) -> Vector:
    """States of one count with their rows in order of column ``key``, unless that is -1."""
    return np.take_along_axis(states, _order(states, layout, key), axis=1)


def fit_states(states: Vector, layout: Rows, key: int, scales: Vector) -> Clusters:
    """A mixture for the scores of states of one count, with their rows ranked by column ``key``."""
    points = ranked(states, layout, key)
    steps = scales[layout.parameters(layout.count(states[0]))]
    most = len(points) // (_POINTS_A_PARAMETER * (len(steps) + 1))
    anchors = apart(points, steps, min(_LEAST_CLUSTERS + most, _MAX_CLUSTERS))
    return mixture.fit(points, anchors, steps)


def _shares(modes: list[Mode]) -> Vector:
    """Weights for proposing modes, up to 1 in all. The root allows for error in their masses."""
    shares = np.array([mode.share for mode in modes])
    roots: Vector = np.sqrt(shares)
    return roots * float(min(shares.sum(), 1) / (roots.sum() or 1))


def _joint(
    window: Window, modes: list[Mode], layout: Rows, key: int, scales: Vector
) -> JointMixture:
    """Mixtures for the counts that the chains often have, and for those of the modes."""
    weights: dict[int, float] = {}
    mixtures: dict[int, Clusters] = {}
    for count, share in enumerate(np.bincount(window.counts) / len(window.counts)):
        if share > _COMMON and 0 < layout.m + count * layout.d <= MAX_JOINT:
            weights[count] = share
            mixtures[count] = fit_states(window.states(count), layout, key, scales)
    for count in sorted({layout.count(mode.mean) for mode in modes}):
        found = [mode for mode in modes if layout.count(mode.mean) == count]
        orders = _order(np.array([mode.mean for mode in found]), layout, key)
        pairs = list(zip(found, orders, strict=True))
        means = np.array([mode.mean[order] for mode, order in pairs])
        covariances = np.array([mode.covariance[np.ix_(order, order)] for mode, order in pairs])
        fitted = mixtures.get(count) or mixture.only_prior(means.shape[1])
        weights[count] = weights.get(count, 0) + _SEARCHED * _shares(found).sum()
        mixtures[count] = mixture.extended(fitted, _shares(found), means, covariances)
    shares = np.array(list(weights.values()), float)
    counts = np.array(list(weights), np.int64)
    return JointMixture(counts, shares / (shares.sum() or 1), list(mixtures.values()), key)


def _with_rows_of(clusters: Clusters, modes: list[Mode], layout: Rows) -> Clusters:
    """A mixture for one component, with a cluster added for each mode of one row."""
    m, found = layout.m, [mode for mode in modes if layout.count(mode.mean) == 1]
    means = np.array([mode.mean[m:] for mode in found])
    covariances = np.array([mode.covariance[m:, m:] for mode in found])
    return mixture.extended(clusters, _shares(found), means, covariances)
