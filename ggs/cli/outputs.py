"""Output files that are named one by one."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ggs._files import descriptor_of


class _Output(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return Path("-") if descriptor_of(value) == 1 else super().convert(value, param, ctx)


#: The type of an output file. Every name of standard output becomes ``-``.
OUTPUT = _Output(allow_dash=True, dir_okay=False, readable=False, path_type=Path)
