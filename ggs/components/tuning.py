"""What the chains learn together from each window of the warm-up."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.components import mixture
from ggs.components._within import Move
from ggs.results import diagnostics
from ggs.results.trace import Columns
from ggs.run.kernel import State

_MAX_POINTS = 1500
_MAX_CLUSTERS = 200
_APART = 7  # strides in each parameter, beyond which a point has a cluster of its own
_MAX_PAST_COUNT = 64  # ranking is quadratic, and so large a state gains little from joint moves
_MAX_PAST_STATES = 300


class Window:
    """The last two thirds of each chain's draws in a window: the first third explored."""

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

    def mixing(self) -> tuple[float, float, float]:
        """The worst R-hat, and the autocorrelation times within chains of the count and the rest.

        A window is too short for more than the first lag.
        """
        rhats, times = [1.0], {"count": 1.0, "": 1.0}
        for name, values in self.series.items():
            if values.min() < values.max():
                rhats.append(diagnostics.rhat(values))
                ranks = np.searchsorted(np.sort(values, axis=None), values).astype(float)
                change = np.mean(np.diff(ranks) ** 2)
                times[name] = max(1, 4 * ranks.var(axis=1).mean() / change - 1) if change else 1
        return max(rhats), times.pop("count"), max(times.values())


def _spread(array: NDArray[Any], most: int) -> NDArray[Any]:
    """At most so many rows. The golden ratio keeps the choice out of step with any period."""
    if len(array) <= most:
        return array
    return array.take((np.arange(most) * 0.6180339887498949 % 1 * len(array)).astype(int), axis=0)


def crowded(count_prior: Vector, crowd: int) -> Vector:
    """A prior that forces the count up to ``crowd``, where that is allowed.

    Some components help only together, as the two ends of a short segment do, and no path of
    single births leads to them. Spare components fall into such places, and stay when the rest go.
    """
    pushed: Vector = count_prior + 30 * np.minimum(np.arange(len(count_prior)), crowd)
    return pushed


def learn_scales(states: list[State]) -> Vector:
    """Each parameter's geometric mean stride along its axis."""
    logs, count = sum(state["strides"] for state in states)  # type: ignore[misc]
    scales: Vector = np.exp((logs + np.log(states[0]["scales"])) / (count + 1)).clip(1e-17, 1)
    return scales


