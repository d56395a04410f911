"""Stored runs of the samplers on R^d open, whole, and continue to the right answer."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from skewed import make_density, run

import ggs

BOUNDS = [(0, None), None]
FACTORS = [lambda x: math.log(x / (1 + x)), lambda x: -x]


def level_set(log_levels, rng):
    level = math.exp(log_levels[0])
    return rng.uniform(level / (1 - level), -log_levels[1])


def banana(x):
    return -(x[1] ** 2) / 20 - 5 * (x[0] - x[1] ** 2) ** 2


def slices(method="stepping_out", **options):
    return ggs.SliceSampler(make_density(), bounds=BOUNDS, method=method).run([1, 1], **options)


# The call, the exact mean of its first coordinate, and the sum of the stored draws.
FORMAT_1 = {
    "density-warm-up": (run, 3, 0),
    "density-triangular": (lambda **o: ggs.sample(banana, [0, 0], **o), 10, 423.8185123470296),
    "slice": (lambda **o: slices("doubling", **o), 3, 291.19669786429745),
    "slice-warm-up": (slices, 3, 0),
    "product-slice": (
        lambda **o: ggs.ProductSliceSampler(FACTORS, level_set).run(1.0, **o),
        1.47738,
        64.89494191536693,
    ),
}


def continues(path, call, mean, total):
    stored = ggs.load(path)
    assert stored.draws.sum() == pytest.approx(total, rel=1e-12)
    longer = call(chains=2, rng=0, checkpoint=path)
    np.testing.assert_array_equal(
        longer.draws[:, : stored.draws.shape[1]].ravel(), stored.draws.ravel()
    )
    found = longer.expectation(lambda x: np.ravel(x)[0])
    assert abs(found.value - mean) < 4.5 * found.mcse
    np.testing.assert_array_equal(ggs.load(path).draws, longer.draws)
    return longer


@pytest.mark.parametrize("name", FORMAT_1)
def test_format_1(name, tmp_path):
    path = shutil.copy(Path(__file__).parent / "format-1" / f"{name}.ggs", tmp_path)
    longer = continues(path, *FORMAT_1[name])
    if name == "density-triangular":
        value, mcse, _ = longer.log_evidence()
        assert abs(value - math.log(2 * math.pi)) < 4.5 * mcse < 0.3
