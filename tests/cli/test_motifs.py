"""``ggs motifs`` and the files that it writes."""

import csv
import gzip
import html
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from Bio import motifs as biopython_motifs
from click.testing import CliRunner
from known_motifs import plant, random_dna, reverse_complement
from motif_inputs import jaspar_text

import ggs
from ggs.bio.motifs import report
from ggs.cli import main

WORD = "TGACCGTAAC"
RNG = np.random.default_rng(0)
SEQUENCES = plant(RNG, random_dna(RNG, 20, 60), WORD)[0]
NAMES = [f"peak{index}" for index in range(20)]


def fasta(names=NAMES, sequences=SEQUENCES):
    return "".join(f">{name}\n{text}\n" for name, text in zip(names, sequences, strict=True))


@pytest.fixture
def run(tmp_path):
    """Run the command on a file's contents. The output folder is ``result.folder``."""

    def call(contents, *arguments):
        path, folder = tmp_path / "peaks.fa", tmp_path / "out"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        words = ["motifs", str(path), "-o", str(folder), "--seed", "0", "-w", "10", *arguments]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        result.folder = folder
        if result.exit_code == 0:
            result.bed = [
                row.split("\t") for row in (folder / "sites.bed").read_text().splitlines()
            ]
        return result

    return call


@pytest.mark.parametrize("alphabet", ["dna", "rna"])
def test_biopython_reads_the_meme_file(tmp_path, alphabet):
    motifs = ggs.find_motifs(SEQUENCES, alphabet=alphabet, n_motifs=2, max_evalue=None, rng=0)
    motifs.write(tmp_path)
    with (tmp_path / "motifs.meme").open() as file:
        read = biopython_motifs.parse(file, "minimal")
    assert len(read) == 2
    for ours, theirs in zip(motifs, read, strict=True):
        assert theirs.num_occurrences == len(ours.sites)
        assert theirs.evalue == pytest.approx(ours.evalue, rel=0.06, abs=0)
        counts = np.array([theirs.counts[letter] for letter in ours.alphabet.letters]).T
        assert counts == pytest.approx(ours.pwm * len(ours.sites), abs=0.51)


def test_memelite_reads_the_meme_file(tmp_path):
    read_meme = pytest.importorskip("memelite.io").read_meme
    motifs = ggs.find_motifs(SEQUENCES, max_evalue=None, rng=0)
    motifs.write(tmp_path)
    for ours, theirs in zip(motifs, read_meme(tmp_path / "motifs.meme").values(), strict=True):
        assert pytest.approx(ours.pwm, abs=1e-6) == theirs.T


def test_the_command_gives_what_the_library_does(run):
    result = run(fasta())
    (motif,) = ggs.find_motifs(dict(zip(NAMES, SEQUENCES, strict=True)), width=10, rng=0)
    assert motif.consensus in result.stdout
    assert result.bed == [
        [
            s.name,
            str(s.start),
            str(s.end),
            f"1-{motif.consensus}",
            str(round(1000 * s.probability)),
            s.strand,
        ]
        for s in motif.sites
    ]
    assert "<svg" in motif._repr_html_()


