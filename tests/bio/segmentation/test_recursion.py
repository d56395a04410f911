"""The recursion, its draws and the rule for the rate, against exact answers."""

import itertools

import numpy as np
import pytest
from exact_segmentation import coded, enumerated, log_evidence, recursion, windows
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln, logit

import ggs
from ggs.bio.segmentation import kernel
from ggs.bio.segmentation import recursion as module
from ggs.bio.segmentation._evidence import Letters, rank_table
from ggs.bio.segmentation.rates import Curve, Point, around, explore
from ggs.bio.segmentation.recursion import FINE, ROUGH, Pass, Recursion, Tolerance

UNMERGED = Tolerance(0, 0)


def patchy(length, size=2, seed=0, mean=300, alpha=1.0):
    rng = np.random.default_rng(seed)
    widths = rng.geometric(1 / mean, length)
    widths = widths[: np.searchsorted(widths.cumsum(), length) + 1]
    parts = [rng.choice(size, width, p=rng.dirichlet([alpha] * size)) for width in widths]
    return np.concatenate(parts)[:length].astype(np.uint8)


def solved(codes, size, rate, alpha=1.0, min_length=1, tolerance=FINE, draws=0):
    """The pass, the probability of each change-point, and the mean shares of the other classes."""
    record = Recursion(codes, size, alpha, min_length, tolerance)
    one = Pass(record, logit(rate), np.random.PCG64(0).random_raw(draws))
    stretches = range(len(record.stretches))
    for index in stretches:
        one.forward(index)
    out = np.concatenate([one.backward(index)[0] for index in stretches[::-1]][::-1]).astype(float)
    return one, np.r_[0, out[1:, 0]], out[:, 1:]


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(module, "_WHOLE", 256)
    monkeypatch.setattr(module, "_STRETCH", 256)
    monkeypatch.setattr(module, "_LONGEST_STRETCH", 512)


@settings(max_examples=60)
@given(
    size=st.sampled_from([2, 3, 20]),
    n=st.integers(2, 700),
    rate=st.sampled_from([1e-200, 1e-9, 1e-3, 0.1, 1 - 1e-9]),
    alpha=st.sampled_from([1e-6, 0.3, 1, 50, 1e6]),
    share=st.floats(0, 1),
    seed=st.integers(0, 99),
)
def test_without_merging_it_is_the_quadratic_recursion(size, n, rate, alpha, share, seed):
    codes, min_length = patchy(n, size, seed, mean=80, alpha=0.2), max(2, int(n * share**3))
    one, probability, _ = solved(codes, size, rate, alpha, min_length, UNMERGED)
    exact = recursion(codes, size, rate, alpha, min_length)
    np.testing.assert_allclose(probability, exact, atol=5e-4)
    assert one.count == pytest.approx(exact.sum(), abs=2e-3, rel=1e-4)
    evidence = log_evidence(codes, size, rate, alpha, min_length) - (n - 1) * np.log1p(-rate)
    assert one.log_evidence == pytest.approx(evidence, abs=2e-3)


@pytest.mark.parametrize(
    ("size", "alpha", "min_length"), [(2, 1, 1), (4, 0.1, 1), (2, 20, 1), (2, 1, 60), (3, 1, 700)]
)
def test_merging_and_stretches_change_little(size, alpha, min_length, short_stretches):
    codes = patchy(5000, size, alpha=5)
    exact = recursion(codes, size, 3e-3, alpha, min_length)
    one, probability, shares = solved(codes, size, 3e-3, alpha, min_length, draws=4000)
    assert np.abs(windows(probability - exact)).max() < 0.02
    counts = one.draws["count"] - 1
    assert counts.mean() == pytest.approx(exact.sum(), abs=0.01 + 4.5 * stats.sem(counts))
    unmerged = solved(codes, size, 3e-3, alpha, min_length, UNMERGED)[2]
    assert np.abs(shares - unmerged).max() < 0.005


@pytest.mark.parametrize("alpha", [100, 1000])
def test_a_strong_prior_that_the_letters_defy(alpha):
    codes = np.r_[np.repeat([0, 1], 1500), np.arange(1000) % 2].astype(np.uint8)
    errors = solved(codes, 2, 1e-3, alpha)[1] - recursion(codes, 2, 1e-3, alpha)
    assert np.abs(windows(errors)).max() < 0.02


