"""``ggs segment``: change-points in composition, as tracks and a report."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ggs.bio.segmentation.api import By, segment_each
from ggs.bio.segmentation.output import FILES, write
from ggs.bio.segmentation.result import Segmentation
from ggs.bio.sequences import read_sequences
from ggs.cli import options as shared


@click.command("segment")
@click.argument("sequences", type=shared.INPUT)
@shared.output_folder_option
@click.option(
    "--by",
    type=click.Choice(["gc", "letters"], case_sensitive=False),
    help="What to tell apart.  [default: gc for DNA and RNA, else letters]",
)
@click.option(
    "--min-length",
    type=int,
    default=1,
    metavar="N",
    help="The fewest letters in a segment, which sets the scale: 200 for CpG islands, "
    "8000 for islands in a bacterium, 100000 for isochores.",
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
    min_length: int,
    rate: float | None,
    alpha: float,
    alphabet: str | None,
    mask_lowercase: bool,
    **options: Any,
) -> None:
    """Find where the composition of SEQUENCES changes.

    Writes segments.bed, changepoints.bedgraph, composition.tsv and report.html.
    """

    def results() -> Iterator[Segmentation]:
        records = read_sequences(sequences, alphabet, mask_lowercase=mask_lowercase)
        yield from segment_each(records, by, rate, alpha, min_length, **shared.given(options))

    report = write(results(), output)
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
