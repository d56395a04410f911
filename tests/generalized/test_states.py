"""What holds for every sampler of Python states."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import ggs
from ggs.run import runner


def normal(x):
    return -0.5 * float(x @ x)


def nudge(x, rng):
    return x + 2 * rng.normal(size=2)


def steps(x):
    return [x + step for step in ([1, 0], [-1, 0], [0, 1], [0, -1])]


def same(x):
    return x


def squares(wrap):
    return ggs.Neighborhood(
        wrap(same), wrap(lambda x, rng: x + rng.uniform(-2, 2, 2)), wrap(lambda x: 0.0)
    )


# Each takes a log density on R^2, and a wrapper for its other functions.
SAMPLERS = {
    "generalized": lambda f, wrap=same, **k: ggs.GeneralizedGibbsSampler(
        f, wrap(nudge), wrap(lambda x, y: 0), wrap(lambda x, y: [(y, x), (x, y)]), **k
    ),
    "metropolis": lambda f, wrap=same, **k: ggs.MetropolisHastings(
        f, wrap(nudge), wrap(lambda x, y: 0), **k
    ),
    "jump": lambda f, wrap=same, **k: ggs.ReversibleJump(
        f, wrap(nudge), None, wrap(lambda x, u: (u, x)), wrap(lambda x, u: 0), **k
    ),
    "gibbs": lambda f, wrap=same, **k: ggs.GibbsSampler(
        f,
        {
            0: wrap(lambda x, rng: rng.normal()),
            1: ggs.Block(ggs.MetropolisHastings, lambda x, rng: x + 2 * rng.normal()),
        },
        **k,
    ),
    "cube": lambda f, wrap=same, **k: ggs.NeighborhoodSampler(f, ggs.Hypercube(4), **k),
    "listed": lambda f, wrap=same, **k: ggs.NeighborhoodSampler(f, wrap(steps), **k),
    "own": lambda f, wrap=same, **k: ggs.NeighborhoodSampler(f, squares(wrap), **k),
}
each_sampler = pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)
SHORT = {"draws": 60, "chains": 2, "warmup": 20, "rng": 3}


def assert_same(a, b):
    np.testing.assert_array_equal(np.array(a.draws.tolist()), np.array(b.draws.tolist()))
    np.testing.assert_array_equal(a.log_density, b.log_density)
    assert a.evaluations == b.evaluations


@each_sampler
def test_a_list_start_works_and_the_log_density_is_that_of_the_draws(make):
    calls = []
    sampler = make(lambda x: calls.append(1) or normal(x), statistics={"r": lambda x: x @ x})
    trace = sampler.run([0, 0], **SHORT, thin=2)
    assert trace.evaluations == len(calls)
    squared = (np.array(trace.draws.tolist()) ** 2).sum(axis=2)
    np.testing.assert_allclose(trace["r"], squared)
    np.testing.assert_allclose(trace.log_density, -0.5 * squared)


def careless(function):
    """The function, but spoiling all that it was given or returned at its next call."""
    kept = []

    def arrays(value):
        if isinstance(value, list | tuple):
            return [array for item in value for array in arrays(item)]
        return [value] if isinstance(value, np.ndarray) else []

    def wrapped(*arguments):
        for array in kept:
            array[:] = np.nan
        result = function(*arguments)
        kept[:] = arrays([arguments, result])
        return result

    return wrapped


@each_sampler
def test_functions_may_change_and_keep_their_arguments_and_results(make):
    x0 = np.zeros(2)
    spoiling = make(
        careless(lambda x: np.array([normal(x)])), careless, statistics={"x": careless(same)}
    )
    assert_same(spoiling.run(x0, **SHORT), make(normal).run(x0, **SHORT))
    assert not x0.any()


def on_graph(log_density):
    return ggs.NeighborhoodSampler(np.arange(9.0) / 4, ggs.Graph(1 - np.eye(9)))


@pytest.mark.parametrize("make", [*SAMPLERS.values(), on_graph], ids=[*SAMPLERS, "graph"])
def test_one_seed_gives_one_result_however_it_is_run(make, tmp_path, monkeypatch):
    sampler, x0 = make(lambda x: -0.5 * float(x @ x)), 0 if make is on_graph else np.zeros(2)
    expected = sampler.run(x0, **SHORT)
    with ThreadPoolExecutor(2) as threads:
        assert_same(sampler.run(x0, **SHORT, executor=threads), expected)
    assert_same(sampler.run(x0, **SHORT, workers=2), expected)
    path = tmp_path / "run.ggs"
    sampler.run(x0, **{**SHORT, "draws": 25}, checkpoint=path)
    assert_same(sampler.run(x0, **SHORT, checkpoint=path), expected)
    assert_same(ggs.load(path), expected)
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 0)
    assert_same(sampler.run(x0, **SHORT), expected)


@each_sampler
def test_a_checkpoint_notices_another_density(make, tmp_path):
    make(normal).run(np.zeros(2), **SHORT, checkpoint=tmp_path / "run")
    with pytest.raises(ggs.CheckpointError, match="log density"):
        make(lambda x: normal(x) + 1).run(np.zeros(2), **SHORT, checkpoint=tmp_path / "run")


@each_sampler
@pytest.mark.parametrize("value", [math.nan, math.inf, None])
def test_a_fault_in_the_density_surfaces_with_the_point_and_the_draws(make, value):
    calls = []

    def log_density(x):
        calls.append(x)
        return normal(x) if len(calls) < 60 else 1 / 0 if value is None else value

    with pytest.raises(ZeroDivisionError if value is None else ggs.DensityError) as caught:
        make(log_density).run(np.zeros(2), draws=1000, warmup=0, chains=1, rng=0)
    np.testing.assert_array_equal(caught.value.point, calls[-1])
    assert caught.value.trace.draws.shape[1] > 0


@each_sampler
@pytest.mark.parametrize("value", [math.nan, -math.inf])
def test_a_bad_start_is_shown(make, value):
    with pytest.raises(ggs.DensityError, match=r"\[7.0, 8.0\]"):
        make(lambda x: value).run(np.array([7.0, 8.0]))


def test_an_error_in_another_function_says_where_the_chain_was():
    with pytest.raises(ZeroDivisionError) as caught:
        ggs.MetropolisHastings(abs, lambda x, rng: 1 / 0).run(5)
    assert caught.value.__notes__ == ["The chain was at 5"]


@pytest.mark.parametrize("name", ["metropolis", "cube"])
def test_a_flat_density_is_refused(name):
    with pytest.raises(ggs.DensityError, match="flat or improper"):
        SAMPLERS[name](lambda x: 0.0).run(np.zeros(2), rng=0)


def test_chains_that_never_agree_name_the_statistic():
    sampler = ggs.MetropolisHastings(
        lambda x: 0, lambda x, rng: (x[0], rng.random()), statistics={"side": lambda x: x[0]}
    )
    with pytest.raises(ggs.ConvergenceError, match="side") as caught:
        sampler.run(starts=[(0, 0.5), (1, 0.5)], max_draws=300, rng=0)
    assert caught.value.trace.draws.shape == (2, 300)


def test_a_uniform_target_on_objects_converges():
    trace = ggs.MetropolisHastings(lambda x: 0, lambda x, rng: "abc"[rng.integers(3)]).run(
        "a", rng=0
    )
    assert trace.converged
    assert (trace.draws == "b").mean() == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize("kind", [list, np.array])
def test_states_may_change_size(kind):
    sampler = ggs.MetropolisHastings(
        lambda x: -len(x), lambda x, rng: kind([1.0] * rng.integers(3))
    )
    trace = sampler.run(kind([1.0]), draws=200, rng=0)
    assert {type(x) for x in trace.draws.flat} == {type(kind([]))}
    np.testing.assert_array_equal(np.vectorize(len)(trace.draws), -trace.log_density)


class Plain:
    def __init__(self, k):
        self.k = k


@dataclass
class Fields:
    k: int


@pytest.mark.parametrize("kind", [Plain, Fields])
def test_states_may_be_instances_that_are_changed_in_place(kind):
    def propose(x, rng):
        x.k = int(rng.integers(3))
        return x

    def spoil(x):
        k, x.k = x.k, None
        return k == 0

    metropolis = ggs.MetropolisHastings(lambda x: -x.k, propose)
    general = ggs.GeneralizedGibbsSampler(
        lambda x: -x.k, propose, None, lambda x, y: [(y, x), (x, y)]
    )
    for sampler in (metropolis, general):
        share = sampler.run(kind(0), draws=300, warmup=20, rng=0).expectation(spoil)
        assert abs(share.value - 1 / (1 + math.exp(-1) + math.exp(-2))) < 4 * share.mcse


def test_a_state_that_holds_itself_crashes_nothing():
    loop = []
    loop.append(loop)
    with pytest.raises(RecursionError):
        ggs.MetropolisHastings(len, lambda x, rng: x).run(loop)


def test_names_and_statistics_of_several_numbers():
    sampler = ggs.MetropolisHastings(
        normal, nudge, names=["a", "b"], statistics={"up": lambda x: x > 0}
    )
    trace = sampler.run([0, 0], **SHORT)
    assert trace.names == ["a", "b", "up[0]", "up[1]", "log_density"]
    np.testing.assert_array_equal(trace["up[1]"], trace["b"] > 0)


@pytest.mark.parametrize(
    ("statistics", "message"),
    [
        ([len], "must map names"),
        ({"draws": len}, "cannot be named"),
        ({"s": 1}, "must be a function"),
        ({"s": str}, "must return a number"),
        ({"s": lambda x: math.nan}, "is NaN at"),
    ],
)
def test_bad_statistics(statistics, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ggs.MetropolisHastings(normal, nudge, statistics=statistics).run(np.zeros(2), **SHORT)


def test_a_missing_start_is_pointed_out():
    with pytest.raises(TypeError) as caught:
        ggs.MetropolisHastings(normal, nudge).run()
    assert "No start was given" in caught.value.__notes__[-1]


class Hashed(Plain):
    def __eq__(self, other):
        return self.k == other.k

    def __hash__(self):
        return hash(self.k)


def test_a_state_with_a_hash_may_still_be_changed_in_place():
    def propose(x, rng):
        x.k = int(rng.integers(2))
        return x

    trace = ggs.MetropolisHastings(lambda x: -2 * x.k, propose).run(Hashed(0), rng=0)
    assert trace["x.k"].mean() == pytest.approx(1 / (1 + math.exp(2)), abs=0.04)


@pytest.mark.parametrize("key", [..., "v"])
def test_an_integer_array_becomes_floats_only_if_fractions_are_written_into_it(key):
    def draws(step):
        def propose(x, rng):
            x[key][rng.integers(2)] += step(rng)
            return x

        x0 = np.array([0, 0]) if key is ... else {key: np.array([0, 0])}
        trace = ggs.MetropolisHastings(lambda x: normal(x[key]), propose).run(x0, rng=0)
        return trace["x[0]" if key is ... else "v[0]"]

    assert draws(lambda rng: rng.normal()).std() == pytest.approx(1, abs=0.1)
    assert draws(lambda rng: rng.choice([-1, 1])).dtype.kind == "i"


def test_a_rising_density_is_refused_long_before_the_budget():
    with pytest.raises(ggs.DensityError, match="improper") as caught:
        ggs.MetropolisHastings(lambda x: x, lambda x, rng: x + rng.normal()).run(
            0.0, warmup=0, rng=0
        )
    assert caught.value.trace.draws.shape[1] < 100_000


@pytest.mark.parametrize(
    ("wrap", "name"),
    [
        (lambda k: (k,), "x[0]"),
        (Fields, "x.k"),
        (lambda k: ("a",) * k, "len(x)"),
        (lambda k: frozenset([k]), "1 in x"),
        (lambda k: {"model": "abc"[k]}, "model = 'b'"),
        (lambda k: {"v": np.full(500, k)}, "v[495]"),
        (lambda k: ((0, "abc"[k]), None), "x[0][1] = 'b'"),
    ],
)
def test_a_slow_part_of_any_state_holds_up_convergence(wrap, name):
    def propose(x, rng):
        return wrap(int(rng.integers(1, 3))) if rng.random() < 0.05 else x

    sampler = ggs.MetropolisHastings(lambda x: 0, propose)
    with pytest.raises(ggs.ConvergenceError) as caught:
        sampler.run(wrap(1), warmup=0, max_draws=500, rng=0)
    assert caught.value.trace.diagnostics()[name].ess < 200


def test_likely_slips_say_what_to_pass():
    sampler = ggs.MetropolisHastings(normal, nudge)
    with pytest.raises(TypeError, match="default_rng"):
        sampler.step(np.zeros(2), 0)
    with pytest.raises(TypeError, match="must list the states"):
        ggs.transition_matrix(sampler, 4)
    with pytest.raises(TypeError, match=r"Graph\(the dict\)"):
        ggs.NeighborhoodSampler([0, 1], {0: [1], 1: [0]})
