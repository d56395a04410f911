"""Monotone maps between a coordinate x and a free one u, with exact Jacobians.

Each takes the bounds of x, but for ASINH, which takes a centre and a scale in their place. It
draws in heavy tails and, with its centre to one side, a skew (Johnson 1949).
"""
from libc.math cimport asinh, cbrt, exp, fabs, hypot, log, sinh


cpdef enum BoundTransform:
    PLAIN, LOG_ABOVE, ROOT_ABOVE, LOG_BELOW, ROOT_BELOW, LOGIT, ASINH


cdef inline double constrain(int kind, double u, double lower, double upper) noexcept nogil:
    """The x of u. It may round onto a bound, and under PLAIN or a root it may lie beyond."""
    cdef double gap
    if kind == PLAIN:
        return u
    if kind == ASINH:
        return lower + upper * sinh(u)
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
    if kind == ASINH:
        log_jacobian[0] -= log(hypot(x - lower, upper))
        return asinh((x - lower) / upper)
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
