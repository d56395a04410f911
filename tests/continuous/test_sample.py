import math
import sys

import numpy as np
import posteriors
import pytest

import ggs


def normal(x):
    return -x @ x / 2


def error(trace, mean, sd):
    draws = (trace.draws.reshape(trace.log_density.size, -1) - mean) / sd
    return np.abs([draws.mean(0), draws.std(0) - 1]).max()


@pytest.mark.parametrize("name", posteriors.MODELS)
def test_real_posteriors_from_cold_starts(data, name):
    model = posteriors.load(data, name)
    for seed in range(2):
        x0 = model.cold_start(np.random.default_rng(seed))
        assert model.error(ggs.sample(model.log_density, x0, bounds=model.bounds, rng=seed)) < 0.2


@pytest.mark.parametrize(
    "model", [posteriors.paper(), posteriors.gaussian(10), posteriors.gaussian(50)]
)
def test_known_moments(model):
    x0 = model.cold_start(np.random.default_rng(0))
    trace = ggs.sample(model.log_density, x0, bounds=model.bounds, ess=10_000, rng=0)
    assert model.error(trace) < 0.06
    assert min(row.ess for row in trace.summary().values()) >= 10_000
    assert max(row.rhat for row in trace.summary().values()) <= 1.01
    assert trace.evaluations < 100_000


