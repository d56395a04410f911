import math

import numpy as np
import pytest
import uscrime
from finite import assert_exact, assert_stationary, counts_p_value, lopsided, normalised
from hypothesis import given, settings
from hypothesis import strategies as st

import ggs

# Overlapping groups of uneven size. The Q-step picks one of those that hold x.
GROUPS = [(0, 1), (1, 2, 3, 4), (0, 4, 5), (2, 5, 6), (1, 6), (1, 3, 5)]
HOLDING = [[g for g, group in enumerate(GROUPS) if x in group] for x in range(7)]
LOG_F = lopsided(7, spread=1.5)


def barker(a, b, members):
    return 1 / ((len(members) - 1) * (a.weight + b.weight))


def whole(x, g):
    return [(z, g) for z in GROUPS[g]]


def parts(x, g):
    return [(z, g) for z in GROUPS[g][::2]], [(z, g) for z in GROUPS[g][1::2]]


def groups(s="plain", log_f=LOG_F, **changes):
    definition = {
        "log_density": lambda x: log_f[x],
        "q_step": lambda x, rng: HOLDING[x][rng.integers(len(HOLDING[x]))],
        "log_q": lambda x, g: -math.log(len(HOLDING[x])),
        "r_set": parts if s == "max" else whole,
    }
    return ggs.GeneralizedGibbsSampler(**{**definition, **changes}, s=s)


RULES = ["plain", "metropolis", "max", barker]


@pytest.mark.parametrize("s", RULES)
def test_every_s_keeps_the_target_and_runs_as_its_matrix_says(s):
    assert_exact(groups(s), range(7), LOG_F)


def test_the_counts_tell_one_s_from_another():
    assert (
        counts_p_value(groups("plain"), ggs.transition_matrix(groups("metropolis"), range(7)))
        < 1e-9
    )


@settings(max_examples=40)
@given(st.lists(st.floats(-40, 40), min_size=7, max_size=7), st.sampled_from(RULES))
def test_any_target_is_stationary(log_f, s):
    assert_stationary(groups(s, log_f), range(7), log_f)


@given(st.lists(st.floats(-8, 8), min_size=2, max_size=8), st.data())
def test_max_s_leaves_the_lighter_part_with_probability_one(log_f, data):
    n, split = len(log_f), data.draw(st.integers(1, len(log_f) - 1))
    halves = [(x, 0) for x in range(split)], [(x, 0) for x in range(split, n)]
    sampler = ggs.GeneralizedGibbsSampler(
        log_f.__getitem__, lambda x, rng: 0, None, lambda x, y: halves, s="max"
    )
    matrix, f = ggs.transition_matrix(sampler, range(n)).matrix, normalised(log_f)
    light = (np.arange(n) < split) == (f[:split].sum() <= f[split:].sum())
    np.testing.assert_allclose(matrix[light][:, ~light].sum(axis=1), 1)
    np.testing.assert_allclose(
        matrix[~light][:, light].sum(axis=1), f[light].sum() / f[~light].sum()
    )


def test_a_q_step_may_depend_on_the_last_y():
    def next_group(x, g, rng):  # mostly the next in turn, which is not reversible
        turn = HOLDING[x].index(g) + (rng.random() < 0.8)
        return HOLDING[x][turn % len(HOLDING[x])]

    sampler = groups(q_step=next_group, first_y=lambda x, rng: rng.choice(HOLDING[x]))
    pairs = [(x, g) for x in range(7) for g in HOLDING[x]]
    assert_stationary(sampler, pairs, [LOG_F[x] - math.log(len(HOLDING[x])) for x, _ in pairs])
    found = sampler.run(0, draws=3000, rng=0).expectation(lambda x: np.arange(7) == x)
    assert (abs(found.value - normalised(LOG_F)) < 4 * found.mcse).all()
    with pytest.raises(TypeError, match="pairs"):
        ggs.transition_matrix(sampler, range(7))


def scaling(log_g):
    """Gamma(3), on R-sets of x times powers of exp(u). Their members are found up to rounding."""
    return ggs.GeneralizedGibbsSampler(
        lambda x: 2 * math.log(x) - x,
        lambda x, rng: (rng.random(), int(rng.integers(3))),
        None,
        lambda x, y: [
            (x / math.exp(y[0] * y[1]) * math.exp(y[0] * k), (y[0], k)) for k in range(3)
        ],
        log_g=log_g,
    )


