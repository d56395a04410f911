"""Mapping and calling with minimap2 and bcftools, and the wrong bases of a recovered sequence."""

import re
import shutil
import subprocess
from typing import NamedTuple

import numpy as np

INSTALLED = all(map(shutil.which, ["minimap2", "samtools", "bcftools"]))
#: Few reads reach the ends, where ggs gives N and the pipeline the reference. Neither is scored.
MARGIN = 100
ABOUT_AN_INDEL = 20

PIPELINE = """
set -eo pipefail
minimap2 -t 1 -ax sr ref.fa reads.fq | samtools sort -l 0 -m 1G -o reads.bam
bcftools mpileup -Ou -f ref.fa reads.bam | bcftools call -mv --ploidy 1 -Oz -o calls.vcf.gz
"""
CONSENSUS = "bcftools index -f calls.vcf.gz && bcftools consensus -f ref.fa calls.vcf.gz"


def shell(script, folder):
    command = ["bash", "-c", script]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def letters_of(fasta):
    return "".join(fasta.split("\n")[1:]).upper()


class Edits(NamedTuple):
    """Each edit between two sequences: its position in either, and whether it is a gap."""

    found: np.ndarray
    target: np.ndarray
    gap: np.ndarray


def edits(found, target):
    """The fewest edits that turn a sequence into the target, less its margins. N is an edit."""
    import edlib

    path = edlib.align(target, found, task="path")
    sizes, kinds = zip(*re.findall(r"(\d+)(.)", path["cigar"]), strict=True)
    steps = np.repeat(np.array(kinds), np.array(sizes, int))
    ours = np.cumsum(steps != "I") - 1
    theirs = np.cumsum(steps != "D") - 1
    wrong = (steps != "=") & (theirs >= MARGIN) & (theirs < len(target) - MARGIN)
    return Edits(ours[wrong], theirs[wrong], steps[wrong] != "X")


def marked(confidence, wrong):
    """Whether each edit is at an uncertain base. A gap may lie anywhere along a tandem repeat."""
    doubtful = confidence <= 0.95
    shown = doubtful[wrong.found]
    for index in np.flatnonzero(wrong.gap):
        at = wrong.found[index]
        shown[index] = doubtful[max(at - ABOUT_AN_INDEL, 0) : at + ABOUT_AN_INDEL].any()
    return shown
