"""Motif discovery beside STREME, BioProspector and ProSampler, which are looked for on PATH.

With GGS_BENCH_SLOW=1, STREME also runs on sets of over 6,000 sequences, which takes minutes each,
and there are 200 null sets of each size and 20 seeds.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from known_motifs import FACTORS, HELD_OUT, HIT, likeness, peaks, plant, random_dna, some, truths
from motif_peers import first_motif

import ggs
from ggs.bio.alphabet import DNA
from ggs.bio.euler import shuffle
from ggs.bio.motifs._sites import VARIANTS, Alignment

SLOW = bool(os.environ.get("GGS_BENCH_SLOW"))
# In Linux a child inherits its parent's peak memory, so a small process stands between.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def command(sequences, tmp_path):
    """Run ``ggs motifs``, and return its first matrix and its peak memory in MB."""
    path, out = tmp_path / "in.fa", tmp_path / "out"
    path.write_text("".join(f">s{i}\n{text}\n" for i, text in enumerate(sequences)))
    words = [sys.executable, "-m", "ggs", "motifs", path, "-o", out, "--seed", "0"]
    done = subprocess.run([sys.executable, "-Sc", PEAK, *words], check=True, capture_output=True)
    megabytes = int(done.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6
    return ggs.read_motifs(out / "motifs.meme")[0].pwm, megabytes


def library(sequences):
    """The first significant matrix."""
    return next((motif.pwm for motif in ggs.find_motifs(sequences, rng=0)), None)


@pytest.mark.parametrize(
    ("size", "repeats", "programs"),
    [(50, 12, ["streme", "BioProspector"]), (500, 2, ["streme", "BioProspector", "ProSampler"])],
)
def test_subsets(data, tmp_path, timed, measure, report, size, repeats, programs):
    known, rng = truths(data), np.random.default_rng(size)
    pools = {name: peaks(data, name) for name in HELD_OUT}
    sets = [
        (some(rng, pools[name], size), known[name]) for name in HELD_OUT for _ in range(repeats)
    ]

    def judged(find, clock):
        scores, seconds = clock(lambda: [likeness(find(one), truth) for one, truth in sets])
        return 100 * np.mean(np.array(scores) >= HIT), np.mean(scores), seconds / len(sets)

    ours = judged(library, measure)
    for program in programs:
        theirs = [None] * 3
        if shutil.which(program):
            theirs = judged(lambda one, program=program: first_motif(program, one), timed)
        for unit, mine, other in zip(["% hits", "similarity", "s"], ours, theirs, strict=True):
            report(
                f"{len(sets)} subsets of {size}, library", mine, unit, program, other, unit == "s"
            )
    report(f"A subset of {size}, command", timed(lambda: command(sets[0][0], tmp_path))[1], "s")


@pytest.mark.parametrize("name", HELD_OUT)
def test_whole_sets(data, tmp_path, timed, measure, report, name):
    sequences, known = peaks(data, name), truths(data)[name]
    (pwm, megabytes), seconds = measure(lambda: command(sequences, tmp_path))
    what = f"{name}, {len(sequences):,} sequences, command"
    for program in ["streme", "ProSampler"]:
        similarity = theirs = None
        if shutil.which(program) and (SLOW or program != "streme" or len(sequences) < 6000):
            found, theirs = timed(lambda program=program: first_motif(program, sequences))
            similarity = likeness(found, known) or None
        report(what, likeness(pwm, known), "similarity", program, similarity)
        report(what, seconds, "s", program, theirs, True)
    report(what, megabytes, "MB")


@pytest.mark.parametrize("count", [20_000, 200_000])
def test_growth(tmp_path, measure, report, count):
    rng = np.random.default_rng(0)
    sequences = random_dna(rng, count, gc=(0.35, 0.6))
    for word, share in [("TGACCGTAAC", 0.6), ("GGATTCCTAG", 0.3), ("CATATCGGCA", 0.1)]:
        sequences = plant(rng, rng.permutation(sequences).tolist(), word, share)[0]
    (_, megabytes), ours = measure(lambda: command(sequences, tmp_path))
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


@pytest.mark.parametrize(("count", "seeds"), [(4000, 10), (20_000, 3)])
def test_rare_factors(data, report, count, seeds):
    rng, known, seeds = np.random.default_rng(count), truths(data), 20 if SLOW else seeds
    rare = ["REST", "JUN", "POU5F1"]
    sequences = some(rng, peaks(data, "FOXA1"), round(0.91 * count))
    for name in rare:
        sequences += some(rng, peaks(data, name), round(0.03 * count))
    runs = [ggs.find_motifs(sequences, n_motifs=15, rng=seed) for seed in range(seeds)]
    for name in rare:
        found = sum(any(likeness(m.pwm, known[name]) >= HIT for m in run) for run in runs)
        report(f"{name} in 3% of {count:,} peaks is found", found, f"of {seeds} seeds")
    again = [
        any(max(likeness(m.pwm, [n.pwm]), likeness(n.pwm, [m.pwm])) >= HIT for n in other)
        for run, other in zip(runs, runs[1:] + runs[:1], strict=True)
        for m in run
    ]
    report(f"Motifs in {count:,} peaks that the next seed finds too", 100 * np.mean(again), "%")


@pytest.mark.parametrize(("count", "sets"), [(100, 200), (1000, 60), (10_000, 10)])
def test_null_sets(data, report, count, sets):
    rng, sets = np.random.default_rng(count), 200 if SLOW else sets
    pools = [pool for name in FACTORS if len(pool := peaks(data, name)) >= 2 * count]
    splits = shuffles = 0
    for index in range(sets):
        both = some(rng, pools[index % len(pools)], 2 * count)
        splits += bool(ggs.find_motifs(both[:count], control=both[count:], rng=rng))
        ends = np.cumsum([0, *map(len, both[:count])])
        text = DNA.decode(shuffle(DNA.encode("".join(both[:count])), ends, 4, 3, rng))
        shuffles += bool(ggs.find_motifs([text[a:b] for a, b in pairwise(ends)], rng=rng))
    report(f"Halves of one set, {count:,} a side, that differ", splits, f"of {sets}")
    report(f"Shuffles of {count:,} peaks that keep triples, with a motif", shuffles, f"of {sets}")
