import numpy as np
import pytest
from scipy import stats

import ggs


@pytest.mark.parametrize("seed", range(3))
def test_the_neck_of_a_funnel_gets_its_share(seed):
    def log_density(x):
        return -(x[0] ** 2) / 18 - 4.5 * x[0] - x[1:] @ x[1:] * np.exp(-x[0]) / 2

    trace = ggs.sample(log_density, np.ones(10), ess=10_000, rng=seed)
    deep = trace.expectation(lambda x: x[0] < -7)
    assert abs(deep.value - stats.norm.cdf(-7 / 3)) < 4 * deep.mcse < 0.009
