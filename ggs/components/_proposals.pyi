from typing import final

from ggs._arrays import Vector

@final
class Mixture:
    def __init__(self, fitted: dict[str, Vector]) -> None: ...
