"""The peers of ggs.sample, and loop forms of the densities for numba."""

import math
import subprocess

import numpy as np
import pytest
from arviz_stats.base import array_stats


def least_ess(draws):
    """The minimum bulk ESS of (chain, draw, dim) draws, by ArviZ for every sampler alike."""
    return array_stats.ess(draws, chain_axis=0, draw_axis=1).min()


def run_emcee(model, steps, rows=None):
    """DEMove from a ball at the posterior mean, less its first quarter.

    With ``rows``, a density of many points, it runs vectorized.
    """
    emcee = pytest.importorskip("emcee")
    lower = np.array([-np.inf if low is None else low for low, _ in model.bounds])
    upper = np.array([np.inf if high is None else high for _, high in model.bounds])
    limits = [
        (i, lower[i], upper[i])
        for i in np.flatnonzero(np.isfinite(upper - lower) | np.isfinite(lower))
    ]

    def bounded(x):
        for i, low, high in limits:
            if not low < x[i] < high:
                return -np.inf
        return model.log_density(x)

    def bounded_rows(x):
        inside = ((lower < x) & (x < upper)).all(axis=1)
        if inside.all():
            return rows(x)
        values = np.full(len(x), -np.inf)
        values[inside] = rows(x[inside])
        return values

    size = len(model.bounds)
    walkers = 32 if size <= 16 else 128
    start = model.mean + 0.1 * model.sd * np.random.default_rng(0).normal(size=(walkers, size))
    density = bounded if limits else model.log_density
    if rows:
        density = bounded_rows if limits else rows
    options = {"moves": emcee.moves.DEMove(), "vectorize": bool(rows)}
    sampler = emcee.EnsembleSampler(walkers, size, density, **options)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(start, steps, skip_initial_state_check=True)
    return sampler.get_chain(discard=steps // 4).swapaxes(0, 1)


def compiled(name, data):
    """The model's density as plain loops over all of its data, compiled."""
    njit = pytest.importorskip("numba").njit
    if name == "paper":
        return njit(lambda x: math.log(x[0] / (1 + x[0])) - x[0])
    if name == "gaussian-10":
        precision = data["precision"]

        def gaussian(x):
            total = 0.0
            for i in range(len(x)):
                for j in range(len(x)):
                    total += x[i] * precision[i, j] * x[j]
            return -total / 2

        return njit(gaussian)
    if name == "eight_schools":
        y, sigma = data["y"], data["sigma"]

        def schools(x):
            total = x[8] ** 2 / 25
            for j in range(8):
                total += x[j] ** 2 + ((y[j] - x[8] - x[9] * x[j]) / sigma[j]) ** 2
            return -total / 2 - math.log1p(x[9] ** 2 / 25)

        return njit(schools)
    if name == "kidiq":
        score, iq = data["kid_score"], data["mom_iq"]

        def kidiq(x):
            total = 0.0
            for i in range(len(score)):
                total += (score[i] - x[0] - x[1] * iq[i]) ** 2
            prior = -math.log1p((x[2] / 2.5) ** 2)
            return prior - len(score) * math.log(x[2]) - total / 2 / x[2] ** 2

        return njit(kidiq)
    earn, height, male = np.log(data["earn"]), data["height"], data["male"]

    def earnings(x):
        total = 0.0
        for i in range(len(earn)):
            total += (earn[i] - x[0] - x[1] * height[i] - (x[2] + x[3] * height[i]) * male[i]) ** 2
        return -len(earn) * math.log(x[4]) - total / 2 / x[4] ** 2

    return njit(earnings)


def nutpie_runner(name, data):
    """A function of the draws a chain that runs low-rank nutpie on the model, compiled by numba."""
    nutpie, pm = pytest.importorskip("nutpie"), pytest.importorskip("pymc")
    with pm.Model() as model:
        if name == "gaussian-10":
            x = pm.Flat("x", shape=10)
            pm.Potential("density", -(x * (data["precision"] * x).sum(axis=1)).sum() / 2)
        elif name == "eight_schools":
            eta, mu, tau = pm.Normal("eta", shape=8), pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
            pm.Normal("y", mu + tau * eta, data["sigma"], observed=data["y"])
        elif name == "kidiq":
            beta, sigma = pm.Flat("beta", shape=2), pm.HalfCauchy("sigma", 2.5)
            pm.Normal("y", beta[0] + beta[1] * data["mom_iq"], sigma, observed=data["kid_score"])
        else:
            beta, height, male = pm.Flat("beta", shape=4), data["height"], data["male"]
            mean = beta[0] + beta[1] * height + (beta[2] + beta[3] * height) * male
            pm.Normal("y", mean, pm.HalfFlat("sigma"), observed=np.log(data["earn"]))
    return _runner(nutpie, model)


def _runner(nutpie, model):
    built = nutpie.compile_pymc_model(model)

    def run(draws):
        options = {"chains": 4, "cores": 1, "seed": 0, "progress_bar": False, "save_warmup": False}
        trace = nutpie.sample(
            built, draws=draws, low_rank_modified_mass_matrix=True, **options
        ).posterior
        parts = [trace[one.name].values.reshape(4, draws, -1) for one in model.free_RVs]
        return np.concatenate(parts, axis=2)

    return run


def hierarchy(size):
    """A logistic regression whose slopes share a scale, non-centred: for ggs, and for nutpie."""
    nutpie, pm = pytest.importorskip("nutpie"), pytest.importorskip("pymc")
    rng = np.random.default_rng(size)
    design = rng.normal(size=(4 * size, size - 1))
    y = 1.0 * (rng.logistic(size=len(design)) < design @ rng.normal(0, 0.3, size - 1))

    def log_density(x):
        odds = x[0] * (design @ x[1:])
        return y @ odds - np.logaddexp(0, odds).sum() - x @ x / 2

    with pm.Model() as model:
        scale, z = pm.HalfNormal("scale"), pm.Normal("z", shape=size - 1)
        pm.Bernoulli("y", logit_p=scale * (design @ z), observed=y)
    return log_density, [(0, None)] + [None] * (size - 1), _runner(nutpie, model)


def run_jags(folder, draws, write):
    """The paper's density, as Gamma(2, 1) times the chance 1 / (1 + x) of an observed success."""
    (folder / "model.bug").write_text("model { x ~ dgamma(2, 1); one ~ dbern(1 / (1 + x)) }")
    (folder / "data.R").write_text("one <- 1\n")
    script = 'model in "model.bug"\ndata in "data.R"\ncompile, nchains(4)\ninitialize\n'
    script += f"update 1000\nmonitor x\nupdate {draws}\n" + ("coda *\n" if write else "")
    (folder / "script").write_text(script + "exit\n")
    subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)


