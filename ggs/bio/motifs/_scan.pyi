import numpy as np
from numpy.typing import NDArray

def words_of(codes: NDArray[np.uint8], size: int) -> NDArray[np.uint8]: ...
def sites_above(
    codes: NDArray[np.uint8],
    words: NDArray[np.uint8],
    starts: int,
    matrix: NDArray[np.int32],
    least: int,
    both_strands: bool,
    variant: int = ...,
) -> NDArray[np.int64]: ...
