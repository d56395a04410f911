"""Peak files as peak callers, R and spreadsheets write them."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ggs.bio.io.peak_files import holds_peaks, read_peaks

NARROW = (
    "chr1\t100000\t100300\ta\t50\t.\t4.5\t9.1\t-1\t20\nchr2\t5\t50\tb\t70\t-\t3\t1e-5\t2.2\t-1\n"
)
PEAKS = [("chr1", 100000, 100300, "+", 100020), ("chr2", 5, 50, "-", 27)]
HEADING = "chrom\tchromStart\tchromEnd\tname\tscore\tstrand\tsignal\tp\tq\tpeak\n"

FORMS = {
    "plain": NARROW,
    "windows": "\ufeff" + NARROW.replace("\n", "\r\n\r\n").rstrip(),
    "gzip": gzip.compress(NARROW.encode()),
    "track": 'browser position chr1:1-9\ntrack name="a, b"\n# macs2\n' + NARROW,
    "heading": "Peaks of 2024\n" + HEADING + NARROW,
    "joined": "".join(HEADING + line for line in NARROW.splitlines(True)),
    "spaces": NARROW.replace("\t", "  "),
    "commas": (HEADING + NARROW).replace("\t", ",") + ",,,\n",
    "semicolons": NARROW.replace("\t", ";").replace("4.5", "4,5"),
    "r": NARROW.replace("100000", "1e+05").replace("chr1", '"chr1"'),
    "pandas": NARROW.replace("\t20\n", "\t20.0\n"),
    "thousands": NARROW.replace("100300", "100,300"),
    "idr": NARROW.replace("\n", "\t2.1\t1.5\t100\t300\n"),
    "missing values": NARROW.replace("4.5", "NaN").replace("9.1", ""),
    "spaced names": NARROW.replace("\ta\t", "\tpeak one\t"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_file(saved, form):
    path = saved(FORMS[form])
    assert holds_peaks(path)
    assert read_peaks(path) == PEAKS


@pytest.mark.parametrize(
    ("text", "summit"),
    [
        ("1\t100\t300\n", 200),
        ("1\t100\t300\tbroad\t5\t.\t1.5\t2\t3\n", 200),
        ("1\t100\t300\tblocks\t0\t+\t100\t300\t0\t2\t10,10,\t0,190,\n", 200),
        ("1\t100\t300\tgapped\t0\t.\t0\t0\t0\t1\t200\t0\t1.5\t2\t3\n", 200),
        ("1\t100\t300\tstate\t0\t+\t100\t300\t255,0,0\t7\n", 200),
        ("chr\tstart\tend\tlength\tabs_summit\tpileup\n1\t101\t300\t200\t121\t9\n", 120),
    ],
    ids=["bed3", "broadPeak", "bed12", "gappedPeak", "bed9+1", "macs"],
)
def test_the_summit_or_the_centre(saved, text, summit):
    assert read_peaks(saved(text)) == [("1", 100, 300, "+", summit)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("track name=x\n", "no peaks"),
        ("chr1\t1O0\t200\nchr1\t5\t9\n", "line 1: the start .* '1O0'"),
        (NARROW + "chr1\t-5\t200\n", "line 3: the start"),
        (NARROW + "chr1\t1.23E+08\t1.23E+08\n", "line 3: the start"),
        (NARROW + "chr1\t300\t200\n", "before the start"),
        (NARROW + "chr1\t30", "line 3: a peak is"),
        (NARROW.replace("\t20\n", "\t100020\n"), "column 10"),
        (NARROW.encode("utf-16"), "UTF-16"),
        ("x" * 100_000, "longer than"),
    ],
    ids=range(9),
)
def test_errors_name_the_file_and_the_cause(saved, text, cause):
    with pytest.raises(ValueError, match=f"input.txt: .*{cause}"):
        read_peaks(saved(text))


@pytest.mark.parametrize("text", [">a 10 20\nACGT\n", "@a\t10\t20\nA\n+\nI\n", "ACGT\n", "0 1 1\n"])
def test_sequences_are_not_peaks(saved, text):
    assert not holds_peaks(saved(text))


@given(st.integers(0, len(NARROW)), st.integers(0, 9), st.text('\t\n ,;"-.e+019c#²', max_size=6))
def test_any_damage_gives_peaks_or_a_plain_error(saved, at, span, text):
    path = saved(NARROW[:at] + text + NARROW[at + span :])
    holds_peaks(path)
    try:
        peaks = read_peaks(path)
    except ValueError as error:
        peaks, message = [], str(error)
    assert peaks or message.startswith(str(path))
    assert all(0 <= peak.start <= peak.summit <= peak.end for peak in peaks)
