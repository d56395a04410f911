import numpy as np
from numpy.typing import NDArray

OVERRUN: int

def sites_above(
    codes: NDArray[np.uint8],
    words: NDArray[np.uint8],
    starts: int,
    matrix: NDArray[np.int32],
    least: int,
    both_strands: bool,
    variant: int = ...,
) -> NDArray[np.int64]: ...
