from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, fabs
from libc.string cimport memcmp, memmove

from ggs._core cimport below, exponential, exponentiate, max_s_step, pick, uniform

import numpy as np

from ggs.errors import density_error

cdef extern from "Python.h":
    Py_ssize_t length_of "Py_SIZE" (PyObject *items) nogil  # of a list that no other thread has

cdef double LEAST_SHARED = 0.15  # of the blocks chosen, as every component depends on the shared


cdef void *data(object array, object dtype) except? NULL:
    cdef Py_buffer view
    if array.dtype != dtype:
        raise TypeError(f"expected an array of {dtype.__name__}, not of {array.dtype}")
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void *address = view.buf
    PyBuffer_Release(&view)
    return address


cdef double *doubles(object array) except? NULL:
    return <double *>data(array, np.float64)


cdef int64_t *integers(object array) except? NULL:
    return <int64_t *>data(array, np.int64)


cdef object to_array(const double *values, Py_ssize_t n):
    array = np.empty(n)
    memcpy(doubles(array), values, n * sizeof(double))
    return array


cdef class Position:
    """Where one chain is. It has no place until `put` gives it one."""

    def __init__(self, Target likelihood, layout, Priors priors, count_prior, scales, bint max_s):
        self.likelihood, self.layout, self.priors, self.max_s = likelihood, layout, priors, max_s
        self.d, self.m, self.room = layout.d, layout.m, len(count_prior) - 1
        self.undefined, likelihood.undefined = [], []
        buffers = np.empty((4, self.row(self.room + 1)))
        self.arrays = buffers, count_prior, scales
        self.count_prior, self.scales = doubles(count_prior), doubles(scales)
        self.z, self.x = doubles(buffers[0]), doubles(buffers[1])
        self.new_z, self.new_x = doubles(buffers[2]), doubles(buffers[3])

    def put(self, z, x=None, value=None):
        """Go to these scores. Their values and log likelihood are computed unless given."""
        cdef Py_ssize_t k = (len(z) - self.m) // self.d
        if not self.allows(k) or len(z) != self.row(k):
            raise ValueError(f"no state of this model has {len(z)} parameters")
        memcpy(self.new_z, doubles(z), len(z) * sizeof(double))
        if x is None:
            self.set_all_values(k)
            self.evaluate(k)
        else:
            memcpy(self.new_x, doubles(x), len(z) * sizeof(double))
            self.new_value = value
        self.accept()
        self.k = k

    def get(self):
        """The scores and the values."""
        return to_array(self.z, self.row(self.k)), to_array(self.x, self.row(self.k))

    cdef void set_all_values(self, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t i
        self.set_values(0, self.m)
        for i in range(k):
            self.set_values(self.row(i), self.d)

    cdef Py_ssize_t choose_block(self) noexcept nogil:
        """The first entry of the shared parameters or of one component."""
        if self.m and uniform(self.rng) < max(<double>self.m / self.row(self.k), LEAST_SHARED):
            return 0
        return self.row(below(self.rng, self.k))

    cdef int resize(self, Py_ssize_t k, Py_ssize_t index, bint up) except -1 nogil:
        """Put a blank row at `index` among the candidate's k, or take that row out."""
        cdef Py_ssize_t at = self.row(index), source = at + (not up) * self.d
        cdef size_t rest = (self.row(k) - source) * sizeof(double)
        if up and k + 1 == self.room:
            with gil:
                raise density_error(
                    f"the count has reached its limit of {k:,}: the posterior may be "
                    "improper, or the prior's tail too heavy. The state is {point}",
                    self.layout.point(self.get()[1]),
                )
        memmove(self.new_z + at + up * self.d, self.new_z + source, rest)
        memmove(self.new_x + at + up * self.d, self.new_x + source, rest)
        return 0

    cdef int evaluate(self, Py_ssize_t k) except -1 nogil:
        """Set `new_value` for a candidate of k rows."""
        self.likelihood.evaluate(self.new_x, self.row(k), &self.new_value)
        if length_of(<PyObject *>self.likelihood.undefined):
            with gil:
                self.likelihood.undefined.clear()
                origin = to_array(self.z, self.row(self.k))
                self.undefined.append((origin, self.value, to_array(self.new_z, self.row(k))))
        return 0

    cdef int evaluate_change(self, Py_ssize_t at, Py_ssize_t n) except -1 nogil:
        """The same when only n scores have moved: a discrete value often stays as it is."""
        if memcmp(self.new_x + at, self.x + at, n * sizeof(double)):
            return self.evaluate(self.k)
        self.new_value = self.value
        return 0

    cdef bint metropolis(self, double log_ratio) noexcept nogil:
        """Accept the evaluated candidate or not. `log_ratio` has all but the likelihood."""
        if (self.new_value - self.value) + log_ratio >= -exponential(self.rng):
            self.accept()
            return True
        return False

    cdef int cross(self, Py_ssize_t k, double log_ratio) except -1 nogil:
        """The R-step between the position and the candidate of k rows. Returns 1 if it moved.

        `log_ratio` is that of the larger one's weight to the smaller one's, apart from the
        likelihood and the count's prior.
        """
        cdef double[2] weights
        cdef bint up = k > self.k
        cdef Py_ssize_t member
        if not fabs(log_ratio) < INFINITY:
            return 0
        self.evaluate(k)
        weights[not up] = 0
        weights[up] = (self.new_value - self.value) + (log_ratio if up else -log_ratio)
        weights[up] += self.count_prior[k] - self.count_prior[self.k]
        if self.max_s:
            member = max_s_step(weights, 1, 2, not up, self.rng)
        else:
            member = pick(weights, 2, exponentiate(weights, 2), self.rng)
        if member != up:
            return 0
        self.accept()
        self.k = k
        return 1


cdef void rank_rows(
    const double *rows, Py_ssize_t k, Py_ssize_t d, Py_ssize_t key, int64_t *ranks
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(k):
        j = i
        while j and key >= 0 and rows[ranks[j - 1] * d + key] > rows[i * d + key]:
            ranks[j] = ranks[j - 1]
            j -= 1
        ranks[j] = i


cdef class Move(Curve):
    def __init__(self, Position here):
        self.here = here

    cdef double step(self) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef class Jump(Move):
    """A move that changes the count.

    It keeps its direction, up or down, until it is refused (Gagnon and Doucet 2021), so the count
    travels instead of diffusing. `upward` is a view of one entry of the chain's state.
    """

    def __init__(self, Position here, upward):
        self.here, self.directions, self.upward = here, upward, integers(upward)

    cdef double turn(self, bint moved) noexcept nogil:
        """Reverse unless the jump was made, and return its gain."""
        if not moved:
            self.upward[0] = not self.upward[0]
        return moved
