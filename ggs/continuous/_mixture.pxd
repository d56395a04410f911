cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from ggs._core cimport bitgen_t


@cython.final
cdef class CompiledTransform:
    cdef Py_ssize_t d
    cdef bint triangular, exponential
    cdef const double[::1] lower, upper, first, second, shift, centre, scales
    cdef const signed char[::1] kinds
    cdef const int64_t[::1] order
    cdef const double[:, ::1] limits, log_scales
    cdef const double[:, :, ::1] slopes
    cdef double[::1] y, drivers

    # Writes the u of x and returns log |du/dx|, which is -inf if x has no u.
    cdef double forward(self, const double *x, double *u) noexcept nogil
    # Turns u into x, in place. False if x is not strictly inside the bounds.
    cdef bint backward(self, double *u) noexcept nogil
    cdef double shear(self, double *values, bint forward) noexcept nogil
    cdef double rotate(self, Py_ssize_t i, double x, double by) noexcept nogil


@cython.final
cdef class CompiledStudent:
    cdef Py_ssize_t d, fit
    cdef CompiledTransform transform
    cdef const double[::1] centre
    cdef const double[:, ::1] directions, inverse
    cdef double dof, tail_dof, log_factor, core_constant, tail_constant

    # The log density of z, where |z|^2 is `square`.
    cdef double log_radial(self, double square) noexcept nogil
    # Writes the z of u, and returns |z|^2.
    cdef double whiten(self, const double *u, double *z) noexcept nogil
    # Writes the x of z. False if it is not strictly inside the bounds.
    cdef bint place(self, const double *z, double *x) noexcept nogil


@cython.final
cdef class Mixture:
    cdef readonly Py_ssize_t d, size
    cdef list owned
    cdef PyObject **students
    cdef double[::1] weights, shares, u, z
    cdef const double[::1] fit_log_weights
    cdef double total
    cdef Py_ssize_t likeliest

    # The log density. It leaves each component's responsibility in `shares`, whose sum is `total`,
    # and the greatest's index in `likeliest`.
    cdef double log_density(self, const double *x) noexcept nogil
    cdef void fill(self, const double *x) noexcept nogil
    # Writes a draw. False if it is outside the bounds, where the density needs no call.
    cdef bint draw(self, bitgen_t *rng, double *x) noexcept nogil
