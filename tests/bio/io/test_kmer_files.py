import contextlib
import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spectra import random_dna

import ggs
from ggs.bio._kmers import plain_rows
from ggs.bio.kmers import Tally


def read(tmp_path, content):
    path = tmp_path / "kmers.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return ggs.read_spectrum(path)


@pytest.mark.parametrize(
    "content",
    [
        "ACG\t2\nCGT\t1\n",
        "CGT 1\r\nACG 2",
        "\ufeffkmer,count\racg,2\rcgu,1\r",
        'A sample\n\n"kmer";"count"\n"ACG";"2.0"\n;\n"CGT";"1";\n',
        "# comment\n  ACG   2  \n\nCGT\t1\nTTT\t0\n",
        ">2\nACG\n>1\n\nCGT\n",
        "ACG\nCGT\nACG\n",
        gzip.compress(b"ACG\t2\nCGT\t1\n"),
    ],
)
def test_every_form_gives_the_same_counts(tmp_path, content):
    found = read(tmp_path, content)
    assert found == {"ACG": 2, "CGT": 1}
    assert found.counted


def test_a_list_without_repeats_has_no_counts(tmp_path):
    assert not read(tmp_path, "kmer\nACG\nCGT\n").counted
    assert not ggs.read_spectrum({"ACG", "CGT"}).counted
    assert ggs.read_spectrum({"ACG": 1, "CGT": np.int64(1)}).counted


def test_records_are_whole_across_blocks(tmp_path):
    wanted = ggs.spectrum(random_dna(np.random.default_rng(0), 250_000), 9)
    found = read(tmp_path, "".join(f">{count}\n{kmer}\n" for kmer, count in wanted.items()))
    assert np.array_equal(found.words, wanted.words)
    assert np.array_equal(found.counts, wanted.counts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ACG 1\nACGT 1\n", "mixed lengths: line 2 has a 4-mer after 3-mers"),
        ("ACG 1\nCGT\n", "line 2 has no count"),
        ("ACG 1\nCNT 1\n", "line 2 is not a k-mer"),
        ("ANG 1\nCGT 1\n", "line 1 is not a k-mer"),
        ("kmer,count\n<b>ACG</b>,1\nCGT,1\n", "line 2 is not a k-mer"),
        ("ACG -1\nCGT 1\n", "line 1 is not a k-mer"),
        ("CGT 1\nACG 1.5\n", "line 2 is not a k-mer"),
        ("CGT\t1\nACG\t1,234\n", "line 2 is not a k-mer"),
        (">chr1\nACGTACGT\n", "run `ggs spectrum` first"),
        ("A" * 33 + " 1\n", "from 2 to 32"),
        ("", "no k-mers"),
        (b"\x00\x01KMCS", "binary"),
        (gzip.compress(b"ACG 1\n" * 1000)[:-9], "truncated"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"kmers\.txt: .*{message}"):
        read(tmp_path, content)


@given(st.lists(st.text("ACGTN>#\t ,;\n01.-é", max_size=8)))
def test_any_text_gives_a_sound_spectrum_or_a_value_error(lines):
    with contextlib.suppress(ValueError):
        found = ggs.read_spectrum(iter(lines))
        assert found.counts.min() > 0
        assert all(kmer in "\n".join(lines) for kmer in found)


ROWS = ["ACG\t2\n", "cgu 10\n", ">3\nTTT\n", "AAA,0\n", "GGA\n", ">", "\n", "N", "7" * 12, " ", "A"]


@given(st.sampled_from(["ACG 1\n", "ACG\n"]), st.lists(st.sampled_from(ROWS), max_size=8))
def test_the_fast_reader_of_rows_agrees_with_the_lenient_one(first, parts):
    block, counted = "".join(parts), " " in first
    if plain := plain_rows(block.encode(), 3, counted):
        tally = Tally()
        tally.add(*plain)
        tally.add(*plain_rows(first.encode(), 3, counted))
        assert ggs.read_spectrum(iter([first + block])) == ggs.Spectrum(3, *tally.total())


def test_errors_keep_their_line_numbers_past_the_first_block(tmp_path):
    with pytest.raises(ValueError, match="line 400,001 is not"):
        read(tmp_path, "ACGTACGT 1\n" * 400_000 + "ACGTACGT x\n")


def test_the_counts_of_several_files_are_added(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for path, text in zip(paths, ["ACG 2\n", ">1\nACG\n>4\nTTT\n", "ACGT 1\n"], strict=True):
        path.write_text(text)
    assert ggs.read_spectrum(paths[:2]) == {"ACG": 3, "TTT": 4}
    with pytest.raises(ValueError, match="c: its k-mers differ"):
        ggs.read_spectrum(paths)
