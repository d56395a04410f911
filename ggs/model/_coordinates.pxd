cimport cython

from ggs.model._maps cimport Priors


# What a value is before its shift and scale. From NORMAL on, it comes from a normal score z,
# which is u unless the rule has a tilt.
cpdef enum Kind:
    FIXED  # 0, with no coordinate
    REMAINDER  # what is left of a stick, with no coordinate
    FLAT  # u, which is uniform between the bounds
    LOG  # exp(u), where u is uniform
    PLAIN  # u, which has the table's density
    NORMAL  # a row of a Cholesky factor times the parameter's coordinates so far
    SCORE  # the table's value at z
    GAP  # the same, where u is the step from the last value's z
    INSERTED  # the same, sorted among the values before it
    STICK  # a share of what is left of a stick; the table has its log odds


cdef struct Rule:
    double kind, table, shift, scale, low, high
    double before  # how many values of the same joint prior
    double tilt  # if not 0, u is exp(tilt * z)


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
