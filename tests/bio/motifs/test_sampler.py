"""The site sampler against enumerated posteriors."""

import itertools
import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_motifs import plant, random_dna
from scipy.special import betaln, gammaln, logsumexp

import ggs
from ggs.bio.motifs import _search
from ggs.bio.motifs._columns import UNITS_PER_BIT, Mixture
from ggs.bio.motifs._sites import VARIANTS, Alignment


def log_posterior(model, sites, width):
    """The model written out afresh, for sites given as (start in the encoded, strand)."""
    encoded, alphas = model.encoded, np.array(model.columns.alphas)
    counts, total = np.zeros((width, encoded.size)), 0.0
    weights, heights, _ = map(np.exp, model.profiles)
    for start, strand in sites:
        letters = encoded.codes[start : start + width]
        counts[range(width), 3 - letters[::-1] if strand else letters] += 1
        bits = (int(encoded.cost[start + width]) - int(encoded.cost[start])) % 2**32 / UNITS_PER_BIT
        total += bits * np.log(2) - np.log(1 + model.both_strands)
        if model.piece:
            total -= np.log(model.piece)
        else:
            record = np.searchsorted(encoded.bounds, start, "right") - 1
            windows = encoded.lengths[record] - width + 1
            shape = heights[((np.arange(windows) + 0.5) * len(heights) / windows).astype(int)]
            weights = weights * shape[start - encoded.bounds[record]] / shape.sum(0)
    letters = (gammaln(alphas + counts[:, None]) - gammaln(alphas)).sum(2)
    columns = letters + gammaln(alphas.sum(1)) - gammaln(alphas.sum(1) + len(sites))
    total += np.log(np.exp(columns) @ model.columns.weights).sum() + np.log(weights.sum())
    if model.both_strands:
        leans = np.exp(model.leans)
        total += np.log(leans[:, [strand for _, strand in sites]].prod(1) @ leans[:, 2])
    if model.required:
        return total
    clean = np.convolve(encoded.codes < encoded.size, np.ones(model.min_width), "valid")
    fits = np.flatnonzero(clean == model.min_width)
    units = fits // model.piece if model.piece else np.searchsorted(encoded.bounds, fits, "right")
    return total + betaln(len(sites) + 1, len(set(units)) - len(sites) + 1)


def states(model):
    encoded = model.encoded
    for width in range(model.min_width, model.max_width + 1):
        choices = []
        for first, end in itertools.pairwise(encoded.bounds):
            fits = [
                s for s in range(first, end) if (encoded.codes[s : s + width] < encoded.size).all()
            ]
            sizes = [1] if model.required else range(4 if model.piece else 2)
            choices.append(
                [
                    list(zip(starts, strands, strict=True))
                    for size in sizes
                    for starts in itertools.combinations(fits, size)
                    if (np.diff(starts) >= width).all()
                    for strands in itertools.product(range(1 + model.both_strands), repeat=size)
                ]
            )
        for parts in itertools.product(*choices):
            yield [site for part in parts for site in part], width


def exact(model):
    """The posterior of each window and each width, and the log of the sum over all states."""
    everything = list(states(model))
    logs = np.array([log_posterior(model, *state) for state in everything])
    windows = np.zeros((1 + model.both_strands, len(model.encoded.codes)))
    widths = np.zeros(model.max_width + 1)
    for (sites, width), chance in zip(everything, np.exp(logs - logsumexp(logs)), strict=True):
        widths[width] += chance
        for start, strand in sites:
            windows[strand, start] += chance
    return windows, widths, logsumexp(logs)


def assert_mean(samples, expected):
    """Within five standard errors, from independent chains on the first axis."""
    error = samples.std(0, ddof=1) / np.sqrt(len(samples))
    assert (abs(samples.mean(0) - expected) <= 5 * error + 1e-3).all()


