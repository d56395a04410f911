"""`ggs.segment`, as users call it."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from exact_segmentation import coded, enumerated, log_evidence, recursion, windows
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import ggs
from ggs import datasets
from ggs.bio.segmentation import posterior
from ggs.bio.sequences import read_sequences

GC = ["AT", "GC"]


def dna(*parts, seed=0):
    """Random stretches, each given by its length and GC content."""
    rng = np.random.default_rng(seed)
    return "".join(
        "".join(rng.choice(list("ATGC"), n, p=np.repeat([1 - gc, gc], 2) / 2)) for n, gc in parts
    )


def starts(result):
    return [one.start for one in result.segments]


@pytest.mark.parametrize("min_length", [1, 3])
@pytest.mark.parametrize("rate", [None, (1, 1), (0.1, 0.1), 0.15])
@pytest.mark.parametrize(
    ("text", "by", "classes", "alpha"),
    [
        ("AATAGCGGCATT", "gc", GC, 1.0),
        ("AAAACGCTTTT", "letters", "ACGT", 0.3),
        ("0000011111101", None, "01", 2.0),
    ],
)
def test_matches_enumeration(text, by, classes, alpha, rate, min_length):
    result = ggs.segment(text, by, rate, alpha, min_length=min_length, draws=4000, rng=0)
    probability, counts, composition = enumerated(
        coded(text, classes), len(classes), rate or (1, 1000), alpha, min_length
    )
    np.testing.assert_allclose(result.probability, probability, atol=0.005)
    np.testing.assert_allclose(result.composition, composition, atol=0.002)
    # 16,000 nearly independent draws: a standard error of 0.004 at most.
    found = np.bincount(result.count.ravel(), minlength=len(text)) / result.count.size
    np.testing.assert_allclose(found, counts, atol=0.02)


def test_a_flat_likelihood_gives_back_the_prior():
    result = ggs.segment(dna((301, 0.5)), rate=0.005, alpha=1e6, draws=4000, rng=0)
    found = np.bincount(result.count.ravel())[:6] / result.count.size
    np.testing.assert_allclose(found, stats.binom.pmf(range(6), 300, 0.005), atol=0.015)


@pytest.mark.parametrize(
    ("by", "classes", "rate", "mean"), [("gc", GC, 1e-4, 11.34), ("letters", "ACGT", 5e-4, 16.72)]
)
def test_matches_the_recursion_on_lambda(by, classes, rate, mean):
    codes = coded(read_sequences(datasets.phage_lambda()).text(0), classes)
    exact = recursion(codes, len(classes), rate)
    assert exact.sum() == pytest.approx(mean, abs=0.005)
    result = ggs.segment(datasets.phage_lambda(), by, rate, rng=0)
    assert result.converged
    assert result.count.mean() == pytest.approx(mean, abs=0.3)
    assert result.probability.sum() == pytest.approx(mean, abs=0.02)
    assert np.abs(windows(result.probability - exact)).max() < 0.02
    assert np.abs(result.probability - exact).max() < 0.01


def uneven(length, seed):
    """DNA that changes on every scale, as real DNA does."""
    rng = np.random.default_rng(seed)
    steps = [rng.normal(0, 0.3, length // w + 1).repeat(w)[:length] for w in (30, 170, 900, 2500)]
    gc = 1 / (1 + np.exp(-sum(steps)))
    return "".join(
        np.array(list("ATGC"))[2 * (rng.random(length) < gc) + rng.integers(2, size=length)]
    )


@pytest.mark.parametrize(
    ("classes", "rate", "min_length"),
    [(GC, 1e-3, 10), (GC, 0.2, 200), (GC, 1e-4, 1500), ("ACGT", 1e-3, 1000), (GC, 1e-30, 2)],
)
def test_matches_the_recursion_under_a_least_length(classes, rate, min_length):
    text = uneven(9000, seed=min_length)
    exact = recursion(coded(text, classes), len(classes), rate, min_length=min_length)
    by = "gc" if classes == GC else "letters"
    result = ggs.segment(text, by, rate, min_length=min_length, rng=0)
    assert np.abs(windows(result.probability - exact)).max() < 0.02
    assert result.count.mean() == pytest.approx(exact.sum(), abs=0.01 + result.count.std() / 7)
    assert min(one.end - one.start for one in result.segments) >= min_length


def test_a_row_of_segments_of_just_the_least_length_is_kept_whole():
    result = ggs.segment(("0" * 1000 + "1" * 1000) * 20, min_length=1000, rng=0)
    assert starts(result) == list(range(0, 40_000, 1000))
    assert (result.count == 39).all()


@pytest.mark.parametrize("length", [1, 99, 100, 199])
def test_a_record_too_short_for_two_segments_is_one(length):
    result = ggs.segment(("A" * 50 + "G" * 150)[:length], min_length=100, rng=0)
    assert [one[:2] for one in result.segments] == [(0, length)]
    assert not result.count.any()


@pytest.mark.parametrize(
    ("file", "start", "rate"),
    [("cons_human_chimp_chr22", 17_914_000, 5e-5), ("dmel_chr2R", 3_000_000, 2e-3)],
)
def test_matches_the_recursion_on_real_islands(data, file, start, rate):
    text = read_sequences(data / "segmentation" / f"{file}.fa.gz").text(0)[start : start + 15_000]
    exact = recursion(coded(text, ["AT0", "GC1"]), 2, rate)
    assert np.abs(windows(ggs.segment(text, rate=rate, rng=0).probability - exact)).max() < 0.02


def test_islands_of_every_strength_get_their_exact_probability():
    text = dna(*[part for n in (10, 14, 17, 20, 24, 40) for part in [(1500, 0.4), (n, 1)]])
    exact = recursion(coded(text, GC), 2, 5e-4)
    result = ggs.segment(text, rate=5e-4, rng=0)
    assert np.abs(windows(result.probability - exact)).max() < 0.02


def test_a_short_island_in_a_long_sequence_is_found_to_the_base():
    text = dna((150_000, 0.4)) + "A" * 9 + "GC" * 25 + "T" * 9 + dna((50_000, 0.4), seed=1)
    result = ggs.segment(text, rng=0)
    assert starts(result) == [0, 150_009, 150_059]
    assert result.segments[1].composition.tolist() == [0, 1]
    assert result.composition[150_030, 1] > 0.95


def test_a_boundary_that_is_certain_but_diffuse_is_represented():
    result = ggs.segment(dna((50_000, 0.5), (50_000, 0.518), seed=3), rate=2e-6, rng=0)
    assert (result.count > 0).mean() > 0.8
    assert result.probability.max() < 0.01
    assert starts(result) == [0, pytest.approx(50_000, abs=10_000)]


@pytest.mark.parametrize("by", ["gc", "letters"])
@pytest.mark.parametrize(
    "text", ["A", "AC", "G" * 5000, "ACGT" * 1000, dna((300, 0.5)), dna((400_000, 0.5))], ids=len
)
def test_a_uniform_sequence_is_one_segment(text, by):
    result = ggs.segment(text, by, rng=0)
    assert [(one.start, one.end) for one in result.segments] == [(0, len(text))]
    assert result.count.mean() < 1.5


def test_the_rate_is_learned():
    parts = [(100, 0.2 if i % 2 else 0.8) for i in range(100)]
    text = dna(*parts)
    result = ggs.segment(text, ess=400, rng=0)
    # The rate is so well known that fixing it at its mean hardly changes the count.
    exact = recursion(coded(text, GC), 2, result.rate).sum()
    assert result.count.mean() == pytest.approx(exact, rel=0.03)
    assert len(result.segments) == pytest.approx(100, abs=5)


def test_a_high_rate_is_found_when_a_low_one_is_a_local_mode():
    result = ggs.segment(("0" * 12 + "1" * 12) * 100, ess=100, rng=0)
    assert starts(result) == list(range(0, 2400, 12))


@pytest.mark.parametrize(("units", "low", "high"), [(30, 0, 0.01), (42, 0.1, 0.4), (48, 0.95, 1)])
def test_two_modes_of_the_rate_get_their_exact_weights(units, low, high):
    text = ("0" * 8 + "1" * 8) * units
    rates = np.geomspace(1e-7, 0.25, 70)
    heights = [log_evidence(coded(text, "01"), 2, rate) for rate in rates]
    weights = special.softmax(heights + stats.beta.logpdf(rates, 1, 1000) + np.log(rates))
    share = weights[rates > 0.02].sum()
    assert low <= share <= high
    result = ggs.segment({"satellite": text}, ess=4000, rng=0)
    assert result.rate == pytest.approx(weights @ rates, rel=0.03)
    assert (result.count > units / 2).mean() == pytest.approx(share, abs=0.03)


def test_a_long_even_record_is_not_shattered():
    # On a sample, a change-point at every gap fits as well, and the prior has less say.
    gc = 0.5 + np.tile([0.06, -0.12, 0.06], 1_000_000)
    track = np.random.default_rng(0).random(len(gc)) < gc
    assert starts(ggs.segment(track, rng=0)) == [0]


def test_a_prior_that_all_but_fixes_the_rate():
    text = uneven(3000, seed=1)
    learned, fixed = (ggs.segment(text, rate=rate, rng=0) for rate in [(1e13, 99e13), 0.01])
    np.testing.assert_allclose(learned.probability, fixed.probability, atol=0.01)
    assert learned.count.std() == pytest.approx(fixed.count.std(), rel=0.15)


def test_runs_of_n_are_not_counted_and_coordinates_stay_true():
    left, right = dna((1000, 0.1)) + "A" * 9, "G" * 9 + dna((1000, 0.9))
    text = "N" * 500 + left[:300] + "R" + left[300:] + "N" * 100_000 + right + "n" * 20
    plain, gapped = (ggs.segment(one, rng=0) for one in (left + right, text))
    known = np.isin(list(text), list("ACGT"))
    np.testing.assert_array_equal(gapped.probability[known], plain.probability)
    np.testing.assert_array_equal(gapped.composition[known], plain.composition)
    assert not gapped.probability[~known].any()
    assert np.isnan(gapped.composition[~known]).all()
    assert [one[:2] for one in gapped.segments] == [(0, 101_510), (101_510, len(text))]
    np.testing.assert_array_equal(gapped.segments[0].composition, plain.segments[0].composition)


def test_lower_case_counts_unless_masked():
    text = "AT" * 200 + "gc" * 200 + "AT" * 200
    assert starts(ggs.segment(text, rng=0)) == [0, 400, 800]
    assert starts(ggs.segment(text, mask_lowercase=True, rng=0)) == [0]


def test_rna_and_proteins():
    assert ggs.segment("AU" * 50 + "GC" * 50, rng=0).labels == ("AU", "GC")
    rng = np.random.default_rng(0)
    body = "".join(rng.choice(list("ACDEFGHIKLMNPRSTVWY"), 400))
    result = ggs.segment(body[:200] + "Q" * 30 + body[200:], rng=0)
    assert starts(result) == [0, 200, 230]
    assert result.segments[1].composition[result.labels.index("Q")] == 1


@pytest.mark.parametrize("convert", [list, np.array, np.bool_, np.float32])
def test_a_numeric_track_is_read_as_its_digits(convert):
    track = [0] * 60 + [1] * 40
    result = ggs.segment(convert(track), rng=0)
    expected = ggs.segment("0" * 60 + "1" * 40, rng=0)
    np.testing.assert_array_equal(result.probability, expected.probability)
    assert starts(result) == [0, 60]


def test_numeric_tracks_with_missing_values_and_several_at_once():
    pandas = pytest.importorskip("pandas")
    values = [None, *[0] * 40, *[None] * 30, *[1] * 40]
    floats = np.array(values, float)
    tracks = [
        values,
        list(floats.astype(np.float32)),
        np.ma.array(np.nan_to_num(floats, nan=1).astype(int), mask=np.isnan(floats)),
        pandas.Series(values, dtype="Int8").astype("boolean"),
    ]
    for given_as in (tracks, dict(enumerate(tracks))):
        results = ggs.segment(given_as, ess=100, rng=0)
        assert [starts(one) for one in results.values()] == [[0, 71]] * 4


def test_many_records_each_get_a_result():
    records = {"b": "AT" * 40 + "GC" * 30, "empty": "", "unknown": "NNNN", "a": "GC" * 30}
    results = ggs.segment(records, rng=0)
    assert {name: starts(one) for name, one in results.items()} == {
        "b": [0, 80], "empty": [], "unknown": [], "a": [0],
    }  # fmt: skip
    assert results["unknown"].probability.tolist() == [0] * 4
    assert starts(pickle.loads(pickle.dumps(results["b"]))) == [0, 80]


@settings(max_examples=60)
@given(
    runs=st.lists(st.tuples(st.sampled_from("ACGTN"), st.integers(1, 40)), max_size=8),
    by=st.sampled_from(["gc", "letters"]),
    rate=st.none() | st.floats(1e-300, 1 - 1e-12),
    alpha=st.floats(1e-6, 1e6),
    min_length=st.just(1) | st.integers(1, 60),
)
def test_results_are_consistent(runs, by, rate, alpha, min_length):
    text = "".join(letter * n for letter, n in runs) + "A"
    result = ggs.segment(text, by, rate, alpha, min_length=min_length, draws=20, chains=2, rng=0)
    assert result.probability.shape == (len(text),)
    assert result.probability[0] == 0
    assert ((result.probability >= 0) & (result.probability <= 1)).all()
    assert np.isfinite(result.trace.log_density).all()
    assert [one.end for one in result.segments] == [*starts(result)[1:], len(text)]
    letters = [len(text[one.start : one.end].replace("N", "")) for one in result.segments]
    assert min(letters) >= min(min_length, sum(letters))
    assert all(one.composition.sum() == pytest.approx(1) for one in result.segments)
    profile = result.profile
    mass = profile.probability @ (profile.ends - profile.starts)
    assert mass == pytest.approx(result.probability.sum(), rel=1e-4, abs=1e-30)


RECORDS = {"x": dna((23_000, 0.3), (40, 0.9), (2000, 0.5)), "y": dna((500, 0.6), (500, 0.4))}


def assert_same(results, expected):
    for name, one in expected.items():
        np.testing.assert_array_equal(results[name].count, one.count)
        np.testing.assert_array_equal(results[name].probability, one.probability)
        np.testing.assert_array_equal(results[name].composition, one.composition)


def test_one_seed_gives_one_result_on_any_workers(monkeypatch):
    expected = ggs.segment(RECORDS, rng=5, workers=1)
    assert_same(ggs.segment(RECORDS, rng=5, workers=3), expected)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same(ggs.segment(RECORDS, rng=5, executor=pool), expected)
    monkeypatch.setattr("ggs.run.runner.CHUNK_SECONDS", 1e-4)
    assert_same(ggs.segment(RECORDS, rng=5), expected)


def test_a_checkpoint_continues_the_same_run_and_no_other(tmp_path):
    options = {"rng": 5, "checkpoint": tmp_path / "run.db"}
    assert not ggs.segment(RECORDS, draws=11, **options)["x"].converged
    assert_same(ggs.segment(RECORDS, draws=90, **options), ggs.segment(RECORDS, draws=90, rng=5))
    with pytest.raises(ggs.CheckpointError, match="sequence"):
        ggs.segment({"x": RECORDS["x"][::-1]}, draws=90, **options)
    with pytest.raises(ggs.CheckpointError, match="model"):
        ggs.segment(RECORDS, alpha=2, draws=90, **options)
    with pytest.raises(ggs.CheckpointError, match="model"):
        ggs.segment(RECORDS, min_length=2, draws=90, **options)


def test_a_checkpoint_spares_the_records_that_are_done(tmp_path, monkeypatch):
    expected = ggs.segment(RECORDS, rng=5, checkpoint=tmp_path / "run.db")
    monkeypatch.delattr(posterior.Solver, "solve")
    assert_same(ggs.segment(RECORDS, rng=5, checkpoint=tmp_path / "run.db"), expected)


def test_only_the_draws_depend_on_the_seed():
    first, second = (ggs.segment(RECORDS["x"], rng=seed) for seed in (0, 1))
    np.testing.assert_array_equal(first.probability, second.probability)
    assert starts(first) == starts(second)
    assert (first.count != second.count).any()


@pytest.mark.parametrize(
    ("sequence", "arguments", "message"),
    [
        ("ACGT", {"by": "codons"}, "by must be"),
        ("0101", {"by": "gc"}, "needs DNA or RNA"),
        *[("ACGT", {"rate": rate}, "above 0 and below 1") for rate in (0, 1, np.nan, "0.1")],
        ("ACGT", {"rate": (1, -1)}, "prior for the rate"),
        *[("ACGT", {"alpha": alpha}, "alpha must be") for alpha in (0, np.inf, None)],
        ("ACGT", {"min_length": 0}, "min_length must be at least 1"),
        ("NNNN", {}, "every position is ambiguous"),
        (["0", "1", "1"], {}, "single letter"),
        (np.array([0.5, 1]), {}, "whole numbers"),
    ],
)
def test_bad_input_is_explained(sequence, arguments, message):
    with pytest.raises(ValueError, match=message):
        ggs.segment(sequence, **arguments)


def test_size_limits(monkeypatch):
    monkeypatch.setattr(posterior, "MAX_CHANGEPOINTS", 10)
    with pytest.raises(ValueError, match="change-points are expected"):
        ggs.segment("AG" * 100, rate=0.9)
    monkeypatch.setattr("ggs.bio.sequences.MAX_LENGTH", 100)
    with pytest.raises(ValueError, match="the limit of 100 letters"):
        ggs.segment("AG" * 100)


def test_plot_shows_the_composition_above_the_change_points():
    results = ggs.segment({"$x^$": "AT" * 100 + "GC" * 100, "blank": "NNN"}, rng=0)
    figure = results["$x^$"].plot()
    figure.canvas.draw()
    above, below = figure.axes
    assert above.lines[0].get_xydata().tolist() == [[0, 0], [200, 1], [400, 1]]
    outline = below.collections[0].get_paths()[0].vertices
    assert outline[outline[:, 1].argmax(), 0] in (200, 201)
    with pytest.raises(ValueError, match="blank has no letters"):
        results["blank"].plot()
