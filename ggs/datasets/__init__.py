"""Small real data sets for examples. Each loader's docstring gives the source."""

from __future__ import annotations

from pathlib import Path

_FOLDER = Path(__file__).parent


def phage_lambda() -> Path:
    """The genome of phage lambda, 48,502 bases, as a gzipped FASTA file.

    RefSeq NC_001416.1, from the examples of Bowtie 2 (Debian's ``bowtie2-examples``).
    """
    return _FOLDER / "lambda.fa.gz"
