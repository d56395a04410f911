from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class Pass:
    def __init__(self, codes: NDArray[np.uint8], size: int, rate: float, alpha: float) -> None: ...
    def smooth(self) -> NDArray[np.float32]: ...
    def sharpen(self, probability: NDArray[np.float32], reverse: Pass) -> None: ...

def cut(
    probability: NDArray[np.float32], most: float, alone: float, faint: float
) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...
