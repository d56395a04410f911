"""Tests of what a likelihood depends on. They choose moves, which are exact either way."""

from __future__ import annotations

import math

import numpy as np

from ggs._arrays import Vector
from ggs.components.model import ComponentModel
from ggs.components.optimize import log_likelihoods
from ggs.components.state import ComponentState
from ggs.run.kernel import Calls

_SHIFT = 0.45  # of the least gap, so that nuclei keep their order


def _differ(one: float, other: float) -> bool:
    return not math.isclose(one, other, rel_tol=1e-7, abs_tol=1e-4)  # allowing for float32


def order_matters(
    model: ComponentModel, states: list[ComponentState], calls: Calls, rng: np.random.Generator
) -> bool:
    """Whether the likelihood changes when some state's rows are rotated, or two exchanged.

    Those two make every other arrangement. A state with under two rows is first given two.
    """
    layout = model.layout
    for state in states:
        if model.allows(count := max(state.count, 2)):
            x, rows = model.values(layout.resized(state.z, count, rng)), np.arange(count)
            orders = rows, np.roll(rows, 1), np.r_[1, 0, rows[2:]]
            own, *others = log_likelihoods(calls, x[np.array(list(map(layout.entries, orders)))])
            if any(_differ(own, value) for value in others):
                return True
    return False


def nuclei_column(model: ComponentModel, states: list[ComponentState], calls: Calls) -> int:
    """The column of which the likelihood feels only the midpoints between neighbours, or -1.

    Shifting such a column left and right in turn changes nothing, but shifting it one way does.
    """
    for column, table in enumerate(model.tables[model.layout.m :]):
        felt = False
        for state in (one for one in states if one.count > 1 and not table.discrete):
            in_turn, one_way = calls(_shifted(model, state.x, column, table.x))[:, 0]
            if _differ(in_turn, state.log_likelihood):
                break
            felt |= _differ(one_way, state.log_likelihood)
        else:
            if felt:
                return column
    return -1


def _shifted(model: ComponentModel, x: Vector, column: int, knots: Vector) -> Vector:
    entries = np.arange(model.layout.m + column, len(x), model.layout.d)
    entries = entries[x[entries].argsort()]
    shift = _SHIFT * np.diff(np.r_[knots[0], x[entries], knots[-1]]).min()
    both = np.array([x, x])
    both[:, entries] += shift * np.array([[-1], [1]]) ** np.arange(len(entries))
    return both
