"""A chain's position with a candidate beside it, and the interface of every move."""
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ggs._core cimport Curve, Target, bitgen_t
from ggs.model._maps cimport Prior, Priors, value_at

# The data of a contiguous array, which the caller keeps alive.
cdef double *doubles(object array) except? NULL
cdef int64_t *integers(object array) except? NULL


cdef class Position:
    cdef Target likelihood
    cdef Priors priors
    cdef object layout, arrays
    cdef bitgen_t *rng
    cdef readonly Py_ssize_t d, m, k
    cdef readonly Py_ssize_t room  # one more than the greatest count
    cdef const double *count_prior  # logs, from 0 to `room`
    cdef const double *scales  # each parameter's usual step, in scores
    cdef bint max_s
    # The position and the candidate, as normal scores and as values: m shared, then k rows of d.
    cdef double *z
    cdef double *x
    cdef double *new_z
    cdef double *new_x
    cdef readonly double value  # the log likelihood
    cdef double new_value
    # For each candidate whose likelihood was undefined: the position's scores and log likelihood
    # at the time, and the candidate's scores.
    cdef readonly list undefined

    cdef inline Py_ssize_t row(self, Py_ssize_t index) noexcept nogil:
        return self.m + index * self.d

    cdef inline Prior *prior_of(self, Py_ssize_t entry) noexcept nogil:
        return &self.priors.each[entry if entry < self.m else self.m + (entry - self.m) % self.d]

    cdef inline bint allows(self, Py_ssize_t k) noexcept nogil:
        return 0 <= k <= self.room and self.count_prior[k] > -1e308

    cdef inline void copy(self) noexcept nogil:
        """Make the candidate equal to the position."""
        memcpy(self.new_z, self.z, self.row(self.k) * sizeof(double))
        memcpy(self.new_x, self.x, self.row(self.k) * sizeof(double))

    cdef inline void accept(self) noexcept nogil:
        self.z, self.new_z = self.new_z, self.z
        self.x, self.new_x = self.new_x, self.x
        self.value = self.new_value

    cdef inline void set_values(self, Py_ssize_t at, Py_ssize_t n) noexcept nogil:
        """Bring n of the candidate's values, all in one block, into line with their scores."""
        cdef Prior *first = self.prior_of(at)
        cdef Py_ssize_t i
        for i in range(n):
            self.new_x[at + i] = value_at(first + i, self.new_z[at + i])

    cdef void set_all_values(self, Py_ssize_t k) noexcept nogil
    cdef Py_ssize_t choose_block(self) noexcept nogil
    cdef int resize(self, Py_ssize_t k, Py_ssize_t index, bint up) except -1 nogil
    cdef int evaluate(self, Py_ssize_t k) except -1 nogil
    cdef int evaluate_change(self, Py_ssize_t at, Py_ssize_t n) except -1 nogil
    cdef bint metropolis(self, double log_ratio) noexcept nogil
    cdef int cross(self, Py_ssize_t k, double log_ratio) except -1 nogil


# The rows in order of column `key`, or as they are if that is -1. `rows` has k of d.
cdef void rank_rows(
    const double *rows, Py_ssize_t k, Py_ssize_t d, Py_ssize_t key, int64_t *ranks) noexcept nogil


cdef class Move(Curve):
    """One kind of move. It is a `Curve` so that it may slice along itself."""
    cdef Position here
    # Make one move. Returns its gain, by which warm-up weighs it: about 1 for a renewed parameter.
    cdef double step(self) except -1 nogil


cdef class Jump(Move):
    cdef object directions
    cdef int64_t *upward
    cdef double turn(self, bint moved) noexcept nogil
