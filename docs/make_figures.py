"""Draw the pictures in the README and docs, from seeded runs.

Name some to draw only those. The three on real genomes need the folder in GGS_DATA.
"""

import os
import sys
from pathlib import Path

import numpy as np
from scipy import integrate

import ggs
from ggs.bio.sequences import read_sequences
from ggs.cli.demos import components
from ggs.results.plots import subplots

IMAGES = Path(__file__).with_name("images")
HUMAN = "resequencing/gap-free/chr22_1M.ref.fa.gz"


def funnel(axes):
    def log_density(x):
        return -(x[0] ** 2) / 18 - 4.5 * x[0] - x[1:] @ x[1:] * np.exp(-x[0]) / 2

    draws = ggs.sample(log_density, np.ones(10), ess=3000, rng=0).draws.reshape(-1, 10)
    axes.scatter(draws[:, 1], draws[:, 0], s=2, alpha=0.4, linewidths=0)
    axes.set(title="A 10-d funnel, untuned", xlim=(-25, 25), xlabel="x", ylabel="log variance")


def coal(axes):
    trace = ggs.sample_components(components.log_likelihood, **components.priors(), rng=0)
    posterior = trace.count_posterior()
    axes.bar(list(posterior), [estimate.value for estimate in posterior.values()])
    axes.set(title="Coal-mining disasters", xlabel="change-points", ylabel="probability")


def phage(axes):
    result = ggs.segment(ggs.datasets.phage_lambda(), rng=0)
    kilobases = np.arange(0, result.length, 20) / 1000
    axes.plot(kilobases, result.composition[::20, 1])
    for segment in result.segments[1:]:
        axes.axvline(segment.start / 1000, color="0.8", linewidth=0.8, zorder=0)
    axes.set(title="Phage lambda", xlabel="kb", ylabel="posterior mean GC")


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
    result = ggs.resequence(pair["human"], kmers, start="random", warmup=0, draws=400, rng=0)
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
    "overview": [funnel, coal, phage],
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
