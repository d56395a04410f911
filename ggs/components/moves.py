"""The kinds of move: which a model can use, how each is built, and how often each is made.

A new move is a subclass of `_position.Move`, a `Kind`, and an entry in `build`. `state.py` brings
the arrays of older files into line with the kinds.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.components._births import BirthDeath, IntegerSplit, Redraw
from ggs.components._chain import Chain
from ggs.components._layers import BoundaryJump, BoundaryShift, Layers
from ggs.components._mixture import Mixture
from ggs.components._modes import ModeJump, StateMixture
from ggs.components._order import Rearrange
from ggs.components._position import Move, Position
from ggs.components._slices import AxisSlice, DifferenceSlice
from ggs.components._splits import SplitMerge
from ggs.components.model import ComponentModel
from ggs.components.state import ComponentState, Tuning

# These were set on the coal model and on spectra. Only speed depends on them.
_UNTRIED = 20  # evaluations without gain that are added to each move's, so that luck counts little
_JUMP_SHARE, _AXIS_SHARE = 0.5, 0.1  # of the evaluations; slices along axes measure the scales
_LEAST_WITHIN, _LEAST_JUMP = 0.1, 0.04  # a move's score beside the best of its group
_LEAST_BIRTHS = 0.4  # of the jumps' evaluations, as only births find new components
_FRESH_BOOST, _MAX_FRESH_BOOST = 40, 8  # for each unit of merit, and in all
_COUNT_DECAY = 0.7  # so each spare component that a jump to a mode sheds costs it only 0.36 nats
_REARRANGED = 0.25  # of the moves, where order matters: about a tenth of the evaluations
_SLICE_COST = 3  # evaluations, before any is measured


class Kind(IntEnum):
    """Those from BIRTH on are jumps, up or down. SPLIT + c shares out parameter c."""

    AXIS = 0
    REDRAW = 1
    DIFFERENCE = 2
    SHARED_DIFFERENCE = 3
    MODE = 4
    BOUNDARY_SHIFT = 5
    BIRTH = 6
    GROUP = 7
    BOUNDARY = 8
    SPLIT = 9


def usable(model: ComponentModel, layered: bool = False) -> NDArray[np.bool_]:
    """Whether each kind of move can do anything."""
    d, m = model.layout.d, model.layout.m
    kinds = np.ones(Kind.SPLIT + d, bool)
    kinds[Kind.SHARED_DIFFERENCE] = m > 1
    kinds[[Kind.BOUNDARY_SHIFT, Kind.BOUNDARY]] = layered
    kinds[Kind.SPLIT :] = [not one.discrete or one.lattice == 0 for one in model.tables[m:]]
    kinds[Kind.BIRTH :] &= np.isfinite(model.count_prior).sum() > 1
    return kinds


def build(model: ComponentModel, here: Position, state: ComponentState, tuning: Tuning) -> Chain:
    """The compiled chain that moves ``here``, and updates the state's directions and tallies."""
    shared, component = Mixture(tuning.shared_mixture), Mixture(tuning.component_mixture)
    upward, tallies, archive = state.upward[:, None], state.tallies, tuning.archive
    states = StateMixture(tuning.joint, shared, component, _COUNT_DECAY, here.room)
    layers = Layers(here, max(tuning.nuclei, 0))
    moves: list[Move] = [  # in the order of `Kind`
        AxisSlice(here, tallies.steps),
        Redraw(here, shared, component),
        DifferenceSlice(here, archive, rows=True),
        DifferenceSlice(here, archive, rows=False),
        ModeJump(here, states),
        BoundaryShift(here, layers),
        BirthDeath(here, upward[Kind.BIRTH], component, tallies, tuning.ordered, group=False),
        BirthDeath(here, upward[Kind.GROUP], component, tallies, tuning.ordered, group=True),
        BoundaryJump(here, upward[Kind.BOUNDARY], layers),
    ]
    for c, table in enumerate(model.tables[here.m :]):
        way = upward[Kind.SPLIT + c]
        split = (
            IntegerSplit(here, way, component, c) if table.discrete else SplitMerge(here, way, c)
        )
        moves.append(split)
    rearrange = Rearrange(here), _REARRANGED * tuning.ordered
    return Chain(here, moves, tuning.weights, tuning.moves, tallies.moves, *rearrange)


def weights(tallies: Vector, usable: NDArray[np.bool_], count_is_slowest: bool) -> Vector:
    """The probability of each move, from what each has gained for an evaluation.

    No usable move is ever dropped, as a gain that is small on average may be the only way out of
    somewhere.
    """
    gains, evaluations, tries = tallies
    merit = gains / (evaluations + _UNTRIED) * usable
    shares = np.zeros(len(usable))
    for group, share, least in [
        (slice(Kind.REDRAW, Kind.BIRTH), 1 - _JUMP_SHARE - _AXIS_SHARE, _LEAST_WITHIN),
        (slice(Kind.BIRTH, None), _JUMP_SHARE, _LEAST_JUMP),
    ]:
        best = merit[group].max()
        scores = ((merit[group] / best if best else 1) + least) * usable[group]
        shares[group] = share * scores / (scores.sum() or 1)
    shares[Kind.AXIS] = _AXIS_SHARE
    shares[Kind.BIRTH] = max(shares[Kind.BIRTH], _LEAST_BIRTHS * _JUMP_SHARE * usable[Kind.BIRTH])
    if count_is_slowest:  # fresh draws that are often accepted then renew the state most cheaply
        fresh = [Kind.BIRTH, Kind.REDRAW]
        shares[fresh] *= 1 + min(_MAX_FRESH_BOOST, _FRESH_BOOST * merit[fresh].min())
    within = np.arange(len(usable)) < Kind.BIRTH
    found: Vector = shares / np.where(within, (evaluations + _SLICE_COST) / (tries + 1), 1).clip(1)
    return found / float(found.sum())
