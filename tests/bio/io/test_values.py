"""A list of values is read as one position a value, or refused: never at another length."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ggs.bio.alphabet import PROTEIN
from ggs.bio.sequences import read_sequences

RNG = np.random.default_rng(0)
BITS = RNG.integers(2, size=300)
TEXT = "".join(map(str, BITS))
GENE = "".join(RNG.choice(list("ACGT"), 300))
PEPTIDES = ["".join(RNG.choice(list(PROTEIN.letters), 15)) for _ in range(40)]


def texts(source, **options):
    found = read_sequences(io.StringIO(source) if isinstance(source, str) else source, **options)
    return [found.text(index) for index in range(len(found))]


def cut(text, width):
    return [text[at : at + width] for at in range(0, len(text), width)]


@pytest.mark.parametrize("header", ["", ">wet\n", "# days\n"])
@pytest.mark.parametrize("between", ["", " ", "\t", "\n", " \n", "\n  ", "\n# note\n"])
def test_single_digits_are_positions(header, between):
    assert texts(header + between.join(TEXT) + "\n\n") == [TEXT]


def test_digits_in_blocks_and_codons_are_read():
    assert texts(">a\n" + "\n\n".join(cut(TEXT, 70))) == texts(" ".join(cut(TEXT, 8))) == [TEXT]
    assert texts(">a\n" + " ".join(cut(GENE, 3))) == [GENE]


def labelled(no, yes):
    return [[no, yes][bit] for bit in BITS]


LISTS = {
    "depths": RNG.poisson(25, 300),
    "low depths": RNG.poisson(5, 300),
    "large counts": RNG.integers(10_000, 99_999, 300),
    "zero-padded": [f"{n:03}" for n in RNG.poisson(25, 300)],
    "ten and eleven": labelled(10, 11),
    "a long last value": [*BITS[1:], 10],
    "signs": labelled(-1, 1),
    "floats": labelled(0.0, 1.0),
    "booleans": labelled("FALSE", "TRUE"),
    "words": labelled("dry", "wet"),
    "states": labelled("E1", "E12"),
    "genotypes": labelled("AA", "AG"),
    "mostly NA": [*RNG.poisson(90, 30), *["NA"] * 270],
    "mostly nan": [*["nan"] * 270, *BITS[:30]],
    "empty cells": [*BITS[:100], *[""] * 50, *BITS[150:]],
    "one empty cell": [*BITS[:100], "", *BITS[101:]],
    "empty last cells": [*BITS[:250], *[""] * 50],
    "spreadsheet errors": ["#N/A", *BITS[1:100], "#DIV/0!", *BITS[101:]],
    "letters and empty cells": [*labelled("F", "L")[:100], "", *labelled("F", "L")[101:]],
}


@pytest.mark.parametrize("header", ["", ">track\n"])
@pytest.mark.parametrize("between", ["\n", " ", "\t", ",", ";", " ; "])
@pytest.mark.parametrize("name", LISTS)
def test_other_values_are_refused(name, between, header):
    cells = [*map(str, LISTS[name])]
    if between == " " and name == "empty last cells":
        cells.append("1")  # spaces at the end of a line mean nothing
    with pytest.raises(ValueError, match=r"track|empty|alphabet|not part of"):
        texts(header + between.join(cells) + "\n")


@pytest.mark.parametrize(
    "source",
    [
        "\n" + "\n".join(TEXT),
        "x\n" + "\n".join(TEXT),
        "\t" + "\t".join(TEXT),
        "\t".join(TEXT) + "\t\n",
        "\r\n".join([*TEXT, "", "1"]),
        labelled("off", "on"),
        pd.Series(labelled("25", "31")),
        pd.DataFrame({"state": labelled("dry", "wet")}),
        np.c_[BITS, BITS],
        np.c_[BITS, BITS].tolist(),
        BITS * 10,
    ],
    ids=range(11),
)
def test_so_are_doubtful_ends_and_tables(source):
    with pytest.raises(ValueError, match=r"track|empty cell|heading"):
        texts(source)


CELLS = st.sampled_from([*"0123N", "", "10", "25", "NA", "-1", "TRUE"])


@given(st.lists(CELLS, min_size=8), st.sampled_from(["\n", "\t", " "]), st.booleans())
def test_no_list_changes_its_length(cells, between, named):
    cells = ["0", *cells, "2", "1"]
    try:
        found = texts(">a\n" * named + between.join(cells))
    except ValueError:
        assert any(len(cell) != 1 for cell in cells)
    else:
        assert [len(one) for one in found] == [len(cells)]


def test_tracks_in_columns():
    frame = pd.DataFrame({"wet": BITS, "dry": BITS == 0})
    for source in frame[["wet"]], frame["wet"].astype("category"), BITS[:, None], BITS[None]:
        assert texts(source) == [TEXT]
    assert read_sequences(frame).names == ["wet", "dry"]
    assert texts(frame)[1] == "".join(map(str, 1 - BITS))
    assert texts(pd.Series([None, True, pd.NA, False], dtype=object)) == ["?1?0"]
    assert texts(pd.DataFrame({"sequence": PEPTIDES})) == PEPTIDES


@pytest.mark.parametrize("alphabet", [None, "given"])
@pytest.mark.parametrize(
    "note", ["Sequence unavailable", "No UTR is annotated for this transcript", "not found"]
)
@pytest.mark.parametrize(("name", "sequence"), [("dna", GENE), ("protein", "".join(PEPTIDES))])
def test_a_note_in_place_of_a_sequence_is_named(name, sequence, note, alphabet):
    with pytest.raises(ValueError, match=r"record 10 \('lost'\) is not"):
        texts(f">a\n{sequence}\n" * 9 + f">lost\n{note}\n", alphabet=alphabet and name)


def test_rare_letters_and_padding_keep_their_positions():
    assert texts([GENE[:20] + "I" + GENE[20:40]]) == [GENE[:20] + "N" + GENE[20:40]]
    assert texts([*PEPTIDES, "GCUG"])[-1] == "GCXG"
    assert texts("\n".join([*PEPTIDES, "___MKSPLE"]))[-1] == "XXXMKSPLE"
    assert read_sequences("__MKSPLEF_").text(0) == "XXMKSPLEFX"
