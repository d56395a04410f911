"""Repeats, which are no motifs or come last, and long motifs, which are no repeats."""

import numpy as np
import pytest
from known_motifs import holds, mutate, plant, random_dna, random_text

import ggs

WORD = "TGACCGTAAC"


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def side_by_side(*sets):
    return ["".join(parts) for parts in zip(*sets, strict=True)]


@pytest.mark.parametrize("repeat", ["A" * 20, "CA" * 12, "CAG" * 8, "GATA" * 7])
def test_microsatellites_come_last_and_are_marked(rng, repeat):
    repeats = [mutate(rng, repeat, 0.1) for _ in range(150)]
    sites = plant(rng, random_dna(rng, 150, 50), WORD, 0.3)[0]
    first, last = ggs.find_motifs(side_by_side(sites, repeats, random_dna(rng, 150, 30)), rng=0)
    assert (holds(first, WORD), first.repeat) == (True, False)
    assert (holds(last, repeat[:8]), last.repeat) == (True, True)


@pytest.mark.parametrize("copies", [6, 12])
def test_a_repeat_in_rna_is_one_motif(rng, copies):
    sequences = plant(rng, random_dna(rng, 300, 70), "TG" * copies, 0.4, flip=False)[0]
    (motif,) = ggs.find_motifs(sequences, alphabet="rna", max_evalue=1e-3, rng=0)
    assert motif.repeat
    assert "UGUGUGUG" in motif.consensus
    assert {site.record for site in motif.sites} >= set(range(120))


def test_a_repeat_is_tested_against_the_control(rng):
    ours, alike = (plant(rng, random_dna(rng, 200), "GGAA" * 6, 0.4)[0] for _ in "ab")
    assert ggs.find_motifs(ours, control=alike, max_evalue=1e-3, rng=0) == []
    assert ggs.find_motifs(ours, control=random_dna(rng, 200), rng=0)[0].repeat


def test_a_weaker_motif_does_not_take_the_place_of_a_repeat(rng):
    parts = [(WORD, 1), ("GGATTCCTAG", 0.07), ("CAG" * 7, 0.9)]
    sequences = side_by_side(*(plant(rng, random_dna(rng, 300, 50), *part)[0] for part in parts))
    motifs = ggs.find_motifs(sequences, n_motifs=2, rng=0)
    assert [motif.repeat for motif in motifs] == [False, True]
    assert motifs.survey.more


def test_an_old_family_of_repeats_with_gaps_gives_no_motif(rng):
    element = random_text(rng, 250)
    copies = [
        "".join(a for a in mutate(rng, element, 0.22) if rng.random() > 0.02)[rng.integers(120) :]
        for _ in range(100)
    ]
    sites = plant(rng, random_dna(rng, 100, 60), WORD, 0.4)[0]
    motifs = ggs.find_motifs(side_by_side(sites, copies), n_motifs=5, max_evalue=1e-3, rng=0)
    assert [holds(motif, WORD) for motif in motifs] == [True]
    assert motifs.survey.passed_over


@pytest.mark.parametrize(("width", "count", "rate"), [(30, 60, 0), (41, 12, 0), (48, 100, 0.05)])
def test_a_long_conserved_motif_is_no_repeat(rng, width, count, rate):
    word = random_text(rng, width)
    sequences = [
        plant(rng, [text], mutate(rng, word, rate))[0][0] for text in random_dna(rng, count, 150)
    ]
    motifs = ggs.find_motifs(sequences, n_motifs=1, rng=0)
    assert holds(motifs[0], word[width // 2 - 5 :][:10])
    assert len(motifs[0].sites) >= 0.95 * count
    assert not motifs.survey.passed_over
