from typing import final

from typing_extensions import disjoint_base

from ggs._arrays import Vector
from ggs.components._position import Move, Position
from ggs.components.state import Archive

@disjoint_base
class Slice(Move):
    def __init__(self, here: Position, *arrays: object) -> None: ...

@final
class AxisSlice(Slice):
    def __init__(self, here: Position, steps: Vector) -> None: ...

@final
class DifferenceSlice(Slice):
    def __init__(self, here: Position, archive: Archive, rows: bool) -> None: ...
