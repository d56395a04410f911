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
    PLAIN = 3
    NORMAL = 4
    SCORE = 5
    GAP = 6
    INSERTED = 7
    STICK = 8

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
