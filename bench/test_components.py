"""Speed on Green's coal model, spectra, grids and layers, and accuracy on several modes."""

import math
import random
import time

import component_problems
import numba
import numpy as np
import pytest
from scipy import stats

import ggs
from ggs.cli.demos.components import FIRST, LAST, log_likelihood, priors
from ggs.components.kernel import ComponentKernel
from ggs.components.model import ComponentModel
from ggs.results.diagnostics import diagnose
from ggs.run.runner import run

EXACT_MEAN = 3.316
MEAN_RATE = 365.25 / 200
compiled = numba.njit(log_likelihood)


def ess_of(counts):
    ess = diagnose(counts).ess
    assert abs(counts.mean() - EXACT_MEAN) < 4 * counts.std() / math.sqrt(ess)
    return ess


@pytest.fixture(scope="module")
def bayesbay_rate():
    """Births from the prior, and random walks with steps of about the posterior's spread."""
    bb = pytest.importorskip("bayesbay")
    random.seed(0)

    def rate(name, step):
        def log_prior(value, position=None):
            return -value / MEAN_RATE if value > 0 else -math.inf

        return bb.prior.CustomPrior(
            name, log_prior, lambda _: random.expovariate(1 / MEAN_RATE), step
        )

    space = bb.parameterization.ParameterSpace
    parameters = [bb.prior.UniformPrior("year", FIRST, LAST, 5), rate("rate", 0.4)]
    changes = space("changes", None, 1, 30, 0.2, parameters)  # it fails at 0, which has no mass
    shared = space("shared", 1, parameters=[rate("first_rate", 0.6)])

    def log_like(state):
        years, rates = state["changes"]["year"], state["changes"]["rate"]
        first, k = state["shared"]["first_rate"], len(years)
        if first[0] <= 0 or rates.min() <= 0:
            return -math.inf
        # Its prior on the count is uniform, so the Poisson one goes here.
        poisson = k * math.log(3) - math.lgamma(k + 1)
        return log_likelihood(np.array([years, rates]).T, first) + poisson

    inversion = bb.BayesianInversion(
        bb.parameterization.Parameterization([changes, shared]),
        bb.likelihood.LogLikelihood(log_like_func=log_like),
        n_chains=4,
        save_dpred=False,
    )
    started = time.process_time()
    inversion.run(None, 100_000, 5000, 20, verbose=False, parallel_config={"n_jobs": 1})
    seconds = time.process_time() - started
    counts = inversion.get_results(concatenate_chains=False)["changes.n_dimensions"]
    return ess_of(np.array(counts)) / seconds


@pytest.mark.parametrize("kind", ["Python", "numba"])
def test_coal(kind, measure, report, bayesbay_rate):
    function = log_likelihood if kind == "Python" else compiled
    ggs.sample_components(function, **priors(), draws=10, warmup=30).summary()  # compile, import
    traces, seconds = measure(
        lambda: [ggs.sample_components(function, **priors(), rng=seed) for seed in range(4)]
    )
    ess = sum(ess_of(trace.count) for trace in traces)
    report(f"coal, {kind} likelihood", ess / seconds, "ESS(k)/s", "BayesBay", bayesbay_rate)


def test_max_s_beside_the_plain_r_step(measure, report):
    def per_evaluation(max_s):
        kernel = ComponentKernel(ComponentModel(compiled, **priors()), max_s=max_s)
        traces = [run(kernel, None, {"ess": 10_000, "rng": seed}) for seed in range(4)]
        return 1000 * sum(ess_of(t.count) for t in traces) / sum(t.evaluations for t in traces)

    ours, _ = measure(lambda: per_evaluation(True))
    report("coal, max-s", ours, "ESS(k)/1,000 evaluations", "plain R-step", per_evaluation(False))


@pytest.mark.parametrize(("peaks", "width"), [(3, 0.02), (10, 0.002)])
def test_spectrum(peaks, width, measure, report):
    rng = np.random.default_rng(peaks)
    x = np.linspace(0, 1, round(4 / width))
    y = rng.normal(0, 0.1, len(x))
    for place in (np.arange(peaks) + rng.uniform(0.2, 0.8, peaks)) / peaks:
        y += rng.uniform(1, 5) * np.exp(-0.5 * ((x - place) / width) ** 2)

    @numba.njit
    def fit(components, shared):
        rest = y.copy()
        for place, height, spread in components:
            for i in range(np.searchsorted(x, place - 7 * spread), len(x)):
                if x[i] > place + 7 * spread:
                    break
                rest[i] -= height * math.exp(-0.5 * ((x[i] - place) / spread) ** 2)
        return -0.5 * (rest**2).sum() / shared[0] ** 2 - len(x) * math.log(shared[0])

    model = {
        "component": {
            "place": stats.uniform(),
            "height": stats.uniform(0, 10),
            "width": stats.loguniform(width / 3, width * 3),
        },
        "count": stats.poisson(5),
        "shared": {"noise": stats.loguniform(1e-3, 10)},
    }
    ggs.sample_components(fit, **model, draws=1, warmup=0)
    trace, seconds = measure(lambda: ggs.sample_components(fit, **model, rng=0))
    assert np.bincount(trace.count.ravel()).argmax() == peaks
    report(f"{peaks} peaks, to convergence", seconds, "CPU s")
    report(f"{peaks} peaks, to convergence", trace.evaluations, "evaluations")


@pytest.mark.parametrize("bins", [15, 150])
def test_grid(bins, measure, report):
    levels = np.random.default_rng(1).normal(0, 2, bins)
    model, exact = component_problems.equal_bins(np.repeat(levels, 3), 0.1, 2 * bins)
    ggs.sample_components(**model, draws=1, warmup=0)
    trace, seconds = measure(lambda: ggs.sample_components(**model, rng=0))
    assert trace.count_posterior()[bins].value == pytest.approx(exact[bins], abs=0.02)
    report(f"{bins} equal bins, to convergence", seconds, "CPU s")
    report(f"{bins} equal bins, to convergence", trace.evaluations, "evaluations")


def test_layers(measure, report):
    def default_run(seed):
        return ggs.sample_components(**component_problems.layers(seed), rng=seed).evaluations

    calls, _ = measure(lambda: [default_run(seed) for seed in range(5)])
    report("five Voronoi layers, median", float(np.median(calls)), "evaluations")


@pytest.mark.parametrize("make", component_problems.PROBLEMS)
def test_modes(make, measure, report):
    def error_and_calls(seed):
        problem = make(seed)
        trace = ggs.sample_components(**problem.model, rng=seed)
        return abs(trace.expectation(problem.event).value - problem.exact).max(), trace.evaluations

    found, _ = measure(lambda: np.array([error_and_calls(seed) for seed in range(5)]))
    assert found[:, 0].max() < 0.08
    report(f"{make.__name__}, worst of five", found[:, 0].max(), "error in a weight")
    report(f"{make.__name__}, median", float(np.median(found[:, 1])), "evaluations")
