from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs._core import Target
from ggs.components._within import Within
from ggs.model.density import Layout
from ggs.model.priors import Table

@final
class Chain(Within):
    def __init__(
        self,
        likelihood: Target,
        layout: Layout,
        tables: list[Table],
        count_prior: Vector,
        state: dict[str, Any],
        max_s: bool,
    ) -> None: ...
    def run(
        self, generator: np.random.Generator, draws: int, thin: int
    ) -> tuple[NDArray[np.int64], Vector, Vector, Vector]: ...
