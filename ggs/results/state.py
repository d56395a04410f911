"""What the state of every chain holds, whatever its kernel."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Undefined:
    """The calls that gave NaN, a masked value or an arithmetic error, and counted as zero."""

    count: int = 0
    point: Any = None  # the first such, as the user knows it
    cause: str = ""  # what happened there


@dataclass(kw_only=True)
class ChainState:
    """The base of each kernel's state: a record of plain data that belongs to one chain."""

    evaluations: int = 0  # calls of the density
    undefined: Undefined = field(default_factory=Undefined)
