"""The keywords that every run takes, and a trace's `extend` too."""

from __future__ import annotations

import os
from concurrent.futures import Executor
from typing import TypedDict

import numpy as np

Seed = int | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | None


class RunOptions(TypedDict, total=False):
    """Keywords that every sampler's ``run`` takes.

    Attributes
    ----------
    ess
        Run until every quantity has this bulk ESS and an R-hat of at most 1.01. Default 1,000.
    draws
        Keep exactly this many draws a chain instead, converged or not.
    max_draws
        The budget of draws a chain for reaching ``ess``.
    max_evaluations
        The budget of calls of the density, warm-up included.
    warmup
        Steps a chain to tune on and discard. By default, as many as the chains need to settle.
    thin
        Keep every so many draws.
    chains
        The number of independent chains. Default 4.
    rng
        An int, ``SeedSequence`` or ``Generator``.
    workers
        Threads for compiled code, or processes for Python functions. By default compiled code
        uses every core and Python functions stay in this process.
    executor
        Any ``concurrent.futures.Executor``, or a Dask ``Client``, to do the work on.
    checkpoint
        A file in which the run saves itself, and from which the same call resumes.
    progress
        Whether to show progress on stderr. By default, on long runs in a terminal or notebook.
    """

    ess: float | None
    draws: int | None
    max_draws: int | None
    max_evaluations: int | None
    warmup: int | None
    thin: int
    chains: int
    rng: Seed
    workers: int | None
    executor: Executor | None
    checkpoint: str | os.PathLike[str] | None
    progress: bool | None
