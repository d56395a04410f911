import itertools
import math

import numpy as np
import pytest
from finite import assert_exact, lopsided, normalised
from scipy import stats

import ggs

NEIGHBORS = [[1, 2, 3, 4], [0, 2], [0, 1], [0], [0, 5], [4]]
LOG_F = lopsided(6, spread=1.5)


def walk(x, rng):
    return NEIGHBORS[x][rng.integers(len(NEIGHBORS[x]))]


def test_metropolis_hastings_has_the_textbook_matrix():
    sampler = ggs.MetropolisHastings(LOG_F.item, walk, lambda x, y: -math.log(len(NEIGHBORS[x])))
    matrix, f = assert_exact(sampler, range(6), LOG_F).matrix, normalised(LOG_F)
    for x, neighbors in enumerate(NEIGHBORS):
        for y in neighbors:
            q, back = 1 / len(neighbors), 1 / len(NEIGHBORS[y])
            assert matrix[x, y] == pytest.approx(q * min(1, f[y] * back / (f[x] * q)))


def test_a_discrete_proposal_that_is_not_symmetric_needs_log_q():
    with pytest.raises(ggs.SamplerError, match="log_q is wrong or missing"):
        ggs.MetropolisHastings(LOG_F.item, walk).run(0, rng=0)


def test_check_invariance_catches_a_wrong_continuous_q():
    def verdict(log_q):
        sampler = ggs.MetropolisHastings(
            lambda x: 2 * math.log(x) - x, lambda x, rng: x * math.exp(rng.normal()), log_q
        )
        return ggs.check_invariance(sampler, lambda rng: rng.gamma(3), draws=2000, rng=0)

    assert verdict(lambda x, y: -math.log(y))
    assert verdict(None).drifted


def split_and_merge(**changes):
    """One standard normal with probability 0.3, or two with 0.7."""

    def log_density(x):
        return math.log([0.3, 0.7][len(x) - 1]) - 0.5 * (x @ x + len(x) * math.log(2 * math.pi))

    def jump(x, u):
        if len(x) == 1:
            return np.array([x[0] - u, x[0] + u]), None
        return np.array([x.mean()]), (x[1] - x[0]) / 2

    definition = {
        "propose": lambda x, rng: rng.normal() if len(x) == 1 else None,
        "log_q": lambda x, u: 0 if u is None else -0.5 * (u * u + math.log(2 * math.pi)),
        "jump": jump,
        "log_jacobian": lambda x, u: math.log(2 if len(x) == 1 else 0.5),
    }
    return ggs.ReversibleJump(log_density, **{**definition, **changes})


def one_or_two(rng):
    return rng.normal(size=1 + (rng.random() < 0.7))


def test_check_invariance_catches_a_missing_jacobian():
    assert ggs.check_invariance(split_and_merge(), one_or_two, draws=2000, steps=3, rng=0)
    missing = split_and_merge(log_jacobian=None)
    verdict = ggs.check_invariance(missing, one_or_two, draws=2000, steps=3, rng=0)
    assert "P(len(x) = 2)" in [one.what for one in verdict.drifted]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"log_jacobian": lambda x, u: math.log(2)}, "must change sign"),
        (
            {"jump": lambda x, u: (np.r_[x - u, x + u], None) if len(x) == 1 else (x[:1], 0.5)},
            "must undo the first",
        ),
        ({"jump": lambda x, u: x}, "must return a pair"),
    ],
)
def test_inconsistent_jumps_are_named(changes, message):
    with pytest.raises(ggs.SamplerError, match=message):
        split_and_merge(**changes).run(np.zeros(1), draws=100, rng=0)


def test_birth_and_death_visit_the_empty_state_as_often_as_they_should():
    def jump(x, bit):
        return ((*x, bit), None) if bit is not None else (x[:-1], x[-1]) if x else None

    states = [x for k in range(4) for x in itertools.product((0, 1), repeat=k)]
    log_f = dict(zip(states, lopsided(15, spread=1), strict=True))
    sampler = ggs.ReversibleJump(
        lambda x: log_f.get(x, -math.inf),
        lambda x, rng: None if rng.random() < 0.4 else int(rng.integers(2)),
        lambda x, bit: math.log(0.4 if bit is None else 0.3),
        jump,
    )
    assert_exact(sampler, states, list(log_f.values()))


TABLE = lopsided(12, spread=1).reshape(3, 4)
CELLS = list(itertools.product(range(3), range(4)))


def row(x, rng):
    return rng.choice(3, p=normalised(TABLE[:, x[1]]))


def column(x, rng):
    return rng.choice(4, p=normalised(TABLE[x[0]]))


def along(x):
    return [z for z in (x - 1, x + 1) if 0 <= z < 4]


@pytest.mark.parametrize("scan", ["fixed", "random"])
@pytest.mark.parametrize(
    "second",
    [
        column,
        ggs.Block(ggs.MetropolisHastings, lambda x, rng: (x + rng.integers(1, 4)) % 4),
        ggs.Block(ggs.NeighborhoodSampler, along),
    ],
)
def test_gibbs_blocks_are_exact(scan, second):
    sampler = ggs.GibbsSampler(TABLE.item, {0: row, 1: second}, scan=scan)
    assert_exact(sampler, CELLS, TABLE.ravel())


