"""Uniform random Eulerian paths, and the shuffle that keeps a sequence's k-mers."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ggs.bio._euler import random_path, shuffle_runs

__all__ = ["random_path", "shuffle"]

_MAX_WORDS = 2**24
_MAX_LETTERS = 2**31 - 3


def shuffle(
    codes: NDArray[np.uint8], offsets: ArrayLike, size: int, k: int, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """Redraw each sequence uniformly from those with its k-mers and its first k - 1 letters.

    Ambiguous letters stay in place, and each run between them is shuffled by itself.

    Parameters
    ----------
    codes
        The sequences end to end, as letters 0 to ``size - 1``; larger codes are ambiguous.
    offsets
        Sequence ``i`` is ``codes[offsets[i] : offsets[i + 1]]``.
    size
        The number of letters in the alphabet.
    k
        1 keeps the composition, 2 the pairs of letters, and so on.
    rng
        The GIL is released, so each thread needs its own.
    """
    bounds = np.ascontiguousarray(offsets, np.int64)
    lengths = np.diff(bounds, prepend=0, append=len(codes))
    if lengths.min() < 0 or lengths.max() > _MAX_LETTERS:
        raise ValueError("offsets must rise within the codes, by less than 2**31 at a time")
    if not (size > 0 and 0 < k <= 25 and size ** (k - 1) <= _MAX_WORDS):
        raise ValueError(f"cannot keep the {k}-mers of an alphabet of {size} letters")
    codes = np.ascontiguousarray(codes)
    shuffled = codes.copy()
    shuffle_runs(codes, bounds, size, k, shuffled, rng)
    return shuffled
