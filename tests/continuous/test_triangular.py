"""Funnels, whose necks a sampler must enter to be right."""

import numpy as np
import pytest
from hard_cases import normal
from scipy import special, stats

import ggs


def test_the_neck_of_a_funnel_gets_its_share():
    def log_density(x):
        return -(x[:, 0] ** 2) / 18 - 4.5 * x[:, 0] - (x[:, 1:] ** 2).sum(1) * np.exp(-x[:, 0]) / 2

    trace = ggs.sample(log_density, np.ones(10), vectorized=True, ess=10_000, rng=0)
    share = stats.norm.cdf(-7 / 3)
    assert np.mean(trace["x[0]"] < -7) == pytest.approx(share, rel=0.5)  # 5 sds at this ESS


@pytest.mark.parametrize("seed", range(3))
def test_a_centred_hierarchy_whose_groups_may_not_differ(seed):
    """An eighth of the mass is where the groups are ten times closer than their errors."""
    y, count = np.array([4.1, 5.6, 5.2, 3.9, 6.4, 4.8, 5.5]), 7

    def log_density(x):
        log_sd, mean, groups = x[:, :1], x[:, 1:2], x[:, 2:]
        fit = (normal(y, groups, 1) + normal(groups, mean, np.exp(log_sd))).sum(axis=1)
        return fit + (normal(mean, 0, 10) + log_sd - np.exp(2 * log_sd) / 2)[:, 0]

    grid, spacing = np.linspace(-12, 2, 400, retstep=True)
    covariances = [(1 + np.exp(2 * one)) * np.eye(count) + 100 for one in grid]
    exact = [stats.multivariate_normal(cov=one).logpdf(y) for one in covariances]
    exact += grid - np.exp(2 * grid) / 2
    trace = ggs.sample(log_density, np.zeros(2 + count), vectorized=True, rng=seed)
    neck = special.softmax(exact)[grid < np.log(0.1)].sum()
    assert np.mean(trace["x[0]"] < np.log(0.1)) == pytest.approx(neck, abs=0.06)
    assert trace.log_evidence().value == pytest.approx(
        special.logsumexp(exact, b=spacing), abs=0.08
    )
