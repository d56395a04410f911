"""Draw the pictures in the README and docs, from seeded runs on the data that ggs ships."""

from pathlib import Path

import numpy as np
from scipy import integrate

import ggs
from ggs.cli.demos import components
from ggs.results.plots import subplots

IMAGES = Path(__file__).with_name("images")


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
    kilobases = np.arange(0, len(result.probability), 20) / 1000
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


for name, panels in {
    "overview": [funnel, coal, phage],
    "paper": [figure_2, figure_4, lecture],
}.items():
    figure, row = subplots(1, 3, (11, 3))
    for panel, axes in zip(panels, row[0], strict=True):
        panel(axes)
    figure.savefig(IMAGES / f"{name}.png", dpi=110)
