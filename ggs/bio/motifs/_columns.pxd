from libc.math cimport log
from libc.stdint cimport int32_t

from ggs._core cimport bitgen_t, exponentiate, pick


cdef extern from "scan.h" nogil:
    enum: BIT "SCAN_BIT"
    enum: MAX_WIDTH "SCAN_MAX_WIDTH"

cdef enum:
    MAX_SIZE = 32  # letters in an alphabet
    MAX_KINDS = 32  # components of a mixture


cdef class Mixture:
    cdef int kinds, size
    cdef Py_ssize_t reach  # counts from here on are not in the tables
    cdef const double[::1] log_weights
    # A row is a kind and a letter, or, in place of letter `size`, the kind's total.
    cdef const double[::1] alphas
    cdef const int32_t[:, ::1] logs
    cdef const double[:, ::1] rising

    cdef double marginal(self, const int32_t *counts, double *weights) noexcept nogil


cdef inline double log_sum_and_draw(double *logs, int n, bitgen_t *rng, int *drawn) noexcept nogil:
    """The log of the sum of weights given as logs. Given `rng`, one of them is drawn."""
    cdef double top = logs[0]
    cdef int i
    for i in range(n):
        top = max(top, logs[i])
    cdef double total = exponentiate(logs, n)
    if rng:
        drawn[0] = pick(logs, n, total, rng)
    return top + log(total)
