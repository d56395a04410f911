"""The shares, the fold enrichment and the centrality of the report's table."""

import numpy as np
import pytest
from known_motifs import plant, pwm_of, random_dna

from ggs.bio.alphabet import DNA
from ggs.bio.motifs.enrichment import Comparison
from ggs.bio.motifs.kernel import load
from ggs.bio.motifs.known import KnownMotif

WORD = "TGACCGTAACGA"


def enrichment(sequences, control=None, word=WORD):
    text, other = (
        None if one is None else load(one, DNA, False)[1] for one in (sequences, control)
    )
    motif = KnownMotif("w", "w", pwm_of(word), DNA)
    return Comparison(text, other, np.full(4, 0.25), True).enrichment(motif)


@pytest.mark.parametrize("share", [0.02, 0.4, 1])
def test_the_share_is_that_planted(share):
    rng = np.random.default_rng(0)
    found = enrichment(plant(rng, random_dna(rng, 2000), WORD, share)[0])
    assert found.share == pytest.approx(share, abs=0.003)
    assert found.background < 0.003
    assert found.central == pytest.approx(0.2, abs=4 * 0.4 / (2000 * share) ** 0.5)


@pytest.mark.parametrize("length", [50, 100, 1000])
def test_a_control_of_any_length_is_compared_like_for_like(length):
    rng = np.random.default_rng(0)
    sequences = plant(rng, random_dna(rng, 2000), WORD, 0.5)[0]
    count = 400_000 // length
    per_window = 0.05 / (100 - len(WORD) + 1)
    control = plant(rng, random_dna(rng, count, length), WORD, per_window * (length - 11))[0]
    found = enrichment(sequences, rng.permutation(control).tolist())
    assert (found.background, found.fold) == pytest.approx((0.05, 10), rel=0.1)


def test_central_sites_and_sequences_with_no_room():
    rng = np.random.default_rng(0)
    assert enrichment([s[:44] + WORD + s[56:] for s in random_dna(rng, 50)]).central == 1
    found = enrichment([WORD + "A"] * 5 + ["ACG"])
    assert (found.share, np.isnan(found.central)) == (1, True)


def test_a_word_that_is_everywhere_is_not_enriched():
    found = enrichment(random_dna(np.random.default_rng(0), 200, 3000), word="GATC")
    assert (found.share, found.fold) == pytest.approx((1, 1))
