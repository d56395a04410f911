"""Each move alone leaves exact draws from a lopsided posterior as they were distributed."""

import math
from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy import special, stats

from ggs._records import copied
from ggs.components import joint, moves
from ggs.components._position import Position
from ggs.components.kernel import ComponentKernel
from ggs.components.model import ComponentModel
from ggs.components.moves import Kind
from ggs.components.state import JointMixture
from ggs.model._maps import Priors
from ggs.run.runner import run

LIMIT = 4.75  # standard errors: about 1 chance in 1,000 that any of 500 statistics passes it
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


@numba.njit
def flat(components, shared):
    return 0.0


def exact_draws(n):
    """Flat vectors of normal scores from the posterior of `tilt`."""
    rng, k = np.random.default_rng(0), np.arange(60)
    evidence = 1.5**-3 * math.exp(0.3 + 0.18) * math.exp(-0.4)
    p = stats.poisson(6 * evidence).pmf(k) * np.where(k, 0.75**3, 1)
    counts = rng.choice(k, n, p=p / p.sum())
    rates = np.concatenate([np.where(np.arange(count), 1.5, 2) for count in counts])
    a, c = rng.gamma(3, 1 / rates), rng.poisson(1.6, len(rates))
    c = stats.poisson(2).cdf(c) - rng.random(len(c)) * stats.poisson(2).pmf(c)
    b = rng.normal(0.6, 1, len(a))
    rows = np.c_[special.ndtri(stats.gamma(3).cdf(a)), b, special.ndtri(c)]
    shared = np.c_[-special.ndtri(np.exp(-rng.exponential(0.5, n))), rng.normal(0.5, 1, n)]
    parts = zip(shared, np.split(rows, np.cumsum(counts)[:-1]), strict=True)
    return [np.concatenate((head, tail.ravel())) for head, tail in parts]


def statistics(draws, layout):
    """For each draw: functions of its count, its shared parameters, its rows and pairs of rows."""
    counts = np.array([layout.count(z) for z in draws])
    shared = np.array([z[: layout.m] for z in draws])
    rows = np.concatenate([z[layout.m :] for z in draws]).reshape(-1, layout.d)
    draw = np.repeat(np.arange(len(draws)), counts)
    first = np.diff(draw, prepend=-1) > 0
    found = [counts, counts == counts.min(), counts**2, *shared.T, *shared.T**2]
    for column in rows.T:
        ordered = column[np.lexsort([column, draw])]
        closeness = np.exp(-4 * np.abs(np.diff(ordered, prepend=0))) * ~first
        terms = column, column**2, column * first, closeness
        found += [np.bincount(draw, term, len(draws)) for term in terms]
        found.append(found[-4] ** 2)
    return np.array(found, float)


def drift(model, state, tuning, kind, draws, max_s=True, steps=None):
    """The greatest change in a statistic, in standard errors, and the part of draws that moved.

    The draws are independent, so the errors owe nothing to an estimate of autocorrelation.
    """
    rng, state = np.random.default_rng(kind), copied(state)
    steps = steps or (10 if kind < Kind.MODE else 50)
    tuning = replace(tuning, moves=steps, weights=np.eye(len(tuning.weights))[kind])
    priors = Priors(model.tables)
    here = Position(model.target(), model.layout, priors, model.count_prior, tuning.scales, max_s)
    chain, after = moves.build(model, here, state, tuning), []
    for z, upward in zip(draws, rng.integers(2, size=len(draws)).tolist(), strict=True):
        state.upward[kind] = upward
        here.put(z)
        chain.run(rng, 1, 1)
        after.append(here.get()[0])
    change = statistics(after, model.layout) - statistics(draws, model.layout)
    errors = change.std(axis=1) / math.sqrt(len(draws)) + 1e-12
    return abs(change.mean(axis=1) / errors).max(), change.any(axis=0).mean()


def tuned_for(model):
    trace = run(ComponentKernel(model), None, {"draws": 1, "warmup": 200, "rng": 0})
    return model, trace.states[0], replace(trace.tuning, scales=trace.tuning.scales / 5)


@pytest.fixture(scope="module")
def tuned():
    return tuned_for(ComponentModel(tilt, **MODEL))


@pytest.fixture(scope="module")
def draws():
    return exact_draws(8000)


@pytest.mark.parametrize("kind", [*map(int, Kind), Kind.SPLIT + 1, Kind.SPLIT + 2])
def test_a_move_keeps_the_posterior(tuned, draws, kind):
    model, state, tuning = tuned
    tuning = replace(tuning, ordered=False, archive=replace(tuning.archive, key=1), nuclei=0)
    worst, moved = drift(model, state, tuning, kind, draws)
    assert worst < LIMIT
    assert moved > 0.25


