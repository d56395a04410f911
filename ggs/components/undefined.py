"""The rule for undefined points (`ggs.model.undefined`), where the dimension varies."""

from __future__ import annotations

import math

import numpy as np

from ggs._arrays import Vector
from ggs.components.model import ComponentModel
from ggs.model import undefined
from ggs.model.undefined import Undefined

_CHECKED = 2  # of a chunk's undefined points at the chain's own count, and at others
_NEIGHBOURS = 32  # states of another count that must all be undefined for that count to be

#: A chain's scores and log likelihood, and the scores of its candidate that was undefined.
Proposal = tuple[Vector, float, Vector]


def count(model: ComponentModel, tally: Undefined, proposals: list[Proposal]) -> None:
    """Count undefined candidates."""
    if proposals:
        strict = model.target()
        undefined.count(tally, [one[2] for one in proposals], lambda z: strict(model.values(z)))


def check_far(model: ComponentModel, proposals: list[Proposal]) -> None:
    """Raise the error of an undefined candidate that lies beside the kept draw that proposed it.

    At another count there is no way from one to the other. Such a point is beside the mass if all
    the draw's neighbours of that count are undefined; any other edge, moves within it will meet.
    """
    strict, rng = model.target(), np.random.default_rng(0)

    def log_density(z: Vector) -> float:
        return strict(model.values(z)) - float(z @ z) / 2

    within = [one for one in proposals if len(one[0]) == len(one[2])]
    within.sort(key=lambda one: np.abs(one[0] - one[2]).sum())
    for z, value, candidate in within[:_CHECKED]:
        undefined.check_edge(log_density, z, value - float(z @ z) / 2, candidate)
    across = [one for one in proposals if abs(len(one[0]) - len(one[2])) == model.layout.d]
    for z, _, candidate in across[:_CHECKED]:
        other = model.layout.count(candidate)
        neighbours = np.array([model.layout.resized(z, other, rng) for _ in range(_NEIGHBOURS)])
        if all(map(math.isnan, strict.rows(model.values(neighbours)))):
            try:
                log_density(candidate)
            except Exception as error:
                error.add_note(
                    f"It is undefined with {other} components, beside a count that has mass. If "
                    "there cannot be so many, return -inf or rule it out in the count's prior."
                )
                raise
