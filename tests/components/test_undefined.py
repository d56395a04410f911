"""Likelihoods that are NaN, masked, random, or on a floor, or that raise arithmetic errors."""

import math

import numba
import numpy as np
import pytest
from scipy import stats

import ggs

MODEL = {"x": stats.norm(0, 3)}, stats.poisson(3), {"s": stats.norm(0, 3)}


def nan():
    return math.nan


def masked():
    return np.ma.masked


def overflow():
    return math.exp(1000)


def undefined_below(edge, fault):
    def log_likelihood(rows, shared):
        x = np.concatenate((shared, rows[:, 0]))
        return fault() if x.min() < edge else -0.5 * ((x - 1) ** 2).sum() / 0.1

    return log_likelihood


@pytest.mark.parametrize("fault", [nan, masked, overflow])
def test_far_from_the_mass_it_is_zero_density_and_is_counted(fault):
    trace = ggs.sample_components(undefined_below(-2, fault), *MODEL, ess=400, rng=0)
    evidence = math.sqrt(0.1 / 9.1) * math.exp(-0.5 / 9.1)
    found = trace.expectation(lambda rows, shared: [len(rows), shared[0]])
    assert np.all(abs(found.value - [3 * evidence, 9 / 9.1]) < 4.5 * found.mcse)
    assert "'components'" in str(trace.summary())


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (undefined_below(0.5, nan), ggs.DensityError),
        (undefined_below(0.5, overflow), OverflowError),
        (numba.njit(lambda rows, s: 1 / len(rows)), ZeroDivisionError),
        (lambda rows, s: 0.0 if len(rows) else math.nan, ggs.DensityError),
    ],
)
def test_beside_the_mass_it_is_an_error(function, kind):
    with pytest.raises(kind, match="beside") as caught:
        ggs.sample_components(function, *MODEL, rng=0)
    assert set(caught.value.point) == {"components", "shared"}


def test_a_likelihood_that_is_nan_everywhere_is_named():
    with pytest.raises(ggs.DensityError, match="is nan at"):
        ggs.sample_components(lambda rows, s: math.nan, *MODEL, rng=0)


def test_a_random_likelihood_is_refused_but_rounding_noise_is_not():
    rng = np.random.default_rng(0)
    with pytest.raises(ggs.DensityError, match="same point"):
        ggs.sample_components(lambda rows, s: rng.normal(), *MODEL, rng=0)
    trace = ggs.sample_components(lambda rows, s: rng.normal(0, 1e-6), *MODEL, ess=400, rng=0)
    assert trace.count.mean() == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize("floor", [-1e10, -1e100, -np.finfo(float).max])
@pytest.mark.parametrize("x0", [None, ([], [0.0])])
def test_a_floor_is_left(floor, x0):
    def log_likelihood(rows, shared):
        return -float(len(rows)) if 4 < shared[0] < 4.5 else floor

    trace = ggs.sample_components(log_likelihood, *MODEL, x0=x0, ess=200, rng=0)
    assert np.all(abs(trace["s"] - 4.25) < 0.25)
    assert trace.count.mean() == pytest.approx(3 / math.e, abs=0.35)


def test_a_floor_that_cannot_be_left_is_named():
    with pytest.raises(ggs.DensityError, match=r"is -1e\+100 at all of.*x0="):
        ggs.sample_components(lambda rows, s: -1e100, *MODEL, rng=0)
