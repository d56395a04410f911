"""A stored run of `sample_posterior` opens whole and continues to the exact answer."""

import shutil
from pathlib import Path

import numpy as np
from scipy import stats

import ggs


def sample(**options):
    priors = {"w": stats.dirichlet([1, 1]), "k": stats.poisson(2), "power": 3}
    return ggs.sample_posterior(
        lambda w, k, power: power * np.log(w[0]) - k * np.log(2), priors, chains=2, rng=0, **options
    )


def test_a_stored_run(tmp_path):
    path = shutil.copy(Path(__file__).parent / "format-2" / "posterior.ggs", tmp_path)
    trace = ggs.load(path)
    assert trace["k"].dtype == np.int64
    assert trace["w"].shape == (2, 20, 2)
    longer = sample(checkpoint=path, ess=1000)
    np.testing.assert_array_equal(longer.draws[:, :20], trace.draws)
    found, evidence = longer.expectation(lambda w, k: [w[0], k]), longer.log_evidence()
    assert np.all(abs(found.value - [0.8, 1]) < 4.5 * found.mcse)
    assert abs(evidence.value + np.log(4) + 1) < 4.5 * evidence.mcse
