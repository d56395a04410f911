"""The kinds of move: which a model can use, how each is built, and how often each is made.

A new move is a subclass of `_position.Move`, a `Kind`, and an entry in `build`.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.components._births import BirthDeath, IntegerSplit, Redraw, Scout
from ggs.components._chain import Chain
from ggs.components._layers import BoundaryJump, BoundaryShift, Layers
from ggs.components._mixture import Mixture
from ggs.components._modes import ModeJump, StateMixture
from ggs.components._order import Rearrange
from ggs.components._position import Move, Position
from ggs.components._slices import AxisSlice, ClusterSlice, DifferenceSlice
from ggs.components._splits import SplitMerge
from ggs.components.model import ComponentModel
from ggs.components.state import ComponentState, Tuning

# These were set on the coal model and on spectra. Only speed depends on them.
_STEPS_A_SCOUT, _SCOUT_TRIES = 3, 4  # the tries are for each move in a step
_UNTRIED = 20  # evaluations without gain that are added to each move's, so that luck counts little
_AXIS_SHARE = 0.2  # of the evaluations within a count: these slices measure the scales
_LEAST_WITHIN, _LEAST_JUMP = 0.1, 0.04  # a move's score beside the best of its group
_LEAST_BIRTHS = 0.4  # of the jumps' evaluations, as only births find new components
_FRESH_BOOST, _MAX_FRESH_BOOST = 25, 6  # for each unit of merit, and in all
_COUNT_IS_SLOW = 0.35  # a share for jumps that shows nothing mixing much more slowly than the count
_COUNT_DECAY = 0.7  # so each spare component that a jump to a mode sheds costs it only 0.36 nats
_REARRANGED = 0.25  # of the moves, where order matters: about a tenth of the evaluations
_SLICE_COST = 3  # evaluations, before any is measured


class Kind(IntEnum):
    """Those from BIRTH on are jumps, up or down. SPLIT + 1 + c shares out parameter c."""

    AXIS = 0
    CLUSTER = 1
    REDRAW = 2
    DIFFERENCE = 3
    SHARED_DIFFERENCE = 4
    PAIR_DIFFERENCE = 5
    MODE = 6
    BOUNDARY_SHIFT = 7
    BIRTH = 8
    GROUP = 9
    BOUNDARY = 10
    SPLIT = 11


def usable(model: ComponentModel, layered: bool = False) -> NDArray[np.bool_]:
    """Whether each kind of move can do anything."""
    d, m = model.layout.d, model.layout.m
    kinds = np.ones(Kind.SPLIT + 1 + d, bool)
    kinds[Kind.SHARED_DIFFERENCE] = m > 1
    kinds[[Kind.BOUNDARY_SHIFT, Kind.BOUNDARY]] = layered
    kinds[Kind.SPLIT + 1 :] = [not one.discrete or one.lattice == 0 for one in model.tables[m:]]
    kinds[Kind.BIRTH :] &= np.isfinite(model.count_prior).sum() > 1
    return kinds


def build(model: ComponentModel, here: Position, state: ComponentState, tuning: Tuning) -> Chain:
    """The compiled chain that moves ``here``, and updates the state's directions and tallies."""
    shared, component = Mixture(tuning.shared_mixture), Mixture(tuning.component_mixture)
    upward, tallies, archive = state.upward[:, None], state.tallies, tuning.archive
    states = StateMixture(tuning.joint, shared, component, _COUNT_DECAY, here.room)
    layers = Layers(here, max(tuning.nuclei, 0))
    axis = AxisSlice(here, tallies.steps)
    birth = BirthDeath(here, upward[Kind.BIRTH], component, tallies, tuning.ordered, group=False)
    moves: list[Move] = [  # in the order of `Kind`
        axis,
        ClusterSlice(here, shared, component),
        Redraw(here, shared, component),
        DifferenceSlice(here, archive, shared=True, rows=True),
        DifferenceSlice(here, archive, shared=True, rows=False),
        DifferenceSlice(here, archive, shared=False, rows=True),
        ModeJump(here, states),
        BoundaryShift(here, layers),
        birth,
        BirthDeath(here, upward[Kind.GROUP], component, tallies, tuning.ordered, group=True),
        BoundaryJump(here, upward[Kind.BOUNDARY], layers),
        SplitMerge(here, upward[Kind.SPLIT], -1),
    ]
    for c, table in enumerate(model.tables[here.m :]):
        way = upward[Kind.SPLIT + 1 + c]
        split = (
            IntegerSplit(here, way, component, c) if table.discrete else SplitMerge(here, way, c)
        )
        moves.append(split)
    scout = Scout(here, axis, birth, _SCOUT_TRIES * tuning.moves)
    every = _STEPS_A_SCOUT * tuning.moves
    rearrange = Rearrange(here), _REARRANGED * tuning.ordered
    return Chain(here, moves, tuning.weights, tuning.moves, tallies.moves, scout, every, *rearrange)


def weights(tallies: Vector, usable: NDArray[np.bool_], jump_share: float) -> Vector:
    """The probability of each move, from what each has gained for an evaluation.

    The jumps get ``jump_share`` of the evaluations. No usable move is ever dropped, as a gain
    that is small on average may be the only way out of somewhere.
    """
    gains, evaluations, tries = tallies
    merit = gains / (evaluations + _UNTRIED) * usable
    shares = np.zeros(len(usable))
    for group, share, least in [
        (slice(Kind.CLUSTER, Kind.BIRTH), (1 - _AXIS_SHARE) * (1 - jump_share), _LEAST_WITHIN),
        (slice(Kind.BIRTH, None), jump_share, _LEAST_JUMP),
    ]:
        best = merit[group].max()
        scores = ((merit[group] / best if best else 1) + least) * usable[group]
        shares[group] = share * scores / (scores.sum() or 1)
    shares[Kind.AXIS] = _AXIS_SHARE * (1 - jump_share)
    shares[Kind.BIRTH] = max(shares[Kind.BIRTH], _LEAST_BIRTHS * jump_share * usable[Kind.BIRTH])
    # Where fresh draws are often accepted they renew the state by themselves, and most cheaply.
    fresh = [Kind.BIRTH, Kind.REDRAW]
    boost = min(_MAX_FRESH_BOOST, _FRESH_BOOST * merit[fresh].min())
    shares[fresh] *= 1 + boost * (jump_share > _COUNT_IS_SLOW)
    within = np.arange(len(usable)) < Kind.BIRTH
    found: Vector = shares / np.where(within, (evaluations + _SLICE_COST) / (tries + 1), 1).clip(1)
    return found / float(found.sum())
