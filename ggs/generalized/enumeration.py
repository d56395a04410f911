"""Enumeration: the exact law of a random function, run once for each outcome of its draws."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from ggs.generalized._states import copy_of, key_of

MAX_OUTCOMES = 100_000  # of one call: about a second's work
_MAX_DRAWS = 200  # in one call; more means a loop that retries without bound

#: A finite distribution: values with their probabilities.
Law = list[tuple[Any, float]]


class NotFinite(TypeError):
    """A random function whose outcomes cannot be listed."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"the outcomes of a random step cannot be listed, because {cause}. Exact matrices need "
            "rng.integers, choice, binomial, permutation, shuffle, or a comparison such as "
            "rng.random() < p; check_invariance tests any sampler"
        )


def law_of(function: Callable[[Any], Any], most: int = MAX_OUTCOMES) -> Law:
    """The distinct results of ``function(rng)``, with their probabilities."""
    path: list[list[int]] = []
    found = []
    for _ in range(most):
        rng = Enumerator(path, most)
        found.append((copy_of(function(rng)), rng.probability))
        while path and len(path[-1]) == 1:
            path.pop()
        if not path:
            return merged(found)
        path[-1].pop()
    raise NotFinite(f"it has more than {most:,} of them")


def merged(outcomes: Iterable[tuple[Any, float]]) -> Law:
    """Outcomes with the probabilities of equal values added up."""
    total: dict[Hashable, tuple[Any, float]] = {}
    for value, probability in outcomes:
        if probability > 0:
            key = key_of(value)
            total[key] = value, probability + total.get(key, (None, 0.0))[1]
    return list(total.values())


class Enumerator:
    """Stands in for a ``Generator``, and follows one path through the tree of its draws.

    ``path`` holds, for each draw, the branches yet to be finished; the last is the one to take.
    """

    def __init__(self, path: list[list[int]], most: int) -> None:
        self._path, self._most = path, most
        self._depth = 0
        self.probability = 1.0

    @property
    def used(self) -> bool:
        """Whether anything has been drawn."""
        return self._depth > 0

    def __getattr__(self, name: str) -> NoReturn:
        raise NotFinite(f"it uses rng.{name}")

    def branch(self, probabilities: Sequence[float]) -> int:
        """An index with the given probabilities."""
        if self._depth == len(self._path):
            if self._depth >= _MAX_DRAWS:
                raise NotFinite(f"it can go on for more than {_MAX_DRAWS} draws")
            self._path.append([i for i, p in enumerate(probabilities) if p > 0][::-1])
        index = self._path[self._depth][-1]
        self._depth += 1
        self.probability *= float(probabilities[index])
        return index

    def pick(self, law: Law) -> Any:
        """A value drawn from a law."""
        return law[self.branch([probability for _, probability in law])][0]

    def _below(self, n: int) -> int:
        if n < 1:
            raise ValueError("cannot draw from an empty range")
        if n > self._most:
            raise NotFinite(f"it has more than {self._most:,} of them")
        return self.branch([1 / n] * n)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        if size is None and type(low) is type(high) is int:
            return np.dtype(dtype).type(low + self._below(high - low + endpoint))
        drawn = _each(lambda a, b: a + self._below(int(b - a) + endpoint), size, low, high)
        return drawn.astype(dtype)[()]

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        def one(n: int, p: float) -> int:
            return self.branch([math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)])

        return _each(one, size, n, p)[()]

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        items = np.asarray(a)
        n = len(items) if items.ndim else int(a)
        if n > self._most or (p is None and replace):
            indices = self.integers(n, size=size)
        else:
            weights = np.ones(n) if p is None else np.array(p, dtype=float)

            def one() -> int:
                index = self.branch((weights / weights.sum()).tolist())
                weights[index] *= replace
                return index

            indices = _each(one, size)[()]
        return items[indices] if items.ndim else indices

    def permutation(self, x: Any) -> Any:
        return self.choice(x, len(x) if np.ndim(x) else x, replace=False)

    def shuffle(self, x: Any) -> None:
        x[:] = copy_of([x[i] for i in self.permutation(len(x))])

    def uniform(self, low: float = 0.0, high: float = 1.0, size: Any = None) -> Any:
        return _each(lambda a, b: _Uniform(self, a, b), size, low, high)[()]

    def random(self, size: Any = None) -> Any:
        return self.uniform(size=size)


def _each(draw: Callable[..., Any], size: Any, *parameters: Any) -> Any:
    """An array of draws, with parameters broadcast as NumPy does."""
    shape = np.broadcast_shapes(() if size is None else size, *map(np.shape, parameters))
    columns = [np.broadcast_to(one, shape).ravel().tolist() for one in parameters]
    rows = zip(*columns, strict=True) if columns else itertools.repeat((), math.prod(shape))
    drawn = [draw(*row) for row in rows]
    return np.array(drawn, None if drawn else int).reshape(shape)


class _Uniform:
    """A uniform number of which only the interval is known. Each comparison narrows that."""

    def __init__(self, rng: Enumerator, low: float, high: float) -> None:
        self._rng, self._low, self._high = rng, low, high

    def __lt__(self, cut: float) -> bool:
        cut = min(max(float(cut), self._low), self._high)
        share = (cut - self._low) / (self._high - self._low)
        above = self._rng.branch([share, 1 - share])
        self._low, self._high = (cut, self._high) if above else (self._low, cut)
        return not above

    def __gt__(self, cut: float) -> bool:
        return not self < cut

    __le__, __ge__ = __lt__, __gt__

    def _refuse(self, *_: object) -> NoReturn:
        raise NotFinite("it computes with a continuous draw")

    __float__ = __int__ = __neg__ = __pow__ = __truediv__ = __rtruediv__ = log = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __deepcopy__ = _refuse
