import shutil
import subprocess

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
    reference, letters = read_reference("A" + text), DNA.encode(target)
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


@pytest.mark.skipif(not shutil.which("bcftools"), reason="bcftools is not installed")
@pytest.mark.parametrize("seed", range(8))
def test_bcftools_turns_the_vcf_back_into_the_sequence(tmp_path, seed):
    rng = np.random.default_rng(seed)
    core = random_dna(rng, 2000)
    target = mutate(rng, core, 0.05, 0.02)
    target = [target[40:], random_dna(rng, 30) + target][seed % 2]
    target = [target[:-40], target + random_dna(rng, 30)][seed // 2 % 2]
    core = reverse_complement(core) if seed > 3 else core
    reference = core[:500] + "N" * 20 + core[520:900] + "RY" + core[902:].lower()
    (tmp_path / "ref.fa").write_text(f">chr1 a note\n{reference}\n")
    result = ggs.resequence(tmp_path / "ref.fa", dump(target, 21), rng=0, draws=10)
    result.write(vcf=tmp_path / "out.vcf.gz")

    def bcftools(*arguments):
        command = ["bcftools", *arguments, "out.vcf.gz"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    bcftools("index")
    consensus = "".join(bcftools("consensus", "-f", "ref.fa").stdout.split("\n")[1:]).upper()
    assert result.sequence == target
    assert consensus == (reverse_complement(target) if seed > 3 else target)
