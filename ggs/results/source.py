"""What a trace may ask of the run that made it."""

from __future__ import annotations

import os
from typing import Any, Protocol, TypeVar

from ggs._options import RunOptions

R = TypeVar("R")  # the trace
#: For each stopping criterion that was checked, a phrase for each thing that it finds short.
Verdicts = dict[str, list[str]]


class Source(Protocol[R]):
    """The run behind a trace."""

    def extend(self, options: RunOptions) -> R: ...
    def save(self, path: str | os.PathLike[str], trace: R) -> None: ...
    def judge(self, trace: R) -> Verdicts: ...
    def kernel(self) -> Any: ...
