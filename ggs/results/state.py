"""What the state of every chain holds, whatever its kernel."""

from __future__ import annotations

from dataclasses import dataclass, field

from ggs.model.undefined import Undefined


@dataclass(kw_only=True)
class ChainState:
    """The base of each kernel's state: a record of plain data that belongs to one chain."""

    evaluations: int = 0  # calls of the density
    undefined: Undefined = field(default_factory=Undefined)