def learn_mixtures(window: Window, states: list[State], scales: Vector) -> dict[str, Any]:
    m, d = window.shared.shape[1], window.scores.shape[1]
    turnover = np.concatenate([state["turnover"][: state["turned"]] for state in states])
    # Whole draws from every chain put a cluster on each lasting component, in each of its modes.
    draws = _spread(np.arange(len(window.counts))[::-1], 12)
    lasting = np.concatenate([window.scores[window.rows(draw)] for draw in draws])
    typical = int(window.counts.mean()) + 1
    most = min(_MAX_POINTS, 300 + 60 * typical)
    points = np.r_[_spread(window.scores, most), _spread(turnover, most)]
    clusters = min(_MAX_CLUSTERS, 2 * typical + 6, len(points) // (5 * (d + 1)))
    anchors = np.r_[_apart(lasting, scales[m:], clusters), _spread(points[::-1], 4)]
    shared = _spread(window.shared_scores, _MAX_POINTS)
    modes = _apart(shared[::5], scales[:m], min(4, len(shared) // (20 * m + 1)))
    return {
        "component_mixture": mixture.fit(points, anchors, scales[m:]),
        "shared_mixture": mixture.fit(shared, modes, scales[:m]),
    }


def _apart(points: Vector, scales: Vector, most: int) -> Vector:
    """Points that are many strides from each other, each the farthest from those before it."""
    chosen: list[int] = []
    squares = np.full(len(points), np.inf)
    while squares.size and squares.max() > _APART**2 * len(scales) and len(chosen) < max(most, 1):
        chosen.append(int(squares.argmax()))
        squares = np.minimum(squares, np.square((points - points[chosen[-1]]) / scales).sum(axis=1))
    return points[chosen]


def learn_past(window: Window, ordered: bool) -> dict[str, Any]:
    """The states whose differences are directions, by count, and the parameter to rank rows by."""
    draws = _spread(np.arange(len(window.counts)), _MAX_PAST_STATES)
    draws = draws[np.argsort(window.counts[draws], kind="stable")]
    counts = window.counts[draws]
    key = -1 if ordered else _best_key(window)
    parts = []
    for count in np.unique(counts):
        same = draws[counts == count]
        rows = window.starts[same, None] + np.arange(count if count <= _MAX_PAST_COUNT else 0)
        ranked = _ranked(window.values[rows], key).reshape(len(same), -1)
        parts.extend(np.c_[window.shared[same], ranked])
    sizes = np.array([len(part) for part in parts], np.int64)
    by_count = np.searchsorted(counts, np.arange(min(counts[-1], _MAX_PAST_COUNT) + 2))
    return {"key": key, "past": [np.concatenate([*parts, [0]]), np.cumsum(sizes) - sizes, by_count]}


def _ranked(states: Vector, key: int) -> Vector:
    if key < 0:
        return states
    return np.take_along_axis(states, states[:, :, key].argsort(axis=1)[:, :, None], axis=1)


def _best_key(window: Window) -> int:
    """The parameter whose order matches components best from draw to draw."""
    count = int(np.bincount(window.counts).argmax())
    draws = _spread(np.flatnonzero(window.counts == count), 50)
    states = window.scores[window.starts[draws, None] + np.arange(min(count, _MAX_PAST_COUNT))]
    volumes = [
        np.log(_ranked(states, key).var(axis=0) + 1e-300).sum() for key in range(states.shape[2])
    ]
    return int(np.argmin(volumes))


def move_weights(tallies: Vector, usable: NDArray[np.bool_], jump_share: float) -> Vector:
    """The probability of each move, from what each has gained for an evaluation.

    The jumps get ``jump_share`` of the evaluations. No usable move is ever dropped, as a gain
    that is small on average may be the only way out of somewhere.
    """
    gains, evaluations, tries = tallies
    merit = gains / (evaluations + 20) * usable
    shares = np.zeros(len(usable))
    within, jumps = slice(Move.LOCAL, Move.BIRTH), slice(Move.BIRTH, None)
    for group, share, floor in [(within, 0.8 * (1 - jump_share), 0.1), (jumps, jump_share, 0.04)]:
        best = merit[group].max()
        scores = ((merit[group] / best if best else 1) + floor) * usable[group]
        shares[group] = share * scores / (scores.sum() or 1)
    shares[Move.AXIS] = 0.2 * (1 - jump_share)
    shares[Move.BIRTH] = max(shares[Move.BIRTH], 0.4 * jump_share * usable[Move.BIRTH])
    # Where fresh draws are often accepted they renew the state by themselves, and most cheaply.
    # That holds only while nothing mixes much more slowly than the count.
    fresh = [Move.BIRTH, Move.REDRAW]
    shares[fresh] *= 1 + min(6, 25 * merit[fresh].min()) * (jump_share > 0.35)
    costs = np.where(np.arange(len(usable)) < Move.BIRTH, (evaluations + 3) / (tries + 1), 1)
    weights: Vector = shares / costs.clip(min=1)
    return weights / float(weights.sum())


def rescue_stragglers(window: Window, states: list[State], scales: Vector) -> None:
    """Move each chain that fits far worse than the best one to where that is.

    The margin allows for the volume that a better fit gives up, so that no rival mode is lost.
    """
    log_density, counts = window.series["log_density"], window.series["count"].mean(axis=1)
    best = int(np.argmax(np.median(log_density, axis=1)))
    m = window.shared.shape[1]
    volume = -np.log(scales[m:]).sum() + len(scales[m:])
    for state, values, count in zip(states, log_density, counts, strict=True):
        margin = 20 + len(states[best]["z"]) + volume * max(0, counts[best] - count)
        if values.max() < np.median(log_density[best]) - margin:
            for name in ("z", "x", "count", "log_likelihood", "log_density"):
                state[name] = states[best][name]
