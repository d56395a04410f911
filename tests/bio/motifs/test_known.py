"""Real sets with known answers."""

import csv
import re

import pytest
from known_motifs import FACTORS, is_first, truths

import ggs


def hits(data, folder, names=FACTORS):
    known = truths(data)
    return {
        name
        for name in names
        if is_first(ggs.find_motifs(data / "motifs" / folder / f"{name}.fa.gz", rng=0), known[name])
    }


def test_the_factor_comes_first_at_50_sequences(data):
    assert len(hits(data, "peaks-50")) >= 14


def test_the_factor_comes_first_at_500_sequences(data):
    assert hits(data, "peaks-500") == set(FACTORS)


def test_the_factor_comes_first_at_full_size_despite_alu(data):
    assert hits(data, "peaks", ["CEBPA"]) == {"CEBPA"}


def test_a_strong_motif_does_not_hide_weak_ones(data):
    motifs = ggs.find_motifs(data / "motifs/peaks/USF1.fa.gz", n_motifs=5, rng=0)
    assert len(motifs) == 5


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
