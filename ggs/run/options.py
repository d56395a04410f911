"""The run options, spelled and checked once for every sampler and tool."""

from __future__ import annotations

import numbers
import os
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from typing import Any, TypedDict, cast

import numpy as np

Seed = int | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | None

DEFAULT_ESS = 1000
_TRUSTED_ESS = 400  # below this, R-hat and the ESS itself are unreliable (Vehtari et al. 2021)
MAX_CHAINS = 4096
# What users of other samplers type first.
_INSTEAD = {
    **dict.fromkeys(["seed", "random_state", "random_seed"], "use rng="),
    **dict.fromkeys(["args", "kwargs"], "bind the data with a lambda or functools.partial"),
}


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
        Any ``concurrent.futures.Executor`` to run the chains on.
    checkpoint
        A file in which the run saves itself, and from which the same call resumes.
    progress
        Whether to show progress on stderr. By default, on long runs in a terminal or notebook.
    """

    ess: float | None
    draws: int | None
    max_draws: int | None
    warmup: int | None
    thin: int
    chains: int
    rng: Seed
    workers: int | None
    executor: Executor | None
    checkpoint: str | os.PathLike[str] | None
    progress: bool | None


def whole_number(name: str, value: Any, least: int = 1, most: int = 2**62) -> int:
    """``value`` as an int, with an error that names the argument if it is none or out of range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1:
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = int(cast(float, value))
    if number < least:
        raise ValueError(f"{name} must be at least {least:,}, not {number:,}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:,}, not {number:,}")
    return number


@dataclass
class Options:
    """`RunOptions`, checked and with the defaults filled in."""

    ess: float | None = None
    draws: int | None = None
    max_draws: int | None = None
    warmup: int | None = None
    thin: int = 1
    chains: int = 4
    rng: Seed = None
    workers: int | None = None
    executor: Executor | None = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: bool | None = None

    @classmethod
    def of(cls, options: RunOptions) -> Options:
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                advice = _INSTEAD.get(name, f"the run options are {', '.join(known)}")
                raise TypeError(f"unknown option {name!r}; {advice}")
        return cls(**options)

    def __post_init__(self) -> None:
        self.chains = whole_number("chains", self.chains, most=MAX_CHAINS)
        self.thin = whole_number("thin", self.thin)
        for name, least in [("draws", 1), ("max_draws", 4), ("warmup", 0), ("workers", 1)]:
            if getattr(self, name) is not None:
                setattr(self, name, whole_number(name, getattr(self, name), least))
        if self.draws is not None and (self.ess is not None or self.max_draws is not None):
            raise ValueError("draws= fixes the length of the run, so ess= and max_draws= cannot")
        if self.ess is not None and not (
            isinstance(self.ess, numbers.Real) and 0 < self.ess < float("inf")
        ):
            raise ValueError(f"ess must be a positive number, not {self.ess!r}")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not {self.executor!r}"
            )

    @property
    def wanted_ess(self) -> float:
        return DEFAULT_ESS if self.ess is None else self.ess

    @property
    def trusted_ess(self) -> float:
        """The least ESS at which a result counts as converged."""
        return float(min(self.wanted_ess, _TRUSTED_ESS))
