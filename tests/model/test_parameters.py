import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ggs
from ggs.model.parameters import Parameters

CONTINUOUS = {
    "uniform": stats.uniform([0, -3], [1, 10]),
    "normal": stats.norm([[0, 1], [2, 3]], 2),
    "heavy": stats.t([3, 5], 1, 2),
    "positive": stats.gamma([0.5, 2], scale=[[1], [100]]),
    "mild": stats.truncnorm([-1, 2], np.inf, 3, 2),
    "log": stats.loguniform([1e-3, 2], 50, scale=3),
    "angle": ggs.Angle(-180, 180),
    "vonmises": stats.vonmises([0.5, 3], 10, 5),
    "ordered": ggs.Ordered(stats.expon(2, 3), 5),
    "simplex": stats.dirichlet([0.5, 4, 1, 2]),
    "correlated": stats.multivariate_normal([1, 2, 3], [[2, 1, 0], [1, 2, -1], [0, -1, 4]]),
}
OTHERS = {
    "counts": stats.poisson([3, 30]),
    "ranks": ggs.Ordered(stats.randint(0, 4), 3),
    "sparse": stats.dirichlet(np.full(6, 0.1)),
}


def drawn(parameters, n, seed=0):
    return parameters.from_unit(np.random.default_rng(seed).random((n, len(parameters.moved))))


def exact_draws(prior, n):
    rng = np.random.default_rng(1)
    if isinstance(prior, ggs.Angle):
        return rng.uniform(prior.low, prior.high, (n, 1))
    if isinstance(prior, ggs.Ordered):
        return np.sort(prior.prior.rvs((n, prior.size), random_state=rng))
    if not hasattr(prior, "dist"):
        return prior.rvs(n, random_state=rng)
    if prior.dist.name == "vonmises":  # SciPy wraps its draws as if in radians
        return 10 + 5 * rng.vonmises(0, prior.args[0], (n, 2))
    return prior.rvs((n, *np.shape(prior.mean())), random_state=rng).reshape(n, -1)


@pytest.mark.parametrize("name", CONTINUOUS | OTHERS)
def test_the_unit_cube_maps_to_the_prior(name):
    prior = (CONTINUOUS | OTHERS)[name]
    parameters = Parameters({name: prior})
    ours, exact = parameters.values(drawn(parameters, 20_000)), exact_draws(prior, 20_000)
    for view in (lambda x: x), np.diff:
        for one, other in zip(view(ours).T, view(exact).T, strict=True):
            assert stats.ks_2samp(one, other, method="asymp").pvalue > 1e-6


@pytest.mark.parametrize("name", CONTINUOUS)
def test_the_log_prior_has_the_exact_jacobian(name):
    parameters = Parameters({name: CONTINUOUS[name]})
    for u in drawn(parameters, 5):
        steps = 1e-6 * np.eye(len(u))
        slopes = (parameters.values(u + steps) - parameters.values(u - steps)) / 2e-6
        values, log_prior = parameters.transform(u[None])
        expected = parameters.log_density(values) + np.linalg.slogdet(slopes[:, : len(u)])[1]
        assert log_prior == pytest.approx(expected, abs=1e-3)


def test_sorted_discrete_values_have_a_mass_that_sums_to_one():
    parameters = Parameters({"ranks": OTHERS["ranks"]})
    possible = np.unique(parameters.values(drawn(parameters, 5000)), axis=0)
    assert np.exp(parameters.log_density(possible)).sum() == pytest.approx(1)


@pytest.fixture(scope="module")
def everything():
    fixed = {"noise": 1.5, "grid": np.arange(3)}
    return pickle.loads(pickle.dumps(Parameters(CONTINUOUS | fixed | OTHERS)))


@settings(max_examples=25)
@given(seed=st.integers(0, 10**9))
def test_values_map_back_to_coordinates(everything, seed):
    values = everything.values(drawn(everything, 1, seed)[0])
    again = everything.values(everything.coordinates(everything.layout.point(values)))
    np.testing.assert_allclose(again, values, rtol=1e-6)


