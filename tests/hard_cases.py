"""Densities with several modes or awkward shapes, whose weights and integrals are known exactly."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import special, stats

import ggs


@dataclass
class Case:
    log_density: object  # of (n, d) points
    box: np.ndarray  # (d, 2)
    log_evidence: float  # the log of the integral
    region: object  # of (n, d) points: the number of each one's region
    weights: np.ndarray  # of the regions
    modes: int | None = None
    options: dict = field(default_factory=dict)

    def run(self, seed, **options):
        options = {"bounds": self.box, "vectorized": True, **self.options, **options}
        return ggs.sample(self.log_density, rng=seed, **options)

    def distance(self, trace):
        """The total variation between the draws' shares of the regions and the exact ones."""
        return self.distance_of(trace.draws.reshape(-1, len(self.box)))

    def distance_of(self, points, weights=None):
        found = np.bincount(self.region(points), weights, minlength=len(self.weights))
        found = found / found.sum()
        return np.abs(found - self.weights).sum() / 2


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd * math.sqrt(2 * math.pi))


def mixture(parts, weights, size, reach, modes, **options):
    """From a function that gives the (n, parts) log densities of normalised parts."""

    def weighted(x):
        return parts(x) + np.log(weights)

    def log_density(x):
        return np.logaddexp.reduce(weighted(x), axis=1)

    box = np.tile([-reach, reach], (size, 1))
    return Case(log_density, box, 0, lambda x: weighted(x).argmax(1), weights, modes, options)


def gaussians(size, weights, seed, **options):
    """Normals far apart, each turned and stretched in its own way."""
    rng = np.random.default_rng(seed)
    means = rng.uniform(-7, 7, (len(weights), size))
    turns = np.linalg.qr(rng.normal(size=(len(weights), size, size)))[0]
    sds = rng.uniform(0.08, 0.35, means.shape)

    def parts(x):
        return normal(np.einsum("nkd,kde->nke", x[:, None] - means, turns), 0, sds).sum(axis=2)

    return mixture(parts, np.array(weights), size, 12, len(weights), **options)


def walled(case, zero):
    """With the box written into the density, and no bounds."""
    inner, (lower, upper) = case.log_density, case.box.T
    case.log_density = lambda x: np.where(((lower < x) & (x < upper)).all(1), inner(x), zero)
    case.options = {"bounds": None, "x0": 0.9 * lower + 0.1 * upper}
    return case


def spike_on_a_base(size):
    def parts(x):
        return np.column_stack([normal(x, 1, sd).sum(axis=1) for sd in (0.04, 1)])

    return mixture(parts, np.array([0.6, 0.4]), size, 9, 1)


def bananas():
    def parts(x):
        a, b, c = x.T
        first = normal(a, -6, 1) + normal(b - (a + 6) ** 2, -9, 0.2) + normal(c, 0, 1)
        second = normal(b, 7, 1) + normal(c + 0.6 * (b - 7) ** 2, 8, 0.1) + normal(a, 5, 0.3)
        return np.column_stack([first, second])

    return mixture(parts, np.array([0.3, 0.7]), 3, 25, None)


def spheres(size):
    centres, radius = np.outer([-4, 4], np.ones(size)) / math.sqrt(size), 1.5
    log_area = math.log(2) + size / 2 * math.log(math.pi) - math.lgamma(size / 2)

    def parts(x):
        r = np.linalg.norm(x[:, None] - centres, axis=2)
        return stats.gamma.logpdf(r, 200, scale=radius / 200) - log_area - (size - 1) * np.log(r)

    return mixture(parts, np.array([0.35, 0.65]), size, 7, 2)


def signs(size):
    """Each coordinate has two skewed modes of its own."""

    def log_density(x):
        left, right = (8 * y - np.exp(8 * y) + math.log(8) for y in (x + 2, 2 - x))
        return np.logaddexp(math.log(0.3) + left, math.log(0.7) + right).sum(axis=1)

    weights = stats.binom(size, 0.7).pmf(np.arange(size + 1))
    return Case(
        log_density, np.tile([-6, 6], (size, 1)), 0, lambda x: (x > 0).sum(1), weights, 2**size
    )


