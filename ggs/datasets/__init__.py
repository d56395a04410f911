"""Small real data sets for examples. Each loader's docstring gives the source."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_FOLDER = Path(__file__).parent


def phage_lambda() -> Path:
    """The genome of phage lambda, 48,502 bases, as a gzipped FASTA file.

    RefSeq NC_001416.1, from the examples of Bowtie 2 (Debian's ``bowtie2-examples``).
    """
    return _FOLDER / "lambda.fa.gz"


def brca1() -> dict[str, str]:
    """2,838 bases of BRCA1 exon 11, under "human" and "chimpanzee". They align without gaps.

    From the example data of cogent3, copyright Gavin Huttley, under the BSD-3-Clause licence in
    ``brca1.LICENSE``.
    """
    from ggs.bio.sequences import read_sequences

    records = read_sequences(_FOLDER / "brca1.fa")
    return {name: records.text(index) for index, name in enumerate(records.names)}


def coal() -> NDArray[np.float64]:
    """The dates, in years and in order, of 191 British coal-mine explosions from 1851 to 1962.

    Each killed ten or more. From Jarrett (1979), "A note on the intervals between coal-mining
    disasters", Biometrika 66, through the R package ``boot`` by Angelo Canty and Brian Ripley.
    """
    return np.loadtxt(_FOLDER / "coal.txt")


def gene_starts() -> dict[str, str]:
    """The 30 bases before each of 500 genes of Staphylococcus aureus, by place in its genome.

    Most hold the Shine-Dalgarno motif, AGGAGG. The genome is that of strain N315 (RefSeq
    NC_002745.2), from the examples of Ragout, and the genes were called with Pyrodigal.
    """
    words = (_FOLDER / "gene_starts.fa").read_text().replace(">", "").split()
    return dict(zip(words[::2], words[1::2], strict=True))
