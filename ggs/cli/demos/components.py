"""How many times did the rate of coal-mine disasters change, from 1851 to 1962?"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ggs import datasets
from ggs._arrays import Vector
from ggs.components.api import sample_components

FIRST, LAST = 1851.0, 1963.0
DATES = datasets.coal()


def log_likelihood(changes: Vector, shared: Vector) -> float:
    """Green's (1995) model: from each change's year on, disasters come at that change's rate.

    It includes the factor that turns uniform years into his prior, the even order statistics.
    """
    k = len(changes)
    order = changes[:, 0].argsort()
    total = math.lgamma(2 * k + 2) - math.lgamma(k + 1)
    start, rate, before = FIRST, shared[0], 0
    for i in range(k + 1):
        end = changes[order[i], 0] if i < k else LAST
        if end == start:
            return -math.inf
        until = int(np.searchsorted(DATES, end))
        total += math.log((end - start) / (LAST - FIRST))
        total += (until - before) * math.log(rate) - rate * (end - start)
        if i < k:
            start, rate, before = end, changes[order[i], 1], until
    return total


def priors() -> dict[str, Any]:
    from scipy import stats

    rate = stats.expon(scale=365.25 / 200)  # disasters a year
    return {
        "component": {"year": stats.uniform(FIRST, LAST - FIRST), "rate": rate},
        "count": stats.poisson(3),
        "shared": {"first_rate": rate},
    }


def run(seed: int) -> Iterator[str]:
    trace = sample_components(log_likelihood, **priors(), ess=400, rng=seed)
    for count, (probability, error, _) in trace.count_posterior().items():
        if probability > 0.01:
            bar = "#" * round(100 * probability)
            yield f"P(changes = {count}) = {probability:.2f} +- {error:.2f}  {bar}"
    years = np.median(trace.given_count(2, sort_by="year")[:, :, 0], axis=0)
    yield f"If two, then in about {years[0]:.0f} and {years[1]:.0f}."
