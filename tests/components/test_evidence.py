"""Bayes factors and evidences against closed forms."""

import itertools
import math
import pickle

import numba
import numpy as np
import pytest
from scipy import special, stats

import ggs
from ggs.components.evidence import bridge

CELLS = 20
DATA = np.random.default_rng(1).normal(0, 1, CELLS) + np.eye(CELLS)[[5, 17, 18]].T @ [9, -12, 7]


def assert_near(estimate, exact):
    assert abs(estimate.value - exact) < 4.5 * estimate.mcse < 0.5


@numba.njit
def spikes(rows, shared):
    rest = DATA - shared[0]
    for place, height in rows:
        rest[int(place)] -= height
    return -0.5 * (rest * rest).sum()


def spikes_evidence(k):
    """Given how many spikes each cell has, the data are normal."""
    places = np.array([*itertools.combinations_with_replacement(range(CELLS), k)], int)
    numbers = (places[:, :, None] == np.arange(CELLS)).sum(axis=1)
    variances = 1 + 100 * numbers
    precision, pull = (1 / variances).sum(1) + 1 / 4, (DATA / variances).sum(1)
    misfits = (DATA**2 / variances + np.log(variances)).sum(1) - pull**2 / precision
    ways = math.lgamma(k + 1) - special.gammaln(numbers + 1).sum(1) - k * math.log(CELLS)
    return special.logsumexp(ways - (misfits + np.log(4 * precision)) / 2)


@pytest.fixture(scope="module")
def trace():
    component = {"place": stats.randint(0, CELLS), "height": stats.norm(0, 10)}
    shared = {"offset": stats.norm(0, 2)}
    return ggs.sample_components(spikes, component, stats.poisson(1e-3), shared, ess=400, rng=0)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_count_that_no_draw_has(trace, count):
    assert count not in trace.count
    factor = trace.bayes_factor(3, against=count)
    assert_near(factor.log, spikes_evidence(3) - spikes_evidence(count))
    assert factor.value == pytest.approx(math.exp(factor.log.value))
    assert f"log={factor.log.value:.2f} +- " in repr(factor)


def test_the_evidence_over_all_counts(trace):
    terms = [spikes_evidence(k) + stats.poisson(1e-3).logpmf(k) for k in range(5)]
    assert_near(trace.log_evidence(), special.logsumexp(terms))


def test_a_factor_too_large_for_a_float_has_its_logarithm():
    def level(rows, shared):
        return -0.5 * (100 - sum(rows[:, 0].tolist())) ** 2

    model = {"level": stats.norm(0, 50)}, stats.randint(0, 2)
    trace = ggs.sample_components(level, *model, ess=400, rng=0)
    before = trace.evaluations
    factor = pickle.loads(pickle.dumps(trace.bayes_factor(1, against=0)))
    assert factor.value == math.inf
    assert_near(factor.log, 5000 - 5000 / 2501 - math.log(2501) / 2)
    assert trace.bayes_factor(0, against=1).value == 0
    assert trace.evaluations > before
    with pytest.raises(ValueError, match="prior rules out 2"):
        trace.bayes_factor(2, against=1)


def test_rows_whose_order_matters():
    wanted = np.array([3.0, -2, 1, 0])

    def nested(rows, shared):
        rest = wanted.copy()
        rest[: len(rows)] -= rows[:, 0]
        return -0.5 * (rest * rest).sum() / 0.1**2

    trace = ggs.sample_components(
        nested, {"term": stats.norm(0, 3)}, stats.randint(0, 5), ess=400, rng=0
    )
    gains = stats.norm(0, math.hypot(3, 0.1)).logpdf(wanted) - stats.norm(0, 0.1).logpdf(wanted)
    assert_near(trace.bayes_factor(3, against=2).log, gains[2])


def test_the_errors_of_bridges_are_honest():
    rng, scores = np.random.default_rng(0), []
    for _ in range(200):
        lower, upper = 3 * rng.normal([[[0]], [[3]]], 1, (2, 24, 30))
        value, errors, _ = bridge(lower, upper)
        scores.append((value - 4.5) / (errors.std(ddof=1) / math.sqrt(24)))
    assert 0.8 < np.sqrt(np.mean(np.square(scores))) < 1.3


def test_the_evidence_of_many_rows_needs_no_tempering():
    levels = np.random.default_rng(0).normal(0, 2, 80)

    @numba.njit
    def near_levels(rows, shared):
        total = 0.0
        for i, level in enumerate(levels):
            total -= 50 * (rows[i, 0] - level) ** 2
        return total

    trace = ggs.sample_components(near_levels, {"level": stats.norm(0, 3)}, 80, ess=100, rng=0)
    before = trace.evaluations
    exact = stats.norm(0, math.hypot(3, 0.1)).logpdf(levels) - stats.norm(0, 0.1).logpdf(0)
    assert_near(trace.log_evidence(), exact.sum())
    assert trace.evaluations < 4 * before
