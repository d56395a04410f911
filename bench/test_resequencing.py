"""Resequencing beside the paper's method written plainly in NumPy."""

import itertools
import statistics
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import gammaln
from spectra import read_pair

import ggs
from ggs.bio.alphabet import DNA
from ggs.bio.euler import shuffle
from ggs.bio.kmers import words_of

K = 10
PLAIN = "built and recounted"


class PlainSampler:
    """Algorithm 2.2, building and recounting each candidate.

    Like ggs, it counts a neighborhood only for a candidate that passes on f alone.
    """

    def __init__(self, reference, start, rng):
        self.rows, self.x, self.rng = 4 * DNA.encode(reference), start, rng
        self.log_gamma = gammaln(np.arange(len(start) + 1) + 0.001)
        self.candidates = 0

    def log_f(self, x):
        return self.log_gamma[np.bincount(self.rows + x, minlength=16)].sum()

    def moves(self, x):
        _, z, copies = np.unique(words_of(x, K - 1)[0], return_inverse=True, return_counts=True)
        places = defaultdict(list)
        for at in np.flatnonzero(copies[z] > 1).tolist():
            places[z[at]].append(at)
        pairs = (itertools.combinations(same, 2) for same in places.values())
        left, right = np.array(list(itertools.chain(*pairs))).T
        a, c = left[:, None], right[:, None]
        i, j = np.nonzero((a < left) & (left <= c) & (c < right))
        return np.r_[np.column_stack([left[i], left[j], right[i], right[j]]), [[0, 0, 0, 0]]]

    def neighbor(self, x, moves):
        a, b, c, d = moves[self.rng.integers(len(moves))].tolist()
        return np.concatenate([x[:a], x[c:d], x[b:c], x[a:b], x[d:]])

    def step(self):
        moves = self.moves(self.x)
        level = self.log_f(self.x) - np.log(len(moves)) - self.rng.exponential()
        y = self.neighbor(self.x, moves)
        moves = self.moves(y)
        while True:
            z = self.neighbor(y, moves)
            self.candidates += 1
            if (log_f := self.log_f(z)) >= level and log_f - np.log(len(self.moves(z))) >= level:
                self.x = z
                return


def plain_sampler(reference, target, seed):
    rng = np.random.default_rng(seed)
    return PlainSampler(reference, shuffle(DNA.encode(target), [0, len(target)], 4, K, rng), rng)


@pytest.fixture(scope="module")
def brca1(data):
    return read_pair(data, "gap-free/brca1_4009")


def test_candidates_scored(brca1, measure, timed, report):
    reference, target = brca1
    kmers = ggs.spectrum(target, K)
    options = {"start": "random", "alpha": 0.001, "chains": 1, "warmup": 0, "draws": 3000, "rng": 0}
    result, ours = measure(lambda: ggs.resequence(reference, kmers, **options))
    plain = plain_sampler(reference, target, 0)
    _, theirs = timed(lambda: [plain.step() for _ in range(200)])
    rate = result.trace.evaluations / ours
    report("brca1_4009, candidates scored", rate, "per s", PLAIN, plain.candidates / theirs)


def test_time_to_the_answer(brca1, measure, report):
    reference, target = brca1
    truth, seconds, limit = DNA.encode(target), [], 15
    for seed in range(5):
        plain, started = plain_sampler(reference, target, seed), time.process_time()
        while (spent := time.process_time() - started) < limit and (plain.x != truth).any():
            plain.step()
        seconds.append(spent)
    result, ours = measure(lambda: ggs.resequence(reference, ggs.spectrum(target, K)), rounds=9)
    assert result.sequence == target
    median = statistics.median(seconds)
    peer = f"{PLAIN}, median{' (at least)' * (median >= limit)}"
    report("brca1_4009, time to the answer", ours, "s", peer, median, less_is_better=True)


@pytest.mark.parametrize("k", [10, 8])
def test_exact_for_every_seed(brca1, report, k):
    reference, target = brca1
    kmers = ggs.spectrum(target, k)
    exact = sum(ggs.resequence(reference, kmers, rng=s).sequence == target for s in range(100))
    report(f"brca1_4009 at k = {k}, exact", exact, "of 100 seeds")
    assert exact == 100


def test_success_from_a_random_start(brca1, report):
    reference, target = brca1
    kmers = ggs.spectrum(target, K)
    top = ggs.resequence(reference, kmers, alpha=0.001, rng=0).trace.log_density.max()
    result = ggs.resequence(
        reference, kmers, start="random", alpha=0.001, chains=40, warmup=0, draws=2000, rng=0
    )
    reached = np.maximum.accumulate(result.trace.log_density, axis=1) > top - 1e-6
    for steps in (400, 1170, 2000):
        share = 100 * reached[:, steps - 1].mean()
        report(f"brca1_4009, random start, exact by iteration {steps:,}", share, "% of 40 chains")


def test_a_megabase_by_the_command(data, tmp_path, measure, report):
    target = read_pair(data, "gap-free/chr22_1M")[1]
    kmers = ggs.spectrum(target, 31)
    kmers.write(tmp_path / "kmers.tsv")
    # A child of this process would start its count of memory from ours, so another comes between.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, sys.executable, "-m", "ggs", "resequence", "--seed=0"]
    command += [data / "resequencing/gap-free/chr22_1M.ref.fa.gz", tmp_path / "kmers.tsv"]
    command += ["-o", tmp_path / "out.fa", "--confidence", tmp_path / "out.bedgraph"]
    peak, seconds = measure(lambda: subprocess.check_output(command))
    found = "".join((tmp_path / "out.fa").read_text().split("\n")[1:])
    starts, ends, levels = np.loadtxt(tmp_path / "out.bedgraph", usecols=(1, 2, 3), ndmin=2).T
    confidence = np.repeat(levels, (ends - starts).astype(int))
    wrong = DNA.encode(found) != DNA.encode(target)
    again = ggs.spectrum(found, 31)
    assert np.array_equal(again.words, kmers.words)
    assert np.array_equal(again.counts, kmers.counts)
    assert wrong.mean() <= 1e-4
    report("chr22_1M, the command", seconds, "s")
    report(
        "chr22_1M, peak memory", int(peak) / (2**20 if sys.platform == "darwin" else 2**10), "MB"
    )
    report("chr22_1M, wrong", int(wrong.sum()), "bases")
    report("chr22_1M, wrong and marked uncertain", int((confidence[wrong] < 0.95).sum()), "bases")
