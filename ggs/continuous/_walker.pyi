from collections.abc import Callable
from enum import IntEnum
from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs._core import Target
from ggs.continuous._mixture import Mixture
from ggs.continuous.mixture import Moves

class Move(IntEnum):
    LINE = 0
    ELLIPSE = 1
    SCALE = 2

@final
class Walker:
    def __init__(
        self,
        mixture: Mixture,
        moves: Moves,
        x: Vector,
        value: float,
        step: int,
        generator: np.random.Generator,
        candidates: Vector,
        values: Vector,
        count: int,
        thin: int,
    ) -> None: ...
    @property
    def draws(self) -> Vector: ...
    @property
    def log_density(self) -> Vector: ...
    @property
    def log_weights(self) -> Vector: ...
    @property
    def origins(self) -> NDArray[np.int64]: ...
    @property
    def components(self) -> NDArray[np.int32]: ...
    @property
    def squared_jumps(self) -> Vector: ...
    @property
    def costs(self) -> Vector: ...
    def run(self, target: Target, whole: Vector, free: NDArray[np.intp]) -> None: ...

def run_together(
    walkers: list[Walker], evaluate: Callable[[Vector], Vector], width: int, most_ahead: int
) -> None: ...
