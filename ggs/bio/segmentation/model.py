"""The change-point model's settings, and a record reduced to the letters that it counts."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.bio.alphabet import Alphabet, Codes
from ggs.run.options import whole_number

#: A fixed rate, the parameters of its Beta prior, or None for `RATE_PRIOR`.
Rate = float | tuple[float, float] | None

# A flat prior would not do: with a change-point at every gap, each letter has probability 1 / size,
# which explains an even, featureless sequence better than one segment does. Proteins, whose
# compositions are costly to learn, still shatter under Beta(1, 100).
RATE_PRIOR = (1.0, 1000.0)


def _between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, numbers.Real) and low <= float(value) <= high


@dataclass(frozen=True)
class Model:
    """Each gap is a change-point with probability ``rate``; compositions are Dirichlet(alpha).

    All this is conditional on no segment's having fewer than ``min_length`` letters.
    """

    rate: float | None  # None if it is learned, under Beta(a, b)
    a: float
    b: float
    alpha: float
    min_length: int

    @classmethod
    def of(cls, rate: Rate, alpha: float, min_length: int = 1) -> Model:
        min_length = whole_number("min_length", min_length)
        if not _between(alpha, 1e-6, 1e6):
            raise ValueError(f"alpha must be a number from 1e-6 to 1e6, not {alpha!r}")
        prior = RATE_PRIOR if rate is None else rate
        if isinstance(prior, (tuple, list)):
            if len(prior) != 2 or not all(_between(value, 0.1, 1e15) for value in prior):
                raise ValueError(
                    f"a prior for the rate must be two numbers from 0.1 to 1e15, not {rate!r}"
                )
            return cls(None, float(prior[0]), float(prior[1]), float(alpha), min_length)
        if not _between(prior, 0, 1) or prior in (0, 1):
            raise ValueError(
                "rate is the probability of a change-point at each position, so it must be above 0 "
                f"and below 1, not {rate!r}"
            )
        return cls(float(prior), *RATE_PRIOR, float(alpha), min_length)

    def mean_rate(self, count: float, letters: int) -> float:
        """The rate's expectation, given the mean number of change-points."""
        return self.rate or (self.a + count) / (self.a + self.b + max(letters - 1, 0))

    def log_odds(self, count: float, letters: int) -> float:
        rate = self.mean_rate(count, letters)
        return math.log(rate) - math.log1p(-min(rate, 1 - 1e-16))

    def log_prior(self, counts: NDArray[np.int64], letters: int) -> tuple[float, Vector]:
        """The log prior of having no change-point, and what each of these counts adds to it."""
        gaps = max(letters - 1, 0)
        if self.rate:
            return gaps * math.log1p(-self.rate), counts.astype(float) * self.log_odds(0, letters)
        # A sum of ratios, since a difference of log gammas would cancel under a strong prior.
        k = np.arange(counts.max(initial=0))
        added = np.r_[0, np.log((self.a + k) / (self.b + gaps - 1 - k)).cumsum()]
        return math.lgamma(self.a) + math.lgamma(self.b + gaps), added[counts]


def classes(alphabet: Alphabet, by: str | None) -> tuple[tuple[str, ...], Codes]:
    """The classes of letters that are told apart, and the class of each code."""
    if by == "letters" or (by is None and not alphabet.is_nucleic):
        return tuple(alphabet.letters), np.arange(alphabet.size, dtype=np.uint8)
    if not alphabet.is_nucleic:
        raise ValueError(
            f"GC content needs DNA or RNA, and the alphabet is {alphabet.name}: "
            "use by='letters' (--by letters)"
        )
    return ("A" + alphabet.letters[3], "GC"), np.array([0, 1, 1, 0], np.uint8)


class Gaps:
    """Where a record's ambiguous positions are. The model sees its letters end to end."""

    def __init__(self, known: NDArray[np.bool_]) -> None:
        self.length = len(known)
        self._ends = ends = np.flatnonzero(np.diff(known, prepend=True, append=True))
        self._skipped = np.r_[0, np.cumsum(ends[1::2] - ends[::2])]
        #: For each run of them, the number of letters before it.
        self.after = ends[::2] - self._skipped[:-1]

    def position(self, letters: NDArray[Any]) -> NDArray[np.int64]:
        """Where in the record the letters with these indices are."""
        skipped = self._skipped[np.searchsorted(self.after, letters, "right")]
        return np.asarray(letters + skipped, np.int64)

    def letters_before(self, positions: NDArray[Any]) -> NDArray[np.int64]:
        """The inverse of `position`, for positions that hold a letter or end the record."""
        runs = np.searchsorted(self._ends[1::2], positions, "right")
        return np.asarray(positions - self._skipped[runs], np.int64)

    def known(self) -> NDArray[np.bool_]:
        """Whether each position holds a letter."""
        lengths = np.diff(self._ends, prepend=0, append=self.length)
        return np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
