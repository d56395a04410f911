"""``ggs scan``."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from ggs._files import replacing_all
from ggs.bio.io.writing import write_lines
from ggs.bio.motifs.motif_files import read_motifs
from ggs.bio.motifs.scanning import DEFAULT_PVALUE
from ggs.cli.options import INPUT, given, mask_lowercase_option
from ggs.cli.outputs import OUTPUT


class _FileOrWord(click.Path):
    """An input file, or a word such as ``jaspar``. As text, ``./jaspar`` is the file."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        INPUT.convert(value, param, ctx)
        return str(value)


MOTIFS = _FileOrWord()
genome_option = click.option(
    "--genome", type=INPUT, metavar="FILE", help="The genome of a peak file, as FASTA or 2bit."
)


@click.command("scan")
@click.argument("motifs", type=MOTIFS)
@click.argument("sequences", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, default="-", help="The BED file.  [default: stdout]")
@click.option(
    "-p",
    "--max-pvalue",
    default=DEFAULT_PVALUE,
    show_default=True,
    metavar="P",
    help="Report no site above this.",
)
@click.option(
    "-m", "--motif", multiple=True, metavar="NAME", help="Only this motif; may be repeated."
)
@click.option(
    "--background",
    type=_FileOrWord(),
    metavar="FILE|uniform",
    help="A MEME background file, or sequences to count.  [default: that of MOTIFS]",
)
@click.option(
    "--both-strands/--one-strand", default=None, help="Where to look.  [default: as MOTIFS says]"
)
@genome_option
@mask_lowercase_option
def command(
    motifs: str, sequences: Path, output: Path, motif: tuple[str, ...], **options: Any
) -> None:
    """Find the sites of MOTIFS in SEQUENCES, with their p-values.

    MOTIFS is a MEME or JASPAR file, or jaspar. SEQUENCES is FASTA, FASTQ or 2bit of any size, or
    with --genome a peak file. Each line is BED6 and then the p-value, the log-odds in bits, the
    letters and the motif's name.
    """
    if motifs == "-" and sequences == Path("-"):
        raise click.UsageError("Only one of MOTIFS and SEQUENCES can be standard input.")
    known = read_motifs(motifs)
    lines = (known.select(*motif) if motif else known).bed(sequences, **given(options))
    if output == Path("-"):
        sys.stdout.writelines(lines)
        return
    with replacing_all(output) as (temporary,):
        write_lines(temporary, lines)
