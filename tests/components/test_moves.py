"""Each move, made most of a long chain, against a lopsided posterior known in closed form."""

import math

import numba
import numpy as np
import pytest
from scipy import stats

import ggs
from ggs._records import copied
from ggs.components._within import Move
from ggs.components.kernel import ComponentKernel
from ggs.run.runner import run

MODEL = {
    "component": {"a": stats.gamma(3), "b": stats.norm(1, 2), "c": stats.poisson(2)},
    "count": stats.poisson(6),
    "shared": {"s": stats.expon(), "t": stats.norm()},
}


@numba.njit
def tilt(components, shared):
    """Conjugate to every prior. The first row is special, so the order of the rows matters."""
    total = -shared[0] + 0.5 * shared[1] - (0.5 * components[0, 0] if len(components) else 0)
    for a, b, c in components:
        total += -0.5 * a + 0.3 * b + math.log(0.8) * c
    return total


def exact():
    k = np.arange(60)
    evidence = 1.5**-3 * math.exp(0.3 + 0.18) * math.exp(-0.4)
    p = stats.poisson(6 * evidence).pmf(k) * np.where(k, 0.75**3, 1)
    p /= p.sum()
    mean, some = p @ k, 1 - p[0]
    pairs = p @ (k * (k - 1))
    return {
        "count": mean,
        "empty": p[0],
        "first a": 1.5 * some,
        "a": 2 * mean - 0.5 * some,
        "a squared": 16 / 3 * (mean - some) + 3 * some,
        "b": 2.2 * mean,
        "b squared": (4 + 2.2**2) * mean,
        "b times another": 2.2**2 * pairs,
        "c": 1.6 * mean,
        "s": 0.5,
        "t squared": 1.25,
    }


def errors(kernel, state, move):
    """How many standard errors each moment is from its exact value."""
    state = copied(state)
    weights = np.zeros(len(state["weights"]))
    weights[[Move.BIRTH, Move.REDRAW]] = 0.05
    weights[move] += 0.9
    state.update(weights=weights, moves=20, scales=state["scales"] / 5)
    columns = kernel.advance(state, None, np.random.default_rng([1, move]), 20_000, 1)
    count, (a, b, _) = columns["count"], columns["_components"].T
    draw = np.repeat(np.arange(len(count)), count)
    first = np.diff(draw, prepend=-1) > 0

    def total(values):
        return np.bincount(draw, values, len(count))

    series = {
        "count": count,
        "empty": count == 0,
        "first a": total(a * first),
        "a": columns["sum(a)"],
        "a squared": total(a * a),
        "b": columns["sum(b)"],
        "b squared": total(b * b),
        "b times another": total(b) ** 2 - total(b * b),
        "c": columns["sum(c)"],
        "s": columns["draws"][:, 0],
        "t squared": columns["draws"][:, 1] ** 2,
    }
    if move != Move.BIRTH and move != Move.AXIS:
        assert state["tallies"][0, move] > 1000, "the move hardly ever moved"
    estimates = {name: ggs.Estimate.of(values[None]) for name, values in series.items()}
    return {k: abs(estimates[k].value - v) / estimates[k].mcse for k, v in exact().items()}


@pytest.fixture(scope="module")
def tuned():
    kernel = ComponentKernel(tilt, **MODEL)
    return kernel, run(kernel, None, {"draws": 1, "rng": 0}).states[0]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("move", [*map(int, Move), Move.SPLIT + 1, Move.SPLIT + 2])
def test_a_move_keeps_the_posterior(tuned, move, ordered):
    kernel, state = tuned
    assert state["ordered"]
    found = errors(kernel, state | {"ordered": ordered, "key": -1 if ordered else 1}, move)
    assert max(found.values()) < 4, found


def test_the_plain_r_step_keeps_it_too_but_jumps_less(tuned):
    kernel, state = tuned
    plain = ComponentKernel(tilt, **MODEL, max_s=False)
    assert max(errors(plain, state, Move.BIRTH).values()) < 4
    jumps = []
    for one in (kernel, plain):
        one.advance(after := copied(state), None, np.random.default_rng(0), 2000, 1)
        jumps.append(after["tallies"][0, Move.BIRTH])
    assert jumps[0] > 1.2 * jumps[1]


def test_the_check_sees_a_weight_that_is_a_tenth_off(tuned):
    wrong = ComponentKernel(tilt, **MODEL | {"count": stats.poisson(6.6)})
    assert errors(wrong, tuned[1], Move.SPLIT + 1)["count"] > 4


def test_the_split_of_a_peak_keeps_the_prior():
    component = {
        "size": stats.gamma(2),
        "place": stats.norm(1, 3),
        "width": stats.lognorm(0.4, scale=2),
        "other": stats.expon(),
    }
    kernel = ComponentKernel(numba.njit(lambda rows, _: 0.0), component, stats.poisson(2, 1), {})
    state = kernel.start(None, rng := np.random.default_rng(0))
    weights = np.zeros(len(state["weights"]))
    weights[[Move.REDRAW, Move.SPLIT + 1]] = 0.1, 0.9  # so only splits and merges change the count
    state.update(weights=weights, moves=40)
    columns = kernel.advance(state, None, rng, 40_000, 1)
    means = {"count": 3} | {f"sum({name})": 3 * prior.mean() for name, prior in component.items()}
    for name, mean in means.items():
        found = ggs.Estimate.of(columns[name][None])
        assert abs(found.value - mean) < 4 * found.mcse < 0.05 * mean, name
