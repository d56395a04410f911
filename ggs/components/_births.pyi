from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.components._mixture import Mixture
from ggs.components._position import Jump, Move, Position
from ggs.components.state import Tallies

@final
class Redraw(Move):
    def __init__(self, here: Position, shared: Mixture, component: Mixture) -> None: ...

@final
class BirthDeath(Jump):
    def __init__(
        self,
        here: Position,
        upward: NDArray[np.int64],
        mixture: Mixture,
        tallies: Tallies,
        ordered: bool,
        group: bool,
    ) -> None: ...

@final
class IntegerSplit(Jump):
    def __init__(
        self, here: Position, upward: NDArray[np.int64], mixture: Mixture, column: int
    ) -> None: ...
