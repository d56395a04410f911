import pickle

import arviz
import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

import ggs
from ggs.results.diagnostics import diagnose, mean_error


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
