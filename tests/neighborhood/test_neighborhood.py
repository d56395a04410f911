import itertools
import math

import networkx as nx
import numpy as np
import pytest
from finite import assert_exact, assert_stationary, lopsided, normalised
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import ggs

GRAPH = nx.Graph({0: [1, 2, 3, 4, 5], 1: [2], 2: [], 3: [], 4: [], 5: [6], 6: [7], 7: []})
MATRIX = nx.to_scipy_sparse_array(GRAPH)
LOG_F = lopsided(8, spread=1.5)
OWN = ggs.Neighborhood(
    around=lambda x: {x, *GRAPH[x]},
    draw=lambda region, rng: sorted(region)[rng.integers(len(region))],
    log_measure=lambda region: math.log(len(region)),
    shrink=lambda region, z, x: region - {z},
    contains=lambda region, x: x in region,
)
FORMS = {
    "matrix and array": (LOG_F, ggs.Graph(MATRIX)),
    "networkx and function": (LOG_F.item, ggs.Graph(GRAPH)),
    "function with repeats": (LOG_F.item, lambda x: [*GRAPH[x], x, min(GRAPH[x])]),
    "own": (LOG_F.item, OWN),
}


@pytest.mark.parametrize(("moves", "reduce"), [(1, True), (1, False), (2, True)])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_graph_is_one_exact_chain(form, moves, reduce):
    sampler = ggs.NeighborhoodSampler(*FORMS[form], moves=moves, reduce=reduce)
    exact = assert_exact(sampler, range(8), LOG_F)
    plain = ggs.NeighborhoodSampler(LOG_F, ggs.Graph(MATRIX), moves=moves)
    np.testing.assert_allclose(exact, ggs.transition_matrix(plain, range(8)), atol=1e-12)


@settings(max_examples=40)
@given(st.lists(st.floats(-30, 30), min_size=1, max_size=9), st.sampled_from([1, 2]), st.data())
def test_any_weights_on_any_graph_are_stationary(log_f, moves, data):
    n = len(log_f)
    node = st.integers(0, n - 1)
    graph = nx.empty_graph(n, nx.MultiGraph)
    graph.add_edges_from((i, data.draw(st.integers(0, i - 1))) for i in range(1, n))
    graph.add_edges_from(data.draw(st.lists(st.tuples(node, node), max_size=10)))
    assert_stationary(
        ggs.NeighborhoodSampler(log_f, ggs.Graph(graph), moves=moves), range(n), log_f
    )


def test_with_the_whole_space_as_neighborhood_it_is_the_slice_sampler():
    f = normalised(LOG_F)
    expected = np.zeros((8, 8))
    for low, high in itertools.pairwise([0, *sorted(f)]):
        above = f >= high
        expected += np.outer(above * (high - low) / f, above / above.sum())
    sampler = ggs.NeighborhoodSampler(LOG_F, ggs.Graph(nx.complete_graph(8)))
    np.testing.assert_allclose(assert_exact(sampler, range(8), LOG_F), expected, atol=1e-14)


def mixture(x):
    x = np.atleast_1d(x)
    return np.logaddexp(
        math.log(0.7) - 0.5 * x @ x, math.log(0.3 * 4**x.size) - 8 * (x - 2) @ (x - 2)
    )


def draw_mixture(rng):
    return rng.normal(size=2) if rng.random() < 0.7 else 2 + rng.normal(size=2) / 4


def test_with_hypercubes_it_is_neals_hyperrectangle_slice_sampler():
    def neal(x, rng):
        left = x - 4 * rng.random(2)
        right, level = left + 4, mixture(x) - rng.exponential()
        while mixture(z := rng.uniform(left, right)) < level:
            left, right = np.where(z < x, z, left), np.where(z < x, right, z)
        return z

    sampler, rng = ggs.NeighborhoodSampler(mixture, ggs.Hypercube(4)), np.random.default_rng(0)
    x = np.array([1.8, 1.5])
    ours, his = (np.array([step(x, rng) for _ in range(2500)]) for step in (sampler.step, neal))
    assert stats.ks_2samp(ours, his).pvalue.min() > 1e-3


