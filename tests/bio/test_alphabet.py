import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ggs.bio.alphabet import BINARY, DNA, PROTEIN, RNA, Alphabet, detect


def detected(text):
    return detect(np.bincount(np.frombuffer(text.encode(), np.uint8), minlength=256))


@given(st.sampled_from([DNA, RNA, PROTEIN, BINARY, Alphabet.of("th")]), st.data())
def test_letters_are_coded_in_alphabetical_order(alphabet, data):
    text = data.draw(st.text(alphabet.letters + alphabet.letters.lower()))
    codes = alphabet.encode(text)
    assert codes.tolist() == [sorted(alphabet.letters).index(letter) for letter in text.upper()]
    assert alphabet.decode(codes) == text.upper()


def test_ambiguous_and_masked_letters():
    assert DNA.encode("ANRy-uc").tolist() == [0, 4, 4, 4, 4, 3, 1]
    assert DNA.decode(DNA.encode("ACgtT", mask_lowercase=True)) == "ACNNT"
    assert PROTEIN.decode(PROTEIN.encode("NBZ*")) == "NXXX"
    assert BINARY.encode("0N1").tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("alphabet", "odd"), [(DNA, "é"), (DNA, "!"), (BINARY, "2"), (BINARY, "A")]
)
def test_a_foreign_character_is_named(alphabet, odd):
    with pytest.raises(ValueError, match=f"'{odd}' is not in"):
        alphabet.encode(alphabet.letters + odd)


def test_the_other_strand():
    assert RNA.decode(RNA.reverse_complement(RNA.encode("AACGNT"))) == "ANCGUU"
    with pytest.raises(ValueError, match="no complementary strand"):
        PROTEIN.reverse_complement(PROTEIN.encode("AC"))


def test_names():
    assert [*map(Alphabet.of, ["dna", "RNA", "Protein", "tgca", "10"])] == [
        *(DNA, RNA, PROTEIN, DNA, BINARY)
    ]
    for bad in ["", "A", "AAB", "A,B", 4]:
        with pytest.raises(ValueError, match="alphabet must be"):
            Alphabet.of(bad)


@pytest.mark.parametrize(
    ("text", "alphabet"),
    [
        ("ACGT" * 5 + "N" * 500 + "X" * 50, DNA),
        ("NNNN", DNA),
        ("ACGTRYACGT", DNA),
        ("ACGT" * 50 + "EQRYK", DNA),
        ("acguuagc", RNA),
        ("MKCLLLALALTCGAQALIVTQTMKGLDIQKVAGTWYS", PROTEIN),
        ("GAGAGSGAAGSGAGAGSGAGAGYGAGVEELLKP", PROTEIN),
        ("0000", BINARY),
        ("01" + "N" * 900, BINARY),
        ("0120", Alphabet.of("012")),
        ("1221", Alphabet.of("12")),
    ],
)
def test_detection(text, alphabet):
    assert detected(text) == alphabet


@pytest.mark.parametrize("text", ["GATGGCNTAG" * 9 + "LEPQF", "ACGT" * 10 + "RYKMSW" * 3, "HTTH"])
def test_a_doubtful_alphabet_gets_advice(text):
    with pytest.raises(ValueError, match="choose with alphabet="):
        detected(text)
