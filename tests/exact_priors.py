"""A posterior for each kind of prior, with its exact moments and evidence."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats
from scipy.integrate import cumulative_trapezoid

import ggs


class Case(NamedTuple):
    """A model of one parameter, x."""

    prior: Any
    log_likelihood: Any
    mean: Any
    sd: Any
    log_evidence: float

    def sample(self, **options):
        return ggs.sample_posterior(self.log_likelihood, {"x": self.prior}, **options)

    def errors(self, trace):
        """In standard errors: the means, the mean squares about them, and ln Z."""
        x = (trace["x"].reshape(*trace.log_density.shape, -1) - self.mean) / self.sd
        first, second, evidence = trace.estimate(x), trace.estimate(x**2), trace.log_evidence()
        return (
            first.value / first.mcse,
            (second.value - 1) / second.mcse,
            (evidence.value - self.log_evidence) / np.hypot(evidence.mcse, 1e-3),
        )


def measured(y, sd):
    return lambda x: -0.5 * np.sum(((x - y) / sd) ** 2)


def moments(grid, weights):
    mean = weights @ grid / weights.sum(axis=-1)
    return mean, np.sqrt((weights * (grid - mean[..., None]) ** 2).sum(-1) / weights.sum(axis=-1))


def continuous(prior, y, sd, low, high):
    """One measurement y of x, whose posterior lies between low and high."""
    grid = np.linspace(low, high, 400_001)[1::2]
    logs = prior.logpdf(grid) - 0.5 * ((grid - y) / sd) ** 2
    evidence = special.logsumexp(logs) + np.log((high - low) / len(grid))
    return Case(prior, measured(y, sd), *moments(grid, special.softmax(logs)), evidence)


def discrete(prior, y, sd, grid):
    logs = prior.logpmf(grid) - 0.5 * ((grid - y) / sd) ** 2
    found = moments(np.array(grid), special.softmax(logs))
    return Case(prior, measured(y, sd), *found, special.logsumexp(logs))


def normal(prior, mean, covariance, y, sd):
    spread = covariance + np.diag(np.broadcast_to(sd, len(y)) ** 2)
    gain = covariance @ np.linalg.inv(spread)
    evidence = (
        stats.multivariate_normal(mean, spread).logpdf(y) - stats.norm.logpdf(0 * y, 0, sd).sum()
    )
    sds = np.sqrt(np.diag(covariance - gain @ covariance))
    return Case(prior, measured(y, sd), mean + gain @ (y - mean), sds, evidence)


def angle(prior, centre, sharpness):
    grid = np.linspace(0, 2 * np.pi, 20_001)[1::2]
    found = moments(grid, np.exp(sharpness * (np.cos(grid - centre) - 1)))
    evidence = np.log(special.i0e(sharpness)) + sharpness
    return Case(prior, lambda x: sharpness * np.cos(x - centre), *found, evidence)


def ordered(prior, y, sd, low=-8, high=8):
    """A measurement of each sorted value, integrated from the first on and from the last back."""
    grid, y = np.linspace(low, high, 40_001), np.asarray(y, float)
    factors = prior.pdf(grid) * np.exp(-0.5 * ((grid - y[:, None]) / np.c_[sd + 0 * y]) ** 2)
    before, after = np.ones((2, len(y) + 1, len(grid)))
    for i in range(len(y)):
        before[i + 1] = cumulative_trapezoid(before[i] * factors[i], grid, initial=0)
        after[-2 - i] = cumulative_trapezoid(
            (after[-1 - i] * factors[-1 - i])[::-1], grid, initial=0
        )[::-1]
    evidence = np.log(before[-1, -1]) + special.gammaln(len(y) + 1)
    found = moments(grid, before[:-1] * factors * after[1:])
    return Case(ggs.Ordered(prior, len(y)), measured(y, sd), *found, evidence)


def simplex(alpha, counts):
    counts = np.array(counts, float)
    alpha = alpha + 0 * counts
    posterior = stats.dirichlet(alpha + counts)
    evidence = np.sum(special.gammaln(alpha + counts) - special.gammaln(alpha))
    evidence -= special.gammaln(np.sum(alpha + counts)) - special.gammaln(alpha.sum())
    found = posterior.mean(), np.sqrt(posterior.var())
    return Case(stats.dirichlet(alpha), lambda x: counts @ np.log(x), *found, evidence)


_SPACED = np.linspace(-1.5, 1.5, 10)
_TIED = np.array([[2, 1.9], [1.9, 2]])
_HISTOGRAM = stats.rv_histogram(([1, 0, 3, 2], [0, 1, 2, 3, 4]))
CASES = {
    "uniform": lambda: continuous(stats.uniform(2, 3), 2.2, 0.5, 2, 5),
    "log-uniform": lambda: continuous(stats.loguniform(1e-2, 1e6), 3, 1, 1e-2, 12),
    "half-Cauchy": lambda: continuous(stats.halfcauchy(), 1, 2, 0, 20),
    "Student t": lambda: continuous(stats.t(3, 5, 2), 12, 3, -20, 40),
    "histogram": lambda: continuous(_HISTOGRAM, 1.5, 1, 0, 4),
    "far in a normal": lambda: continuous(stats.norm(), 300, 0.1, 295, 299),
    "far in an exponential": lambda: continuous(stats.expon(), 5000, 2, 4970, 5020),
    "far in a Laplace": lambda: continuous(stats.gennorm(1, 0, 0.01), -30, 0.05, -31, -29)._replace(
        prior=stats.laplace(0, 0.01)
    ),
    "far in a Student t": lambda: continuous(stats.t(3), 3e7, 1.5e6, 1e7, 5e7),
    "near a bound": lambda: continuous(stats.gamma(3), 1e-9, 1e-9, 0, 1e-8),
    "Poisson": lambda: discrete(stats.poisson(4), 9, 2, np.arange(40)),
    "integers": lambda: discrete(stats.randint(1, 200), 57.4, 0.6, np.arange(1, 200)),
    "Zipf": lambda: discrete(stats.zipf(2), 1000, 30, np.arange(1, 1400)),
    "array": lambda: normal(
        stats.norm(np.zeros(8), 2), 0 * _SPACED[:8], 4 * np.eye(8), _SPACED[:8], 0.5
    ),
    "multivariate normal": lambda: normal(
        stats.multivariate_normal([1, 2], _TIED), np.array([1, 2]), _TIED, np.array([0.0, 3]), 1.0
    ),
    "angle": lambda: angle(ggs.Angle(), 0.05, 30),
    "ten ordered": lambda: ordered(stats.norm(), _SPACED, 0.5),
    "sparse simplex": lambda: simplex(0.1, [30, 0, 0, 12, 0, 1, 0, 0, 0, 7]),
}
