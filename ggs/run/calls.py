"""Calls of the density in batches, on behalf of a kernel."""

from __future__ import annotations

from typing import Any

from ggs._arrays import Vector
from ggs.run.kernel import Kernel


class Batches:
    """The runner's `Calls`.

    Attributes
    ----------
    count : int
        The rows evaluated.
    """

    def __init__(self, kernel: Kernel[Any, Any]) -> None:
        self._kernel = kernel
        self.width = 1
        self.count = 0
        self.label = ""

    def __call__(self, points: Vector) -> Vector:
        self.count += len(points)
        return self._kernel.batch(points)

    def stage(self, name: str) -> None:
        self.label = name
