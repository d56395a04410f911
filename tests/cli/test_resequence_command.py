import gzip
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from spectra import simulate_reads, write_fastq

from ggs import datasets
from ggs.cli import main

GENES = datasets.brca1()


def ggs(line):
    return CliRunner().invoke(main, line.split())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ref.fa.gz").write_bytes(gzip.compress(f">human\n{GENES['human']}\n".encode()))
    Path("target.fa").write_text(f">chimp\n{GENES['chimpanzee']}\n")
    assert ggs("spectrum target.fa -k 10 -o kmers.tsv").exit_code == 0


def test_from_a_spectrum_to_all_three_files():
    done = ggs("resequence ref.fa.gz kmers.tsv -o out.fa --vcf out.vcf --confidence c.bg --seed 1")
    assert done.stderr == "2,838 bases, of which 0 uncertain; 26 differences from the reference\n"
    assert "".join(Path("out.fa").read_text().split("\n")[1:]) == GENES["chimpanzee"]
    assert Path("c.bg").read_text() == "human\t0\t2838\t1\n"
    assert "\nhuman\t386\t.\tA\tG\t30\tPASS\tPP=1\n" in Path("out.vcf").read_text()


def test_from_files_of_reads_to_a_sequence_for_each_record():
    human, chimp = GENES["human"], GENES["chimpanzee"]
    Path("two.fa").write_text(f">a\n{human[:2000]}\n>b\n{human[2000:]}\n")
    reads = simulate_reads(np.random.default_rng(0), chimp[:2000], 30, circular=True)
    write_fastq(Path("1.fq"), reads[:200])
    write_fastq(Path("2.fq"), reads[200:])
    Path("2.fq.gz").write_bytes(gzip.compress(Path("2.fq").read_bytes()))
    done = ggs("resequence two.fa 1.fq 2.fq.gz -k 25 --vcf out.vcf")
    letters = ["".join(record.split("\n")[1:]) for record in done.stdout.split(">")[1:]]
    assert letters == [chimp[:2000], "N" * 838]
    assert done.stderr.startswith("a: 2,000 bases in a circle")
    assert Path("out.vcf").read_text().count("\tNoCoverage\t") == 1
    assert ggs("spectrum 1.fq 2.fq.gz -k 25 -o reads.tsv").exit_code == 0
    assert ggs("resequence two.fa reads.tsv").stdout == done.stdout


def test_output_goes_to_stdout_by_default():
    assert ggs("spectrum target.fa -k 10").stdout == Path("kmers.tsv").read_text()
    Path("both.tsv").write_text(ggs("spectrum target.fa -k 10 --canonical").stdout)
    printed = ggs("resequence ref.fa.gz both.tsv").stdout
    assert "".join(printed.split("\n")[1:]) == GENES["chimpanzee"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("resequence ref.fa.gz target.fa -o out.fa --vcf out.vcf", "run `ggs spectrum` first"),
        ("resequence ref.fa.gz missing.tsv -o out.fa", "missing.tsv: No such file"),
        ("resequence kmers.tsv ref.fa.gz -o out.fa", "kmers.tsv: "),
        ("resequence target.fa kmers.tsv -o target.fa", "cannot also be an output"),
        ("resequence ref.fa.gz kmers.tsv --vcf -", "Only one output"),
        ("resequence ref.fa.gz kmers.tsv -k 11", "holds 10-mers"),
        ("resequence - -", "Only one of"),
        ("spectrum target.fa -k 10 -o target.fa", "cannot also be an output"),
        ("spectrum target.fa -k 40 -o out.tsv", "2<=x<=32"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = ggs(line)
    assert done.exit_code != 0
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_recovers_the_chimpanzee():
    assert "identical to the known chimpanzee" in ggs("demo resequence").stdout