def terraces():
    """Flat steps, one inside another, around a hole."""
    halves, heights = np.array([1, 0.5, 0.2, 0.05]), np.array([1, 10, 200, 0])
    masses = heights * -np.diff((2 * halves) ** 3, append=0)

    def step(x):
        return (np.abs(x).max(axis=1)[:, None] <= halves).sum(axis=1) - 1

    def log_density(x):
        return np.where(step(x) < 3, np.log(heights[np.minimum(step(x), 2)]), -np.inf)

    return Case(
        log_density, np.tile([-1, 1], (3, 1)), math.log(masses.sum()), step, masses / masses.sum()
    )


def on_a_grid(log_density, box, region, count, modes=None):
    axes = [np.linspace(low, high, 2 * count + 1)[1::2] for low, high in box]
    x = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(box))
    values = log_density(x)
    log_evidence = special.logsumexp(values) + math.log(np.ptp(box, axis=1).prod() / len(x))
    weights = np.bincount(region(x), special.softmax(values))
    return Case(log_density, np.array(box), log_evidence, region, weights, modes)


def lattice():
    """Twelve and a half peaks of equal height, of which the box cuts eight."""

    def region(x):
        return np.rint(x / np.pi).astype(int) @ [5, 1]

    box = [(0, 4 * np.pi)] * 2
    return on_a_grid(lambda x: 60 * np.cos(x).prod(axis=1), box, region, 600, 13)


def labels():
    """The means of a mixture, which can swap."""
    y = np.random.default_rng(0).normal(np.repeat([-2, 3], 15), 1)

    def log_density(x):
        return np.logaddexp(normal(y, x[:, :1], 1), normal(y, x[:, 1:], 1)).sum(axis=1)

    case = on_a_grid(log_density, [(-6, 6)] * 2, lambda x: 1 * (x[:, 0] < x[:, 1]), 150, 2)
    case.options = {"bounds": None, "x0": [-1, 1]}
    inner = case.log_density
    case.log_density = lambda x: inner(x) - np.maximum(np.abs(x) - 6, 0).sum(axis=1)
    return case


def period(seed):
    """A sinusoid seen at night, so that it has an alias. Its two amplitudes integrate out."""
    rng = np.random.default_rng(seed)
    t = np.sort(rng.choice(150, 25, replace=False) + rng.normal(0, 0.012, 25)) - 75
    y = 2.2 * np.sin(2 * np.pi * t / 3.7 + 0.5) + rng.normal(size=25)

    def waves(periods):
        angles = 2 * np.pi * t / periods[:, None]
        return np.stack([np.cos(angles), np.sin(angles)], axis=1)

    def log_density(x):
        return -((y - np.einsum("nk,nkt->nt", x[:, 1:], waves(x[:, 0]))) ** 2).sum(axis=1) / 2

    frequencies, spacing = np.linspace(1 / 100, 1 / 1.05, 20_000, retstep=True)
    design = waves(1 / frequencies)
    gram, moments = design @ design.swapaxes(1, 2), design @ y
    explained = (moments * np.linalg.solve(gram, moments[..., None])[..., 0]).sum(axis=1)
    values = (explained - y @ y - np.linalg.slogdet(gram / (2 * np.pi))[1]) / 2
    values += np.log(spacing / frequencies**2)
    weights = np.bincount(frequencies < 0.5, special.softmax(values))
    box = np.array([(1.05, 100), (-10, 10), (-10, 10)])
    return Case(log_density, box, special.logsumexp(values), lambda x: 1 * (x[:, 0] > 2), weights)


CASES = {
    "4 normals in 3-d": lambda: gaussians(3, [0.4, 0.3, 0.2, 0.1], 1),
    "3 normals in 15-d": lambda: gaussians(15, [0.5, 0.35, 0.15], 2),
    "open sides": lambda: gaussians(5, [0.6, 0.4], 3, bounds=None, x0=np.zeros(5)),
    "a box of -inf": lambda: walled(gaussians(4, [0.5, 0.3, 0.2], 4), -np.inf),
    "a box of -1e100": lambda: walled(lattice(), -1e100),
    "lattice": lattice,
    "signs": lambda: signs(3),
    "labels": labels,
    "spike on a base": lambda: spike_on_a_base(6),
    "bananas": bananas,
    "spheres": lambda: spheres(3),
    "terraces": terraces,
    "period": lambda: period(1),
}
