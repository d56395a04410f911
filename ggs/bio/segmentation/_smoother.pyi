from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from ggs.bio.segmentation._filter import Filter

DRAW: np.dtype[Any]

@final
class Smoother(Filter):
    def backward(
        self,
        later: NDArray[np.float64],
        opened: NDArray[np.float64],
        draws: NDArray[Any],
        out: NDArray[np.float32],
        marked: NDArray[np.uint8],
    ) -> NDArray[np.float64]: ...

def cut(out: NDArray[np.float32], most: float, alone: float, faint: float) -> NDArray[np.int32]: ...
