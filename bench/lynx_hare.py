"""The Lotka-Volterra model of the Hudson's Bay Company's pelts, as posteriordb states it."""

import json

import numpy as np
from scipy import stats
from scipy.integrate import odeint

_MEANS, _SDS = np.array([1, 0.05, 1, 0.05]), np.array([0.5, 0.05, 0.5, 0.05])
PRIORS = {
    "theta": stats.truncnorm(-_MEANS / _SDS, np.inf, _MEANS, _SDS),
    "z_init": stats.lognorm(1, scale=[10, 10]),
    "sigma": stats.lognorm(1, scale=np.exp([-1, -1])),
}


def load(folder):
    """The likelihood's arguments, and the reference means and sds."""
    model = json.loads((folder / "ode" / "lynx_hare.json").read_text())
    data = model["data"]
    reference = np.array([[one["mean"], one["sd"]] for one in model["reference"].values()])
    return (np.r_[0.0, data["ts"]], np.log([data["y_init"], *data["y"]])), *reference.T


def rates(z, _, birth, predation, death, growth):
    hares, lynx = z
    return (birth - predation * lynx) * hares, (growth * hares - death) * lynx


def log_likelihood(theta, z_init, sigma, times, log_pelts):
    z = odeint(rates, z_init, times, tuple(theta), rtol=1e-6, atol=1e-6)
    residuals = (log_pelts - np.log(z)) / sigma
    return -np.sum(residuals**2 / 2 + np.log(sigma * np.sqrt(2 * np.pi)) + log_pelts)
