"""The differences between an aligned sequence and its reference."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.resequencing.align import Blocks
from ggs.bio.resequencing.reference import Reference
from ggs.bio.resequencing.search import runs


class Variant(NamedTuple):
    """At the 0-based ``position`` of the reference, ``alt`` stands in place of ``ref``.

    As in VCF, an insertion or deletion includes a neighbouring base and lies as far left as it can.
    ``confidence`` is the least of those of the bases in ``alt`` and along a gap's way left.
    """

    position: int
    ref: str
    alt: str
    confidence: float

    @property
    def missing(self) -> bool:
        """Whether it only says that the sample's bases are unknown there."""
        return len(self.alt) == len(self.ref) and not self.alt.strip("N")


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
        ours, theirs = letters[x : x + size], source.codes[r : r + size]
        # A run of N, in the sequence or else in the reference, is one edit.
        missing, filled = ours > 3, (theirs > 3) & (ours < 4)
        single = np.flatnonzero((ours != theirs) & ~(missing | filled))
        spans = np.c_[runs(missing), runs(filled), [single, single + 1]]
        for a, b in spans[:, spans[0].argsort()].T.tolist():
            if ours[a] != theirs[a] or (ours[a:b] != theirs[a:b]).any():
                edits.append([r + a, r + b, x + a, x + b])
        x_end, r_end = x + size, r + size
    placed: list[list[int]] = []
    for r0, r1, x0, x1 in edits:
        floor, reach = placed[-1][1] if placed else 0, x1 + (r1 - r0 != x1 - x0)
        if r0 == r1 or x0 == x1:
            while r0 > floor + 1 and reference[r1 - 1] == text[x1 - 1]:
                r0, r1, x0, x1 = r0 - 1, r1 - 1, x0 - 1, x1 - 1
            if r0 > floor:
                r0, x0 = r0 - 1, x0 - 1
            elif placed:  # the base before belongs to another record, and records may not overlap
                r0, x0 = placed.pop()[:3:2]
            else:  # nothing comes before, so it takes the base after
                r1, x1 = r1 + 1, x1 + 1
        if placed and placed[-1][1] > r0:
            r0, x0 = placed.pop()[:3:2]
        placed.append([r0, r1, x0, x1, max(reach, x1 + (r1 - r0 != x1 - x0))])
    return [
        Variant(r0, reference[r0:r1], text[x0:x1], min(confidence[x0:reach].tolist()))
        for r0, r1, x0, x1, reach in placed
    ]