def test_scans_are_the_product_and_the_mean_of_the_blocks():
    def matrix(blocks, scan="fixed"):
        return ggs.transition_matrix(ggs.GibbsSampler(TABLE.item, blocks, scan=scan), CELLS).matrix

    rows, columns = matrix({0: row}), matrix({1: column})
    np.testing.assert_allclose(matrix({0: row, 1: column}), rows @ columns)
    np.testing.assert_allclose(matrix({0: row, 1: column}, "random"), (rows + columns) / 2)


def test_updates_of_the_whole_state_combine_samplers():
    inner = ggs.MetropolisHastings(TABLE.item, lambda x, rng: (x[0], int(rng.integers(4))))
    sampler = ggs.GibbsSampler(TABLE.item, [inner, lambda x, rng: (row(x, rng), x[1])])
    assert_exact(sampler, CELLS, TABLE.ravel())


def mixed(scale=1.0):
    """A label k, and a positive number that is Gamma(k + 1) given it."""

    def log_density(x):
        k, t = x["k"], x["t"] / scale
        return math.log([0.2, 0.5, 0.3][k]) + k * math.log(t) - t - math.lgamma(k + 1)

    def label(x, rng):
        return rng.choice(3, p=normalised([log_density({**x, "k": k}) for k in range(3)]))

    return ggs.GibbsSampler(
        log_density, {"k": label, "t": ggs.Block(ggs.SliceSampler, bounds=(0, None))}
    )


def test_discrete_and_continuous_blocks_mix():
    def draw(rng):
        k = rng.choice(3, p=[0.2, 0.5, 0.3])
        return {"k": k, "t": rng.gamma(k + 1)}

    assert ggs.check_invariance(mixed(), draw, draws=1500, steps=2, rng=0)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_slice_block_needs_no_scale(scale):
    trace = mixed(scale).run({"k": 0, "t": 1}, draws=300, warmup=20, rng=0)
    assert trace.names == ["k", "t", "log_density"]
    mean = trace.expectation(lambda x: x["t"] / scale)
    assert abs(mean.value - 2.1) < 4 * mean.mcse


@pytest.mark.parametrize("x0", [[0, 0, 0], np.zeros(3, int), (0, 0, 0)])
def test_an_integer_start_rounds_nothing_and_blocks_may_span_places(x0):
    sampler = ggs.GibbsSampler(
        lambda x: -0.5 * sum(one**2 for one in x),
        {(0, 2): lambda x, rng: rng.normal(size=2), 1: lambda x, rng: rng.normal()},
    )
    draws = np.array(sampler.run(x0, draws=300, rng=0).draws.tolist())
    assert draws.shape == (4, 300, 3)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-3


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({}, "blocks must be"),
        ({5: row}, "has no block 5"),
        ({0: 1}, "must be a function"),
        ({0: lambda x, rng: None}, "returned None"),
        ({0: lambda x, rng: x}, "wrong size"),
        ({0: lambda x, rng: -1}, "where the log density is -inf"),
        ({0: ggs.SliceSampler(abs)}, r"ggs.Block\(ggs.SliceSampler"),
    ],
)
def test_bad_blocks(blocks, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ggs.GibbsSampler(lambda x: 0 if x[0] >= 0 else -math.inf, blocks).run(np.ones(2), draws=9)


def test_a_mask_stays_a_mask():
    sampler = ggs.GibbsSampler(lambda x: 0, dict.fromkeys(range(2), lambda x, rng: rng.integers(2)))
    assert sampler.run(np.zeros(2, bool), draws=20, rng=0).draws.dtype == bool


def test_samplers_within_gibbs_check_their_parts():
    block = ggs.Block(ggs.MetropolisHastings, walk)
    with pytest.raises(ggs.SamplerError, match="log_q is wrong or missing"):
        ggs.GibbsSampler(lambda x: LOG_F[x["node"]], {"node": block}).run({"node": 0}, rng=0)
    jumps = split_and_merge(log_jacobian=lambda x, u: 1)
    with pytest.raises(ggs.SamplerError, match="must change sign"):
        ggs.GibbsSampler(lambda x: 0, [jumps]).run(np.zeros(1), rng=0)


def test_a_continuous_block_that_never_moves_is_not_converged():
    sampler = ggs.GibbsSampler(
        lambda x: -0.5 * (x["a"] ** 2 + (x["b"] / 1e-9) ** 2),
        {
            "a": lambda x, rng: rng.normal(),
            "b": ggs.Block(ggs.MetropolisHastings, lambda b, rng: b + rng.normal()),
        },
    )
    with pytest.raises(ggs.ConvergenceError, match="block 'b' never moved"):
        sampler.run({"a": 0.0, "b": 0.0}, max_draws=500, rng=0)


def test_the_evaluations_of_samplers_in_a_list_are_counted():
    calls = []

    def log_density(x):
        calls.append(x)
        return -0.5 * x * x

    parts = [
        ggs.MetropolisHastings(log_density, lambda x, rng: x + rng.normal()),
        ggs.NeighborhoodSampler(log_density, ggs.Hypercube(3)),
        ggs.SliceSampler(log_density, width=2),
    ]
    trace = ggs.GibbsSampler(log_density, parts).run(0.0, draws=30, warmup=5, rng=0)
    assert trace.evaluations == len(calls)
