import gzip
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import ggs
from ggs.cli import main

FASTA = (
    f">one first\n{'AT' * 100}{'N' * 50}{'GC' * 100}\n"
    f"><script>5%d\n{'ACGT' * 30}\n>empty\n>one again\n{'G' * 70}\n"
)


def segment(tmp_path, *arguments, text=FASTA, output="out"):
    (tmp_path / "in.fa").write_text(text)
    command = ["segment", str(tmp_path / "in.fa"), "-o", str(tmp_path / output), "--seed", "0"]
    return CliRunner().invoke(main, [*command, *arguments])


def rows(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def test_tracks_hold_the_library_result(tmp_path):
    run = segment(tmp_path)
    assert run.exit_code == 0
    assert "1 record had no letters" in run.stderr
    assert rows(tmp_path / "out/segments.bed") == [
        ["one", "0", "250", "GC=0.000"],
        ["one", "250", "450", "GC=1.000"],
        ["<script>5%d", "0", "120", "GC=0.500"],
        ["one_2", "0", "70", "GC=1.000"],
    ]
    expected = ggs.segment(FASTA, rng=0)["one"]
    probability, gc = np.zeros(450), np.full(450, np.nan)
    for file, values in [("changepoints.bedgraph", probability), ("composition.tsv", gc)]:
        for name, start, end, *_, value in rows(tmp_path / "out" / file):
            if name == "one":
                values[int(start) : int(end)] = float(value)
    np.testing.assert_allclose(probability, expected.probability, atol=1e-3)
    np.testing.assert_allclose(gc, expected.composition[:, 1], atol=1e-4)


@pytest.mark.skipif(not shutil.which("bedtools"), reason="bedtools is not installed")
def test_bedtools_accepts_the_tracks(tmp_path):
    segment(tmp_path, "--by", "letters")
    for file in ("changepoints.bedgraph", "composition.tsv"):
        command = ["bedtools", "intersect", "-u", "-a", "segments.bed", "-b", file]
        found = subprocess.run(command, cwd=tmp_path / "out", capture_output=True, check=True)
        assert (found.stdout, found.stderr) == ((tmp_path / "out/segments.bed").read_bytes(), b"")


@pytest.mark.skipif(not shutil.which("bedtools"), reason="bedtools is not installed")
def test_bedtools_takes_no_record_for_a_heading(tmp_path):
    names = ["track", "Track1", "_track", "browser", "chrom", "#1", "!a", "chromosome"]
    segment(tmp_path, text="".join(f">{name}\n0101\n" for name in names))
    for file in ("segments.bed", "changepoints.bedgraph"):
        found = subprocess.check_output(["bedtools", "merge", "-i", tmp_path / "out" / file])
        assert found.decode().split()[::3] == [*("_" + name for name in names[:-1]), "chromosome"]


def test_the_report_has_plots_and_keeps_names_as_text(tmp_path):
    segment(tmp_path)
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<svg") == 3 * 5
    assert "&lt;script&gt;5%d" in page
    assert "<script" not in page
    assert "not converged" not in page


def test_the_report_lists_the_most_unusual_segments_first(tmp_path):
    body = "AC" * 999 + "CA"
    segment(
        tmp_path, text=f">r\n{'N' * 5000}{body}{'G' * 60}{body}{'N' * 9000}{'A' * 300}C{body}\n"
    )
    table = (tmp_path / "out/report.html").read_text().split("most unusual segments</h3>")[1]
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", table)
    assert cells[:5] == ["1", "9,059", "18,360", "9,301", "GC=0.000"]
    assert cells[6:11] == ["2", "7,000", "7,060", "60", "GC=1.000"]


def test_the_report_on_very_many_segments_is_small_and_has_close_ups(tmp_path):
    segment(
        tmp_path, "--rate", "0.02", "--draws", "4", text=f">r\n{('0' * 30 + '1' * 20) * 4000}\n"
    )
    page = (tmp_path / "out/report.html").read_text()
    assert len(rows(tmp_path / "out/segments.bed")) == 8000
    assert page.count("Around segment") == 4
    assert len(page) < 5e6 / 12


def test_min_length_sets_the_scale(tmp_path):
    text = f">r\n{'A' * 300}{'G' * 20}{'A' * 300}{'G' * 400}\n"
    segment(tmp_path, "--min-length", "350", text=text)
    assert [row[1:3] for row in rows(tmp_path / "out/segments.bed")] == [
        ["0", "620"],
        ["620", "1020"],
    ]
    assert "at least 350 letters" in (tmp_path / "out/report.html").read_text()


def test_only_the_longest_of_many_records_are_plotted(tmp_path):
    text = "".join(f">r{i}\n{'01' * (5 + i)}\n" for i in range(20))
    run = segment(tmp_path, "--draws", "5", text=text)
    page = (tmp_path / "out/report.html").read_text()
    assert [i for i in range(20) if f"<h2>r{i}</h2>" in page] == list(range(8, 20))
    assert "20 records had not converged" in run.stderr


def test_gzip_on_standard_input_without_matplotlib(tmp_path):
    segment(tmp_path)
    script = "import sys; sys.modules['matplotlib'] = None; from ggs.cli import main; main()"
    command = [sys.executable, "-c", script, "segment", "-", "-o", tmp_path / "piped", "--seed=0"]
    subprocess.run(command, input=gzip.compress(FASTA.encode()), check=True)
    for file in ("segments.bed", "changepoints.bedgraph"):
        assert rows(tmp_path / "piped" / file) == rows(tmp_path / "out" / file)


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [(["--rate", "2"], FASTA, "below 1"), (["--by", "gc"], ">t\n0110\n", "--by letters")],
)
def test_a_mistake_gives_one_line_and_no_output(tmp_path, arguments, text, message):
    run = segment(tmp_path, *arguments, text=text)
    assert run.exit_code == 1
    assert [message in line for line in run.stderr.splitlines()] == [True]
    assert not (tmp_path / "out").exists()


def test_the_demo_segments_lambda():
    run = CliRunner().invoke(main, ["demo", "segment"])
    assert "48,502 bases" in run.stdout
    assert run.stdout.count("%") >= 6


@pytest.mark.parametrize("text", [FASTA, f">only\n{'AT' * 100}{'GC' * 100}\n"])
def test_the_library_writes_the_same_files(tmp_path, text):
    segment(tmp_path, "--rate", "0.01", "--alpha", "2", text=text)
    ggs.segment(tmp_path / "in.fa", rate=0.01, alpha=2, rng=0).write(tmp_path / "library")
    ours, theirs = (
        {path.name: path.read_text() for path in (tmp_path / folder).iterdir()}
        for folder in ("library", "out")
    )
    assert ours == theirs
    assert "Segmentation of in.fa" in ours["report.html"]
    assert "alpha 2 and the rate of change given" in ours["report.html"]


def test_an_input_is_never_overwritten(tmp_path):
    path = tmp_path / "composition.tsv"
    path.write_text(text := ">a\n" + "ACGT" * 50)
    command = [sys.executable, "-m", "ggs", "segment", path, "-o", tmp_path]
    assert subprocess.run(command, capture_output=True).returncode != 0
    assert path.read_text() == text
