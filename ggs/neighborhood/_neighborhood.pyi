from collections.abc import Callable, Hashable, Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ggs._core import Neighborhoods, Target
from ggs.errors import SamplerError
from ggs.generalized._states import StateDensity

NODE: np.dtype[np.void]

@disjoint_base
class Space(Neighborhoods):
    @property
    def log_density(self) -> float: ...
    def run(
        self, generator: np.random.Generator, draws: int, thin: int, reduce: bool, patience: int
    ) -> NDArray[np.float64]: ...

@final
class Cube(Space):
    def __init__(
        self,
        target: Target,
        side: NDArray[np.float64],
        lower: NDArray[np.float64],
        upper: NDArray[np.float64],
        moves: int,
        x: NDArray[np.float64],
        log_density: float,
        points: NDArray[np.float64],
    ) -> None: ...

@final
class Urn:
    def __init__(self, capacity: int) -> None: ...

@final
class Nodes(Space):
    def __init__(
        self,
        nodes: NDArray[np.void],
        members: NDArray[np.int32],
        widest: int,
        density: StateDensity | None,
        labels: object,
        moves: int,
        x: int,
        log_density: float,
        points: NDArray[np.int64],
    ) -> None: ...
    @property
    def x(self) -> int: ...
    @property
    def evaluations(self) -> int: ...

@disjoint_base
class Objects(Space):
    def __init__(self, density: StateDensity, moves: int, x: Any, log_density: float) -> None: ...
    @property
    def x(self) -> Any: ...
    @property
    def points(self) -> list[Any]: ...

@final
class Listed(Objects):
    def __init__(self, neighbors: Callable[[Any], Iterable[Any]], *arguments: Any) -> None: ...

@final
class Regions(Objects):
    def __init__(self, parts: object, generator: np.random.Generator, *arguments: Any) -> None: ...

def asymmetry(a: object, b: object) -> SamplerError: ...
def neighborhood_of(neighbors: Callable[[Any], Iterable[Any]], x: Any) -> dict[Hashable, Any]: ...
