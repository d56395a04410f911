"""From peaks and a genome to sequences and sites."""

import gzip
import os
import tracemalloc

import numpy as np
import pysam
import pytest
from click.testing import CliRunner
from known_motifs import random_dna, reverse_complement
from motif_inputs import fasta_text, two_bit

import ggs
from ggs.bio.io import formats, genomes
from ggs.bio.motifs.peaks import resolve_peaks
from ggs.cli import main

WORD = "TGACCGTAAC"
SUMMITS = range(500, 20_000, 500)
_letters = list(random_dna(np.random.default_rng(0), 1, 20_300)[0])
for _at in SUMMITS:
    _letters[_at + _at % 7 : _at + _at % 7 + 10] = WORD
GENOME = {"chr1": "".join(_letters), "chr2": "ACGTTGCAgattacaNNNNCCATGGA" * 20}
NARROW = "".join(f"chr1\t{at - 40}\t{at + 260}\tp\t9\t.\t1\t1\t1\t40\n" for at in SUMMITS)


def write_genome(folder, form="plain"):
    path, text = folder / "genome", fasta_text(GENOME)
    if form == "2bit":
        path.write_bytes(two_bit(GENOME))
    elif form == "gzip":
        path.write_bytes(gzip.compress(text.encode()))
    elif form == "ragged":
        path.write_bytes(text.replace("GGA", "GG\nA").replace("\n", " \r\n").encode())
    elif form.startswith("bgzip"):
        with pysam.BGZFile(str(path), "wb") as file:
            file.write(text.encode())
    else:
        path.write_text(fasta_text(GENOME, 50) if form == "stale index" else text)
    if "index" in form:
        pysam.faidx(str(path))
    if form == "stale index":
        path.write_text(text)
        os.utime(path, (0, 0))
    return path


def cut(folder, peaks, size=100, form="plain", mask=False):
    (folder / "peaks.bed").write_text(peaks)
    genome = write_genome(folder, form)
    before = set(folder.iterdir())
    (read,) = resolve_peaks([folder / "peaks.bed"], genome, size, None, mask, 10**6)
    assert set(folder.iterdir()) == before  # so the folder may be read-only
    return {name: read.text(index) for index, name in enumerate(read.names)}


@pytest.mark.parametrize("mask", [False, True])
@pytest.mark.parametrize(
    "form", ["plain", "index", "stale index", "gzip", "bgzip", "bgzip index", "ragged", "2bit"]
)
def test_every_form_of_genome_gives_the_same_letters(tmp_path, monkeypatch, form, mask):
    monkeypatch.setattr(formats, "_BLOCK", 97)
    if form in ("index", "bgzip index", "2bit"):
        monkeypatch.delattr(genomes, "_read_through")
    peaks = "chr2 0 20\nchr1 1000 1100 . 0 -\nchr1 1020 1120\nchr1 20280 20310\nchr2 0 20\n"
    one, two = GENOME["chr1"], GENOME["chr2"]
    assert cut(tmp_path, peaks, 100, form, mask) == {
        "chr2:0-60": two[:60].replace("gattaca", "NNNNNNN" if mask else "GATTACA"),
        "chr1:1000-1100(-)": reverse_complement(one[1000:1100]),
        "chr1:1020-1120": one[1020:1120],
        "chr1:20245-20300": one[20245:],
    }


@pytest.mark.parametrize(
    ("size", "start", "end"), [(100, 450, 550), (7, 497, 504), (None, 460, 760)]
)
def test_size(tmp_path, size, start, end):
    assert cut(tmp_path, NARROW, size)[f"chr1:{start}-{end}"] == GENOME["chr1"][start:end]


