from typing import final

from ggs.samplers.components.priors import Table
from ggs.samplers.density import Vector

@final
class Priors:
    def __init__(self, tables: list[Table]) -> None: ...
    def values(self, index: int, scores: Vector) -> Vector: ...

@final
class Mixture:
    def __init__(self, fitted: dict[str, Vector]) -> None: ...
