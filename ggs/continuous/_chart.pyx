"""From the coordinates that a chain moves in to those that the density sees.

These are the inverses of the maps that bends.py and warps.py learn.
"""
cimport cython
from libc.math cimport exp, fabs, fmax, fmin, log, log1p

import numpy as np

cpdef enum Warp:
    PLAIN, LOG_ABOVE, ROOT_ABOVE, LOG_BELOW, ROOT_BELOW, LOGIT


@cython.final
cdef class Chart:
    def __init__(self, lower, upper, warps=None, dict bend=None):
        self.lower, self.upper, self.d = lower, upper, len(lower)
        self.warped, self.bent = warps is not None and warps.any(), bend is not None
        if self.warped:
            self.warps = warps
        if self.bent:
            self.centre, self.root, self.limits = bend["centre"], bend["root"], bend["limits"]
            self.slopes, self.log_scales = bend["slopes"], bend["log_scales"]
            self.y, self.drivers = np.ones(self.d + 1), np.ones(self.slopes.shape[1])

    cdef double unbend(self, const double *u, double *x) noexcept nogil:
        cdef Py_ssize_t i, j, k, count = self.drivers.shape[0]
        cdef double mean, part, log_scale, total = 0
        for i in range(self.d):
            x[i] = self.centre[i]
        for i in range(self.d):
            mean = log_scale = 0
            for k in range(min(count, i + 1)):
                part = 0
                for j in range(i + 1):
                    part += self.slopes[i, k, j] * self.y[j]
                mean += self.drivers[k] * part
                log_scale += self.drivers[k] * self.log_scales[i, k]
            self.y[i + 1] = part = mean + exp(log_scale) * u[i]
            total += log_scale
            if i + 1 < count:
                self.drivers[i + 1] = fmin(fmax(part, self.limits[0, i]), self.limits[1, i])
            for j in range(self.d):
                x[j] += part * self.root[i, j]
        return total

    cdef bint place(self, const double *u, double *x, double *log_jacobian) noexcept nogil:
        cdef Py_ssize_t i
        cdef double v, tail, total = 0
        cdef bint inside = True
        cdef int warp
        if self.bent:
            total = self.unbend(u, x)
            u = x
        for i in range(self.d):
            x[i] = v = u[i]
            warp = self.warps[i] if self.warped else PLAIN
            if warp == LOG_ABOVE or warp == LOG_BELOW:
                x[i] = self.lower[i] + exp(v) if warp == LOG_ABOVE else self.upper[i] - exp(v)
                total += v
            elif warp == ROOT_ABOVE or warp == ROOT_BELOW:
                tail = v * v * v
                x[i] = self.lower[i] + tail if warp == ROOT_ABOVE else self.upper[i] - tail
                total += log(v * v)
            elif warp == LOGIT:
                tail = exp(-fabs(v))
                total -= fabs(v) + 2 * log1p(tail)
                tail = (self.upper[i] - self.lower[i]) * (tail / (1 + tail))
                x[i] = self.lower[i] + tail if v < 0 else self.upper[i] - tail
            inside &= self.lower[i] < x[i] < self.upper[i] and fabs(x[i]) < 1e150
        log_jacobian[0] = total
        return inside
