from ggs.components._position cimport Move


cdef class Slice(Move):
    cdef Py_ssize_t at, n  # the entries that the line moves
    cdef double log_prior, depth  # `place` at t = 0, and how far the slice's level is below it
    cdef object arrays
    cdef double *direction

    # Make the point at t the candidate, and return the log of all but its likelihood.
    cdef double place(self, double t) noexcept nogil
    cdef double rise(self, double t) except? -1 nogil
    cdef int step_out(self, double *end) except -1 nogil
    cdef int slice(self, double width, double *t) except -1 nogil


cdef class AxisSlice(Slice):
    cdef double *steps
    cdef int along(self, Py_ssize_t entry, bint wide) except -1 nogil
    cdef int reflect(self, Py_ssize_t entry) except -1 nogil
