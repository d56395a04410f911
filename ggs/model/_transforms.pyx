import numpy as np


def constrained(
    const signed char[::1] kinds, const double[:, :] u, const double[::1] lower,
    const double[::1] upper,
):
    """Rows of u as x."""
    points = np.empty((u.shape[0], u.shape[1]))
    cdef double[:, ::1] x = points
    cdef Py_ssize_t n, i
    for n in range(u.shape[0]):
        for i in range(u.shape[1]):
            x[n, i] = constrain(kinds[i], u[n, i], lower[i], upper[i])
    return points


def unconstrained(
    const signed char[::1] kinds, const double[:, :] x, const double[::1] lower,
    const double[::1] upper,
):
    """Rows of x as u, and log |du/dx| at each."""
    points, log_jacobians = np.empty((x.shape[0], x.shape[1])), np.zeros(x.shape[0])
    cdef double[:, ::1] u = points
    cdef double[::1] totals = log_jacobians
    cdef Py_ssize_t n, i
    for n in range(x.shape[0]):
        for i in range(x.shape[1]):
            u[n, i] = unconstrain(kinds[i], x[n, i], lower[i], upper[i], &totals[n])
    return points, log_jacobians
