"""From the chains to one sequence, and the confidence of each of its letters."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.resequencing import align
from ggs.bio.resequencing.gaps import survival
from ggs.bio.resequencing.kernel import Resequencer
from ggs.bio.resequencing.model import OPEN, Draft, letters_in
from ggs.bio.resequencing.state import SequenceState
from ggs.bio.resequencing.tandem import miscounted
from ggs.bio.resequencing.unaligned import undecided
from ggs.results.trace import Trace

_MAJORITY = 0.6  # two standard errors above an even share


def consensus(
    kernel: Resequencer, trace: Trace, counted: bool, start: Draft | None = None
) -> tuple[Draft, NDArray[np.float64]]:
    """The best of the chains' modes, and its confidence. ``counted`` says that counts are exact.

    If all chains had one ``start``, the result need not have exactly its k-mers. A variant that
    lies in one of several copies of a repeat is then not put in a copy that likely lacks it.
    """
    modes = [kernel.mode(state) for state in trace.states[: None if start is None else 1]]
    best = max(range(len(modes)), key=lambda chain: modes[chain][1])
    letters, blocks = modes[best][0], trace.states[best].blocks
    confidence = np.zeros(len(letters))
    for state in trace.states:
        if state.length == len(letters) and np.array_equal(blocks, state.blocks):
            shares = state.frequency(state.sites, letters[state.sites]) + confidence[state.sites]
            confidence += letters_in(state.planes, state.length) == letters
            confidence[state.sites] = shares
        else:
            confidence += _agreement(state, letters, blocks)
    confidence /= len(trace.states)
    if start is not None:
        at = np.flatnonzero((confidence < OPEN) & (start.template < 4))
        shares = np.mean(
            [state.frequency(at, start.template[at]) for state in trace.states], axis=0
        )
        at, shares = at[shares > _MAJORITY], shares[shares > _MAJORITY]
        letters[at], confidence[at] = start.template[at], shares
        letters[start.letters > 3] = 4
    found = Draft(kernel.graph, kernel.reference, letters, blocks)
    confidence *= survival(found)
    if not counted:
        confidence *= 1 - miscounted(found)
    np.minimum(confidence, OPEN, out=confidence, where=undecided(found, counted))
    return found, confidence.clip(0, 1, out=confidence)


def _agreement(state: SequenceState, letters: Codes, blocks: align.Blocks) -> NDArray[np.float64]:
    """How often a chain with another alignment has each letter at the same place."""
    ours, theirs = _addresses(blocks, len(letters)), _addresses(state.blocks, state.length)
    positions = np.minimum(theirs.searchsorted(ours), len(theirs) - 1)
    # A base after which the chain has more letters does not count as agreed either.
    same = theirs[positions] == ours
    same[:-1] &= (np.diff(positions) == 1) | ~same[1:]
    return np.where(same, state.frequency(positions, letters), 0)


def _addresses(blocks: align.Blocks, length: int) -> NDArray[np.int64]:
    """Each letter's last aligned position of the reference, and how far past that it is."""
    places, index = align.places_of(blocks, length), np.arange(length)
    anchor = np.maximum.accumulate(np.where(places >= 0, index, -1))
    return np.asarray(np.maximum.accumulate(places).astype(np.int64) * 2**32 + index - anchor)
