"""The face that every sampler class shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from ggs.results.trace import Trace
from ggs.run.kernel import Kernel, S, T
from ggs.run.options import RunOptions
from ggs.run.runner import run


class Sampler(Kernel[S, T]):
    """A Markov chain that users can run."""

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
            that the chains cannot cross between.
        **options
            See `RunOptions`.
        """
        if starts is None:
            return run(self, x0, options)
        if x0 is not None:
            raise ValueError("give x0 or starts, not both")
        return run(self, None, {"chains": len(starts), **options}, starts=list(starts))

    def step(self, x: Any, rng: np.random.Generator, steps: int = 1) -> Any:
        """The state after ``steps`` transitions from ``x``, with no warm-up and no trace."""
        state = self.start(x, rng)
        return self.advance(state, self.first_tuning([state]), rng, 1, steps)["draws"][0]
