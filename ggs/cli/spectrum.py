"""``ggs spectrum``: the k-mers of a sequence."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from ggs._files import replacing_all
from ggs.bio.kmers import MAX_K, spectrum
from ggs.cli.options import INPUT
from ggs.cli.outputs import OUTPUT


@click.command("spectrum")
@click.argument("sequence", type=INPUT)
@click.option("-k", required=True, type=click.IntRange(2, MAX_K), help="The length of a k-mer.")
@click.option("--canonical", is_flag=True, help="Count a k-mer and its reverse complement as one.")
@click.option("-o", "--output", type=OUTPUT, default="-", help="The table.  [default: stdout]")
def command(sequence: Path, k: int, canonical: bool, output: Path) -> None:
    """Count the k-mers of SEQUENCE, and write each with its count."""
    if output == Path("-"):
        sys.stdout.writelines(spectrum(sequence, k, canonical=canonical).lines())
        return
    with replacing_all(output) as (temporary,):
        spectrum(sequence, k, canonical=canonical).write(temporary)
