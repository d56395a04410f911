"""The FASTA, bedGraph and VCF of recovered sequences."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.resequencing.variants import Variant

#: Below this confidence a base is reported as uncertain.
CERTAIN = 0.95

_LINE = 60
_LEVELS = 10_000  # of confidence in a bedGraph
_MAX_QUALITY = 30.0  # about what a thousand draws can tell
_NOT_A_BASE = re.compile("[^ACGT]")
_NOT_IN_A_NAME = re.compile(r"[^0-9A-Za-z!#$%&+./:;?@^_|~*=-]|^[*=]")  # VCF 4.3, section 1.4.7


class Calls(NamedTuple):
    """The differences from one record, along the sequence that a VCF names for it."""

    contig: str
    length: int | None  # unknown if the record is only a region of it
    offset: int
    variants: list[Variant]
    reverse: bool  # whether they give the reverse complement of the recovered sequence


def fasta_lines(header: str, sequence: str) -> Iterator[str]:
    yield f">{header}\n"
    for start in range(0, len(sequence), _LINE):
        yield sequence[start : start + _LINE] + "\n"


def confidence_lines(name: str, confidence: NDArray[np.float64]) -> Iterator[str]:
    # Rounding down never shows a base that varied as certain.
    levels = (confidence * _LEVELS + 0.01).astype(np.int16)
    bounds = [*np.flatnonzero(np.diff(levels, prepend=np.int16(-1)) != 0).tolist(), len(levels)]
    for start, end in itertools.pairwise(bounds):
        yield f"{name}\t{start}\t{end}\t{levels[start] / _LEVELS:g}\n"


def vcf_lines(records: Iterable[Calls]) -> Iterator[str]:
    contigs: dict[str, list[Calls]] = {}
    for calls in records:
        contigs.setdefault(_NOT_IN_A_NAME.sub("_", calls.contig), []).append(calls)
    yield "##fileformat=VCFv4.2\n##source=ggs\n"
    for name, (calls, *_) in contigs.items():
        yield f"##contig=<ID={name}{'' if calls.length is None else f',length={calls.length}'}>\n"
    if any(calls.reverse for parts in contigs.values() for calls in parts):
        yield "##strand=reverse: these records give the reverse complement of the sequence\n"
    yield f'##FILTER=<ID=Uncertain,Description="Confidence below {CERTAIN}">\n'
    yield '##FILTER=<ID=NoCoverage,Description="No k-mer supports the bases given as N">\n'
    yield '##INFO=<ID=PP,Number=1,Type=Float,Description="Least confidence of a base">\n'
    yield '##INFO=<ID=RL,Number=1,Type=String,Description="REF as the reference spells it">\n'
    yield "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    for name, parts in contigs.items():
        placed = ((one.offset + v.position + 1, v) for one in parts for v in one.variants)
        for position, variant in sorted(placed):
            yield from _record(name, position, variant)


def _record(contig: str, position: int, variant: Variant) -> Iterator[str]:
    # VCF has no U and no ambiguity code, and bcftools reads those of a reference as N.
    ref, alt = _NOT_A_BASE.sub("N", variant.ref), variant.alt.replace("U", "T")
    confidence = variant.confidence
    quality = min(abs(10 * math.log10(max(1 - confidence, 1e-9))), _MAX_QUALITY)
    verdict = "NoCoverage" if "N" in alt else "PASS" if confidence >= CERTAIN else "Uncertain"
    written = f";RL={variant.ref}" * (ref != variant.ref and not variant.missing)
    if ref != alt:
        fields = contig, position, ".", ref, alt, round(quality), verdict
        yield "\t".join(map(str, fields)) + f"\tPP={confidence:.4g}{written}\n"
