"""From peaks to names, and scanning, beside bedtools, STREME, Tomtom and FIMO on PATH.

With GGS_BENCH_SLOW=1 the genome has 3 Gb and the peers run on it too, which takes minutes.
"""

import os
import shutil
import subprocess
import sys

import pytest
from known_motifs import FACTORS, peaks
from motif_inputs import fasta_text, meme_text
from test_motifs import PEAK

import ggs
from ggs.bio.sequences import read_sequences

pytest.importorskip("pyjaspar")

SLOW = bool(os.environ.get("GGS_BENCH_SLOW"))
# The beginnings of the names in each factor's family, as JASPAR groups them.
FAMILIES = {
    "CEBPA": ("CEBP",),
    "ELK1": ("ELK", "ETV", "ETS", "ERG", "FLI", "GABP"),
    "FOXA1": ("FOX",),
    "JUN": ("JUN", "FOS"),
    "KLF1": ("KLF", "SP"),
    "MAFK": ("MAF", "NRL"),
    "MYC": ("MYC", "MAX", "MXI", "MNT"),
    "POU5F1": ("POU",),
    "SOX2": ("SOX",),
    "SP1": ("KLF", "SP"),
    "TP73": ("TP",),
    "USF1": ("USF", "TFE", "MITF"),
}


def command(*words):
    """Run ``ggs`` and return its peak memory in MB."""
    words = [sys.executable, "-Sc", PEAK, sys.executable, "-m", "ggs", *words]
    done = subprocess.run(words, check=True, capture_output=True)
    return int(done.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6


def shell(script, folder):
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True)


def write_jaspar(path, count=None):
    """The first motifs of JASPAR that are wide enough to have sites, or all."""
    known = [one for one in ggs.read_motifs("jaspar") if count is None or one.width > 6][:count]
    path.write_text(meme_text({f"{one.id} {one.name}": one.pwm for one in known}))
    return path


@pytest.fixture(scope="module")
def fly(data):
    return read_sequences(data / "segmentation/dmel_chr2R.fa.gz").text(0)


@pytest.fixture(scope="module")
def folder(data, fly, tmp_path_factory):
    """FOXA1's peaks, spread through a genome of copies of a fly's chromosome arm."""
    folder, sequences = tmp_path_factory.mktemp("peaks"), peaks(data, "FOXA1")
    contigs = 144 if SLOW else 5
    with (folder / "genome.fa").open("w") as genome, (folder / "p.narrowPeak").open("w") as bed:
        for number in range(contigs):
            own, parts = sequences[number::contigs], []
            step = len(fly) // len(own)
            for index, text in enumerate(own):
                parts.append(fly[index * step : (index + 1) * step - len(text)] + text)
                summit = (index + 1) * step - (len(text) + 1) // 2
                bed.write(f"c{number}\t{summit - 90}\t{summit + 200}\tp\t0\t.\t1\t1\t1\t90\n")
            genome.write(fasta_text({f"c{number}": "".join(parts) + fly[:1000]}))
    yield folder
    (folder / "genome.fa").unlink()


@pytest.mark.parametrize("indexed", [False, True])
def test_peaks_to_names(folder, measure, timed, report, indexed):
    import pysam

    if indexed:
        pysam.faidx(str(folder / "genome.fa"))
    words = ["motifs", folder / "p.narrowPeak", "--genome", folder / "genome.fa", "--seed", "0"]
    megabytes, ours = measure(lambda: command(*words, "--database", "jaspar", "-o", folder / "out"))
    theirs = None
    if SLOW and indexed and all(map(shutil.which, ["bedtools", "streme", "tomtom"])):
        write_jaspar(folder / "jaspar.meme")
        script = """
            awk -v OFS='\\t' '{print $1, $2 + $10 - 50, $2 + $10 + 50}' p.narrowPeak > p.bed
            bedtools getfasta -fi genome.fa -bed p.bed > p.fa
            streme --p p.fa --dna --nmotifs 3 --text > streme.txt
            tomtom -text streme.txt jaspar.meme > tomtom.tsv
        """
        theirs = timed(lambda: shell(script, folder))[1]
    what = f"20,000 peaks to a named report, {3 if SLOW else 0.1} Gb" + ", indexed" * indexed
    report(what, ours, "s", "bedtools, STREME, Tomtom" if theirs else "", theirs, True)
    report(what, megabytes, "MB")


@pytest.mark.parametrize(
    ("count", "letters", "records"),
    [
        (1, 200_000, 1),
        (1, 2 * 10**7, 1),
        (3, 2 * 10**7, 1),
        (100, 10**6, 1),
        (3, 2 * 10**7, 200_000),
    ],
)
def test_scan(fly, tmp_path, measure, timed, report, count, letters, records):
    motifs, path = write_jaspar(tmp_path / "m.meme", count), tmp_path / "s.fa"
    step = letters // records
    path.write_text(fasta_text({f"r{at}": fly[at : at + step] for at in range(0, letters, step)}))
    _, ours = measure(lambda: command("scan", motifs, path, "-o", tmp_path / "s.bed"), rounds=3)
    _, call = timed(lambda: ggs.read_motifs(motifs).scan(path))
    what, theirs = f"{count} motifs in {records:,} x {step:,} bases", None
    if shutil.which("fimo"):
        _, theirs = timed(lambda: shell("fimo --text --bfile --motif-- m.meme s.fa > f", tmp_path))
        rows = [line.split("\t") for line in (tmp_path / "f").read_text().splitlines()[1:]]
        bed = [line.split("\t") for line in (tmp_path / "s.bed").read_text().splitlines()]
        differ = {(r[0], r[2], *r[4:6]) for r in rows} ^ {(r[3], r[0], r[2], r[5]) for r in bed}
        report(f"Sites that differ from FIMO's, {what}", len(differ), f"of {len(rows):,}")
    report(f"ggs scan, {what}", ours, "s", "FIMO" if theirs else "", theirs, True)
    report(f"Library scan, {what}", call, "s", "FIMO" if theirs else "", theirs, True)


def test_scan_memory(folder, measure, report):
    words = "scan", write_jaspar(folder / "one.meme", 1), folder / "genome.fa"
    megabytes, ours = measure(lambda: command(*words, "-o", folder / "s.bed"))
    what = f"ggs scan, one motif in {3 if SLOW else 0.1} Gb"
    report(what, ours, "s")
    report(what, megabytes, "MB")


def test_names(data, tmp_path, report):
    database = write_jaspar(tmp_path / "jaspar.meme")
    known, named, agreed = ggs.read_motifs(database), 0, []
    factors = [name for name in FACTORS if name != "PUM2"]  # which binds RNA
    for name in factors:
        motifs = ggs.find_motifs(peaks(data, name), database=known, rng=0)
        best = motifs[0].matches[0]
        partners = best.name.upper().split("::")
        named += any(one.startswith(FAMILIES.get(name, name)) for one in partners)
        print(name, best.name)
        if shutil.which("tomtom"):
            motifs.write(tmp_path)
            shell("tomtom -text -mi 1 motifs.meme jaspar.meme > t", tmp_path)
            row = (tmp_path / "t").read_text().splitlines()[1].split("\t")
            agreed.append((row[1], float(row[4])) == (best.id, pytest.approx(best.evalue, 0.01, 0)))
    report("First motif named for the factor's family", named, f"of {len(factors)}")
    report("Best match and its E-value are Tomtom's", sum(agreed), f"of {len(agreed)}")
