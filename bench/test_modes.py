"""ggs.sample on posteriors with several modes, beside nautilus and dynesty, and on a real orbit."""

import statistics

import numpy as np
import pytest
from hard_cases import CASES

import ggs

SEEDS = 20
WITH_PEERS = ["4 normals in 3-d", "lattice", "signs", "spike on a base", "spheres"]
RATIOS = {"calls": [], "CPU seconds": []}


def is_right(distance, error):
    return distance < 0.08 and abs(error) < 0.15


@pytest.mark.parametrize("name", CASES)
def test_over_seeds(name, report):
    case, right, z, calls = CASES[name](), 0, [], []
    for seed in range(1, SEEDS + 1):
        trace = case.run(seed)
        value, mcse, _ = trace.log_evidence()
        right += is_right(case.distance(trace), value - case.log_evidence)
        z.append((value - case.log_evidence) / mcse)
        calls.append(trace.evaluations)
    found = f"{right} of {SEEDS} right; rms z of ln Z {np.sqrt(np.mean(np.square(z))):.2f}"
    report(name, statistics.median(calls), "calls", found)


def run_nautilus(case, transform):
    """With 500 live points and one network: far cheaper than its defaults."""
    nautilus, size = pytest.importorskip("nautilus"), len(case.box)
    options = {"n_live": 500, "n_networks": 1, "vectorized": True, "seed": 0}
    peer = nautilus.Sampler(transform, case.log_density, size, **options)
    peer.run(n_eff=1000)
    points, log_weights, _ = peer.posterior()
    return points, np.exp(log_weights), peer.log_z, peer.n_like


def run_dynesty(case, transform):
    dynesty, size = pytest.importorskip("dynesty"), len(case.box)
    options = {"rstate": np.random.default_rng(0)}
    peer = dynesty.NestedSampler(lambda x: case.log_density(x[None])[0], transform, size, **options)
    peer.run_nested(print_progress=False, maxcall=300_000)
    found = peer.results
    return found.samples, found.importance_weights(), found.logz[-1], peer.ncall


@pytest.mark.parametrize("name", WITH_PEERS)
def test_beside_nested_samplers(name, timed, report):
    case = CASES[name]()
    lower, spans = case.box[:, 0], np.ptp(case.box, axis=1)
    one_point = {"bounds": case.box, "rng": 0}
    trace, seconds = timed(lambda: ggs.sample(lambda x: case.log_density(x[None])[0], **one_point))
    assert is_right(case.distance(trace), trace.log_evidence().value - case.log_evidence)
    ours, right = {"calls": trace.evaluations, "CPU seconds": seconds}, []
    for peer, run in ("nautilus", run_nautilus), ("dynesty", run_dynesty):
        found, seconds = timed(lambda run=run: run(case, lambda u: lower + spans * u))
        points, weights, log_z, calls = found
        distance = case.distance_of(points, weights)
        error = log_z + np.log(spans).sum() - case.log_evidence
        theirs = {"calls": calls, "CPU seconds": seconds}
        right += [theirs] * bool(is_right(distance, error))
        for unit in RATIOS:
            who = f"{peer}: weights off by {distance:.2f}, ln Z by {error:+.2f}"
            report(name, ours[unit], unit, who, theirs[unit], less_is_better=True)
    for unit, ratios in RATIOS.items() if right else ():
        ratios.append(min(theirs[unit] for theirs in right) / ours[unit])


@pytest.mark.parametrize("unit", RATIOS)
def test_geometric_mean_over_the_best_right_peer(unit, report):
    if not RATIOS[unit]:
        pytest.skip("it sums up the cases beside the peers")
    report(
        f"{unit}, on {len(RATIOS[unit])} cases", statistics.geometric_mean(RATIOS[unit]), "ratio"
    )


def orbit(times, velocities, errors):
    """The log likelihood of one planet, for rows of its elements, an offset and a jitter."""

    def log_likelihood(x):
        log_period, amplitude, e, periastron, phase, offset, jitter = x.T[..., None]
        mean = 2 * np.pi * times / np.exp(log_period) + phase - periastron
        anomaly = mean + 0.85 * e * np.sign(np.sin(mean))
        for _ in range(6):
            anomaly -= (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
        true = np.arctan2(np.sqrt(1 - e**2) * np.sin(anomaly), np.cos(anomaly) - e)
        model = offset + amplitude * (np.cos(true + periastron) + e * np.cos(periastron))
        variances = errors**2 + jitter**2
        return -((velocities - model) ** 2 / variances + np.log(2 * np.pi * variances)).sum(1) / 2

    return log_likelihood


def test_a_keplerian_orbit_over_seeds_and_windows(data, report):
    times, *rest = np.loadtxt(data / "velocities/k2-24.csv", delimiter=",", skiprows=1).T
    log_likelihood, shares, found, calls = orbit(times - times.mean(), *rest), [], [], []
    for start in 0, -np.pi:
        angle = (start, start + 2 * np.pi)
        box = [np.log([2, 100]), (0, 25), (0, 0.8), angle, angle, (-25, 25), (0, 10)]
        for seed in range(5):
            options = {"periodic": [3, 4], "vectorized": True, "rng": [seed, int(start < 0)]}
            trace = ggs.sample(log_likelihood, bounds=box, **options)
            counts = np.histogram(np.exp(trace["x[0]"]), [2, 4, 8, 16, 30, 100])[0]
            shares.append(counts / counts.sum())
            found.append(trace.log_evidence())
            calls.append(trace.evaluations)
    values, errors, _ = np.transpose(found)
    distance = np.abs(shares - np.mean(shares, axis=0)).sum(axis=1).max() / 2
    report("K2-24: a period's weights from their mean, at most", distance, "total variation")
    report("K2-24: range of ln Z", np.ptp(values), "", f"mean stated error {errors.mean():.3f}")
    report("K2-24", statistics.median(calls), "calls")
    assert is_right(distance, np.ptp(values))
