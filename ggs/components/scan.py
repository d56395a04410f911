"""A scan for narrow signals along each parameter of one component.

Over noise, the likelihood of one more component rises and falls on the scale of a signal's width:
a sample for a spike, one over the span of the data for a frequency. So each stretch of a parameter
is scanned ever more finely until neighbouring values are alike. No signal can then lie between
them, and a smooth likelihood costs only the first pass. Where two parameters both ripple, as
across an image, their plane is scanned too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector

MAX_POINTS = 2**20  # along one parameter

_DRAWS, _LINE = 64, 32  # points that choose the probe: from the prior, and along each parameter
# The probe fits this many nats worse than it might, so it is about three standard errors in size:
# large enough to feel the data, and small enough for its own square not to drown a signal.
_PROBE_MISFIT = 5
_CANDIDATES, _MAX_PROBES = 8, 4  # for further probes; and in all
_UNLIKE = 0.4  # the part of its profile's variance that a further probe must add
_CHEAP = 2**15  # points, beyond which there is no third probe
_EDGE = 1e-12  # the least quantile
_STRETCH = 251  # points; a prime keeps the grid out of step with evenly spaced data
# Successive differences have a correlation of -0.5 +- 0.045 in white noise, and of 0 +- 0.063 in
# a random walk, which is what a change-point's likelihood looks like.
_ROUGH = -0.27
_RIPPLE = 0.1  # nats: smaller differences are rounding or a solver's error
_CLIP = 4  # median differences, so that a few large ones do not hide the rest
_TIES, _CHANCE_TIES = 0.05, 0.01  # of neighbours, and of next neighbours: each step has been hit
_TREND, _PEAK = 31, 9  # points over which the trend is taken, and in which only one is a peak
_PEAKS = 24  # the outliers of each parameter that are followed up
_LEAST_TURNS = 20  # of a profile, for its parameter to be a place: a phase has two
_POINTS_A_CELL = 3  # of a plane, between turns each way: a signal's core then gets about six
_PLASTIC = 1.324717957244746  # its powers spread points evenly over a square
_POLISH, _POLISH_ROUNDS = 16, 2  # points along each line

Function = Callable[[Vector], Vector]  # the log likelihood at rows of a component's scores


def scan(
    function: Function, d: int, most: int, rng: np.random.Generator, broad: bool = False
) -> Vector:
    """Rows of scores at which signals may lie, best first. Each parameter gets ``most`` points.

    ``broad`` includes the ripples that the first pass resolves, which births alone would find.
    """
    from scipy.special import ndtri

    def at(quantiles: Vector) -> Vector:
        scores = ndtri(quantiles.reshape(-1, d).clip(_EDGE, 1 - _EDGE))
        return function(scores).reshape(quantiles.shape[:-1])

    first = _probe(at, d, rng)
    profiles = [_profile(at, first, axis, most, rng) for axis in range(d)]
    turns = np.array([_turns(values) for _, values in profiles])
    found = [(np.empty((0, d)), np.empty(0))]
    for axis, profile in enumerate(profiles):
        if len(profile[0]) > _STRETCH or (broad and turns[axis] >= _LEAST_TURNS):
            found.append(_signals(at, first, axis, profile, most, rng))
    if d > 1 and turns[axes := turns.argsort()[-2:]].min() >= _LEAST_TURNS:
        found.append(_in_plane(at, first, axes, turns[axes], most, rng))
    rows, values = map(np.concatenate, zip(*found, strict=True))
    best = rows[np.argsort(-values)[: np.isfinite(values).sum()]]
    return np.asarray(ndtri(best.clip(_EDGE, 1 - _EDGE)))


def _signals(
    at: Function,
    first: Vector,
    axis: int,
    profile: tuple[Vector, Vector],
    most: int,
    rng: np.random.Generator,
) -> tuple[Vector, Vector]:
    """The distinct outliers along one parameter, fitted, and their values."""
    found, used = list[tuple[Vector, Vector, Vector]](), 0
    for probe in _unlike_probes(at, first, axis, rng):
        places, values = _profile(at, probe, axis, most, rng) if found else profile
        peaks = _outliers(values)
        spacings = np.gradient(places)[peaks]
        polished = _polish(at, _line(probe, axis, places[peaks]), {axis: spacings})
        found.append((*polished, spacings))
        if (used := used + len(places)) > _CHEAP and len(found) > 1:
            break
    rows, values, spacings = map(np.concatenate, zip(*found, strict=True))
    near = np.abs(rows[:, axis] - rows[:, axis, None]) < spacings
    beaten = (near & (values > values[:, None])).any(axis=1)
    return rows[~beaten], values[~beaten]


def _turns(values: Vector) -> int:
    """How often a profile turns up or down."""
    steps = np.diff(values)
    return int(np.count_nonzero(np.diff(steps[np.abs(steps) > _RIPPLE] > 0)))


def _in_plane(
    at: Function,
    probe: Vector,
    axes: NDArray[np.intp],
    turns: NDArray[np.intp],
    most: int,
    rng: np.random.Generator,
) -> tuple[Vector, Vector]:
    """The outliers over two parameters at once, each in a cell of its own, and their values."""
    rows = np.tile(probe, (min(_POINTS_A_CELL * turns.prod(), most), 1))
    rows[:, axes] = (rng.random(2) + np.arange(len(rows))[:, None] / _PLASTIC ** np.r_[1, 2]) % 1
    values = _finite(at(rows)[None])[0]
    rows = rows[np.argsort(-np.abs(values - np.median(values)))[: _PEAKS * _PEAKS]]
    near = (np.abs(rows[:, axes] - rows[:, None, axes]) * turns < 2).all(axis=2)
    rows = rows[~np.tril(near, -1).any(axis=1)][:_PEAKS]
    spacings = {axis: np.full(len(rows), 0.5 / n) for axis, n in zip(axes, turns, strict=True)}
    return _polish(at, rows, spacings)


def _unlike_probes(
    at: Function, first: Vector, axis: int, rng: np.random.Generator
) -> Iterator[Vector]:
    """The first probe, and others that see what it cannot, as a sine sees what a cosine misses."""
    yield first
    probes = np.array([first, *(_probe(at, len(first), rng) for _ in range(_CANDIDATES))])
    rest = np.diff(_finite(at(_line(probes, axis, (np.arange(_STRETCH) + 0.5) / _STRETCH))))
    rest /= np.linalg.norm(rest, axis=1, keepdims=True).clip(min=_RIPPLE)
    last = 0
    for _ in range(_MAX_PROBES - 1):
        seen = rest[last] / max(float(np.linalg.norm(rest[last])), _EDGE)
        rest -= np.outer(rest @ seen, seen)
        unseen = np.square(rest).sum(axis=1)
        if unseen[last := int(unseen.argmax())] < _UNLIKE:
            return
        yield probes[last]


def _line(rows: Vector, axis: int, places: Vector) -> Vector:
    """Copies of each row, with one parameter at each of the places."""
    shape = np.broadcast_shapes((*rows.shape[:-1], 1), places.shape)
    lines = np.broadcast_to(rows[..., None, :], (*shape, rows.shape[-1])).copy()
    lines[..., axis] = places
    return lines


def _probe(at: Function, d: int, rng: np.random.Generator) -> Vector:
    """The quantiles of the component that is moved along each parameter."""
    draws = rng.random((_DRAWS, d))
    probe: Vector = draws[at(draws).argmax()]
    for axis in range(d):
        line = _line(probe, axis, (np.arange(_LINE) + rng.random()) / _LINE)
        if (values := at(line)).max() > -np.inf:
            probe = line[np.abs(values - values.max() + _PROBE_MISFIT).argmin()]
    return probe


def _profile(
    at: Function, probe: Vector, axis: int, most: int, rng: np.random.Generator
) -> tuple[Vector, Vector]:
    """Quantiles in order and the values there, with rough stretches halved until they are not."""
    offset = rng.random() / MAX_POINTS
    places, spacing, used = offset + np.arange(_STRETCH)[None] / _STRETCH, 1 / _STRETCH, _STRETCH
    values, done = at(_line(probe, axis, places)), []
    while (rough := _rough(values)).any() and (used := used + rough.sum() * _STRETCH) <= most:
        done.append((places[~rough], values[~rough]))
        spacing /= 2
        between = places[rough] + spacing
        values = np.dstack([values[rough], at(_line(probe, axis, between))]).reshape(-1, _STRETCH)
        places = np.dstack([places[rough], between]).reshape(-1, _STRETCH)
    places, values = map(np.concatenate, zip(*done, (places, values), strict=True))
    order = places[:, 0].argsort()
    return places[order].ravel(), _finite(values[order]).ravel()


def _finite(stretches: Vector) -> Vector:
    """Stretches with their lowest finite value in place of -inf."""
    finite = np.isfinite(stretches)
    lowest = np.where(finite, stretches, np.inf).min(axis=1, keepdims=True)
    return np.where(finite, stretches, np.nan_to_num(lowest, posinf=0))


def _rough(stretches: Vector) -> NDArray[np.bool_]:
    """Whether each stretch looks like white noise, and so has structure between its points."""
    values = _finite(stretches)
    steps = np.diff(values)
    limit = _CLIP * np.median(np.abs(steps), axis=1, keepdims=True)
    rough = np.zeros(len(values), bool)
    for some in steps, steps.clip(-limit, limit):
        centred = some - some.mean(axis=1, keepdims=True)
        variance = np.square(centred).mean(axis=1)
        covariance = (centred[:, 1:] * centred[:, :-1]).mean(axis=1)
        rough |= (covariance < _ROUGH * variance) & (variance > _RIPPLE**2)
    chance = (values[:, 2:] == values[:, :-2]).mean(axis=1)
    rough &= ((steps == 0).mean(axis=1) < _TIES) | (chance > _CHANCE_TIES)
    return rough


def _outliers(values: Vector) -> NDArray[np.intp]:
    """Where the values stray most from their trend: downward too, if the probe's sign is wrong."""
    from scipy.ndimage import maximum_filter1d, median_filter

    size = np.abs(values - median_filter(values, _TREND, mode="mirror"))
    peaks = np.flatnonzero(size == maximum_filter1d(size, _PEAK))
    return peaks[np.argsort(-size[peaks], kind="stable")[:_PEAKS]]


def _polish(at: Function, rows: Vector, spacings: dict[int, Vector]) -> tuple[Vector, Vector]:
    """Fit rows on coarse grids, and give their values too.

    A parameter with ``spacings`` is a place, which stays within two of those and is fitted last.
    """
    values, each = at(rows), np.arange(len(rows))
    for turn in range(_POLISH_ROUNDS):
        grid = (np.arange(_POLISH) + (turn + 0.5) / _POLISH_ROUNDS) / _POLISH
        for axis in sorted(range(rows.shape[1]), key=spacings.__contains__):
            places = grid
            if axis in spacings:
                places = rows[:, axis, None] + spacings[axis][:, None] * 2 * (2 * grid - 1)
            lines = _line(rows, axis, places)
            best = (found := at(lines)).argmax(axis=1)
            better = found[each, best] > values
            rows[better], values[better] = lines[each, best][better], found[each, best][better]
    return rows, values
