from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.bio.resequencing._coverage import Coverage
from ggs.bio.resequencing.graph import DeBruijnGraph

def components(
    tails: NDArray[np.int32], heads: NDArray[np.int32], nodes: int
) -> NDArray[np.int32]: ...
def longest_rise(values: NDArray[np.int64]) -> NDArray[np.int64]: ...

@final
class Router:
    coverage: Coverage
    left: NDArray[np.int32]
    prices: NDArray[np.float32]
    mismatch: float
    toll: float
    leniency: float
    max_strain: int
    salt: int
    budget: int
    def __init__(
        self, graph: DeBruijnGraph, reference: NDArray[np.uint8], matches: NDArray[np.int32]
    ) -> None: ...
    def forced(self, node: int, goal: int, steps: int) -> NDArray[np.int32] | None: ...
    def route(
        self,
        origins: NDArray[np.int32],
        begin: int,
        goals: NDArray[np.int32],
        end: int,
        excess: int,
    ) -> NDArray[np.int32] | None: ...