FORMS = {
    "windows": lambda: "\ufeff" + fasta().replace("\n", "\r\n\r\n").rstrip(),
    "cr": lambda: fasta().replace("\n", "\r"),
    "gzip": lambda: gzip.compress(fasta().encode()),
    "comments": lambda: "; peaks\n" + fasta([f"{name} café" for name in NAMES]),
    "numbered": lambda: fasta(sequences=[f"1 {s[:30].lower()}\n31 {s[30:]}" for s in SEQUENCES]),
    "fastq": lambda: "".join(f"@peak{i}\n{s}\n+\n{'I' * 60}\n" for i, s in enumerate(SEQUENCES)),
    "bare": lambda: "\n".join(SEQUENCES),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_they_are_saved_give_the_same_sites(run, form):
    skip = form == "bare"
    assert [row[skip:] for row in run(FORMS[form]()).bed] == [
        row[skip:] for row in run(fasta()).bed
    ]


def test_standard_input(tmp_path):
    words = [sys.executable, "-m", "ggs", "motifs", "-", "-o", tmp_path]
    result = subprocess.run(words, input=fasta(), text=True, capture_output=True, check=True)
    assert WORD in result.stdout or reverse_complement(WORD) in result.stdout


def test_repeated_and_missing_names_are_told_apart(run):
    assert len({row[0] for row in run(fasta(["same"] * 10 + [""] * 10)).bed}) == 20


def test_sites_are_in_genome_coordinates(run):
    genome = "".join(SEQUENCES)
    names = [f"chr1:{60 * i}-{60 * i + 60}" + ("(-)" if i % 2 else "") for i in range(20)]
    given = [reverse_complement(text) if i % 2 else text for i, text in enumerate(SEQUENCES)]
    rows = run(fasta(names, given)).bed
    assert len(rows) == 20
    for name, start, end, motif, _, strand in rows:
        text = genome[int(start) : int(end)]
        assert (name, text if strand == "+" else reverse_complement(text)) == ("chr1", motif[2:])


def test_headers_stay_text_and_the_report_stands_alone(run):
    result = run(fasta([f"<script>alert({i})</script>\tx" for i in range(20)]))
    assert {len(row) for row in result.bed} == {6}
    page = (result.folder / "report.html").read_text()
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page)
    assert "script" not in tags
    assert "&lt;script&gt;alert(3)" in page
    assert not re.search(r'src=|href="[^#]', page)
    for part in ["Logo of", "Centre of the site", "Shuffled controls"]:
        assert part in page


def test_no_motif_is_no_error(run):
    result = run(fasta(sequences=[*random_dna(np.random.default_rng(1), 19), "ACG"]))
    assert (result.exit_code, result.stdout, result.bed) == (0, "No significant motif\n", [])
    assert "Skipped 1 of 20" in result.stderr
    assert "No significant motif" in (result.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (gzip.compress(fasta().encode())[:-30], "truncated|cut short|ended"),
        (b"", "empty"),
        (bytes(range(256)), "binary"),
        (b"chr1\t100\t200\nchr1\t300\t400\n", "BED"),
        (b">a\nACGT\n>b\nACG\n", "too few"),
    ],
    ids=["truncated", "empty", "binary", "bed", "short"],
)
def test_a_bad_file_is_named_and_nothing_is_written(run, contents, cause):
    result = run(contents)
    assert result.exit_code == 1
    assert re.fullmatch(f"Error: .*peaks.fa.*({cause}).*\n", result.stderr)
    assert not result.folder.exists()


