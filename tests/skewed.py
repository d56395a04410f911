"""The small run on which the runner and checkpoints are tested."""

import numpy as np

import ggs


def make_density():
    def skewed(x):
        return 2 * np.log(x[0]) - x[0] - (x[1] - x[0]) ** 2

    return skewed


def run(log_density=None, x0=(1, 1), **options):
    options = {"rng": 0, "bounds": [(0, None), None], "names": ["a", "b"], **options}
    return ggs.sample(log_density or make_density(), x0, **options)


def assert_same(one, other):
    np.testing.assert_array_equal(one.draws, other.draws)
    np.testing.assert_array_equal(one.log_density, other.log_density)
    for fact in "names", "evaluations", "warmup":
        assert getattr(one, fact) == getattr(other, fact), fact
