"""Write a sampler for a graph, and check it"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

import ggs

# Two hubs joined by a path, so that degrees are uneven.
NEIGHBORS = {0: [1, 2, 3, 4], 1: [0], 2: [0], 3: [0], 4: [0, 5], 5: [4, 6, 7], 6: [5], 7: [5]}


def run(seed: int) -> Iterator[str]:
    target = np.arange(1, 9) / 36
    log_weights = dict(enumerate(np.log(target)))

    def propose(node: int, rng: np.random.Generator) -> int:
        return NEIGHBORS[node][rng.integers(len(NEIGHBORS[node]))]

    samplers = {
        "Neighborhood Sampler": ggs.NeighborhoodSampler(log_weights, ggs.Graph(NEIGHBORS)),
        "Random walk": ggs.MetropolisHastings(
            log_weights.__getitem__, propose, lambda node, _: -math.log(len(NEIGHBORS[node]))
        ),
        "Random walk without q": ggs.MetropolisHastings(log_weights.__getitem__, propose),
    }
    for name, sampler in samplers.items():
        exact = ggs.transition_matrix(sampler, NEIGHBORS)
        yield f"{name + ':':23}off by {exact.error:.1g}, spectral gap {exact.spectral_gap:.3f}"
    yield "The last one, tested from exact draws:"
    verdict = ggs.check_invariance(
        sampler, lambda rng: rng.choice(8, p=target), draws=3000, rng=seed
    )
    yield "\n".join(repr(verdict).splitlines()[:4])
