"""Several modes, narrow signals and layers, from default runs."""

import component_problems as problems
import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, special, stats

import ggs
from ggs.components import optimize
from ggs.components.scan import MAX_POINTS, scan


@numba.njit
def two_narrow_modes(rows, shared):
    a, b = shared
    return -min((a - 0.2) ** 2 + (b - 0.2) ** 2, (a - 0.7) ** 2 + (b - 0.4) ** 2) / 2 / 0.003**2


@pytest.mark.parametrize("make", problems.PROBLEMS)
def test_every_mode_has_its_weight(make):
    problem = make(1, *{problems.ten_years: [0.25], problems.spike: [50_000]}.get(make, []))
    trace = ggs.sample_components(**problem.model, ess=400, rng=0)
    found = trace.expectation(problem.event)
    assert np.all(abs(found.value - problem.exact) < np.minimum(4.5 * found.mcse + 0.01, 0.1))


def test_a_mode_first_met_among_the_kept_draws_restarts_the_warm_up():
    def hidden(components, shared):
        calls[0] += 1
        inside = calls[0] > calls[1] and abs(shared[0] - 0.3) < 2e-4
        return 100.0 * inside

    model, calls = ({"x": stats.uniform()}, 0, {"s": stats.uniform()}), [0, np.inf]
    ggs.sample_components(hidden, *model, draws=1, rng=0)
    calls[:] = 0, calls[0]
    trace = ggs.sample_components(hidden, *model, rng=0)
    assert trace.tuning.restarts
    assert np.all(abs(trace["s"] - 0.3) < 2e-4)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(1000, 30_000), st.sampled_from([-8, 8]))
def test_the_scan_finds_any_spike_at_a_cost_set_by_its_width(seed, n, size):
    rng, calls = np.random.default_rng(seed), []
    y, place = rng.normal(0, 1, n), rng.integers(n)
    y[place] = size

    def log_likelihood(scores):
        calls.append(len(scores))
        heights, places = 10 * scores[:, 0], (n * special.ndtr(scores[:, 1])).astype(int)
        return heights * y[places] - heights**2 / 2

    best = scan(log_likelihood, 2, MAX_POINTS, rng)[0]
    assert int(n * special.ndtr(best[1])) == place
    assert sum(calls) < 3 * n + 8000


def test_needles_in_a_plane_that_has_no_ripples():
    places = np.random.default_rng(0).uniform(0.1, 0.9, (5, 2))

    @numba.njit
    def sources(rows, shared):
        total = 0.0
        for x, y in places:
            nearest = 1.0
            for i in range(len(rows)):
                nearest = min(nearest, (rows[i, 0] - x) ** 2 + (rows[i, 1] - y) ** 2)
            total += 40 * max(1 - nearest / 0.015**2, 0)
        return total

    model = dict.fromkeys("xy", stats.uniform()), stats.poisson(1)
    assert ggs.sample_components(sources, *model, draws=10, rng=0).count.min() >= 5


@pytest.mark.parametrize("seed", range(6))
def test_a_lucky_draw_does_not_hide_a_rival_of_the_shared_parameters(seed):
    model = {"x": stats.norm()}, stats.poisson(6), dict.fromkeys("ab", stats.uniform())
    trace = ggs.sample_components(two_narrow_modes, *model, draws=100, rng=seed)
    assert 0.25 < (trace["a"] < 0.5).mean() < 0.75


def test_many_spikes_of_unequal_heights_are_found_together():
    rng = np.random.default_rng(0)
    y, places = rng.normal(0, 1, 20_000), rng.choice(20_000, 12, replace=False)
    y[places] = np.linspace(8, 20, 12) * rng.choice([-1, 1], 12)
    trace = ggs.sample_components(**problems.spikes_in(y), warmup=580, draws=10, rng=0)
    assert all(np.isin(places, rows[:, 0].astype(int)).all() for rows in trace.components.flat)


@settings(max_examples=5)
@given(st.integers(0, 2**32), st.integers(100, 500), st.sampled_from([-9, 9]))
def test_the_scan_finds_a_point_source_anywhere_in_an_image(seed, n, size):
    rng = np.random.default_rng(seed)
    image, place = ndimage.gaussian_filter(rng.normal(0, 1, (n, n)), 1), rng.uniform(5, n - 5, 2)
    squares = np.square(np.mgrid[:n, :n] - place[:, None, None]).sum(axis=0)
    matched = image / image.std() + size * np.exp(-squares / 4)

    def log_likelihood(scores):
        fluxes, places = 10 * scores[:, 0], (n - 1) * special.ndtr(scores[:, 1:])
        return fluxes * ndimage.map_coordinates(matched, places.T, order=1) - fluxes**2 / 2

    best = scan(log_likelihood, 3, MAX_POINTS, rng)[0]
    assert (n - 1) * special.ndtr(best[1:]) == pytest.approx(place, abs=2)


@pytest.mark.parametrize("seed", range(3))
def test_the_scan_gives_each_alias_of_a_short_series(seed):
    rng = np.random.default_rng(seed)
    t = rng.choice(80, 40, replace=False) + rng.normal(0, 0.01, 40) - 40
    y = 3 * np.cos(2 * np.pi * 0.23 * t + seed) + rng.normal(0, 1, 40)

    def log_likelihood(scores):
        angles = 2 * np.pi * special.ndtr(scores[:, :1]) * t
        fits = 5 * (scores[:, 1:2] * np.cos(angles) + scores[:, 2:] * np.sin(angles))
        return -0.5 * np.square(y - fits).sum(axis=1)

    found = special.ndtr(scan(log_likelihood, 3, MAX_POINTS, rng, broad=True)[:16, 0])
    assert (abs(found - [[0.23], [0.77]]).min(axis=1) < 0.005).all()


def test_the_scan_of_a_smooth_or_slightly_noisy_likelihood_is_one_pass():
    rng, calls = np.random.default_rng(0), []

    def log_likelihood(scores):
        calls.append(len(scores))
        return np.sin(3 * scores).sum(axis=1) + rng.normal(0, 1e-3, len(scores))

    assert not len(scan(log_likelihood, 3, MAX_POINTS, rng))
    assert sum(calls) < 1000


@pytest.mark.parametrize("seed", range(4))
def test_peaks_on_plateaus_get_their_whole_width(seed):
    centres, rng = np.array([[-1.3], [0.4]]), np.random.default_rng(seed)

    def log_likelihood(z):
        inside = (abs(z[:, 0] - centres) < 1e-5).any(axis=0)
        return np.where(inside, 40, 0) - 50 * (z[:, 1] - 1) ** 2

    starts = np.c_[centres + rng.uniform(-9e-6, 9e-6, (2, 1)), [1, 1]]
    modes = optimize.modes(log_likelihood, starts, rng)
    for centre in centres[:, 0]:
        near = [mode for mode in modes if abs(mode.mean[0] - centre) < 1e-5]
        assert 2e-6 < max(np.sqrt(mode.covariance[0, 0]) for mode in near) < 2e-5


def test_layers_are_recognised_and_mix_quickly():
    trace = ggs.sample_components(**problems.layers(0), rng=0)
    assert trace.tuning.nuclei == 0
    assert trace.count.min() == 5
    assert trace.evaluations < 2_500_000  # 11 million without the moves of boundaries
