"""The spelling of a matrix."""

import numpy as np
import pytest
from Bio.Data.IUPACData import ambiguous_dna_values
from known_motifs import random_dna, random_text

import ggs
from ggs.bio.alphabet import DNA, PROTEIN, RNA
from ggs.bio.motifs.consensus import spell


def matrix(codes):
    rows = np.array([[a in ambiguous_dna_values[code] for a in "ACGT"] for code in codes], float)
    return rows / rows.sum(1, keepdims=True)


def test_every_code_and_no_free_flanks():
    assert spell(matrix("NNACGTRYSWNKMBDHVN"), DNA) == "ACGTRYSWNKMBDHV"
    assert spell(matrix("TGNW"), RNA) == "UGNW"


def test_a_column_like_a_skewed_background_is_free():
    skewed = np.array([0.42, 0.08, 0.08, 0.42])
    pwm = np.vstack([skewed, matrix("GC"), skewed])
    assert (spell(pwm, DNA), spell(pwm, DNA, skewed)) == ("WGCW", "GC")


def test_few_sites_do_not_spell_noise():
    pwm = np.vstack([matrix("GA"), [0.6, 0.2, 0.1, 0.1]])
    assert (spell(pwm, DNA, sites=1000), spell(pwm, DNA, sites=10)) == ("GAA", "GA")


def test_a_protein_has_x():
    rows = np.vstack([np.eye(20), np.full(20, 0.05)])
    assert spell(rows[[20, 15, 20, 20, 3, 20]], PROTEIN) == "SxxE"


def test_a_matrix_with_nothing_to_spell_still_has_a_name():
    assert spell(np.array([[0.28, 0.24, 0.24, 0.24]] * 3), DNA) == "aaa"


@pytest.mark.parametrize("pattern", ["CCWGG", "GAANNNNNNRTCG"])
def test_a_site_of_methylation_is_spelled_as_it_is_known(pattern):
    rng = np.random.default_rng(0)
    windows = [
        text[:10]
        + "".join(random_text(rng, 1, ambiguous_dna_values[a]) for a in pattern)
        + text[10:]
        for text in random_dna(rng, 300, 20)
    ]
    assert ggs.find_motifs(windows, n_motifs=1, both_strands=False, rng=0)[0].consensus == pattern
