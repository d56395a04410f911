import math
from collections import Counter

import numpy as np
import pytest
from finite import assert_stationary
from scipy import stats

import ggs
from ggs.generalized._states import key_of
from ggs.generalized.enumeration import law_of


def ring(n, log_density=lambda x: 0):
    return ggs.MetropolisHastings(log_density, lambda x, rng: (x + rng.choice([-1, 1])) % n)


def test_the_gap_of_a_ring_is_known():
    odd, even = (ggs.transition_matrix(ring(n), range(n)) for n in (9, 10))
    assert odd.spectral_gap == pytest.approx(1 - math.cos(math.pi / 9))
    assert even.spectral_gap == pytest.approx(0, abs=1e-12)  # it is periodic
    assert "9 states" in repr(odd)


def test_the_gap_of_a_chain_that_is_not_reversible():
    turn = ggs.GibbsSampler(lambda x: 0, [lambda x, rng: (x + (rng.random() < 0.5)) % 5])
    assert ggs.transition_matrix(turn, range(5)).spectral_gap == pytest.approx(
        1 - math.cos(math.pi / 5)
    )


def test_the_stationary_distribution_is_exact_across_a_deep_valley():
    log_f = [0, -200, -400, 1, -300, -250]
    assert_stationary(ring(6, log_f.__getitem__), range(6), log_f)


def test_a_chain_in_two_pieces_says_so():
    exact = ggs.transition_matrix(ring(4, lambda x: -math.inf if x % 2 else 0), range(4))
    assert exact.spectral_gap == 0
    assert "never get from 0 to 2" in repr(exact)
    with pytest.raises(ggs.SamplerError):
        _ = exact.stationary


def shuffled(rng):
    items = ["a", "b", "c"]
    rng.shuffle(items)
    return items


def three_ways(rng):
    u = rng.random()
    return 0 if u < 0.2 else 1 if not u >= 0.7 else 2


@pytest.mark.parametrize(
    "function",
    [
        lambda rng: rng.integers(2, 5),
        lambda rng: rng.integers([2, 3], endpoint=True),
        lambda rng: rng.integers(2, size=(2, 1)),
        lambda rng: rng.integers(1 + rng.integers(3)),
        lambda rng: rng.choice(["a", "b", "b"]),
        lambda rng: rng.choice([(0, 1), (2, 3)]),
        lambda rng: rng.choice(4, 2, replace=False),
        lambda rng: rng.choice(3, 2, replace=False, p=[0.1, 0.3, 0.6]),
        lambda rng: rng.choice(3, 2, p=[0.2, 0, 0.8]),
        lambda rng: rng.binomial(3, 0.3),
        lambda rng: rng.permutation(3),
        lambda rng: rng.uniform(-1, 3) > 0,
        lambda rng: np.float64(0.3) > rng.random(),
        lambda rng: rng.random(2) < [0.2, 0.6],
        shuffled,
        three_ways,
    ],
)
def test_listed_outcomes_match_a_real_generator(function):
    law = {key_of(value): p for value, p in law_of(function)}
    rng = np.random.default_rng(0)
    counts = Counter(key_of(function(rng)) for _ in range(1500))
    assert counts.keys() == law.keys()
    assert (
        stats.chisquare([counts[key] for key in law], [1500 * p for p in law.values()]).pvalue
        > 1e-4
    )


def retry(x, rng):
    while (y := rng.integers(3)) == x:
        pass
    return y


@pytest.mark.parametrize(
    ("sampler", "states", "message"),
    [
        (ring(5), range(4), "from 0 to 4, which is not among the states"),
        (ring(2), [0, 1, 0], "listed twice"),
        (ring(2), [], "none of the states"),
        (ring(2), range(10**12), "at most 4,096"),
        (ggs.SliceSampler(abs), [0], "finite space"),
        (ggs.NeighborhoodSampler(abs, ggs.Hypercube(1)), [0], "continuous"),
        (ggs.GibbsSampler(abs, [ggs.SliceSampler(abs)]), [0], "uses a SliceSampler"),
        (ggs.MetropolisHastings(abs, lambda x, rng: rng.normal()), [0], "rng.normal"),
        (ggs.MetropolisHastings(abs, lambda x, rng: int(3 * rng.random())), [0], "continuous"),
        (ggs.MetropolisHastings(abs, lambda x, rng: rng.random()), [0], "continuous"),
        (ggs.MetropolisHastings(abs, lambda x, rng: rng.integers(10**12)), [0], "more than"),
        (ggs.MetropolisHastings(abs, retry), range(3), "more than 200 draws"),
    ],
)
def test_what_has_no_matrix(sampler, states, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ggs.transition_matrix(sampler, states)


def test_a_valley_too_deep_for_doubles_says_so():
    log_f = [0, -600, -1200, -600, 0, -600, -1200, -600]
    assert "once in 1e300" in repr(ggs.transition_matrix(ring(8, log_f.__getitem__), range(8)))


def test_randomness_from_elsewhere_is_refused():
    elsewhere = np.random.default_rng(0)
    sampler = ggs.MetropolisHastings(lambda x: x, lambda x, rng: elsewhere.integers(2))
    with pytest.raises(ggs.SamplerError, match="take all random numbers from"):
        ggs.transition_matrix(sampler, range(2))


@pytest.mark.parametrize("n", [1, 2, 64, 65, 66, 129, 200])
def test_the_stationary_law_of_an_irreversible_chain_of_any_size(n):
    matrix = np.random.default_rng(n).dirichlet(np.full(n, 0.2), n)
    found = ggs.TransitionMatrix(list(range(n)), matrix, np.full(n, 1 / n)).stationary
    np.testing.assert_allclose(found, np.linalg.matrix_power(matrix, 4096)[0], rtol=1e-9)
