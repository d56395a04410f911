from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.bio.resequencing._moves import Arrangement
from ggs.bio.resequencing.state import SequenceState

@final
class Rearrangements:
    @property
    def evaluations(self) -> int: ...
    def __init__(self, x: Arrangement, hops: int) -> None: ...
    def run(
        self,
        state: SequenceState,
        draws: int,
        thin: int,
        patience: int,
        generator: np.random.Generator,
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]: ...

def survey(x: Arrangement, most: float) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...
def climb(x: Arrangement, moves: NDArray[np.int32]) -> bool: ...
