"""Stored segmentations of every format open whole, and continue."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from exact_segmentation import coded, recursion

import ggs

TEXT = "AT" * 40 + "GC" * 12 + "AATG" * 15 + "GGCA" * 10
OPTIONS = {"chains": 2, "rng": 0}


@pytest.mark.parametrize(
    ("file", "rate", "draws"),
    [
        ("format-1/segmentation/kept.ggs", 0.01, 50),
        ("format-1/segmentation/warming.ggs", None, 32),
        ("format-2/segmentation/kept.ggs", 0.01, 50),
    ],
)
def test_it_opens_and_continues(file, rate, draws, tmp_path):
    path = shutil.copy(Path(__file__).parent / file, tmp_path)
    stored = ggs.load(path)
    assert stored["count"].shape == (2, draws)
    result = ggs.segment({"t": TEXT}, rate=rate, checkpoint=path, ess=2000, **OPTIONS)
    assert result.converged
    if rate:
        np.testing.assert_array_equal(result.count[:, :draws], stored["count"])
        earlier, later = np.split(result.trace.log_density, [draws], axis=1)
        assert earlier.mean() == pytest.approx(later.mean(), abs=later.std())
        exact = recursion(coded(TEXT, ["AT", "GC"]), 2, rate)
    else:
        exact = ggs.segment(TEXT, rng=1).probability
    np.testing.assert_allclose(result.probability, exact, atol=0.005)
    assert result.count.mean() == pytest.approx(exact.sum(), abs=0.1)
