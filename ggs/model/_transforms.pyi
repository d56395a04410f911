from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector

class BoundTransform(IntEnum):
    PLAIN = 0
    LOG_ABOVE = 1
    ROOT_ABOVE = 2
    LOG_BELOW = 3
    ROOT_BELOW = 4
    LOGIT = 5
    ASINH = 6

def constrained(kinds: NDArray[np.int8], u: Vector, lower: Vector, upper: Vector) -> Vector: ...
def unconstrained(
    kinds: NDArray[np.int8], x: Vector, lower: Vector, upper: Vector
) -> tuple[Vector, Vector]: ...
