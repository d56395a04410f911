import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_ndtr, ndtr

from ggs.model._maps import Priors
from ggs.model.parameter_kinds import as_parameter
from ggs.model.priors import count_table

SCORES = np.linspace(-4, 4, 200)
SKEWED = np.histogram(np.random.default_rng(0).lognormal(size=2000), 100)


def parameter_table(name, prior):
    (table,) = as_parameter(name, prior).tables()
    return table


def values(prior, scores=SCORES):
    return Priors([parameter_table("x", prior)]).values(0, np.asarray(scores, float))


def assert_matches(prior):
    x, before, after = values(prior, np.r_[SCORES, SCORES - 1e-6, SCORES + 1e-6]).reshape(3, -1)
    np.testing.assert_allclose(prior.cdf(x), ndtr(SCORES), atol=5e-6)
    density = stats.norm.pdf(SCORES) * 2e-6 / (after - before)
    np.testing.assert_allclose(density, prior.pdf(x), rtol=1e-3)
    maps = Priors([parameter_table("x", prior)])
    np.testing.assert_allclose(maps.log_densities(0, x), prior.logpdf(x), atol=3e-4)
    np.testing.assert_allclose(maps.scores(0, x), SCORES, atol=1e-7)


class Ramp(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x


class Stairs(stats.rv_continuous):
    def _pdf(self, x):
        return np.where(x < 0.3, 1 / 0.6, 1 / 1.4)

    def _cdf(self, x):
        return np.interp(x, [0, 0.3, 1], [0, 0.5, 1])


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
        stats.rv_histogram(SKEWED)(loc=3, scale=0.7),
        stats.triang(0.3),
        Ramp(a=0, b=1, name="uniform"),
        Stairs(a=0, b=1),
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
        stats.zipf(3),
        stats.rv_discrete(values=([0.5, 2, 3, 7.25], [0.2, 0.3, 0, 0.5])),
    ],
)
def test_discrete_priors_give_their_own_values(prior):
    x, levels = values(prior, SCORES + 0.01), ndtr(SCORES + 0.01)
    assert (prior.pmf(x) > 0).all()
    maps = Priors([parameter_table("x", prior)])
    assert (maps.values(0, maps.scores(0, x)) == x).all()
    assert np.isnan(maps.scores(0, x + 0.125)).all()
    assert (prior.cdf(x) > levels - 1e-4).all()
    assert (prior.cdf(x) - prior.pmf(x) < levels + 1e-4).all()


def test_a_von_mises_prior_covers_one_period_at_any_scale():
    degrees = stats.vonmises(2, loc=90, scale=180 / np.pi)
    np.testing.assert_allclose(values(degrees, [-40, 0, 40]), [-90, 90, 270], atol=1e-6)


@pytest.mark.parametrize(
    ("prior", "x", "exact"),
    [
        (stats.norm(), -1000, -5e5 - np.log(2 * np.pi) / 2),
        (stats.expon(), 1e5, -1e5),
        (stats.laplace(0, 0.5), -2000, -4000),
        (stats.cauchy(), 1e100, -np.log(np.pi * 1e200)),
        (stats.gamma(3), 1e-100, np.log(1e-200 / 2)),
        (stats.invgamma(1), 1e-3, np.log(1e6) - 1000),
    ],
)
def test_the_density_is_right_far_into_a_tail(prior, x, exact):
    near = x * np.linspace(1, 1.1, 50)
    maps = Priors([parameter_table("x", prior)])
    assert maps.log_densities(0, near)[0] == pytest.approx(exact, abs=0.01)
    np.testing.assert_allclose(maps.values(0, maps.scores(0, near)), near, rtol=1e-9)


@pytest.mark.parametrize(
    ("prior", "k"),
    [(stats.poisson(3), 5000), (stats.geom(0.5), 10**5), (stats.zipf(2), 10**6),
     (stats.zipf(1.1), 1), (stats.binom(10**5, 0.3), 60_000)],
)  # fmt: skip
def test_a_discrete_mass_is_right_far_into_a_tail(prior, k):
    table = parameter_table("x", prior)
    smooth = Priors([table._replace(discrete=False, lattice=np.nan)])
    above, beyond = log_ndtr(-smooth.scores(0, np.array([k + 1e-10, k + 1])))
    assert above + np.log(-np.expm1(beyond - above)) == pytest.approx(prior.logpmf(k), abs=2e-3)


@pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="needs a newer SciPy")
def test_a_mixture_is_right_in_a_slight_component_and_in_the_valley():
    parts = [stats.Normal(mu=0, sigma=1), stats.Normal(mu=41, sigma=0.01)]
    prior, x = stats.Mixture(parts, weights=[0.9999, 0.0001]), np.array([0.3, 20.1, 41.005])
    found = Priors([parameter_table("x", prior)]).log_densities(0, x)
    np.testing.assert_allclose(found, prior.logpdf(x), atol=1e-3)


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
        (stats.gamma, "with its parameters given"),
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
