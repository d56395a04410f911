import pickle
from types import SimpleNamespace

import arviz
import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy.signal import lfilter
from scipy.stats import norm, poisson

import ggs
from ggs.results.diagnostics import diagnose, mean_error
from ggs.results.trace import Header


def shifted(x):
    return -((x[0] - 3) ** 2) / 2 - x[1] ** 2 / 8


@pytest.fixture(scope="module")
def trace():
    return ggs.sample(shifted, [0, 0], names=["mu", "<b>$"], ess=4000, rng=0)


@given(seed=st.integers(0, 1000), chains=st.integers(2, 5), digits=st.sampled_from([0, 1, 15]))
def test_diagnostics_are_those_of_arviz(seed, chains, digits):
    noise = np.random.default_rng(seed).standard_t(3, (chains, 402))
    values = noise[:, 2:] + noise[:, 1:-1] + noise[:, :-2] + np.arange(chains)[:, None] / 9
    values = values.round(digits)
    ess, rhat = diagnose(values)
    assert ess == pytest.approx(array_stats.ess(values), rel=1e-3)
    assert rhat == pytest.approx(array_stats.rhat(values), rel=1e-4)
    assert mean_error(values * 1e-20)[0] * 1e20 == pytest.approx(array_stats.mcse(values))


def test_summary(trace):
    summary = trace.summary()
    row = summary["mu"]
    assert abs(row.mean - 3) < 4 * row.mcse < 0.08
    assert (row.sd, row.q5, row.median, row.q95) == pytest.approx((1, 1.355, 3, 4.645), abs=0.12)
    assert summary.converged
    assert str(summary).endswith("Converged.")
    assert "<th>&lt;b&gt;$</th>" in summary._repr_html_()


@pytest.mark.parametrize("draws", [1, 5, 30])
def test_a_short_run_says_that_it_has_not_converged(draws):
    trace = ggs.sample(shifted, [0, 0], draws=draws, rng=0)
    assert trace.draws.shape == (4, draws, 2)
    assert "NOT CONVERGED: x[0]" in str(trace.summary())


def test_the_summary_resolves_a_narrow_spread():
    trace = ggs.sample(lambda x: -((x - 1e6) ** 2) * 1e11, 0, rng=0)
    assert "1000000.00000" in str(trace.summary())


def test_expectation(trace):
    value, mcse, ess = trace.expectation(lambda x: x[1] ** 2)
    assert abs(value - 4) < 4 * mcse
    assert mcse == pytest.approx((32 / ess) ** 0.5, rel=0.15)
    both = trace.expectation(lambda x: np.outer(x, x))
    assert (np.abs(both.value - [[10, 0], [0, 4]]) < 4 * both.mcse).all()


def test_an_expectation_cannot_change_the_draws(trace):
    before = trace.draws.copy()
    trace.expectation(lambda x: x.fill(0) or 1)
    np.testing.assert_array_equal(trace.draws, before)


def test_arviz_reads_it(trace):
    table = arviz.summary(trace.to_xarray(), round_to="none")
    assert table.loc["mu", "mean"] == pytest.approx(trace["mu"].mean())
    unnamed = ggs.sample(shifted, [0, 0], rng=0).to_xarray()
    assert list(arviz.summary(unnamed).index) == ["x[0]", "x[1]"]


def test_plot(trace):
    figure = trace.plot()
    figure.canvas.draw()
    assert [axes.get_ylabel() for axes in figure.axes[::2]] == trace.names
    assert len(figure.axes[0].lines) == 4
    pyplot.close(figure)


def test_a_trace_of_a_lambda_can_be_pickled():
    trace = ggs.sample(lambda x: -x * x, 0, rng=0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(trace)).draws, trace.draws)


def test_a_trace_with_no_draws_says_so():
    with pytest.raises(ggs.DensityError) as caught:
        ggs.sample(lambda x: 0.0 if x == 0 else np.nan, 0, rng=0)
    for use in caught.value.trace.plot, lambda: caught.value.trace.expectation(abs):
        with pytest.raises(ValueError, match="trace is empty"):
            use()


def test_a_trace_with_no_draws_is_of_its_samplers_class():
    with pytest.raises(ggs.ConvergenceError) as density:
        ggs.sample(shifted, [0, 0], max_evaluations=20)
    with pytest.raises(ggs.ConvergenceError) as components:
        ggs.sample_components(lambda *_: 0.0, {"a": norm()}, poisson(2), max_evaluations=12)
    for trace in density.value.trace, components.value.trace:
        assert "0 draws. NOT CONVERGED" in str(trace.summary())
    for use in density.value.trace.log_evidence, components.value.trace.count_posterior:
        with pytest.raises(ValueError, match="trace is empty"):
            use()


def test_an_error_says_when_only_the_ess_is_short():
    with pytest.raises(ggs.ConvergenceError, match="Only the ESS") as caught:
        ggs.sample(shifted, [0, 0], ess=10**5, max_evaluations=20_000, rng=0)
    assert caught.value.trace.converged


def test_a_quantity_over_many_decades_gets_a_log_axis():
    z = np.random.default_rng(0).normal(size=(4, 500, 3))
    trace = made(np.dstack([np.exp(3 * z[..., 0]), np.abs(z[..., 1]), z[..., 2]]), None)
    for axes in trace.plot().axes[1::2], trace.corner().axes[-3:]:
        assert [one.get_xscale() for one in axes] == ["log", "linear", "linear"]
    pyplot.close("all")


