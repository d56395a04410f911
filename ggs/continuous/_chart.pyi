from enum import IntEnum
from typing import final

import numpy as np
from numpy.typing import NDArray

class Warp(IntEnum):
    PLAIN = 0
    LOG_ABOVE = 1
    ROOT_ABOVE = 2
    LOG_BELOW = 3
    ROOT_BELOW = 4
    LOGIT = 5

@final
class Chart:
    def __init__(
        self,
        lower: NDArray[np.float64],
        upper: NDArray[np.float64],
        warps: NDArray[np.int8] | None = ...,
        bend: dict[str, NDArray[np.float64]] | None = ...,
    ) -> None: ...
