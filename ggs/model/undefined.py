"""The rule for points where a density is NaN, masked, or raises an arithmetic error.

Far from the mass such a point has zero density, and is counted. Beside the mass, where leaving it
out would cut the posterior, it is an error.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.errors import DensityError

# A fall in log density beyond which a region is negligible. For a normal it lies five sds out.
NEGLIGIBLE_FALL = 12.0
HIGHEST_FLOOR = -1e6  # users write nothing higher in place of -inf
_ABSURD = -1e15  # a log density below which rounding hides any slope
_HALVINGS = 400  # of the way to an undefined point, which may be absurdly far
_FINER = 20  # of those, after the first that lands where the density is defined
_CHECKED = 2  # undefined points at a time: the nearest
_ANCHORS = 64  # draws from which the nearest is chosen
# How math, NumPy, SciPy and scikit-learn word the ValueErrors that come of a number's value.
_DOMAIN = re.compile(
    r"domain error|expected an? .*(input|number in range)|\bNaNs?\b|infinity|must be finite"
    r"|positive (semi-?)?definite|singular"
)


class UndefinedError(DensityError, ArithmeticError):
    """A log density that is NaN, masked or complex."""


@dataclass
class Undefined:
    """The calls that gave NaN, a masked value or an arithmetic error, and counted as zero."""

    count: int = 0
    point: Any = None  # the first such, as the user knows it
    cause: str = ""  # what happened there

    def add(self, point: Any, error: Exception | float) -> None:
        """Count a point at which the density raised this error."""
        if not self.count:
            self.point = getattr(error, "point", point)
            if isinstance(error, UndefinedError | float):
                self.cause = "masked" if "masked" in str(error) else "nan"
            else:
                self.cause = f"{type(error).__name__}: {error}"
        self.count += 1


def is_floor(value: float) -> bool:
    """Whether a log density that distant points share is a floor, written in place of -inf.

    A plateau of a real density is no round number, such as -1e10 or -9999999.
    """
    digits = set(f"{value:.6e}"[3:9])
    return value < _ABSURD or (value <= HIGHEST_FLOOR and len(digits) == 1)


def is_arithmetic(error: BaseException) -> bool:
    """Whether an exception comes of the values at a point, and not of a fault in the code."""
    if isinstance(error, ArithmeticError | np.linalg.LinAlgError | RuntimeWarning):
        return True
    return type(error) is ValueError and bool(_DOMAIN.search(str(error)))


def _attempt(density: Callable[[Vector], float], x: Vector) -> float | Exception:
    try:
        return density(x)
    except Exception as error:
        if not is_arithmetic(error):
            raise
        return error


def count(tally: Undefined, points: Sequence[Vector], density: Callable[[Vector], float]) -> None:
    """Count undefined points. ``density`` raises at such a point, which gives the cause."""
    total = tally.count + len(points)
    if len(points) and not tally.count:
        tally.add(points[0], _attempt(density, points[0]))
    tally.count = total


def check_far(
    points: Sequence[Vector], density: Callable[[Vector], float], draws: Vector, log_density: Vector
) -> None:
    """Raise the error of an undefined point that lies beside (n, d) draws from the typical set."""
    if not len(points):
        return
    stride = math.ceil(len(draws) / _ANCHORS)
    draws, log_density = draws[::stride], log_density[::stride]
    outside = np.asarray(points)[-_ANCHORS:]
    with np.errstate(all="ignore"):
        scales = np.where(np.ptp(draws, axis=0) > 0, np.ptp(draws, axis=0), 1)
        distances = np.abs((outside[:, None] - draws) / scales).sum(axis=2)
    for i in np.argsort(distances.min(axis=1))[:_CHECKED]:
        nearest = distances[i].argmin()
        check_edge(density, draws[nearest], log_density[nearest], outside[i])


def check_edge(
    density: Callable[[Vector], float], inside: Vector, log_density: float, outside: Vector
) -> None:
    """Raise unless the density becomes negligible on the way from a draw to an undefined point."""
    error, left = None, _HALVINGS
    while (left := left - 1) and ((middle := inside / 2 + outside / 2) != outside).any():
        found = _attempt(density, middle)
        if isinstance(found, Exception):
            outside, error = middle, found
        elif found < log_density - NEGLIGIBLE_FALL:
            return
        else:
            inside, left = middle, min(left, _FINER)
    if isinstance(found := error or _attempt(density, outside), Exception):
        found.add_note(
            "That point is beside the mass, so to leave it out would cut the posterior. "
            "If the density is zero there, return -inf or give bounds."
        )
        raise found
