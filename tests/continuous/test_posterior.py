import math

import numpy as np
import pytest
from exact_priors import CASES
from scipy import LowLevelCallable, stats

import ggs

X = np.linspace(0, 1, 12)
Y = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.3, 12)
LINE = {"b": stats.norm([0, 0], 3), "noise": stats.halfnorm()}
SHORT = {"draws": 50, "chains": 2, "rng": 3}


def line(b, noise, x=X, y=Y):
    return -0.5 * np.sum(((y - b[0] - b[1] * x) / noise) ** 2) - len(y) * np.log(noise)


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_prior_has_the_exact_posterior_and_evidence(name):
    case = CASES[name]()
    trace = case.sample(rng=0)
    assert trace.converged
    assert trace.evaluations < 60_000
    for errors in case.errors(trace):
        assert np.abs(errors).max() < 5


EVERYTHING = {
    "period": stats.loguniform(1, 1000),
    "phase": ggs.Angle(),
    "grid": stats.norm(np.zeros((2, 3)), 2),
    "weights": stats.dirichlet([1, 1, 1]),
    "cuts": ggs.Ordered(stats.norm(), 2),
    "size": stats.randint(1, 200),
    "flags": stats.bernoulli([0.5, 0.5]),
    "order": 2,
    "noise": 1.5,
}


def everything(noise, order, flags, size, cuts, weights, grid, phase, period):
    table = np.array([0.0, 1.0, 2.0])
    fit = table[order] * noise * grid[1, 2] + table[flags].sum() + np.log(weights[0])
    return fit + math.cos(phase) + cuts[1] - np.arange(size).size / 50 - period / 100


@pytest.mark.parametrize("compiled", [False, True])
def test_the_function_gets_each_parameter_by_name_with_its_shape_and_type(compiled):
    function = pytest.importorskip("numba").njit(everything) if compiled else everything
    trace = ggs.sample_posterior(function, EVERYTHING, **SHORT)
    assert trace["grid"].shape == (2, 50, 2, 3)
    assert trace["size"].dtype == trace["flags"].dtype == np.int64
    assert (trace["noise"] == 1.5).all()
    point = {name: trace[name][1, 7] for name in EVERYTHING}
    prior = -np.log(2 * np.pi) + np.log(2) + stats.norm.logpdf(point["cuts"]).sum()
    prior += sum(
        np.sum(EVERYTHING[key].logpdf(point[key])) for key in ("period", "grid", "weights")
    )
    prior += sum(np.sum(EVERYTHING[key].logpmf(point[key])) for key in ("size", "flags"))
    assert trace.log_density[1, 7] == pytest.approx(everything(**point) + prior)


@pytest.fixture(scope="module")
def reference():
    return ggs.sample_posterior(line, LINE, **SHORT)


@pytest.mark.parametrize(
    "function",
    [
        line,
        lambda x, y, noise, b: line(b, noise, x, y),
        lambda b, x, noise, y: line(b, noise, x, y),
        lambda x, y, **named: line(x=x, y=y, **named),
        lambda b, *data, noise: line(b, noise, *data),
    ],
)
def test_args_fill_the_places_that_priors_do_not(function, reference):
    trace = ggs.sample_posterior(function, LINE, args=(X, Y), **SHORT)
    np.testing.assert_array_equal(trace.draws, reference.draws)


def test_a_numba_likelihood_with_args_stays_compiled(monkeypatch):
    numba = pytest.importorskip("numba")
    compiled = numba.njit(lambda y, a: -0.5 * np.sum((y - a) ** 2))
    monkeypatch.setattr("ggs.model.density.PythonTarget", None)
    trace = ggs.sample_posterior(compiled, {"a": stats.norm()}, args=(Y,), rng=0)
    found = trace.estimate(trace["a"])
    assert abs(found.value - Y.sum() / 13) < 5 * found.mcse


def test_vectorized_with_extras():
    sizes = set()

    def rows(b, noise, k):
        sizes.add(len(k))
        assert (b.shape, noise.shape, k.dtype) == ((len(k), 2), k.shape, np.int64)
        terms = stats.norm.logpdf(Y, b[:, :1] + b[:, 1:] * X, noise[:, None])
        return terms.sum(axis=1), {"log_likelihood": terms}

    priors = LINE | {"noise": 0.3, "k": stats.poisson(2)}
    trace = ggs.sample_posterior(rows, priors, vectorized=True, rng=0)
    assert len(sizes) <= 6
    b = trace["b"]
    expected = stats.norm.logpdf(Y, b[..., :1] + b[..., 1:] * X, 0.3)
    np.testing.assert_allclose(trace["log_likelihood"], expected)
    design = np.c_[np.ones(12), X]
    exact = stats.multivariate_normal(cov=9 * design @ design.T + 0.09 * np.eye(12)).logpdf(Y)
    assert abs(trace.log_evidence().value - exact) < 5 * trace.log_evidence().mcse + 1e-3


def test_extras_belong_to_their_draws():
    trace = ggs.sample_posterior(lambda b, noise: (line(b, noise), {"end": b.sum()}), LINE, **SHORT)
    np.testing.assert_allclose(trace["end"], trace["b"].sum(axis=2))


def test_workers_do_not_change_the_draws(reference):
    x, y = X, Y

    def local(b, noise):
        return -0.5 * np.sum(((y - b[0] - b[1] * x) / noise) ** 2) - len(y) * np.log(noise)

    trace = ggs.sample_posterior(local, LINE, workers=2, **SHORT)
    np.testing.assert_array_equal(trace.draws, reference.draws)


