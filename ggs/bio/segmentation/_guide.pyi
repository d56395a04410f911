import numpy as np
from numpy.typing import NDArray

def smooth(
    codes: NDArray[np.uint8], size: int, rate: float, alpha: float
) -> NDArray[np.float32]: ...
def cut(
    probability: NDArray[np.float32], most: float, alone: float
) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...