MEAN, SD = np.array([5, -1e4, 1e8]), np.array([1e-6, 1, 1e6])
HARD = {
    "scales": (lambda x: normal((x - MEAN) / SD), [0, 0, 0], None, MEAN, SD),
    "far and narrow": (lambda x: -(((x - 1e6) / 1e-6) ** 2) / 2, 0, None, 1e6, 1e-6),
    "ridge": (lambda x: -abs(x[0] - x[1]) * 1e7 - (x.sum() - 50) ** 2 / 2, [3, -7], None, 25, 0.5),
    "bounded ridge": (lambda x: -((x.sum() - 1) ** 2) * 1e10, [3, 7], (0, None), 0.5, 12**-0.5),
    "vast bounds": (lambda x: -(((x - 3) * 1e6) ** 2) / 2, 0, (-1e300, 1e300), 3, 1e-6),
    "flat box": (lambda x: 0, [0.5] * 6, (0, 1), 0.5, 12**-0.5),
    "start on a bound": (lambda x: -x.sum(), [0, 0, 0], (0, np.inf), 1, 1),
    "poles": (lambda x: -0.8 * math.log(x * (1 - x)), 0.5, (0, 1), 0.5, (4 * 1.4) ** -0.5),
    "tiny ball": (lambda x: 0 if x @ x < 1e-8 else -np.inf, [0] * 4, None, 0, 1e-4 / 6**0.5),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_shapes_with_default_settings(name):
    log_density, x0, bounds, mean, sd = HARD[name]
    assert error(ggs.sample(log_density, x0, bounds=bounds, rng=0), mean, sd) < 0.2


def test_a_funnel():
    def log_density(x):
        return -(x[4] ** 2) / 18 - 2 * x[4] - x[:4] @ x[:4] * np.exp(-x[4]) / 2

    trace = ggs.sample(log_density, np.ones(5), ess=4000, rng=0)
    assert np.quantile(trace.draws[..., 4], [0.05, 0.5, 0.95]) == pytest.approx(
        [-4.93, 0, 4.93], abs=0.4
    )
    assert trace.evaluations < 500_000


def test_a_curved_ridge():
    trace = ggs.sample(lambda x: -(x[1] ** 2) / 20 - 5 * (x[0] - x[1] ** 2) ** 2, [0, 0], rng=0)
    value, mcse, _ = trace.expectation(lambda x: [x[0], x[1], (x[0] - x[1] ** 2) ** 2])
    assert (np.abs(value - [10, 0, 0.1]) < 4 * mcse).all()
    assert trace.evaluations < 500_000


def test_heavy_tails():
    trace = ggs.sample(lambda x: -math.log1p(x * x), 0, rng=0)
    inside = trace.expectation(lambda x: abs(x) < 1)
    assert abs(inside.value - 0.5) < 4 * inside.mcse < 0.08


@pytest.mark.parametrize("seed", range(4))
def test_a_heavy_tail_among_light_ones(seed):
    trace = ggs.sample(lambda x: normal(x[:2]) - math.log1p(x[2] ** 2), [1, 1, 1], rng=seed)
    far = trace.expectation(lambda x: abs(x[2]) > 6.314)
    assert abs(far.value - 0.1) < 4 * far.mcse
    assert trace.evaluations < 300_000


@pytest.mark.parametrize("seed", range(6))
def test_a_log_scale_is_not_tried_where_it_overflows(seed):
    """The log of a Gamma(0.1) has next to no curvature on one side."""
    trace = ggs.sample(lambda x: 0.1 * x - math.exp(x), 0, rng=seed)
    assert error(trace, -10.424, 10.071) < 0.2


@pytest.mark.parametrize("zero", [-1e300, -sys.float_info.max])
def test_a_huge_number_for_minus_infinity(zero):
    with np.errstate(all="raise"):
        trace = ggs.sample(lambda x: normal(x) if x.min() > 0 else zero, [1, 1], rng=0)
    assert error(trace, 0.798, 0.603) < 0.2


@pytest.mark.parametrize("sampler", [ggs.AdaptiveSliceSampler, ggs.SliceSampler])
def test_a_coordinate_that_cannot_move(sampler):
    def log_density(x):
        return normal(x) if x[1] == round(x[1]) else -np.inf

    with pytest.raises(ggs.DensityError, match="no chain can move b from"):
        sampler(log_density, names=["a", "b"]).run([1, 2], rng=0)


def test_a_hopeless_run_gives_up_early():
    sampler = ggs.SliceSampler(lambda x: -((abs(x) - 1000) ** 2), width=1)
    with pytest.raises(ggs.ConvergenceError) as caught:
        sampler.run(starts=[-1000, 1000], warmup=0, rng=0)
    assert caught.value.trace.draws.shape[1] < 200_000  # of a budget of 1,000,000


@pytest.mark.parametrize("seed", range(8))
def test_scattered_starts_weigh_two_modes(seed):
    def log_density(x):
        return np.logaddexp(-((x - 8) ** 2) / 2, math.log(0.3 / 0.1) - (x + 8) ** 2 / 0.02)

    right = ggs.sample(log_density, starts=[8, -8, 8, -8], rng=seed).expectation(lambda x: x > 0)
    assert abs(right.value - 1 / 1.3) < 4 * right.mcse < 0.08


def test_a_chain_caught_in_a_negligible_mode_is_moved():
    def log_density(x):
        return np.logaddexp(normal(x), normal(x - 1000) - 200)

    trace = ggs.sample(log_density, starts=[[0] * 3] * 3 + [[1000] * 3], rng=0)
    assert error(trace, 0, 1) < 0.2


@pytest.mark.parametrize(
    ("log_density", "x0", "bounds"),
    [
        (lambda x: 0.0, [0, 0], None),
        (lambda x: -(x[0] ** 2), [0, 0], None),
        (lambda x: -((x[0] + 2 * x[1] - x[2]) ** 2) - x[2] ** 2, [0, 0, 0], None),
        (lambda x: -((x[0] * x[1] - 1) ** 2), [1, 1], None),
        (lambda x: -((x[0] / x[1] ** 2 - 3) ** 2), [1, 1], (0, None)),
        (lambda x: -math.log1p(abs(x)), 1, None),
        (lambda x: x, 0, None),
        (lambda x: -np.logaddexp(0, -x), 0, None),
        (lambda x: -math.log(x), 1, (0, None)),
        (lambda x: -math.log(x), 0.5, (0, 1)),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_improper_densities(log_density, x0, bounds, seed):
    with pytest.raises(ggs.DensityError, match="flat or improper"):
        ggs.sample(log_density, x0, bounds=bounds, rng=seed)


def test_chains_that_never_agree():
    def log_density(x):
        return np.logaddexp(normal((x - 1) * 1e7), normal((x + 1) * 1e7)) + 0 * x[1]

    with pytest.raises(ggs.ConvergenceError, match=r"a \(R-hat") as caught:
        ggs.SliceSampler(log_density, names=["a", "b"]).run(
            starts=[[1, 1], [-1, -1]], max_draws=500, rng=0
        )
    assert caught.value.trace.draws.shape == (2, 500, 2)
    assert not caught.value.trace.converged


def test_a_centred_hierarchy_that_stalls_is_told_to_non_centre():
    def log_density(x):
        return -np.sum((x[2:] - x[0]) ** 2) / 2 / x[1] ** 2 - 8 * np.log(x[1]) - x[0] ** 2 - x[1]

    bounds, names = [None, (0, None), *[None] * 8], ["mu", "tau", *"abcdefgh"]
    with pytest.raises(ggs.ConvergenceError, match=r"tau sets the spread.*non-centring"):
        ggs.sample(
            log_density, np.ones(10), bounds=bounds, names=names, warmup=50, max_draws=150, rng=0
        )


def test_tuning_is_frozen_after_warm_up():
    short = ggs.sample(normal, [1, 2], draws=10, rng=0)
    long = short.extend(draws=500)
    assert long.tuning.moves == short.tuning.moves
    np.testing.assert_array_equal(long.draws, ggs.sample(normal, [1, 2], draws=500, rng=0).draws)


@pytest.mark.parametrize("warmup", [0, 1, 9, 25, 300])
def test_a_given_warm_up_is_kept_to(warmup):
    trace = ggs.sample(normal, [0.1, 0.2], warmup=warmup, rng=0)
    assert trace.warmup == warmup
    assert error(trace, 0, 1) < 0.2


def test_one_chain():
    assert error(ggs.sample(normal, [9, 9], chains=1, rng=0), 0, 1) < 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x0": [[0, 1]]}, "starts="),
        ({"x0": []}, "x0 must be"),
        ({"x0": "a"}, "x0 must be"),
        ({"x0": None}, "x0 must be"),
        ({"x0": [0, np.nan]}, "not finite"),
        ({"x0": np.zeros(1001)}, "limit is 1,000"),
        ({"bounds": [(0, 1)] * 3}, "3 bounds for 2"),
        ({"bounds": [(0, 1)]}, "1 bounds for 2"),
        ({"bounds": (1, 0)}, "no room"),
        ({"bounds": 3}, "bounds must be"),
        ({"bounds": [(None, None), (1, 2)]}, r"\[0.0, 0.0\] is outside the bounds of coordinate 1"),
        ({"names": ["a"]}, "1 names for 2"),
        ({"names": ["a", "a"]}, "names must differ"),
        ({"x0": None, "starts": [[0, 0], [0, 0, 0]]}, "same shape"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ggs.sample(normal, **{"x0": [0, 0], **arguments})