def test_a_checkpoint_continues_only_the_same_model(tmp_path):
    options = SHORT | {"checkpoint": tmp_path / "run"}
    priors = LINE | {"k": stats.poisson(2)}

    def function(b, noise, k):
        return line(b, noise)

    ggs.sample_posterior(function, priors, **options | {"draws": 20})
    with pytest.raises(ggs.CheckpointError, match="priors"):
        ggs.sample_posterior(function, priors | {"k": stats.poisson(2.1)}, **options)
    ggs.sample_posterior(function, priors, **options)
    whole, loaded = ggs.sample_posterior(function, priors, **SHORT), ggs.load(tmp_path / "run")
    np.testing.assert_array_equal(loaded.draws, whole.draws)
    assert loaded["k"].dtype == np.int64
    assert loaded.log_evidence() == whole.log_evidence()


def test_modes_are_in_the_users_terms():
    def two(period, fixed):
        return np.logaddexp(*(-(((period - np.array([3, 300])) / [0.03, 1]) ** 2) / 2))

    trace = ggs.sample_posterior(two, {"fixed": 7, "period": stats.loguniform(1, 1000)}, rng=0)
    first, second = trace.modes
    np.testing.assert_allclose([first.mean, second.mean], [[7, 3], [7, 300]], rtol=0.01)
    assert abs(first.weight.value - 0.75) < 5 * first.weight.mcse + 1e-3


def test_the_data_may_leave_a_discrete_parameter_one_value():
    trace = ggs.sample_posterior(
        lambda n: -50.0 * (n - 57) ** 2, {"n": stats.randint(1, 201)}, rng=0
    )
    assert (trace["n"] == 57).all()
    assert abs(trace.log_evidence().value + math.log(200)) < 5 * trace.log_evidence().mcse


def test_a_function_of_a_draw_gets_what_it_names():
    trace = ggs.sample_posterior(lambda b, noise: (line(b, noise), {"end": b.sum()}), LINE, **SHORT)
    np.testing.assert_array_equal(
        trace.apply(lambda noise, end: end / noise), trace["end"] / trace["noise"]
    )
    np.testing.assert_array_equal(trace.apply(lambda **named: named["b"], 5), trace["b"][:, ::5])
    assert trace.expectation(lambda x: x[2]).value == pytest.approx(trace["noise"].mean())


def test_a_c_function_gets_the_values_end_to_end():
    numba = pytest.importorskip("numba")
    function = numba.cfunc("float64(intc, CPointer(float64))")(lambda n, x: -x[1] * x[n - 1])
    priors = {"unused": 5, "a": stats.expon(), "rate": 3}
    trace = ggs.sample_posterior(LowLevelCallable(function.ctypes), priors, rng=0)
    assert abs(trace.log_evidence().value + math.log(4)) < 5 * trace.log_evidence().mcse + 1e-3


def needle(a, b):
    return 0.0 if abs(a - 0.5) < 1e-8 else -math.inf


def test_a_start_is_needed_only_where_the_priors_cannot_find_one():
    priors = {"a": stats.expon(), "b": stats.norm()}
    with pytest.raises(ggs.DensityError, match="give an x0"):
        ggs.sample_posterior(needle, priors, rng=0)
    trace = ggs.sample_posterior(needle, priors, x0={"a": 0.5}, rng=0)
    exact = math.log(2e-8) - 0.5
    assert abs(trace.log_evidence().value - exact) < 5 * trace.log_evidence().mcse + 1e-3


def test_an_exception_shows_the_parameters():
    with pytest.raises(KeyError) as caught:
        ggs.sample_posterior(lambda a, n: {}[n], {"a": stats.uniform(5, 1), "n": 3}, rng=0)
    assert caught.value.point == {"a": pytest.approx(5.5, abs=0.5), "n": 3}


def test_nan_is_zero_density_only_far_from_the_mass():
    def cut(a, edge):
        return math.nan if a < edge else -0.5 * ((a - 20) / 0.5) ** 2

    priors = {"a": stats.expon(scale=10)}
    assert "undefined" in str(ggs.sample_posterior(cut, priors, args=(10,), rng=0).summary())
    with pytest.raises(ggs.DensityError, match=r"nan at \{'a': (19|20)"):
        ggs.sample_posterior(cut, priors, args=(20,), rng=0)


@pytest.mark.parametrize(
    ("function", "prior"),
    [
        (lambda s: -3 * math.log(s), stats.expon()),
        (lambda s: -0.5 * (s - 2000) ** 2, stats.hypsecant()),
    ],
)
def test_a_posterior_beyond_the_priors_density_is_refused(function, prior):
    with pytest.raises(ggs.DensityError, match=r"improper.*'s'"):
        ggs.sample_posterior(function, {"s": prior}, rng=0)


@pytest.mark.parametrize(
    ("function", "priors", "message"),
    [
        (lambda theta: 0.0, LINE, r"\(theta\) must take each parameter by its name, b, noise"),
        (lambda b, noise, data: 0.0, LINE, "args=.*'data'"),
        (lambda a: 0.0, {"a": 1.0}, "nothing to sample"),
        (lambda a: 0.0, {"a": stats.norm(np.zeros(1001))}, "limit is 1,000"),
        (lambda a, b: 0.0, dict.fromkeys("ab", stats.norm(np.zeros(600))), "limit is 1,000"),
        (None, LINE, "must be a function"),
    ],
)
def test_a_bad_model_is_explained(function, priors, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ggs.sample_posterior(function, priors)
