"""One default run on many workers, for the eight posteriordb models and lynx-hare."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import lynx_hare
import numpy as np
import posteriors
import pytest
from scipy.stats import gmean

import ggs
from ggs.run import active
from ggs.run.calls import Batches
from ggs.run.pool import Pool

NAMES = [*posteriors.MODELS, "lynx_hare"]
SLEEP = 0.05  # seconds a call


def run(data, name, each, **options):
    """A default run from a cold start, which does ``each()`` at every call."""
    if name == "lynx_hare":
        arguments, likelihood = lynx_hare.load(data)[0], lynx_hare.log_likelihood

        def log_likelihood(theta, z_init, sigma):
            each()
            return likelihood(theta, z_init, sigma, *arguments)

        return ggs.sample_posterior(log_likelihood, lynx_hare.PRIORS, rng=0, **options)
    model = posteriors.load(data, name)
    function, x0 = model.log_density, model.cold_start(np.random.default_rng(0))

    def log_density(x):
        each()
        return function(x)

    return ggs.sample(log_density, x0, bounds=model.bounds, rng=0, **options)


def count_rounds(data, name, workers):
    """A run's trace, and its rounds of calls on so many workers if all calls take as long."""
    calls, rows, compute = [], [], Batches._compute

    def counting(self, points):
        rows.append(len(points))
        return compute(self, points)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pool, "width", workers)
        patch.setattr(active, "SLOW_CALL_SECONDS", -1)
        patch.setattr(Batches, "_compute", counting)
        trace = run(data, name, lambda: calls.append(None))
    alone = len(calls) - sum(rows)  # made outside any batch
    return trace, alone + sum(math.ceil(count / workers) for count in rows)


@pytest.fixture(scope="module")
def serial(data):
    traces = {}
    return lambda name: traces.get(name) or traces.setdefault(name, run(data, name, int))


@pytest.mark.parametrize("workers", [64, 256, 1024])
def test_rounds_of_calls(data, serial, report, workers):
    gains = []
    for name in NAMES:
        trace, rounds = count_rounds(data, name, workers)
        np.testing.assert_array_equal(trace.draws, serial(name).draws)
        calls = serial(name).evaluations
        report(f"{name}, {workers} workers", rounds, "rounds", "1 worker", calls, True)
        gains.append(calls / rounds)
    report(f"geometric mean, {workers} workers", gmean(gains), "times fewer rounds")


def sleeping(data, serial, report, name, what, **options):
    """The speed-up over one worker, whose time is taken as its calls' sleep alone."""
    started = time.perf_counter()
    trace = run(data, name, lambda: time.sleep(SLEEP), **options)
    seconds, alone = time.perf_counter() - started, SLEEP * serial(name).evaluations
    np.testing.assert_array_equal(trace.draws, serial(name).draws)
    report(f"{name}, {what}", seconds, "wall s", "1 worker", alone, less_is_better=True)
    return alone / seconds


def test_64_threads(data, serial, report):
    with ThreadPoolExecutor(64) as pool:
        gains = [
            sleeping(data, serial, report, name, "64 threads", executor=pool) for name in NAMES
        ]
    report("geometric mean, 64 threads", gmean(gains), "times as fast")


def test_64_processes(data, serial, report):
    sleeping(data, serial, report, "kidiq", "64 processes, their start included", workers=64)


def test_a_dask_cluster(data, serial, report):
    from distributed import Client, LocalCluster

    shape = {"n_workers": 2, "threads_per_worker": 32}
    with (
        LocalCluster(**shape, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        sleeping(data, serial, report, "kidiq", "Dask, 64 threads", executor=client)
