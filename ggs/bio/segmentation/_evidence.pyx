cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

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

    cdef object marks(self, const int32_t[:] positions):
        marks = np.empty((positions.shape[0], self.evidence.size), np.int32)
        cdef int32_t[:, ::1] view = marks
        cdef Py_ssize_t i
        for i in range(positions.shape[0]):
            if not 0 <= positions[i] <= self.evidence.n:
                raise IndexError("a position lies outside the sequence")
            locate(&self.evidence, positions[i], &view[i, 0])
        return marks

    def counts(self, edges):
        """How often each letter occurs between successive edges."""
        counts = np.diff(self.marks(edges), axis=0)
        counts[:, 0] -= counts[:, 1:].sum(axis=1)
        return counts

    def scores(self, const int32_t[:] starts, const int32_t[:] ends):
        """The log probability of the letters of each stretch, as one segment."""
        cdef int32_t[MAX_LETTERS] a, b
        cdef Py_ssize_t i, n = min(starts.shape[0], ends.shape[0])
        scores = np.empty(n)
        cdef double[::1] view = scores
        for i in range(n):
            if not 0 <= starts[i] <= ends[i] <= self.evidence.n:
                raise IndexError("a stretch lies outside the sequence")
            locate(&self.evidence, starts[i], a)
            locate(&self.evidence, ends[i], b)
            view[i] = score(&self.evidence, a, b)
        return scores

    def most_probable(self, edges, double log_odds, Py_ssize_t shortest, Py_ssize_t reach):
        """The best subset of rising edges that keeps the first and the last, by Viterbi.

        A segment has at least ``shortest`` letters. Beyond that it spans up to ``reach`` edges, or
        more while it stays the best.
        """
        if (np.diff(edges) < 0).any():
            raise ValueError("the edges must rise")
        cdef const int32_t[:, ::1] marks = self.marks(edges)
        cdef Py_ssize_t i, j, usable = 0, n = marks.shape[0]
        cdef double[::1] best = np.zeros(n)
        cdef Py_ssize_t[::1] before = np.zeros(n, np.intp)
        cdef double value
        for j in range(1, n):
            PyErr_CheckSignals()
            while usable < j and marks[j, 0] - marks[usable, 0] >= shortest:
                usable += 1
            i = before[j] = before[j - 1]
            best[j] = best[i] + score(&self.evidence, &marks[i, 0], &marks[j, 0]) + log_odds
            if not usable:
                best[j] = -INFINITY
            for i in range(max(0, usable - reach), usable):
                value = best[i] + score(&self.evidence, &marks[i, 0], &marks[j, 0]) + log_odds
                if value > best[j]:
                    best[j], before[j] = value, i
        chosen, j = [n - 1], n - 1
        while j > 0:
            j = before[j]
            chosen.append(j)
        return edges[chosen[::-1]]
