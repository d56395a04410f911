import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tracemalloc
from unittest import mock

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from hypothesis import given, settings
from hypothesis import strategies as st

from ggs.bio import sequences
from ggs.bio.alphabet import BINARY, DNA, PROTEIN, RNA
from ggs.bio.io import formats
from ggs.bio.sequences import read_sequences

CLEAN = b">one first\nACGTACGTAC\nGGNTA\n>two\nTTGACA\n"
RECORDS = {"one": "ACGTACGTACGGNTA", "two": "TTGACA"}
FASTQ = b"@one first\nACGTACGTACGGNTA\n+\n@>IIIIIIIIIII#;\n@two\nTTG\nACA\n+two\n+II\n@II\n"


def records(found):
    return {name: found.text(index) for index, name in enumerate(found.names)}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequences")

    def from_bytes(content, name="in.fa", **options):
        (folder / name).write_bytes(content)
        return read_sequences(folder / name, **options)

    return from_bytes


SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "BOM": b"\xef\xbb\xbf" + CLEAN,
    "BOM of a joined file": CLEAN.replace(b">two", b"\xef\xbb\xbf>two"),
    "joined without a newline": CLEAN.replace(b"\n>two", b">two"),
    "blank lines": b"\n \n" + CLEAN.replace(b"\n", b"\n\n"),
    "comments": b"# a > b\n;old\n" + CLEAN.replace(b"\nGG", b"\n; note >x\n#CAT\nGG"),
    "no final newline": CLEAN.rstrip(),
    "indented": b"  " + CLEAN.replace(b"\n", b" \n\t").replace(b">", b"> "),
    "accents": CLEAN.replace(b"first", "première; #1".encode()),
    "Latin-1 accents": CLEAN.replace(b"first", "première".encode("latin-1")),
    "numbered": b">one\n  1 acgtacgtac 10\n 11 ggnta\n>two\n1 TTG\xc2\xa0ACA 6\n",
    "ambiguity codes": CLEAN.replace(b"N", b"R"),
    "DOS end of file": CLEAN + b"\x1a",
    "gzip": gzip.compress(CLEAN),
    "gzip in members": gzip.compress(CLEAN[:15]) + gzip.compress(CLEAN[15:]),
    "bzip2": bz2.compress(CLEAN),
    "xz": lzma.compress(CLEAN),
    "FASTQ": FASTQ,
    "FASTQ, CRLF": FASTQ.replace(b"\n", b"\r\n") + b"\r\n",
}


@pytest.mark.parametrize("name", ["in.fa", "in.fa.gz"])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_users_save_it(read, form, name):
    found = read(SAVED[form], name)
    assert records(found) == RECORDS
    assert found.alphabet == DNA
    assert found.offsets.tolist() == [0, 15, 21]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"# peaks\nACGT\n\nttg aca\t\r\nGG", ["ACGT", "TTGACA", "GG"]),
        (b"  1 acgt acgt\n  9 ttga\n//\n", ["ACGTACGTTTGA"]),
        (b"1 ACGT\n2 TTGA\n", ["ACGT", "TTGA"]),
        (b"sequence\nACGT\nTTGA\n", ["ACGT", "TTGA"]),
        (b"0\n1\n1\n0\n", ["0110"]),
        (b"0 1 N 1 0\n", ["01?10"]),
        (b"0110\n111\n", ["0110", "111"]),
        ((b"ACGTAC" * 10 + b"\n") * 5, ["ACGTAC" * 10] * 5),
    ],
)
def test_bare_lines(read, content, expected):
    assert list(records(read(content)).values()) == expected


def test_standard_input():
    code = "from ggs.bio.sequences import *; print(read_sequences('-').names)"
    done = subprocess.run([sys.executable, "-c", code], input=SAVED["gzip"], capture_output=True)
    assert done.stdout.strip() == b"['one', 'two']"


def test_sequences_in_memory():
    parsed = list(SeqIO.parse(io.StringIO(CLEAN.decode()), "fasta"))
    text = CLEAN.decode()
    for source in [RECORDS, RECORDS.items(), parsed, iter(parsed), SeqIO.to_dict(parsed), text]:
        assert records(read_sequences(source)) == RECORDS
    assert records(read_sequences(io.StringIO(text))) == RECORDS
    for source in ["acgt", b"ACGT", Seq("ACGT"), SeqRecord(Seq("ACGT")), ["AC GT\n"]]:
        assert records(read_sequences(source)) == {"seq1": "ACGT"}
    assert read_sequences(parsed).headers == ["one first", "two"]
    assert read_sequences(found := read_sequences(RECORDS)) is found


