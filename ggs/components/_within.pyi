from enum import IntEnum
from typing import Any

from typing_extensions import disjoint_base

from ggs._core import Curve, Target
from ggs.model.priors import Table

class Move(IntEnum):
    AXIS = 0
    LOCAL = 1
    REDRAW = 2
    JOINT = 3
    JOINT_SHARED = 4
    JOINT_PAIR = 5
    BIRTH = 6
    GROUP = 7
    SPLIT = 8

@disjoint_base
class Within(Curve):
    def __init__(
        self, likelihood: Target, tables: list[Table], most: int, state: dict[str, Any]
    ) -> None: ...
