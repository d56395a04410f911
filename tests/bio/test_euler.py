import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ggs.bio.euler import random_path, shuffle


def kmers(letters, k):
    return Counter(tuple(letters[i : i + k]) for i in range(len(letters) - k + 1))


@pytest.mark.parametrize(
    ("text", "k"), [("001021", 1), ("0102001120", 2), ("010200112", 2), ("00100110101", 3)]
)
def test_shuffle_is_uniform_on_the_sequences_with_those_kmers(text, k):
    letters = tuple(map(int, text))
    size, n, copies = max(letters) + 1, len(letters), 20_000
    wanted = kmers(letters, k)
    rests = itertools.product(range(size), repeat=n - k + 1)
    every = {one for rest in rests if kmers(one := letters[: k - 1] + rest, k) == wanted}
    codes = np.tile(np.array(letters, np.uint8), copies)
    drawn = shuffle(codes, np.arange(copies + 1) * n, size, k, np.random.default_rng(0))
    seen = Counter(map(tuple, drawn.reshape(copies, n).tolist()))
    assert set(seen) == every
    assert len(every) > 5
    assert stats.chisquare(list(seen.values())).pvalue > 1e-3


@given(st.data(), st.sampled_from([2, 4, 20]), st.integers(1, 4))
def test_shuffle_keeps_each_records_kmers_and_ambiguous_letters(data, size, k):
    records = data.draw(st.lists(st.lists(st.integers(0, size), max_size=40), max_size=5))
    codes = np.array(list(itertools.chain(*records)), np.uint8)
    offsets = np.cumsum([0, *map(len, records)])
    drawn = shuffle(codes, offsets, size, k, np.random.default_rng(0))
    assert np.array_equal(drawn == size, codes == size)
    for record, (begin, end) in zip(records, itertools.pairwise(offsets), strict=True):
        runs = (bytes(one).split(bytes([size])) for one in (record, drawn[begin:end]))
        for before, after in zip(*runs, strict=True):
            assert kmers(before, k) == kmers(after, k)


@pytest.mark.parametrize(("offsets", "k"), [([0, 9], 2), ([-1, 3], 2), ([3, 1], 2), ([0, 4], 14)])
def test_shuffle_refuses_bad_arguments(offsets, k):
    with pytest.raises(ValueError, match=r"offsets|14-mers"):
        shuffle(np.zeros(4, np.uint8), offsets, 4, k, np.random.default_rng(0))


def test_random_path_is_uniform_on_a_graph_with_an_unused_node():
    tails, heads = np.array([[0, 0, 0, 1, 1, 3], [1, 0, 3, 0, 3, 1]], np.int32)
    every = {
        path
        for path in itertools.permutations(range(6))
        if tails[path[0]] == 0 and all(heads[a] == tails[b] for a, b in itertools.pairwise(path))
    }
    rng = np.random.default_rng(0)
    seen = Counter(tuple(random_path(tails, heads, 4, 0, 3, rng).tolist()) for _ in range(3000))
    assert set(seen) == every
    assert stats.chisquare(list(seen.values())).pvalue > 1e-3