@pytest.mark.parametrize("name", ["peaks", "peaks.fa", "data/ACGT", "chr1"])
def test_a_missing_file_is_not_taken_for_a_sequence(name):
    with pytest.raises(FileNotFoundError):
        read_sequences(name)


@pytest.mark.parametrize("source", [5, None, ["ACGT", None], {"a": 1.5}])
def test_what_is_no_sequence(source):
    with pytest.raises(TypeError, match="string"):
        read_sequences(source)


def test_alphabets_and_masking(read):
    assert records(read(b">a\nACgtNA", mask_lowercase=True)) == {"a": "ACNNNA"}
    assert (read(b">a\nACGU").alphabet, read(b">a\nACGU").text(0)) == (RNA, "ACGU")
    assert read(b">a\nACGTN", alphabet="protein").codes.max() < PROTEIN.size
    assert read(b">a\n0110\n10").alphabet == BINARY
    assert records(read(b">a\n0110 1\n>b\n1 0 1\n")) == {"a": "01101", "b": "101"}
    with pytest.raises(ValueError, match=r"in\.fa: cannot tell the alphabet.*--alphabet"):
        read(b">a\n" + b"GATGGCNTAG" * 9 + b"LEPQF")
    with pytest.raises(ValueError, match=r"record 2 \('b'\) holds '2'"):
        read(b">a\n01\n>b\n012", alphabet="01")


