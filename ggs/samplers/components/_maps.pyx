cimport cython
from libc.math cimport INFINITY, M_PI, exp, floor, fmin, isnan, log
from libc.stdlib cimport free, malloc

from ggs._core cimport bitgen_t, normal

import numpy as np


@cython.final
cdef class Priors:
    """Pointers into a list of `priors.Table`."""

    def __init__(self, list tables):
        cdef const double[::1] z, x
        self.tables = tables
        self.each = <Prior *>malloc(len(tables) * sizeof(Prior))
        if self.each == NULL:
            raise MemoryError
        for i, table in enumerate(tables):
            z, x = table.z, table.x
            self.each[i] = Prior(&z[0], &x[0], z.shape[0], table.discrete, table.lattice)

    def __dealloc__(self):
        free(self.each)

    def values(self, Py_ssize_t index, const double[::1] scores):
        """One parameter's values at normal scores."""
        return np.array([value_at(&self.each[index], z) for z in scores])


cdef inline Py_ssize_t cell_of(const double *knots, Py_ssize_t n, double value) noexcept nogil:
    """The last knot not above a value that lies inside the knots."""
    cdef Py_ssize_t first = 0, half
    while n > 1:
        half = n >> 1
        first += half if knots[first + half] <= value else 0
        n -= half
    return first


cdef double value_at(const Prior *prior, double z) noexcept nogil:
    cdef Py_ssize_t i, last = prior.knots - 1
    cdef double x
    if z <= prior.z[0]:
        return prior.x[0]
    if not z < prior.z[last]:
        return prior.x[last] - (not isnan(prior.lattice))
    i = cell_of(prior.z, prior.knots, z)
    x = (prior.x[i + 1] - prior.x[i]) * ((z - prior.z[i]) / (prior.z[i + 1] - prior.z[i]))
    if isnan(prior.lattice):
        return fmin(prior.x[i] + x, prior.x[i + 1])
    return fmin(prior.x[i] + floor(x), prior.x[i + 1] - 1)


cdef double log_prior_at(const Prior *prior, double x, double *z) noexcept nogil:
    if not prior.x[0] < x < prior.x[prior.knots - 1]:
        return -INFINITY
    cdef Py_ssize_t i = cell_of(prior.x, prior.knots, x)
    cdef double slope = (prior.z[i + 1] - prior.z[i]) / (prior.x[i + 1] - prior.x[i])
    z[0] = prior.z[i] + slope * (x - prior.x[i])
    return log(slope) - 0.5 * (z[0] * z[0] + log(2 * M_PI))


@cython.final
cdef class Mixture:
    """Normal clusters in the space of scores, as `mixture.fit` returns them."""

    def __init__(self, dict fitted):
        self.weights, self.log_heights = fitted["weights"], fitted["log_heights"]
        self.means, self.axes, self.whiteners = fitted["means"], fitted["axes"], fitted["whiteners"]
        self.size, self.d = fitted["means"].shape
        self.terms, self.work = np.empty(self.size), np.empty(self.d)

    cdef double log_ratio(self, const double *z) noexcept nogil:
        cdef Py_ssize_t c, i, j
        cdef double top = -INFINITY, square, white, total = 0
        for c in range(self.size):
            square = 0
            for i in range(self.d):
                self.work[i] = z[i] - self.means[c, i]
                white = 0
                for j in range(i + 1):
                    white += self.whiteners[c, i, j] * self.work[j]
                square += white * white
            self.terms[c] = square = self.log_heights[c] - 0.5 * square
            top = square if square > top else top
        for c in range(self.size):
            self.terms[c] = exp(self.terms[c] - top) if self.terms[c] - top > -30 else 0
            total += self.terms[c]
        self.total = total
        for i in range(self.d):
            top += 0.5 * z[i] * z[i]
        return top + log(total)

    cdef void draw(self, Py_ssize_t cluster, double *z, bitgen_t *rng) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double step
        for i in range(self.d):
            z[i] = self.means[cluster, i]
        for j in range(self.d):
            step = normal(rng)
            for i in range(self.d):
                z[i] += step * self.axes[cluster, j, i]
