from libc.stdint cimport int32_t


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
