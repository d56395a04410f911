cimport cython
from libc.math cimport INFINITY, M_PI, fabs, floor, isnan, log
from libc.stdlib cimport free, malloc

import numpy as np

# A guide holds the cell of each of these evenly spaced scores, which shortens the search.
cdef enum:
    GUIDE_REACH = 4
    GUIDE_STEPS = 64  # to a unit
cdef object GUIDED = np.linspace(-GUIDE_REACH, GUIDE_REACH, 2 * GUIDE_REACH * GUIDE_STEPS + 1)


@cython.final
cdef class Priors:
    """Pointers into a list of `priors.Table`."""

    def __init__(self, list tables):
        cdef const double[::1] z, x
        cdef const Py_ssize_t[::1] guide
        self.arrays = []
        self.each = <Prior *>malloc(len(tables) * sizeof(Prior))
        if self.each == NULL:
            raise MemoryError
        for i, table in enumerate(tables):
            z, x, guide = table.z, table.x, table.z[1:].searchsorted(GUIDED, "right")
            self.arrays += z, x, guide
            self.each[i] = Prior(&z[0], &x[0], &guide[0], len(z), table.discrete, table.lattice)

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
    cdef const Py_ssize_t *guide
    cdef double x
    if z <= prior.z[0]:
        return prior.x[0]
    if not z < prior.z[last]:
        return prior.x[last] - (not isnan(prior.lattice))
    if fabs(z) < GUIDE_REACH:
        guide = prior.guide + GUIDE_REACH * GUIDE_STEPS + <Py_ssize_t>floor(z * GUIDE_STEPS)
        i = guide[0] + cell_of(prior.z + guide[0], guide[1] - guide[0] + 1, z)
    else:
        i = cell_of(prior.z, prior.knots, z)
    x = (prior.x[i + 1] - prior.x[i]) * ((z - prior.z[i]) / (prior.z[i + 1] - prior.z[i]))
    if isnan(prior.lattice):
        return min(prior.x[i] + x, prior.x[i + 1])
    return min(prior.x[i] + floor(x), prior.x[i + 1] - 1)


cdef double log_prior_at(const Prior *prior, double x, double *z) noexcept nogil:
    if not prior.x[0] < x < prior.x[prior.knots - 1]:
        return -INFINITY
    cdef Py_ssize_t i = cell_of(prior.x, prior.knots, x)
    cdef double slope = (prior.z[i + 1] - prior.z[i]) / (prior.x[i + 1] - prior.x[i])
    z[0] = prior.z[i] + slope * (x - prior.x[i])
    return log(slope) - 0.5 * (z[0] * z[0] + log(2 * M_PI))
