"""The integral of a density, by bridge sampling (Meng and Wong 1996)."""

from __future__ import annotations

import math

import numpy as np

from ggs._arrays import Vector

_ROUNDS = 100
_TOLERANCE = 1e-5  # in the logarithm: far below any Monte Carlo error


def bridge(log_weights: Vector, ess: float) -> tuple[float, Vector]:
    """The log integral, and a (chain, draw) series whose mean has the same error.

    Parameters
    ----------
    log_weights
        (chain, draw, 1 + candidates): log f - log q at each draw, and then at fresh draws from q.
    ess
        The number of independent draws that the chains' are worth.
    """
    own, fresh = log_weights[..., 0], log_weights[..., 1:]
    odds = math.log(ess / fresh.size)
    estimate = float(np.median(own))
    for _ in range(_ROUNDS):
        # The chance that each point came from the other sample.
        with np.errstate(over="ignore"):
            back = 1 / (1 + np.exp(own + (odds - estimate)))
            forth = 1 / (1 + np.exp((estimate - odds) - fresh))
        means = float(forth.mean()) + 1e-300, float(back.mean()) + 1e-300
        estimate += (step := float(np.clip(math.log(means[0] / means[1]) - odds, -20, 20)))
        if abs(step) < _TOLERANCE:
            break
    return estimate, forth.mean(axis=2) / means[0] - back / means[1]
