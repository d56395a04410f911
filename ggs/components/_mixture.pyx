cimport cython
from libc.math cimport INFINITY, log

from ggs._core cimport bitgen_t, normal, pick
from ggs.components._position cimport doubles

import numpy as np

cdef double LEAST = -45  # a log share: lost in the rounding of the total, but never zero


cdef inline double quick_exp(double x) noexcept nogil:
    """exp(x) to within 1e-13 for x from LEAST to 0. Unlike the library's, it is vectorised."""
    x *= 1. / 256
    x = 1 + x * (1 + x * (1. / 2 + x * (1. / 6 + x * (1. / 24 + x * (1. / 120 + x * (1. / 720))))))
    for _ in range(8):
        x *= x
    return x


@cython.final
cdef class Mixture:
    """A `mixture.Clusters` for one thread."""

    def __init__(self, clusters):
        self.size, self.d = clusters.means.shape
        self.arrays = clusters, np.empty(self.size)
        self.weights, self.log_heights = doubles(clusters.weights), doubles(clusters.log_heights)
        self.means, self.axes = doubles(clusters.means), doubles(clusters.axes)
        self.whiteners, self.terms = doubles(clusters.whiteners), doubles(self.arrays[1])

    cdef double log_ratio(self, const double *z) noexcept nogil:
        cdef Py_ssize_t c, i, j, d = self.d
        cdef double top = -INFINITY, square, white, total = 0
        cdef double *terms = self.terms
        cdef const double *mean = self.means
        cdef const double *row = self.whiteners
        for c in range(self.size):
            square = 0
            for i in range(d):
                white = 0
                for j in range(i + 1):
                    white += row[j] * (z[j] - mean[j])
                square += white * white
                row += d
            mean += d
            terms[c] = square = self.log_heights[c] - 0.5 * square
            top = square if square > top else top
        for c in range(self.size):
            terms[c] = max(terms[c] - top, LEAST)
        for c in range(self.size):
            terms[c] = quick_exp(terms[c])
        for c in range(self.size):
            total += terms[c]
        self.total = total
        for i in range(d):
            top += 0.5 * z[i] * z[i]
        return top + log(total)

    cdef Py_ssize_t any_cluster(self, bitgen_t *rng) noexcept nogil:
        return pick(self.weights, self.size, 1, rng)

    cdef Py_ssize_t own_cluster(self, bitgen_t *rng) noexcept nogil:
        return pick(self.terms, self.size, self.total, rng)

    cdef void draw(self, Py_ssize_t cluster, double *z, bitgen_t *rng) noexcept nogil:
        cdef Py_ssize_t i, j, d = self.d
        cdef const double *axes = self.axes + cluster * d * d
        cdef double step
        for i in range(d):
            z[i] = self.means[cluster * d + i]
        for j in range(d):
            step = normal(rng)
            for i in range(d):
                z[i] += step * axes[j * d + i]
