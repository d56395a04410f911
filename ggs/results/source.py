"""What a trace may ask of the run that made it."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from ggs._arrays import Vector
from ggs._options import RunOptions

R = TypeVar("R")  # the trace
#: For each stopping criterion that was checked, a phrase for each thing that it finds short.
Verdicts = dict[str, list[str]]


class Calls(Protocol):
    """Evaluates the density at many points, on all the workers that the run has."""

    #: The calls worth having under way, 1 when serial. It guides speculation, never results.
    width: int

    def __call__(self, points: Vector) -> Vector:
        """The (n, k) values of `Kernel.batch` at (n, d) points, in order."""

    def stage(self, name: str) -> None:
        """Name what the next calls are for, as progress shows it."""


class Source(Protocol[R]):
    """The run behind a trace."""

    def extend(self, options: RunOptions) -> R: ...
    def save(self, path: str | os.PathLike[str], trace: R) -> None: ...
    def judge(self, trace: R) -> Verdicts: ...
    def reopened(self, trace: R) -> AbstractContextManager[tuple[Any, Calls]]: ...
