"""Segmentation beside ruptures and a compiled reversible jump, and the gain of the max-s step."""

import math
import os
import sys

import numpy as np
import pytest

import ggs
from ggs import datasets
from ggs.bio.segmentation._sweep import Step
from ggs.bio.segmentation.guide import Guide
from ggs.bio.segmentation.kernel import SegmentationKernel
from ggs.bio.segmentation.model import Model
from ggs.bio.sequences import read_sequences
from ggs.results.diagnostics import diagnose
from ggs.run.runner import run

RATE, EXACT_MEAN = 1e-4, 11.34  # on lambda


def gc_of(text):
    return np.isin(np.frombuffer(text.encode(), np.uint8), list(b"GC")).astype(np.uint8)


@pytest.fixture(scope="module")
def phage():
    text = read_sequences(datasets.phage_lambda()).text(0)
    ggs.segment(text, rng=0)  # so that no timing includes imports
    return text


@pytest.mark.parametrize(("ours", "theirs"), [(200_000, 200_000), (None, 500_000)])
def test_against_ruptures(data, phage, measure, timed, report, ours, theirs):
    ruptures = pytest.importorskip("ruptures")
    text = read_sequences(data / "segmentation/ecoli_k12.fa.gz").text(0)
    result, seconds = measure(lambda: ggs.segment(text[:ours], rng=0))
    assert result.converged
    signal = gc_of(text[:theirs]).astype(float)
    penalty = 2 * math.log(theirs) * signal.var()
    _, peer = timed(lambda: ruptures.KernelCPD(kernel="linear").fit_predict(signal, pen=penalty))
    what = f"Segmentation posterior, {len(result.probability) / 1000:,.0f} kb of E. coli"
    report(what, seconds, "CPU s", f"ruptures on {theirs // 1000} kb", peer, less_is_better=True)


def reversible_jump(before, log_factorial, log_odds, draws, thin, rng):
    """Births at a uniform gap, deaths and shifts, on tabulated counts. Returns the counts."""

    def score(a, b):
        gc = before[b] - before[a]
        return log_factorial[gc] + log_factorial[b - a - gc] - log_factorial[b - a + 1]

    def gain(a, at, b):
        return score(a, at) + score(at, b) - score(a, b) + log_odds

    n, k = len(before) - 1, 0
    edges, counts = np.zeros(n + 1, np.int64), np.empty(draws, np.int64)
    edges[1] = n
    for step in range(draws * thin):
        move, level = rng.random(), -rng.standard_exponential()
        i = 1 + int(rng.random() * k)
        if move < 0.4:
            at = 1 + int(rng.random() * (n - 1))
            i = np.searchsorted(edges[: k + 2], at)
            ratio = math.log((n - 1) / (k + 1))
            if edges[i] > at and level < gain(edges[i - 1], at, edges[i]) + ratio:
                for j in range(k + 1, i - 1, -1):
                    edges[j + 1] = edges[j]
                edges[i], k = at, k + 1
        elif move < 0.8 and k:
            if level < math.log(k / (n - 1)) - gain(edges[i - 1], edges[i], edges[i + 1]):
                for j in range(i, k + 1):
                    edges[j] = edges[j + 1]
                k -= 1
        elif k:
            a, b = edges[i - 1], edges[i + 1]
            at = edges[i] + round(200 * rng.standard_normal())
            if a < at < b and level < gain(a, at, b) - gain(a, edges[i], b):
                edges[i] = at
        counts[step // thin] = k
    return counts


def test_against_reversible_jump(phage, measure, timed, report):
    compiled = pytest.importorskip("numba").njit(reversible_jump)
    before = np.r_[0, gc_of(phage).cumsum(dtype=np.int64)]
    table = np.r_[0, np.log(np.arange(1, len(phage) + 2)).cumsum()]

    def chains(draws):
        model = before, table, math.log(RATE / (1 - RATE))
        return np.array([compiled(*model, draws, 1000, np.random.default_rng(i)) for i in range(4)])

    chains(1)
    counts, peer = timed(lambda: chains(20_000)[:, 100:])
    result, seconds = measure(lambda: ggs.segment(phage, rate=RATE, rng=0), rounds=5)
    assert counts.mean() == pytest.approx(EXACT_MEAN, abs=0.3)
    assert result.count.mean() == pytest.approx(EXACT_MEAN, abs=0.3)
    ours, theirs = diagnose(result.count).ess / seconds, diagnose(counts).ess / peer
    report("Segmentation of lambda", ours, "ESS(k)/s", "uniform-birth jump, numba", theirs)


@pytest.mark.parametrize("mixed", [False, True], ids=["alone", "in the default plan"])
def test_gain_of_max_s(phage, report, mixed):
    codes, model = gc_of(phage), Model.of(RATE, 1)
    kernel = SegmentationKernel(codes, 2, model, Guide.of(codes, 2, model))
    kernel.sweeps = 1
    plan = kernel.plan if mixed else [entry for entry in kernel.plan if entry[1] == Step.MAX_S]
    jumps, ess = [], []
    for step in (Step.MAX_S, Step.PLAIN):
        kernel.plan = tuple((width, step if one == Step.MAX_S else one) for width, one in plan)
        trace = run(kernel, None, {"draws": 100_000, "warmup": 1000, "rng": 0})
        assert trace["count"].mean() == pytest.approx(EXACT_MEAN, abs=0.3)
        jumps.append(sum(state["jumps"] for state in trace.states) / trace["count"].size)
        ess.append(1000 * diagnose(trace["count"]).ess / trace["count"].size)
    what = f"Max-s on lambda, {'in the default plan' if mixed else 'alone'}"
    report(what, jumps[0], "births and deaths a sweep", "plain R-step", jumps[1])
    report(what, ess[0], "ESS(k)/1,000 sweeps", "plain R-step", ess[1])


def test_whole_chromosome(data, measure, report, tmp_path):
    path = data / "segmentation/dmel_chr2R.fa.gz"
    command = [sys.executable, "-m", "ggs", "segment", path, "-o", tmp_path, "--seed", "0"]
    (_, status, usage), seconds = measure(
        lambda: os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    )
    assert status == 0
    report("ggs segment, fly 2R (21 Mb)", seconds, "CPU s")
    report("ggs segment, fly 2R (21 Mb)", usage.ru_maxrss / 1024, "peak MB")
