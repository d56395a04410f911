"""The array type that most signatures use."""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
