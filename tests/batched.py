"""A small kernel that makes all its calls in batches, on which the pools are tested."""

from dataclasses import dataclass

import numpy as np

from ggs.model import _budget
from ggs.results.state import ChainState
from ggs.run.sampler import Sampler


@dataclass
class Point(ChainState):
    x: float
    log_density: float


class Independence(Sampler):
    """Metropolis-Hastings with uniform candidates within 6 of the best point of a scan."""

    state_type = Point

    def __init__(self, function, vectorized=False, scan=64):
        self.function, self.vectorized, self.scan = function, vectorized, scan

    def start(self, x0, rng):
        return Point(x0, self.batch(np.array([[x0]]))[0, 0], evaluations=1)

    def evaluate(self, state):
        return self.batch(np.array([[state.x]]))[0, 0]

    def batch(self, points):
        x = points[:, 0]
        _budget.current().spend(len(x))  # as a Density would
        return np.c_[self.function(x) if self.vectorized else list(map(self.function, x)), x**2]

    def tune(self, states, tuning, warmup):
        warmup.calls.stage("scan")
        points = warmup.rng.uniform(-10, 10, (self.scan, 1))
        return float(points[warmup.calls(points)[:, 0].argmax(), 0]), 0

    def advance(self, state, tuning, rng, draws, thin):
        state.evaluations += draws * thin
        return self.advance_together([state], tuning, [rng], draws, thin, self.batch)[0]

    def advance_together(self, states, tuning, rngs, draws, thin, calls):
        uniform = np.array([rng.random((draws * thin, 2)) for rng in rngs])
        candidates = tuning + 12 * uniform[..., 0] - 6
        values = calls(candidates.reshape(-1, 1))[:, 0].reshape(candidates.shape)
        blocks = []
        for state, *steps in zip(states, candidates, values, np.log(uniform[..., 1]), strict=True):
            rows = []
            for x, value, level in zip(*steps, strict=True):
                if value - state.log_density > level:
                    state.x, state.log_density = float(x), float(value)
                rows.append((state.x, state.log_density))
            x, value = np.array(rows)[thin - 1 :: thin].T
            blocks.append({"draws": x, "log_density": value, "+powers": np.c_[x, x**2]})
        return blocks
