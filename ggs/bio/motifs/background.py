"""The model of sequences that hold no motif."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.motifs import _background
from ggs.bio.motifs._columns import UNITS_PER_BIT

Floats = NDArray[np.float64]
Contexts = NDArray[np.uint16]

# The traits of local composition in nucleic acids, with the width of a level and their number.
_TRAITS = np.array([[0, 1, 1, 0], [0, -1, 1, 0], [1, 0, 0, -1]]).T / [0.06, 0.14, 0.14]
_LEVELS = (10, 3, 3)
_GC, _GC_SKEW, _AT_SKEW, _SECOND_LAST, _LAST = range(5)  # the axes of a table by context
_BARRED = -4096  # bits, for an ambiguous letter: more than any window can make up


@dataclass(frozen=True, eq=False)
class Background:
    """A Markov chain of order up to 2 that knows of runs of a letter and of local composition.

    In an alphabet of over four letters it has order 0: contexts there are so rare that they would
    learn the motif.

    Attributes
    ----------
    frequencies
        Of the letters.
    markov
        The next letter's probabilities, by the letters before.
    local
        The same, also by the GC content and the skews nearby.
    """

    frequencies: Floats
    markov: Floats
    local: Floats

    @classmethod
    def fit(cls, codes: Codes, contexts: Contexts, frequencies: Floats) -> Background:
        """Each effect is trusted as far as it stands out from sampling noise."""
        size = len(frequencies)
        shape = (*_levels(size), size + 1 + _background.RUN_CONTEXTS, size + 1, size + 1)
        table = np.zeros(shape, np.int64)
        _background.count(codes, contexts, table.reshape(-1, size + 1))
        counts = table[..., :size].astype(float)
        pooled = counts.sum((_GC, _GC_SKEW, _AT_SKEW), keepdims=True)
        orders: list[tuple[int, ...]] = [(), (_LAST,), (_SECOND_LAST, _LAST)]
        markov = _adjust(frequencies, pooled, orders if size <= 4 else orders[:1])
        markov = np.broadcast_to(markov, pooled.shape)
        effects = [(_GC,), (_GC_SKEW,), (_AT_SKEW,), (_GC, _LAST), (_SECOND_LAST, _LAST)]
        local = _adjust(markov, counts, effects) if size == 4 else markov
        return cls(frequencies, np.broadcast_to(markov, local.shape), local)

    def independent(self) -> Background:
        """The same letters, whatever their context."""
        table = np.broadcast_to(self.frequencies, self.local.shape)
        return Background(self.frequencies, table, table)

    def costs(self, codes: Codes, contexts: Contexts) -> NDArray[np.uint32]:
        """The running sum of -log2 of each letter's probability, in the scan's fixed point."""
        size = len(self.frequencies)
        bits = np.minimum(-np.log2(self.local), 20).reshape(-1, size)
        bits = np.column_stack([bits, np.full(len(bits), _BARRED)])
        return _background.costs(codes, contexts, np.rint(UNITS_PER_BIT * bits).astype(np.int32))


def contexts_of(codes: Codes, bounds: NDArray[np.int32], frequencies: Floats) -> Contexts:
    """Each letter's row in a `Background`'s tables, whose levels are about ``frequencies``."""
    size = len(frequencies)
    traits = np.zeros((size + 1, 4), np.int32)
    traits[:size, 3] = 1
    if size == 4:
        traits[:4, :3] = 1000 * (_TRAITS - frequencies @ _TRAITS)
    return _background.contexts(codes, bounds, traits, _levels(size))


def _levels(size: int) -> NDArray[np.int32]:
    return np.array(_LEVELS if size == 4 else (1, 1, 1), np.int32)


def _adjust(probabilities: Floats, counts: Floats, effects: list[tuple[int, ...]]) -> Floats:
    """Scale the probabilities toward the counts' margin over each set of axes in turn."""
    totals, ones = counts.sum(-1, keepdims=True) + 1e-9, np.ones((counts.shape[-1], 1))
    for axes in effects:
        shape = [n if axis in axes else 1 for axis, n in enumerate(counts.shape[:-1])]
        kept = "".join("abcde"[axis] for axis in axes)
        observed, expected = (
            np.einsum(f"abcdez->{kept}z", table).reshape(*shape, -1)
            for table in (counts, totals * probabilities)
        )
        expected /= expected.sum(-1, keepdims=True)
        probabilities = probabilities * (observed / expected + _weight(observed, expected))
        probabilities /= probabilities @ ones
    return probabilities


def _weight(counts: NDArray[Any], expected: Floats) -> float:
    """The total of a Dirichlet about ``expected`` that explains the rows' spread, by moments."""
    totals, freedom = counts.sum(-1, keepdims=True), counts.shape[-1] - 1
    spread = ((counts - totals * expected) ** 2 / (np.maximum(totals, 1) * expected)).sum()
    noise = freedom * np.count_nonzero(totals)
    excess = spread - noise - np.sqrt(2 * noise)  # noise alone passes this one time in six
    return float(np.clip(freedom * totals.sum() / max(excess, 1e-9), 2, 1e9))