def test_a_circle_is_not_cut_beside_a_mode():
    rng = np.random.default_rng(0)
    angles = rng.normal(rng.choice([60, 210], (4, 500, 1)), 3)
    strays = rng.uniform(-20, 20, (4, 5, 1)) % 360
    trace = made(np.hstack([angles, strays]), ["phase"], periods={"phase": (0, 360)})
    row = trace.summary()["phase"]
    assert (row.q5, row.q95) == pytest.approx((60, 210), abs=6)


@pytest.fixture(scope="module")
def regression():
    """A trace whose draws hold a vector, a matrix and a constant, with each datum's likelihood."""
    rng = np.random.default_rng(0)
    draws = np.c_[rng.normal(size=(2000, 7)) / 5, np.ones(2000)].reshape(4, 500, 8)
    names = ["b[0]", "b[1]", "m[0, 0]", "m[0, 1]", "m[1, 0]", "m[1, 1]", "km/s", "c[1]"]
    terms = -((rng.normal(size=25) - draws[..., :1]) ** 2) / 2
    return made(draws, names, {"+log_likelihood": terms, "+twice": 2 * draws[..., 0]})


def made(draws, names, columns=None, periods=None):
    columns = {"draws": draws.copy(), "log_density": -draws[..., 0], **(columns or {})}
    header = Header("Trace", names, False, False, 0, False, 400, periods or {})
    return ggs.Trace(header, SimpleNamespace(stacked=lambda: columns), [], None, None)


def test_indexed_names_are_one_variable(regression):
    np.testing.assert_array_equal(regression["b"], regression.draws[..., :2])
    np.testing.assert_array_equal(regression["m"][..., 1, 0], regression["m[1, 0]"])
    assert list(regression.variables()) == ["b", "m", "km/s", "c[1]"]
    assert list(regression.to_xarray()["b_dim_0"]) == [0, 1]
    assert "b_dim_0" in regression.to_xarray().coords
    with pytest.raises(KeyError, match="no quantity is named 'c'"):
        regression["c"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # ArviZ's, on the constant
def test_arviz_summarises_and_compares(regression):
    rng, y = np.random.default_rng(0), np.zeros(25)
    simulated = regression.apply(lambda x: rng.normal(x[0], 1, 25))
    assert simulated.shape == (4, 500, 25)
    data = regression.to_arviz(posterior_predictive={"y": simulated}, observed_data={"y": y})
    table = arviz.summary(data, var_names=["b", "twice"], round_to="none")
    assert list(table.index) == ["b[0]", "b[1]", "twice"]
    assert table.loc["b[1]", "mean"] == pytest.approx(regression["b[1]"].mean())
    assert arviz.loo(data).n_data_points == 25
    worse = regression.to_arviz(log_likelihood={"y": regression["log_likelihood"] * 1.2})
    assert list(arviz.compare({"worse": worse, "better": data}).index) == ["better", "worse"]
    arviz.plot_rank(regression.to_arviz(), var_names=["b"])
    pyplot.close("all")


def test_a_constant_has_no_spread():
    row = made(np.full((3, 333, 1), 0.1), ["noise"]).summary()["noise"]
    assert (row.mean, row.sd, row.mcse) == (0.1, 0, 0)


def test_corner(regression):
    figure = regression.corner(["b", "km/s"], truths=[0, 0, 0])
    assert [axes.get_xlabel() for axes in figure.axes[-3:]] == ["b[0]", "b[1]", "km/s"]
    assert len(made(regression.draws[..., 5:], None).corner().axes) == 4
    pyplot.close("all")


@pytest.mark.parametrize("centre", [0, 2, 180, 355])
def test_an_angle_across_its_ends(centre):
    angles = np.random.default_rng(0).normal(centre, 10, (4, 500, 1)) % 360
    trace = made(angles, ["phase"], periods={"phase": (0, 360)})
    row = trace.summary()["phase"]
    assert 0 <= row.mean < 360
    assert (row.mean - centre + 180) % 360 == pytest.approx(180, abs=1)
    assert (row.sd, row.q95 - row.q5) == pytest.approx((10, 32.9), rel=0.08)
    np.testing.assert_array_equal(trace["phase"], angles[..., 0])
    assert np.ptp(trace.plot().axes[0].get_ylim()) < 100
    pyplot.close("all")


def test_errors_of_rare_events_are_honest():
    """Visits to a rare state last ten draws on average, and a run sees about eight of them."""
    rng, exact, scores = np.random.default_rng(0), 10 / 510, []
    for _ in range(400):
        lengths = rng.geometric([1 / 500, 1 / 10], (40, 2)).ravel()
        visits = np.repeat(np.arange(80) % 2 == 1, lengths)[-4000:].reshape(4, -1)
        value, mcse, _ = ggs.Estimate.of(visits, ess=200)
        scores.append([(value - exact) / mcse, (value - exact) / (mean_error(visits)[0] or 1e-9)])
    stated, plain = (np.abs(scores) > 3).sum(axis=0)
    assert stated <= 3 < 12 < plain


def test_an_event_never_seen_has_an_error(trace):
    for indicator in bool, float:
        value, mcse, _ = trace.expectation(lambda x, kind=indicator: kind(x[0] > 10))
        assert value == 0 < 1 / trace.log_density.size < mcse < 0.01
    assert trace.expectation(lambda x: 2.5)[:2] == (2.5, 0)


@given(seed=st.integers(0, 1000), draws=st.integers(4, 700), memory=st.floats(-0.9, 0.999))
def test_the_ess_of_a_mean_is_that_of_arviz(seed, draws, memory):
    values = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(2, draws)))
    assert mean_error(values)[1] == pytest.approx(array_stats.ess(values, method="mean"))