@pytest.mark.parametrize(("moves", "reduce"), [(1, True), (1, False), (2, True)])
def test_hypercubes_keep_a_lopsided_target(moves, reduce):
    sampler = ggs.NeighborhoodSampler(mixture, ggs.Hypercube([3, 5]), moves=moves, reduce=reduce)
    assert ggs.check_invariance(sampler, draw_mixture, draws=3000, steps=3, rng=0)


def test_bounds_are_never_crossed_and_bias_nothing():
    def log_density(x):
        assert 0 <= x <= 1
        return 0.0

    sampler = ggs.NeighborhoodSampler(log_density, ggs.Hypercube(0.8, bounds=(0, 1)))
    assert ggs.check_invariance(sampler, lambda rng: rng.random(), draws=5000, rng=0)
    with pytest.raises(ggs.DensityError, match="outside the bounds"):
        sampler.run(2)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_long_side_serves_any_scale_from_a_far_start(scale):
    sampler = ggs.NeighborhoodSampler(lambda x: -0.5 * (x / scale) ** 2, ggs.Hypercube(1e7))
    trace = sampler.run(10**8, rng=0)
    assert trace.draws.std() / scale == pytest.approx(1, abs=0.1)


def test_a_compiled_density_gives_the_same_draws():
    import numba

    def log_density(x):
        return -0.5 * (x[0] * x[0] + x[1] * x[1])

    plain, compiled = (
        ggs.NeighborhoodSampler(one, ggs.Hypercube(5))
        for one in (log_density, numba.njit(log_density))
    )
    assert compiled.compiled
    np.testing.assert_array_equal(
        *(s.run([0, 0], draws=50, rng=0).draws for s in (plain, compiled))
    )


def intervals(up=2.0, **changes):
    """Gamma(3) with neighborhoods whose length grows with x."""
    parts = {
        "around": lambda x: (x / 2, x * up),
        "draw": lambda region, rng: rng.uniform(*region),
        "log_measure": lambda region: math.log(region[1] - region[0]),
        "shrink": lambda region, z, x: (z, region[1]) if z < x else (region[0], z),
    }
    space = ggs.Neighborhood(**{**parts, **changes})
    return ggs.NeighborhoodSampler(lambda x: 2 * math.log(x) - x, space)


def verdict(sampler):
    return ggs.check_invariance(sampler, lambda rng: rng.gamma(3), draws=2000, steps=3, rng=0)


def test_neighborhoods_of_varying_measure():
    assert verdict(intervals())
    assert verdict(intervals(shrink=None))
    assert verdict(intervals(log_measure=lambda region: 0.0)).drifted


def test_an_asymmetric_neighborhood_is_caught():
    assert verdict(intervals(up=3.0, shrink=None)).drifted
    assert "shrank to" in verdict(intervals(up=3.0)).fault
    told = intervals(up=3.0, contains=lambda region, x: region[0] <= x <= region[1])
    assert not verdict(told)
    assert "must be symmetric" in repr(verdict(told))
    one_way = ggs.NeighborhoodSampler(lambda x: 0, lambda x: [(x + 1) % 5])
    for call in (lambda: one_way.run(0), lambda: ggs.transition_matrix(one_way, range(5))):
        with pytest.raises(ggs.SamplerError, match=r"symmetric, but \d is in that of \d"):
            call()


def test_shrinking_an_interval_of_integers_is_exact():
    space = ggs.Neighborhood(
        lambda x: (max(x - 3, 0), min(x + 3, 7)),
        lambda region, rng: rng.integers(*region, endpoint=True),
        lambda region: math.log(region[1] - region[0] + 1),
        lambda region, z, x: (z + 1, region[1]) if z < x else (region[0], z - 1),
    )
    assert_exact(ggs.NeighborhoodSampler(LOG_F.item, space), range(8), LOG_F)


