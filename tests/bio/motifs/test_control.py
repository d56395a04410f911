"""`find_motifs` with a control: what tells two sets apart, and nothing else."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_motifs import holds, mutate, plant, random_dna
from scipy.optimize import minimize_scalar
from scipy.special import expit
from scipy.stats import binom, fisher_exact, nchypergeom_fisher

import ggs
from ggs.bio.motifs.contrast import matched
from ggs.bio.motifs.fisher import log_fisher, log_ratio
from ggs.bio.motifs.kernel import load

WORD, SHARED = "TGACCGTAAC", "GGATTCCTAGCA"
AMINO_ACIDS, ACIDIC = "ACDEFGHIKLMNPQRSTVWY", [1, 1, 5, 5] + [1] * 16


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def with_sites(rng, sequences, word, share, rate=0.0):
    return [
        plant(rng, [text], mutate(rng, word, rate))[0][0] if rng.random() < share else text
        for text in sequences
    ]


def test_halves_of_one_set_rarely_differ(rng):
    pool = with_sites(rng, random_dna(rng, 1000, 60, (0.3, 0.7)), SHARED, 0.7, 0.2)
    pool, splits = with_sites(rng, pool, WORD, 0.2, 0.1), 30
    evalues = []
    for _ in range(splits):
        both = rng.choice(pool, 120, replace=False).tolist()
        found = ggs.find_motifs(both[:60], control=both[60:], n_motifs=1, max_evalue=0.3, rng=rng)
        evalues += [motif.evalue for motif in found]
    assert len(evalues) <= binom.ppf(0.999, splits, 0.3)
    assert min(evalues, default=1) > 0.001 / splits


def test_a_motif_as_common_in_the_control_is_not_reported(rng):
    ours = with_sites(rng, with_sites(rng, random_dna(rng, 150), SHARED, 1), WORD, 0.4)
    control = with_sites(rng, random_dna(rng, 200), SHARED, 1)
    assert holds(ggs.find_motifs(ours, n_motifs=1, rng=0)[0], SHARED)
    (motif,) = ggs.find_motifs(ours, control=control, max_evalue=1e-3, rng=0)
    assert holds(motif, WORD)


def test_a_variant_of_a_shared_motif(rng):
    ours, control = (with_sites(rng, random_dna(rng, 500, 60), "GTCACGTGAC", 0.7) for _ in "ab")
    ours = with_sites(rng, ours, "GTCAGCTGAC", 0.2)
    assert holds(ggs.find_motifs(ours, control=control, n_motifs=1, rng=0)[0], "CAGCTG")


@pytest.mark.parametrize(
    "cut",
    [lambda text: text[:60], lambda text: text[:30] + "N" * 40 + text[70:], lambda text: text[:12]],
    ids=["shorter", "masked", "much shorter"],
)
def test_a_control_with_less_room_is_no_difference(rng, cut):
    control = list(map(cut, random_dna(rng, 1000)))
    assert ggs.find_motifs(random_dna(rng, 1000), control=control, max_evalue=1e-3, rng=0) == []


def drawn(rng, count, weights, letters="ACGT", length=80):
    rows = rng.choice(list(letters), (count, length), p=np.divide(weights, sum(weights)))
    return ["".join(row) for row in rows]


@pytest.mark.parametrize(
    ("mixture", "letters"),
    [
        ([[2, 3, 3, 2]], "ACGT"),
        ([[4, 1, 1, 4]], "ACGT"),
        ([[3, 1, 1, 3], [1, 3, 3, 1]], "ACGT"),
        ([[3] * 4 + [1] * 16], AMINO_ACIDS),
    ],
    ids=["GC", "AT", "more varied", "protein"],
)
def test_another_composition_is_no_motif(rng, mixture, letters):
    ours = [text for weights in mixture for text in drawn(rng, 400, weights, letters)]
    control = drawn(rng, 400, [1] * len(letters), letters)
    assert ggs.find_motifs(ours, control=control, max_evalue=1e-3, rng=0) == []


@pytest.mark.parametrize(("word", "rate"), [("TGACGTCA", 0), (WORD, 0.15)], ids=["exact", "loose"])
def test_a_shared_motif_in_another_composition_is_no_difference(rng, word, rate):
    ours, control = (
        with_sites(rng, drawn(rng, 3000, mix, length=40), word, 1, rate)
        for mix in ([1, 2, 2, 1], [3, 2, 2, 3])
    )
    assert ggs.find_motifs(ours, control=control, max_evalue=1e-4, rng=0) == []


def test_a_letter_beside_a_shared_motif_is_a_difference(rng):
    ours, control = (
        with_sites(rng, drawn(rng, 600, mix, length=40), word, 1)
        for mix, word in (([2, 3, 3, 2], WORD + "G"), ([3, 2, 2, 3], WORD))
    )
    assert holds(ggs.find_motifs(ours, control=control, n_motifs=1, rng=0)[0], WORD[4:] + "G")


@pytest.mark.parametrize("word", [WORD, "GGGGCGGGGC"])
def test_another_composition_hides_no_motif(rng, word):
    ours = with_sites(rng, drawn(rng, 400, [2, 3, 3, 2]), word, 0.3)
    (motif,) = ggs.find_motifs(ours, control=drawn(rng, 400, [3, 2, 2, 3]), max_evalue=1e-3, rng=0)
    assert holds(motif, word)


@pytest.mark.parametrize(
    ("layout", "weights", "letters"),
    [
        ("{}{}", ACIDIC, AMINO_ACIDS),
        ("{}S{}", ACIDIC, AMINO_ACIDS),
        ("{}{}K", ACIDIC, AMINO_ACIDS),
        ("{}GT{}", [1, 3, 3, 1], "ACGT"),
    ],
    ids=["peptides", "about a serine", "cut after lysine", "about a splice site"],
)
def test_another_composition_of_short_windows_is_no_motif(rng, layout, weights, letters):
    ours, control = (
        [layout.format(text[:7], text[7:]) for text in drawn(rng, 2000, mix, letters, 14)]
        for mix in (weights, [1] * len(letters))
    )
    assert ggs.find_motifs(ours, control=control, max_evalue=1e-3, rng=0) == []


@pytest.mark.parametrize(
    "place",
    [lambda n: n // 2, lambda n: (n - 1) // 2, lambda n: 0, lambda n: n - 1],
    ids=["right of the middle", "left of the middle", "first", "last"],
)
def test_peptides_of_varied_length_aligned_at_a_letter_have_no_motif(rng, place):
    ours, control = (
        [
            text[: place(n)] + "S" + text[place(n) + 1 : n]
            for text, n in zip(
                drawn(rng, 2000, mix, AMINO_ACIDS), rng.integers(11, longest, 2000), strict=True
            )
        ]
        for mix, longest in ((ACIDIC, 20), ([1] * 20, 24))
    )
    assert ggs.find_motifs(ours, control=control, max_evalue=1e-4, rng=0) == []


def test_a_kinase_motif_among_acidic_peptides(rng):
    ours = [f"{t[:7]}S{t[7:9]}E{t[10:]}" for t in drawn(rng, 100, ACIDIC, AMINO_ACIDS, 14)]
    control = [f"{t[:7]}S{t[7:]}" for t in drawn(rng, 500, [1] * 20, AMINO_ACIDS, 14)]
    assert "SxxE" in ggs.find_motifs(ours, control=control, n_motifs=1, rng=0)[0].consensus


def test_a_motif_at_one_place_that_the_control_has_less_often(rng):
    ours, control = (
        [t[:10] + WORD + t[20:] if rng.random() < share else t for t in random_dna(rng, 400, 40)]
        for share in (1, 0.7)
    )
    assert holds(ggs.find_motifs(ours, control=control, n_motifs=1, rng=0)[0], WORD[2:8])


def test_a_control_of_proteins_is_named_as_the_fault(rng):
    with pytest.raises(ValueError, match=r"^the control: record 1 is not DNA.* like proteins"):
        ggs.find_motifs(random_dna(rng, 30), control=["MEEPQSDPSVEPPLSQETFSDLWKLLPEN"] * 30)


def test_one_long_control(rng):
    ours = with_sites(rng, random_dna(rng, 50), WORD, 0.8)
    motif = ggs.find_motifs(ours, control=random_dna(rng, 1, 30_000), n_motifs=1, rng=0)[0]
    assert holds(motif, WORD)
    assert motif.evalue < 1e-5


def test_sets_too_small_for_any_test_are_refused(rng):
    with pytest.raises(ValueError, match="too few sequences to test against a control"):
        ggs.find_motifs(plant(rng, random_dna(rng, 5), WORD)[0], control=random_dna(rng, 5))


@settings(max_examples=12)
@given(
    st.lists(st.text("ACGTN", max_size=30), min_size=2, max_size=8),
    st.sampled_from(["oops", "zoops", "anr"]),
    st.sampled_from([2, (6, 30), 12]),
    st.sampled_from(["dna", "protein"]),
)
def test_any_two_sets_give_sound_motifs(texts, model, width, alphabet):
    fixed = random_dna(np.random.default_rng(0), 6, 16)
    ours, control = texts[::2] + fixed[:3], texts[1::2] + fixed[3:]
    options = {"model": model, "width": width, "alphabet": alphabet, "n_motifs": 2, "rng": 0}
    for motif in ggs.find_motifs(ours, control=control, max_evalue=None, **options):
        assert motif.pwm.sum(1) == pytest.approx(1)
        assert motif.evalue > 0.05
        assert all(site.end <= len(ours[site.record]) for site in motif.sites)


@given(*[st.integers(0, 40)] * 4)
def test_fishers_test(a, b, c, d):
    expected = fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
    assert np.exp(log_fisher(a, a + b, c, c + d)) == pytest.approx(expected, rel=1e-6)


@settings(max_examples=40)
@given(*[st.integers(1, 40)] * 4, st.floats(1, 50))
def test_odds_ratios_above_one(a, b, c, d, odds):
    expected = nchypergeom_fisher(a + b + c + d, a + b, a + c, odds)
    tail = expected.pmf(np.arange(a, a + b + 1)).sum()
    assert np.exp(log_fisher(a, a + b, c, c + d, odds)) == pytest.approx(tail, rel=1e-4, abs=1e-9)

    def cost(ours, theirs):
        return -binom.logpmf([a, c], [a + b, c + d], [ours, theirs]).sum()

    tied = minimize_scalar(lambda u: cost(expit(u + np.log(odds)), expit(u)), bounds=(-12, 12)).fun
    gain = tied - cost(a / (a + b), c / (c + d)) if a * d > odds * b * c else 0
    assert log_ratio(np.array(a), a + b, np.array(c), c + d, odds) == pytest.approx(gain, abs=1e-5)


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.text("ACGTACGTN", min_size=8, max_size=20)] * 2), max_size=8))
def test_matched_sets_have_the_same_room(pairs):
    ours, theirs = (
        load(["ACGTTGCATGCA" + text for text in ("", *texts)], "dna", False)[1]
        for texts in ([pair[side] for pair in pairs] for side in (0, 1))
    )
    shapes = [
        sorted(
            (text.codes[a:b] < 4).tobytes()
            for a, b in zip(text.bounds, text.bounds[1:], strict=False)
        )
        for text in matched(ours, theirs, 6)
    ]
    assert shapes[0] == shapes[1]
