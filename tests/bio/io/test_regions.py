import shutil
import subprocess

import numpy as np
import pytest
from Bio.Seq import reverse_complement

from ggs.bio.io.regions import regions_of
from ggs.bio.sequences import read_sequences


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("c:1000-1010", ("c", 1000, 1010, "+")),
        ("c:1001-1010", ("c", 1000, 1010, "+")),
        ("c:1,001-1,010", ("c", 1000, 1010, "+")),
        ("c:1001-1010/rc", ("c", 1000, 1010, "-")),
        ("c:1001-1010(-)", ("c", 1000, 1010, "-")),
        ("c:1000-1010(+) peak", ("c", 1000, 1010, "+")),
        ("c:1000-1010()", ("c", 1000, 1010, "+")),
        ("peak:7::c:1000-1010(-)", ("c", 1000, 1010, "-")),
        ("NC_17.1:c1010-1001 Homo sapiens", ("NC_17.1", 1000, 1010, "-")),
        ("hg38_x range=c:1001-1010 5'pad=0 strand=-", ("c", 1000, 1010, "-")),
        ("HLA-A*01:01:0-10", ("HLA-A*01:01", 0, 10, "+")),
        ("c:1001-1011/rc", ("c", 1000, 1010, "-")),
        ("c:1,001-1,011", ("c", 1000, 1010, "+")),
        ("c:1000-5000", None),
        ("c:1000-1005", None),
        ("c:1010-1001", None),
        ("c:0-9", None),
        ("strain,v2", None),
    ],
)
def test_one_header(header, expected):
    assert regions_of([header], [10]) == [expected]


@pytest.mark.parametrize(
    ("headers", "starts"),
    [
        (["c:11-20", "c:91-101", "d:41-70"], [10, 90, 40]),
        (["c:10-20", "c:90-100", "d:40-70"], [10, 90, None]),
        (["c:11-90", "c:91-100"], [None, 90]),
        (["c:10-20", "c:91-100"], [10, 90]),
    ],
    ids=["samtools overruns", "bedtools", "a trimmed record", "both tools"],
)
def test_the_other_records_settle_how_a_range_counts(headers, starts):
    assert [one and one.start for one in regions_of(headers, [10] * len(headers))] == starts


def test_a_range_that_could_count_either_way_is_not_placed():
    with pytest.warns(UserWarning, match="c:91-100 if bedtools made it, or c:90-99 if samtools"):
        assert regions_of(["c:10-20", "c:31-40", "c:90-100"], [10] * 3)[2] is None
    with pytest.warns(UserWarning, match="overrun"):
        assert regions_of(["c:90-190"], [100], like_samtools=True) == [None]


@pytest.mark.parametrize(
    "command",
    [
        "samtools faidx g.fa c:11-110 c:201-301 c:151-900",
        "samtools faidx -i g.fa c:201-301",
        "samtools faidx -i --mark-strand sign g.fa c:11-110 c:201-301 c:151-900",
        "bedtools getfasta -fi g.fa -bed in.bed",
        "bedtools getfasta -fi g.fa -bed in.bed -s -name",
    ],
)
def test_what_the_tools_write_is_placed_on_its_own_letters(command, tmp_path):
    if not shutil.which(command.split()[0]):
        pytest.skip("the tool is not installed")
    genome = "".join(np.random.default_rng(0).choice(list("ACGT"), 300))
    (tmp_path / "g.fa").write_text(f">c\n{genome}\n")
    (tmp_path / "in.bed").write_text("c\t0\t100\ta\t0\t+\nc\t200\t300\tb\t0\t-\n")
    done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True, check=True)
    found = read_sequences(done.stdout)
    for index in range(len(found)):
        name, start, end, strand = found.locate(index, 5, 25)
        letters = genome[start:end] if strand == "+" else reverse_complement(genome[start:end])
        assert (name, letters) == ("c", found.text(index)[5:25])
