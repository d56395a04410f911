import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ggs._arrays import Vector
from ggs._core import Curve, Target
from ggs.model._maps import Priors
from ggs.model.density import Layout

@disjoint_base
class Position:
    @property
    def d(self) -> int: ...
    @property
    def m(self) -> int: ...
    @property
    def k(self) -> int: ...
    @property
    def room(self) -> int: ...
    @property
    def value(self) -> float: ...
    @property
    def undefined(self) -> list[tuple[Vector, float, Vector]]: ...
    def __init__(
        self,
        likelihood: Target,
        layout: Layout,
        priors: Priors,
        count_prior: Vector,
        scales: Vector,
        max_s: bool,
    ) -> None: ...
    def put(self, z: Vector, x: Vector | None = None, value: float | None = None) -> None: ...
    def get(self) -> tuple[Vector, Vector]: ...

@disjoint_base
class Move(Curve):
    def __init__(self, here: Position) -> None: ...

@disjoint_base
class Jump(Move):
    def __init__(self, here: Position, upward: NDArray[np.int64]) -> None: ...
