"""Stored resequencing runs open whole, and continue to the right sequence."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import ggs
from ggs import datasets

REFERENCE, TARGET = (datasets.brca1()[name][:1500] for name in ("human", "chimpanzee"))
CALLS = {
    "kept": (9, {}),
    "warming": (9, {}),
    "random": (11, {"start": "random", "warmup": 100}),
}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", CALLS)
def test_a_stored_run_continues(tmp_path, version, name):
    stored = Path(__file__).parent / f"format-{version}" / "resequencing" / f"{name}.ggs"
    path = shutil.copy(stored, tmp_path)
    before = ggs.load(path).log_density
    assert before.shape == (2, 0 if name == "warming" else 20)
    k, options = CALLS[name]
    result = ggs.resequence(
        REFERENCE, ggs.spectrum(TARGET, k), rng=0, chains=2, draws=200, checkpoint=path, **options
    )
    assert np.array_equal(result.trace.log_density[:, : before.shape[1]], before)
    assert result.sequence == TARGET
    assert result.confidence.min() > 0.95
