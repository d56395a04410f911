"""The folder of tracks and the report, for the library and the command alike."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ggs._files import replacing_all
from ggs.bio.segmentation import tracks
from ggs.bio.segmentation.report import Report

if TYPE_CHECKING:
    from ggs.bio.segmentation.result import Segmentation

FILES = ("segments.bed", "changepoints.bedgraph", "composition.tsv", "report.html")


def write(results: Iterable[Segmentation], folder: str | os.PathLike[str]) -> Report:
    """Write all the files or none. A bad folder is refused before the first result is asked for."""
    with replacing_all(*(Path(folder, name) for name in FILES)) as paths, ExitStack() as stack:
        bed, bedgraph, table, page = (
            stack.enter_context(path.open("w", encoding="utf-8")) for path in paths
        )
        report = Report()
        for result in results:
            if not report.rows:
                table.write(tracks.composition_header(result.labels))
            bed.writelines(tracks.segments_bed(result))
            bedgraph.writelines(tracks.changepoints_bedgraph(result))
            table.writelines(tracks.composition_table(result))
            report.add(result)
        if not report.rows:
            raise ValueError("there is no segmentation to write")
        page.write(report.html())
    return report
