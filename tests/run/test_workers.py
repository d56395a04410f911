"""Workers have the caller's density, or say that they do not."""

import importlib
import os
import subprocess
import sys
import uuid
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import loky
import numpy as np
import pytest
from skewed import assert_same

import ggs
from ggs.run.pool import Pool

SOURCE = """
import threading

centre, reach, ready, lock = 0.0, 1, False, None

class Settings:
    slope = 0.0

def offset(x):
    global ready, lock
    if not ready:
        ready, lock = True, threading.Lock()
    with lock:
        return x - centre

def log_density(x):
    return -offset(x) ** 2 / 2 + Settings.slope * x

class Model:
    def __call__(self, x):
        return log_density(x)

def propose(x, rng):
    return x + reach * rng.normal()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(path := tmp_path_factory.mktemp("models"))
        yield path


@pytest.fixture(scope="module")
def executor(folder):
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        yield executor


@pytest.fixture
def module(folder):
    name = f"model_{uuid.uuid4().hex}"
    (folder / f"{name}.py").write_text(SOURCE)
    importlib.invalidate_caches()
    yield importlib.import_module(name)
    del sys.modules[name]


@pytest.mark.parametrize("form", ["function", "object", "lambda"])
def test_globals_that_the_script_set_reach_the_workers(module, executor, form):
    function = {
        "function": module.log_density,
        "object": module.Model(),
        "lambda": lambda x: module.log_density(x),
    }[form]
    for module.centre in 5.0, -2.0:
        trace = ggs.SliceSampler(function).run(0.0, draws=100, executor=executor, rng=0)
        assert trace.draws.mean() == pytest.approx(module.centre, abs=0.4)


def test_so_do_those_of_a_proposal(module, executor):
    module.reach = 3
    sampler = ggs.MetropolisHastings(module.log_density, module.propose)
    assert_same(
        sampler.run(0.0, draws=50, executor=executor, rng=0), sampler.run(0.0, draws=50, rng=0)
    )


@pytest.mark.parametrize("start", [1.0, 0.0], ids=["at the start", "only elsewhere"])
def test_any_other_difference_is_an_error(module, executor, start):
    module.Settings.slope = 5.0
    for sampler in (
        ggs.SliceSampler(module.log_density),
        ggs.MetropolisHastings(module.log_density, module.propose),
    ):
        with pytest.raises(ggs.DensityError, match="worker's log density differs from yours"):
            sampler.run(start, executor=executor, rng=0)


def test_idle_processes_do_not_keep_an_old_environment(monkeypatch):
    def log_density(x):
        return -((x - float(os.environ["CENTRE"])) ** 2) / 2

    for centre in 0, 5:
        monkeypatch.setenv("CENTRE", str(centre))
        trace = ggs.SliceSampler(log_density).run(0.0, draws=100, workers=2, rng=0)
        assert trace.draws.mean() == pytest.approx(centre, abs=0.4)


def test_the_users_loky_executor_is_left_alone():
    own = loky.get_reusable_executor(1)
    try:
        ggs.SliceSampler(lambda x: -x * x).run(0.0, draws=10, workers=2)
        assert own.submit(abs, -1).result() == 1
    finally:
        own.shutdown()


def test_threads_respect_a_cpu_quota(monkeypatch):
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda count: 1)
    with Pool(True, None, None) as pool:
        assert pool.width == 1


def test_sampling_a_density_imports_no_other_sampler():
    code = (
        "import ggs, sys; ggs.SliceSampler(lambda x: -x * x).run(0).summary(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    others = "ggs.bio", "ggs.components", "ggs.generalized", "arviz", "scipy"
    assert not [name for name in loaded if name.startswith(others)]
    assert {"segment", "sample"} <= set(ggs.__all__)


def test_large_sets_count_toward_the_size_limit():
    sampler = ggs.MetropolisHastings(lambda x: 0.0, lambda x, rng: x ^ {int(rng.integers(9))})
    with pytest.raises(ValueError, match="limit is 64 GiB"):
        sampler.run(frozenset(np.arange(50_000).tolist()), draws=100_000, warmup=0)


def test_a_closure_makes_no_worker_import_its_module(module, executor):
    closure = eval("lambda x: -((x - centre) ** 2)", vars(module))
    ggs.SliceSampler(closure).run(0.0, draws=10, executor=executor)
    assert module.__name__ not in executor.submit(eval, "list(__import__('sys').modules)").result()
