"""What the runner needs from a sampler."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from ggs._arrays import Vector
from ggs.results import diagnostics
from ggs.results.state import ChainState
from ggs.results.trace import Columns, Trace

S = TypeVar("S")  # a chain's state: a `ChainState`
T = TypeVar("T")  # the tuning that a run's chains share: a frozen record, or None

_SETTLED_RHAT = 1.1  # Gelman and Rubin's first rule: enough to end a warm-up, not a run


class Criterion(NamedTuple):
    """One condition for stopping a run."""

    name: str
    #: Given a trace and the ESS wanted: a phrase for each thing that is short, with the factor
    #: by which the run should grow.
    shortfall: Callable[[Trace, float], dict[str, float]]
    #: False if it only lengthens a cheap run, and has no say in whether a trace has converged.
    decisive: bool = True


#: Every quantity has the ESS wanted, and an R-hat of at most 1.01.
MIXING = Criterion("mixing", lambda trace, ess: trace.unmixed(ess))


class Calls(Protocol):
    """Evaluates the density at many points, on all the workers that the run has."""

    #: The calls worth having under way, 1 when serial. It guides speculation, never results.
    width: int

    def __call__(self, points: Vector) -> Vector:
        """The (n, k) values of `Kernel.batch` at (n, d) points, in order."""

    def stage(self, name: str) -> None:
        """Name what the next calls are for, as progress shows it."""


@dataclass
class Warmup:
    """Where the warm-up stands when `Kernel.tune` is called."""

    steps: int  # made by each chain so far
    windows: int  # finished so far
    limit: int | None  # the user's warmup=
    last: list[Columns]  # each chain's draws in the last window; empty before the first
    calls: Calls
    rng: np.random.Generator  # from the run's seed and the window's number alone


class Kernel(ABC, Generic[S, T]):
    """A Markov transition and its tuning.

    A kernel is the model: it never changes, threads share it, and it is pickled once for other
    processes. All that changes is in each chain's state and generator, and in the shared tuning.
    """

    #: Whether `advance` releases the GIL, so that threads help.
    compiled = False
    #: Whether the user's function takes many points at once.
    vectorized = False
    #: Whether states are too large to copy before each chunk. Only for compiled kernels.
    in_place = False
    #: Whether the log density counts among the quantities that must converge.
    watches_log_density = True
    #: Whether chains in which nothing ever changes may count as converged.
    may_stand_still = False
    #: The default budget of draws a chain, for each unit of ESS wanted.
    draws_per_ess = 1000
    #: The first window of the default warm-up, and the steps after which it opens no other.
    warmup_range = (100, 100_000)
    #: The records that a checkpoint's plain data are restored to.
    state_type: type = ChainState
    tuning_type: type = type(None)
    #: What a run returns.
    trace_type: type[Trace] = Trace

    @abstractmethod
    def start(self, x0: Any, rng: np.random.Generator) -> S:
        """Check a starting point and make one chain's state."""

    def first_tuning(self, states: list[S]) -> T:
        """The tuning before any warm-up."""
        return cast(T, None)

    @abstractmethod
    def advance(
        self, state: S, tuning: T, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        """Take ``draws * thin`` steps, updating ``state``, and record every ``thin``-th.

        Two calls must give just what one longer call does. Keep a step well under 50 ms.
        """

    def batch(self, points: Vector) -> Vector:
        """The (n, k) values at (n, d) points: the log density, NaN if undefined, then any extras.

        It must be pure. A kernel reaches it through `Calls`, which counts the rows.
        """
        raise NotImplementedError

    def advance_together(
        self,
        states: list[S],
        tuning: T,
        rngs: list[np.random.Generator],
        draws: int,
        thin: int,
        calls: Calls,
    ) -> list[Columns]:
        """`advance` for some or all chains at once, with the same draws, through ``calls``.

        If a kernel has it, it serves a vectorized function, and a Python one on several workers.
        """
        raise NotImplementedError

    def tune(self, states: list[S], tuning: T, warmup: Warmup) -> tuple[T, int]:
        """Adapt between windows: return new tuning, and the next window's steps or 0 to end.

        The runner cuts a window short at the user's ``warmup=``, calls this once more, and stops.
        """
        return tuning, self.next_window(warmup)

    def next_window(self, warmup: Warmup) -> int:
        """The default schedule: windows double until the chains agree on the log density."""
        first, most = self.warmup_range
        if warmup.limit is not None:
            return warmup.limit - warmup.steps
        if not warmup.last:
            return first
        log_density = np.array([columns["log_density"] for columns in warmup.last])
        settled = warmup.windows > 1 and not diagnostics.rhat(log_density) > _SETTLED_RHAT
        return 0 if settled or warmup.steps >= most else warmup.steps

    def freeze(self, states: list[S], tuning: T) -> T:
        """Called once, between warm-up and the kept draws, whose tuning it returns."""
        return tuning

    def restarts(self, trace: Trace) -> bool:
        """Whether to go back to warm-up, with these kept draws as `Warmup.last`.

        It is asked before the criteria, but not under ``draws=`` or ``warmup=``, nor of a run
        that is being extended.
        """
        return False

    def criteria(self) -> list[Criterion]:
        """What must hold before a run stops. Each is checked once those before it hold."""
        return [MIXING]

    def advice(self, trace: Trace) -> str:
        """What the user might change, as sentences for the error of a run that did not converge."""
        return "The density may have separate modes or be improper."

    def periods(self, state: S) -> dict[str, tuple[float, float]]:
        """The two ends of each periodic quantity, by its label."""
        return {}

    def labels(self, state: S) -> Sequence[str] | None:
        """The names of the coordinates of a draw, if it has names."""
        return None

    def settings(self) -> dict[str, Any]:
        """Plain data that tell this problem from any other, for checkpoints, which keep hashes."""
        return {}

    def evaluate(self, state: S) -> float | None:
        """What ``state.log_density`` should be, computed afresh from the user's function.

        By this a checkpoint notices another function. None if `settings` covers the whole model.
        """
        return None


@dataclass
class Job:
    """A kernel and where its chains start: at ``x0``, or each at its own of ``starts``."""

    kernel: Kernel[Any, Any]
    x0: Any = None
    starts: list[Any] | None = None
    name: str = ""
