"""Models of components that have several modes or one narrow one, each with its exact answer."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy import special, stats


class Problem(NamedTuple):
    model: dict[str, Any]  # the arguments of sample_components
    event: Callable  # of (components, shared): an array of indicators
    exact: np.ndarray  # their probabilities


def _linear_evidence(designs, y, spread, noises):
    """log p(y) for (..., terms, points) designs with normal coefficients, over a grid of noises."""
    values, vectors = np.linalg.eigh(designs @ designs.swapaxes(-1, -2))
    along = np.einsum("...ij,...i->...j", vectors, designs @ y) ** 2
    logs = [
        ((along / (values + (s / spread) ** 2)).sum(-1) - y @ y) / (2 * s * s)
        - np.log1p(values * (spread / s) ** 2).sum(-1) / 2
        - len(y) * math.log(s)
        for s in noises
    ]
    return special.logsumexp(logs, axis=0) - math.log(len(noises))


def _waves(t, y, low, high, count):
    """Sinusoids over an offset in unknown noise; and the evidence at any rows of frequencies."""

    @numba.njit
    def log_likelihood(waves, shared):
        total = 0.0
        for i in range(len(t)):
            rest = y[i] - shared[0]
            for j in range(len(waves)):
                angle = 2 * math.pi * waves[j, 0] * t[i]
                rest -= waves[j, 1] * math.cos(angle) + waves[j, 2] * math.sin(angle)
            total += rest * rest
        return -0.5 * total / shared[1] ** 2 - len(t) * math.log(shared[1])

    def evidence(frequencies):
        angles = 2 * np.pi * frequencies[..., None] * t
        designs = np.concatenate([np.cos(angles), np.sin(angles), angles[..., :1, :] * 0 + 1], -2)
        return _linear_evidence(designs, y, 5, np.geomspace(0.1, 10, 161)[1::2])

    size = stats.norm(0, 5)
    model = {
        "log_likelihood": log_likelihood,
        "component": {"frequency": stats.uniform(low, high - low), "cosine": size, "sine": size},
        "count": count,
        "shared": {"offset": size, "noise": stats.loguniform(0.1, 10)},
    }
    return model, evidence


def _middles(low, high, n):
    return np.linspace(low, high, 2 * n + 1)[1::2]


def aliases(seed):
    """A sinusoid, or none, seen on 30 of 200 nights: four daily aliases fit about as well."""
    rng = np.random.default_rng(seed)
    t = rng.choice(200, 30, replace=False) + rng.normal(0, 0.012, 30) - 100
    y = 3 * np.sin(2 * np.pi * 0.31 * t + seed) + rng.normal(1, 1, 30)
    model, evidence = _waves(t, y, 0.05, 1.95, stats.randint(0, 2))
    grid = _middles(0.05, 1.95, 12_000)
    logs = np.r_[
        _linear_evidence(np.ones((1, 30)), y, 5, np.geomspace(0.1, 10, 161)[1::2]),
        evidence(grid[:, None]) - math.log(len(grid)),
    ]
    exact = np.bincount((2 * grid).astype(int), special.softmax(logs)[1:])
    return Problem(model, lambda rows, _: ((2 * rows[:, :1]).astype(int) == range(4)).any(0), exact)


def two_aliased(seed):
    """A strong sinusoid and a weak one, each with a daily alias."""
    rng = np.random.default_rng(seed)
    t = rng.choice(60, 40, replace=False) + rng.normal(0, 0.008, 40) - 30
    y = 5 * np.sin(2 * np.pi * 0.13 * t) + 2 * np.cos(2 * np.pi * 0.37 * t) + rng.normal(0, 1, 40)
    model, evidence = _waves(t, y, 0.05, 0.95, 2)
    near = _middles(-0.006, 0.006, 50)
    strong, weak = (np.r_[f + near, 1 - f + near] for f in (0.13, 0.37))
    p = special.softmax(evidence(np.stack(np.meshgrid(strong, weak, indexing="ij"), -1)))
    return Problem(
        model,
        lambda rows, _: (abs(rows[:, :1] - [0.13, 0.37, 0.87, 0.63]) < 0.01).any(0),
        np.array([p[:50].sum(), p[:, :50].sum(), p[50:].sum(), p[:, 50:].sum()]),
    )


def ten_years(seed, highest=4.1):
    """One clear sinusoid among 3,650 distinguishable frequencies for each cycle a day."""
    rng = np.random.default_rng(seed)
    t, frequency = rng.uniform(0, 3650, 120), rng.uniform(0.1, highest - 0.1)
    y = 1.8 * np.sin(2 * np.pi * frequency * t + seed) + rng.normal(0, 1, 120)
    model, _ = _waves(t, y, 0.01, highest, stats.poisson(1))
    return Problem(model, lambda rows, _: (abs(rows[:, :1] - frequency) < 1e-4).any(0), np.ones(1))


def spikes_in(y):
    """The model of spikes in white noise."""

    @numba.njit
    def log_likelihood(spikes, shared):
        total = 0.0
        for at, height in spikes:
            total += height * y[int(at)]
            for other, more in spikes:
                total -= height * more * (int(at) == int(other)) / 2
        return total

    component = {"place": stats.uniform(0, len(y)), "height": stats.norm(0, 10)}
    return {"log_likelihood": log_likelihood, "component": component, "count": stats.poisson(1)}


def spike(seed, n=200_000):
    """One sample of many is far off, up or down. Its neighbours give no sign of it."""
    rng = np.random.default_rng(seed)
    y, place = rng.normal(0, 1, n), rng.integers(n)
    y[place] = 9 * (-1) ** seed
    model = spikes_in(y)
    return Problem(model, lambda rows, _: (rows[:, :1].astype(int) == place).any(0), np.ones(1))


def islands(seed):
    """Narrow normals at counts of 0, 1 and 1, far apart in the shared parameters too."""
    rng = np.random.default_rng(seed)
    means, widths = rng.uniform(-7, 7, (3, 5)), rng.uniform(0.02, 0.1, (3, 5))
    weights = np.array([0.2, 0.5, 0.3])

    @numba.njit
    def log_likelihood(rows, shared):
        x, total = np.concatenate((shared, rows.ravel())), -np.inf
        for i in range(len(rows), 1 + 2 * len(rows)):
            part = math.log(weights[i])
            for j in range(len(x)):
                part -= ((x[j] - means[i, j]) / widths[i, j]) ** 2 / 2
                part += math.log(20 / widths[i, j] / math.sqrt(2 * math.pi))
            total = np.logaddexp(total, part)
        return total

    flat = stats.uniform(-10, 20)
    model = {
        "log_likelihood": log_likelihood,
        "component": dict.fromkeys("abc", flat),
        "count": stats.randint(0, 2),
        "shared": dict.fromkeys("st", flat),
    }
    return Problem(model, lambda _, shared: (abs(shared - means[:, :2]) < 0.5).all(1), weights)


def mirrored(seed):
    """Two components and a shared parameter, with a second mode in which all three differ."""
    first, second = np.random.default_rng(seed).uniform(0.1, 0.4, (2, 3)) + np.array(
        [[0, 0, 0.5], [0.5, 0, 0.5]]
    )

    @numba.njit
    def log_likelihood(rows, shared):
        x = np.array([shared[0], rows[:, 0].min(), rows[:, 0].max()])
        one, other = ((x - first) / 0.001) ** 2, ((x - second) / 0.002) ** 2
        return np.logaddexp(math.log(24) - one.sum() / 2, -other.sum() / 2)

    unit = stats.uniform()
    model = {"log_likelihood": log_likelihood, "component": {"x": unit}, "count": 2}
    return Problem(
        model | {"shared": {"s": unit}},
        lambda _, s: [s[0] < 0.5, s[0] > 0.5],
        np.array([0.75, 0.25]),
    )


def layers(seed):
    """Five layers in 100 points, each of which is nearest to one nucleus."""
    rng, depths = np.random.default_rng(seed), np.linspace(0, 1, 100)
    edges = (np.arange(1, 5) + rng.uniform(-0.35, 0.35, 4)) / 5
    y = rng.normal([1, 3, 2, 4.5, 3], 0.2)[edges.searchsorted(depths)] + rng.normal(0, 0.2, 100)

    @numba.njit
    def log_likelihood(cells, shared):
        order, j, total = cells[:, 0].argsort(), 0, 0.0
        for i, depth in enumerate(depths):
            while j + 1 < len(cells) and 2 * depth > cells[order[j], 0] + cells[order[j + 1], 0]:
                j += 1
            total += (y[i] - cells[order[j], 1]) ** 2
        return -0.5 * total / shared[0] ** 2 - len(y) * math.log(shared[0])

    return {
        "log_likelihood": log_likelihood,
        "component": {"nucleus": stats.uniform(), "value": stats.uniform(0, 6)},
        "count": stats.randint(1, 21),
        "shared": {"noise": stats.loguniform(0.01, 2)},
    }


@numba.njit
def _misfit_of_bins(levels, y):
    total = 0.0
    for i in range(len(y)):
        total += (y[i] - levels[int((i + 0.5) * (len(levels) / len(y))), 0]) ** 2
    return total


def equal_bins(signal, noise, most, seed=0):
    """A level in each of k equal bins; and each count's probability."""
    y = np.random.default_rng(seed).normal(signal, noise)
    logs = np.full(most + 1, -np.inf)
    for k in range(1, most + 1):
        bins = ((np.arange(len(y)) + 0.5) * (k / len(y))).astype(int)
        precisions, pulls = 1 / 9 + np.bincount(bins) / noise**2, np.bincount(bins, y) / noise**2
        logs[k] = (pulls**2 / precisions - np.log(9 * precisions)).sum() / 2
    model = {
        "log_likelihood": numba.njit(lambda levels, _: -_misfit_of_bins(levels, y) / 2 / noise**2),
        "component": {"level": stats.norm(0, 3)},
        "count": stats.randint(1, most + 1),
    }
    return model, special.softmax(logs)


PROBLEMS = [aliases, two_aliased, ten_years, spike, islands, mirrored]