TINY = {
    "oops": (["GATTACA", "CGATTC", "TTAATCG"], (3, 5), "oops", True),
    "zoops": (["GATTACAG", "CGATNTTCA", "TAATC"], (2, 4), "zoops", True),
    "shifts": (["ACGTTGCAAGTCCATGGATC", "TTGCAGGTACCATCGATTACG"], 3, "zoops", False),
    "anr": (["ACGTACGA", "TACGC"], (3, 4), "anr", True),
    "protein": (["MWKDEF", "LWRDEY", "PFWKEQH"], (2, 4), "oops", False),
}


@pytest.mark.parametrize("case", TINY)
def test_frequencies_match_the_enumerated_posterior(case):
    sequences, width, rule, both = TINY[case]
    sampler = ggs.SiteSampler(sequences, width, model=rule, both_strands=both)
    windows, widths, _ = exact(sampler.model)
    trace = sampler.run("random", chains=24, draws=3000, thin=3, warmup=100, rng=1, workers=1)
    assert_mean(np.array([state.tally / state.sweeps for state in trace.states]), windows)
    assert_mean((trace["width"][..., None] == np.arange(len(widths))).mean(1), widths)
    if rule != "anr":
        for index, first in enumerate(sampler.model.encoded.bounds[:-1]):
            starts = np.arange(len(sequences[index]))
            seen = (trace.draws[:, :, index, None] == starts).mean(1)
            assert_mean(seen, windows.sum(0)[first + starts])
            assert trace.probabilities[index].shape == (1 + both, len(starts))


def test_the_comparison_notices_another_model():
    sequences, width, *_ = TINY["zoops"]
    sampler = ggs.SiteSampler(sequences, width, model="zoops")
    prior = sampler.model.columns
    softer = replace(prior, alphas=tuple(map(tuple, np.add(prior.alphas, 0.3))))
    windows, *_ = exact(replace(sampler.model, columns=softer))
    trace = sampler.run("random", chains=24, draws=3000, thin=3, warmup=100, rng=1)
    with pytest.raises(AssertionError):
        assert_mean(np.array([s.tally / s.sweeps for s in trace.states]), windows)


def test_the_score_estimates_the_bayes_factor():
    model = ggs.SiteSampler(TINY["zoops"][0], 3, model="zoops").model
    prior = np.where(np.arange(101) == 3, 0, -np.inf)
    rng = np.random.default_rng(0)
    chain, log_factor = Alignment(model), exact(model)[2]
    held = _search.ascend(chain, rng, 100_000, 0, prior, 0)
    assert_mean(np.exp(held - log_factor).reshape(20, -1).mean(1), 1)
    # Each call ends before it would change the frame.
    free = [_search.ascend(chain, rng, 0, 3, prior, 0) for _ in range(1000)]
    assert log_factor - 3 < np.mean(free) < log_factor


@settings(max_examples=40)
@given(
    st.lists(st.text("ACGTN", min_size=0, max_size=70), max_size=5),
    st.integers(2, 20),
    st.sampled_from(["zoops", "anr"]),
    st.sampled_from(["dna", "rna", "protein"]),
)
def test_all_variants_of_the_scan_agree(sequences, width, rule, alphabet):
    sequences = [*sequences, "GATTACAGATTACACCGTAGCATT"]
    model = ggs.SiteSampler(sequences, (width, width + 3), model=rule, alphabet=alphabet).model
    results = []
    for variant in VARIANTS:
        chain = Alignment(replace(model, variant=variant))
        tally = np.zeros((1 + model.both_strands, len(model.encoded.codes)), np.float32)
        chain.advance(np.random.default_rng(0), 30, True, tally)
        results.append((tally.tobytes(), chain.sites.tobytes(), chain.width))
        sites = [divmod(int(site), 2) for site in chain.sites if site >= 0]
        assert chain.log_density() == pytest.approx(log_posterior(model, sites, chain.width))
        assert (np.diff([start for start, _ in sites]) >= chain.width).all()
    assert len(set(results)) == 1


