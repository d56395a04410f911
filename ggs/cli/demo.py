"""``ggs demo``: each job once, on small real data."""

from __future__ import annotations

import importlib
import time

import click

#: Each is a module of ``ggs.cli.demos`` whose docstring is its title and whose ``run(seed)``
#: yields the lines to print.
PARTS = ["densities", "periods", "toolkit", "components", "motifs", "resequence", "segment"]


@click.command("demo")
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Seed.  [default: 0]")
def command(parts: tuple[str, ...], seed: int) -> None:
    """Run each job, or the named ones, on small real data."""
    for name in parts or PARTS:
        part = importlib.import_module(f"ggs.cli.demos.{name}")
        click.secho(part.__doc__ or name, bold=True)
        started = time.perf_counter()
        for text in part.run(seed):
            for line in str(text).splitlines():
                click.echo(f"  {line}")
        click.secho(f"  ({time.perf_counter() - started:.2f} s)\n", dim=True)
