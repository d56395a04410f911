from collections.abc import Callable
from enum import IntEnum
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from ggs._core import Curve, Target
from ggs.continuous._chart import Chart

class Bracket(IntEnum):
    STEPPING_OUT = 0
    DOUBLING = 1
    GROWING = 2

@final
class Walker(Curve):
    def __init__(
        self,
        targets: tuple[Target, ...],
        layout: object,
        chart: Chart,
        state: dict[str, Any],
    ) -> None: ...
    def run(
        self,
        generator: np.random.Generator,
        count: int,
        thin: int,
        draw: Callable[[NDArray[np.float64], np.random.Generator], NDArray[np.float64]]
        | None = ...,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def heights(self, points: NDArray[np.float64]) -> NDArray[np.float64]: ...
