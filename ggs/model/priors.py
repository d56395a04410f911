"""The priors that ggs adds to SciPy's, and the prior of a count."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.errors import whole_number
from ggs.model.distributions import Distribution, quietly

MAX_COUNT = 10_000
_LOG_UNDERFLOW = -700  # a gap after a lower probability is only underflow


@dataclass(frozen=True)
class Angle:
    """A uniform prior on a circle: a phase, a direction or a time of day.

    The sampler passes freely from one end of the range to the other.

    Parameters
    ----------
    low, high
        The range of one period, by default 0 to 2 pi. Arrays give an array of angles.
    """

    low: Any = 0.0
    high: Any = math.tau

    def __post_init__(self) -> None:
        period = np.subtract(self.high, self.low)
        if not (np.all((period > 0) & (period < math.inf)) and period.size):
            raise ValueError(f"an Angle needs finite ends with low < high, but this is {self}")


@dataclass(frozen=True)
class Ordered:
    """The prior of independent draws from one distribution, sorted into increasing order.

    Parameters
    ----------
    prior
        A SciPy distribution of one variable. If it is discrete, values may be equal.
    size
        The number of values.
    """

    prior: Any
    size: int

    def __post_init__(self) -> None:
        whole_number("the size of Ordered", self.size, 1, MAX_COUNT)
        if Distribution("the prior in Ordered", self.prior).shape:
            raise ValueError("the prior in Ordered must have numbers for parameters, not arrays")


def count_table(prior: Any) -> Vector:
    """log P(k) from k = 0 to one past the greatest count that is possible or allowed."""
    if isinstance(prior, numbers.Real):
        count = whole_number("count", prior, 0, MAX_COUNT)
        return np.where(np.arange(count + 2) == count, 0.0, -np.inf)
    given = Distribution("count", prior)
    if not given.discrete or given.shape:
        raise TypeError("count must be a discrete distribution, such as scipy.stats.poisson(3)")
    if given.low < 0 or given.low % 1:
        raise ValueError(f"count must be a distribution on 0, 1, 2, ..., but allows {given.low:g}")
    with quietly():
        logs = given.logs(np.arange(min(given.high, MAX_COUNT) + 2))
    possible = np.flatnonzero(logs > -np.inf)
    if not len(possible) or possible[0] > MAX_COUNT or logs[-1] > logs[:-1].max():
        raise ValueError(f"count's prior lies beyond the limit of {MAX_COUNT:,} components")
    gaps = possible[:-1][np.diff(possible) > 1]
    if len(gaps := gaps[logs[gaps] > _LOG_UNDERFLOW]):
        raise ValueError(
            f"count's prior rules out {gaps[0] + 1} but allows counts on both sides; components "
            "come and go one at a time, so the possible counts must be consecutive"
        )
    return logs[: possible[-1] + 2]
