from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.components._position import Jump, Move, Position

@final
class Layers:
    def __init__(self, here: Position, column: int) -> None: ...

@final
class BoundaryShift(Move):
    def __init__(self, here: Position, layers: Layers) -> None: ...

@final
class BoundaryJump(Jump):
    def __init__(self, here: Position, upward: NDArray[np.int64], layers: Layers) -> None: ...
