"""Where to look for change-points: a rough posterior, cut into the sampler's cells."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.segmentation import _guide
from ggs.bio.segmentation.model import Model

MAX_CHANGEPOINTS = 2_000_000

_FIRST_RATES = np.array([1e-4, 1e-3, 0.01, 0.03, 0.1])
_FINE_RATES = np.linspace(0.005, 0.55, 40) ** 2  # in the square root, all modes are as wide
# The log odds within which a lower and a higher mode matter. The filter underrates high ones.
_RIVAL_BELOW, _RIVAL_ABOVE = 4, 9
_VALLEY = 6  # the fall in log density between modes that chains seldom cross
_PIECES, _PIECE = 8, 4096  # of a long record, on which those are compared
_MAX_PASSES = 8
_OWN_CELL = 0.02  # the probability above which a position shares its cell with no other


def _first_rate(codes: Codes, size: int, model: Model) -> float:
    """A rate in the main mode. Short, regular segments make one that no low rate leads to."""
    n = len(codes)
    if n > _PIECES * _PIECE:
        starts = np.linspace(0, n - _PIECE, _PIECES, dtype=int)
        codes = codes[(starts[:, None] + np.arange(_PIECE)).ravel()]

    for rates in (_FIRST_RATES, _FINE_RATES):
        passes = (_guide.Pass(codes, size, rate, model.alpha) for rate in rates)
        evidence = np.array([one.log_evidence() for one in passes]) * n / max(len(codes), 1)
        height = evidence + (model.a - 0.5) * np.log(rates) + (model.b - 1) * np.log1p(-rates)
        best = int(height.argmax())
        if rates[evidence.argmax()] <= 0.01:
            return float(rates[best])

    for other in np.argsort(-height):
        low, high = sorted((best, int(other)))
        least = height[best] - (_RIVAL_BELOW if other < best else _RIVAL_ABOVE)
        if height[other] > max(least, height[low : high + 1].min() + _VALLEY):
            raise ValueError(
                f"rates near {rates[low]:.1g} and {rates[high]:.1g} fit about equally well, as in "
                "a tandem repeat, and chains cannot weigh the two: choose with rate= (--rate)"
            )
    return float(rates[best])


@dataclass
class Guide:
    """Rough probabilities of a change-point, by letter and summed over cells of letters.

    Attributes
    ----------
    edges
        Cell ``i`` is the letters from ``edges[i]`` to ``edges[i + 1]``. The first holds letter 0.
    """

    probability: NDArray[np.float32]
    edges: NDArray[np.int32]
    masses: NDArray[np.float64]

    @classmethod
    def of(cls, codes: Codes, size: int, model: Model) -> Guide:
        """A rate that is to be learned is first estimated by expectation-maximisation."""
        rate = model.rate or _first_rate(codes, size, model)
        for passes in itertools.count(1):
            forward = _guide.Pass(codes, size, rate, model.alpha)
            probability = forward.smooth()
            count = float(probability.sum(dtype=float))
            if count > MAX_CHANGEPOINTS:
                raise ValueError(
                    f"about {count:,.0f} change-points are expected in one record, and the limit "
                    f"is {MAX_CHANGEPOINTS:,}: give a lower rate, or split the record"
                )
            better = model.mean_rate(count, len(codes))
            if 0.8 < better / rate < 1.25 or passes == _MAX_PASSES:
                break
            rate = better
        forward.sharpen(probability, _guide.Pass(codes[::-1].copy(), size, rate, model.alpha))
        # Cells are as fine as they can be while their number stays modest.
        most = min(max(count / 4096, 1 / 256), 1 / 16)
        faint = min(2 * count / max(len(codes), 1), 1e-3)
        return cls(probability, *_guide.cut(probability, most, _OWN_CELL, faint))

    def intensity(self) -> NDArray[np.float64]:
        """The expected number of candidates that a sweep draws in each cell.

        The square root favours the ends of faint islands, which must be drawn together to come or
        go. The even share keeps every gap within reach, whatever the guide has missed.
        """
        share = np.diff(self.edges) / max(len(self.probability), 1)
        even = share * (self.masses.sum() + 1)
        intensity: NDArray[np.float64] = 2 * self.masses + 2 * np.sqrt(self.masses * even)
        intensity += even / 4 + 2 * share
        intensity[0] = 0
        return intensity

    def spread(self, masses: NDArray[np.float64]) -> NDArray[np.float32]:
        """Share each cell's mass among its letters, in the guide's proportions."""
        scale = np.divide(masses, self.masses, np.zeros(len(masses)), where=self.masses > 0)
        probability = np.repeat(scale.astype(np.float32), np.diff(self.edges))
        probability *= self.probability
        return np.minimum(probability, 1, out=probability)
