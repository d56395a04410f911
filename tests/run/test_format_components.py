"""Stored runs of `sample_components` open whole and continue to the exact answer."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import ggs

COUNT = stats.poisson(2)


def tilt(components, shared):
    return -components.sum() - shared[0]


def sample(function=tilt, count=COUNT, scale=1, **options):
    model = {"a": stats.expon()}, count, {"s": stats.expon(0, scale)}
    return ggs.sample_components(function, *model, chains=2, rng=0, **options)


@pytest.mark.parametrize("phase", ["warming", "kept"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_run(version, phase, tmp_path):
    stored = Path(__file__).parent / f"format-{version}" / f"components-{phase}.ggs"
    trace = ggs.load(path := shutil.copy(stored, tmp_path))
    assert trace.component_names == ["a"]
    assert trace.count.size
    for chain, draw in np.ndindex(trace.count.shape):
        rows, shared = trace.components[chain, draw], trace.shared[chain, draw]
        expected = tilt(rows, shared) + COUNT.logpmf(len(rows))
        assert trace.log_density[chain, draw] == pytest.approx(expected)
    for other in {"count": stats.poisson(3)}, {"scale": 1.2}:
        with pytest.raises(ggs.CheckpointError, match="another problem"):
            sample(checkpoint=path, **other)
    longer = sample(checkpoint=path, ess=2000)
    assert longer.converged
    if phase == "kept":
        np.testing.assert_array_equal(longer.shared[:, :20], trace.shared)
        assert trace.bayes_factor(1, against=0).value == pytest.approx(0.5, rel=0.7)
    found = longer.expectation(lambda rows, shared: [len(rows), rows.sum(), shared[0]])
    assert np.all(abs(found.value - [1, 0.5, 0.5]) < 4.5 * found.mcse)
