"""Likelihoods that mind the order of the rows, but not wholly, against exact evidences."""

import itertools
import math

import numba
import numpy as np
import pytest
from component_problems import equal_bins
from scipy import special, stats

import ggs
from ggs.components.evidence import Descent
from ggs.results.trace import Estimate

PLACES, WIDTH, DEPTH = np.arange(1, 7) / 7, 0.003, 25
WELL = DEPTH + math.log(WIDTH * math.sqrt(2 * math.pi))  # the log of one's integral


@numba.njit
def wells(places, tilt):
    """Each well rewards one row, and with a tilt the later wells prefer the earlier rows."""
    seen = np.zeros(len(PLACES))
    for i, place in enumerate(places):
        j = min(max(int(7 * place - 0.5), 0), 5)
        seen[j] += math.exp(DEPTH - 0.5 * ((place - PLACES[j]) / WIDTH) ** 2 - tilt * i * j)
    return np.log1p(seen).sum()


@numba.njit
def first_is_special(rows, shared):
    return math.log(2 * rows[0, 0]) + wells(rows[1:, 0], 0.0)


@numba.njit
def tilted(rows, shared):
    return wells(rows[:, 0], 0.1)


@numba.njit
def two_rows_a_record(rows, shared):
    ties = (rows[1::2, 0] - rows[::2, 0] / 2 - 0.25) / 0.01
    return wells(rows[::2, 0], 0.0) - 0.5 * (ties * ties).sum()


TILTS = [-0.1 * np.dot(order, range(6)) for order in itertools.permutations(range(6))]


@pytest.mark.parametrize(
    ("function", "count", "exact"),
    [
        (first_is_special, 7, math.log(720)),
        (tilted, 6, special.logsumexp(TILTS)),
        (two_rows_a_record, 12, math.log(720) + 6 * math.log(0.01 * math.sqrt(2 * math.pi))),
    ],
)
def test_the_evidence_has_every_arrangement(function, count, exact):
    trace = ggs.sample_components(function, {"x": stats.uniform()}, count, ess=100, rng=0)
    found = trace.log_evidence(count)
    assert abs(found.value - exact - 6 * WELL) < 4.5 * found.mcse < 1.5


@pytest.mark.parametrize("low", ["usual", "rare"])
def test_odds_correct_an_evidence_that_missed_a_mode(low):
    model = {"x": stats.norm()}, stats.poisson(0.7)
    trace = ggs.sample_components(lambda rows, shared: 0.0, *model, draws=300, rng=0)
    rare = min(k for k, p in trace.count_posterior().items() if p.mcse > 0.11 * p.value)
    trace.tuning.evidence.update({0: Estimate(0, 0.01, 1e3), rare: Estimate(0.02, 0.01, 1e3)})
    assert trace.bayes_factor(rare, against=0).log.value == 0.02
    trace.tuning.evidence[0 if low == "usual" else rare] = Estimate(-5, 0.01, 1e3)
    evidences = map(trace.log_evidence, [0, rare, None])
    for found in trace.bayes_factor(rare, against=0).log, *evidences:
        assert abs(found.value) < 4.5 * found.mcse < 2


def test_an_evidence_that_no_draw_supports_is_refused(monkeypatch):
    trace = ggs.sample_components(lambda rows, shared: 0.0, {"x": stats.norm()}, 1, ess=200, rng=0)
    monkeypatch.setattr(Descent, "_values", lambda self, states: np.full(len(states), -np.inf))
    with pytest.raises(ggs.ConvergenceError, match="cannot be measured"):
        trace.log_evidence(1)


@numba.njit
def even_ring(rows, shared):
    gaps = np.roll(rows[:, 0], -1) - rows[:, 0]
    return 200 * (np.cos(gaps - 2 * math.pi / len(rows)) - 1).sum()


def test_counts_that_no_birth_or_death_joins():
    counts = stats.randint(6, 8)
    trace = ggs.sample_components(even_ring, {"x": ggs.Angle()}, counts, ess=400, rng=0)
    six, seven = ((special.ive(np.arange(-200, 201), 200) ** k).sum() for k in (6, 7))
    found = trace.count_posterior()
    assert found.keys() == {6, 7}
    assert abs(found[6].value - six / (six + seven)) < 4.5 * found[6].mcse < 0.1


