"""A segmentation as lines of BED, bedGraph and tab-separated text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ggs.bio.sequences import bed_name

if TYPE_CHECKING:
    from ggs.bio.segmentation.result import Segment, Segmentation

_BLOCK = 1 << 15  # rows formatted at once


def describe(segment: Segment, labels: tuple[str, ...]) -> str:
    """Its composition, such as ``GC=0.512``. Of two classes, the first goes without saying."""
    shares = list(zip(labels, segment.composition.tolist(), strict=True))
    return ",".join(f"{label}={share:.3f}" for label, share in shares[len(shares) == 2 :])


def segments_bed(result: Segmentation) -> Iterator[str]:
    name = bed_name(result.name)
    for one in result.segments:
        yield f"{name}\t{one.start}\t{one.end}\t{describe(one, result.labels)}\n"


def changepoints_bedgraph(result: Segmentation) -> Iterator[str]:
    return _runs(result, "\t%.4g", result.profile.probability[:, None])


def composition_header(labels: tuple[str, ...]) -> str:
    return "\t".join(["#name", "start", "end", *labels]) + "\n"


def composition_table(result: Segmentation) -> Iterator[str]:
    return _runs(result, "\t%.4f" * len(result.labels), result.profile.composition)


def _runs(result: Segmentation, values_format: str, values: NDArray[Any]) -> Iterator[str]:
    line = bed_name(result.name).replace("%", "%%") + f"\t%d\t%d{values_format}\n"
    columns = [result.profile.starts, result.profile.ends, *values.T]
    for at in range(0, len(values), _BLOCK):
        rows = zip(*(column[at : at + _BLOCK].tolist() for column in columns), strict=True)
        yield "".join(map(line.__mod__, rows))
