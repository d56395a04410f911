"""The prior on a column of a weight matrix."""
cimport cython
from libc.math cimport lgamma, log

from ggs._core cimport exponentiate

import numpy as np

UNITS_PER_BIT = BIT
WIDTH_LIMIT = MAX_WIDTH


cdef inline double _rising(Mixture mixture, int row, int n) noexcept nogil:
    if n < mixture.rising.shape[1]:
        return mixture.rising[row, n]
    return lgamma(mixture.alphas[row] + n) - lgamma(mixture.alphas[row])


@cython.final
cdef class Mixture:
    """A mixture of Dirichlet distributions, with tables for counts below ``reach``."""

    def __init__(self, weights, alphas, Py_ssize_t reach):
        self.kinds, self.size = alphas.shape
        if self.kinds > MAX_KINDS or self.size > MAX_SIZE or len(weights) != self.kinds:
            raise ValueError("the mixture is too large")
        self.reach = reach
        self.log_weights = np.log(weights)
        rows = np.column_stack([alphas, alphas.sum(1)]).ravel()
        self.alphas = rows
        self.logs = np.array(
            [np.rint(BIT * np.log2(alpha + np.arange(reach))).astype(np.int32) for alpha in rows])
        # These are needed once a sweep and not once a site, so a short table will do.
        logs = np.log(rows[:, None] + np.arange(min(reach, 4096)))
        self.rising = logs.cumsum(1) - logs

    cdef double marginal(self, const int32_t *counts, double *weights) noexcept nogil:
        """The log probability of a column's letters. Writes the kinds' posterior probabilities."""
        cdef int kind, letter, total = 0, stride = self.size + 1
        for kind in range(self.kinds):
            weights[kind] = self.log_weights[kind]
        for letter in range(self.size):
            if counts[letter]:
                total += counts[letter]
                for kind in range(self.kinds):
                    weights[kind] += _rising(self, kind * stride + letter, counts[letter])
        cdef double top = -1e300
        for kind in range(self.kinds):
            weights[kind] -= _rising(self, kind * stride + self.size, total)
            top = max(top, weights[kind])
        cdef double mass = exponentiate(weights, self.kinds)
        for kind in range(self.kinds):
            weights[kind] /= mass
        return top + log(mass)
