"""A prior's table, read in both directions by compiled loops. `tables.py` builds it."""
cimport cython


# The shape of the map between two knots: a monotone rational quadratic (Gregory and Delbourgo
# 1982), which has an inverse in closed form.
cdef struct Cell:
    double left, right  # dx/dz at each end, over the secant's
    double log_slope  # of the secant, dz/dx


cdef struct Prior:
    const double *z
    const double *x
    const Cell *cells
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