@pytest.mark.parametrize(
    ("peaks", "cause"),
    [
        (NARROW.replace("chr", ""), "differently: '1' in the peaks is 'chr1' in the genome"),
        (NARROW + "chr2 600 700\n", "wrong assembly .* chr2 has 520 bases"),
        (NARROW.replace("chr1", "NC_000001.11"), "39 of the 39 .* no such chromosome"),
        ("chr2 500 9000\n", "wrong assembly"),
        ("chr2 15 19\n", "all N"),
        ("chr2 15 15\n", "all empty"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("form", ["plain", "index", "2bit"])
def test_peaks_of_another_genome(tmp_path, peaks, cause, form):
    with pytest.raises(ValueError, match=cause):
        cut(tmp_path, peaks, None, form)


def test_a_few_peaks_on_unplaced_contigs_are_left_out(tmp_path):
    with pytest.warns(UserWarning, match="1 of the 40 peaks .* chrUn_x"):
        assert len(cut(tmp_path, NARROW + "chrUn_x 5 90\n")) == 39
    with pytest.warns(UserWarning, match="1 peaks .* no bases"):
        assert len(cut(tmp_path, NARROW + "chr2 510 900\n")) == 39


@pytest.mark.parametrize("form", ["gzip", "bgzip index", "2bit"])
@pytest.mark.parametrize("kept", [10, 40, 3000])
def test_a_truncated_genome(tmp_path, form, kept):
    genome = write_genome(tmp_path, form)
    genome.write_bytes(genome.read_bytes()[:kept])
    os.utime(genome, (0, 0))
    (tmp_path / "peaks.bed").write_text(NARROW)
    with pytest.raises(ValueError, match=r"genome: .*damaged"):
        ggs.find_motifs(tmp_path / "peaks.bed", genome=genome)


def test_a_genome_is_not_held_in_memory(tmp_path):
    (tmp_path / "big.fa").write_text(">chr1\n" + "ACGTTGCAGA" * 4_000_000)
    (tmp_path / "peaks.bed").write_text("chr1 39000000 39000100\n")
    tracemalloc.start()
    (read,) = resolve_peaks([tmp_path / "peaks.bed"], tmp_path / "big.fa", 10, None, False, 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (read.text(0), peak < 15e6) == ("GCAGAACGTT", True)


def test_arguments_that_do_not_go_together(tmp_path):
    genome, peaks = write_genome(tmp_path), tmp_path / "peaks.bed"
    peaks.write_text(NARROW)
    for source, options, cause in [
        (peaks, {}, "name its genome"),
        (genome, {"control": peaks}, "peaks.bed is a BED"),
        (genome, {"genome": genome}, "sequences already"),
        (genome, {"size": 50}, "size= is for a peak file"),
        (peaks, {"genome": peaks}, "peaks.bed: "),
        (peaks, {"genome": genome, "alphabet": "protein"}, "DNA or RNA"),
        (peaks, {"genome": genome, "size": 10**7}, "limit"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ggs.find_motifs(source, **options)


@pytest.mark.parametrize("control", [None, "peaks", "sequences"])
def test_the_command_gives_each_site_once_in_the_genome(tmp_path, control):
    overlapping = "".join(f"chr1\t{at - 70}\t{at + 30}\n" for at in SUMMITS[:5])
    (tmp_path / "peaks.bed").write_text(NARROW + overlapping)
    between = {at: GENOME["chr1"][at + 200 : at + 300] for at in SUMMITS}
    others = "".join(f"chr1\t{at + 200}\t{at + 300}\n" for at in between)
    (tmp_path / "control").write_text(others if control == "peaks" else fasta_text(between))
    words = ["motifs", tmp_path / "peaks.bed", "--genome", write_genome(tmp_path), "-n", 1]
    words += ["-o", tmp_path / "out", "--seed", 0, "-w", 10, "--mask-lowercase"]
    words += ["--control", tmp_path / "control"] if control else []
    assert CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False).exit_code == 0
    rows = [line.split() for line in (tmp_path / "out/sites.bed").read_text().splitlines()]
    assert [row[:2] for row in rows] == [["chr1", str(at + at % 7)] for at in SUMMITS]
    assert "100 bases about the summit" in (tmp_path / "out/report.html").read_text()
