"""Every example in the README and the docs runs, in order, in an empty folder."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from known_motifs import random_dna
from matplotlib import pyplot

import ggs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Setting up the checkout is the Makefile's job, and CI's to check.
SETUP = re.compile(r"^(make|pip|git|cd) ", re.MULTILINE)


def examples(page):
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(kind, code) for kind, code in blocks if kind == "python" or not SETUP.search(code)]


def write_inputs(folder):
    """The user's files that the commands in the docs name."""
    pair = ggs.datasets.brca1()
    files = {
        "peaks.fa": ggs.datasets.gene_starts(),
        "reference.fa": {"human": pair["human"]},
        "target.fa": {"chimpanzee": pair["chimpanzee"]},
    }
    for name, records in files.items():
        (folder / name).write_text("".join(f">{key}\n{text}\n" for key, text in records.items()))
    shutil.copy(ggs.datasets.phage_lambda(), folder / "genome.fa.gz")
    write_peaks(folder)
    write_reads(folder, pair["chimpanzee"])


def write_reads(folder, text):
    reads = [text[max(at, 0) : at + 150] for at in range(-100, len(text) - 50, 5)]
    with gzip.open(folder / "reads.fq.gz", "wt") as file:
        file.writelines(f"@read\n{read}\n+\n{'I' * len(read)}\n" for read in reads)


def write_peaks(folder):
    """A small genome with an AP-1 site at the summit of each peak."""
    flanks = random_dna(np.random.default_rng(0), 61, 291)
    (folder / "hg38.fa").write_text(">chr1\n" + "ATGACTCAT".join(flanks) + "\n")
    lines = [f"chr1\t{at - 90}\t{at + 60}\tp\t0\t.\t1\t1\t1\t85\n" for at in range(300, 18001, 300)]
    (folder / "peaks.narrowPeak").write_text("".join(lines))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(ggs.__file__).parents[1]), prepend=os.pathsep)
    write_inputs(tmp_path)
    namespace = {"__name__": "__main__"}
    for kind, code in examples(page):
        if kind == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            script = f'ggs() {{ "{sys.executable}" -m ggs "$@"; }}\n{code}'
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], check=True)
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#\s]+\.(?:md|png|svg|py))", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "reference.md").read_text()
    public = [name for name in dir(ggs) if callable(getattr(ggs, name))]
    assert [name for name in public if f"`{name}" not in reference] == []
