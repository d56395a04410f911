"""Reversibility checks of q and the R-sets, made now and then while a chain runs.

They draw no random numbers, so they never change a result.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator
from typing import Any

from ggs.errors import SamplerError, show
from ggs.generalized._generalized import Moves
from ggs.generalized._states import key_of
from ggs.generalized.enumeration import law_of

Pair = tuple[Any, Any]

LOG_SLACK = 1e-4  # between logs that should be equal: above float32's rounding, below any slip
FEW_OUTCOMES = 300  # the most that a check enumerates, which takes milliseconds
_ROUNDING = 1e-6  # of the largest number in sight, by which a move and its reverse may miss
_NEARER = 1e-8  # of that, which is float64's own rounding


def _floats(key: Any) -> Iterator[float]:
    if isinstance(key, tuple | frozenset):
        for item in key:
            yield from _floats(item)
    elif isinstance(key, numbers.Real) and not isinstance(key, numbers.Rational):
        yield abs(float(key))


def _close(a: Any, b: Any, tolerance: float) -> bool:
    if a == b:
        return True
    if isinstance(a, frozenset) and isinstance(b, frozenset):
        return len(a) == len(b) and all(any(_close(p, q, tolerance) for q in b - a) for p in a - b)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(_close(p, q, tolerance) for p, q in zip(a, b, strict=True))
    exact = isinstance(a, numbers.Rational) and isinstance(b, numbers.Rational)
    real = isinstance(a, numbers.Real) and isinstance(b, numbers.Real)
    return real and not exact and bool(abs(a - b) <= tolerance)


class Listing:
    """Finds pairs in an R-set, up to the rounding of its numbers and those ``beside`` it."""

    def __init__(self, members: list[Pair], beside: Any = None) -> None:
        self.keys = [key_of(member) for member in members]
        self.places = {key: i for i, key in enumerate(self.keys)}
        sizes = [size for size in _floats((*self.keys, key_of(beside))) if size < math.inf]
        self.continuous = bool(sizes)
        self._tolerance = _ROUNDING * max(sizes, default=0)

    def find(self, pair: Pair) -> int | None:
        key = key_of(pair)
        if key in self.places:
            return self.places[key]
        for tolerance in (_NEARER * self._tolerance, self._tolerance):  # the nearer first
            for i, other in enumerate(self.keys):
                if _close(key, other, tolerance):
                    return i
        return None


def check_distinct(members: list[Pair], listing: Listing) -> None:
    """Refuse an R-set that lists a pair twice, and so weighs it twice."""
    if 1 < len(listing.places) < len(members):
        twice = next(i for i, key in enumerate(listing.keys) if listing.places[key] != i)
        raise SamplerError(f"an R-set lists {show(members[twice])} twice")


def unshared(mine: Moves, theirs: Moves, weights: list[float], other: int) -> str | None:
    """How the R-set of another member, open in ``theirs``, differs from the one in ``mine``.

    Pairs of weight zero may be listed or not.
    """
    listing = Listing(theirs.members)
    for i, member in enumerate(mine.members):
        if weights[i] > 0:
            if (j := listing.find(member)) is None:
                return f"lacks {show(member)}"
            together = (i < mine.split) == (other < mine.split)
            if together != ((j < theirs.split) == (theirs.current < theirs.split)):
                return f"puts {show(member)} in another part"
    listing = Listing(mine.members)
    for x, y in theirs.members:
        new = listing.find((x, y)) is None
        if new and theirs.density(x) > -math.inf and theirs.log_factor(x, y) > -math.inf:
            return f"also holds {show((x, y))}"
    return None


def check_q(moves: Moves, pairs: list[Pair]) -> None:
    """On a discrete space, compare log_q with the chances that the Q-step really has."""
    logs = []
    for x, y in pairs:
        try:
            law = law_of(lambda rng, x=x: (moves.draw_y(x, None, rng), rng.used), FEW_OUTCOMES)  # type: ignore[misc]
        except Exception:  # it is not finite, or needs a real generator
            return
        if not any(used for (_, used), _ in law):  # any randomness came from elsewhere
            return
        chance = sum(p for (value, _), p in law if key_of(value) == key_of(y))
        logs.append((math.log(chance) if chance else -math.inf, moves.log_factor(x, y)))
    (real, claimed), (real_back, claimed_back) = logs
    if not abs((real_back - real) - (claimed_back - claimed)) < LOG_SLACK:
        (x, y), (x2, y2) = pairs
        raise SamplerError(
            f"log_q is wrong or missing: from {show(x)} the chance of drawing {show(y)} is "
            f"{math.exp(real):.4g}, and from {show(x2)} that of {show(y2)} is "
            f"{math.exp(real_back):.4g}, but log_q puts the log of their ratio at "
            f"{claimed - claimed_back:.4g}, not {real - real_back:.4g}"
        )
