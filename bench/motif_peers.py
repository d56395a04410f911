"""Other motif finders, each asked for three motifs with its own defaults."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

# The arguments, and the file that holds the matrices. BioProspector must be told a width.
PEERS = {
    "streme": ("--p in.fa --dna --nmotifs 3 --text --verbosity 1", None),
    "BioProspector": ("-i in.fa -W 10 -r 3 -o out.txt", "out.txt"),
    "ProSampler": ("-i in.fa -b 3 -m 3 -o out", "out.meme"),
}
_ROW = re.compile(r"^(?:\d+ )?" + r" *(\d+\.\d+)" * 4, re.MULTILINE)


def first_motif(program, sequences):
    """The matrix that a peer ranks first, significant or not, or None."""
    arguments, name = PEERS[program]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.fa").write_text("".join(f">s{i}\n{s}\n" for i, s in enumerate(sequences)))
        # ProSampler fails when it finds nothing.
        done = subprocess.run(
            [program, *arguments.split()], cwd=folder, capture_output=True, text=True
        )
        path = Path(folder, name or "")
        text = path.read_text() if path.is_file() else done.stdout
    motifs = re.split(r"^(?:MOTIF |Motif #)", text, flags=re.MULTILINE)[1:]
    if not motifs:
        return None
    rows = np.array(_ROW.findall(motifs[0]), float)
    return rows / rows.sum(1, keepdims=True)
