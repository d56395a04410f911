"""The run options, checked once for every sampler and tool."""

from __future__ import annotations

import numbers
import os
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from typing import Any

from ggs._options import RunOptions as RunOptions
from ggs._options import Seed as Seed
from ggs.errors import whole_number as whole_number

DEFAULT_ESS = 1000
_TRUSTED_ESS = 400  # below this, R-hat and the ESS itself are unreliable (Vehtari et al. 2021)
MAX_CHAINS = 4096
_LEAST = {"draws": 1, "max_draws": 4, "max_evaluations": 1, "warmup": 0, "workers": 1}
# What users of other samplers type first.
_INSTEAD = {
    **dict.fromkeys(["seed", "random_state", "random_seed"], "use rng="),
    **dict.fromkeys(["args", "kwargs"], "bind the data with a lambda or functools.partial"),
    "pool": "use workers=, or executor=",
}


@dataclass
class Options:
    """`RunOptions`, checked and with the defaults filled in."""

    ess: float | None = None
    draws: int | None = None
    max_draws: int | None = None
    max_evaluations: int | None = None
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
        for name, least in _LEAST.items():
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
    def fixed(self) -> dict[str, Any]:
        """The options that a run keeps for good."""
        return {"chains": self.chains, "thin": self.thin, "warmup": self.warmup}

    @property
    def wanted_ess(self) -> float:
        return DEFAULT_ESS if self.ess is None else self.ess

    @property
    def trusted_ess(self) -> float:
        """The least ESS at which a result counts as converged."""
        return float(min(self.wanted_ess, _TRUSTED_ESS))
