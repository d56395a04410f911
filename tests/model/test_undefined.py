"""Densities that are undefined, random or floored, in the samplers on R^d."""

import math

import numpy as np
import pytest
from scipy import special

import ggs

SAMPLERS = pytest.mark.parametrize("sampler", [ggs.AdaptiveSliceSampler, ggs.SliceSampler])


def raising(action):
    def fail():
        action()
        raise AssertionError

    return fail


UNDEFINED = {
    "nan": lambda: math.nan,
    "masked": lambda: np.ma.masked,
    "complex": lambda: (-1.0) ** 0.5,
    "OverflowError": raising(lambda: math.exp(1000)),
    "ZeroDivisionError": raising(lambda: 1 / 0),
    "ValueError": raising(lambda: math.log(-1)),
    "LinAlgError": raising(lambda: np.linalg.cholesky([[-1.0]])),
}


@SAMPLERS
@pytest.mark.parametrize("kind", UNDEFINED)
def test_far_from_the_mass_it_is_zero_density_and_is_counted(sampler, kind):
    calls = []

    def log_density(x):
        calls.append(None)
        return -x @ x * 5000 if np.abs(x).max() < 0.08 else UNDEFINED[kind]()

    trace = sampler(log_density).run([0, 0], rng=0)
    assert trace.draws.std() == pytest.approx(0.01, rel=0.1)
    assert trace.evaluations == len(calls)
    note = str(trace.summary()).splitlines()[-2]
    assert "undefined" in note
    assert kind.replace("complex", "nan") in note


@SAMPLERS
@pytest.mark.parametrize("kind", UNDEFINED)
def test_beside_the_mass_it_is_an_error(sampler, kind):
    with pytest.raises((ArithmeticError, ValueError)) as caught:
        sampler(lambda x: -x @ x / 2 if x[1] < 2 else UNDEFINED[kind]()).run([0, 0], rng=0)
    assert kind in repr(caught.value) + type(caught.value).__name__
    assert caught.value.point[1] == pytest.approx(2, abs=1e-3)
    assert "beside the mass" in " ".join(caught.value.__notes__)


def test_a_logistic_regression_whose_far_probabilities_round_to_one():
    x = np.linspace(100, 300, 80)
    y = np.random.default_rng(0).random(80) < special.expit(0.02 * (x - 200))

    @np.errstate(all="ignore")
    def log_density(slope):
        p = 1 / (1 + np.exp(-slope * (x - 200)))
        return np.sum(y * np.log(p) + (1 - y) * np.log(1 - p))

    grid = np.linspace(-0.02, 0.08, 400)
    exact = special.softmax([log_density(slope) for slope in grid]) @ grid
    row = ggs.sample(log_density, 0.0, rng=0).summary()["x"]
    assert abs(row.mean - exact) < 4.5 * row.mcse


@SAMPLERS
def test_noise_is_an_error_and_rounding_is_not(sampler):
    rng = np.random.default_rng(0)
    with pytest.raises(ggs.DensityError, match="same point"):
        sampler(lambda x: -x @ x / 2 + rng.normal()).run([0, 0], rng=0)
    trace = sampler(lambda x: np.float32(-x @ x / 2 - 300) + 1e-5 * rng.normal()).run([0, 0], rng=0)
    assert trace.draws.std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("floor", [-1e100, -1e30, -1e10, -9999999])
@pytest.mark.parametrize("bounds", [(-10, 10), None])
def test_a_start_on_a_floor_is_left(floor, bounds):
    trace = ggs.sample(lambda x: -x @ x / 2 if x[0] < x[1] else floor, [1, 0], bounds=bounds, rng=0)
    assert trace.draws[..., 1].mean() == pytest.approx(math.pi**-0.5, abs=0.12)


@pytest.mark.parametrize("searching", [True, False])
def test_a_floor_that_cannot_be_left_is_named(searching):
    with pytest.raises(ggs.DensityError, match=r"-1e\+100 at the start"):
        ggs.sample(lambda x: -x @ x if x[0] > 1e12 else -1e100, [1, 0], search=searching, rng=0)


@SAMPLERS
def test_equal_bounds_fix_a_coordinate(sampler):
    def log_density(x):
        return -((x[0] - x[1]) ** 2 + x[2] ** 2) / 2

    trace = sampler(log_density, bounds=[None, (2, 2), None]).run([0, 2, 0], rng=0)
    assert (trace.draws[..., 1] == 2).all()
    assert trace.draws[..., 0].mean() == pytest.approx(2, abs=0.15)
