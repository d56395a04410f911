"""A chain's state and its trace, when the position is any Python object."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggs.generalized._states import copy_of
from ggs.generalized.monitored import monitored, packed
from ggs.results.state import ChainState
from ggs.results.trace import Columns, Estimate, Trace


@dataclass(kw_only=True)
class PythonState(ChainState):
    """One chain of a `StateSampler`."""

    x: Any  # never changed in place; on a stored graph, the node's number
    log_density: float
    y: Any = None  # the last auxiliary value, if the Q-step depends on it
    steps: int = 0  # R-steps so far, by which reversibility checks are scheduled


class StateTrace(Trace):
    """A trace of Python states. Whether they form one array is known only once all are in."""

    state_type = PythonState

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if chains := self.ragged.pop("_blocks", None):
            shape = self.log_density.shape
            forms = {(block.shape[1:], block.dtype == object) for c in chains for block in c}
            if len(forms) == 1 and not forms.pop()[1]:
                self.draws = np.stack([np.concatenate(list(c))[: shape[1]] for c in chains])
            else:
                rows = (itertools.islice(itertools.chain(*c), shape[1]) for c in chains)
                flat = packed(list(itertools.chain(*rows)), lists=True)
                self.draws = flat.reshape(*shape, *flat.shape[1:])

    @functools.cached_property
    def _entries(self) -> Columns:
        return monitored(self.draws) if self.draws.dtype == object else {}

    def quantities(self) -> Columns:
        return {**self._entries, **super().quantities()}

    def expectation(self, function: Callable[[Any], Any]) -> Estimate:
        # A rejected move leaves one object in several draws.
        return super().expectation(lambda x: function(copy_of(x)))
