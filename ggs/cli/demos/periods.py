"""A period search: every mode, and the evidence"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import ggs
from ggs._arrays import Vector

PERIOD = 4.316
BOX = [(1.1, 50), (0, 10), (0, 2 * np.pi)]


def run(seed: int) -> Iterator[object]:
    rng = np.random.default_rng(3)
    times = np.sort(rng.choice(120, 24, replace=False) + rng.normal(0, 0.015, 24)) - 60
    signal = 2 * np.cos(2 * np.pi * times / PERIOD + 1) + rng.normal(0, 1, 24)

    def log_likelihood_ratio(x: Vector) -> float:
        wave = x[1] * np.cos(2 * np.pi * times / x[0] + x[2])
        return float(wave @ (signal - wave / 2))

    yield f"A simulated signal of period {PERIOD} days, seen on 24 of 120 nights:"
    names = ["period", "amplitude", "phase"]
    trace = ggs.sample(log_likelihood_ratio, bounds=BOX, names=names, periodic=["phase"], rng=seed)
    for weight, mean, sd in trace.modes:
        yield f"period {mean[0]:.4f} +- {sd[0]:.4f}, with weight {weight.value:.3f}"
    value, error, _ = trace.log_evidence()
    value -= np.log(np.ptp(BOX, axis=1)).sum()
    yield f"ln Bayes factor against noise: {value:.3f} +- {error:.3f}"
