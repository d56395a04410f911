import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import ggs

WEIGHTS, MEANS, SDS = [0.7, 0.3], [0.0, 2.5], [1.0, 0.15]


def lopsided(x):
    return math.log(
        sum(
            w / s * math.exp(-(((x - m) / s) ** 2) / 2)
            for w, m, s in zip(WEIGHTS, MEANS, SDS, strict=True)
        )
        + 1e-300
    )


def draw_lopsided(rng):
    part = int(rng.random() > WEIGHTS[0])
    return rng.normal(MEANS[part], SDS[part])


def bent(x):
    """a ~ Gamma(2), b ~ Beta(0.7, 3) and c ~ N(a * b, 1 / 4)."""
    a, b, c = x.tolist()
    return math.log(a) - a - 0.3 * math.log(b) + 2 * math.log1p(-b) - 2 * (c - a * b) ** 2


def draw_bent(rng):
    a, b = rng.gamma(2), rng.beta(0.7, 3)
    return np.array([a, b, rng.normal(a * b, 0.5)])


BENT_BOUNDS = [(0, None), (0, 1), (None, None)]
FACTORS = [lambda x: math.log(x / (1 + x)), lambda x: -x]


def level_set(log_levels, rng):
    level = math.exp(log_levels[0])
    return rng.uniform(level / (1 - level), -log_levels[1])


def draw_paper(rng):
    while rng.random() > 1 - 1 / (1 + (x := rng.exponential())):
        pass
    return x


def check(sampler, draw, draws=8000):
    return ggs.check_invariance(sampler, draw, draws=draws, steps=8, rng=0)


@pytest.mark.parametrize("method", ["stepping_out", "doubling"])
@pytest.mark.parametrize("width", [0.05, 0.7])
def test_invariance_in_one_dimension(method, width):
    assert check(ggs.SliceSampler(lopsided, width=width, method=method), draw_lopsided)


@pytest.mark.parametrize("method", ["stepping_out", "doubling"])
def test_invariance_with_bounds(method):
    assert check(ggs.SliceSampler(bent, bounds=BENT_BOUNDS, method=method), draw_bent)


@pytest.mark.parametrize("draw", [level_set, None])
def test_invariance_of_products(draw):
    assert check(ggs.ProductSliceSampler(FACTORS, draw, bounds=(0, None)), draw_paper)


def broken_slice(widen):
    def step(x, rng):
        level = lopsided(x) - rng.exponential()
        left, right = widen(x, lambda y: lopsided(y) > level, rng)
        while lopsided(y := rng.uniform(left, right)) < level:
            left, right = (y, right) if y < x else (left, y)
        return y

    return step


def centred(x, inside, rng):
    return x - 1.5, x + 1.5


def doubling_without_its_test(x, inside, rng):
    left = x - 0.7 * rng.random()
    right = left + 0.7
    while inside(left) or inside(right):
        left, right = (2 * left - right, right) if rng.random() < 0.5 else (left, 2 * right - left)
    return left, right


@pytest.mark.parametrize("widen", [centred, doubling_without_its_test])
def test_broken_slice_samplers_fail(widen):
    assert not check(broken_slice(widen), draw_lopsided)


def test_a_draw_from_part_of_the_level_set_fails():
    def lower_part(log_levels, rng):
        return min(level_set(log_levels, rng), level_set(log_levels, rng))

    assert not check(ggs.ProductSliceSampler(FACTORS, lower_part), draw_paper, 1000)


def test_figure_2():
    trace = ggs.ProductSliceSampler(FACTORS, level_set).run(1.0, draws=5000, thin=5, rng=0)
    edges = np.r_[np.arange(0, 6, 0.25), 40]
    mass = np.diff([integrate.quad(lambda x: x * np.exp(-x) / (1 + x), 0, e)[0] for e in edges])
    counts = np.histogram(trace.draws[:, ::4], edges)[0]
    assert stats.chisquare(counts, mass / mass.sum() * counts.sum()).pvalue > 0.001


def test_a_draw_outside_the_level_set_is_an_error():
    with pytest.raises(ggs.DensityError, match=r"returned 50.0, which is not in the level set"):
        ggs.ProductSliceSampler(FACTORS, lambda levels, rng: 50.0).run(1.0, rng=0)


@pytest.mark.parametrize("method", ["stepping_out", "doubling"])
def test_widths_are_learned_from_a_far_start(method):
    mean, sd = np.array([3.0, -1e8]), np.array([1e-6, 1e6])
    sampler = ggs.SliceSampler(lambda x: -np.sum(((x - mean) / sd) ** 2) / 2, method=method)
    draws = (sampler.run([0, 0], rng=0).draws.reshape(-1, 2) - mean) / sd
    assert np.abs([draws.mean(0), draws.std(0) - 1]).max() < 0.13


@pytest.mark.parametrize("method", ["stepping_out", "doubling"])
def test_a_flat_density_is_refused_without_warm_up(method):
    with pytest.raises(ggs.DensityError, match="flat or improper"):
        ggs.SliceSampler(lambda x: 0.0, width=1, method=method).run(0.0, warmup=0, rng=0)


@given(
    low=st.floats(-1e6, 1e6),
    span=st.floats(1e-3, 1e6),
    place=st.floats(0, 1),
    sampler=st.sampled_from([ggs.SliceSampler, ggs.AdaptiveSliceSampler]),
)
def test_the_density_is_never_called_outside_the_bounds(low, span, place, sampler):
    seen = []

    def log_density(x):
        seen.append(x)
        return (x - low) / span * 3

    x0 = min(low + place * span, low + span)
    sampler(log_density, bounds=(low, low + span)).run(x0, draws=10, warmup=40, rng=0)
    assert low <= min(seen) < max(seen) <= low + span
