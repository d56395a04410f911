from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ggs._arrays import Vector

def normal_scores(ordered: Vector, order: NDArray[np.intp], table: Vector) -> Vector: ...

@disjoint_base
class SplitChains:
    def __init__(self, values: NDArray[Any]) -> None: ...
    def rhat(self) -> float: ...
    def ess(self) -> float: ...
