"""`find_motifs` on planted motifs, on sets with none, and on what users bring."""

from concurrent.futures import ProcessPoolExecutor

import known_motifs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_motifs import (
    mutate,
    plant,
    pwm_of,
    random_dna,
    random_text,
    reverse_complement,
    similarity,
)
from scipy.stats import binom

import ggs
from ggs import datasets
from ggs.bio.motifs import finders

WORD = "TGACCGTAAC"
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def first(sequences, **settings):
    (motif,) = ggs.find_motifs(sequences, n_motifs=1, rng=0, **settings)
    return motif


def holds(motif, word=WORD):
    return known_motifs.holds(motif, word)


def letters_of(site, sequences):
    text = sequences[site.record][site.start : site.end].upper()
    return text if site.strand == "+" else reverse_complement(text)


def test_a_planted_motif_and_its_sites(rng):
    sequences, truth = plant(rng, random_dna(rng, 60), WORD, 0.7)
    (motif,) = ggs.find_motifs(sequences, rng=0)
    assert holds(motif)
    assert motif.width <= 12
    assert motif.evalue < 1e-20
    assert not motif.palindrome
    assert motif.pwm.sum(1) == pytest.approx(1)
    sure = [site for site in motif.sites if site.probability > 0.95]
    assert [site.record for site in sure] == [index for index, *_ in truth]
    for site, (index, start, strand) in zip(sure, truth, strict=True):
        assert site.name == f"seq{index + 1}"
        assert site.start <= start <= site.end - len(WORD)
        assert (site.strand == strand) == (WORD in motif.consensus)


def test_site_probabilities_are_calibrated(rng):
    sequences, truth = random_dna(rng, 1500), {}
    for index in range(1000):
        (sequences[index],), ((_, truth[index], _),) = plant(
            rng, [sequences[index]], mutate(rng, WORD, 0.2)
        )
    sites = first(sequences, width=10).sites
    stated = np.array([site.probability for site in sites])
    right = np.array([truth.get(site.record) == site.start for site in sites])
    for band in (stated < 0.8, stated >= 0.8):
        assert band.sum() > 50
        error = np.sqrt((stated * (1 - stated))[band].sum())
        assert abs((right - stated)[band].sum()) < 4 * error


def test_several_motifs_come_in_order_of_prominence(rng):
    words = [WORD, "GGATTCCTAG", "CATATCGGCA"]
    parts = [plant(rng, random_dna(rng, 90, 40), w, 0.9 - 0.3 * i)[0] for i, w in enumerate(words)]
    motifs = ggs.find_motifs(map("".join, zip(*parts, strict=True)), n_motifs=5, rng=0)
    assert [holds(motif, word) for motif, word in zip(motifs, words, strict=True)] == [True] * 3


def test_a_spaced_palindrome(rng):
    sequences = [
        plant(rng, [text], mutate(rng, "CTGTA" + random_dna(rng, 1, 7)[0] + "TACAG", 0.05))[0][0]
        for text in random_dna(rng, 30, 200)
    ]
    motif = first(sequences)
    assert motif.palindrome
    assert motif.pwm == pytest.approx(motif.pwm[::-1, ::-1])
    assert "CTGTA" in motif.consensus
    assert 17 <= motif.width <= 21


def test_the_three_models(rng):
    halves = [plant(rng, random_dna(rng, 30, 50), WORD, 0.8)[0] for _ in range(2)]
    sequences = [a + b for a, b in zip(*halves, strict=True)]
    counts = {
        model: [
            len(sites),
            sum(
                WORD in letters_of(s, sequences) + reverse_complement(letters_of(s, sequences))
                for s in sites
            ),
        ]
        for model in ("oops", "zoops", "anr")
        for sites in [first(sequences, model=model, width=10).sites]
    }
    assert counts["oops"] == [30, 24]
    assert counts["zoops"][1] == 24
    assert counts["zoops"][0] <= 26
    assert counts["anr"][1] == 48
    assert counts["anr"][0] <= 51


@pytest.mark.parametrize("length", [14, 20])
def test_short_reads_that_are_mostly_motif_give_no_second_one(rng, length):
    (motif,) = ggs.find_motifs(plant(rng, random_dna(rng, 1000, length), WORD, 0.6)[0], rng=0)
    assert holds(motif)


def test_short_reads_with_the_motif_at_one_place(rng):
    assert holds(first([text[:5] + WORD + text[5:] for text in random_dna(rng, 200, 10)]))


