from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.components._position import Jump, Position

@final
class SplitMerge(Jump):
    def __init__(self, here: Position, upward: NDArray[np.int64], summed: int) -> None: ...
