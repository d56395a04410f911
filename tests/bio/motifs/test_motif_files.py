"""Reading MEME and JASPAR files, and the installed JASPAR."""

import gzip
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from motif_inputs import meme_text, random_matrices

import ggs

COUNTS = np.array([[8, 0, 1, 1], [0, 10, 0, 0], [2, 2, 5, 1]])
MEME = meme_text({"MA1.1 Abc": COUNTS / 10}, frequencies=[0.3, 0.2, 0.2, 0.3], sites=10)
JASPAR = ">MA1.1\tAbc\nA  [ 8 0 2 ]\nC  [ 0 10 2 ]\nG  [ 1 0 5 ]\nT  [ 1 0 1 ]\n"


@pytest.fixture(scope="module")
def read(saved):
    return lambda contents: ggs.read_motifs(saved(contents))


FORMS = {
    "minimal": MEME,
    "windows": "\ufeff" + MEME.replace("\n", " \r\n").replace(" ", "\t"),
    "gzip": gzip.compress(MEME.encode()),
    "url": MEME.replace("E= 0\n", "E= 0\n\n  ") + "URL http://example.org/1\n",
    "bare": "MOTIF" + MEME.split("MOTIF")[1].replace("alength= 4 w= 3 ", ""),
    "defined alphabet": MEME.replace("ALPHABET= ACGT", 'ALPHABET "DNA" DNA-LIKE\nEND ALPHABET'),
    "meme.txt": MEME.replace(
        "Abc\n", "Abc\twidth =  3  sites = 10\n---\nlog-odds matrix: w= 3\n 1 -2 3 4\n---\n"
    )
    + "-----\n\tMotif MA1.1 regular expression\nSUMMARY OF MOTIFS\n",
    "jaspar": JASPAR,
    "pfm": ">MA1.1 Abc\n8.00 0 2\n0 10 2\n1 0 5\n1 0 1",
    "rows out of order": ">MA1.1 Abc\nT [1 0 1]\nA [8 0 2]\n\nC [0 10 2]\nG [1 0 5]\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_motif(read, form):
    (motif,) = read(FORMS[form])
    assert (motif.id, motif.name, motif.n_sites, motif.alphabet.name) == ("MA1.1", "Abc", 10, "DNA")
    assert motif.pwm == pytest.approx(COUNTS / 10)


def test_the_background_and_the_strands(read):
    assert read(MEME).frequencies == pytest.approx([0.3, 0.2, 0.2, 0.3])
    assert read(MEME).both_strands
    assert not read(MEME.replace("Background", "strands: +\n\nBackground")).both_strands
    assert not read(MEME.replace("ACGT", "ACGU")).both_strands


@pytest.mark.parametrize("letters", ["ACGU", "ACDEFGHIKLMNPQRSTVWY", "01"])
def test_other_alphabets(read, letters):
    matrices = random_matrices(np.random.default_rng(0), 3, size=len(letters))
    for motif in read(meme_text(matrices, letters)):
        assert motif.alphabet.letters == letters
        assert motif.pwm == pytest.approx(matrices[motif.id], abs=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (MEME[:-37], "MA1.1 is cut short"),
        (MEME[:-20], "MA1.1 is cut short"),
        (MEME.replace("0.800000", "8"), "row 1 of motif MA1.1 sums to 8.2"),
        (MEME.replace("0.800000", "nan"), "'nan' in place of a number"),
        (MEME.replace("ACGT", "ACDEFGHIKLMNPQRSTVWY"), "4 numbers a row"),
        (MEME.replace("ACGT", "TGCA"), "alphabetical order"),
        (MEME.split("letter-prob")[0], "letter-probability matrix"),
        ("<?xml version='1.0'?>\n<MEME>", "XML"),
        (">a\nACGT\n", "not a MEME or JASPAR"),
        ("chr1\t1\t9\n", "not a MEME or JASPAR"),
        (JASPAR.replace("10 2", "10"), "differ in length"),
        (JASPAR.replace("10", "0"), "column 2 .* no counts"),
    ],
    ids=range(13),
)
def test_errors_name_the_file_and_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=f"input.txt: .*{cause}"):
        read(text)


@given(st.sampled_from([MEME, JASPAR]), st.data(), st.text("\n >=[-.e019A", max_size=5))
def test_any_damage_gives_matrices_or_a_plain_error(read, whole, data, text):
    at, span = data.draw(st.integers(0, len(whole))), data.draw(st.integers(0, 9))
    message = "input.txt: "
    try:
        for motif in read(whole[:at] + text + whole[at + span :]):
            assert motif.pwm.min() >= 0
            assert motif.pwm.sum(1) == pytest.approx(1)
    except ValueError as error:
        message = str(error)
    assert "input.txt: " in message


def test_jaspar_is_what_pyjaspar_gives():
    theirs = pytest.importorskip("pyjaspar").jaspardb().fetch_motifs(tax_group=["nematodes"])
    ours = {motif.id: motif for motif in ggs.read_motifs("jaspar:nematodes")}
    assert sorted(ours) == sorted(motif.matrix_id for motif in theirs)
    for motif in theirs:
        counts = np.array([motif.counts[letter] for letter in "ACGT"]).T
        assert ours[motif.matrix_id].name == motif.name
        assert ours[motif.matrix_id].pwm == pytest.approx(counts / counts.sum(1, keepdims=True))
    assert "CCASYAG" in ggs.read_motifs("JASPAR").select("MA0139.2")[0].consensus


def test_jaspar_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyjaspar", None)
    with pytest.raises(ValueError, match=r"pip install .*\[jaspar\]"):
        ggs.read_motifs("jaspar")
    with pytest.raises(ValueError, match="vertebrates, plants"):
        ggs.read_motifs("jaspar:mice")
