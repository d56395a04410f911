cimport cython

from ggs.model._maps cimport Priors


# What a value is before its shift and scale. From NORMAL on, u is standard normal under the prior.
cpdef enum Kind:
    FIXED  # 0, with no coordinate
    REMAINDER  # what is left of a stick, with no coordinate
    FLAT  # u, which is uniform between the bounds
    PLAIN  # u, which has the table's density
    NORMAL  # a row of a Cholesky factor times the parameter's coordinates so far
    SCORE  # the table's value at u
    ORDERED  # the next of several sorted draws from the table
    STICK  # a share of what is left of a stick; the table has its log odds


cdef struct Rule:
    double kind, table, shift, scale, low, high
    double before, after  # how many values of the same joint prior


@cython.final
cdef class Transform:
    cdef tuple arguments
    cdef const double[:, ::1] rules
    cdef const double[::1] factors
    cdef Priors priors
    cdef bint padded
    cdef readonly Py_ssize_t size  # of x

    # Writes the values to x and returns the log prior density of u.
    cdef double apply(self, const double *u, double *x) noexcept nogil
