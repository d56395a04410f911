"""Where a model has a symmetry, such as parts that can swap labels, every twin has its weight."""

import itertools
import math

import numpy as np
import pytest
from hard_cases import normal

import ggs
from ggs.continuous import symmetry

MEANS = np.array([[-6.0, 2, 5], [1, -7, 3], [7, 4, -4]])  # (part, parameter)


def only_whole_labellings(count, by_part, tilt=0.0):
    """Each labelling is a tiny normal on a flat floor, so no climb finds one from another."""
    orders = list(itertools.permutations(range(count)))
    means = np.array(
        [(MEANS[list(order)] if by_part else MEANS[list(order)].T) for order in orders]
    )
    means = np.column_stack([np.ones(len(orders)), means.reshape(len(orders), -1)])
    log_weights = tilt * np.arange(len(orders))

    def log_density(x):
        parts = normal(x[:, None], means, 0.02).sum(axis=2) + log_weights
        return np.logaddexp(np.logaddexp.reduce(parts, axis=1), -100)

    return log_density, means[0], np.exp(log_weights)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("by_part", [True, False])
@pytest.mark.parametrize("tilt", [0, -0.2])
def test_parts_that_swap_whole(count, by_part, tilt):
    log_density, x0, weights = only_whole_labellings(count, by_part, tilt)
    trace = ggs.sample(log_density, x0, bounds=(-10, 10), vectorized=True, rng=0)
    found = [mode.weight.value for mode in trace.modes]
    assert found == pytest.approx(weights / weights.sum(), abs=0.07)
    assert trace.log_evidence().value == pytest.approx(math.log(weights.sum()), abs=0.05)


def turned(x, angles):
    x = x.copy()
    x[..., angles] = (x[..., angles] + 5) % 10
    return x


@pytest.mark.parametrize(
    "twin",
    [
        lambda x: turned(x * [1, -1, 1, 1, 1, 1, 1], [2]),
        lambda x: turned(x, [2, 6]),
        lambda x: turned(x[[0, 1, 2, 3, 5, 4, 6]], [6]),
        lambda x: x[[4, 5, 6, 3, 0, 1, 2]],
    ],
    ids=["a sign and a phase", "two angles", "axes and an angle", "parts with a gap between"],
)
def test_a_twin_that_no_slope_leads_to(twin):
    x0 = np.array([1.0, 3, 2, -4, 7, -6, 9])
    means, box = np.array([x0, twin(x0)]), [(-10, 10), (-10, 10), (0, 10)] * 2
    box.insert(3, (-5, 20))

    def log_density(x):
        parts = normal(x[:, None], means, 0.02).sum(axis=2)
        return np.logaddexp(np.logaddexp.reduce(parts, axis=1), -100)

    trace = ggs.sample(log_density, x0, bounds=box, vectorized=True, rng=0)
    assert [mode.weight.value for mode in trace.modes] == pytest.approx([0.5, 0.5], abs=0.07)


def test_three_waves_whose_parameters_are_in_no_order():
    rng = np.random.default_rng(0)
    t = rng.uniform(-20, 20, 40)
    frequencies, heights, phases = [0, 6, 4], [5, 1, 8], [2, 7, 3]

    def waves(x):
        angles = x[:, frequencies, None] * t + x[:, phases, None]
        return (x[:, heights, None] * np.cos(angles)).sum(axis=1)

    y = rng.normal(waves(np.array([[1.1, 5, 1, 3, 4.3, 7, 2.6, 5, 4]]))[0])
    box = np.empty((9, 2))
    box[frequencies], box[heights], box[phases] = (0.5, 6), (0, 15), (0, 2 * np.pi)
    options = {"bounds": box, "periodic": phases, "vectorized": True, "rng": 0}
    trace = ggs.sample(lambda x: normal(y, waves(x), 1).sum(axis=1), **options)
    assert [mode.weight.value for mode in trace.modes] == pytest.approx([1 / 6] * 6, abs=0.05)


def test_a_swap_that_holds_only_on_the_floor_copies_no_mode():
    def log_density(x):
        return np.logaddexp(normal(x, [2, -3], 0.2).sum(axis=1), -12)

    trace = ggs.sample(log_density, bounds=[(-5, 5)] * 2, vectorized=True, rng=0)
    heavy = [fit.peak.point for fit in trace.tuning.fits if fit.log_mass > -3]
    np.testing.assert_allclose(heavy, [[2, -3]], atol=0.1)


def test_a_large_constant_makes_no_swap_hold():
    def log_density(x):
        return 1e10 - ((x - np.arange(8)) ** 2).sum(axis=1) * 50

    trace = ggs.sample(log_density, np.zeros(8), vectorized=True, rng=0)
    assert len(trace.tuning.fits) == 1


def test_a_mode_that_is_its_own_image_is_not_copied():
    trace = ggs.sample(lambda x: -(x**2).sum(axis=1), np.ones(12), vectorized=True, rng=0)
    assert len(trace.tuning.fits) == 1


def test_too_many_labellings_are_reported(monkeypatch):
    monkeypatch.setattr(symmetry, "MAX_MODES", 4)

    def log_density(x):
        return normal(np.sort(x), np.arange(4), 0.05).sum(axis=1)

    with pytest.raises(ggs.ConvergenceError, match="order the parameters"):
        ggs.sample(log_density, bounds=[(-2, 6)] * 4, vectorized=True, rng=0)