def test_a_space_too_large_to_build():
    def flips(x):
        for i in range(len(x)):  # in one buffer
            x[i] ^= 1
            yield x
            x[i] ^= 1

    sampler = ggs.NeighborhoodSampler(lambda x: -1.0 * x.sum(), ggs.Graph(flips))
    share = sampler.run(np.zeros(40, int), draws=500, chains=2, rng=0).expectation(np.mean)
    assert abs(share.value - 1 / (1 + math.e)) < 4 * share.mcse


def test_a_rejected_node_is_not_tried_again():
    def evaluations(reduce):
        calls = []

        def log_weight(node):
            calls.append(node)
            return 0.0 if node == 1 else -math.inf

        sampler = ggs.NeighborhoodSampler(log_weight, ggs.Graph(nx.star_graph(50)), reduce=reduce)
        rng, repeats = np.random.default_rng(0), 0
        for _ in range(50):
            calls.clear()
            assert sampler.step(1, rng) == 1
            repeats += len(calls) - len(set(calls))
        return repeats

    assert evaluations(reduce=True) == 0 < evaluations(reduce=False)


def test_labels_and_weights_by_label():
    graph = nx.relabel_nodes(GRAPH, {i: ("node", i) for i in GRAPH})
    by_label = {("node", i): LOG_F[i] for i in reversed(range(8))}
    for weights in (by_label, by_label.get, LOG_F):
        assert_exact(ggs.NeighborhoodSampler(weights, ggs.Graph(graph)), list(graph), LOG_F)


def test_loops_repeats_values_and_stored_zeros_change_nothing():
    rows, columns = MATRIX.nonzero()
    values = np.r_[np.arange(1, len(rows) + 1), -1, 7, 0]
    messy = sparse.coo_matrix(
        (values, (np.r_[rows, rows[0], 3, 3], np.r_[columns, columns[0], 3, 7]))
    )
    before = messy.copy()
    traces = [
        ggs.NeighborhoodSampler(LOG_F, ggs.Graph(one)).run(draws=100, rng=0).draws
        for one in (MATRIX, messy, MATRIX.toarray().tolist(), MATRIX.todok(), GRAPH.to_directed())
    ]
    assert all((one == traces[0]).all() for one in traces)
    np.testing.assert_array_equal(messy.data, before.data)


def test_two_moves_cross_a_wider_gap():
    path, log_f = ggs.Graph(nx.path_graph(5)), [0, -math.inf, -math.inf, -math.inf, 1]
    with pytest.raises(ggs.SamplerError, match="node 0 can never reach node 4"):
        ggs.NeighborhoodSampler(log_f, path)
    assert_exact(ggs.NeighborhoodSampler(log_f, path, moves=2), range(5), log_f)