def test_the_position_prior_is_learned(rng):
    """Of two perfect copies, the one where the other sequences have theirs is the site."""
    left, right = random_dna(rng, 80, 15), random_dna(rng, 80, 75)
    sequences = [a + WORD + b for a, b in zip(left, right, strict=True)]
    sequences[0] = sequences[0][:80] + WORD + sequences[0][90:]
    site = first(sequences).sites[0]
    assert site.start <= 15
    assert site.probability > 0.9


@pytest.mark.parametrize(("count", "sets"), [(20, 20), (200, 12), (2000, 4)])
def test_sets_with_no_motif_rarely_give_one(rng, count, sets):
    found = [
        bool(ggs.find_motifs(random_dna(rng, count, gc=gc), n_motifs=1, rng=seed))
        for seed in range(sets // 2)
        for gc in [(0.5, 0.5), (0.25, 0.75)]
    ]
    assert sum(found) <= binom.ppf(0.999, sets, 0.05)


@pytest.mark.parametrize(
    ("letters", "count", "length", "evenness"), [("ACGT", 600, 24, 1.5), (AMINO_ACIDS, 300, 100, 1)]
)
def test_varied_composition_rarely_gives_a_motif(rng, letters, count, length, evenness):
    mixes = rng.dirichlet([evenness] * len(letters), (10, count))
    sets = (["".join(rng.choice(list(letters), length, p=mix)) for mix in one] for one in mixes)
    assert sum(bool(ggs.find_motifs(one, rng=rng)) for one in sets) <= binom.ppf(0.998, 10, 0.05)


def test_varied_composition_hides_no_motif(rng):
    mixes = [np.roll([6] * 4 + [1] * 16, 4 * (index % 5)) / 40 for index in range(2000)]
    peptides = ["".join(rng.choice(list(AMINO_ACIDS), 15, p=mix)) for mix in mixes]
    peptides = plant(rng, peptides, "WHCDG", 0.02, flip=False)[0]
    (motif,) = ggs.find_motifs(peptides, max_evalue=1e-3, rng=0)
    assert "WHCDG" in motif.consensus


def test_without_a_threshold_insignificant_motifs_are_listed(rng):
    motifs = ggs.find_motifs(random_dna(rng, 30), max_evalue=None, rng=0)
    assert len(motifs) == 3
    assert all(motif.evalue > 0.05 and motif.sites for motif in motifs)


def test_a_rare_motif_in_more_sequences_than_are_searched(rng, monkeypatch):
    monkeypatch.setattr(finders, "SEARCH_LETTERS", 10_000)
    motif = first(plant(rng, random_dna(rng, 2000), WORD, 0.03)[0])
    assert holds(motif)
    assert {site.record for site in motif.sites} >= set(range(60))


def test_one_seed_gives_one_result_however_it_is_run(rng, tmp_path):
    sequences = plant(rng, random_dna(rng, 30), WORD, 0.7)[0]

    def result(**options):
        motifs = ggs.find_motifs(sequences, n_motifs=2, max_evalue=None, rng=5, **options)
        return [(motif.pwm.tolist(), motif.evalue, motif.sites) for motif in motifs]

    expected = result(workers=1)
    assert result(workers=3, checkpoint=tmp_path / "run") == expected
    assert result(checkpoint=tmp_path / "run") == expected
    with ProcessPoolExecutor(1) as executor:
        assert result(executor=executor) == expected


def test_a_checkpoint_resumes_without_a_seed(rng, tmp_path):
    sequences = plant(rng, random_dna(rng, 30), WORD)[0]

    def score(name, **options):
        return ggs.find_motifs(sequences, checkpoint=tmp_path / name, **options)[0].runs[0].tolist()

    assert score("one") == score("one")
    score("seeded", rng=1)
    with pytest.raises(ggs.CheckpointError, match="another problem"):
        score("seeded")


def test_the_search_shows_progress(rng, capsys):
    assert ggs.find_motifs(random_dna(rng, 30), rng=0, progress=True) == []
    assert "search" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["{word}{0}{1}", "{0}{1}{word}", "{0}N{word}N{1}"])
def test_sites_with_no_room_for_flanks_are_kept(rng, layout):
    halves = zip(random_dna(rng, 40, 45), random_dna(rng, 40, 45), strict=True)
    motif = first([layout.format(*pair, word="TGACGCA") for pair in halves])
    assert holds(motif, "TGACGCA")
    assert len(motif.sites) == 40


