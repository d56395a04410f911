"""Draw the pictures in the README and docs, from seeded runs.

Name some to draw only those. The three on real genomes need the folder in GGS_DATA.
"""

import functools
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import integrate

import ggs
from ggs.bio.sequences import read_sequences
from ggs.results.plots import subplots

IMAGES = Path(__file__).with_name("images")
README = Path(__file__).parents[1] / "README.md"
HUMAN = "resequencing/gap-free/chr22_1M.ref.fa.gz"


@functools.cache
def first_example():
    """The names that the README's first example defines."""
    code = re.search(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[1]
    exec(code, names := {})
    return SimpleNamespace(**names)


def exact_weights(example, periods):
    """The posterior mass nearest each period, by the midpoint rule."""
    low, high = example.priors["period"].support()
    frequencies = np.arange(1 / high, 1 / low, 1e-4) + 0.5e-4
    heights = example.priors["height"].ppf(np.arange(0.005, 1, 0.01))
    mass = 0
    for phase in np.arange(64) * np.pi / 32:
        waves = np.cos(2 * np.pi * np.outer(frequencies, example.t) + phase)
        gain = np.outer(waves @ example.y, heights) - np.outer((waves**2).sum(1), heights**2) / 2
        mass += np.exp(gain).sum(axis=1) / frequencies
    nearest = np.abs(frequencies[:, None] - 1 / periods).argmin(axis=1)
    return np.bincount(nearest, mass) / mass.sum()


def nights(axes):
    example = first_example()
    grid = np.linspace(-60, -35, 2000)
    for mode, color in zip(example.trace.modes[:2], ["C0", "C1"], strict=True):
        period, height, phase = mode.mean
        wave = height * np.cos(2 * np.pi * grid / period + phase)
        axes.plot(grid, wave, color=color, linewidth=0.9, label=f"{period:.2f} days")
    axes.errorbar(example.t, example.y, 1, fmt="o", color="black", markersize=4, linewidth=0.8)
    axes.legend(frameon=False, ncols=2, loc="upper right")
    axes.set(title="Two of the fits, on some nights", xlabel="day", ylabel="y")
    axes.set(xlim=grid[[0, -1]], ylim=(-4, 5))


def weights(axes):
    example = first_example()
    modes, (value, error, _) = example.trace.modes, example.trace.log_evidence()
    periods, rank = np.array([mode.mean[0] for mode in modes]), range(len(modes))
    values = [mode.weight.value for mode in modes]
    axes.bar(rank, values, color=[f"C{i}" for i in rank], tick_label=[f"{p:.2f}" for p in periods])
    axes.plot(rank, exact_weights(example, periods), "k_", markersize=20, label="exact")
    axes.legend(frameon=False)
    axes.set(title=f"ln Z = {value:.2f} ± {error:.2f}", xlabel="period", ylabel="weight")


def crossings(axes):
    trace = first_example().trace
    path, periods = trace["period"][0, :150], np.array([mode.mean[0] for mode in trace.modes])
    colors = [f"C{i}" for i in np.abs(path[:, None] - periods).argmin(axis=1)]
    axes.plot(path, color="0.85", linewidth=0.6, zorder=0)
    axes.scatter(range(len(path)), path, s=8, c=colors)
    axes.set(title="One chain", xlabel="draw", ylabel="period")


def figure_2(axes):
    def draw(log_levels, rng):
        level = np.exp(log_levels[0])
        return rng.uniform(level / (1 - level), -log_levels[1])

    def density(x):
        return x * np.exp(-x) / (1 + x)

    sampler = ggs.ProductSliceSampler([lambda x: np.log(x / (1 + x)), lambda x: -x], draw)
    grid = np.linspace(0, 8, 200)
    draws = sampler.run(1.0, draws=25_000, rng=0).draws.ravel()
    axes.hist(draws, np.arange(0, 20, 0.125), density=True, alpha=0.5)
    axes.plot(grid, density(grid) / integrate.quad(density, 0, np.inf)[0], color="black")
    axes.set(title="Figure 2: the slice sampler", xlabel="x", ylabel="density", xlim=(0, 8))


def figure_4(axes):
    pair = ggs.datasets.brca1()
    kmers = ggs.spectrum(pair["chimpanzee"], k=10)
    options = {"start": "random", "alpha": 0.001, "warmup": 0, "draws": 400, "rng": 0}
    result = ggs.resequence(pair["human"], kmers, **options)
    axes.plot(result.trace.log_density.T, linewidth=1)
    axes.set(title="Figure 4: resequencing", xlabel="iteration", ylabel="log-likelihood")


def lecture(axes):
    motifs = ggs.find_motifs(ggs.datasets.gene_starts(), n_motifs=1, both_strands=False, rng=0)
    for runs, color, label in (
        (motifs[0].runs, "C0", "runs"),
        (motifs.survey.controls, "0.6", "controls"),
    ):
        lines = [axes.plot(run, color=color, linewidth=1)[0] for run in runs]
        lines[0].set_label(label)
    axes.legend(frameon=False)
    axes.set(title="Graph 1: motif search", xlabel="iteration", ylabel="score")


def genome(axes, file, min_length, shown, unit, window):
    """The segments over the GC content of fixed windows, within the range ``shown``."""
    text = read_sequences(Path(os.environ["GGS_DATA"], file)).text(0)
    segments = ggs.segment(text, min_length=min_length, rng=0).segments
    gc = np.isin(np.frombuffer(text.encode(), np.uint8), list(b"GC"))
    edges, scale = np.arange(shown[0], shown[1] + 1, window), {"kb": 1e3, "Mb": 1e6}[unit]
    windows = np.add.reduceat(gc[: edges[-1]], edges[:-1], dtype=float) / window
    axes.stairs(windows, edges / scale, baseline=None, color="0.78", label=f"{window:,} bases")
    bounds = np.array([0, *(one.end for one in segments)]) / scale
    shares = [one.composition[1] for one in segments]
    axes.stairs(shares, bounds, baseline=None, color="C0", linewidth=1.6, label="segments")
    limits = windows.min() - 0.02, windows.max() + 0.06
    axes.set(xlim=np.divide(shown, scale), ylim=limits, xlabel=unit, ylabel="GC")
    axes.legend(frameon=False, ncols=2, loc="upper right")


def islands(axes):
    genome(axes, "segmentation/ecoli_k12.fa.gz", 8000, (0, 4_636_000), "Mb", 4000)
    axes.set(title="E. coli K-12, min_length=8_000")


def cpg(axes):
    genome(axes, HUMAN, 200, (255_000, 285_000), "kb", 100)
    axes.set(title="Part of human chromosome 22, min_length=200")


def isochores(axes):
    genome(axes, HUMAN, 100_000, (0, 1_000_000), "kb", 5000)
    axes.set(title="A megabase of human chromosome 22, min_length=100_000")


FIGURES = {
    "modes": [nights, weights, crossings],
    "paper": [figure_2, figure_4, lecture],
    "islands": [islands],
    "cpg-islands": [cpg],
    "isochores": [isochores],
}
for name in sys.argv[1:] or FIGURES:
    figure, row = subplots(1, len(FIGURES[name]), (11, 3))
    for panel, axes in zip(FIGURES[name], row[0], strict=True):
        panel(axes)
    figure.savefig(IMAGES / f"{name}.png", dpi=110)
