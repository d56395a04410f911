"""Holding a sampler on a finite space against its exact matrix."""

import numpy as np
from scipy import stats

import ggs
from ggs.generalized._states import key_of


def lopsided(n, seed=0, spread=3.0):
    return np.random.default_rng(seed).normal(size=n) * spread


def normalised(log_weights):
    weights = np.exp(np.asarray(log_weights) - np.max(log_weights))
    return weights / weights.sum()


def assert_stationary(sampler, states, log_weights):
    exact, target = ggs.transition_matrix(sampler, states), normalised(log_weights)
    assert exact.matrix.min() >= 0
    np.testing.assert_allclose(exact.matrix.sum(axis=1), 1, rtol=0, atol=1e-12)
    np.testing.assert_allclose(target @ exact.matrix, target, rtol=0, atol=1e-10)
    np.testing.assert_allclose(exact.stationary, target, rtol=0, atol=1e-10)
    assert exact.error < 1e-10
    return exact


def counts_p_value(sampler, exact, draws=12_000):
    """A chi-squared test of a run's transition counts against the matrix."""
    index = {key_of(x): i for i, x in enumerate(exact.states)}
    start = exact.states[int(exact.target.argmax())]
    trace = sampler.run(start, draws=draws, chains=1, warmup=0, rng=1)
    path = np.array([index[key_of(x)] for x in trace.draws[0]])
    counts = np.zeros_like(exact.matrix)
    np.add.at(counts, (path[:-1], path[1:]), 1)
    expected = counts.sum(axis=1, keepdims=True) * exact.matrix
    if counts[exact.matrix == 0].any():
        return 0.0
    cells = expected > 5
    statistic = ((counts - expected)[cells] ** 2 / expected[cells]).sum()
    return stats.chi2.sf(statistic, cells.sum() - cells.any(axis=1).sum())


def assert_exact(sampler, states, log_weights):
    """The matrix keeps the target, and the running sampler follows the matrix."""
    exact = assert_stationary(sampler, states, log_weights)
    assert counts_p_value(sampler, exact) > 1e-4
    return exact
