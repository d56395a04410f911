cimport cython
from libc.math cimport INFINITY, M_PI, NAN, fabs, floor, isnan, log, sqrt
from libc.stdlib cimport free

from ggs._core cimport grown

import numpy as np

cdef double LOG_ROOT_TAU = 0.5 * log(2 * M_PI)

# A guide holds the cell of each of these evenly spaced scores, which shortens the search.
cdef enum:
    GUIDE_REACH = 4
    GUIDE_STEPS = 64  # to a unit
cdef object GUIDED = np.linspace(-GUIDE_REACH, GUIDE_REACH, 2 * GUIDE_REACH * GUIDE_STEPS + 1)


@cython.final
cdef class Priors:
    """Pointers into a list of `tables.Table`."""

    def __init__(self, tables):
        cdef const double[::1] z, x
        cdef const double[:, ::1] cells
        cdef const Py_ssize_t[::1] guide
        self.arrays = []
        self.each = <Prior *>grown(self.each, (len(tables) + 1) * sizeof(Prior))
        for i, table in enumerate(tables):
            z, x, cells = table.z, table.x, table.cells
            guide = table.z[1:].searchsorted(GUIDED, "right")
            self.arrays += z, x, cells, guide
            self.each[i] = Prior(
                &z[0], &x[0], <Cell *>&cells[0, 0], &guide[0], len(z), table.discrete, table.lattice
            )

    def __dealloc__(self):
        free(self.each)

    def values(self, Py_ssize_t index, const double[::1] scores):
        """One parameter's values at normal scores."""
        cdef double[::1] out = np.empty(len(scores))
        for i in range(len(scores)):
            out[i] = value_at(&self.each[index], scores[i])
        return np.asarray(out)

    def scores(self, Py_ssize_t index, const double[::1] values):
        """Normal scores that give those values; NaN for a value that the prior rules out."""
        cdef double[::1] out = np.empty(len(values))
        for i in range(len(values)):
            out[i] = score_at(&self.each[index], values[i])
        return np.asarray(out)

    def log_densities(self, Py_ssize_t index, const double[::1] values):
        """The log density that the map implies."""
        cdef double[::1] out = np.empty(len(values))
        cdef double unused
        for i in range(len(values)):
            out[i] = log_prior_at(&self.each[index], values[i], &unused)
        return np.asarray(out)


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
    if z <= prior.z[0]:
        return prior.x[0]
    if not z < prior.z[last]:
        return prior.x[last] - (not isnan(prior.lattice))
    if fabs(z) < GUIDE_REACH:
        guide = prior.guide + GUIDE_REACH * GUIDE_STEPS + <Py_ssize_t>floor(z * GUIDE_STEPS)
        i = guide[0] + cell_of(prior.z + guide[0], guide[1] - guide[0] + 1, z)
    else:
        i = cell_of(prior.z, prior.knots, z)
    cdef Cell cell = prior.cells[i]
    cdef double t = (z - prior.z[i]) / (prior.z[i + 1] - prior.z[i]), mixed = t * (1 - t)
    cdef double share = (t * t + cell.left * mixed) / (1 + (cell.left + cell.right - 2) * mixed)
    cdef double rise = (prior.x[i + 1] - prior.x[i]) * share
    if isnan(prior.lattice):
        return min(prior.x[i] + rise, prior.x[i + 1])
    return min(prior.x[i] + floor(rise), prior.x[i + 1] - 1)


cdef double log_prior_at(const Prior *prior, double x, double *z) noexcept nogil:
    if not prior.x[0] < x < prior.x[prior.knots - 1]:
        return -INFINITY
    cdef Py_ssize_t i = cell_of(prior.x, prior.knots, x)
    cdef Cell cell = prior.cells[i]
    cdef double share = (x - prior.x[i]) / (prior.x[i + 1] - prior.x[i])
    cdef double excess = cell.left + cell.right - 2, b = cell.left - share * excess
    cdef double t = 2 * share / (b + sqrt(b * b + 4 * (1 - b) * share)), mixed = t * (1 - t)
    cdef double stretch = cell.right * t * t + 2 * mixed + cell.left * (1 - t) * (1 - t)
    z[0] = prior.z[i] + t * (prior.z[i + 1] - prior.z[i])
    stretch /= (1 + excess * mixed) * (1 + excess * mixed)
    return cell.log_slope - log(stretch) - 0.5 * z[0] * z[0] - LOG_ROOT_TAU


cdef double score_at(const Prior *prior, double x) noexcept nogil:
    cdef double z, margin
    cdef Py_ssize_t i
    if not prior.discrete:
        return z if log_prior_at(prior, x, &z) > -INFINITY else NAN
    if isnan(prior.lattice):  # each value is a flat step: take a score well inside it, near 0
        i = max(1, cell_of(prior.x, prior.knots, x))
        margin = min(prior.z[i] - prior.z[i - 1], 1.0) / 2
        z = min(max(0.0, prior.z[i - 1] + margin), prior.z[i] - margin)
    elif log_prior_at(prior, x + 0.5, &z) == -INFINITY:
        return NAN
    return z if value_at(prior, z) == x else NAN