@pytest.mark.parametrize("part", ["page", "logo"])
def test_a_failure_leaves_earlier_outputs_as_they_were(run, monkeypatch, part):
    folder = run(fasta()).folder
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    monkeypatch.setattr(report, part, lambda *_: "\ud800")  # which cannot be written
    assert run(fasta(), "--one-strand").exit_code == 1
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def table(folder):
    with (folder / "motifs.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_the_table_the_names_and_the_logos(run, tmp_path):
    rng = np.random.default_rng(0)
    words = dict(enumerate(random_dna(rng, 60, 10))) | {
        "=<b>x</b>": "GG" + reverse_complement(WORD)
    }
    (tmp_path / "known.jaspar").write_text(jaspar_text(words))
    folder = run(fasta(), "--database", str(tmp_path / "known.jaspar")).folder
    (row,) = table(folder)
    assert (row["name"], row["sites"], row["share"]) == ("'=<b>x</b>", "20", "1")
    assert float(row["background_share"]) < 0.01 < 100 < float(row["fold_enrichment"])
    assert float(row["match_evalue"]) < 0.01
    assert (
        ElementTree.parse(folder / row["logo"]).getroot().tag == "{http://www.w3.org/2000/svg}svg"
    )
    page = (folder / "report.html").read_text()
    assert page.index("=&lt;b&gt;x&lt;/b&gt;") < page.index("</table>") < page.index("Best matches")
    assert "<b>x</b>" not in page
    assert "known.jaspar (61 motifs)" in page
    assert ggs.read_motifs(folder / "motifs.meme")[0].name == "=<b>x</b>"


def test_the_report_names_the_control_and_the_command(run, tmp_path):
    (tmp_path / "other peaks.fa").write_text(fasta(sequences=random_dna(RNG, 20, 60)))
    folder = run(fasta(), "--control", str(tmp_path / "other peaks.fa")).folder
    page = html.unescape((folder / "report.html").read_text())
    assert "other peaks.fa: 20 DNA sequences" in page
    assert re.search(r"ggs motifs \S+ -o \S+ --seed 0 -w 10 --control '\S+other peaks.fa'", page)
    assert re.search(r"Version</th><td>ggs \S", page)


@pytest.mark.parametrize("most", [1, 2])
def test_the_report_says_when_motifs_are_left(run, most):
    rng = np.random.default_rng(0)
    halves = [plant(rng, random_dna(rng, 20, 40), word)[0] for word in (WORD, "GGATTCCTAG")]
    result = run(fasta(sequences=map(str.__add__, *halves)), "-n", str(most))
    assert ("motifs left" in (result.folder / "report.html").read_text()) == (most == 1)
    assert ("raise -n" in result.stderr) == (most == 1)


def test_the_seed_in_the_report_repeats_an_unseeded_run(tmp_path):
    first = ggs.find_motifs(SEQUENCES, n_motifs=1)
    first.write(tmp_path)
    seed = re.search(r"Seed</th><td>(\d+)<", (tmp_path / "report.html").read_text())[1]
    assert ggs.find_motifs(SEQUENCES, n_motifs=1, rng=int(seed))[0].sites == first[0].sites


def test_the_report_names_the_call():
    motifs = ggs.find_motifs(SEQUENCES, width=(9, 11), n_motifs=1, rng=5)
    assert motifs.provenance.command == "ggs.find_motifs(..., n_motifs=1, width=(9, 11), rng=5)"


def test_logos_of_an_earlier_run_go_and_other_files_stay(run):
    folder = run(fasta(), "--max-evalue", "inf").folder
    assert len(list((folder / "logos").iterdir())) == len(table(folder)) > 1
    (folder / "logos/motif-1-edited.svg").write_text("mine")
    run(fasta())
    assert {path.name for path in (folder / "logos").iterdir()} == {
        "motif-1.svg",
        "motif-1-edited.svg",
    }


def test_a_bad_width(run):
    assert "not like 8 or 6-30" in run(fasta(), "-w", "6..9").stderr


def test_the_demo_finds_the_ribosome_binding_site():
    assert "binding site, AGGAGG" in CliRunner().invoke(main, ["demo", "motifs"]).stdout


@pytest.mark.parametrize("role", ["sequences", "control"])
def test_an_input_is_not_overwritten(tmp_path, role):
    other, kept = tmp_path / "other.fa", tmp_path / "sites.bed"
    for path in (other, kept):
        path.write_text(fasta())
    inputs = [kept] if role == "sequences" else [other, "--control", kept]
    result = CliRunner().invoke(main, ["motifs", *map(str, inputs), "-o", str(tmp_path)])
    assert result.exit_code == 1
    assert "is an input" in result.stderr
    assert kept.read_text() == fasta()


def test_what_is_passed_over_is_named(run):
    rng = np.random.default_rng(1)
    runs = plant(rng, random_dna(rng, 20, 40), "A" * 14)[0]
    result = run(fasta(sequences=[a + b for a, b in zip(SEQUENCES, runs, strict=True)]), "-n", "1")
    assert re.search("Passed over.*(A{8}|T{8})", result.stderr)
    assert "Passed over" in (result.folder / "report.html").read_text()