@pytest.mark.parametrize("kind", [Kind.DIFFERENCE, Kind.BIRTH, Kind.GROUP])
def test_and_with_the_rows_in_order(tuned, draws, kind):
    assert tuned[2].ordered
    assert drift(*tuned, kind, draws)[0] < LIMIT


def test_rearranging_keeps_the_posterior(tuned, draws):
    model, state, tuning = tuned
    idle = replace(tuning, joint=JointMixture())  # so the jump between modes does nothing
    worst, moved = drift(model, state, idle, Kind.MODE, draws)
    assert worst < LIMIT
    assert moved > 0.25
    blind = ComponentModel(flat, **MODEL)
    assert drift(blind, state, idle, Kind.MODE, draws)[0] > LIMIT


def test_the_plain_r_step_keeps_it_too_but_jumps_less(tuned, draws):
    assert drift(*tuned, Kind.BIRTH, draws, max_s=False)[0] < LIMIT
    plain, max_s = (drift(*tuned, Kind.BIRTH, draws, rule, steps=1)[1] for rule in (False, True))
    assert max_s > 1.2 * plain


@pytest.mark.parametrize(
    "kind", [Kind.MODE, Kind.BIRTH, Kind.GROUP, Kind.BOUNDARY, Kind.SPLIT, Kind.SPLIT + 2]
)
def test_the_check_sees_a_weight_that_is_a_fifth_off(tuned, draws, kind):
    wrong = ComponentModel(tilt, **MODEL | {"count": stats.poisson(7.2)})
    assert drift(wrong, tuned[1], replace(tuned[2], nuclei=0), kind, draws)[0] > LIMIT


def test_the_split_of_a_peak_keeps_the_prior():
    component = {
        "size": stats.gamma(2),
        "place": stats.norm(1, 3),
        "width": stats.lognorm(0.4, scale=2),
        "other": stats.expon(),
    }
    model = ComponentModel(flat, component, stats.poisson(2, 1), {})
    rng = np.random.default_rng(0)
    draws = [rng.standard_normal(4 * count) for count in 1 + rng.poisson(2, 10_000)]
    worst, moved = drift(*tuned_for(model), Kind.SPLIT, draws)
    assert worst < LIMIT
    assert moved > 0.5


def lopsided_modes(tuned, draws, key):
    """Tuning whose joint mixtures have several clusters, and fit the posterior badly."""
    model, _, tuning = tuned
    mixtures = []
    for count in range(4):
        states = np.array([z for z in draws[:2000] if model.layout.count(z) == count])
        mixtures.append(joint.fit_states(0.9 * states + 0.15, model.layout, key, tuning.scales))
        assert len(mixtures[-1].weights) > 2
    weights = np.array([0.1, 0.2, 0.4, 0.3])
    return replace(tuning, joint=JointMixture(np.arange(4), weights, mixtures, key))


@pytest.mark.parametrize("key", [-1, 1])
def test_jumps_between_modes_keep_the_posterior_unless_their_density_is_wrong(tuned, draws, key):
    tuning = lopsided_modes(tuned, draws, key)
    worst, moved = drift(*tuned[:2], tuning, Kind.MODE, draws)
    assert worst < LIMIT
    assert moved > 0.8
    for clusters in tuning.joint.mixtures:
        clusters.log_heights[1] += 1.5
    assert drift(*tuned[:2], tuning, Kind.MODE, draws)[0] > LIMIT


@pytest.mark.parametrize("kind", [Kind.BOUNDARY_SHIFT, Kind.BOUNDARY])
@pytest.mark.parametrize("nuclei", [stats.uniform(2, 3), stats.gamma(2)])
def test_moves_of_many_layers_keep_the_prior_and_no_other(kind, nuclei):
    component = {"value": stats.norm(), "nucleus": nuclei}
    model, state, tuning = tuned_for(ComponentModel(flat, component, stats.poisson(4, 1), {}))
    tuning, rng = replace(tuning, nuclei=1), np.random.default_rng(0)
    draws = [rng.standard_normal(2 * count) for count in 1 + rng.poisson(4, 6000)]
    worst, moved = drift(model, state, tuning, kind, draws)
    assert worst < LIMIT
    assert moved > 0.8
    assert drift(model, state, tuning, kind, [1.1 * z for z in draws])[0] > LIMIT