def test_repeated_missing_and_unsafe_names(read):
    found = read(b">a\nA\n>a x\nC\n>\nG\n>a_2\nT\n>seq3\n>#b\nA\n><b>\x07\tz\nA\n")
    assert found.names == ["a", "a_3", "seq3_2", "a_2", "seq3", "_#b", "<b>_"]
    assert found.lengths.tolist() == [1, 1, 1, 1, 0, 1, 1]
    assert read_sequences({"my peak": "A", "a\tb\n": "C", 7: "G"}).names == ["my peak", "a_b", "7"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("chr1:100-110", ("chr1", 102, 105, "+")),
        ("chr1:100-110(+) peak", ("chr1", 102, 105, "+")),
        ("chr1:100-110(.)", ("chr1", 102, 105, "+")),
        ("chr1:100-110(-)", ("chr1", 105, 108, "-")),
        ("peak7::chr1:100-110(-)", ("chr1", 105, 108, "-")),
        ("chr1:1,001-1,010", ("chr1", 1002, 1005, "+")),
        ("chr1:101-110/rc", ("chr1", 105, 108, "-")),
        ("hg38_x range=chr1:101-110 5'pad=0 strand=-", ("chr1", 105, 108, "-")),
        ("HLA-A*01:01:0-10", ("HLA-A*01:01", 2, 5, "+")),
        ("chr1:100-500", ("chr1:100-500", 2, 5, "+")),
        ("peak7", ("peak7", 2, 5, "+")),
    ],
)
def test_genome_coordinates(header, expected):
    found = read_sequences(f">{header}\nACGTACGTAC")
    assert found.locate(0, 2, 5, "+") == expected
    assert found.locate(0, 2, 5, "-").strand != expected[3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n# nothing\n", "empty"),
        (b">a\n>b\n", "all empty"),
        (gzip.compress(CLEAN * 50)[:-12], "truncated or damaged"),
        (gzip.compress(CLEAN)[:-8] + bytes(8), "truncated or damaged"),
        (gzip.compress(CLEAN)[:10] + b"\xff" * 30, "truncated or damaged"),
        (lzma.compress(CLEAN)[:30] + bytes(50), "truncated or damaged"),
        (bz2.compress(CLEAN)[:-5], "truncated or damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        (CLEAN + bytes(9), "binary"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (b"chr1\t100\t200\n", "takes --genome"),
        (b"1\t100\t200\n", "takes --genome"),
        (b"1 100 200\n2 5000 5100\n", "takes --genome"),
        (b"track name=peaks\nchr1\t100\t200\n", "takes --genome"),
        (b"geneA ACGTACGT\n", "looks like a table"),
        (b"name,ACGT\n", "looks like a table"),
        (b"My peaks\n" + CLEAN, "text before the first"),
        (b">a\nAC!GT\n", r"record 1 \('a'\) holds '!'"),
        (b">a\n 1 01101 01011\n11 00\n", "one value or several"),
        (b">a\n0000NA1111\n", "mostly digits"),
        (b">a\n0000I1111D\n", "mostly digits"),
        (b">a\n0 0 1 -1 0\n", "holds '-1'"),
        (b">a\n10\n0\n1\n", "holds '10'"),
        (b"0\n1\n10\n1\n", "column of numbers"),
        (b"match\n" + b"0\n1\n" * 9, "heading begins with '>'"),
        (b"".join(b"%d 1\n" % at for at in range(100, 120)), "column of numbers"),
        ((b"ACGTAC" * 10 + b"\n") * 5 + b"ACG\n", "wrapped at 60"),
        (FASTQ[:-3], "cut short"),
        (FASTQ[:20], "cut short"),
        (FASTQ + b"ACGT\n", "should begin with '@'"),
        (b">" + b"x" * 1_100_000, "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(read, content, cause):
    with pytest.raises(ValueError, match=rf"in\.fa: .*{cause}"):
        read(content)


def peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("line_end", [b"\n", b""])
def test_memory_is_about_a_byte_a_letter(read, line_end):
    content = b">short\nA\n>long\n" + (b"ACGTN" * 12 + line_end) * 500_000
    assert peak_memory(lambda: read(content)) < 1.6 * len(content)


def test_reading_stops_at_the_limits(read, monkeypatch):
    bomb = gzip.compress(b">a\n") + gzip.compress(b"A" * 10**6) * 1000

    def refused():
        with pytest.raises(ValueError, match="limit of 1,000,000 letters"):
            read(bomb, max_letters=10**6)

    assert peak_memory(refused) < 20e6
    monkeypatch.setattr(sequences, "MAX_RECORDS", 3)
    with pytest.raises(ValueError, match="limit of 3 records"):
        read(CLEAN * 2)


@given(
    st.dictionaries(st.text("abc>;#_", min_size=1).map("s{}".format), st.text("ACGTN"), min_size=1),
    st.integers(1, 9),
    st.sampled_from(["\n", "\r\n", "\r", " 12\n", "\n;x>y\n"]),
    st.integers(1, 30),
)
def test_any_wrapping_and_block_size(read, given, width, line_end, block):
    given["last"] = "ACGT"
    text = "".join(
        f">{name} x\n" + "".join(s[at : at + width] + line_end for at in range(0, len(s), width))
        for name, s in given.items()
    )
    with mock.patch.object(formats, "_BLOCK", block), mock.patch.object(sequences, "_BLOCK", block):
        # More digits than letters, or very short lines, could as well be a track.
        alphabet = "dna" if "12" in line_end or width < 4 or len(given) > 3 else None
        assert records(read(text.encode(), alphabet=alphabet)) == given


TOKENS = [b">", b"@", b"+", b"\n", b"\r", b" ", b"\t", b"#", b"ACGT", b"N", b"1", b"0", b"c:0-4"]
TOKENS += [b";", b"_", b"EL", b"x", b"#N/A", b"//", b"\x1a", b"\xc2\xa0", b"\xef\xbb\xbf"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*TOKENS, b"\x1f\x8b", b"BZh"]) | st.binary(max_size=3)))
def test_any_bytes_are_read_soundly_or_refused(read, parts):
    try:
        found = read(b"".join(parts))
    except ValueError as error:
        message = str(error)
    else:
        assert found.lengths.min() >= 0
        assert found.lengths.sum() == len(found.codes) > 0
        assert found.codes.max() <= found.alphabet.size
        assert len(set(found.names)) == len(found.lengths)
        assert all(found.locate(i, 0, 0).name.isprintable() for i in range(len(found)))
        return
    assert "in.fa: " in message


def test_real_files_agree_with_biopython(data):
    for path in sorted((data / "motifs/classic").glob("*.s")):
        expected = [str(record.seq).upper() for record in SeqIO.parse(path, "fasta-pearson")]
        found = read_sequences(path)
        assert found.lengths.tolist() == [*map(len, expected)]
        assert found.text(-1) == expected[-1]
        assert (found.alphabet == PROTEIN) == (path.stem in ("adh", "farntrans5", "lipocalin"))