def test_g_carries_the_jacobian():
    right, wrong = scaling(lambda x, y: math.log(x)), scaling(None)
    assert ggs.check_invariance(right, lambda rng: rng.gamma(3), draws=1500, steps=3, rng=0)
    assert not ggs.check_invariance(wrong, lambda rng: rng.gamma(3), draws=1500, steps=3, rng=0)
    mean = right.run(1, ess=500, rng=0).expectation(float)
    assert abs(mean.value - 3) < 4 * mean.mcse


def test_the_papers_slice_sampler_draws_from_its_r_set():
    def r_set(x, y):
        return lambda rng: (rng.uniform(y[0] / (1 - y[0]), -math.log(y[1])), y)

    sampler = ggs.GeneralizedGibbsSampler(
        lambda x: math.log(x / (1 + x)) - x,
        lambda x, rng: (rng.random() * x / (1 + x), rng.random() * math.exp(-x)),
        None,
        r_set,
    )
    mean = sampler.run(1.0, ess=4000, rng=0).expectation(float)
    gompertz = 0.5963473623231941
    assert abs(mean.value - gompertz / (1 - gompertz)) < 4 * mean.mcse


def test_a_wrong_q_shows_in_all_three_checks():
    wrong = groups(log_q=None)
    exact = ggs.transition_matrix(wrong, range(7))
    np.testing.assert_allclose(exact.stationary, normalised(LOG_F + np.log([*map(len, HOLDING)])))
    assert exact.error > 0.01
    assert ggs.check_invariance(
        wrong, lambda rng: rng.choice(7, p=exact.target), draws=3000, rng=0
    ).drifted
    with pytest.raises(ggs.SamplerError, match="log_q is wrong or missing"):
        wrong.run(0, draws=100, rng=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"s": lambda a, b, r: 5.0}, "s must give probabilities.* add up to"),
        ({"s": lambda a, b, r: -1.0}, "s must give probabilities"),
        ({"s": lambda a, b, r: math.nan}, "s must give probabilities"),
        ({"s": lambda a, b, r: 0.01 * (a.x + 1)}, "s must be symmetric"),
        ({"r_set": lambda x, g: [(z, g) for z in GROUPS[g] if z != x]}, "hold that pair itself"),
        ({"r_set": lambda x, g: [(z, g) for z in GROUPS[g] if z >= x or x == 6]}, "same R-set"),
        ({"r_set": lambda x, g: whole(x, g) + whole(x, g)[:1]}, "twice"),
        ({"r_set": lambda x, g: GROUPS[g]}, r"a list of \(x, y\) pairs"),
        ({"r_set": lambda x, g: None}, r"a list of \(x, y\) pairs"),
        ({"s": "max", "r_set": whole}, "two lists"),
        (
            {"s": "max", "r_set": lambda x, g: ([(x, g)], [p for p in whole(x, g) if p[0] != x])},
            "another part",
        ),
        ({"s": "metropolis", "r_set": lambda x, g: lambda rng: (x, g)}, "needs s='plain'"),
        ({"r_set": lambda x, g: lambda rng: x}, "must be a pair"),
        ({"log_q": lambda x, g: -math.inf}, "log_q says that it cannot be"),
        ({"log_q": lambda x, g: math.nan}, "log_q is nan"),
        ({"log_g": lambda x, g: math.inf}, "log_g is inf"),
    ],
)
def test_inconsistent_parts_are_named(changes, message):
    with pytest.raises(ggs.SamplerError, match=message):
        groups(**changes).run(0, draws=200, rng=0)


def test_pairs_of_weight_zero_may_be_listed_or_not():
    log_f = [0, 1, 2, -math.inf, 0, 1, 2]
    sampler = groups(
        log_f=log_f, r_set=lambda x, g: [p for p in whole(x, g) if p[0] != 3 or x == 1]
    )
    assert_exact(sampler, range(7), log_f)


def test_an_r_set_may_be_built_in_place():
    def r_set(x, i):
        for value in range(3):
            x[i] = value
            yield x, i

    log_f = lopsided(9, spread=1)
    sampler = ggs.GeneralizedGibbsSampler(
        lambda x: log_f[3 * x[0] + x[1]],
        lambda x, rng: rng.integers(2),
        None,
        r_set,
        s="metropolis",
    )
    assert_exact(sampler, [np.array(divmod(k, 3)) for k in range(9)], log_f)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"s": "best"}, "s must be"), ({"r_set": [1]}, "r_set must be"), ({"log_q": 0}, "log_q must")],
)
def test_bad_arguments(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        groups(**changes)


def test_model_averaging_on_the_us_crime_data(data):
    found, _ = uscrime.inclusion_probabilities(data, rng=0)
    np.testing.assert_allclose(found, uscrime.exact_probabilities(data), rtol=0, atol=0.02)