def test_a_run_of_u_is_a_motif_of_rna(rng):
    sequences = plant(rng, random_dna(rng, 100), "T" * 9, flip=False)[0]
    assert "U" * 8 in first([text.replace("T", "U") for text in sequences]).consensus


@pytest.mark.parametrize(("length", "share"), [(8, 0.4), (14, 0.8)])
def test_a_motif_that_fills_much_of_short_reads(rng, length, share):
    sequences, truth = plant(rng, random_dna(rng, 500, length), "CACGTG", share)
    (motif,) = ggs.find_motifs(sequences, rng=0)
    assert motif.consensus == "CACGTG"
    assert len(motif.sites) == pytest.approx(len(truth), rel=0.1)


def test_case_matters_only_if_masked(rng):
    sequences = plant(rng, random_dna(rng, 30), WORD.lower(), flip=False)[0]
    assert first(sequences).sites == first([text.upper() for text in sequences]).sites
    assert ggs.find_motifs(sequences, mask_lowercase=True, rng=0) == []


def test_no_site_covers_an_ambiguous_letter(rng):
    sequences = ["NNRY" + text for text in plant(rng, random_dna(rng, 30), WORD)[0]]
    sequences[0] = sequences[1][::-1][:40] + WORD[:4] + "N" + WORD[5:]
    motif = first(sequences, model="oops", width=10)
    found = [letters_of(site, sequences) for site in motif.sites]
    assert set("".join(found)) == set("ACGT")
    assert found[1:] == [motif.consensus] * 29


def test_rna_has_one_strand_and_keeps_its_u(rng):
    sequences = [text.replace("T", "U") for text in plant(rng, random_dna(rng, 40), WORD)[0]]
    motif = first(sequences, width=10)
    assert motif.consensus in ("UGACCGUAAC", "GUUACGGUCA")
    assert {site.strand for site in motif.sites} == {"+"}
    assert {site.strand for site in first(sequences, both_strands=True).sites} == {"+", "-"}


def test_protein(rng):
    sequences = ["".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), 80)) for _ in range(10)]
    motif = first(plant(rng, sequences, "WHCDGYKM", flip=False)[0], both_strands=True)
    assert "WHCDGYKM" in motif.consensus
    assert motif.pwm.shape[1] == 20


@pytest.mark.parametrize("length", [14, 100])
def test_the_background_does_not_learn_a_protein_motif(rng, length):
    proteins = [random_text(rng, length, AMINO_ACIDS) for _ in range(200)]
    assert first(plant(rng, proteins, "KWDYHPLCE", flip=False)[0]).consensus == "KWDYHPLCE"


def test_each_specificity_of_a_mixture_is_a_motif(rng):
    kinds = {"xPxxxxxxF": 500, "xExxxxxxW": 300, "xxDxKxxxF": 300}
    peptides = [
        "".join(
            a if a != "x" and rng.random() < 0.9 else random_text(rng, 1, AMINO_ACIDS) for a in kind
        )
        for kind, count in kinds.items()
        for _ in range(count)
    ]
    found = {m.consensus: len(m.sites) for m in ggs.find_motifs(peptides, n_motifs=5, rng=0)}
    for kind, count in kinds.items():
        assert found[kind.strip("x")] == pytest.approx(count, rel=0.25)


def test_variants_of_one_motif_stay_together(rng):
    halves = [plant(rng, random_dna(rng, 150, 60), word)[0] for word in (WORD, "TGACTATAAC")]
    assert len(first(halves[0] + halves[1]).sites) > 280


def test_the_survey_says_whether_motifs_are_left_and_what_the_seed_was(rng):
    other = plant(rng, random_dna(rng, 40, 40), "GGATTCCTAG")[0]
    pairs = zip(plant(rng, random_dna(rng, 40, 40), WORD)[0], other, strict=True)
    sequences = [a + b for a, b in pairs]
    one = ggs.find_motifs(sequences, n_motifs=1)
    assert one.survey.more
    assert ggs.find_motifs(sequences, n_motifs=1, rng=one.survey.seed)[0].sites == one[0].sites
    assert not ggs.find_motifs(sequences, n_motifs=2, max_evalue=1e-4, rng=0).survey.more


def test_a_protein_that_looks_like_dna_can_be_named(rng):
    sequences = plant(rng, [f"{text}NWKE" for text in random_dna(rng, 20, 20)], WORD, flip=False)[0]
    with pytest.raises(ValueError, match="alphabet="):
        ggs.find_motifs(sequences)
    assert first(sequences, alphabet="protein").pwm.shape[1] == 20


