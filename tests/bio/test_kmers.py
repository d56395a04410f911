import gzip
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spectra import count_kmers

import ggs
from ggs.bio.kmers import Tally, find
from ggs.bio.sequences import read_sequences


@given(st.text("ACGT", min_size=32, max_size=80), st.integers(2, 32), st.booleans())
def test_spectrum_equals_a_plain_count(text, k, canonical):
    found = ggs.spectrum(text, k, canonical=canonical)
    assert dict(found) == dict(found.items()) == count_kmers(text, k, canonical)
    assert sum(found.values()) == len(text) - k + 1
    assert found == ggs.read_spectrum("".join(found.blocks()).splitlines())


def test_kmers_span_neither_ambiguous_letters_nor_records():
    found = ggs.spectrum(["ACGNacg", "TTT", "A"], 3)
    assert found == {"ACG": 2, "TTT": 1}
    assert "GTT" not in found
    assert "NNN" not in found


@pytest.mark.parametrize(
    ("sequence", "k", "message"),
    [
        ("ACGT", 5, "no run of 5"),
        ("ACGT", 1, "at least 2"),
        ("ACGT" * 10, 33, "at most 32"),
        ("MKVLEEFPQILMKVLEEFPQIL", 3, "needs DNA"),
    ],
)
def test_spectrum_names_what_is_wrong(sequence, k, message):
    with pytest.raises(ValueError, match=message):
        ggs.spectrum(sequence, k)


def test_a_written_spectrum_reads_back(tmp_path):
    found = ggs.spectrum("ACGTACGTTT", 3)
    found.write(tmp_path / "k.tsv.gz")
    assert gzip.decompress((tmp_path / "k.tsv.gz").read_bytes()).startswith(b"ACG\t2\n")
    assert ggs.read_spectrum(tmp_path / "k.tsv.gz") == found


@given(st.lists(st.tuples(st.lists(st.sampled_from([0, 1, 5, 9, 2**64 - 1])), st.integers(-1, 3))))
def test_a_tally_adds_batches_with_counts_and_without(batches):
    tally, wanted = Tally(), Counter()
    for words, count in batches:
        tally.add(np.array(words, np.uint64), None if count < 0 else np.full(len(words), count))
        wanted.update(words * abs(count))
    assert list(zip(*map(np.ndarray.tolist, tally.total()), strict=True)) == sorted(wanted.items())


@given(*[st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 40))] * 2)
def test_find_agrees_with_a_plain_search(table, words):
    table = sorted(set(table))
    found = find(np.array(table, np.uint64), np.array(words + table, np.uint64))
    assert found.tolist() == [table.index(w) if w in table else -1 for w in words + table]


FASTQ = ["@r\nACGTN\n+\n@IIII\n", "@s x\nggca\n+s\n+III\n", "@t\nACRT\n+\nIIII\n", "@\n\n+\n\n"]
STRAYS = ["\n", "\r\n", "@", "+", "ACG", "III", "#", " ", "\ufeff"]


@given(st.lists(st.sampled_from(FASTQ * 4 + STRAYS), max_size=12))
def test_plain_fastq_is_counted_as_the_general_reader_reads_it(tmp_path_factory, parts):
    path = tmp_path_factory.getbasetemp() / "reads.fq"
    path.write_bytes((FASTQ[0] + "".join(parts)).encode())

    def outcome(source):
        try:
            return dict(ggs.spectrum(source(), 3))
        except ValueError:
            return None

    assert outcome(lambda: path) == outcome(lambda: read_sequences(path, "dna"))


@pytest.mark.parametrize("odd", ["", "\n", "@cut\nACGT\n"], ids=["plain", "blank line", "cut"])
def test_fastq_longer_than_a_block(tmp_path, odd):
    record = "@read\nACGTTGCAAC\n+\nIIIIIIIIII\n"
    (tmp_path / "r.fq").write_text(record * 40_000 + odd + record * 40_000 * (odd[:1] != "@"))
    if odd[:1] == "@":
        with pytest.raises(ValueError, match=r"r\.fq: .*cut short"):
            ggs.spectrum(tmp_path / "r.fq", 10)
    else:
        assert ggs.spectrum(tmp_path / "r.fq", 10) == {"ACGTTGCAAC": 80_000}
