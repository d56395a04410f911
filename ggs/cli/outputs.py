"""Output files that are named one by one."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

#: The type of an output file or ``-``.
OUTPUT = click.Path(allow_dash=True, dir_okay=False, readable=False, path_type=Path)


def keep_inputs(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Refuse to write over an input."""
    for output in outputs:
        if output.is_file() and any(one.exists() and one.samefile(output) for one in inputs):
            raise ValueError(f"{output} is an input, and cannot also be an output")
