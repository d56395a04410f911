"""Sampling densities with ggs.sample"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

import ggs
from ggs._arrays import Vector

# The effects of coaching in eight schools, with their standard errors (Rubin 1981).
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def paper_density(x: float) -> float:
    return math.log(x / (1 + x)) - x


def eight_schools(x: Vector) -> float:
    mu, tau, eta = x[0], x[1], x[2:]
    residual = (EFFECTS - mu - tau * eta) / ERRORS
    return float(-(eta @ eta + residual @ residual + mu**2 / 25) / 2 - np.log1p(tau**2 / 25))


def _exact(values: Vector, weights: Vector) -> str:
    mean = np.average(values, weights=weights)
    return f"mean {mean:.3f}, sd {np.average((values - mean) ** 2, weights=weights) ** 0.5:.3f}"


def run(seed: int) -> Iterator[object]:
    yield "x exp(-x) / (1 + x), from section 2.1 of the paper:"
    yield ggs.sample(paper_density, 1.0, bounds=(0, None), ess=10_000, rng=seed).summary()
    grid = np.arange(0.01, 200, 0.02)
    yield f"By quadrature: x has {_exact(grid, np.exp(-grid) * grid / (1 + grid))}."

    yield " \nThe eight schools, a hierarchical posterior:"
    names = ["mu", "tau", *(f"eta[{school}]" for school in range(8))]
    bounds = [(0, None) if name == "tau" else None for name in names]
    trace = ggs.sample(eight_schools, np.ones(10), bounds=bounds, names=names, ess=4000, rng=seed)
    yield trace.summary()
    # With the schools' own effects integrated out, two dimensions remain.
    mu, tau = (
        axis.ravel() for axis in np.meshgrid(np.arange(-15, 25, 0.5), np.arange(0.05, 60, 0.1))
    )
    variances = ERRORS**2 + tau[:, None] ** 2
    misfit = np.sum(np.log(variances) + (EFFECTS - mu[:, None]) ** 2 / variances, axis=1)
    weights = np.exp(-(misfit + mu**2 / 25) / 2) / (1 + tau**2 / 25)
    yield f"By quadrature: mu has {_exact(mu, weights)}; tau has {_exact(tau, weights)}."
