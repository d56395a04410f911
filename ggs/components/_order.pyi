from typing import final

from ggs.components._position import Move, Position

@final
class Rearrange(Move):
    def __init__(self, here: Position) -> None: ...
