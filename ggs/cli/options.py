"""Arguments and options that the commands share, under the library's names."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ggs._files import protect
from ggs.run.options import DEFAULT_ESS, Options

_Command = TypeVar("_Command", bound=Callable[..., Any])


class _Protected(click.Path):
    """A file that no output of the command may replace."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        protect(value)
        return super().convert(value, param, ctx)


#: The type of an input file or ``-``. The reader reports a missing one, as it does in the library.
INPUT = _Protected(allow_dash=True, readable=False, path_type=Path)


def _count(least: int, help: str, **more: Any) -> dict[str, Any]:
    return {"type": click.IntRange(least), "metavar": "N", "help": help, **more}


_RUN_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "rng": ("--seed", _count(0, "Seed for a repeatable result.")),
    "ess": (
        "--ess",
        {
            "type": click.FloatRange(0, min_open=True),
            "metavar": "N",
            "help": f"Run until this effective sample size.  [default: {DEFAULT_ESS}]",
        },
    ),
    "draws": ("--draws", _count(1, "Keep exactly this many draws a chain instead.")),
    "max_draws": ("--max-draws", _count(4, "The budget of draws a chain for reaching --ess.")),
    "warmup": ("--warmup", _count(0, "Draws a chain to discard.  [default: until settled]")),
    "thin": ("--thin", _count(1, f"Keep every so many draws.  [default: {Options.thin}]")),
    "chains": ("--chains", _count(1, f"Independent chains.  [default: {Options.chains}]")),
    "workers": ("--workers", _count(1, "Threads.  [default: every core]")),
    "checkpoint": (
        "--checkpoint",
        {
            "type": _Protected(dir_okay=False, path_type=Path),
            "help": "Save the run here; the same command resumes it.",
        },
    ),
    "progress": (
        "--progress/--no-progress",
        {"default": None, "help": "Show progress on stderr.  [default: in a terminal]"},
    ),
}


def run_options(*names: str) -> Callable[[_Command], _Command]:
    """Add the named run options, or all of them. ``rng`` is spelled ``--seed``.

    The command takes them as ``**options`` and hands ``**given(options)`` to the library.
    """

    def decorate(command: _Command) -> _Command:
        for name in reversed(names or list(_RUN_OPTIONS)):
            flag, settings = _RUN_OPTIONS[name]
            command = click.option(flag, name, **settings)(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults hold for the others."""
    source = click.get_current_context().get_parameter_source
    default = click.core.ParameterSource.DEFAULT
    return {name: value for name, value in options.items() if source(name) is not default}


def _folder(_: click.Context, __: click.Parameter, path: Path) -> Path:
    if path == Path("-"):
        raise click.BadParameter("this command writes several files, so name a folder.")
    return path


alphabet_option = click.option(
    "--alphabet",
    metavar="NAME",
    help="dna, rna, protein, or the letters themselves.  [default: detected]",
)
mask_lowercase_option = click.option(
    "--mask-lowercase", is_flag=True, help="Treat lower-case letters as N."
)
output_folder_option = click.option(
    "-o",
    "--output",
    required=True,
    metavar="DIR",
    type=click.Path(path_type=Path),
    callback=_folder,
    help="The folder to write to; made if missing.",
)
