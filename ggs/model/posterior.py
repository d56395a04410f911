"""A likelihood of named parameters and their priors, as a density of the sampler's coordinates."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs._core import Target
from ggs.errors import listing
from ggs.model import extras
from ggs.model._coordinates import PosteriorTarget
from ggs.model.density import Density, Layout
from ggs.model.parameters import Parameters, Slot


@dataclass(frozen=True)
class Coordinates(Layout):
    """The flat vector holds the coordinates of named parameters."""

    parameters: Parameters

    def point(self, x: Vector) -> Any:
        return self.parameters.layout.point(self.parameters.values(x))


class Posterior(Density):
    """The log likelihood plus the log prior, as a function of `Parameters`' coordinates."""

    def __init__(
        self, log_likelihood: Any, parameters: Parameters, args: Sequence[Any], vectorized: bool
    ) -> None:
        super().__init__(log_likelihood, args, vectorized)
        self.parameters = parameters
        if callable(log_likelihood):  # a C function takes the flat values as they are
            source = _call(log_likelihood, parameters.layout.slots, len(args), vectorized)
            define = _compiled if self.compiled else _function
            self.function = define(log_likelihood, source)

    def target(self, layout: Layout) -> Target:
        return PosteriorTarget(self.parameters.transform, super().target(self.parameters.layout))

    def batch(self, layout: Layout, points: Vector) -> Vector:
        values, log_prior = self.parameters.transform(np.ascontiguousarray(points, float))
        possible = log_prior > -np.inf
        found = super().batch(self.parameters.layout, values[possible])
        table = np.full((len(points), found.shape[1]), np.nan)
        table[possible] = found
        table[:, 0] = np.where(possible, table[:, 0] + log_prior, -np.inf)
        return table

    def extras_at(self, layout: Layout, x: Vector) -> list[extras.Extra]:
        return super().extras_at(self.parameters.layout, self.parameters.values(x))


def _argument(slot: Slot, vectorized: bool) -> str:
    """The source of one parameter's value, in terms of the flat values x."""
    rows = ":, " if vectorized else ""
    if slot.shape:
        text = f"x[{rows}{slot.start}:{slot.stop}]"
        if len(slot.shape) > 1:
            text += f".reshape({(-1, *slot.shape) if vectorized else slot.shape})"
    else:
        text = f"x[{rows}{slot.start}]"
    if slot.dtype is int:
        return f"{text}.astype(int64)" if slot.shape or vectorized else f"int({text})"
    return f"{text}.copy()" if vectorized else text  # contiguous, for numba and for speed


def _call(function: Any, slots: Sequence[Slot], more: int, vectorized: bool) -> str:
    """The source of a function of flat values and ``more`` arguments, which calls ``function``.

    Parameters go by name, and those arguments fill the other places in their order. It is source
    because numba can unpack no mapping.
    """
    named = {slot.name: _argument(slot, vectorized) for slot in slots}
    others = [f"arg{i}" for i in range(more)]
    head = ", ".join(["x", *others])
    try:
        signature = inspect.signature(getattr(function, "py_func", function))
    except ValueError:  # a built-in may have none
        signature = inspect.signature(lambda *args, **named: None)
    placed = []
    for name, place in signature.parameters.items():
        if place.kind > place.POSITIONAL_OR_KEYWORD or not (name in named or others):
            break
        placed.append(named.pop(name) if name in named else others.pop(0))
    try:
        signature.bind(*placed, *others, **named)
    except TypeError as error:
        raise TypeError(
            f"the log likelihood{signature} must take each parameter by its name, "
            f"{listing([slot.name for slot in slots])}, and its other arguments from args=: {error}"
        ) from None
    keywords = [
        f"{name}={text}" if name in signature.parameters else f"**{{{str(name)!r}: {text}}}"
        for name, text in named.items()
    ]
    return f"lambda {head}: log_likelihood({', '.join([*placed, *others, *keywords])})"


def _function(log_likelihood: Any, source: str) -> Callable[..., Any]:
    names = {"log_likelihood": log_likelihood, "int64": np.int64, "__name__": __name__}
    function: Callable[..., Any] = eval(source, names)
    return function


@functools.lru_cache(maxsize=64)
def _compiled(log_likelihood: Any, source: str) -> Any:
    import numba

    return numba.njit(_function(log_likelihood, source))
