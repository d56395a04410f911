import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ggs.bio.segmentation._evidence import Letters

@disjoint_base
class Filter:
    def __init__(
        self,
        letters: Letters,
        codes: NDArray[np.uint8],
        shortest: int,
        log_odds: float,
        span_limit: float,
        drift_limit: float,
        allowed: NDArray[np.uint8] | None = None,
    ) -> None: ...
    def forward(
        self,
        begin: int,
        end: int,
        starts: bytes,
        history: NDArray[np.float64],
        recording: bool = False,
    ) -> bytes: ...