def test_counts_beyond_the_tables_give_the_same_chain(monkeypatch):
    model = ggs.SiteSampler(random_dna(np.random.default_rng(0), 30, 20), 5).model
    chains = [Alignment(model)]
    small = Mixture(np.array(model.columns.weights), np.array(model.columns.alphas), 3)
    monkeypatch.setattr(type(model), "mixture", small)
    chains.append(Alignment(model))
    for chain in chains:
        chain.advance(np.random.default_rng(0), 10, True)
    assert (chains[0].sites == chains[1].sites).all()
    assert chains[0].log_density() == pytest.approx(chains[1].log_density())


def test_odds_beyond_the_range_of_a_float():
    rng = np.random.default_rng(0)
    word, *others = ("".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), 90)) for _ in range(3))
    near = word[:40] + others[0][:10] + word[50:]
    sampler = ggs.SiteSampler([word] * 60 + [near + word, others[1] + "W"], 90)
    trace = sampler.run([0] * 62, chains=1, draws=5, warmup=2, rng=0)
    assert (trace.draws[..., 60] == 90).all()
    assert trace.probabilities[61].sum() == pytest.approx(1)


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    sequences, sites = plant(rng, random_dna(rng, 20, 120), "TGACCGTAAC", flip=False)
    return [f"ACT{text}GCA" for text in sequences], np.array([start + 3 for _, start, _ in sites])


def test_phase_shifts_free_a_chain_that_is_off_by_two(planted):
    sequences, starts = planted
    for shifts, expected in [(False, 2), (True, 0)]:
        sampler = ggs.SiteSampler(sequences, 10, shifts=shifts)
        trace = sampler.run(starts + 2, chains=1, draws=5, warmup=60, rng=0)
        assert np.median(trace.draws - starts) == expected


def test_the_default_run_finds_the_width_and_converges(planted):
    sequences, starts = planted
    trace = ggs.SiteSampler(sequences, (6, 16), both_strands=False).run(ess=100, rng=0)
    assert trace.converged
    assert 10 <= np.median(trace["width"]) <= 11
    assert np.median(trace.draws - starts) in (-1, 0)
    assert "TGACCGTAAC" in "".join("ACGT"[code] for code in trace.counts.argmax(1))


def test_one_seed_gives_one_result_however_it_is_run(planted, tmp_path):
    sampler = pickle.loads(pickle.dumps(ggs.SiteSampler(planted[0], (8, 12), model="zoops")))
    common = {"chains": 2, "warmup": 10, "rng": 3}
    whole = sampler.run(draws=60, workers=1, **common)
    sampler.run(draws=25, checkpoint=tmp_path / "run", **common)
    others = [sampler.run(draws=60, checkpoint=tmp_path / "run", workers=2, **common)]
    with ProcessPoolExecutor(1) as executor:
        others.append(sampler.run(draws=60, executor=executor, **common))
    for trace in others:
        assert (trace.draws == whole.draws).all()
        assert (trace.tally == whole.tally).all()


@pytest.mark.parametrize(
    ("settings", "x0", "message"),
    [
        ({"width": 9}, None, "'seq2' has no 9 unambiguous letters"),
        ({"width": (5, 4)}, None, "greatest width must be at least 5"),
        ({"width": 4, "model": "tcm"}, None, "'oops', 'zoops' or 'anr'"),
        ({"width": 4}, [0], "each of the 2 sequences"),
        ({"width": 4}, [0, 5], r"x0\[1\] = 5"),
        ({"width": 4}, [-1, 0], r"x0\[0\] = -1"),
    ],
)
def test_mistakes_are_named(settings, x0, message):
    with pytest.raises(ValueError, match=message):
        ggs.SiteSampler(["ACGTTGCATG", "ACGTTGCA"], **settings).run(x0, draws=1, warmup=0)