def read_jags(folder):
    return np.array([np.loadtxt(path)[:, 1:] for path in folder.glob("CODAchain*.txt")])


def vectorized(name, data):
    """The model's density for (n, d) points, in NumPy."""
    if name == "paper":
        return lambda x: np.log(x[:, 0] / (1 + x[:, 0])) - x[:, 0]
    if name.startswith("gaussian"):
        return lambda x: -np.einsum("ij,ij->i", x @ data["precision"], x) / 2
    if name == "eight_schools":

        def schools(x):
            eta, mu, tau = x[:, :8], x[:, 8:9], x[:, 9:]
            squares = eta**2 + ((data["y"] - mu - tau * eta) / data["sigma"]) ** 2
            return -(squares.sum(axis=1) + mu[:, 0] ** 2 / 25) / 2 - np.log1p(tau[:, 0] ** 2 / 25)

        return schools
    if name == "low_dim_gauss_mix":

        def mixture(x):
            mu, sd, share = x[:, :2, None], x[:, 2:4, None], np.c_[x[:, 4], 1 - x[:, 4]]
            parts = np.log(share[..., None] / sd) - ((data["y"] - mu) / sd) ** 2 / 2
            prior = 4 * np.log(share).sum(axis=1) - (x[:, :4] ** 2).sum(axis=1) / 8
            value = prior + np.logaddexp(parts[:, 0], parts[:, 1]).sum(axis=1)
            return np.where(x[:, 0] < x[:, 1], value, -np.inf)

        return mixture
    if name == "arK":
        y, lags = data["y"], data["K"]
        columns = [y[lags - k : len(y) - k] for k in range(1, lags + 1)]
        return _regression(np.c_[np.ones(len(y) - lags), np.transpose(columns)], y[lags:], 200, 2.5)
    if name == "kidiq":
        return _regression(
            np.c_[np.ones(data["N"]), data["mom_iq"]], data["kid_score"], np.inf, 2.5
        )
    height, male = data["height"], data["male"]
    design = np.c_[np.ones(data["N"]), height, male, height * male]
    return _regression(design, np.log(data["earn"]), np.inf, np.inf)


def _regression(design, y, spread, scale):
    def log_density(x):
        beta, sigma = x[:, :-1], x[:, -1]
        residual = beta @ design.T
        residual -= y
        prior = -(beta**2).sum(axis=1) / spread - np.log1p((sigma / scale) ** 2)
        squares = np.einsum("ij,ij->i", residual, residual)
        return prior - len(y) * np.log(sigma) - squares / 2 / sigma**2

    return log_density
