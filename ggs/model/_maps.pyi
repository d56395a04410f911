from typing import final

from ggs._arrays import Vector
from ggs.model.priors import Table

@final
class Priors:
    def __init__(self, tables: list[Table]) -> None: ...
    def values(self, index: int, scores: Vector) -> Vector: ...