@pytest.mark.parametrize(
    ("adjacency", "message"),
    [
        (sparse.triu(MATRIX), "from node 0 to node 1 and none back"),
        (nx.DiGraph(["ab", "ba", "bc"]), "from node 'b' to node 'c'"),
        (nx.Graph(["ab", "cd"]), "node 'a' can never reach node 'c'"),
        (sparse.coo_array((10**9, 10**9)), "node 0 has no edges"),
        ({"a": ["b"]}, "node 'b'"),
        (np.ones((3, 2)), "square"),
        ("graph.txt", "square"),
        (nx.Graph(), "no nodes"),
    ],
)
def test_bad_graphs(adjacency, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ggs.Graph(adjacency)


@pytest.mark.parametrize(
    ("weights", "x0", "message"),
    [
        (np.zeros(7), 0, "8 numbers"),
        (np.r_[np.zeros(7), np.nan], 0, "nan at 7"),
        (np.r_[np.inf, np.zeros(7)], 0, "inf at 0"),
        (np.full(8, -np.inf), 0, "every other node"),
        (np.r_[np.zeros(7), -np.inf], 7, "-inf at the start 7"),
        ({0: 0.0}, 0, "node 1 has no log weight"),
        (LOG_F, 8, "no node 8"),
        (LOG_F, -1, "no node -1"),
        (LOG_F, 0.5, "no node 0.5"),
        (LOG_F.item, None, "give a node"),
    ],
)
def test_bad_weights_and_starts(weights, x0, message):
    with pytest.raises(ValueError, match=message):
        ggs.NeighborhoodSampler(weights, ggs.Graph(MATRIX)).run(x0)


def test_an_array_for_nodes_out_of_order_is_ambiguous():
    with pytest.raises(ValueError, match="ambiguous"):
        ggs.NeighborhoodSampler([0, 1, 2], ggs.Graph(nx.Graph([(2, 0), (0, 1)])))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ggs.Hypercube(0), "side must be positive"),
        (lambda: ggs.NeighborhoodSampler(mixture, ggs.Hypercube([1, 2])).run(0), "2 sides for 1"),
        (lambda: ggs.NeighborhoodSampler(LOG_F, MATRIX), "a ggs.Graph"),
        (lambda: ggs.NeighborhoodSampler(LOG_F, OWN), "must be a function"),
        (lambda: ggs.NeighborhoodSampler(abs, OWN, moves=3), "moves must be 1 or 2"),
        (lambda: ggs.NeighborhoodSampler(abs, abs).run(0), "must be a list"),
        (lambda: intervals(log_measure=lambda region: math.inf).run(1.0), "must be finite"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize("function", [False, True])
@pytest.mark.parametrize("beyond", [0.0, 3.0])
def test_a_mode_that_every_chain_missed_is_named(function, beyond):
    log_f = dict(zip("abcdefgh", [0, 0, -50, -50, -50, -50, beyond, beyond], strict=True))
    sampler = ggs.NeighborhoodSampler(
        log_f.get if function else log_f, ggs.Graph(nx.path_graph(log_f))
    )
    with pytest.raises(ggs.ConvergenceError, match="node 'g' has 0 of them"):
        sampler.run("a", max_draws=3000, rng=0)


def test_a_function_whose_zeros_cut_the_graph_is_refused():
    sampler = ggs.NeighborhoodSampler(
        lambda node: -math.inf if 3 <= node < 7 else 0, ggs.Graph(nx.path_graph(10))
    )
    with pytest.raises(ggs.SamplerError, match="node 0 can never reach node 7"):
        sampler.run(0, rng=0)


def test_one_node_may_hold_all_the_weight():
    log_f = np.r_[np.zeros(30), np.full(4, -50), 100]
    trace = ggs.NeighborhoodSampler(log_f, ggs.Graph(nx.path_graph(35))).run(rng=0)
    assert trace.converged
    assert (trace.draws == 34).all()


def test_nodes_that_a_copy_would_not_equal_are_refused():
    with pytest.raises(TypeError, match="equals nothing but itself"):
        ggs.Graph(nx.path_graph([object(), object()]))


@pytest.mark.parametrize(
    ("reach", "log_measure", "message"),
    [(2, lambda region: math.log(len(region)), "symmetric"), (1, lambda region: 0, "log_measure")],
)
def test_a_run_checks_finite_neighborhoods_of_your_own(reach, log_measure, message):
    space = ggs.Neighborhood(
        lambda x: [y for y in range(x - 1, x + reach + 1) if 0 <= y < 3],
        lambda region, rng: region[rng.integers(len(region))],
        log_measure,
    )
    with pytest.raises(ggs.SamplerError, match=message):
        ggs.NeighborhoodSampler(lambda x: 0, space).run(0, rng=0)
    assert ggs.NeighborhoodSampler(LOG_F.item, OWN).run(0, ess=200, rng=0).converged
