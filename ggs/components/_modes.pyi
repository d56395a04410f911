from typing import final

import numpy as np

from ggs._arrays import Vector
from ggs.components._mixture import Mixture
from ggs.components._position import Move, Position
from ggs.components.state import JointMixture

@final
class StateMixture:
    def __init__(
        self, joint: JointMixture, shared: Mixture, component: Mixture, decay: float, room: int
    ) -> None: ...
    def sample(self, generator: np.random.Generator, n: int) -> Vector: ...
    def log_ratios(self, states: Vector) -> Vector: ...

@final
class ModeJump(Move):
    def __init__(self, here: Position, states: StateMixture) -> None: ...

@final
class TemperedPosition(Position):
    reference: StateMixture
    power: float
