import re
import shutil
import subprocess
import textwrap
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spectra import dump, mutate, random_dna, reverse_complement

import ggs
from ggs.bio.alphabet import DNA
from ggs.bio.resequencing.align import Aligner
from ggs.bio.resequencing.reference import read_reference
from ggs.bio.resequencing.variants import differences


@given(st.text("ACN", max_size=30), st.text("AC", min_size=1, max_size=30))
def test_variants_rebuild_the_sequence_and_never_overlap(text, target):
    reference, letters = read_reference("A" + text)[0], DNA.encode(target)
    blocks = Aligner(reference.codes).align(letters)
    rebuilt, done = "", 0
    for position, ref, alt, _ in differences(reference, letters, blocks, np.ones(len(target))):
        assert position >= done
        assert ref == reference.text[position : position + len(ref)]
        assert "" != ref != alt != ""
        rebuilt += reference.text[done:position] + alt
        done = position + len(ref)
    assert rebuilt + reference.text[done:] == target


def test_gaps_are_placed_leftmost_with_the_base_before():
    rng = np.random.default_rng(0)
    left, right = random_dna(rng, 100), random_dna(rng, 100)
    target = left + "GCACAT" + right
    result = ggs.resequence(left + "GCACACAT" + right, ggs.spectrum(target, 15), rng=0)
    assert [one[:3] for one in result.variants] == [(100, "GCA", "G")]


needs_bcftools = pytest.mark.skipif(not shutil.which("bcftools"), reason="no bcftools")


def bcftools(folder, line):
    """What a command prints, less its header lines. It must pass with no warning."""
    done = subprocess.run(
        ["bcftools", *line.split()], cwd=folder, capture_output=True, text=True, check=True
    )
    assert "[W::" not in done.stderr
    return [line for line in done.stdout.splitlines() if line[0] not in "#>"]


def applied(folder, fasta):
    """The FASTA with out.vcf.gz applied, by the guide's recipe for any letters."""
    header, _, letters = fasta.partition("\n")
    letters = re.sub("[^ACGT\n]", "N", letters.upper().replace("U", "T"))
    (folder / "dna.fa").write_text(f"{header}\n{letters}\n")
    bcftools(folder, "norm -c s -f dna.fa -Oz -o dna.vcf.gz out.vcf.gz")
    bcftools(folder, "index dna.vcf.gz")
    return "".join(bcftools(folder, "consensus -f dna.fa dna.vcf.gz"))


@needs_bcftools
@pytest.mark.parametrize("rna", [False, True])
@pytest.mark.parametrize("seed", [0, 1, 2, 7])
def test_bcftools_turns_the_vcf_back_into_the_sequence(tmp_path, seed, rna):
    rng = np.random.default_rng(seed)
    core = random_dna(rng, 2000)
    target = mutate(rng, core, 0.05, 0.02)
    target = [target[40:], random_dna(rng, 30) + target][seed % 2]
    target = [target[:-40], target + random_dna(rng, 30)][seed // 2 % 2]
    core = reverse_complement(core) if seed > 3 else core
    reference = core[:500] + "N" * 20 + core[520:900] + "RY" + core[902:].lower()
    reference = reference.replace("T", "U").replace("t", "u") if rna else reference
    (tmp_path / "ref.fa").write_text(fasta := f">chr1 a note\n{reference}\n")
    result = ggs.resequence(tmp_path / "ref.fa", dump(target, 21), rng=0, draws=10)
    result.write(vcf=tmp_path / "out.vcf.gz")
    assert result.sequence.replace("U", "T") == target
    assert len(bcftools(tmp_path, "norm -f ref.fa out.vcf.gz")) == len(result.variants)
    assert applied(tmp_path, fasta) == (reverse_complement(target) if seed > 3 else target)


GENOME = random_dna(np.random.default_rng(0), 3000)
SAMPLE = (
    GENOME[:1100] + mutate(np.random.default_rng(1), GENOME[1100:1900], 0.02, 0.01) + GENOME[1900:]
)


@needs_bcftools
@pytest.mark.parametrize(
    "name", ["c:1,001-2,000", "c:1000-2000", "c:1000-2000(-)", "c:1001-2000/rc", "c:c2000-1001"]
)
def test_a_region_gives_a_vcf_on_the_genomes_forward_strand(tmp_path, name):
    turn = reverse_complement if name.endswith(("(-)", "/rc", "1001")) else str
    kmers = dump(turn(SAMPLE[1000:-1000]), 21)
    ggs.resequence({name: turn(GENOME[1000:2000])}, kmers, draws=4).write(
        vcf=tmp_path / "out.vcf.gz"
    )
    assert applied(tmp_path, f">c\n{GENOME}") == SAMPLE


@pytest.mark.parametrize("overrun", [1, 2, 500])
def test_a_region_that_overruns_its_contig_shifts_no_site(tmp_path, overrun):
    """samtools keeps the range that was asked for, and cuts the record short."""
    name, part = f"c:2001-{3000 + overrun}", GENOME[2000:]
    (tmp_path / "ref.fa").write_text(f">{name}\n" + "\n".join(textwrap.wrap(part, 60)) + "\n")
    target = part[:500] + reverse_complement(part[500]) + part[501:]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the name could also be from bedtools
        lines = list(ggs.resequence(tmp_path / "ref.fa", dump(target, 21), draws=4).vcf_lines())
    assert lines[-1].split("\t")[:2] in (["c", "2501"], [name, "501"])


@needs_bcftools
def test_records_with_unknown_stretches_share_one_vcf(tmp_path):
    references = {
        "strain,v2": GENOME[:1000],
        "c:2001-3000": GENOME[2000:],
        "c:1001-2000": GENOME[1000:2000],
    }
    kmers = ggs.spectrum([SAMPLE[20:400], SAMPLE[600:1000], SAMPLE[1000:-1000], SAMPLE[-900:]], 21)
    results = ggs.resequence(references, kmers, draws=4)
    results.write(vcf=tmp_path / "out.vcf.gz")
    (tmp_path / "ref.fa").write_text(f">strain_v2\n{GENOME[:1000]}\n>c\n{GENOME}\n")
    bcftools(tmp_path, "index out.vcf.gz")
    first, last, middle = (one.sequence for one in results.values())
    assert (first.count("N"), last.count("N")) == (220, 100)
    found = "".join(bcftools(tmp_path, "consensus -f ref.fa out.vcf.gz"))
    assert found == first + GENOME[:1000] + middle + last
