"""Normal mixtures over scores, to propose from."""
cimport cython

from ggs._core cimport bitgen_t


@cython.final
cdef class Mixture:
    cdef object arrays
    cdef Py_ssize_t size, d
    cdef const double *weights
    cdef const double *log_heights
    cdef const double *means
    cdef const double *axes
    cdef const double *whiteners
    cdef double *terms
    cdef double total  # of the terms

    # log(mixture / prior) at z. Leaves the clusters' shares of z, times `total`, in `terms`.
    cdef double log_ratio(self, const double *z) noexcept nogil
    # A cluster by its weight, or by its share of the z last given to `log_ratio`.
    cdef Py_ssize_t any_cluster(self, bitgen_t *rng) noexcept nogil
    cdef Py_ssize_t own_cluster(self, bitgen_t *rng) noexcept nogil
    cdef void draw(self, Py_ssize_t cluster, double *z, bitgen_t *rng) noexcept nogil
