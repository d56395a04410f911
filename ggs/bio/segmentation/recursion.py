"""The forward-backward recursion over one record, a stretch at a time, at a fixed rate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.segmentation._evidence import Letters, rank_table
from ggs.bio.segmentation._smoother import DRAW, Smoother

# Letters between the filter's saved states. The backward pass takes about 100 bytes for each, and
# a saved state holds the last min_length of them.
_STRETCH, _LONGEST_STRETCH = 1 << 15, 1 << 20
_WHOLE = 1 << 18  # a record up to this length is one stretch, which spares filtering it twice
# Below these log odds a segment survives letters that suit it less, so starts merge later.
_USUAL_LOG_ODDS = -10
# So they do above this alpha, whose prior makes starts look alike that the letters will part.
_USUAL_ALPHA, _MOST_NARROWING = 2, 16


class Tolerance(NamedTuple):
    """When neighbouring starts merge: the two limits of `Filter`."""

    span: float
    drift: float


#: Keeps the mass of a 100-letter window within 0.03, and usually 0.01, of the quadratic recursion.
FINE = Tolerance(1 / 32, 0.25)
#: Has errors half as large again, and gives the count to a part in 1,000 or better.
MEDIUM = Tolerance(1 / 16, 0.35)
#: Enough to tell where change-points cannot be, and roughly how many there are.
ROUGH = Tolerance(1 / 4, 3)


@dataclass(frozen=True)
class Recursion:
    """A record's letters, without the ambiguous ones, and all of the model but the rate."""

    codes: Codes
    size: int  # of the alphabet
    alpha: float
    min_length: int
    tolerance: Tolerance = FINE
    allowed: NDArray[np.uint8] | None = None  # packed bits: where a segment may start

    @cached_property
    def ranks(self) -> NDArray[np.uint64]:
        return rank_table(self.codes, self.size)

    @cached_property
    def letters(self) -> Letters:
        return Letters(self.ranks, len(self.codes), self.alpha)

    @property
    def shortest(self) -> int:
        """A record that is shorter than ``min_length`` is one segment."""
        return min(self.min_length, len(self.codes))

    @property
    def stretches(self) -> list[tuple[int, int]]:
        n = len(self.codes)
        step = min(_STRETCH * (1 + 4 * self.shortest // _STRETCH), _LONGEST_STRETCH)
        step = _WHOLE if n <= _WHOLE else step
        return [(begin, min(begin + step, n)) for begin in range(0, n, step)]

    def varied(self, tolerance: Tolerance, allowed: NDArray[np.uint8] | None = None) -> Recursion:
        """The same letters, with another tolerance or fewer possible starts."""
        other = replace(self, tolerance=tolerance, allowed=allowed)
        vars(other).update(ranks=self.ranks, letters=self.letters)
        return other


class Pass:
    """The recursion at one rate. Call `forward` for each stretch, then `backward` in reverse.

    Parameters
    ----------
    keys
        The seed of each segmentation to draw. None if there will be no backward pass.

    Attributes
    ----------
    log_evidence, count
        For the letters so far: the log of the sum over segmentations of their likelihood times the
        odds of each change-point, and the mean number of change-points.
    draws
        Once the pass is back at the beginning: their ``count`` of segments and ``log_likelihood``.
    """

    log_evidence = count = 0.0

    def __init__(
        self, recursion: Recursion, log_odds: float, keys: NDArray[np.uint64] | None = None
    ) -> None:
        self._shortest, self._size = shortest, size = recursion.shortest, recursion.size
        self._stretches, self._returns = recursion.stretches, keys is not None
        span, drift = recursion.tolerance
        span *= _USUAL_LOG_ODDS / min(log_odds, _USUAL_LOG_ODDS)
        span /= min(max(recursion.alpha / _USUAL_ALPHA, 1) ** 0.5, _MOST_NARROWING)
        self._filter = Smoother(
            recursion.letters, recursion.codes, shortest, log_odds, span, drift, recursion.allowed
        )
        self._starts = [b""]  # before each stretch
        self._tails: list[NDArray[np.float64]] = []  # the end of each stretch's history
        # These serve every stretch: new ones between what is kept would fragment the heap.
        rows = shortest + self._stretches[0][1]
        self._history, self._opened = np.empty((rows, 2)), np.zeros((rows, size))
        self._opened[shortest - 1, 0] = 1  # the last segment ends with the record
        self._masses = np.zeros((0, size))
        self.draws = np.zeros(0 if keys is None else len(keys), DRAW)
        if keys is not None:
            self.draws["key"], self.draws["end"] = keys, len(recursion.codes)
            self.draws["start"] = -1

    def _run(self, index: int, recording: bool) -> tuple[bytes, NDArray[np.float64]]:
        begin, end = self._stretches[index]
        history = self._history[: self._shortest + end - begin]
        missing = self._shortest
        for tail in self._tails[::-1]:
            history[max(missing - len(tail), 0) : missing] = tail[-missing:]
            if (missing := missing - len(tail)) <= 0:
                break
        starts = self._filter.forward(begin, end, self._starts[-1], history, recording)
        return starts, history[self._shortest :]

    def forward(self, index: int) -> None:
        last = index == len(self._stretches) - 1
        starts, history = self._run(index, recording=last and self._returns)
        self.log_evidence, self.count = history[-1].tolist()
        self._starts.append(starts)
        self._tails.append(history[-self._shortest :].copy())
        needed = 1 + self._shortest // self._stretches[0][1]  # tails, by the next stretch
        if not self._returns:
            del self._starts[:-1], self._tails[:-needed]
        elif len(self._tails) > needed:  # the way back has no use for the counts
            self._tails[-needed - 1] = self._tails[-needed - 1][:, :1].copy()

    def backward(self, index: int) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
        """For each letter, the probability of a start and then the mean shares of the classes but
        the first; and the ends of the first draw's segments."""
        del self._starts[-1], self._tails[-1]
        if index < len(self._stretches) - 1:
            self._run(index, recording=True)
        begin, end = self._stretches[index]
        opened, later = self._opened[: end - begin + self._shortest], self._opened[: self._shortest]
        # Rounding would let the total drift from 1 over a chromosome.
        total = self._masses[:, 0].sum() + later[:, 0].sum()
        opened[end - begin :] = later / total
        opened[: end - begin] = 0
        out = np.empty((end - begin, self._size), np.float32)
        marked = np.zeros(end - begin, np.uint8)
        self._masses = self._filter.backward(self._masses / total, opened, self.draws, out, marked)
        return out, begin + 1 + np.flatnonzero(marked.view(bool))