@pytest.mark.parametrize("rate", [0.08, 0.3, 0.99])
def test_a_high_rate_drops_no_start_that_matters(rate):
    codes = (np.arange(1200) // 9 % 2).astype(np.uint8)
    errors = solved(codes, 2, rate)[1] - recursion(codes, 2, rate)
    assert np.abs(windows(errors)).max() < 0.02


def test_a_loose_tolerance_fails_that_check():
    codes = patchy(5000, alpha=5)
    rough = solved(codes, 2, 3e-3, tolerance=Tolerance(1, 10))[1]
    assert np.abs(windows(rough - recursion(codes, 2, 3e-3))).max() > 0.02


@pytest.mark.parametrize("min_length", [1, 40, 900])
def test_the_composition_is_the_same_in_stretches(min_length, request):
    codes = patchy(3000, 3)
    whole = solved(codes, 3, 0.01, min_length=min_length, tolerance=UNMERGED)[2]
    request.getfixturevalue("short_stretches")
    parts = solved(codes, 3, 0.01, min_length=min_length, tolerance=UNMERGED)[2]
    np.testing.assert_allclose(parts, whole, atol=1e-4)


def test_whole_segmentations_are_drawn_in_proportion():
    codes, rate = coded("0010111", "01").astype(np.uint8), 0.3
    letters = Recursion(codes, 2, 1.0, 1).letters
    exact = {}
    for cuts in itertools.product([False, True], repeat=6):
        edges = np.flatnonzero([True, *cuts, True]).astype(np.int32)
        score = letters.scores(edges, edges[1:]).sum()
        key = (len(edges) - 1, round(score, 6))
        exact[key] = exact.get(key, 0) + np.exp(score + sum(cuts) * logit(rate))
    draws = solved(codes, 2, rate, draws=100_000)[0].draws
    found = [
        ((draws["count"] == k) & np.isclose(draws["log_likelihood"], s)).sum() for k, s in exact
    ]
    expected = np.array(list(exact.values()))
    assert stats.chisquare(found, expected / expected.sum() * len(draws)).pvalue > 1e-4


def test_single_precision_does_not_bias_a_long_segment():
    codes = (np.random.default_rng(0).random(3_000_000) < 0.3).astype(np.uint8)
    record = Recursion(codes, 2, 0.3, 1, ROUGH)
    one = Pass(record, -30)
    for index in range(len(record.stretches)):
        one.forward(index)
    exact = record.letters.scores(np.int32([0]), np.int32([len(codes)]))[0]
    assert one.log_evidence == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(("fixed", "doubtful"), [(0, 5), (20, 1000), (300_000, 10**8)])
def test_the_rule_for_the_rate_has_the_posterior_moments(fixed, doubtful):
    # Change-points that are certain, and others that each come with the odds of the rate.
    gaps = 2 * (fixed + doubtful)

    def point(u):
        evidence = fixed * u + doubtful * np.logaddexp(0, u)
        return Point(u, evidence, fixed + doubtful * stats.logistic.cdf(u))

    curve = explore(
        lambda wanted: list(map(point, wanted)),
        lambda points: Curve(points, 1, 1000, gaps, gaps),
        around(-9, fixed),
    )
    rule, exact = curve.rates(), stats.beta(1.0 + fixed, 1000.0 + gaps - fixed - doubtful)
    rates = stats.logistic.cdf(rule.log_odds)
    assert rule.weights @ rates == pytest.approx(exact.mean(), abs=exact.std() / 10)
    assert rule.weights @ (rates - exact.mean()) ** 2 == pytest.approx(exact.var(), rel=0.1)
    assert len(curve.points) < 12


def test_the_r_step_makes_up_for_a_coarse_rule(monkeypatch):
    monkeypatch.setattr("ggs.bio.segmentation.rates._MOST_NODES", 1)
    text = "000001111110"
    exact = enumerated(coded(text, "01"), 2, (1, 3))[1]

    def error():
        counts = ggs.segment(text, rate=(1, 3), draws=20_000, rng=0).count.ravel()
        return np.abs(np.bincount(counts, minlength=12) / len(counts) - exact).max()

    assert error() < 0.02
    weigh = kernel.SegmentationKernel._weigh
    monkeypatch.setattr(kernel.SegmentationKernel, "_weigh", lambda s, k: (weigh(s, k)[0], 0.0 * k))
    assert error() > 0.04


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


@pytest.mark.parametrize("min_length", [1, 3])
def test_the_two_oracles_agree(min_length):
    arguments = coded("ACCAGGTGTT", "ACGT"), 4, 0.3, 0.7, min_length
    np.testing.assert_allclose(recursion(*arguments), enumerated(*arguments)[0])
