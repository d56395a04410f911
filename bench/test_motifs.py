"""Motif discovery beside MEME and STREME, which are looked for on PATH.

With GGS_BENCH_SLOW=1, STREME also runs on FOXA1's 20,000 sequences, which takes minutes.
"""

import gzip
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from known_motifs import FACTORS, is_first, peaks, plant, random_dna, truths

import ggs
from ggs.bio.motifs._sites import VARIANTS, Alignment

# In Linux a child inherits its parent's peak memory, so a small process stands between.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
PEERS = {
    "meme": "{} -dna -revcomp -mod zoops -nmotifs 3 -minw 6 -maxw 30 -text -nostatus",
    "streme": "--p {} --dna --nmotifs 3 --text --verbosity 1",
}


def unpacked(data, folder, name, tmp_path):
    path = tmp_path / f"{name}.fa"
    path.write_bytes(gzip.decompress((data / "motifs" / folder / f"{name}.fa.gz").read_bytes()))
    return path


@pytest.fixture
def peer(timed):
    """peer(program, files) is its CPU seconds on them all, or None if it is not installed."""

    def call(program, paths):
        if not shutil.which(program):
            return None
        commands = [[program, *(w.format(path) for w in PEERS[program].split())] for path in paths]
        return timed(
            lambda: [subprocess.run(c, check=True, capture_output=True) for c in commands]
        )[1]

    return call


def command(path, tmp_path):
    """Run ``ggs motifs`` and return its peak memory in MB."""
    words = [sys.executable, "-m", "ggs", "motifs", path, "-o", tmp_path / "out", "--seed", "0"]
    done = subprocess.run([sys.executable, "-Sc", PEAK, *words], check=True, capture_output=True)
    return int(done.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6


@pytest.mark.parametrize(("size", "program"), [(50, "meme"), (500, "streme")])
def test_library_call(data, tmp_path, measure, peer, report, size, program):
    paths = [unpacked(data, f"peaks-{size}", name, tmp_path) for name in FACTORS[::4]]
    _, ours = measure(lambda: [ggs.find_motifs(p, max_evalue=None, rng=0) for p in paths], rounds=3)
    theirs = peer(program, paths)
    what = f"Three motifs in {size} sequences, library"
    report(what, ours / len(paths), "s", program.upper(), theirs and theirs / len(paths), True)


@pytest.mark.parametrize("name", ["MYC", "FOXA1"])
def test_command(data, tmp_path, measure, peer, report, name):
    path = unpacked(data, "peaks", name, tmp_path)
    megabytes, ours = measure(lambda: command(path, tmp_path), rounds=3)
    theirs = peer("streme", [path]) if name == "MYC" or os.environ.get("GGS_BENCH_SLOW") else None
    what = f"ggs motifs on {name}, {len(peaks(data, name)):,} sequences"
    report(what, ours, "s", "STREME" if theirs else "", theirs, True)
    report(what, megabytes, "MB")


@pytest.mark.parametrize("count", [20_000, 200_000])
def test_growth(tmp_path, measure, report, count):
    rng = np.random.default_rng(0)
    sequences = random_dna(rng, count, gc=(0.35, 0.6))
    for word, share in [("TGACCGTAAC", 0.6), ("GGATTCCTAG", 0.3), ("CATATCGGCA", 0.1)]:
        sequences = plant(rng, rng.permutation(sequences).tolist(), word, share)[0]
    (tmp_path / "planted.fa").write_text("".join(f">{i}\n{s}\n" for i, s in enumerate(sequences)))
    megabytes, ours = measure(lambda: command(tmp_path / "planted.fa", tmp_path))
    report(f"ggs motifs on {count:,} planted sequences", ours, "s")
    report(f"ggs motifs on {count:,} planted sequences", megabytes, "MB")


@pytest.mark.parametrize("variant", VARIANTS)
def test_sweep(measure, report, variant):
    rng = np.random.default_rng(0)
    model = ggs.SiteSampler(random_dna(rng, 200, 1000), 12).model
    chain = Alignment(replace(model, variant=variant))
    _, seconds = measure(lambda: chain.advance(rng, 100, False), rounds=3)
    report(
        f"Site sampler, width 12, {variant}", seconds / (100 * 200 * 2 * 989) * 1e9, "ns a window"
    )


def test_accuracy(data, report):
    known, rng = truths(data), np.random.default_rng(2)
    for folder in ["peaks-50", "peaks-500", "peaks"]:
        found = [ggs.find_motifs(peaks(data, name, folder), rng=0) for name in FACTORS]
        hits = sum(map(is_first, found, map(known.get, FACTORS)))
        report(f"First motif is the factor's, {folder}", hits, "of 15")
    hits = [
        is_first(ggs.find_motifs(rng.choice(pool, 50, replace=False).tolist(), rng=0), known[name])
        for name in FACTORS
        for pool in [np.array(peaks(data, name))] * 8
    ]
    report("First motif is the factor's, 120 fresh subsets of 50", 100 * np.mean(hits), "%")


@pytest.mark.parametrize(("count", "sets"), [(20, 100), (200, 60), (2000, 20)])
def test_null_sets(report, count, sets):
    rng = np.random.default_rng(count)
    ranges = [(0.5, 0.5), (0.25, 0.75)] * (sets // 2)
    found = [bool(ggs.find_motifs(random_dna(rng, count, gc=gc), rng=rng)) for gc in ranges]
    report(f"Null sets of {count:,} sequences with a motif", sum(found), f"of {sets}")
