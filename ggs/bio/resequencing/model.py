"""The target distribution of section 2.3, and sequences as the bit planes that it is scored on."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import Codes
from ggs.bio.resequencing import align
from ggs.bio.resequencing._moves import Arrangement, log_gamma_table
from ggs.bio.resequencing.graph import DeBruijnGraph, Indices
from ggs.bio.resequencing.search import matches_of

Planes = NDArray[np.uint64]

#: The confidence of a letter that the data leave open. It is a cap, not a probability.
OPEN = 0.5
#: About a read's length: the letters over which counts come from the same reads.
READ = 150
#: A uniform prior on each row of the substitution matrix.
DEFAULT_ALPHA = 1.0
#: The paper's, which makes a kind of substitution seen nowhere else a thousand times less likely.
PAPER_ALPHA = 0.001

_TABLE = 1 << 14


class SubstitutionModel:
    """Independent substitutions by a known matrix M, or by one with Dirichlet(alpha) rows."""

    def __init__(
        self, k: int, alpha: float = DEFAULT_ALPHA, matrix: ArrayLike | None = None
    ) -> None:
        if not 1e-100 <= alpha <= 1e6:
            raise ValueError(f"alpha must be a positive number up to 1e6, not {alpha!r}")
        self.k = k
        self.alpha: float = float(alpha)
        self.log_gammas = log_gamma_table(self.alpha, _TABLE)
        self.log_matrix: NDArray[np.float64] | None = None
        if matrix is not None:
            m = np.array(matrix, float, order="C")
            if m.shape != (4, 4) or not (m > 0).all() or not np.allclose(m.sum(1), 1, atol=0.01):
                raise ValueError(
                    "matrix must be 4 by 4, with rows for A, C, G and T in the reference that are "
                    "positive and sum to 1"
                )
            self.log_matrix = np.log(m)

    def arrange(self, sequence: Planes, template: Planes, length: int) -> Arrangement:
        return Arrangement(self, sequence, template, length)

    def constant(self, template: Codes) -> float:
        """What turns an arrangement's log density into the log probability of its sequence."""
        *rows, unknown = np.bincount(template, minlength=5).tolist()
        total = -math.log(4) * float(unknown)
        if self.log_matrix is None:
            total += 4 * math.lgamma(4 * self.alpha) - 16 * math.lgamma(self.alpha)
            total -= sum(math.lgamma(row + 4 * self.alpha) for row in rows)
        return total


@dataclass(eq=False)
class Draft:
    """A sequence aligned with the reference, such as a chain's start. It may hold N."""

    graph: DeBruijnGraph
    reference: Codes
    letters: Codes
    blocks: align.Blocks

    @cached_property
    def template(self) -> Codes:
        return align.template(self.reference, self.blocks, self.letters)

    @cached_property
    def places(self) -> Indices:
        return align.places_of(self.blocks, len(self.letters))

    @cached_property
    def edges(self) -> Indices:
        """The edge of the k-mer at each position, or `BREAK`."""
        return matches_of(self.graph, self.letters)

    @cached_property
    def uses(self) -> Indices:
        """How often the sequence has the k-mer at each position; 0 if the graph lacks it."""
        some = np.append(self.graph.kmer + 1, np.int32(0))[self.edges]
        uses = np.bincount(some).astype(np.int32)
        uses[0] = 0
        return uses[some]

    @cached_property
    def planes(self) -> Planes:
        return sequence_planes(self.letters, self.graph.k, self.graph.canonical)


def repeating(letters: Codes, size: int, canonical: bool) -> NDArray[np.bool_]:
    """Whether the word of some size at each position occurs elsewhere too."""
    words, known = kmers.words_of(letters, size, canonical)
    ordered = np.sort(words[known])
    repeated = kmers.distinct(ordered[1:][ordered[1:] == ordered[:-1]])
    return known & (kmers.find(repeated, words) >= 0)


def sequence_planes(letters: Codes, k: int, canonical: bool = False) -> Planes:
    """The low and high bits of the letters, and the positions whose (k - 1)-mer may repeat.

    Arbitrary letters stand in for N. They count as never repeating, so no move cuts there.
    """
    repeats = np.ones(len(letters), bool)
    # A rotation can make any word of a closed sequence the one at both ends.
    if not (letters.max() < 4 and np.array_equal(letters[: k - 1], letters[1 - k :])):
        repeats[: len(letters) - k + 2] = repeating(letters, k - 1, canonical)
    filler = np.random.default_rng(0).integers(4, size=len(letters), dtype=np.uint8)
    return _packed(np.where(letters < 4, letters, filler), repeats)


def template_planes(letters: Codes) -> Planes:
    """The low and high bits of the letters, and where they are known."""
    return _packed(letters, letters < 4)


def both_strands(planes: Planes, length: int, shift: int) -> Planes:
    """A sequence or template followed by its reverse complement.

    Its flags stand at the first of ``shift + 1`` letters, which on the other strand is the last.
    """
    letters, flags = letters_in(planes, length), bits_of(planes[2], length).view(bool)
    flags[length - shift :] = False
    return _packed(np.r_[letters, 3 - letters[::-1]], np.r_[flags, np.roll(flags[::-1], -shift)])


def _packed(letters: Codes, flags: NDArray[np.bool_]) -> Planes:
    planes = np.zeros((3, 8 * (len(letters) // 64 + 2)), np.uint8)
    bits = np.packbits(np.array([letters & 1, letters & 2, flags], bool), axis=1, bitorder="little")
    planes[:, : bits.shape[1]] = bits
    return planes.view("<u8")


def bits_of(plane: Planes, length: int) -> Codes:
    return np.unpackbits(plane.view(np.uint8), count=length, bitorder="little")


def letters_in(planes: Planes, length: int) -> Codes:
    return bits_of(planes[0], length) | bits_of(planes[1], length) << np.uint8(1)
