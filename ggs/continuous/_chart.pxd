cimport cython


@cython.final
cdef class Chart:
    cdef Py_ssize_t d
    cdef bint warped, bent
    cdef const double[::1] lower, upper, centre
    cdef const signed char[::1] warps
    cdef const double[:, ::1] root, limits, log_scales
    cdef const double[:, :, ::1] slopes
    cdef double[::1] y, drivers

    # Writes the x of a u, and log |dx/du|. False if x is not strictly inside the bounds.
    cdef bint place(self, const double *u, double *x, double *log_jacobian) noexcept nogil
    cdef double unbend(self, const double *u, double *x) noexcept nogil
