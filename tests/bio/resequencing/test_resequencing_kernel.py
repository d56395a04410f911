from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
import pytest
from scipy import stats
from spectra import (
    exact_posterior,
    mutate,
    random_dna,
    reverse_complement,
    sequences_like,
    with_repeats,
)

import ggs
from ggs.bio.alphabet import DNA
from ggs.bio.resequencing.graph import graph_of
from ggs.bio.resequencing.initial_path import InitialPaths
from ggs.bio.resequencing.kernel import Resequencer
from ggs.bio.resequencing.model import SubstitutionModel, letters_in
from ggs.run.kernel import Warmup

OPEN, CLOSED = "ACGACTACGGACTTGG", "ACGACTACGGAC"
MATRIX = np.array([[5, 2, 2, 1], [1, 4, 3, 2], [3, 1, 4, 2], [2, 2, 1, 5]]) / 10


def kernel_for(graph, reference, model, guided, hops):
    codes = DNA.encode(reference)
    return Resequencer(graph, codes, InitialPaths(graph, codes).draft, model, guided, hops)


def visits(text, reference, model, guided, hops, draws=1000):
    """Sequences far enough apart along one chain to count as independent."""
    graph = graph_of(ggs.spectrum(text, model.k))
    kernel = kernel_for(graph, reference, model, guided, hops)
    rng = np.random.default_rng(1)
    state = kernel.start(None, rng)
    kernel.tune([state], None, Warmup(0, 0, None, [], None, rng))
    seen = Counter()
    for _ in range(draws):
        kernel.advance(state, None, rng, 1, 30)
        seen[DNA.decode(letters_in(state.planes, len(text)))] += 1
    return seen


def fit(seen, sequences, posterior):
    """The p-value of the visits, with the rare sequences pooled."""
    expected = posterior / posterior.sum() * seen.total()
    group = np.where(expected < 5, expected.argmax(), np.arange(len(expected)))
    observed, expected = (
        np.bincount(group, one) for one in ([seen[s] for s in sequences], expected)
    )
    return stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue


@pytest.mark.parametrize("text", [OPEN, CLOSED])
@pytest.mark.parametrize(
    ("guided", "hops", "target"),
    [
        (False, 1, {"matrix": MATRIX}),
        (False, 2, {"alpha": 2.0}),
        (True, 1, {"alpha": 1.0}),
        (True, 2, {"matrix": MATRIX}),
    ],
)
def test_visits_match_the_enumerated_posterior(text, guided, hops, target):
    reference = "ACGTCTANGGACTAGG"[: len(text)]
    sequences = sequences_like(text, 3)
    seen = visits(text, reference, SubstitutionModel(3, **target), guided, hops)
    posterior = exact_posterior(reference, sequences, **target)
    assert set(seen) <= set(sequences)
    assert fit(seen, sequences, posterior) > 1e-3
    assert fit(seen, sequences, posterior**0.5) < 1e-6


def test_neighborhoods_of_uneven_size_do_not_bias_the_visits():
    text = "AACAAACACCAAG"
    sequences = sequences_like(text, 3)
    seen = visits(text, "N" * len(text), SubstitutionModel(3), guided=False, hops=1, draws=4000)
    assert fit(seen, sequences, np.ones(len(sequences))) > 1e-3


@pytest.mark.parametrize("text", [OPEN, CLOSED])
def test_the_random_start_is_uniform(text):
    graph = graph_of(ggs.spectrum(text, 3))
    kernel = kernel_for(graph, text, SubstitutionModel(3), guided=False, hops=1)
    rng = np.random.default_rng(0)
    starts = (kernel.start(None, rng).planes for _ in range(600))
    seen = Counter(DNA.decode(letters_in(planes, len(text))) for planes in starts)
    sequences = sequences_like(text, 3)
    assert fit(seen, sequences, np.ones(len(sequences))) > 1e-3


def assert_exact(result, reference, sequences, **target):
    posterior = exact_posterior(reference, sequences, **target)
    letters = np.array([DNA.encode(one) for one in sequences])
    wanted = posterior @ (letters == DNA.encode(result.sequence))
    assert posterior[sequences.index(result.sequence)] == pytest.approx(posterior.max())
    assert wanted.min() < 0.9
    # Four standard errors at the ESS of 4,000 that was asked for.
    assert np.abs(result.confidence - wanted).max() < 4 * 0.5 / 4000**0.5


@pytest.mark.parametrize("start", ["guided", "random"])
@pytest.mark.parametrize(("text", "alpha"), [(OPEN, 0.001), (CLOSED, 0.5)])
def test_confidence_is_the_papers_posterior(text, alpha, start):
    reference = "TCGATTAGGGCCATGA"[: len(text)]
    kmers = ggs.spectrum(text, 3)
    result = ggs.resequence(reference, kmers, start=start, alpha=alpha, ess=4000, rng=0)
    assert_exact(result, reference, sequences_like(text, 3), alpha=alpha)


@pytest.mark.parametrize("canonical", [False, True])
def test_windows_sample_variants_among_distant_copies(canonical):
    rng = np.random.default_rng(3)
    left, right = random_dna(rng, 20), random_dna(rng, 20)
    spacers = [random_dna(rng, 150) for _ in range(4)]

    def joined(alleles):
        copies = [left + allele + right for allele in alleles]
        copies[1] = reverse_complement(copies[1]) if canonical else copies[1]
        return "".join(map(str.__add__, spacers, [*copies, ""]))

    reference, text = joined("AAC"), joined("GAT")
    sequences = sequences_like(text, 13, canonical, text[:12])
    kmers = ggs.spectrum(text, 13, canonical=canonical)
    result = ggs.resequence(reference, kmers, matrix=MATRIX, ess=4000, chains=1, rng=0)
    assert_exact(result, reference, sequences, matrix=MATRIX)


def test_canonical_kmers_leave_a_hairpins_loop_open():
    rng = np.random.default_rng(0)
    left, stem, right = random_dna(rng, 200), random_dna(rng, 20), random_dna(rng, 200)
    reference, *sequences = (
        left + stem + loop + reverse_complement(stem) + right
        for loop in ("ANNNC", "ACCGA", "TCGGT")
    )
    kmers = ggs.spectrum(sequences[0], 15, canonical=True)
    result = ggs.resequence(reference, kmers, matrix=MATRIX, ess=4000, chains=1, rng=0)
    assert_exact(result, reference, sequences, matrix=MATRIX)


@pytest.mark.parametrize("start", ["guided", "random"])
def test_one_seed_gives_one_result_however_it_is_run(tmp_path, start):
    rng = np.random.default_rng(0)
    reference = with_repeats(rng, 1000, 5, size=100, rate=0)
    kmers = ggs.spectrum(mutate(rng, reference, 0.03), 15)

    def run(draws=60, **options):
        return ggs.resequence(
            reference, kmers, start=start, rng=1, chains=2, warmup=20, draws=draws, **options
        )

    first = run(workers=1)
    assert first.confidence.min() < 1
    run(draws=25, checkpoint=tmp_path / "run")
    with ThreadPoolExecutor(3) as threads, loky.ProcessPoolExecutor(1) as process:
        others = [run(executor=threads), run(executor=process), run(checkpoint=tmp_path / "run")]
    for other in others:
        assert other.sequence == first.sequence
        assert np.array_equal(other.confidence, first.confidence)
        assert np.array_equal(other.trace.log_density, first.trace.log_density)
    with pytest.raises(ggs.CheckpointError, match="model differs"):
        run(checkpoint=tmp_path / "run", alpha=0.001)
