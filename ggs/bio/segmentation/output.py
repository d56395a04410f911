"""The folder of tracks and the report, for the library and the command alike."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ggs._files import replacing_all
from ggs.bio.segmentation.report import Report
from ggs.bio.segmentation.segments import SegmentedRecord, describe
from ggs.bio.sequences import bed_name

FILES = ("segments.bed", "changepoints.bedgraph", "composition.tsv", "report.html")
_BLOCK = 1 << 15  # rows formatted at once


def write(results: Iterable[SegmentedRecord], folder: str | os.PathLike[str]) -> Report:
    """Write all the files or none. A bad folder is refused before the first result is asked for."""
    with replacing_all(*(Path(folder, name) for name in FILES)) as paths, ExitStack() as stack:
        bed, bedgraph, table, page = (
            stack.enter_context(path.open("w", encoding="utf-8")) for path in paths
        )
        report = Report()
        for result in results:
            if not report.rows:
                table.write(_composition_header(result.labels))
            bed.writelines(_segments_bed(result))
            bedgraph.writelines(_changepoints_bedgraph(result))
            table.writelines(_composition_table(result))
            report.add(result)
        if not report.rows:
            raise ValueError("there is no segmentation to write")
        page.write(report.html())
    return report


def _segments_bed(result: SegmentedRecord) -> Iterator[str]:
    name = bed_name(result.name)
    for one in result.segments:
        yield f"{name}\t{one.start}\t{one.end}\t{describe(one, result.labels)}\n"


def _changepoints_bedgraph(result: SegmentedRecord) -> Iterator[str]:
    return _runs(result, "\t%.4g", result.profile.probability[:, None])


def _composition_header(labels: tuple[str, ...]) -> str:
    return "\t".join(["#name", "start", "end", *labels]) + "\n"


def _composition_table(result: SegmentedRecord) -> Iterator[str]:
    return _runs(result, "\t%.4f" * len(result.labels), result.profile.composition)


def _runs(result: SegmentedRecord, values_format: str, values: NDArray[Any]) -> Iterator[str]:
    line = bed_name(result.name).replace("%", "%%") + f"\t%d\t%d{values_format}\n"
    columns = [result.profile.starts, result.profile.ends, *values.T]
    for at in range(0, len(values), _BLOCK):
        rows = zip(*(column[at : at + _BLOCK].tolist() for column in columns), strict=True)
        yield "".join(map(line.__mod__, rows))
