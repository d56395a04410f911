"""``ggs motifs``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ggs._files import replacing_all
from ggs.bio.motifs import Motifs, find_motifs
from ggs.cli.options import (
    INPUT,
    alphabet_option,
    given,
    mask_lowercase_option,
    output_folder_option,
    run_options,
)


def _width(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    least, dash, most = text.partition("-")
    try:
        return int(least), int(most if dash else least)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not like 8 or 6-30.") from None


@click.command("motifs", context_settings={"show_default": True})
@click.argument("sequences", type=INPUT)
@output_folder_option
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
@click.option(
    "--control", type=INPUT, metavar="FILE", help="Sequences in which a motif must be rarer."
)
@alphabet_option
@mask_lowercase_option
@run_options()
def command(sequences: Path, output: Path, **options: Any) -> None:
    """Find the motifs that SEQUENCES share.

    SEQUENCES is FASTA, FASTQ or one sequence a line, gzipped or not, or - for standard input.
    Writes motifs.meme, sites.bed and report.html.
    """
    files = [output / name for name in Motifs.FILES]
    with replacing_all(*files) as paths:
        motifs = find_motifs(sequences, **given(options))
        for path, text in zip(paths, motifs.texts(), strict=True):
            path.write_text(text, encoding="utf-8")
    if skipped := motifs.survey.skipped:
        total = len(motifs.survey.sequences)
        click.echo(f"Skipped {skipped:,} of {total:,} records as too short for a motif.", err=True)
    if repeats := motifs.survey.passed_over:
        click.echo(
            f"Passed over as repeats, or as too wide for --width: {', '.join(repeats)}", err=True
        )
    click.echo(str(motifs))
