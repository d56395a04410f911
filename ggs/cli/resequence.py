"""``ggs resequence``: a sequence from its k-mers and a related reference."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from ggs._files import replacing_all
from ggs.bio.counting import DEFAULT_K
from ggs.bio.io.writing import write_lines
from ggs.bio.kmers import MAX_K
from ggs.bio.resequencing.api import resequence
from ggs.bio.resequencing.result import Writable
from ggs.cli.options import INPUT, given, run_options
from ggs.cli.outputs import OUTPUT


@click.command("resequence")
@click.argument("reference", type=INPUT)
@click.argument("kmers", type=INPUT, nargs=-1, required=True)
@click.option(
    "-k",
    type=click.IntRange(2, MAX_K),
    help=f"The k-mers to count in reads.  [default: {DEFAULT_K}]",
)
@click.option(
    "-o", "--output", type=OUTPUT, default="-", help="The sequence, as FASTA.  [default: stdout]"
)
@click.option("--vcf", type=OUTPUT, help="The differences from the reference.")
@click.option("--confidence", type=OUTPUT, help="Each base's confidence, as bedGraph.")
@click.option(
    "--start",
    type=click.Choice(["guided", "random"]),
    help="Start near the reference, or at random as the paper does.  [default: guided]",
)
@click.option(
    "--alpha", type=float, help="The substitution matrix's Dirichlet parameter.  [default: 1]"
)
@click.option(
    "--moves",
    type=click.IntRange(1, 2),
    help="Successive moves in a neighborhood.  [default: 1]",
)
@run_options()
def command(
    reference: Path,
    kmers: tuple[Path, ...],
    output: Path,
    vcf: Path | None,
    confidence: Path | None,
    **options: Any,
) -> None:
    """Recover a sample's sequence from its reads or k-mers and a related REFERENCE.

    KMERS are FASTQ files, jellyfish or KMC dumps, the output of `ggs spectrum`, or lists of k-mers.
    Bases that nothing supports are N.
    """
    every = [
        (output, Writable.fasta_lines),
        (vcf, Writable.vcf_lines),
        (confidence, Writable.confidence_lines),
    ]
    printed = [lines for path, lines in every if path == Path("-")]
    files = [(path, lines) for path, lines in every if path and path != Path("-")]
    if [reference, *kmers].count(Path("-")) > 1:
        raise click.UsageError("Only one of REFERENCE and KMERS can be standard input.")
    if len(printed) > 1:
        raise click.UsageError("Only one output can go to standard output; name the FASTA with -o.")
    with replacing_all(*(path for path, _ in files)) as temporaries:
        result = resequence(reference, kmers, **given(options))
        for temporary, (_, lines) in zip(temporaries, files, strict=True):
            write_lines(temporary, lines(result))
    for lines in printed:
        sys.stdout.writelines(lines(result))
    click.echo(result.summary(), err=True)
