"""A chain's state and its trace, when the position is any Python object."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.generalized._states import StateDensity, copy_of
from ggs.generalized.monitored import monitored, packed
from ggs.results.state import ChainState
from ggs.results.trace import Columns, Trace


@dataclass(kw_only=True)
class PythonState(ChainState):
    """One chain of a `StateSampler`."""

    x: Any  # never changed in place; on a stored graph, the node's number
    log_density: float
    y: Any = None  # the last auxiliary value, if the Q-step depends on it
    steps: int = 0  # R-steps so far, by which reversibility checks are scheduled
    warming: bool = False  # if so the chain may be far from the mass, and is no guide to it

    def density_of(self, function: Callable[[Any], Any]) -> StateDensity:
        """A log density that counts its undefined states for this chain."""
        return StateDensity(function, self.undefined, self.warming)


class StateTrace(Trace):
    """A trace of Python states. Whether they form one array is known only once all are in."""

    state_type = PythonState

    @functools.cached_property
    def draws(self) -> NDArray[Any]:
        if not (chains := self.ragged.get("_blocks")):
            return super().draws
        shape = self.log_density.shape
        forms = {(block.shape[1:], block.dtype == object) for c in chains for block in c}
        if len(forms) == 1 and not forms.pop()[1]:
            return np.stack([np.concatenate(list(c))[: shape[1]] for c in chains])
        rows = (itertools.islice(itertools.chain(*c), shape[1]) for c in chains)
        flat = packed(list(itertools.chain(*rows)), lists=True)
        return flat.reshape(*shape, *flat.shape[1:])

    @functools.cached_property
    def _entries(self) -> Columns:
        return monitored(self.draws) if self.draws.dtype == object else {}

    def _coordinates(self) -> Columns:
        return {**self._entries, **super()._coordinates()}

    def apply(self, function: Callable[..., Any], thin: int = 1) -> NDArray[Any]:
        # A rejected move leaves one object in several draws.
        return super().apply(lambda x: function(copy_of(x)), thin)
