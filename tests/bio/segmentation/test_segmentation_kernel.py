"""Each kind of sweep, and the guide, against exact answers."""

import numpy as np
import pytest
from exact_segmentation import coded, enumerated, recursion
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln

from ggs.bio.segmentation._evidence import Letters, rank_table
from ggs.bio.segmentation._sweep import Step
from ggs.bio.segmentation.guide import Guide
from ggs.bio.segmentation.kernel import SegmentationKernel, cell_means
from ggs.bio.segmentation.model import Model
from ggs.run.runner import run

CODES = coded("00001101111", "01").astype(np.uint8)
CHAINS = 24


def sample(kernel, draws):
    """Each chain's probabilities, for a kernel with a cell for each letter."""
    trace = run(kernel, None, {"chains": CHAINS, "draws": draws, "warmup": 50, "rng": 1})
    return np.array([cell_means([state])[0] for state in trace.states])


def z_scores(estimates, exact):
    error = estimates.std(axis=0, ddof=1) / np.sqrt(len(estimates))
    return np.abs(estimates.mean(axis=0) - exact) / (error + 1e-9)


def misguided(rate):
    """A kernel whose guide is lopsided and wrong, which must cost nothing but time."""
    masses = np.r_[0, np.geomspace(1.5, 0.003, len(CODES) - 1)]
    guide = Guide(masses.astype(np.float32), np.arange(len(CODES) + 1, dtype=np.int32), masses)
    return SegmentationKernel(CODES, 2, Model.of(rate, 0.5), guide)


@pytest.mark.parametrize("rate", [0.2, (1, 3)])
@pytest.mark.parametrize("step", list(Step))
def test_each_sweep_alone_matches_enumeration(step, rate):
    kernel = misguided(rate)
    kernel.plan = ((2, step), (5, step))
    assert z_scores(sample(kernel, 500), enumerated(CODES, 2, rate, 0.5)[0]).max() < 4.5


def test_a_kernel_that_misjudges_q_fails_that_check():
    kernel = misguided(0.2)
    kernel.cells["cost"] += 0.1
    assert z_scores(sample(kernel, 500), enumerated(CODES, 2, 0.2, 0.5)[0]).max() > 8


@pytest.mark.parametrize("step", [Step.SUBSETS, Step.CLUMPS, Step.MAX_S])
def test_wide_cells_hold_their_exact_mass_and_mean_composition(step):
    edges = np.array([0, 1, 5, 6, 11], np.int32)
    guide = Guide(np.ones(len(CODES), np.float32), edges, np.array([0, 0.1, 0.5, 0.9]))
    kernel = SegmentationKernel(CODES, 2, Model.of(0.2, 1), guide)
    kernel.plan = ((3, step),)
    trace = run(kernel, None, {"chains": CHAINS, "draws": 400, "rng": 2})
    masses, shares = map(np.array, zip(*(cell_means([s]) for s in trace.states), strict=True))
    probability, _, composition = enumerated(CODES, 2, 0.2)
    assert z_scores(masses, np.add.reduceat(probability, edges[:-1])).max() < 4.5
    means = np.add.reduceat(composition, edges[:-1]) / np.diff(edges)[:, None]
    assert z_scores(shares, means).max() < 4.5


def test_max_s_changes_the_count_more_often_than_the_plain_step():
    jumps = {}
    for step in (Step.MAX_S, Step.PLAIN):
        kernel = misguided(0.2)
        kernel.plan = ((2, step),)
        trace = run(kernel, None, {"draws": 500, "rng": 3})
        jumps[step] = sum(state["jumps"] for state in trace.states)
    assert jumps[Step.MAX_S] > 1.15 * jumps[Step.PLAIN]


def test_chains_that_agree_on_the_count_but_not_the_positions_fall_short():
    codes = (np.random.default_rng(0).random(2000) < np.repeat([0.2, 0.8], 1000)).astype(np.uint8)
    model = Model.of(1e-4, 1)
    kernel = SegmentationKernel(codes, 2, model, Guide.of(codes, 2, model))
    trace = run(kernel, None, {"rng": 0})
    assert not kernel.shortfall(trace, 1000)
    trace.states[0]["hits"][1:] = trace.states[0]["hits"][:0:-1].copy()
    trace.states[0]["hits"][1] += trace.states[0]["hits"][0] // 2
    (phrase,) = kernel.shortfall(trace, 1000)
    assert "positions" in phrase


@settings(max_examples=40)
@given(
    size=st.integers(2, 36),
    n=st.sampled_from([1, 63, 64, 65, 1000, 100_000]),
    alpha=st.floats(1e-6, 1e3),
    seed=st.integers(0, 99),
)
def test_scores_and_counts_match_their_definitions(size, n, alpha, seed):
    rng = np.random.default_rng(seed)
    codes = rng.choice(size, n, p=rng.dirichlet(np.ones(size))).astype(np.uint8)
    edges = np.sort(np.r_[0, rng.integers(n + 1, size=2), n]).astype(np.int32)
    counts = np.array([np.bincount(part, minlength=size) for part in np.split(codes, edges[1:-1])])
    exact = (gammaln(counts + alpha) - gammaln(alpha)).sum(axis=1)
    exact -= gammaln(counts.sum(axis=1) + size * alpha) - gammaln(size * alpha)
    letters = Letters(rank_table(codes, size), n, alpha)
    np.testing.assert_array_equal(letters.counts(edges), counts)
    np.testing.assert_allclose(letters.scores(edges[:-1], edges[1:]), exact, atol=1e-7)


def test_the_two_oracles_agree():
    codes = coded("ACCAGGTGTT", "ACGT")
    np.testing.assert_allclose(recursion(codes, 4, 0.3, 0.7), enumerated(codes, 4, 0.3, 0.7)[0])


def test_the_guide_sees_a_faint_island_in_a_rare_letter():
    codes = (np.random.default_rng(4).random(6000) > 0.015).astype(np.uint8)
    codes[3000:3006] = 0
    exact = recursion(codes, 2, 1e-4)
    guide = Guide.of(codes, 2, Model.of(1e-4, 1)).probability
    assert exact[3000] > 0.1
    assert (guide > exact / 4)[exact > 0.01].all()
