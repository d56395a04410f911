import enum
from collections.abc import Sequence
from typing import final

from ggs._arrays import Vector
from ggs._core import Target
from ggs.model.tables import Table

class Kind(enum.IntEnum):
    FIXED = 0
    REMAINDER = 1
    FLAT = 2
    LOG = 3
    PLAIN = 4
    NORMAL = 5
    SCORE = 6
    GAP = 7
    INSERTED = 8
    STICK = 9

@final
class Transform:
    def __init__(
        self, rules: Vector, tables: Sequence[Table], factors: Vector, padded: bool
    ) -> None: ...
    @property
    def size(self) -> int: ...
    def __call__(self, u: Vector) -> tuple[Vector, Vector]: ...

@final
class PosteriorTarget(Target):
    def __init__(self, transform: Transform, likelihood: Target) -> None: ...

@final
class RowsTarget(Target):
    def __init__(self, head: Transform, row: Transform, likelihood: Target) -> None: ...
