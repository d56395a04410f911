"""What the moves propose from: the learned mixtures, and a peak's split."""
cimport cython

from ggs._core cimport bitgen_t
from ggs.model._maps cimport Prior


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


# The columns that a split reads as a peak's; -1 if it does not. Its area is size * width**power.
cdef struct Peak:
    Py_ssize_t size, place, width, power


# A guess at those columns, whatever the state. Sometimes, or if they cannot be so, none.
cdef Peak draw_roles(
    const Prior *priors, Py_ssize_t d, Py_ssize_t size, bitgen_t *rng) noexcept nogil

# Two peaks with the area, mean and variance of one (Richardson and Green 1997). `share` is b's.
cdef void split_peak(
    Peak peak, const double *whole, double share, double *a, double *b, bitgen_t *rng
) noexcept nogil

# The inverse. Returns the log of the split's Jacobian over the density of its random numbers.
cdef double merge_peaks(
    Peak peak, const double *a, const double *b, double *whole, double *share) noexcept nogil
