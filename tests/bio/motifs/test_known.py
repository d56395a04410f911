"""Real sets with known answers."""

import csv
import re

import numpy as np
import pytest
from known_motifs import FACTORS, HIT, holds, is_first, likeness, peaks, some, truths
from scipy.stats import binom

import ggs


def test_the_factor_comes_first_in_most_sets_of_50(data):
    known, rng = truths(data), np.random.default_rng(0)
    hits = [
        is_first(
            ggs.find_motifs(some(rng, peaks(data, name), 50), n_motifs=1, rng=rng), known[name]
        )
        for name in FACTORS
    ]
    assert sum(hits) >= binom.ppf(0.001, len(FACTORS), 0.9)


@pytest.mark.parametrize("name", ["CEBPA", "ELK1", "JUN", "POU5F1", "PUM2"])
def test_the_factor_comes_first_at_500_sequences(data, name):
    motifs = ggs.find_motifs(peaks(data, name, "peaks-500"), n_motifs=1, rng=0)
    assert is_first(motifs, truths(data)[name])


def test_a_strong_motif_does_not_hide_rare_ones(data):
    rng, known = np.random.default_rng(0), truths(data)
    counts = {"FOXA1": 3800, "REST": 120, "CTCF": 80}  # no word of CTCF's motif is common
    sequences = [text for name, n in counts.items() for text in some(rng, peaks(data, name), n)]
    motifs = ggs.find_motifs(sequences, n_motifs=8, rng=0)
    for name in counts:
        assert max(likeness(motif.pwm, known[name]) for motif in motifs) >= HIT
    assert not any(holds(motif, "TGTAATCCC") for motif in motifs)  # of Alu


def test_no_piece_of_alu_is_reported(data):
    motifs = ggs.find_motifs(peaks(data, "CEBPA")[:3000], n_motifs=4, rng=0)
    assert is_first(motifs, truths(data)["CEBPA"])
    assert motifs.survey.passed_over
    assert not any(
        holds(m, word) for m in motifs for word in ("TGTAATCCCA", "CCAGCCTGGG", "CAGCCTCC")
    )


def test_the_sites_of_a_kinase_against_other_serines(data):
    sites, others = (
        data / f"motifs/classic/{name}.fa.gz" for name in ("ck2_sites", "serine_windows")
    )
    motif = ggs.find_motifs(sites, control=others, n_motifs=1, rng=0)[0]
    assert re.search("S..[DE]", motif.consensus)
    assert motif.evalue < 1e-6


def test_crp_sites(data):
    with (data / "motifs/classic/crp0.sites.tsv").open() as file:
        known = [
            (row["seq"], int(row["start1"]) + 10) for row in csv.DictReader(file, delimiter="\t")
        ]
    sites = ggs.find_motifs(data / "motifs/classic/crp0.s", model="anr", rng=0)[0].sites
    found = sum(
        any(site.name == name and abs(site.start + site.end - 2 * centre) <= 6 for site in sites)
        for name, centre in known
    )
    assert found >= 20
    assert len(sites) - found <= 3


def test_the_lexa_box(data):
    motif = ggs.find_motifs(data / "motifs/classic/lex0.s", rng=0)[0]
    assert re.search("CTGT.{8}ACAG", motif.consensus)
    assert motif.palindrome


def test_both_lipocalin_motifs(data):
    motifs = ggs.find_motifs(data / "motifs/classic/lipocalin.s", rng=0)
    spacings = {tuple(site.start - m.sites[0].start for site in m.sites) for m in motifs[:2]}
    assert spacings == {(0, 8, -1, -3, 10), (0, 5, -4, 1, 5)}


@pytest.mark.parametrize("file", ["INO_up800.s", "MET_up800-noorf.fasta", "PHO_up800-noorf.fasta"])
def test_yeast_regulons(data, file):
    motifs = ggs.find_motifs(data / "motifs/classic" / file, rng=0)
    assert is_first(motifs, truths(data)[file.split(".")[0]])
