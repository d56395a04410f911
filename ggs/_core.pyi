from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

@disjoint_base
class Target:
    undefined: list[NDArray[np.float64]] | None
    @property
    def compiled(self) -> bool: ...
    @property
    def evaluations(self) -> int: ...
    def __call__(self, x: NDArray[np.float64]) -> float: ...
    def rows(self, points: NDArray[np.float64]) -> NDArray[np.float64]: ...

@final
class PythonTarget(Target):
    def __init__(self, density: object, function: Callable[[Any], Any], scalar: bool) -> None: ...

@final
class PointerTarget(Target):
    def __init__(self, density: object, address: int, user_data: int, scalar: bool) -> None: ...

@disjoint_base
class Curve: ...

@disjoint_base
class Neighborhoods: ...

def capsule_addresses(capsule: object) -> tuple[int, int]: ...