@settings(max_examples=50)
@given(seed=st.integers(0, 10**9), reach=st.sampled_from([1, 10, 1e3, 1e9]))
def test_any_coordinates_give_values_inside_the_priors(everything, seed, reach):
    u = np.random.default_rng(seed).normal(0, reach, len(everything.moved))
    point = everything.layout.point(everything.values(u.clip(*everything.bounds.T)))
    assert np.min(point["positive"]) > 0
    assert min(point["sparse"]) > 0
    assert sum(point["sparse"]) == pytest.approx(1, abs=1e-14)
    assert point["ordered"][0] > 2
    assert point["ordered"] == sorted(point["ordered"])
    assert set(point["ranks"]) <= {0, 1, 2, 3}


@pytest.mark.parametrize("centre", [-200, 200])
def test_ordered_values_far_in_a_tail(centre):
    parameters = Parameters({"cuts": ggs.Ordered(stats.norm(), 3)})
    values = centre + np.array([0, 0.001, 2])
    u = parameters.coordinates({"cuts": values})
    np.testing.assert_allclose(parameters.values(u), values, atol=1e-7)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs a newer SciPy")
def test_newer_random_variables_with_array_parameters():
    priors = {
        "a": stats.Normal(mu=[0, 5], sigma=2),
        "b": stats.Uniform(a=[0, 1], b=3),
        "c": stats.exp(stats.Normal(mu=[0, 1], sigma=1)),
        "d": stats.Binomial(n=[2, 20], p=0.5),
    }
    parameters = Parameters(priors)
    found = parameters.values(parameters.from_unit(np.full((1, 8), 0.3)))[0]
    expected = np.concatenate([prior.icdf(0.3) for prior in priors.values()])
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_long_array_shares_one_table():
    parameters = Parameters({"b": stats.gamma(2, scale=np.arange(1, 1001))})
    assert len({id(rule.table) for rule in parameters.rules}) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Parameters([stats.norm()]), "must map names"),
        (lambda: Parameters({"a": (0, 1)}), r"'a'.*uniform\(low, high - low\)"),
        (lambda: Parameters({"a": "flat"}), "'a' must be a SciPy distribution"),
        (lambda: Parameters({"a": np.nan}), "'a'.*not a real number"),
        (lambda: Parameters({"a": stats.norm(0, [1, -1])}), "'a' has invalid parameters"),
        (lambda: Parameters({"a": stats.norm([0, 0], [1, 1, 1])}), "'a' has invalid parameters"),
        (lambda: Parameters({"a": stats.uniform(1e17, 1)}), "'a' is too narrow"),
        (lambda: Parameters({"a": stats.uniform(0, np.inf)}), "'a'"),
        (lambda: Parameters({"a": stats.wishart(3, np.eye(2))}), "'a'.*of one variable"),
        (lambda: Parameters({"a": stats.norm([0]), "a[0]": 1}), "names must differ"),
        (lambda: Parameters({"draw": stats.norm()}), "names must differ"),
        (lambda: ggs.Angle(1, 1), "low < high"),
        (lambda: ggs.Ordered(stats.norm(), 0), "size of Ordered"),
        (lambda: ggs.Ordered(stats.norm([0, 1]), 2), "not arrays"),
    ],
)
def test_a_bad_prior_is_explained(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    "start",
    [
        {"uniform": [2, 0]},
        {"positive": -1},
        {"ordered": [3, 4, 6, 5, 7]},
        {"simplex": [0.5, 0.5, 0.5, 0.5]},
        {"counts": [1.5, 2]},
        {"ranks": [2, 1, 3]},
        {"noise": 2},
    ],
)
def test_a_start_outside_its_prior_is_named(everything, start):
    with pytest.raises(ggs.DensityError, match=f"prior of '{next(iter(start))}' rules out"):
        everything.coordinates(start)
