from typing import final

import numpy as np
from numpy.typing import NDArray

UNITS_PER_BIT: int
WIDTH_LIMIT: int

@final
class Mixture:
    def __init__(
        self, weights: NDArray[np.float64], alphas: NDArray[np.float64], reach: int
    ) -> None: ...
