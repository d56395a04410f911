"""Resequencing from reads, beside mapping with minimap2 and calling with bcftools."""

import sys

import mapping
import numpy as np
import pytest
from spectra import mutate, read_pair, simulate_reads, write_fastq

import ggs
from ggs.bio.sequences import read_sequences

pytest.importorskip("edlib")
pytestmark = pytest.mark.skipif(not mapping.INSTALLED, reason="needs minimap2, samtools, bcftools")

PEER = "minimap2, bcftools"
SEED = 3
PAIRS = [
    *(f"gap-free/{name}" for name in ["brca1_4009", "sarscov2", "mt_human_chimp", "ecoli_natural"]),
    *(f"gap-free/{name}" for name in ["chr22_100k", "chr22_1M"]),
    *(f"with-indels/{name}" for name in ["sarscov2", "chr22_33k"]),
]
# A child of this process would start its count of memory from ours, so another comes between.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def prepare(folder, reference, target, circular=False):
    """Write the reference, and reads of 150 bases at 30-fold with 0.5% errors."""
    (folder / "ref.fa").write_text(f">ref\n{reference}\n")
    reads = simulate_reads(np.random.default_rng(SEED), target, 30, circular=circular)
    write_fastq(folder / "reads.fq", reads)


@pytest.fixture
def score(tmp_path, report):
    def against(name, sequence, confidence, target):
        ours = mapping.edits(sequence, target)
        theirs = mapping.edits(
            mapping.letters_of(mapping.shell(mapping.CONSENSUS, tmp_path)), target
        )
        unmarked = np.count_nonzero(~mapping.marked(confidence, ours))
        uncertain = np.count_nonzero(confidence <= 0.95)
        report(f"{name}, wrong ({PEER}: {len(theirs.gap):,})", len(ours.gap), "bases")
        report(f"{name}, wrong and not among the {uncertain:,} uncertain", unmarked, "bases")
        assert unmarked <= 1e-4 * np.count_nonzero(confidence > 0.95)

    return against


def compare(name, reference, target, folder, score):
    prepare(folder, reference, target)
    mapping.shell(mapping.PIPELINE, folder)
    result = ggs.resequence(reference, folder / "reads.fq", rng=0)
    score(name, result.sequence, result.confidence, target)


@pytest.mark.parametrize("name", PAIRS)
def test_real_pairs(data, name, tmp_path, score):
    compare(name, *read_pair(data, name), tmp_path, score)


@pytest.mark.parametrize(
    ("substitutions", "gaps"), [(0.1, 0), (0.15, 0), (0.1, 0.005), (0.01, 0.005)]
)
def test_where_mapping_is_weak(data, substitutions, gaps, tmp_path, score):
    reference = read_pair(data, "gap-free/chr22_100k")[0][:50_000]
    target = mutate(np.random.default_rng(SEED), reference, substitutions, gaps)
    name = f"50 kb, {substitutions:.0%} substitutions, {gaps:.1%} gaps"
    compare(name, reference, target, tmp_path, score)


def test_a_bacterium_by_the_command(data, tmp_path, measure, timed, report, score):
    reference = read_sequences(data / "segmentation/ecoli_k12.fa.gz").text(0)
    target = mutate(np.random.default_rng(SEED), reference, 0.005, 0.0002)
    prepare(tmp_path, reference, target, circular=True)
    command = f"{sys.executable} -c '{PEAK}' {sys.executable} -m ggs resequence ref.fa reads.fq"
    command += " --seed 0 -o out.fa --vcf out.vcf.gz --confidence out.bedgraph"
    peak, ours = measure(lambda: mapping.shell(command, tmp_path))
    _, theirs = timed(lambda: mapping.shell(mapping.PIPELINE, tmp_path))
    report("E. coli, from FASTQ to VCF", ours, "s", PEER, theirs, less_is_better=True)
    report("E. coli, peak memory", int(peak) / (2**20 if sys.platform == "darwin" else 2**10), "MB")
    starts, ends, levels = np.loadtxt(tmp_path / "out.bedgraph", usecols=(1, 2, 3), ndmin=2).T
    found = mapping.letters_of((tmp_path / "out.fa").read_text())
    score("E. coli", found, np.repeat(levels, (ends - starts).astype(int)), target)
