import numpy as np
from numpy.typing import NDArray

def random_path(
    tails: NDArray[np.int32],
    heads: NDArray[np.int32],
    nodes: int,
    start: int,
    end: int,
    generator: np.random.Generator,
) -> NDArray[np.int32]: ...
def shuffle_runs(
    codes: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    size: int,
    k: int,
    out: NDArray[np.uint8],
    generator: np.random.Generator,
) -> None: ...
