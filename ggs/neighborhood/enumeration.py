"""The exact law of one step of the Neighborhood Sampler on a finite space."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.errors import SamplerError, show
from ggs.generalized._states import copy_of, key_of
from ggs.generalized.enumeration import MAX_OUTCOMES, Law, NotFinite, merged
from ggs.neighborhood._neighborhood import asymmetry
from ggs.neighborhood.spaces import ListedWalk, RegionWalk, Walk


def _by_state(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    known: dict[Hashable, Any] = {}

    def cached(x: Any) -> Any:
        if (key := key_of(x)) not in known:
            known[key] = function(x)
        return known[key]

    return cached


class ExactStep:
    """The law of a step on a finite space: a sum over Y, and over the ranges of the level."""

    def __init__(self, space: Walk) -> None:
        self._space = space
        self._members = _by_state(space.members)
        self._keys = _by_state(lambda x: {key_of(one) for one, _ in self._members(x)})
        self._log_weight = _by_state(self._log_weight_of)
        self._candidates = _by_state(self._candidates_from)

    def _log_weight_of(self, x: Any) -> float:
        value = self._space.log_density(x)
        return value - self._space.log_measure(x) if value > -math.inf else value

    def _candidates_from(self, y: Any) -> tuple[list[Any], Vector, Vector]:
        """What the moves from y reach, the heaviest first, with their chances and log(f / mu)."""
        law = self._members(y)
        if self._space.moves == 2:
            law = merged((z, p * q) for middle, p in law for z, q in self._members(middle))
        law = sorted(law, key=lambda one: -self._log_weight(one[0]))
        states = [z for z, _ in law]
        return states, np.array([p for _, p in law]), np.array(list(map(self._log_weight, states)))

    def __call__(self, x: Any) -> Law:
        space = self._space
        for y, _ in self._members(x) if isinstance(space, ListedWalk) else ():
            if key_of(x) not in self._keys(y):
                raise asymmetry(x, y)
        shrinks = isinstance(space, RegionWalk) and space.parts.shrink is not None
        given_y = self._shrinking if shrinks and space.reduce and space.moves == 1 else self._plain
        middles, chances, _ = self._candidates(x)
        found = zip(middles, chances.tolist(), strict=True)
        return [(z, p * q) for y, p in found for z, q in given_y(x, y)]

    def _levels(self, x: Any, weights: Vector) -> Vector:
        """For each k, the chance that just the k + 1 heaviest candidates reach the level."""
        reach: Vector = np.exp(np.minimum(weights - self._log_weight(x), 0))
        return -np.diff(reach, append=0.0)

    def _plain(self, x: Any, y: Any) -> Law:
        # Excluding rejected states changes how long the search takes, but not where it ends.
        states, chances, weights = self._candidates(y)
        inside = chances.cumsum()
        found = 1 - np.maximum(1 - inside, 0) ** float(self._space.limit)
        share = self._levels(x, weights) * found / inside
        moved = chances * share[::-1].cumsum()[::-1]
        return [*zip(states, moved.tolist(), strict=True), (x, max(1 - moved.sum(), 0))]

    def _shrinking(self, x: Any, y: Any) -> Law:
        space = self._space
        assert isinstance(space, RegionWalk)
        shrink: Any = space.parts.shrink
        seen = 0

        def search(level: float) -> Callable[[Any], Law]:
            @_by_state
            def within(region: Any) -> Law:
                nonlocal seen
                if (seen := seen + 1) > MAX_OUTCOMES:
                    raise NotFinite(f"shrink leads to more than {MAX_OUTCOMES:,} regions")
                law = []
                for z, p in space.uniform(region):
                    if self._log_weight(z) >= level:
                        law.append((z, p))
                    elif key_of(rest := shrink(*copy_of((region, z, x)))) == key_of(region):
                        raise SamplerError(f"shrink must exclude the rejected state {show(z)}")
                    else:
                        law += [(end, p * q) for end, q in within(rest)]
                return merged(law)

            return within

        weights, region = self._candidates(y)[2], space.parts.around(copy_of(y))
        ranges = zip(weights.tolist(), self._levels(x, weights).tolist(), strict=True)
        law = [(z, p * q) for level, p in ranges if p > 0 for z, q in search(level)(region)]
        return [*law, (x, max(1 - sum(p for _, p in law), 0))]
