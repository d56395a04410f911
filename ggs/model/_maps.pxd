"""The priors' tables, for compiled loops."""
cimport cython


cdef struct Prior:
    const double *z
    const double *x
    const Py_ssize_t *guide
    Py_ssize_t knots
    bint discrete
    double lattice


@cython.final
cdef class Priors:
    cdef list arrays
    cdef Prior *each


# The value whose normal score is z.
cdef double value_at(const Prior *prior, double z) noexcept nogil

# The log density of a continuous prior at x, which is -inf off its table. Writes x's score to z.
cdef double log_prior_at(const Prior *prior, double x, double *z) noexcept nogil
