"""Points, bounds and names on R^d as users give them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.errors import density_error, show


def as_point(x0: Any) -> Vector:
    """A start as an array of no or one dimension."""
    try:
        point = np.array(x0, dtype=float)
    except (TypeError, ValueError):
        point = None
    if x0 is None or point is None or point.ndim > 1 or not point.size:
        raise ValueError(
            f"x0 must be a number or a flat sequence of numbers, not {show(x0)}; "
            "a start for each chain goes in starts="
        )
    if not np.isfinite(point).all():
        raise density_error("the start {point} is not finite", x0)
    return point


class Box:
    """Bounds: None, one ``(low, high)`` for all coordinates, or a pair for each.

    None or an infinity leaves a side open, and equal bounds fix a coordinate. A
    ``scipy.optimize.Bounds`` or a DataFrame with a row a coordinate will do too.
    """

    def __init__(self, bounds: Any) -> None:
        if hasattr(bounds, "lb"):
            bounds = np.squeeze(np.transpose(np.broadcast_arrays(bounds.lb, bounds.ub)))
        elif hasattr(bounds, "to_numpy"):
            bounds = bounds.to_numpy()
        try:
            pairs = [None, None] if bounds is None else list(bounds)
            self._shared = len(pairs) == 2 and not any(np.iterable(side) for side in pairs)
            self.table = np.array(
                [
                    (-np.inf if low is None else low, np.inf if high is None else high)
                    for pair in ([pairs] if self._shared else pairs)
                    for low, high in [(None, None) if pair is None else pair]
                ],
                dtype=float,
            )
            self._lower, self._upper = self.table.T.copy()
        except (TypeError, ValueError):
            raise ValueError(
                f"bounds must be (low, high) or one such pair a coordinate, not {show(bounds)}"
            ) from None
        fixed = (self._lower == self._upper) & np.isfinite(self._lower)
        if not (ordered := (self._lower < self._upper) | fixed).all():
            raise ValueError(f"the bounds {show(self.table[~ordered][0])} leave no room")

    def sides(self, size: int) -> tuple[Vector, Vector]:
        """The lower and the upper bound of each of ``size`` coordinates."""
        if len(self._lower) == size:
            return self._lower, self._upper
        if not self._shared:
            raise ValueError(f"there are {len(self._lower)} bounds for {size} coordinates")
        return np.full(size, self._lower[0]), np.full(size, self._upper[0])

    def shape(self, names: Sequence[str] | None) -> tuple[int, bool]:
        """With no start: the number of coordinates, and whether the state is one plain number."""
        if self._shared and names is not None and not isinstance(names, str):
            return len(names), False
        return len(self._lower), self._shared

    def check(self, point: Vector, what: str = "the start") -> None:
        """Refuse a point outside the bounds."""
        lower, upper = self.sides(point.size)
        if not (inside := (lower <= point) & (point <= upper)).all():
            i = int(np.argmin(inside))
            raise density_error(
                f"{what} {{point}} is outside the bounds of coordinate {i}: {lower[i]}, {upper[i]}",
                point[()],
            )


def check_names(names: Sequence[str] | None, size: int) -> list[str] | None:
    """One distinct name a coordinate, or None."""
    if names is None:
        return None
    listed = [names] if isinstance(names, str) else [str(name) for name in names]
    if len(listed) != size:
        raise ValueError(f"there are {len(listed)} names for {size} coordinates")
    if len({*listed, "chain", "draw", "log_density"}) != size + 3:
        raise ValueError(
            f"names must differ, also from chain, draw and log_density: {show(listed)}"
        )
    return listed
