import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from spectra import count_kmers, random_dna, read_pair, sequences_like, substitution_counts

from ggs.bio.alphabet import DNA
from ggs.bio.resequencing.model import (
    SubstitutionModel,
    letters_in,
    sequence_planes,
    template_planes,
)

STAY, TRANSPOSE, ROTATE = range(3)


def arranged(text, k, reference=None):
    """An arrangement, and a function that spells it."""
    planes = sequence_planes(DNA.encode(text), k)
    x = SubstitutionModel(k, 0.001).arrange(
        planes, template_planes(DNA.encode(reference or text)), len(text)
    )
    return x, lambda: DNA.decode(letters_in(planes, len(text)))


def every_move(text, k):
    """Each move with the sequence that it gives, straight from the definition."""
    z = [text[i : i + k - 1] for i in range(len(text) - k + 2)]
    chords = [(a, c) for a, c in itertools.combinations(range(len(z)), 2) if z[a] == z[c]]
    moves = {(STAY, 0, 0, 0, 0): text}
    for (a, c), (b, d) in itertools.product(chords, repeat=2):
        if a < b <= c < d:
            moves[TRANSPOSE, a, b, c, d] = text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]
    for r in range(1, len(z) - 1) if z[0] == z[-1] else ():
        moves[ROTATE, r, 0, 0, 0] = text[r : len(z) - 1] + text[: r + k - 1]
    return moves


def dna(most):
    return st.sampled_from(["AC", "ACG", "ACGT"]).flatmap(
        lambda letters: st.text(letters, min_size=5, max_size=most)
    )


@given(dna(16), st.integers(2, 4))
def test_moves_are_those_of_the_paper_and_undo_each_other(text, k):
    x, spell = arranged(text, k)
    moves = every_move(text, k)
    assert x.propose(0, np.random.default_rng(0))[0] == len(moves)
    for move, wanted in list(moves.items())[:: 1 + len(moves) // 10]:
        back = x.move(*move)
        assert spell() == wanted
        assert count_kmers(wanted, k) == count_kmers(text, k)
        assert every_move(wanted, k)[back] == text
        x.move(*back)
        assert spell() == text


@given(dna(10), st.integers(2, 4))
def test_moves_reach_every_sequence_with_the_spectrum(text, k):
    reached, waiting = {text}, [text]
    while waiting:
        here = waiting.pop()
        x, spell = arranged(here, k)
        for move in every_move(here, k):
            back = x.move(*move)
            if spell() not in reached:
                reached.add(spell())
                waiting.append(spell())
            x.move(*back)
    assert sorted(reached) == sequences_like(text, k)


@pytest.mark.parametrize("text", ["ACGACTACGGACTT", "ACGACTACGGACTAC"])
def test_draws_are_uniform_on_the_moves(text):
    _, moves, _ = arranged(text, 3)[0].propose(20_000, np.random.default_rng(0))
    seen, counts = np.unique(moves, axis=0, return_counts=True)
    assert set(map(tuple, seen.tolist())) == set(every_move(text, 3))
    assert stats.chisquare(counts).pvalue > 1e-3


@given(st.integers(0, 2**32), st.integers(10, 400), st.integers(2, 5), st.booleans())
def test_incremental_counts_equal_a_recount(seed, length, k, closed):
    rng = np.random.default_rng(seed)
    text = random_dna(rng, length)
    text += text[: k - 1] * closed
    reference = "".join(rng.choice(list("ACGTN"), len(text)))
    x, spell = arranged(text, k, reference)
    for _ in range(5):
        _, (move,), (score,) = x.propose(1, rng)
        x.move(*move)
        counts = substitution_counts(reference, spell())
        assert np.array_equal(x.counts, counts)
        assert score == pytest.approx(special.gammaln(counts + 0.001).sum(), abs=1e-8)
    assert count_kmers(spell(), k) == count_kmers(text, k)


def test_the_density_holds_past_its_table():
    text = random_dna(np.random.default_rng(0), 100_000)
    x, _ = arranged(text, 20)
    assert x.log_density == pytest.approx(special.gammaln(x.counts + 0.001).sum(), abs=1e-6)


@pytest.mark.parametrize(("k", "moves"), [(10, 1367), (11, 125)])
def test_the_neighborhood_of_brca1(data, k, moves):
    x, _ = arranged(read_pair(data, "gap-free/brca1_4009")[1], k)
    assert x.propose(0, np.random.default_rng(0))[0] == moves
