"""Where the GC content of phage lambda changes"""

from __future__ import annotations

from collections.abc import Iterator

import ggs
from ggs import datasets


def run(seed: int) -> Iterator[str]:
    result = ggs.segment(datasets.phage_lambda(), rng=seed)
    yield (
        f"{result.length:,} bases hold {result.count.mean():.1f} change-points on "
        f"average (sd {result.count.std():.1f}). A representative segmentation:"
    )
    yield f"{'start':>7} {'end':>7}     GC"
    for start, end, (_, gc) in result.segments:
        yield f"{start:>7,} {end:>7,}  {gc:5.1%}  {'#' * round(40 * gc)}"
