from enum import IntEnum
from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.bio.segmentation._evidence import Letters

CELL: np.dtype[np.void]

class Step(IntEnum):
    SUBSETS = 0
    CLUMPS = 1
    MAX_S = 2
    PLAIN = 3

@final
class Chain:
    @property
    def evaluations(self) -> int: ...
    @property
    def jumps(self) -> int: ...
    def __init__(
        self,
        letters: Letters,
        cells: NDArray[np.void],
        index: NDArray[np.int32],
        per_unit: float,
        rate: float,
        a: float,
        b: float,
        points: NDArray[np.int32],
        generator: np.random.Generator,
    ) -> None: ...
    def advance(
        self,
        draws: int,
        sweeps: int,
        plan: NDArray[np.int64],
        hits: NDArray[np.int64],
        changes: NDArray[np.float64],
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...
    def changepoints(self) -> NDArray[np.int32]: ...
