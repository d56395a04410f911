"""Model averaging on the US crime data, as a user would write it."""

import functools

import numpy as np

import ggs


def inclusion_probabilities(data, rng):
    table = np.loadtxt(data / "transdimensional" / "uscrime.csv", delimiter=",", skiprows=1)
    table = np.log(table, out=table, where=np.arange(16) != 1)
    table -= table.mean(axis=0)
    X, y = table[:, :-1], table[:, -1]
    n, p = X.shape

    @functools.cache
    def log_evidence(model):
        columns = X[:, sorted(model)]
        residual = y - columns @ np.linalg.lstsq(columns, y)[0]
        unexplained = residual @ residual / (y @ y)
        return ((n - 1 - len(model)) * np.log1p(n) - (n - 1) * np.log1p(n * unexplained)) / 2

    def r_set(model, ij):
        return [(new, ij) for new in {model, model ^ {ij[0]}, model ^ {ij[1]}, model ^ {*ij}}]

    sampler = ggs.GeneralizedGibbsSampler(
        log_evidence,
        lambda model, rng: divmod(int(rng.integers(p * p)), p),
        None,
        r_set,
        s="metropolis",
        statistics={"in": lambda model: [j in model for j in range(p)]},
    )
    trace = sampler.run(frozenset(), ess=6000, thin=10, rng=rng)
    return np.array([trace[f"in[{j}]"].mean() for j in range(p)]), trace


def exact_probabilities(data):
    path = data / "transdimensional" / "uscrime_exact_pip.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
