import math
from dataclasses import dataclass

import numpy as np
import pytest

import ggs


def scale_move(jacobian):
    """A multiplicative Metropolis step on Gamma(3)."""

    def step(x, rng):
        new = x * math.exp(rng.normal())
        log_ratio = (2 + jacobian) * math.log(new / x) - new + x
        return new if -rng.exponential() < log_ratio else x

    return step


def gamma(rng):
    return rng.gamma(3)


def test_a_right_step_passes_and_a_wrong_one_is_told_what_drifted():
    good = ggs.check_invariance(scale_move(1), gamma, draws=3000, rng=0)
    assert good
    assert "Passed" in repr(good)
    bad = ggs.check_invariance(scale_move(0), gamma, draws=3000, rng=0)
    assert not bad
    assert bad.drifted[0].what == "the mean of x"
    assert bad.drifted[0].before == pytest.approx(3, abs=0.15)
    assert bad.drifted[0].after < 2.4
    assert "the mean of x went from" in repr(bad)


def test_right_samplers_fail_no_more_often_than_alpha():
    verdicts = [
        ggs.check_invariance(scale_move(1), gamma, draws=200, steps=1, alpha=0.1, rng=seed)
        for seed in range(150)
    ]
    assert sum(not verdict for verdict in verdicts) <= 20


def test_a_step_that_is_invariant_but_not_reversible_passes():
    assert ggs.check_invariance(
        lambda x, rng: (x + 1) % 7, lambda rng: rng.integers(7), draws=2000, rng=0
    )


def test_a_sampler_that_never_moves_fails():
    verdict = ggs.check_invariance(lambda x, rng: x, gamma, draws=100, rng=0)
    assert not verdict
    assert "never moved" in repr(verdict)


def test_lost_dependence_is_noticed_though_the_margins_hold():
    def draw(rng):
        z = rng.normal(size=2)
        return np.array([z[0], 0.6 * z[0] + 0.8 * z[1]])

    def forget(x, rng):
        x[1] = rng.normal()  # in place, which must not reach the stored start
        return x

    verdict = ggs.check_invariance(forget, draw, draws=1000, rng=0)
    assert "the rank correlation of x[0] and x[1]" in [one.what for one in verdict.drifted]


@dataclass
class Box:
    content: int


@pytest.mark.parametrize(
    "wrap",
    [
        lambda k: "abcd"[k],
        lambda k: "a" * k,
        lambda k: frozenset(range(k)),
        lambda k: {"abcd"[k]},
        lambda k: {"fixed": 1.5, "k": k},
        lambda k: np.ones((k, 2)),
        lambda k: (0.5, [(), ("leaf",) * k]),
        lambda k: None if k else 1.0,
        Box,
    ],
)
def test_it_looks_inside_any_state(wrap):
    def draw(rng):
        return wrap(int(rng.integers(4)))

    def skewed(x, rng):
        return wrap(int(4 * rng.random() ** 2))

    assert ggs.check_invariance(lambda x, rng: draw(rng), draw, draws=600, steps=1, rng=0)
    assert ggs.check_invariance(skewed, draw, draws=600, steps=1, rng=0).drifted


def test_named_statistics_see_what_the_defaults_cannot():
    def odd(x, rng):
        return int(rng.integers(10**6)) | 1

    def draw(rng):
        return int(rng.integers(10**6))

    assert ggs.check_invariance(odd, draw, draws=500, rng=0)
    verdict = ggs.check_invariance(odd, draw, statistics={"odd": lambda x: x % 2}, draws=500, rng=0)
    assert verdict.drifted[0].what == "P(odd)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"draws": 10}, "draws must be at least"),
        ({"draws": 10**9}, "draws must be at most"),
        ({"alpha": 2}, "alpha"),
        ({"sampler": 3}, "expected a ggs sampler"),
        ({"draw_exact": [1.0]}, "draw_exact must be a function"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ggs.check_invariance(**{"sampler": scale_move(1), "draw_exact": gamma, **arguments})


def test_rounding_errors_are_not_drift():
    def lattice(x, rng):
        new = x + 0.1 * rng.choice([-1, 1])
        return new if -0.05 < new < 0.45 else x

    def simplex(x, rng):
        x[:2] = rng.dirichlet([1, 1]) * (x[0] + x[1])
        return x

    assert ggs.check_invariance(lattice, lambda rng: rng.integers(5) / 10, draws=2000, rng=0)
    assert ggs.check_invariance(simplex, lambda rng: rng.dirichlet([1] * 3), draws=2000, rng=0)


def test_a_samplers_own_statistics_are_compared_and_may_be_several_numbers():
    sampler = ggs.MetropolisHastings(
        lambda x: -0.5 * x * x,
        lambda x, rng: x + 1 + rng.normal(),
        statistics={"powers": lambda x: [x, x**3]},
    )
    verdict = ggs.check_invariance(sampler, lambda rng: rng.normal(), draws=500, rng=0)
    assert any("powers[1]" in one.what for one in verdict.drifted)
