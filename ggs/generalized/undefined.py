"""The rule of `ggs.model.undefined`, for states that are any Python object."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ggs.model import undefined

# A chain checks all of its first undefined states, and then a share: a region that is met so often
# is soon met again, and each check costs a few evaluations.
_ALL_CHECKED, _INTERVAL = 1000, 16


def between(a: Any, b: Any, share: float) -> Any:
    """The state whose floats lie that share of the way from a to b. Its other parts are b's."""
    if isinstance(b, np.ndarray | float | np.floating):
        continuous = np.asarray(b).dtype.kind == "f" and isinstance(a, np.ndarray | numbers.Real)
        return a + share * (b - a) if continuous and np.shape(a) == np.shape(b) else b
    if type(a) is not type(b):
        return b
    if isinstance(b, tuple | list) and len(a) == len(b):
        parts = [between(*pair, share) for pair in zip(a, b, strict=True)]
        return getattr(b, "_make", type(b))(parts)
    if type(b) is dict:
        return {key: between(a.get(key), part, share) for key, part in b.items()}
    if dataclasses.is_dataclass(b) and not isinstance(b, type):
        names = [field.name for field in dataclasses.fields(b) if field.init]
        moved = {name: between(getattr(a, name), getattr(b, name), share) for name in names}
        return dataclasses.replace(b, **moved)
    return b


def is_checked(tally: undefined.Undefined) -> bool:
    """Whether to check the undefined state that was last counted."""
    return tally.count <= _ALL_CHECKED or tally.count % _INTERVAL == 0


def check_far(density: Callable[[Any], float], origin: Any, x: Any, error: Exception) -> None:
    """Raise unless the density becomes negligible between a chain's state and an undefined one.

    Between discrete states there is nothing, so one that a chain proposes is beside the mass.
    """

    def along(share: Any) -> float:
        with suppress(LookupError, TypeError):  # these floats are labels, with none between them
            if origin is not None:
                return density(between(origin, x, float(share[0])))
        raise error

    log_density = 0.0 if origin is None else density(origin)
    undefined.check_edge(along, np.zeros(1), log_density, np.ones(1))