@pytest.mark.parametrize("length", [14, 36, 100])
def test_copies_of_a_sequence_are_no_motif(rng, length):
    (text,) = random_dna(rng, 1, length)
    copies = [text, reverse_complement(text)] * 15
    assert ggs.find_motifs(copies, rng=0) == []
    assert ggs.find_motifs(copies + random_dna(rng, 30, length), rng=0) == []


def test_near_copies_are_no_motif_but_keep_their_sites(rng):
    sequences = plant(rng, random_dna(rng, 30), WORD)[0]
    (other,) = random_dna(rng, 1, 130)
    near = [mutate(rng, other, 0.04)[shift : shift + 100] for shift in range(30)]
    (motif,) = ggs.find_motifs(sequences + near + sequences[:5], rng=0)
    assert holds(motif)
    assert {site.record for site in motif.sites} == {*range(30), *range(60, 65)}


def test_copies_and_empty_records_take_nothing_from_a_motif(rng):
    sequences = plant(rng, random_dna(rng, 20), WORD)[0]
    crowded = sequences + [sequences[0], ""] * 500
    assert first(crowded).score == pytest.approx(first(sequences).score, abs=10)


def test_the_motif_comes_before_repeats_and_skewed_composition(rng):
    sequences = plant(rng, random_dna(rng, 300, gc=(0.2, 0.8)), WORD, 0.3)[0]
    (element,) = random_dna(rng, 1, 280)
    for index in range(300):
        start = rng.integers(200)
        repeat = ["A" * rng.integers(8, 30), "CA" * 12, "GGAAT" * 6][index % 3]
        repeat = mutate(rng, repeat, 0.05) if index % 4 else mutate(rng, element, 0.17)[start:][:80]
        sequences[index] += repeat + random_dna(rng, 1, 10)[0]
    assert holds(ggs.find_motifs(sequences, rng=0)[0])


def test_short_and_empty_records_are_skipped_and_counted(rng):
    sequences = ["", "ACG", "N" * 50, *plant(rng, random_dna(rng, 20), WORD)[0], "ACGTAC"]
    for model in ("oops", "zoops", "anr"):
        motifs = ggs.find_motifs(sequences, n_motifs=1, model=model, rng=0)
        assert motifs.survey.skipped == 3
        assert {site.record for site in motifs[0].sites} == set(range(3, 23))
    with pytest.raises(ValueError, match="too few sequences to search, as 1 of 3"):
        ggs.find_motifs(["", "ACG", "ACGTTGCA"])


def test_one_very_long_record_among_short_ones(rng):
    sequences = plant(rng, random_dna(rng, 60), WORD)[0] + random_dna(rng, 1, 400_000)
    assert holds(first(sequences))


def test_one_long_record_alone(rng):
    text = "".join(plant(rng, random_dna(rng, 40, 300), WORD)[0])
    assert holds(motif := first(text))
    assert sum(site.probability > 0.9 for site in motif.sites) == 40


@settings(max_examples=10)
@given(
    st.lists(st.text("ACGTN", max_size=30), max_size=4),
    st.sampled_from(["oops", "zoops", "anr"]),
    st.sampled_from([2, (3, 7), (6, 30), 12]),
)
def test_any_input_gives_sound_motifs(sequences, model, width):
    sequences = [*sequences, "ACGTTGCAGGCA", "TTGACGCATACGGA"]
    for motif in ggs.find_motifs(
        sequences, n_motifs=2, max_evalue=None, model=model, width=width, rng=0
    ):
        assert motif.pwm.sum(1) == pytest.approx(1)
        assert np.isfinite(motif.log10_evalue)
        for site in motif.sites:
            assert len(letters_of(site, sequences).replace("N", "")) == motif.width
            assert 0 < site.probability <= 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"n_motifs": 0}, "n_motifs must be at least 1"),
        ({"max_evalue": 0}, "max_evalue must be a positive"),
        ({"width": (6, 500)}, "at most 100"),
        ({"width": (6, 7, 8)}, "a number or a pair"),
        ({"control": ["ACG"]}, "the control has no 6 letters"),
        ({"seed": 1}, "unknown option 'seed'"),
    ],
)
def test_mistakes_are_named(rng, mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ggs.find_motifs(random_dna(rng, 5), **mistake)


def test_the_shine_dalgarno_motif():
    motif = first(datasets.gene_starts(), both_strands=False)
    assert similarity(motif.pwm, pwm_of("AGGAGG")) > 0.9