def test_a_grid_whose_double_fits_as_well():
    model, _ = equal_bins(np.repeat(np.random.default_rng(0).normal(0, 2, 11), 20), 0.02, 25)
    assert ggs.sample_components(**model, ess=400, rng=0).count_posterior().keys() == {11}


@pytest.mark.parametrize("largest_normal", [1000, 10])
def test_a_fine_grid_far_from_where_the_chains_settle(largest_normal, monkeypatch):
    monkeypatch.setattr("ggs.components.optimize.MAX_NORMAL", largest_normal)
    model, exact = equal_bins(np.repeat(np.random.default_rng(0).normal(0, 2, 150), 3), 0.1, 400)
    trace = ggs.sample_components(**model, warmup=500, draws=10, rng=0)
    assert exact[150] > 0.999
    assert np.all(trace.count == 150)


def test_fine_grids_that_share_the_mass():
    model, exact = equal_bins(3 * np.sin(np.arange(400) * 45 / 400), 0.5, 200, seed=15)
    found = ggs.sample_components(**model, ess=400, rng=0).count_posterior()
    assert exact.max() < 0.6
    for count in np.flatnonzero(exact > 0.05):
        assert abs(found[count].value - exact[count]) < 4.5 * found[count].mcse < 0.15


def test_counts_that_no_jump_joins_are_not_called_converged(monkeypatch):
    monkeypatch.setattr("ggs.components.optimize.MAX_NORMAL", 10)
    monkeypatch.setattr("ggs.components.joint.MAX_JOINT", 10)
    model, _ = equal_bins(3 * np.sin(np.arange(400) * 45 / 400), 0.5, 200, seed=15)
    with pytest.raises(ggs.ConvergenceError, match="count") as caught:
        ggs.sample_components(**model, warmup=500, max_draws=100, rng=0)
    assert len(caught.value.trace.count_posterior()) > 1


def test_order_is_noticed_from_a_single_row():
    def only_forty(levels, shared):
        fit = -50 * ((levels[:, 0] - np.sin(np.arange(len(levels)))) ** 2).sum()
        return fit + (200 if len(levels) == 40 else -50 * len(levels))

    model = {"level": stats.norm()}, stats.randint(1, 50)
    trace = ggs.sample_components(numba.njit(only_forty), *model, draws=10, rng=0)
    assert np.all(trace.count == 40)


def test_nested_terms_that_all_change_with_the_count():
    powers = np.linspace(0, 1, 40)[:, None] ** np.arange(8)
    data = np.random.default_rng(3).normal(powers[:, :4] @ [1, 2, -6, 5], 0.05)

    @numba.njit
    def polynomial(terms, shared):
        total = 0.0
        for i, rest in enumerate(data):
            for j in range(len(terms)):
                rest -= powers[i, j] * terms[j, 0]
            total += rest * rest
        return -0.5 * total / 0.05**2

    model = {"term": stats.norm(0, 5)}, stats.randint(0, 9)
    found = ggs.sample_components(polynomial, *model, ess=400, rng=0).count_posterior()
    covariances = (25 * powers[:, :k] @ powers[:, :k].T + 0.05**2 * np.eye(40) for k in range(9))
    exact = special.softmax(
        [stats.multivariate_normal(cov=one).logpdf(data) for one in covariances]
    )
    for count in range(4, 9):
        assert abs(found[count].value - exact[count]) < 4.5 * found[count].mcse < 0.15


def test_counts_that_are_impossible_throughout_are_passed_over():
    def even(rows, shared):
        return -math.inf if len(rows) % 2 or not len(rows) else -0.5 * rows[0, 0] ** 2

    trace = ggs.sample_components(even, {"x": stats.norm()}, stats.randint(0, 5), ess=400, rng=0)
    found = trace.count_posterior()
    assert found.keys() == {2, 4}
    assert abs(found[2].value - 0.5) < 4.5 * found[2].mcse
