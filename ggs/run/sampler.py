"""The face that every sampler class shows."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from ggs.errors import show
from ggs.results.trace import Trace
from ggs.run.kernel import Kernel, S, T
from ggs.run.options import RunOptions
from ggs.run.runner import run


class Sampler(Kernel[S, T]):
    """A Markov chain that users can run."""

    #: The user's ``names=``.
    _names: Sequence[str] | None = None

    def run(
        self, x0: Any = None, *, starts: Sequence[Any] | None = None, **options: Unpack[RunOptions]
    ) -> Trace:
        """Warm up, then draw until the chains have converged.

        Parameters
        ----------
        x0
            Where every chain starts.
        starts
            A start for each chain, in place of ``x0``. Scattered starts let R-hat reveal modes
            that the chains cannot cross between. A DataFrame has a row for each.
        **options
            See `RunOptions`.
        """
        if starts is None:
            return run(self, x0, options)
        if x0 is not None:
            raise ValueError("give x0 or starts, not both")
        listed = self._listed(starts)
        return run(self, None, {"chains": len(listed), **options}, starts=listed)

    def _listed(self, starts: Any) -> list[Any]:
        """``starts=`` as a list with a start for each chain."""
        if hasattr(starts, "columns") and hasattr(starts, "to_dict"):
            return [self._start_of(row) for row in starts.to_dict("records")]
        if isinstance(starts, str | Mapping) or not isinstance(starts, Collection):
            raise TypeError(f"starts must list a start for each chain, not be {show(starts)}")
        return list(starts)

    def _start_of(self, row: dict[Any, Any]) -> Any:
        """A row of a DataFrame as a start: an array, in the order of ``names=`` if it has those."""
        names = [] if self._names is None else list(self._names)
        return np.array([row[key] for key in (names if names and {*names} <= {*row} else row)])

    def step(self, x: Any, rng: np.random.Generator, steps: int = 1) -> Any:
        """The state after ``steps`` transitions from ``x``, with no warm-up and no trace."""
        state = self.start(x, rng)
        return self.advance(state, self.first_tuning([state]), rng, 1, steps)["draws"][0]
