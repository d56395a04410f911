import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes

RUN_CONTEXTS: int

def contexts(
    codes: Codes, bounds: NDArray[np.int32], traits: NDArray[np.int32], levels: NDArray[np.int32]
) -> NDArray[np.uint16]: ...
def count(codes: Codes, contexts: NDArray[np.uint16], table: NDArray[np.int64]) -> None: ...
def costs(
    codes: Codes, contexts: NDArray[np.uint16], table: NDArray[np.int32]
) -> NDArray[np.uint32]: ...
def mark_tandems(codes: Codes, size: int, periods: int, least: int, marks: Codes) -> None: ...
def mark_copies(
    codes: Codes,
    bounds: NDArray[np.int32],
    size: int,
    both_strands: bool,
    k: int,
    least: NDArray[np.int32],
    longest: NDArray[np.int32],
    marks: Codes,
) -> None: ...
