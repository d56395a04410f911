from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.bio._kmers import Table
from ggs.bio.kmers import Spectrum

def recruit(
    spectrum: Spectrum, table: Table, seeds: NDArray[np.int32], error: float, typical: float
) -> NDArray[np.bool_]: ...

@final
class Coverage:
    weight: float
    def __init__(self, graph: object, levels: object, depths: NDArray[np.float32]) -> None: ...
    @property
    def uses(self) -> NDArray[np.int32]: ...
    def take(self, walk: NDArray[np.int32], times: int) -> None: ...
    def widen(
        self, walk: NDArray[np.int32], suspect: NDArray[np.uint8], shallow: float
    ) -> None: ...
    def rivals(
        self,
        walk: NDArray[np.int32],
        forks: NDArray[np.intp],
        reference: NDArray[np.uint8],
        mismatch: float,
        trust: float,
    ) -> NDArray[np.float32]: ...
