"""The reader of 2bit files."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from motif_inputs import two_bit

from ggs.bio.io.genomes import fetch, open_pieces
from ggs.bio.io.regions import Region


@settings(max_examples=50)
@given(st.lists(st.text("ACGTNacgtn", max_size=30), min_size=1, max_size=3), st.booleans())
def test_every_stretch_is_read_back(tmp_path_factory, texts, keep_case):
    records = {f"c{index}": text for index, text in enumerate(texts)}
    path = tmp_path_factory.getbasetemp() / "any.2bit"
    path.write_bytes(two_bit(records))
    regions = [Region(name, a, a + n, "+") for name in records for a in range(30) for n in (1, 9)]
    lengths, found = fetch(path, regions, keep_case)
    assert lengths == {name: len(text) for name, text in records.items()}
    expected = [records[name][a:b] for name, a, b, _ in regions]
    assert found == (expected if keep_case else [text.upper() for text in expected])


def read_all(path):
    with open_pieces(path, keep_case=True) as pieces:
        return [text for _, text in pieces]


def test_a_damaged_byte_gives_letters_or_an_error(tmp_path):
    sound, path = two_bit({"a": "ACNNacgtNNAC", "b": "ggccNA"}), tmp_path / "g.2bit"
    for at in range(4, len(sound)):
        for byte in (0, 3, 128, 255):
            path.write_bytes(sound[:at] + bytes([byte]) + sound[at + 1 :])
            with contextlib.suppress(ValueError):
                assert set("".join(read_all(path))) <= set("ACGTNacgtn")
        path.write_bytes(sound[:at])
        with pytest.raises(ValueError, match=r"g\.2bit: a truncated or damaged 2bit"):
            read_all(path)


def test_a_run_beyond_its_record_is_refused(tmp_path):
    damaged = bytearray(two_bit({"a": "ACNNAC"}))
    damaged[34] = 200  # the length of the run of N
    (tmp_path / "g.2bit").write_bytes(damaged)
    with pytest.raises(ValueError, match="damaged 2bit"):
        read_all(tmp_path / "g.2bit")
