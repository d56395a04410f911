"""Stored files of every sampler of Python states open whole, and continue."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import ggs

OPTIONS = {"chains": 2, "warmup": 40, "rng": 0}
RING = {i: [(i - 1) % 5, (i + 1) % 5] for i in range(5)}
LETTERS = {"abcde"[i]: ["abcde"[j] for j in RING[i]] for i in RING}


def gamma(x):
    return 2 * math.log(x) - x if x > 0 else -math.inf


def ramp(k):
    return math.log(k + 1)


def log_normal(x):
    return -0.5 * (x * x + math.log(2 * math.pi))


JUMPS = ggs.ReversibleJump(
    lambda x: math.log([0.3, 0.7][len(x) - 1]) + sum(map(log_normal, x)),
    lambda x, rng: rng.normal(size=3 - len(x)).tolist(),
    lambda x, u: sum(map(log_normal, u)),
    lambda x, u: (tuple(u), list(x)),
    statistics={"size": len},
)
GIBBS = ggs.GibbsSampler(
    lambda x: ramp(x["k"]) + gamma(x["t"]) + log_normal(x["z"]),
    {
        "k": lambda x, rng: rng.choice(5, p=np.arange(1, 6) / 15),
        "t": ggs.Block(ggs.SliceSampler, bounds=(0, None)),
        "z": ggs.Block(ggs.MetropolisHastings, lambda z, rng: z + 2 * rng.normal()),
    },
)
GENERAL = ggs.GeneralizedGibbsSampler(
    ramp,
    lambda x, y, rng: (y + 1) % 5,
    None,
    lambda x, y: [(k, y) for k in range(5) if k != y] if x != y else [(x, y)],
    first_y=lambda x, rng: 0,
)
INTERVALS = ggs.Neighborhood(
    lambda x: (x / 3, x * 3), lambda r, rng: rng.uniform(*r), lambda r: math.log(r[1] - r[0])
)
# The sampler, its start, a quantity and its exact mean.
CALLS = {
    "metropolis": (ggs.MetropolisHastings(gamma, lambda x, r: x + 3 * r.normal()), 1.0, "x", 3),
    "gibbs": (GIBBS, {"k": 0, "t": 1.0, "z": 0.0}, "t", 3),
    "jump": (JUMPS, (0.0,), "size", 1.7),
    "generalized": (GENERAL, 0, "x", 8 / 3),
    "hypercube": (ggs.NeighborhoodSampler(gamma, ggs.Hypercube(9, (0, None))), 1.0, "x", 3),
    "graph": (
        ggs.NeighborhoodSampler(np.log(np.arange(1, 6)), ggs.Graph(LETTERS)),
        None,
        "x = 'e'",
        1 / 3,
    ),
    "function": (ggs.NeighborhoodSampler(ramp, RING.get), 0, "x", 8 / 3),
    "intervals": (ggs.NeighborhoodSampler(gamma, INTERVALS), 1.0, "x", 3),
}


@pytest.mark.parametrize(
    ("version", "stage"), [(1, "warm-up"), (1, "sampling"), (1, "finished"), (2, "finished")]
)
@pytest.mark.parametrize("name", CALLS)
def test_a_file_opens_and_continues(name, version, stage, tmp_path):
    sampler, x0, quantity, exact = CALLS[name]
    folder = Path(__file__).parent / f"format-{version}/states"
    path = shutil.copy(folder / f"{name}-{stage}.ggs", tmp_path)
    stored = ggs.load(path)
    assert stored.draws.size
    assert stored.evaluations > 0
    if stage == "finished":
        assert stored.draws.shape == (2, 30)

    longer = sampler.run(x0, ess=200, checkpoint=path, **OPTIONS)
    if stage != "warm-up":
        np.testing.assert_array_equal(longer.draws[:, : stored.draws.shape[1]], stored.draws)
    assert abs(longer[quantity].mean() - exact) < 5 * longer.summary()[quantity].mcse
    assert ggs.load(path).converged
