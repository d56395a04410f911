"""What the moves look up: the priors' tables, and the learned mixtures."""
cimport cython

from ggs._core cimport bitgen_t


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


@cython.final
cdef class Mixture:
    cdef Py_ssize_t size, d
    cdef const double[::1] weights, log_heights
    cdef const double[:, ::1] means
    cdef const double[:, :, ::1] axes, whiteners
    cdef double[::1] terms
    cdef double total  # of the terms

    # log(mixture / prior) at z. Leaves the clusters' shares of z, times `total`, in `terms`.
    cdef double log_ratio(self, const double *z) noexcept nogil
    cdef void draw(self, Py_ssize_t cluster, double *z, bitgen_t *rng) noexcept nogil
