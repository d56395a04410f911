"""`sample_posterior`: the calls that each kind of prior takes, and lynx-hare beside nautilus."""

import lynx_hare
import numpy as np
import pytest
from exact_priors import CASES
from scipy import stats

import ggs
from ggs.model.parameters import Parameters

SEEDS = range(5)


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_prior(name, report):
    case = CASES[name]()
    traces = [case.sample(rng=seed) for seed in SEEDS]
    report(name, np.median([trace.evaluations for trace in traces]), "calls")
    worst = max(abs(trace.log_evidence().value - case.log_evidence) for trace in traces)
    report(name, worst, "worst error in ln Z")
    assert max(np.abs(part).max() for trace in traces for part in case.errors(trace)) < 5


def test_lynx_hare(data, measure, report):
    args, mean, sd = lynx_hare.load(data)

    def run(seed):
        return ggs.sample_posterior(lynx_hare.log_likelihood, lynx_hare.PRIORS, args=args, rng=seed)

    first, seconds = measure(lambda: run(0))
    traces = [first, *map(run, SEEDS[1:])]
    for trace in traces:
        assert np.abs((trace.draws.mean(axis=(0, 1)) - mean) / sd).max() < 0.2
    evidence = [trace.log_evidence().value for trace in traces]
    report("lynx-hare", np.median([trace.evaluations for trace in traces]), "calls")
    report("lynx-hare", seconds, "CPU seconds")
    report("lynx-hare", f"{np.mean(evidence):.2f} ± {np.std(evidence, ddof=1):.2f}", "ln Z")


def test_lynx_hare_beside_nautilus(data, timed, report):
    nautilus = pytest.importorskip("nautilus")
    args, *_ = lynx_hare.load(data)
    priors = list(lynx_hare.PRIORS.values())

    def transform(cube):
        parts = np.split(cube, [4, 6], axis=1)
        return np.hstack([prior.ppf(part) for prior, part in zip(priors, parts, strict=True)])

    def rows(points):
        values = [lynx_hare.log_likelihood(*np.split(x, [4, 6]), *args) for x in points]
        return np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)

    # Far cheaper than its defaults, for an ESS like that of ggs.
    peer = nautilus.Sampler(transform, rows, 8, n_live=500, n_networks=1, vectorized=True, seed=0)
    _, theirs = timed(lambda: peer.run(n_eff=1000))
    trace, ours = timed(
        lambda: ggs.sample_posterior(lynx_hare.log_likelihood, lynx_hare.PRIORS, args=args, rng=0)
    )
    report("lynx-hare", trace.evaluations, "calls", "nautilus", peer.n_like, less_is_better=True)
    report("lynx-hare", ours, "CPU seconds", "nautilus", theirs, less_is_better=True)
    report("lynx-hare", f"{trace.log_evidence().value:.2f}", "ln Z", f"nautilus: {peer.log_z:.2f}")
    assert trace.log_evidence().value == pytest.approx(peer.log_z, abs=0.5)


def test_the_cost_of_the_priors(timed, report):
    priors = {"a": stats.gamma(np.full(5, 2)), "b": stats.t(np.full(5, 4))}
    parameters, seconds = timed(lambda: Parameters(priors))
    report("two tables", 1e3 * seconds, "ms to build")
    u = parameters.from_unit(np.random.default_rng(0).random((10**6, 10)))
    (x, _), ours = timed(lambda: parameters.transform(u))
    _, theirs = timed(
        lambda: [priors["a"].logpdf(v[:5]) + priors["b"].logpdf(v[5:]) for v in x[:1000]]
    )
    report("ten priors", ours, "µs a call", "SciPy's logpdf", 1e3 * theirs, less_is_better=True)
