"""``ggs segment``: change-points in composition, as tracks and a report."""

from __future__ import annotations

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ggs._files import replacing_all
from ggs.bio.segmentation import tracks
from ggs.bio.segmentation.api import By, segment_each
from ggs.bio.segmentation.report import Report
from ggs.bio.sequences import read_sequences
from ggs.cli import options as shared

FILES = ("segments.bed", "changepoints.bedgraph", "composition.tsv", "report.html")


@click.command("segment")
@click.argument("sequences", type=shared.INPUT)
@shared.output_folder_option
@click.option(
    "--by",
    type=click.Choice(["gc", "letters"], case_sensitive=False),
    help="What to tell apart.  [default: gc for DNA and RNA, else letters]",
)
@click.option(
    "--rate",
    type=float,
    metavar="P",
    help="The prior probability of a change-point at each position.  [default: learned]",
)
@click.option(
    "--alpha",
    type=float,
    default=1.0,
    metavar="A",
    help="The Dirichlet prior on a segment's composition.  [default: 1]",
)
@shared.alphabet_option
@shared.mask_lowercase_option
@shared.run_options()
def command(
    sequences: Path,
    output: Path,
    by: By,
    rate: float | None,
    alpha: float,
    alphabet: str | None,
    mask_lowercase: bool,
    **options: Any,
) -> None:
    """Find where the composition of SEQUENCES changes.

    Writes segments.bed, changepoints.bedgraph, composition.tsv and report.html.
    """
    with replacing_all(*(output / name for name in FILES)) as paths, ExitStack() as stack:
        bed, bedgraph, table, page = (
            stack.enter_context(path.open("w", encoding="utf-8")) for path in paths
        )
        records = read_sequences(sequences, alphabet, mask_lowercase=mask_lowercase)
        report = Report(Path(records.source).name, rate, alpha)
        for result in segment_each(records, by, rate, alpha, **shared.given(options)):
            if not report.rows:
                table.write(tracks.composition_header(result.labels))
            bed.writelines(tracks.segments_bed(result))
            bedgraph.writelines(tracks.changepoints_bedgraph(result))
            table.writelines(tracks.composition_table(result))
            report.add(result)
        page.write(report.html())

    rows = report.rows
    if empty := sum(not row.segments for row in rows):
        warnings.warn(f"{_some(empty, 'record')} had no letters to count", stacklevel=1)
    if report.unconverged:
        warnings.warn(f"{_some(report.unconverged, 'record')} had not converged", stacklevel=1)
    click.echo(
        f"{_some(sum(row.segments for row in rows), 'segment')} in {_some(len(rows), 'record')}; "
        f"{sum(row.mean for row in rows):,.1f} change-points on average. See {output / FILES[-1]}"
    )


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
