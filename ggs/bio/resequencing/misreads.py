"""The chance that a letter or a gap is wrong because few reads, or none of its own, have it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs.bio.resequencing.fitting import Fit
from ggs.bio.resequencing.model import OPEN, Draft

ENOUGH_READS = 4  # that all are wrong alike has odds under one in a million

_CLOSE = 0.01  # thin coverage inflates the measured divergence, so no more than this is trusted
_SUBSTITUTIONS_PER_GAP = 10  # as between related genomes


def misread(
    fit: Fit,
    reads: NDArray[np.integer],
    same: NDArray[np.bool_],
    rarity: NDArray[np.integer] | int = 1,
) -> NDArray[np.float64]:
    """For letters that so many reads have, and that are or are not the reference's."""
    surprise = np.where(same, fit.divergence, 3 * rarity / min(fit.divergence, _CLOSE))
    odds = fit.levels.error**reads * surprise
    return np.asarray(odds / (1 + odds))


def unsupported(fit: Fit, draft: Draft) -> NDArray[np.float32]:
    """For each letter, the chance that a substitution there or a gap beside it is not real."""
    letters, blocks, chance = draft.letters, draft.blocks, np.zeros(len(draft.letters), np.float32)
    if not fit.levels.error:
        return chance
    changed = np.flatnonzero((draft.template != letters) & (draft.template < 4))
    # A gap at an N, as between two records, is no reading.
    ends = blocks[:-1, 0] + blocks[:-1, 2]
    gaps = (letters[ends] < 4) & (letters[blocks[1:, 0] - 1] < 4)
    at = np.r_[changed, ends[gaps] - 1, blocks[1:, 0][gaps]]
    is_gap = np.arange(len(at)) >= len(changed)
    reads, own = np.zeros(len(at), np.int64), np.zeros(len(at), bool)
    for back in range(fit.graph.k):
        edges, uses = (one.take(at - back, mode="clip") for one in (draft.edges, draft.uses))
        # The reference's own k-mers say nothing of a gap that could slide out of them.
        novel = fit.novel[fit.graph.kmer[edges]] & (uses > 0)
        reads = np.maximum(reads, fit.graph.counts(edges) * novel)
        own |= novel & (uses == 1)
    reads[reads == 0] = ENOUGH_READS  # the reference's k-mers are no misreading
    rarity = np.where(is_gap, _SUBSTITUTIONS_PER_GAP, 1)
    np.maximum.at(chance, at, misread(fit, reads, np.zeros(len(at), bool), rarity))
    # A gap with only another place's k-mers may stand for whatever the search missed here.
    np.maximum.at(chance, at[is_gap & ~own], 1 - OPEN)
    return chance
