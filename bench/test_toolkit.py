import functools
import math
import tracemalloc

import numba
import numpy as np
import pytest
import uscrime
from scipy import sparse

import ggs
from ggs.results import diagnostics


@functools.lru_cache(maxsize=1)
def adjacency(kind, n):
    """A ring with nine more edges a node, whose far ends favour hubs or not; or a square grid."""
    rng, nodes = np.random.default_rng(0), np.arange(n)
    if kind == "grid":
        path = sparse.eye_array(math.isqrt(n), k=1)
        edges = sparse.kronsum(path, path).tocsr()
    else:
        far = (n * rng.random(9 * n) ** (3 if kind == "hubs" else 1)).astype(int)
        ends = np.array([np.r_[nodes, nodes.repeat(9)], np.r_[(nodes + 1) % n, far]], np.int32)
        ends = ends[:, ends[0] != ends[1]]
        edges = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (n, n)).tocsr()
    return edges + edges.T


@pytest.mark.parametrize("kind", ["even", "hubs"])
def test_a_million_nodes(kind, measure, timed, report):
    matrix, steps = adjacency(kind, 10**6), 4 * 10**6
    graph, building = timed(lambda: ggs.Graph(matrix))
    sampler = ggs.NeighborhoodSampler(np.random.default_rng(1).normal(size=10**6), graph)
    _, seconds = measure(lambda: sampler.run(draws=steps // 4, warmup=0, workers=1, rng=0), 3)
    report(f"Graph of 1e6 nodes, 1e7 edges, {kind}", steps / seconds, "steps/s")
    report(f"Building that graph, {kind}", building, "s")


@pytest.mark.parametrize("n", [10**6, 10**5])
def test_memory_is_linear_in_the_edges(n, report):
    matrix = adjacency("hubs", n)
    tracemalloc.start()
    ggs.NeighborhoodSampler(np.zeros(n), ggs.Graph(matrix)).run(draws=1000, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    report(f"Peak memory, graph of {10 * n:.0e} edges", peak / (matrix.nnz / 2), "bytes/edge")


STATES = {
    "a float": (0.0, lambda x: -0.5 * x * x, lambda x, rng: x + rng.normal(), None),
    "an array of 10": (
        np.zeros(10),
        lambda x: -(x @ x),
        lambda x, rng: x + rng.normal(0, 0.5, 10),
        None,
    ),
    "an array of 10, with log_q": (
        np.zeros(10),
        lambda x: -(x @ x),
        lambda x, rng: 0.9 * x + rng.normal(0, 0.3, 10),
        lambda x, y: -((y - 0.9 * x) ** 2).sum() / 0.18,
    ),
    "a frozenset": (
        frozenset(),
        lambda x: -len(x),
        lambda x, rng: x ^ {int(rng.integers(20))},
        None,
    ),
    "a dict": (
        {"a": 0.0, "b": 0.0},
        lambda x: -(x["a"] ** 2) - x["b"] ** 2,
        lambda x, rng: {"a": x["a"] + rng.normal(), "b": x["b"] + rng.normal()},
        None,
    ),
}


@pytest.mark.parametrize("state", STATES)
def test_metropolis_overhead(state, measure, timed, report):
    x0, log_density, propose, log_q = STATES[state]
    steps, rng = 200_000, np.random.default_rng(0)

    def own_functions():
        for _ in range(steps):
            log_density(y := propose(x0, rng))
            if log_q:
                log_q(x0, y), log_q(y, x0)

    sampler = ggs.MetropolisHastings(log_density, propose, log_q)
    _, total = measure(lambda: sampler.run(x0, draws=steps // 4, warmup=0, rng=0), 3)
    own = sorted(timed(own_functions)[1] for _ in range(3))[1]
    report(f"MetropolisHastings overhead, {state}", (total - own) / steps * 1e6, "us/step")


@numba.njit
def random_walk(starts, ends, heights, x, steps, rng):
    """Metropolis with uniform proposals; a node's height is log(weight / degree)."""
    path = np.empty(steps, np.int64)
    for i in range(steps):
        y = ends[starts[x] + int(rng.random() * (starts[x + 1] - starts[x]))]
        if heights[y] - heights[x] > -rng.standard_exponential():
            x = y
        path[i] = x
    return path


@pytest.mark.parametrize(
    ("kind", "n", "spread"),
    [
        ("even", 10**4, 0.5),
        ("even", 10**4, 2),
        ("hubs", 10**4, 0.5),
        ("hubs", 10**4, 2),
        ("grid", 900, 1),
    ],
)
def test_against_a_random_walk(kind, n, spread, measure, timed, report):
    matrix, steps, rng = adjacency(kind, n), 10**6, np.random.default_rng(0)
    log_weights = spread * rng.normal(size=n)
    heights = log_weights - np.log(np.diff(matrix.indptr))
    starts = rng.choice(n, 4, p=np.exp(log_weights) / np.exp(log_weights).sum()).tolist()

    def walk(steps):
        return [random_walk(matrix.indptr, matrix.indices, heights, x, steps, rng) for x in starts]

    def ess(paths):
        return min(diagnostics.mean_error(one)[1] for one in (paths, log_weights[paths]))

    walk(1)
    sampler = ggs.NeighborhoodSampler(log_weights, ggs.Graph(matrix))
    trace, ours = measure(
        lambda: sampler.run(starts=starts, draws=steps, warmup=0, workers=1, rng=0)
    )
    paths, theirs = timed(lambda: walk(steps))
    mine, other = ess(trace.draws), ess(np.array(paths))
    for unit, a, b in [
        ("ESS/1,000 steps", 4e-3 * steps, 4e-3 * steps),
        ("ESS/1,000 evaluations", 1e-3 * trace.evaluations, 4e-3 * steps),
        ("ESS/s", ours, theirs),
    ]:
        what = f"Neighborhood Sampler, {kind}, log weights of sd {spread}"
        report(what, mine / a, unit, "random walk in numba", other / b)


def test_model_averaging(data, measure, report):
    (found, trace), seconds = measure(lambda: uscrime.inclusion_probabilities(data, rng=1))
    worst = min(one.ess for name, one in trace.diagnostics().items() if name.startswith("in"))
    report("US crime, model averaging", seconds, "s")
    report("US crime, worst inclusion indicator", worst / seconds, "ESS/s")
    report("US crime, largest error", np.abs(found - uscrime.exact_probabilities(data)).max(), "")
