"""The differences between an aligned sequence and its reference, and their VCF."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.resequencing.align import Blocks
from ggs.bio.resequencing.reference import Reference

_MAX_QUALITY = 30.0  # about what a thousand draws can tell


class Variant(NamedTuple):
    """At the 0-based ``position`` of the reference, ``alt`` stands in place of ``ref``.

    As in VCF, an insertion or deletion includes a neighbouring base and lies as far left as it can.
    ``confidence`` is the least of those of the bases in ``alt`` and beside a gap.
    """

    position: int
    ref: str
    alt: str
    confidence: float


def differences(
    source: Reference, letters: Codes, blocks: Blocks, confidence: NDArray[np.float64]
) -> list[Variant]:
    reference, text = source.text, source.alphabet.decode(letters)
    # Each edit is [r0, r1, x0, x1]: reference[r0:r1] becomes text[x0:x1].
    edits: list[list[int]] = []
    x_end = r_end = 0
    for x, r, size in [*blocks.tolist(), (len(text), len(reference), 0)]:
        if (x, r) != (x_end, r_end):
            edits.append([r_end, r, x_end, x])
        unlike = np.flatnonzero(letters[x : x + size] != source.codes[r : r + size])
        edits += ([r + i, r + i + 1, x + i, x + i + 1] for i in unlike.tolist())
        x_end, r_end = x + size, r + size
    placed: list[list[int]] = []
    for r0, r1, x0, x1 in edits:
        floor = placed[-1][1] if placed else 0
        if r0 == r1 or x0 == x1:
            while r0 > floor + 1 and reference[r1 - 1] == text[x1 - 1]:
                r0, r1, x0, x1 = r0 - 1, r1 - 1, x0 - 1, x1 - 1
            if r0 > floor:
                r0, x0 = r0 - 1, x0 - 1
            elif placed:  # the base before belongs to another record, and records may not overlap
                r0, _, x0, _ = placed.pop()
            else:  # nothing comes before, so it takes the base after
                r1, x1 = r1 + 1, x1 + 1
        # A run of N is one record.
        unknown = placed and r0 == floor and source.codes[r0 - 1 : r0 + 1].min() > 3
        if placed and (placed[-1][1] > r0 or unknown):
            r0, _, x0, _ = placed.pop()
        placed.append([r0, r1, x0, x1])
    return [
        Variant(
            r0,
            reference[r0:r1],
            text[x0:x1],
            float(confidence[x0 : x1 + (r1 - r0 != x1 - x0)].min()),
        )
        for r0, r1, x0, x1 in placed
    ]


def vcf_lines(
    name: str, length: int, variants: list[Variant], strand: str, certain: float
) -> Iterator[str]:
    yield "##fileformat=VCFv4.2\n##source=ggs\n"
    # `samtools faidx` names a region so, and bcftools then looks for it in genome coordinates.
    region = re.fullmatch(r"(.+):([1-9]\d{0,17})-(\d{1,18})", name)
    if region and int(region[3]) - int(region[2]) + 1 == length:
        name, first = region[1], int(region[2])
        yield f"##contig=<ID={name}>\n"
    else:
        first = 1
        yield f"##contig=<ID={name},length={length}>\n"
    if strand == "-":
        yield "##strand=reverse: these records give the reverse complement of the sequence\n"
    yield f'##FILTER=<ID=Uncertain,Description="Posterior probability below {certain}">\n'
    yield '##INFO=<ID=PP,Number=1,Type=Float,Description="Least posterior probability of a base">\n'
    yield "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    for position, ref, alt, confidence in variants:
        quality = min(abs(10 * math.log10(max(1 - confidence, 1e-9))), _MAX_QUALITY)
        verdict = "PASS" if confidence >= certain else "Uncertain"
        fields = name, first + position, ".", ref, alt, round(quality), verdict
        yield "\t".join(map(str, fields)) + f"\tPP={confidence:.4g}\n"
