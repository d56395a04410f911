"""``ggs spectrum``: the k-mers of sequences or reads."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from ggs._files import replacing_all
from ggs.bio.counting import spectrum
from ggs.bio.kmers import MAX_K
from ggs.cli.options import INPUT
from ggs.cli.outputs import OUTPUT


@click.command("spectrum")
@click.argument("sequences", type=INPUT, nargs=-1, required=True)
@click.option("-k", required=True, type=click.IntRange(2, MAX_K), help="The length of a k-mer.")
@click.option("--canonical", is_flag=True, help="Count a k-mer and its reverse complement as one.")
@click.option("-o", "--output", type=OUTPUT, default="-", help="The table.  [default: stdout]")
def command(sequences: tuple[Path, ...], k: int, canonical: bool, output: Path) -> None:
    """Count the k-mers in FASTA or FASTQ files, and write each with its count."""
    if output == Path("-"):
        sys.stdout.writelines(spectrum(sequences, k, canonical=canonical).blocks())
        return
    with replacing_all(output) as (temporary,):
        spectrum(sequences, k, canonical=canonical).write(temporary)
