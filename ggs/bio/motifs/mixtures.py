"""The parts of a motif that blends several specificities.

One matrix that claims the sites of two motifs can explain more than either of them does, so the
search prefers it. A mixture of two matrices, fitted to its sites, shows the blend.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs.background import Floats
from ggs.bio.motifs.model import MotifModel
from ggs.bio.motifs.search import Run

_FEWEST_SITES = 40  # fewer cannot pay for a second matrix
_FITTED_SITES = 2000
_STARTS, _STEPS = 3, 20  # of expectation-maximisation
_NUDGE = 0.5  # how far a start leans to one site's letters
# Two parts are different motifs if each gives the other's sites under this share of the score
# that it gives its own. Variants of one motif, such as whole and half sites, score far more.
_SHARED = 1 / 3
_MISMATCH = -2  # nats, at worst, in that score: or one letter could part two sharp variants


def parts(model: MotifModel, run: Run, rng: np.random.Generator) -> list[Run]:
    """The distinct motifs among a run's sites, most informative first: just itself if it is one."""
    (units,) = np.nonzero(run.sites >= 0)
    if len(units) < _FEWEST_SITES:
        return [run]
    text, width = model.encoded, len(run.counts)
    letters = text.spelled(run.sites[units], width)
    second = _divide(letters, text.background.frequencies, rng)
    if second is None:
        return [run]
    found = []
    for members in (~second, second):
        sites = run.sites.copy()
        sites[units[~members]] = -1
        counts = [np.bincount(column, minlength=text.size) for column in letters[members].T]
        part = replace(run, sites=sites, counts=np.array(counts, np.int32), mirrored=False)
        found += parts(model, part, rng)

    def information(part: Run) -> float:
        odds = model.columns.mean(part.counts) / text.background.frequencies
        return float((part.counts * np.log(odds)).sum())

    return sorted(found, key=information, reverse=True)


def _divide(
    letters: NDArray[np.int32], frequencies: Floats, rng: np.random.Generator
) -> NDArray[np.bool_] | None:
    """Which sites belong to the second of two different motifs, or None if there are not two."""
    width, size = letters.shape[1], len(frequencies)
    cells = letters + size * np.arange(width)
    fitted = cells[:: 1 + len(cells) // _FITTED_SITES]
    data = np.zeros((len(fitted), width * size))
    np.put_along_axis(data, fitted, 1, 1)
    background = np.tile(frequencies, width)

    def log_odds(counts: Floats) -> Floats:
        totals = counts.sum(-1, keepdims=True) / width
        result: Floats = np.log((counts / background + 1) / (totals + 1))
        return result

    def fit(start: int) -> tuple[float, Floats, Floats]:
        lead = _NUDGE * (data @ data[start] - data.mean(0) @ data[start])
        for _ in range(_STEPS):
            chance = 0.5 + 0.5 * np.tanh(lead / 2)
            chances = np.stack([1 - chance, chance])
            counts, shares = chances @ data, np.log((chances.sum(1) + 1) / (len(data) + 2))
            joint = log_odds(counts) @ data.T + shares[:, None]
            lead = joint[1] - joint[0]
        return float(np.logaddexp(*joint).sum()), counts, shares

    likelihood, counts, shares = max(map(fit, rng.choice(len(data), _STARTS)), key=lambda f: f[0])
    gain = likelihood - log_odds(data.sum(0)) @ data.sum(0)
    odds = log_odds(counts)
    # By matrix, the score of each part's mean site.
    scores = np.maximum(odds, _MISMATCH) @ counts.T / (counts.sum(1) / width + 1)
    # Akaike's criterion asks for a nat a parameter.
    if gain < width * (size - 1) or (scores[[0, 1], [1, 0]] > _SHARED * scores.diagonal()).any():
        return None
    second: NDArray[np.bool_] = (odds[1] - odds[0])[cells].sum(1) > shares[0] - shares[1]
    return second if 1 < second.sum() < len(second) - 1 else None
