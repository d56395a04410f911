from collections.abc import Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.components._position import Move, Position

_Parts: TypeAlias = tuple[Vector, Vector, Vector]

@final
class Chain:
    def __init__(
        self,
        here: Position,
        moves: Sequence[Move],
        weights: Vector,
        length: int,
        tallies: Vector,
        rearrange: Move,
        chance: float,
    ) -> None: ...
    def run(
        self, generator: np.random.Generator, draws: int, thin: int
    ) -> tuple[NDArray[np.int64], Vector, _Parts, _Parts]: ...
