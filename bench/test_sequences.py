"""Reading and coding sequences, beside Biopython's parser, which only splits the text."""

import numpy as np
import pytest
from Bio.SeqIO.FastaIO import SimpleFastaParser

from ggs.bio.sequences import read_sequences


@pytest.mark.parametrize(("records", "lines"), [(200_000, 2), (1, 5_000_000)])
def test_reading(records, lines, tmp_path, measure, timed, report):
    rng = np.random.default_rng(0)
    line = "".join(rng.choice(list("ACGTacgtN"), 50)) + "\n"
    with (path := tmp_path / "in.fa").open("w") as file:
        file.writelines(f">record{i}\n{line * lines}" for i in range(records))

    def biopython():
        with path.open() as file:
            return sum(len(letters) for _, letters in SimpleFastaParser(file))

    found, ours = measure(lambda: read_sequences(path))
    letters, theirs = timed(biopython)
    assert len(found.codes) == letters
    what = f"reading {letters // 10**6} Mb in {records:,} records"
    report(what, ours, "CPU s", "Biopython", theirs, less_is_better=True)
