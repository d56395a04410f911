"""The records of a run: each chain's state, and the tuning that the chains share."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.components.mixture import Clusters
from ggs.results.state import ChainState

_TURNOVER = 128  # rows a chain: with four chains, enough to fit a few clusters
# Files of version 0.2.0 have so many kinds of move beside the splits, of which these are no more.
_STORED_KINDS, _RETIRED_KINDS = 12, [1, 5, 11]


def _by_kind(array: NDArray[Any], d: int) -> NDArray[Any]:
    """An array whose last axis is the kinds of move, without those of a file that are retired."""
    if array.shape[-1] != _STORED_KINDS + d:
        return array
    return np.ascontiguousarray(np.delete(array, _RETIRED_KINDS, axis=-1))


@dataclass
class Tallies:
    """What one chain has measured in this window of the warm-up."""

    moves: Vector  # (3, kinds): the gains, evaluations and tries of each kind of move
    steps: Vector  # (2, m + d): the sum of the logs of the steps along each axis, and their number
    turnover: Vector  # a ring of the scores of the last components to come or go
    turned: NDArray[np.int64]  # (1,): how many have

    @classmethod
    def empty(cls, kinds: int, m: int, d: int) -> Tallies:
        turned = np.zeros(1, np.int64)
        return cls(np.zeros((3, kinds)), np.zeros((2, m + d)), np.zeros((_TURNOVER, d)), turned)


@dataclass(kw_only=True)
class ComponentState(ChainState):
    """One chain."""

    count: int
    x: Vector  # the shared parameters and then the rows
    z: Vector  # their normal scores
    log_likelihood: float
    log_density: float  # with the count's log prior
    upward: NDArray[np.int64]  # the direction of each kind of jump
    tallies: Tallies
    count_prior: Vector  # its logs up to the greatest count so far, for Bayes factors

    def __post_init__(self) -> None:
        d = self.tallies.turnover.shape[1]
        self.upward, self.tallies.moves = _by_kind(self.upward, d), _by_kind(self.tallies.moves, d)


@dataclass(frozen=True)
class Archive:
    """States of the warm-up in order of count, whose differences are directions to slice along."""

    values: Vector = field(default_factory=lambda: np.zeros(1))  # end to end
    starts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # in `values`
    by_count: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))  # `starts`
    key: int = -1  # the column by which rows are ranked, if any


@dataclass(frozen=True)
class Mode:
    """A mode that the search found, in the scores of the shared parameters and of some rows."""

    mean: Vector
    covariance: Vector
    share: float  # of the posterior, roughly


@dataclass(frozen=True)
class JointMixture:
    """For each of some counts, a mixture over the shared parameters and so many ranked rows."""

    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    weights: Vector = field(default_factory=lambda: np.zeros(0))
    mixtures: list[Clusters] = field(default_factory=list)
    key: int = -1  # the column by which rows are ranked, if any


@dataclass(frozen=True)
class Search:
    """Where the search for modes stands."""

    modes: list[Mode] = field(default_factory=list)
    rounds: int = 0
    median_log_density: float = -math.inf  # of the best chain, before the last round


@dataclass(frozen=True)
class Tuning:
    """What the warm-up has learned."""

    moves: int  # in a step
    weights: Vector  # of each kind of move, in proportion to its chance
    scales: Vector  # each parameter's usual step, in scores
    shared_mixture: Clusters
    component_mixture: Clusters
    archive: Archive = field(default_factory=Archive)
    joint: JointMixture = field(default_factory=JointMixture)
    search: Search = field(default_factory=Search)
    nuclei: int = -1  # the column that holds the nuclei of Voronoi layers, if any
    restarts: int = 0  # of the warm-up
    ordered: bool = False  # whether the likelihood depends on the order of the rows
    warming: bool = True
    crowd: int = 0  # the count up to which this window pushes the chains
    median_log_density: float = -math.inf  # in the last window
    #: The log evidence by count, as the fields of an `Estimate`. Traces add to it, and save it.
    evidence: dict[int, tuple[float, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        d = self.component_mixture.means.shape[1]
        object.__setattr__(self, "weights", _by_kind(self.weights, d))
