from typing import final

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs.model import MotifModel

VARIANTS: tuple[str, ...]

@final
class Alignment:
    def __init__(self, model: MotifModel) -> None: ...
    @property
    def width(self) -> int: ...
    @property
    def trials(self) -> int: ...
    @property
    def count(self) -> int: ...
    @property
    def mirrored(self) -> bool: ...
    @property
    def sites(self) -> NDArray[np.int32]: ...
    @property
    def matrix(self) -> NDArray[np.int32]: ...
    def set(self, sites: NDArray[np.int32], width: int, mirrored: bool) -> None: ...
    def align(
        self,
        pwm: NDArray[np.float64],
        mirrored: bool,
        share: float,
        generator: np.random.Generator,
        tally: NDArray[np.float32] | None = None,
    ) -> None: ...
    def match(
        self, pwm: NDArray[np.float64], forward: float = 0.5
    ) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.float64]]: ...
    def log_density(self) -> float: ...
    def advance(
        self,
        generator: np.random.Generator,
        steps: int,
        moves: bool,
        tally: NDArray[np.float32] | None = None,
    ) -> None: ...
