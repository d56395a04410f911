"""From the chains to one sequence, and the probability of each of its letters."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.resequencing import align
from ggs.bio.resequencing.gaps import survival
from ggs.bio.resequencing.kernel import Resequencer
from ggs.bio.resequencing.model import OPEN, Draft, letters_in
from ggs.bio.resequencing.output import CERTAIN
from ggs.bio.resequencing.state import SequenceState
from ggs.bio.resequencing.tandem import miscounted
from ggs.bio.resequencing.unaligned import undecided
from ggs.results.trace import Trace

_MAJORITY = 0.6  # two standard errors above an even share


class Consensus(NamedTuple):
    """A sequence, its confidence, and its alignment with the reference."""

    letters: Codes
    confidence: NDArray[np.float64]
    blocks: align.Blocks

    def part(self, begin: int, end: int, origin: int) -> Consensus:
        """Some of the letters, aligned with a reference that begins at ``origin``."""
        blocks = self.blocks[slice(*self.blocks[:, 0].searchsorted([begin, end]))].copy()
        blocks[:, 2] = np.minimum(blocks[:, 2], end - blocks[:, 0])
        blocks[:, :2] -= [begin, origin]
        return Consensus(self.letters[begin:end], self.confidence[begin:end], blocks)


def consensus(
    kernel: Resequencer, trace: Trace, counted: bool, draft: Draft | None = None
) -> Consensus:
    """The best of the chains' modes. ``counted`` says that the counts are exact.

    If all chains had one ``draft``, the result need not have exactly its k-mers. A variant that
    lies in one of several copies of a repeat is then not put in a copy that likely lacks it.
    """
    graph = kernel.graph
    modes = [kernel.mode(state) for state in trace.states[: None if draft is None else 1]]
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
    if draft is not None:
        at = np.flatnonzero((confidence < OPEN) & (draft.template < 4))
        shares = np.mean(
            [state.frequency(at, draft.template[at]) for state in trace.states], axis=0
        )
        at, shares = at[shares > _MAJORITY], shares[shares > _MAJORITY]
        letters[at], confidence[at] = draft.template[at], shares
        letters[draft.letters > 3] = 4
    confidence *= survival(graph, letters, kernel.reference, blocks, counted)
    if not counted:
        confidence *= 1 - miscounted(graph, letters)
    left_open = undecided(letters, kernel.reference, blocks, graph, confidence < CERTAIN)
    confidence[left_open] = np.minimum(confidence[left_open], OPEN)
    return Consensus(letters, confidence.clip(0, 1, out=confidence), blocks)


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
