"""Monotone maps between a bounded coordinate x and a free one u, with exact Jacobians."""
from libc.math cimport cbrt, exp, fabs, log


cpdef enum BoundTransform:
    PLAIN, LOG_ABOVE, ROOT_ABOVE, LOG_BELOW, ROOT_BELOW, LOGIT


cdef inline double constrain(int kind, double u, double lower, double upper) noexcept nogil:
    """The x of u. It may round onto a bound, and under PLAIN or a root it may lie beyond."""
    cdef double gap
    if kind == PLAIN:
        return u
    if kind == LOGIT:
        gap = exp(-fabs(u))
        gap = (upper - lower) * (gap / (1 + gap))
        return lower + gap if u < 0 else upper - gap
    gap = exp(u) if kind == LOG_ABOVE or kind == LOG_BELOW else u * u * u
    return lower + gap if kind == LOG_ABOVE or kind == ROOT_ABOVE else upper - gap


cdef inline double unconstrain(
    int kind, double x, double lower, double upper, double *log_jacobian
) noexcept nogil:
    """The u of x. Adds log |du/dx| to `log_jacobian`."""
    cdef double above, below, gap
    if kind == PLAIN:
        return x
    if kind == LOGIT:
        above, below = log(x - lower), log(upper - x)
        log_jacobian[0] += log(upper - lower) - above - below
        return above - below
    gap = x - lower if kind == LOG_ABOVE or kind == ROOT_ABOVE else upper - x
    if kind == LOG_ABOVE or kind == LOG_BELOW:
        gap = log(gap)
        log_jacobian[0] -= gap
        return gap
    gap = cbrt(gap)
    log_jacobian[0] -= log(3 * gap * gap)
    return gap
