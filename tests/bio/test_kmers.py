import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from spectra import count_kmers

import ggs


@given(st.text("ACGT", min_size=32, max_size=80), st.integers(2, 32), st.booleans())
def test_spectrum_equals_a_plain_count(text, k, canonical):
    found = ggs.spectrum(text, k, canonical=canonical)
    assert dict(found) == dict(found.items()) == count_kmers(text, k, canonical)
    assert sum(found.values()) == len(text) - k + 1
    assert found == ggs.read_spectrum(found.lines())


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
