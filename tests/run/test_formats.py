"""Files written by each format version open, whole, and continue."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from skewed import make_density, run

import ggs


@pytest.fixture
def stored(tmp_path):
    return lambda name: shutil.copy(Path(__file__).parent / "format-1" / name, tmp_path)


def subsets(**options):
    sampler = ggs.MetropolisHastings(lambda x: -len(x), lambda x, rng: x ^ {int(rng.integers(5))})
    return sampler.run(frozenset(), chains=2, rng=0, **options)


def test_a_density_in_format_1(stored):
    path = stored("density.ggs")
    trace = ggs.load(path)
    assert (trace.names, trace.draws.shape) == (["a", "b"], (2, 20, 2))
    assert trace.draws[1, -1].tolist() == [1.0620011360181234, 1.996297772898476]
    np.testing.assert_allclose(trace.log_density, make_density()(trace.draws.T).T)
    longer = run(chains=2, ess=2000, checkpoint=path)
    np.testing.assert_array_equal(longer.draws[:, :20], trace.draws)
    assert abs(longer["a"].mean() - 3) < 4 * longer.summary()["a"].mcse


def test_python_states_in_format_1(stored):
    path = stored("subsets.ggs")
    trace = ggs.load(path)
    assert trace.draws.shape == (2, 20)
    assert [-len(x) for x in trace.draws.flat] == trace.log_density.ravel().tolist()
    longer = subsets(checkpoint=path)
    np.testing.assert_array_equal(longer.draws[:, :20], trace.draws)
    size = longer.expectation(len)
    assert abs(size.value - 5 / (1 + np.e)) < 4 * size.mcse


def test_a_new_process_loads_each_class_of_trace():
    kinds = {
        "modes.ggs": "DensityTrace",
        "posterior.ggs": "PosteriorTrace",
        "states/gibbs-finished.ggs": "StateTrace",
        "components-kept.ggs": "ComponentTrace",
        "motifs/sites.ggs": "SiteTrace",
    }
    code = "import ggs, sys; print(*(type(ggs.load(path)).__name__ for path in sys.argv[1:]))"
    paths = [Path(__file__).parent / "format-2" / name for name in kinds]
    printed = subprocess.check_output([sys.executable, "-c", code, *paths], text=True)
    assert printed.split() == list(kinds.values())
