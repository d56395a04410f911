from collections.abc import Callable
from enum import IntEnum
from typing import Any, final

import numpy as np

from ggs._arrays import Vector
from ggs._core import Curve, Target
from ggs.model.density import Layout

class Bracket(IntEnum):
    STEPPING_OUT = 0
    DOUBLING = 1
    GROWING = 2

@final
class CoordinateSlices(Curve):
    def __init__(
        self,
        targets: tuple[Target, ...],
        layout: Layout,
        lower: Vector,
        upper: Vector,
        state: Any,
        bracket: int,
        adapting: bool,
    ) -> None: ...
    def run(
        self,
        generator: np.random.Generator,
        count: int,
        thin: int,
        draw: Callable[[Vector, np.random.Generator], Vector] | None = None,
    ) -> tuple[Vector, Vector]: ...
