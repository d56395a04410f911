"""``ggs motifs``."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from ggs.bio.motifs.api import DEFAULT_SIZE, find_motifs
from ggs.bio.motifs.result import writing
from ggs.cli.options import (
    INPUT,
    alphabet_option,
    given,
    mask_lowercase_option,
    output_folder_option,
    run_options,
)
from ggs.cli.scan import MOTIFS, genome_option


def _width(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    least, dash, most = text.partition("-")
    try:
        return int(least), int(most if dash else least)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not like 8 or 6-30.") from None


def _size(_: click.Context, __: click.Parameter, text: str) -> int | None:
    if text.lower() in ("whole", "given"):  # the second is HOMER's word
        return None
    try:
        return int(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number of bases nor 'whole'.") from None


class _Recorded(click.Command):
    """A command that keeps its own words, for the report."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["ggs.command"] = shlex.join(["ggs", "motifs", *map(str, args)])
        return super().parse_args(ctx, args)


@click.command("motifs", cls=_Recorded, context_settings={"show_default": True})
@click.argument("sequences", type=INPUT)
@output_folder_option
@genome_option
@click.option(
    "--size",
    default=str(DEFAULT_SIZE),
    callback=_size,
    metavar="N|whole",
    help="Bases to take about each peak's summit or centre.",
)
@click.option(
    "--database",
    type=MOTIFS,
    metavar="FILE|jaspar",
    help="Name the motifs by a MEME or JASPAR file, or by JASPAR's vertebrates; jaspar:plants, "
    "insects, fungi, nematodes, urochordates or all choose another group.",
)
@click.option("-n", "--n-motifs", default=3, metavar="N", help="The most motifs to find.")
@click.option("--max-evalue", default=0.05, metavar="E", help="Report no motif above this; or inf.")
@click.option(
    "--model",
    type=click.Choice(["oops", "zoops", "anr"]),
    default="zoops",
    help="Sites a sequence: one, zero or one, or any number.",
)
@click.option(
    "-w", "--width", default="6-30", callback=_width, metavar="N[-N]", help="A width or a range."
)
@click.option(
    "--both-strands/--one-strand", default=None, help="Where sites lie.  [default: both for DNA]"
)
@click.option("--control", type=INPUT, metavar="FILE", help="Sequences or peaks to tell them from.")
@alphabet_option
@mask_lowercase_option
@run_options()
def command(sequences: Path, output: Path, **options: Any) -> None:
    """Find the motifs that SEQUENCES share.

    SEQUENCES is FASTA, FASTQ or one sequence a line, gzipped or not, or - for standard input.
    With --genome it is a BED, narrowPeak or broadPeak file. Writes report.html, motifs.tsv,
    motifs.meme, sites.bed and logos/.
    """
    with writing(output) as write:
        motifs = find_motifs(sequences, **given(options))
        motifs.provenance.command = click.get_current_context().meta["ggs.command"]
        write(motifs)
    survey = motifs.survey
    if survey.skipped:
        counts = f"{survey.skipped:,} of {len(survey.sequences):,}"
        click.echo(f"Skipped {counts} records as too short for a motif.", err=True)
    if survey.passed_over:
        click.echo(f"Passed over as repeats: {', '.join(survey.passed_over)}", err=True)
    if motifs and motifs.provenance.database:
        click.echo(f"Names are from {motifs.provenance.database}.", err=True)
    click.echo(str(motifs))
    if survey.more:
        click.echo("Significant motifs are left: raise -n to find them.", err=True)
