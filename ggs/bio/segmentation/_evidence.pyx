cimport cython

import functools
import math

import numpy as np


@functools.lru_cache(maxsize=4)
def _log_rising(double start):
    # Summed in extended precision: a difference of log gammas would cancel for a large start.
    terms = np.log(start + np.arange(TABULATED - 1, dtype=np.longdouble))
    return np.r_[0, terms.cumsum()].astype(float)


def rank_table(codes, size):
    """What `Letters` reads counts from: a quarter of a byte a position for each letter but one."""
    ranks = np.zeros((len(codes) // 64 + 1, size - 1, 2), np.uint64)
    for letter in range(1, size):
        masks = np.zeros(len(ranks), "<u8")
        packed = np.packbits(codes == letter, bitorder="little")
        masks.view(np.uint8)[:len(packed)] = packed
        ranks[:, letter - 1, 1] = masks
        ranks[1:, letter - 1, 0] = np.bitwise_count(masks[:len(masks) - 1]).cumsum()
    return ranks


@cython.final
cdef class Letters:
    """A sequence of n letters, given by its `rank_table`, under a Dirichlet(alpha) prior."""

    def __init__(self, ranks, Py_ssize_t n, double alpha):
        cdef const uint64_t[:, :, ::1] table = ranks
        cdef Py_ssize_t size = table.shape[1] + 1
        if not 2 <= size <= MAX_LETTERS or table.shape[0] != n // 64 + 1:
            raise ValueError("the rank table does not fit the sequence")
        cdef const double[::1] counts = _log_rising(alpha), lengths = _log_rising(size * alpha)
        self.arguments = (ranks, n, alpha), counts, lengths
        self.evidence = Evidence(
            n, size, &table[0, 0, 0], &counts[0], &lengths[0],
            alpha, math.lgamma(alpha), math.lgamma(size * alpha),
        )

    def __reduce__(self):
        return Letters, self.arguments[0]

    def counts(self, const int32_t[::1] edges):
        """How often each letter occurs between successive edges."""
        marks = np.empty((edges.shape[0], self.evidence.size), np.int32)
        cdef int32_t[:, ::1] view = marks
        cdef Py_ssize_t i
        for i in range(edges.shape[0]):
            if not 0 <= edges[i] <= self.evidence.n:
                raise IndexError("an edge lies outside the sequence")
            locate(&self.evidence, edges[i], &view[i, 0])
        counts = np.diff(marks, axis=0)
        counts[:, 0] -= counts[:, 1:].sum(axis=1)
        return counts
