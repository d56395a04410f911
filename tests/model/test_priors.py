import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtr

from ggs.model._maps import Priors
from ggs.model.priors import count_table, parameter_table

SCORES = np.linspace(-4, 4, 201)


def values(prior, scores=SCORES):
    return Priors([parameter_table("x", prior)]).values(0, np.asarray(scores, float))


def assert_matches(prior):
    x, beside = values(prior, np.r_[SCORES, SCORES + 1e-4]).reshape(2, -1)
    np.testing.assert_allclose(prior.cdf(x), ndtr(SCORES), atol=1e-4)
    density = (ndtr(SCORES + 1e-4) - ndtr(SCORES)) / (beside - x)
    np.testing.assert_allclose(density, prior.pdf(x), rtol=0.01)


class Ramp(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x


@pytest.mark.parametrize(
    "prior",
    [
        stats.uniform(1851, 112),
        stats.norm,
        stats.cauchy(),
        stats.t(0.3),
        stats.halfcauchy(scale=1e6),
        stats.loguniform(1e-30, 1e30),
        stats.lognorm(10),
        stats.beta(0.5, 2),
        stats.truncnorm(5, 9),
        stats.vonmises(2, loc=1),
        stats.rv_histogram(([1, 0, 3], [0, 1, 2, 3])),
        Ramp(a=0, b=1),
    ],
)
def test_a_table_has_its_priors_quantiles_and_density(prior):
    assert_matches(prior)


@settings(max_examples=25)
@given(
    st.sampled_from([stats.gamma, stats.invgamma, stats.t]), st.floats(-0.7, 3), st.floats(-6, 6)
)
def test_at_any_shape_and_scale(family, shape, scale):
    assert_matches(family(10**shape, scale=10**scale))


@pytest.mark.parametrize(
    "prior",
    [
        stats.bernoulli(0.2),
        stats.poisson(3, loc=0.5),
        stats.poisson(1e6),
        stats.randint(-5, 10**9),
        stats.dlaplace(0.3),
        stats.rv_discrete(values=([0.5, 2, 3, 7.25], [0.2, 0.3, 0, 0.5])),
    ],
)
def test_discrete_priors_give_their_own_values(prior):
    x, levels = values(prior, SCORES + 0.01), ndtr(SCORES + 0.01)
    assert (prior.pmf(x) > 0).all()
    assert (prior.cdf(x) > levels - 1e-4).all()
    assert (prior.cdf(x) - prior.pmf(x) < levels + 1e-4).all()


@pytest.mark.parametrize("prior", [stats.uniform(2, 3), stats.gamma(0.001), stats.beta(0.1, 0.1)])
def test_values_stay_strictly_inside_the_support(prior):
    low, high = prior.support()
    x = values(prior, [-1e9, -40, -9, 0, 9, 40, 1e9])
    assert ((low < x) & (x < high)).all()


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs a newer SciPy")
def test_the_newer_random_variables():
    np.testing.assert_allclose(values(stats.Normal(mu=1, sigma=2)), 1 + 2 * SCORES, atol=1e-3)
    table = count_table(stats.Binomial(n=2, p=0.5))
    np.testing.assert_allclose(np.exp(table), [0.25, 0.5, 0.25, 0])


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ((0, 1), "must be a SciPy distribution"),
        (stats.gamma, "with its parameters given"),
        (stats.multivariate_normal([0, 0]), "of one variable"),
        (stats.norm([0, 1]), "arrays for parameters"),
        (stats.uniform(5, -1), "invalid parameters"),
        (Ramp(a=0, b=2), "integrates to 4"),
    ],
)
def test_a_bad_prior_is_named(prior, message):
    with pytest.raises((TypeError, ValueError), match=f"'x'.*{message}"):
        parameter_table("x", prior)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (stats.uniform(0, 5), "discrete"),
        (stats.randint(-1, 5), "allows -1"),
        (stats.poisson(1e6), "limit of 10,000"),
        (stats.rv_discrete(values=([0, 2], [0.5, 0.5])), "rules out 1"),
        (2.5, "whole number"),
    ],
)
def test_a_bad_count_prior(prior, message):
    with pytest.raises((TypeError, ValueError), match=message):
        count_table(prior)
