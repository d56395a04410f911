"""The chance that the few reads behind a letter or a gap are all wrong."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio._kmers import Table
from ggs.bio.alphabet import Codes
from ggs.bio.resequencing import align
from ggs.bio.resequencing.fitting import Fit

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


def misread_differences(fit: Fit, letters: Codes, blocks: align.Blocks) -> NDArray[np.float32]:
    """For each letter, the chance that a substitution there or a gap beside it is a misreading."""
    facing, chance = align.template(fit.reference, blocks, letters), np.zeros(len(letters), "f")
    if not fit.levels.error:
        return chance
    changed = np.flatnonzero((facing != letters) & (facing < 4))
    # A gap at an N, as between two records, is no reading.
    ends = blocks[:-1, 0] + blocks[:-1, 2]
    gaps = (letters[ends] < 4) & (letters[blocks[1:, 0] - 1] < 4)
    beside = np.r_[ends[gaps] - 1, blocks[1:, 0][gaps]]
    at = np.r_[changed, beside]
    rarity = np.repeat([1, _SUBSTITUTIONS_PER_GAP], [len(changed), len(beside)])
    reads = _witnesses(fit, letters, at)
    np.maximum.at(chance, at, misread(fit, reads, np.zeros(len(at), bool), rarity))
    return chance


def _witnesses(fit: Fit, letters: Codes, at: NDArray[np.intp]) -> NDArray[np.int64]:
    """For each position, the greatest count of a k-mer that holds it and that the reference lacks.

    The reference's own k-mers say nothing of a gap that could slide out of them. If there are no
    others, the difference is no misreading.
    """
    graph, k = fit.graph, fit.graph.k
    words, known = kmers.words_of(letters, k, canonical=True)
    table, counts = Table(graph.spectrum.words[fit.novel]), graph.spectrum.counts[fit.novel]
    counts = np.r_[counts, 0]  # for a k-mer that is not found
    most = np.zeros(len(at), np.int64)
    left = np.arange(len(at))
    for back in range(k):
        starts = np.clip(at[left] - back, 0, len(words) - 1)
        found = counts[table.find(words[starts])] * known[starts]
        most[left] = np.maximum(most[left], found)
        left = left[most[left] < ENOUGH_READS]
    return np.where(most > 0, most, ENOUGH_READS)
