"""Plain NumPy log densities of eight posteriordb models, and of targets with known answers."""

import json
from dataclasses import dataclass

import numpy as np

REAL, POSITIVE, UNIT = (None, None), (0, None), (0, 1)


@dataclass
class Posterior:
    log_density: object
    bounds: list
    mean: np.ndarray
    sd: np.ndarray
    data: dict | None = None

    def cold_start(self, rng):
        """U(-2, 2), mapped into the bounds, and drawn again where the density is zero."""
        while True:
            x = rng.uniform(-2, 2, len(self.bounds))
            for i, pair in enumerate(self.bounds):
                x[i] = {REAL: x[i], POSITIVE: np.exp(x[i]), UNIT: 1 / (1 + np.exp(-x[i]))}[pair]
            if self.log_density(x) > -np.inf:
                return x

    def error(self, trace):
        """The worst error of a mean or an sd, in reference sds."""
        draws = trace.draws.reshape(-1, len(self.bounds))
        return (np.abs([draws.mean(0) - self.mean, draws.std(0) - self.sd]) / self.sd).max()


def regression(design, y, log_prior=lambda beta, sigma: 0.0):
    def log_density(x):
        beta, sigma = x[:-1], x[-1]
        residual = y - design @ beta
        return log_prior(beta, sigma) - len(y) * np.log(sigma) - residual @ residual / 2 / sigma**2

    return log_density, [REAL] * design.shape[1] + [POSITIVE]


def arK(y, K, T):
    design = np.column_stack([np.ones(T - K)] + [y[K - k : T - k] for k in range(1, K + 1)])
    return regression(design, y[K:], lambda b, s: -b @ b / 200 - np.log1p((s / 2.5) ** 2))


def diamonds(X, Y, N, K):
    def log_prior(beta, sigma):
        tails = np.log1p((beta[-1] - 8) ** 2 / 300) + np.log1p(sigma**2 / 300)
        return -beta[:-1] @ beta[:-1] / 2 - 2 * tails

    return regression(np.c_[X[:, 1:] - X[:, 1:].mean(0), np.ones(N)], Y, log_prior)


def earnings(earn, height, male, N):
    return regression(np.c_[np.ones(N), height, male, height * male], np.log(earn))


def kidiq(kid_score, mom_iq, N):
    return regression(np.c_[np.ones(N), mom_iq], kid_score, lambda b, s: -np.log1p((s / 2.5) ** 2))


def eight_schools(y, sigma, J):
    def log_density(x):
        eta, mu, tau = x[:J], x[J], x[J + 1]
        residual = (y - mu - tau * eta) / sigma
        return -(eta @ eta + residual @ residual + mu**2 / 25) / 2 - np.log1p(tau**2 / 25)

    return log_density, [REAL] * (J + 1) + [POSITIVE]


def garch(y, sigma1, T):
    from scipy.signal import lfilter

    def log_density(x):
        mu, alpha0, alpha1, beta1 = x
        if alpha1 + beta1 >= 1:
            return -np.inf
        squares = (y - mu) ** 2
        shocks = np.concatenate([[sigma1**2], alpha0 + alpha1 * squares[:-1]])
        variance = lfilter([1.0], [1.0, -beta1], shocks)
        return -np.sum(np.log(variance) + squares / variance) / 2

    return log_density, [REAL, POSITIVE, UNIT, UNIT]


def gp_pois_regr(x, k, N):
    gaps, jitter = (x[:, None] - x) ** 2 / 2, 1e-10 * np.eye(N)

    def log_density(p):
        rho, alpha, z = p[0], p[1], p[2:]
        try:
            f = np.linalg.cholesky(alpha**2 * np.exp(-gaps / rho**2) + jitter) @ z
        except np.linalg.LinAlgError:
            return -np.inf
        prior = 24 * np.log(rho) - 4 * rho - alpha**2 / 8 - z @ z / 2
        return prior + k @ f - np.exp(np.minimum(f, 600)).sum()

    return log_density, [POSITIVE] * 2 + [REAL] * N


def low_dim_gauss_mix(y, N):
    def log_density(x):
        mu1, mu2, s1, s2, theta = x
        if mu1 >= mu2:
            return -np.inf
        first = np.log(theta / s1) - ((y - mu1) / s1) ** 2 / 2
        second = np.log((1 - theta) / s2) - ((y - mu2) / s2) ** 2 / 2
        prior = 4 * np.log(theta * (1 - theta)) - x[:4] @ x[:4] / 8
        return prior + np.logaddexp(first, second).sum()

    return log_density, [REAL] * 2 + [POSITIVE] * 2 + [UNIT]


MODELS = {
    model.__name__: model
    for model in [
        *(arK, diamonds, earnings, eight_schools),
        *(garch, gp_pois_regr, kidiq, low_dim_gauss_mix),
    ]
}


def load(folder, name):
    file = json.loads((folder / "posteriors" / f"{name}.json").read_text())
    data = {k: np.array(v, float) if isinstance(v, list) else v for k, v in file["data"].items()}
    known = [file["reference"][parameter["name"]] for parameter in file["parameters"]]
    mean, sd = (np.array([one[moment] for one in known]) for moment in ("mean", "sd"))
    return Posterior(*MODELS[name](**data), mean, sd, data)


def gaussian(size):
    """AR(1) correlation 0.95, with scales from 1e-2 to 1e2."""
    sd = np.logspace(-2, 2, size)
    lags = np.abs(np.subtract.outer(range(size), range(size)))
    precision = np.linalg.inv(0.95**lags) / np.outer(sd, sd)
    data = {"precision": precision}
    return Posterior(lambda x: -x @ precision @ x / 2, [REAL] * size, np.zeros(size), sd, data)


def paper():
    """x exp(-x) / (1 + x), whose moments follow from the Euler-Gompertz constant."""
    gompertz = 0.596347362323194
    mean = gompertz / (1 - gompertz)
    sd = np.sqrt((2 - gompertz) / (1 - gompertz) - mean**2)
    return Posterior(
        lambda x: np.log(x[0] / (1 + x[0])) - x[0], [POSITIVE], np.array([mean]), np.array([sd])
    )
