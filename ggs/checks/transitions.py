"""The exact transition matrix of a sampler on a small finite space."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.errors import SamplerError, show
from ggs.generalized._states import copy_of, key_of
from ggs.generalized.enumeration import Law
from ggs.generalized.kernel import StateSampler

MAX_STATES = 4096  # a dense matrix of 128 MiB
_PANEL = 64  # states eliminated between two matrix products
_REPEATS = 60  # outcomes compared, so that a fair coin from elsewhere cannot pass by luck


@dataclass(frozen=True, repr=False, eq=False)
class TransitionMatrix:
    """The exact chain of a sampler. NumPy takes it as its matrix.

    Attributes
    ----------
    states : list
    matrix : ndarray
        ``matrix[i, j]`` is the probability of a step from ``states[i]`` to ``states[j]``. A state
        of density zero, where no chain can be, has the target as its row.
    target : ndarray
        The sampler's density on the states, normalised.
    """

    states: list[Any]
    matrix: Vector
    target: Vector

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Vector:
        return np.array(self.matrix, dtype, copy=copy)

    @functools.cached_property
    def _closed(self) -> list[Any]:
        """The sets of states that a chain never leaves."""
        from scipy.sparse import csgraph

        _, group = csgraph.connected_components(self.matrix > 0, connection="strong")
        leaks = ((self.matrix > 0) & (group[:, None] != group)).any(axis=1)
        return [np.flatnonzero(group == one) for one in np.setdiff1d(group, group[leaks])]

    @functools.cached_property
    def stationary(self) -> Vector:
        """The distribution that the chain really converges to. An error if there are several."""
        if len(self._closed) > 1:
            a, b = (show(self.states[group[0]]) for group in self._closed[:2])
            raise SamplerError(f"the chain can never get from {a} to {b}, or back")
        (group,) = self._closed
        found = np.zeros(len(self.states))
        # With the heaviest state first, no ratio to its probability overflows.
        group = group[np.argsort(-self.target[group])]
        found[group] = _stationary(self.matrix[np.ix_(group, group)])
        return found

    @property
    def error(self) -> float:
        """The largest difference between the stationary distribution and the target."""
        return float(np.abs(self.stationary - self.target).max())

    @functools.cached_property
    def spectral_gap(self) -> float:
        """One minus the second largest modulus of an eigenvalue. Larger mixes faster."""
        if len(self._closed) > 1:
            return 0.0
        flow = self.stationary[:, None] * self.matrix
        if self.stationary.all() and np.allclose(flow, flow.T, rtol=1e-9, atol=0):
            # A reversible chain is similar to this symmetric matrix, which is better conditioned.
            values: Any = np.linalg.eigvalsh(np.sqrt(self.matrix) * np.sqrt(self.matrix.T))
        else:
            values = np.linalg.eigvals(self.matrix)
        return max(1 - float(np.sort(np.abs(np.append(values, 0)))[-2]), 0.0)

    def __repr__(self) -> str:
        try:
            facts = f"{self.error:.1g} from the target, spectral gap {self.spectral_gap:.4g}"
        except SamplerError as error:
            facts = str(error)
        return f"<TransitionMatrix of {len(self.states):,} states: {facts}>"


def _stationary(matrix: Vector) -> Vector:
    """Grassmann, Taksar and Heyman's elimination, in place.

    It never subtracts, so it stays exact when modes are barely linked; a linear solve does not.
    """
    n = len(matrix)
    for end in range(n, 1, -_PANEL):
        # Earlier eliminations reach a panel, and then a row and a column, only when it is needed.
        start = max(end - _PANEL, 1)
        matrix[start:end, :end] += matrix[start:end, end:] @ matrix[end:, :end]
        matrix[:start, start:end] += matrix[:start, end:] @ matrix[end:, start:end]
        for k in range(end - 1, start - 1, -1):
            matrix[k, :k] += matrix[k, k + 1 : end] @ matrix[k + 1 : end, :k]
            matrix[:k, k] += matrix[:k, k + 1 : end] @ matrix[k + 1 : end, k]
            if (leaving := matrix[k, :k].sum()) < 1e-300:
                raise SamplerError(
                    "the chain crosses between its modes less than once in 1e300 steps"
                )
            matrix[:k, k] /= leaving
    found = np.ones(n)
    for k in range(1, n):
        found[k] = found[:k] @ matrix[:k, k]
    return found / float(found.sum())


def _check_repeatable(law: Callable[[Any], Law], states: list[Any]) -> None:
    """Randomness from elsewhere than the given generator would put one outcome for all."""
    compared = 0
    for x in itertools.cycle(states):
        first, second = ([(key_of(new), p) for new, p in law(x)] for _ in range(2))
        if first != second:
            raise SamplerError(
                f"a step from {show(x)} is not the same each time: take all random numbers from "
                "the rng that your function is given"
            )
        if (compared := compared + len(first)) >= _REPEATS:
            return


def transition_matrix(sampler: StateSampler, states: Iterable[Any]) -> TransitionMatrix:
    """The exact transition matrix, with its stationary distribution and spectral gap.

    It runs the sampler's own functions once for each outcome of their random draws. So it shows
    what the sampler does, right or wrong.

    Parameters
    ----------
    sampler
        A `GeneralizedGibbsSampler`, any instance of that, or a `NeighborhoodSampler`. Its functions
        may use ``rng.integers``, ``choice``, ``binomial``, ``permutation`` and ``shuffle``, and
        comparisons such as ``rng.random() < p``.
    states
        Every state of positive density, at most 4,096. If the Q-step depends on the last y, every
        pair ``(x, y)``.
    """
    if not isinstance(sampler, StateSampler):
        raise TypeError(
            f"transition_matrix needs a sampler on a finite space, not a {type(sampler).__name__}; "
            "check_invariance tests any sampler"
        )
    if not isinstance(states, Iterable):
        raise TypeError(f"states must list the states, as range(n) does, not be {show(states)}")
    listed = [copy_of(x) for x in itertools.islice(states, MAX_STATES + 1)]
    if len(listed) > MAX_STATES:
        raise ValueError(f"transition_matrix takes at most {MAX_STATES:,} states")
    index: dict[Hashable, int] = {}
    for i, x in enumerate(listed):
        if index.setdefault(key_of(x), i) != i:
            raise ValueError(f"the state {show(x)} is listed twice")
    log_target = np.array([sampler._log_target(x) for x in listed])
    if not (possible := log_target > -math.inf).any():
        raise ValueError("none of the states has a positive density")
    target = np.exp(log_target - log_target.max())
    target /= target.sum()

    def matrix_of(law: Callable[[Any], Law]) -> Vector:
        _check_repeatable(law, list(itertools.compress(listed, possible)))
        matrix = np.where(possible[:, None], 0, target)
        for i in np.flatnonzero(possible):
            row = [0.0] * len(listed)
            for new, probability in law(listed[i]):
                if probability > 0:
                    if (j := index.get(key_of(new))) is None:
                        raise ValueError(
                            f"the sampler can move from {show(listed[i])} to {show(new)}, "
                            "which is not among the states"
                        )
                    row[j] += probability
            matrix[i] = row
        return matrix

    product = functools.reduce(np.matmul, map(matrix_of, sampler._laws()))
    return TransitionMatrix(listed, product, target)
