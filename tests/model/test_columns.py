"""`sample_components` takes every prior that `sample_posterior` does."""

import numpy as np
import pytest
from scipy import stats

import ggs

COMPONENT = {"phase": ggs.Angle(), "mix": stats.dirichlet([1, 1, 2]), "unit": 2.5}
SHARED = {"cuts": ggs.Ordered(stats.uniform(), 2), "b": stats.expon(scale=[1, 3])}


def tilt(rows, shared):
    """The mean of 4 mix[0] is 1, so the count keeps its prior."""
    return np.log(4 * rows[:, 1]).sum() + np.log(shared[1] - shared[0]) - shared[3]


@pytest.mark.parametrize("compiled", [False, True])
def test_the_posterior_is_exact(compiled):
    function = pytest.importorskip("numba").njit(tilt) if compiled else tilt
    trace = ggs.sample_components(function, COMPONENT, stats.poisson(1), SHARED, ess=1000, rng=0)
    assert trace.component_names == ["phase", "mix[0]", "mix[1]", "mix[2]", "unit"]
    found = trace.expectation(lambda rows, shared: [*rows.sum(axis=0), *shared])
    exact = [np.pi, 0.4, 0.2, 0.4, 2.5, 0.25, 0.75, 1, 0.75]
    assert np.all(abs(found.value - exact) < 4.5 * found.mcse)
    assert trace["sum(mix[0])"].mean() == pytest.approx(found.value[1])
    assert trace["cuts"].shape == (*trace.count.shape, 2)


def test_a_start_and_an_error_are_in_the_users_terms():
    def fails(rows, shared):
        raise KeyError

    x0 = [[0, 0.2, 0.3, 0.5, 2.5]], [0.1, 0.7, 1, 2]
    with pytest.raises(KeyError) as caught:
        ggs.sample_components(fails, COMPONENT, 1, SHARED, x0=x0)
    np.testing.assert_allclose(caught.value.point["components"], x0[0], atol=1e-12)
    np.testing.assert_allclose(caught.value.point["shared"], x0[1])
    with pytest.raises(ggs.DensityError, match="outside the priors"):
        ggs.sample_components(fails, COMPONENT, 1, SHARED, x0=(x0[0], [0.7, 0.1, 1, 2]))


def test_a_posterior_far_in_a_priors_tail():
    """The prior pulls the mean 40 sds from the measurement."""
    trace = ggs.sample_components(
        lambda rows, _: -0.5 * ((rows[0, 0] - 1e5) / 40) ** 2, {"a": stats.expon()}, 1, rng=0
    )
    found = trace.estimate(trace["sum(a)"])
    assert abs(found.value - (1e5 - 1600)) < 4.5 * found.mcse
