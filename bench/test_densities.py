"""ggs.sample beside emcee, nutpie and JAGS.

The figure is the minimum bulk ESS a CPU second. ggs starts cold and pays for its warm-up and its
convergence checks; no peer pays for diagnostics, and nobody for imports or compiling.
"""

import shutil
import statistics
import subprocess
import sys
import time
import tracemalloc

import density_peers as peers
import numpy as np
import posteriors
import pytest

import ggs

ESS = 10_000
EMCEE_STEPS = {"gaussian-50": 8000, "diamonds": 2000, "gp_pois_regr": 20_000}
RATIOS = {False: [], True: []}  # by whether the density is vectorized
VECTORIZED = ["paper", "gaussian-10", "gaussian-50", "arK", "earnings", "eight_schools", "kidiq"]
VECTORIZED += ["low_dim_gauss_mix"]


def model_of(name, request):
    if name == "paper":
        return posteriors.paper()
    if name.startswith("gaussian"):
        return posteriors.gaussian(int(name.split("-")[1]))
    return posteriors.load(request.getfixturevalue("data"), name)


def rate_of_ggs(model, log_density, measure, ess=ESS, **options):
    """The median over five seeds."""
    seeds = iter(range(6))

    def run():
        seed = next(seeds)
        x0 = model.cold_start(np.random.default_rng(seed))
        return ggs.sample(
            log_density, x0, bounds=model.bounds, ess=ess, rng=seed, workers=1, **options
        )

    run()
    trace, seconds = measure(run, rounds=5)
    assert model.error(trace) < 0.1
    return peers.least_ess(trace.draws) / seconds


@pytest.mark.parametrize("name", ["paper", "gaussian-10", "gaussian-50", *posteriors.MODELS])
def test_numpy_density_beside_emcee(name, request, measure, timed, report):
    model = model_of(name, request)
    draws, seconds = timed(lambda: peers.run_emcee(model, EMCEE_STEPS.get(name, 8000)))
    ours, theirs = rate_of_ggs(model, model.log_density, measure), peers.least_ess(draws) / seconds
    report(f"{name}, NumPy", ours, "ESS/s", "emcee DEMove", theirs)
    RATIOS[False].append(ours / theirs)


@pytest.mark.parametrize("name", VECTORIZED)
def test_vectorized_density_beside_emcee(name, request, measure, timed, report):
    model = model_of(name, request)
    rows, points = peers.vectorized(name, model.data), model.mean + np.outer([0, 1], model.sd)
    np.testing.assert_allclose(rows(points), [model.log_density(x) for x in points])
    draws, seconds = timed(lambda: peers.run_emcee(model, EMCEE_STEPS.get(name, 8000), rows))
    ours = rate_of_ggs(model, rows, measure, vectorized=True)
    theirs = peers.least_ess(draws) / seconds
    report(f"{name}, vectorized", ours, "ESS/s", "emcee DEMove, vectorized", theirs)
    RATIOS[True].append(ours / theirs)


@pytest.mark.parametrize("vectorized", RATIOS)
def test_geometric_mean_over_emcee(vectorized, report):
    if not (ratios := RATIOS[vectorized]):
        pytest.skip("it sums up the cases beside emcee")
    what = (
        f"geometric mean of the {len(ratios)} {'vectorized' if vectorized else 'plain'} densities"
    )
    report(what, statistics.geometric_mean(ratios), "ratio")


@pytest.mark.parametrize("ess", [ESS, 10 * ESS])
@pytest.mark.parametrize("name", ["gaussian-10", "eight_schools", "kidiq", "earnings"])
def test_compiled_density_beside_nutpie(name, ess, request, measure, timed, report):
    model = model_of(name, request)
    run = peers.nutpie_runner(name, model.data)
    needed = int(1000 * ess / peers.least_ess(run(1000)))
    draws, seconds = timed(lambda: run(needed))
    ours = rate_of_ggs(model, peers.compiled(name, model.data), measure, ess)
    theirs = peers.least_ess(draws) / seconds
    report(f"{name}, numba, ESS {ess:,}", ours, "ESS/s", "nutpie low-rank", theirs)


@pytest.mark.parametrize("size", [50, 100])
def test_a_large_hierarchy_beside_nutpie(size, timed, report):
    log_density, bounds, run = peers.hierarchy(size)
    run(100)
    draws, seconds = timed(lambda: run(1000))
    trace, ours = timed(lambda: ggs.sample(log_density, np.ones(size), bounds=bounds, rng=0))
    error = np.abs(trace.draws.mean((0, 1)) - draws.mean((0, 1))) / draws.std((0, 1))
    assert error.max() < 0.2
    rates = peers.least_ess(trace.draws) / ours, peers.least_ess(draws) / seconds
    report(f"hierarchy, {size}-d", rates[0], "ESS/s", "nutpie low-rank", rates[1])
    report(f"hierarchy, {size}-d", trace.evaluations, "calls")


@pytest.mark.skipif(not shutil.which("jags"), reason="jags is not on PATH")
@pytest.mark.parametrize("ess", [ESS, 10 * ESS])
def test_compiled_density_beside_jags(ess, tmp_path, measure, timed, report):
    draws = 250_000  # JAGS is timed on a long run that writes nothing, so start-up does not count
    peers.run_jags(tmp_path, draws, write=True)
    _, seconds = timed(lambda: peers.run_jags(tmp_path, draws, write=False))
    theirs = peers.least_ess(peers.read_jags(tmp_path)) / seconds
    ours = rate_of_ggs(posteriors.paper(), peers.compiled("paper", None), measure, ess)
    report(f"paper, numba, ESS {ess:,}", ours, "ESS/s", "JAGS", theirs)


def wall_seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def test_two_threads(request, measure, report):
    model = model_of("earnings", request)
    density = peers.compiled("earnings", model.data)

    def seconds(workers):
        options = {"bounds": model.bounds, "draws": 500_000, "rng": 0, "workers": workers}
        return min(
            wall_seconds(lambda: ggs.sample(density, model.mean, **options)) for _ in range(3)
        )

    two, _ = measure(lambda: seconds(2))
    report("earnings, numba, 2 threads", two, "wall s", "1 thread", seconds(1), less_is_better=True)


def test_import_time(tmp_path, monkeypatch, measure, report):
    # An installed package has its bytecode cached; a checkout may not.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    code = "import numpy, time; t = time.perf_counter(); import ggs; print(time.perf_counter() - t)"
    command = [sys.executable, "-c", code]
    times, _ = measure(lambda: [float(subprocess.check_output(command)) for _ in range(9)])
    report("import ggs, after NumPy", statistics.median(times), "s")


def test_memory_kept(measure, report):
    def run():
        tracemalloc.start()
        trace = ggs.sample(lambda x: -x @ x / 2, np.ones(50), draws=50_000, rng=0)
        size = trace.draws.nbytes
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return kept / size

    ggs.sample(lambda x: -x * x, 0)
    report("memory that a 50-d trace keeps", measure(run)[0], "times its draws")
