"""Segmentation beside ruptures and a compiled reversible jump, and its cost on long records."""

import math
import os
import sys

import numpy as np
import pytest

import ggs
from ggs import datasets
from ggs.bio.sequences import read_sequences
from ggs.results.diagnostics import diagnose

RATE, EXACT_MEAN = 1e-4, 11.34  # on lambda
GENOMES = {
    "human": "resequencing/gap-free/chr22_1M.ref.fa.gz",
    "fly": "segmentation/dmel_chr2R.fa.gz",
    "E. coli": "segmentation/ecoli_k12.fa.gz",
}


def gc_of(text):
    return np.isin(np.frombuffer(text.encode(), np.uint8), list(b"GC")).astype(np.uint8)


@pytest.fixture(scope="module")
def phage():
    text = read_sequences(datasets.phage_lambda()).text(0)
    ggs.segment(text, rng=0)  # so that no timing includes imports
    return text


@pytest.mark.parametrize(
    ("genome", "start"), [("human", 0), ("human", 600_000), ("E. coli", 2_000_000)]
)
@pytest.mark.parametrize("min_length", [1, 200])
def test_against_ruptures(data, phage, measure, timed, report, genome, start, min_length):
    ruptures = pytest.importorskip("ruptures")
    text = read_sequences(data / GENOMES[genome]).text(0)[start : start + 200_000]
    result, seconds = measure(lambda: ggs.segment(text, min_length=min_length, rng=0), rounds=3)
    assert result.converged
    signal = gc_of(text).astype(float)
    penalty = 2 * math.log(len(signal)) * signal.var()
    search = ruptures.KernelCPD(kernel="linear", min_size=max(min_length, 2))
    _, peer = timed(lambda: search.fit_predict(signal, pen=penalty))
    what = f"Segmentation posterior, 200 kb of {genome} from {start:,}, min_length={min_length}"
    report(what, seconds, "CPU s", "ruptures", peer, less_is_better=True)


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


def command(measure, report, what, *arguments):
    line = [sys.executable, "-m", "ggs", "segment", *map(str, arguments), "--seed", "0"]
    (_, status, usage), seconds = measure(
        lambda: os.wait4(os.posix_spawn(sys.executable, line, os.environ), 0)
    )
    assert status == 0
    report(f"ggs segment, {what}", seconds, "CPU s")
    report(f"ggs segment, {what}", usage.ru_maxrss / 1024, "peak MB")


@pytest.mark.parametrize("genome", ["E. coli", "fly"])
def test_whole_genome(data, measure, report, tmp_path, genome):
    command(measure, report, genome, data / GENOMES[genome], "-o", tmp_path)


def write_tiled(text, megabases, path):
    """Copies of a megabase, each with 2% of its bases redrawn, and a run of N in every tenth."""
    rng, tile = np.random.default_rng(0), np.frombuffer(text.encode(), np.uint8)
    with path.open("wb") as file:
        file.write(b">tiled\n")
        for index in range(megabases):
            copy, places = tile.copy(), rng.integers(len(tile), size=len(tile) // 50)
            copy[places] = rng.choice(tile, len(places))
            copy[: 50_000 * (index % 10 == 5)] = ord("N")
            file.write(copy.tobytes() + b"\n")


@pytest.mark.parametrize(
    ("megabases", "min_length"), [(1, 1), (10, 1), (30, 1), (10, 300_000), (250, 1)]
)
def test_tiled_human(data, measure, report, tmp_path, megabases, min_length):
    path = tmp_path / "tiled.fa"
    write_tiled(read_sequences(data / GENOMES["human"]).text(0), megabases, path)
    what = f"{megabases} Mb of tiled human DNA, min_length={min_length}"
    command(measure, report, what, path, "-o", tmp_path, "--min-length", min_length)
    assert (tmp_path / "report.html").stat().st_size < 5e6
