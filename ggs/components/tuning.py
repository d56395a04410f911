"""What the chains learn together from each window of the warm-up."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.components import mixture
from ggs.components.mixture import Clusters
from ggs.components.state import Archive, ComponentState
from ggs.results import diagnostics
from ggs.results.trace import Columns

# Caps that keep tuning to a few milliseconds a window. Only speed depends on them.
_MAX_POINTS, _LEAST_POINTS, _POINTS_A_COMPONENT = 1500, 300, 60  # to which a mixture is fitted
_MAX_CLUSTERS, _SPARE_CLUSTERS, _MAX_SHARED_CLUSTERS = 200, 6, 4
_POINTS_A_PARAMETER = 5  # that each cluster must have
_ANCHOR_DRAWS, _TURNOVER_ANCHORS = 12, 4  # three draws from each of four chains
_MAX_ARCHIVED_COUNT = 64  # ranking is quadratic, and so large a state gains little from joint moves
_MAX_ARCHIVED_STATES, _KEY_DRAWS = 300, 50

_APART = 7  # usual steps in each parameter, beyond which a point has a cluster of its own
_LEAST_SCALE = 1e-17  # below the rounding of a score
_GOLDEN = 0.6180339887498949


class Window:
    """The last two thirds of each chain's draws in a window: the first third is burn-in."""

    def __init__(self, last: list[Columns]) -> None:
        skip = len(last[0]["count"]) // 3
        self.series = {
            name: np.array([columns[name][skip:] for columns in last])
            for name in last[0]
            if name not in ("_components", "_scores")
        }
        self.counts = self.series["count"].ravel()
        self.starts = np.cumsum(self.counts) - self.counts
        self.values, self.scores = (
            np.concatenate([one[name][one["count"][:skip].sum() :] for one in last])
            for name in ("_components", "_scores")
        )
        self.shared, self.shared_scores = (
            np.concatenate(self.series.pop(name)) for name in ("draws", "_shared_scores")
        )
        for i, values in enumerate(self.shared.T):
            self.series[f"shared {i}"] = values.reshape(len(last), -1)

    def rows(self, draw: int) -> slice:
        return slice(self.starts[draw], self.starts[draw] + self.counts[draw])

    def states(self, count: int) -> Vector:
        """The scores of the draws that have so many components, as flat vectors."""
        draws = np.flatnonzero(self.counts == count)
        rows = self.scores[self.starts[draws, None] + np.arange(count)]
        return np.hstack([self.shared_scores[draws], rows.reshape(len(draws), -1)])

    def mixing(self) -> tuple[float, dict[str, float]]:
        """The worst R-hat, and each quantity's autocorrelation time within chains.

        A window is too short for more than the first lag.
        """
        rhats, times = [1.0], dict.fromkeys(self.series, 1.0)
        for name, values in self.series.items():
            if values.min() < values.max():
                rhats.append(diagnostics.rhat(values))
                ranks = np.searchsorted(np.sort(values, axis=None), values).astype(float)
                if change := np.mean(np.diff(ranks) ** 2):
                    times[name] = max(1, 4 * ranks.var(axis=1).mean() / change - 1)
        return max(rhats), times


def spread(array: NDArray[Any], most: int) -> NDArray[Any]:
    """At most so many rows. The golden ratio keeps the choice out of step with any period."""
    if len(array) <= most:
        return array
    return array.take((np.arange(most) * _GOLDEN % 1 * len(array)).astype(int), axis=0)


def learn_scales(states: list[ComponentState], before: Vector) -> Vector:
    """Each parameter's geometric mean step along its axis."""
    logs, count = np.sum([state.tallies.steps for state in states], axis=0)
    scales: Vector = np.exp((logs + np.log(before)) / (count + 1)).clip(_LEAST_SCALE, 1)
    return scales


def learn_mixtures(
    window: Window, states: list[ComponentState], scales: Vector
) -> tuple[Clusters, Clusters]:
    """The mixtures for the shared parameters and for one component."""
    m, d = window.shared.shape[1], window.scores.shape[1]
    turnover = np.concatenate([one.tallies.turnover[: one.tallies.turned[0]] for one in states])
    # Whole draws from every chain put a cluster on each lasting component, in each of its modes.
    draws = spread(np.arange(len(window.counts))[::-1], _ANCHOR_DRAWS)
    lasting = np.concatenate([window.scores[window.rows(draw)] for draw in draws])
    typical = int(window.counts.mean()) + 1
    most = min(_MAX_POINTS, _LEAST_POINTS + _POINTS_A_COMPONENT * typical)
    points = np.r_[spread(window.scores, most), spread(turnover, most)]
    clusters = min(
        _MAX_CLUSTERS, 2 * typical + _SPARE_CLUSTERS, len(points) // (_POINTS_A_PARAMETER * (d + 1))
    )
    anchors = np.r_[apart(lasting, scales[m:], clusters), spread(points[::-1], _TURNOVER_ANCHORS)]
    shared = spread(window.shared_scores, _MAX_POINTS)
    most = min(_MAX_SHARED_CLUSTERS, len(shared) // (4 * _POINTS_A_PARAMETER * m + 1))
    modes = apart(shared[::_POINTS_A_PARAMETER], scales[:m], most)
    return mixture.fit(shared, modes, scales[:m]), mixture.fit(points, anchors, scales[m:])


def apart(points: Vector, scales: Vector, most: int) -> Vector:
    """Points that are many steps from each other, each the farthest from those before it."""
    chosen: list[int] = []
    squares = np.full(len(points), np.inf)
    while squares.size and squares.max() > _APART**2 * len(scales) and len(chosen) < max(most, 1):
        chosen.append(int(squares.argmax()))
        squares = np.minimum(squares, np.square((points - points[chosen[-1]]) / scales).sum(axis=1))
    return points[chosen]


def learn_archive(window: Window, ordered: bool) -> Archive:
    """The states whose differences are directions, by count, and the parameter to rank rows by."""
    draws = spread(np.arange(len(window.counts)), _MAX_ARCHIVED_STATES)
    draws = draws[np.argsort(window.counts[draws], kind="stable")]
    counts = window.counts[draws]
    key = -1 if ordered else _usual_key(window)
    parts = []
    for count in np.unique(counts):
        same = draws[counts == count]
        rows = window.starts[same, None] + np.arange(count if count <= _MAX_ARCHIVED_COUNT else 0)
        ranked = _ranked(window.values[rows], key).reshape(len(same), -1)
        parts.extend(np.c_[window.shared[same], ranked])
    sizes = np.array([len(part) for part in parts], np.int64)
    by_count = np.searchsorted(counts, np.arange(min(counts[-1], _MAX_ARCHIVED_COUNT) + 2))
    return Archive(np.concatenate([*parts, [0]]), np.cumsum(sizes) - sizes, by_count, key)


def _ranked(states: Vector, key: int) -> Vector:
    if key < 0:
        return states
    return np.take_along_axis(states, states[:, :, key].argsort(axis=1)[:, :, None], axis=1)


def _usual_key(window: Window) -> int:
    count = int(np.bincount(window.counts).argmax())
    draws = spread(np.flatnonzero(window.counts == count), _KEY_DRAWS)
    rows = window.starts[draws, None] + np.arange(min(count, _MAX_ARCHIVED_COUNT))
    return best_key(window.scores[rows])


def best_key(states: Vector) -> int:
    """The parameter whose order best matches the rows of (draw, row, parameter) scores."""
    volumes = [
        np.log(_ranked(states, key).var(axis=0) + 1e-300).sum() for key in range(states.shape[2])
    ]
    return int(np.argmin(volumes))
