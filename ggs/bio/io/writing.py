"""Writing text files that the field's tools can index."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write text, as BGZF if the name ends in .gz: that is gzip which bcftools can index."""
    if path.suffix == ".gz":
        from Bio.bgzf import BgzfWriter

        with BgzfWriter(path) as packed:
            for line in lines:
                packed.write(line.encode())
    else:
        with path.open("w", encoding="utf-8") as plain:
            plain.writelines(lines)
