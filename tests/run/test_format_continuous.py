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


def two_bananas(x):
    """With an angle, a fixed coordinate and an extra, so that it fills every kind of record."""
    both = np.logaddexp(banana(x[:2]), -((x[0] + 30) ** 2 + x[1] ** 2) / 2)
    return both + np.cos(x[2]), {"sum": x[0] + x[3]}


def modes(**options):
    bounds = [(-40, 400), (-20, 20), (0, 2 * np.pi), (1, 1)]
    return ggs.sample(two_bananas, bounds=bounds, periodic=[2], **options)


FORMAT_2 = {
    "modes": (modes, -10),
    "slice": FORMAT_1["slice"][:2],
    "product-slice": FORMAT_1["product-slice"][:2],
}


def continues(path, call, mean):
    stored = ggs.load(path)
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
    call, mean, total = FORMAT_1[name]
    assert ggs.load(path).draws.sum() == pytest.approx(total, rel=1e-12)
    longer = continues(path, call, mean)
    if name == "density-triangular":
        value, mcse, _ = longer.log_evidence()
        assert abs(value - math.log(2 * math.pi)) < 4.5 * mcse < 0.3


@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2(name, tmp_path):
    path = shutil.copy(Path(__file__).parent / "format-2" / f"{name}.ggs", tmp_path)
    assert ggs.load(path).draws.shape[:2] == (2, 20)
    longer = continues(path, *FORMAT_2[name])
    if name == "modes":
        np.testing.assert_array_equal(longer["sum"], longer["x[0]"] + 1)
        assert [one.weight.value for one in longer.modes] == pytest.approx([0.5, 0.5], abs=0.07)
