"""Densities that are undefined somewhere, noisy, or flat at a floor; and other awkward input."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import ggs
from ggs.generalized.undefined import between


def leap(x, rng):
    return x + rng.normal(size=np.shape(x)) * (1 + 20 * (rng.random() < 0.2))


def whole(f):
    return ggs.GibbsSampler(f, [ggs.MetropolisHastings(f, leap)])


SQUARES = ggs.Neighborhood(lambda x: x, lambda x, rng: x + rng.uniform(-9, 9, 1), lambda x: 0.0)
SAMPLERS = {
    "metropolis": lambda f: ggs.MetropolisHastings(f, leap),
    "generalized": lambda f: ggs.GeneralizedGibbsSampler(
        f, leap, None, lambda x, y: [(x, y), (y, x)]
    ),
    "jump": lambda f: ggs.ReversibleJump(f, leap, None, lambda x, u: (u, x)),
    "block": lambda f: ggs.GibbsSampler(f, {0: ggs.Block(ggs.MetropolisHastings, leap)}),
    "slice block": lambda f: ggs.GibbsSampler(f, {0: ggs.Block(ggs.SliceSampler, width=20)}),
    "whole": whole,
    "cube": lambda f: ggs.NeighborhoodSampler(f, ggs.Hypercube(30)),
    "own": lambda f: ggs.NeighborhoodSampler(f, SQUARES),
}
each_sampler = pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)
FAULTS = {
    "nan": lambda: math.nan,
    "masked": lambda: np.ma.masked,
    "Overflow": lambda: math.exp(1e4),
}


def cut_at(edge, fault=FAULTS["nan"]):
    return lambda x: -0.5 * x[0] ** 2 if x[0] < edge else fault()


@each_sampler
@pytest.mark.parametrize("cause", FAULTS)
def test_far_from_the_mass_is_zero_density_and_counted(make, cause):
    options = {"draws": 150, "chains": 2, "warmup": 20, "rng": 0}
    trace = make(cut_at(9, FAULTS[cause])).run(np.zeros(1), **options)
    clean = make(cut_at(9, lambda: -math.inf)).run(np.zeros(1), **options)
    np.testing.assert_array_equal(trace.log_density, clean.log_density)
    assert cause in "".join(trace.notes())
    assert not clean.notes()


@each_sampler
@pytest.mark.parametrize("cause", FAULTS)
def test_beside_the_mass_is_an_error(make, cause):
    with pytest.raises(OverflowError if cause == "Overflow" else ggs.DensityError) as caught:
        make(cut_at(1, FAULTS[cause])).run(np.zeros(1), rng=0)
    assert 1 <= caught.value.point[0] < 1.01


def test_a_far_start_may_lie_beside_an_undefined_region():
    trace = ggs.MetropolisHastings(cut_at(9), leap).run(np.array([8.9]), rng=0)
    assert abs(trace["x[0]"].mean()) < 5 * trace.summary()["x[0]"].mcse


PATH = {i: [j for j in (i - 1, i + 1) if 0 <= j < 40] for i in range(40)}


@pytest.mark.parametrize("space", [ggs.Graph(PATH), PATH.get])
def test_a_discrete_state_is_beside_the_mass_if_a_chain_reaches_for_it(space):
    def ending_at(edge):
        return ggs.NeighborhoodSampler(lambda k: -k if k < edge else math.nan, space)

    assert ending_at(30).run(29, ess=100, rng=0).converged
    with pytest.raises(ggs.DensityError, match=r"nan at [34]"):
        ending_at(3).run(0, rng=0)


def test_only_floats_have_states_between_them():
    @dataclass
    class Model:
        size: int
        parts: dict

    a, b = Model(1, {"x": (0, "a"), "v": [0.0]}), Model(3, {"x": (4.0, "b"), "v": [4.0, 4.0]})
    assert between(a, b, 0.25) == Model(3, {"x": (1.0, "b"), "v": [4.0, 4.0]})


def test_a_mask_is_never_read_as_a_number():
    with pytest.raises(ggs.DensityError, match="masked"):
        ggs.NeighborhoodSampler(np.ma.masked_equal(-np.arange(40.0), -1), ggs.Graph(PATH))
    statistics = {"root": np.ma.sqrt}
    with pytest.raises(ValueError, match="'root' is NaN"):
        ggs.MetropolisHastings(cut_at(99), leap, statistics=statistics).run(np.ones(1), rng=0)


@pytest.mark.parametrize("name", ["metropolis", "cube"])
def test_a_quantity_keeps_its_scale(name):
    units = pytest.importorskip("astropy.units")
    sampler = SAMPLERS[name](lambda x: -(x[0] ** 2) / 2000 * (units.km / units.m))
    trace = sampler.run(np.zeros(1), draws=20, warmup=0, rng=0)
    np.testing.assert_allclose(trace.log_density, -(trace["x[0]"] ** 2) / 2)


@each_sampler
@pytest.mark.parametrize("start", [0.0, 0.5])
def test_a_noisy_density_is_named(make, start):
    noise = np.random.default_rng(0).normal
    with pytest.raises(ggs.DensityError, match="same point"):
        make(lambda x: -x @ x + (x[0] != 0) * noise()).run(np.array([start]), warmup=100, rng=0)


@pytest.mark.parametrize("floor", [-1e100, -1e10, -9999999, -(2.0**63)])
def test_a_floor_is_left_or_named(floor):
    def walk(centre):
        return ggs.MetropolisHastings(
            lambda x: -((x - centre) ** 2) if abs(x - centre) < 3 else floor,
            lambda x, rng: rng.uniform(-300, 300) if rng.random() < 0.5 else x + rng.normal(),
        )

    assert walk(200).run(0.0, draws=50, rng=0).log_density.min() > -10
    with pytest.raises(ggs.DensityError, match=r"e\+\d+ all around the start"):
        walk(1e6).run(0.0, rng=0)


@pytest.mark.parametrize(
    "endless",
    [lambda x: itertools.repeat(1), lambda x: ((0,) * n for n in itertools.count())],
    ids=["repeats", "growing"],
)
def test_an_endless_generator_is_refused(endless):
    with pytest.raises(ggs.SamplerError, match="no end"):
        ggs.NeighborhoodSampler(abs, endless).run(0)
    with pytest.raises(ggs.SamplerError, match="no end"):
        ggs.GeneralizedGibbsSampler(
            abs, lambda x, rng: 0, None, lambda x, y: ((one, y) for one in endless(x))
        ).run(0)


def test_equal_bounds_fix_a_coordinate_of_a_hypercube():
    cube = ggs.Hypercube(5, [None, (2, 2)])
    trace = ggs.NeighborhoodSampler(lambda x: -x @ x / 2, cube).run([0, 2], rng=0)
    assert (trace["x[1]"] == 2).all()
    assert trace["x[0]"].std() == pytest.approx(1, abs=0.15)


def test_starts_in_a_data_frame():
    starts, options = pd.DataFrame({"b": [0.5, 1.5], "a": [3, 4]}), {"draws": 1, "warmup": 0}
    still = ggs.MetropolisHastings(sum, lambda x, rng: x, names=["a", "b"])
    assert still.run(starts=starts, **options).draws[:, 0].tolist() == [[3, 0.5], [4, 1.5]]
    gibbs = ggs.GibbsSampler(lambda x: 0, {"a": lambda x, rng: x["a"]})
    assert gibbs.run(starts=starts, **options).draws[1, 0] == {"a": 4, "b": 1.5}
    assert ggs.SliceSampler(lambda x: -x @ x).run(starts=starts, **options).draws.shape == (2, 1, 2)
    with pytest.raises(TypeError, match="a start for each chain"):
        still.run(starts={"a": 1, "b": 2})
