from libc.stdint cimport int64_t

from ggs._core cimport Curve, Target, bitgen_t
from ggs.components._proposals cimport Mixture
from ggs.model._maps cimport Prior, Priors

# SPLIT + 1 + c is the split that shares out parameter c.
cpdef enum Move:
    AXIS, LOCAL, REDRAW, JOINT, JOINT_SHARED, JOINT_PAIR, BIRTH, GROUP, SPLIT


cdef class Within(Curve):
    cdef Target likelihood
    cdef Priors priors
    cdef Mixture component_mixture, shared_mixture
    cdef bitgen_t *rng
    cdef Py_ssize_t d, m, k, key
    cdef bint exploring
    # The state and the candidate, as scores and as values: m shared, then k rows of d.
    cdef object buffers
    cdef double *z
    cdef double *x
    cdef double *new_z
    cdef double *new_x
    cdef double value, new_value  # their log likelihoods
    cdef const double[::1] scales, past
    cdef const int64_t[::1] past_starts, past_by_count
    cdef double[:, ::1] strides
    # The line being sliced: its kind, the n entries from `at` that it moves, and its level.
    cdef Move line
    cdef Py_ssize_t at, n, cluster, ranked
    cdef double *direction
    cdef int64_t[::1] ranks
    cdef double log_prior, depth

    cdef Prior *prior_of(self, Py_ssize_t entry) noexcept nogil
    cdef void copy(self) noexcept nogil
    cdef void accept(self) noexcept nogil
    cdef void set_values(self, Py_ssize_t at, Py_ssize_t n) noexcept nogil
    cdef int score(self) except -1 nogil
    cdef double place(self, double t) noexcept nogil
    cdef double rise(self, double t) except? -1 nogil
    cdef int climb(self, double *end) except -1 nogil
    cdef int slice_line(self, double width, double *t) except -1 nogil
    cdef void choose_block(self) noexcept nogil
    cdef int along_axis(self, Py_ssize_t entry, bint wide) except -1 nogil
    cdef int reflect(self, Py_ssize_t entry) except -1 nogil
    cdef int along_cluster(self, double *gain) except -1 nogil
    cdef int redraw(self, double *gain) except -1 nogil
    cdef int along_past(self, Move move, double *gain) except -1 nogil
