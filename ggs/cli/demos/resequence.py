"""Resequencing: chimpanzee BRCA1 from its 10-mers and the human sequence"""

from __future__ import annotations

from collections.abc import Iterator

import ggs
from ggs import datasets


def run(seed: int) -> Iterator[str]:
    genes = datasets.brca1()
    result = ggs.resequence(genes["human"], ggs.spectrum(genes["chimpanzee"], k=10), rng=seed)
    yield result.summary()
    shown = (f"{one.ref}{one.position + 1}{one.alt}" for one in result.variants[:8])
    yield f"Differences: {' '.join(shown)} ..."
    same = result.sequence == genes["chimpanzee"]
    yield f"The result is {'identical to' if same else 'NOT'} the known chimpanzee sequence."
