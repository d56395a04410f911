from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.bio.resequencing.model import SubstitutionModel

def log_gamma_table(alpha: float, size: int) -> NDArray[np.float64]: ...

@final
class Arrangement:
    def __init__(
        self,
        model: SubstitutionModel,
        planes: NDArray[np.uint64],
        template: NDArray[np.uint64],
        length: int,
    ) -> None: ...
    @property
    def counts(self) -> NDArray[np.int64]: ...
    @property
    def log_density(self) -> float: ...
    def chords(self) -> int: ...
    def propose(
        self, count: int, generator: np.random.Generator
    ) -> tuple[int, NDArray[np.int32], NDArray[np.float64]]: ...
    def move(self, kind: int, a: int, b: int, c: int, d: int) -> tuple[int, int, int, int, int]: ...

@final
class Neighborhood: ...
