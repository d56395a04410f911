cimport cython
from libc.math cimport INFINITY, M_PI, exp, log, sqrt

from ggs._core cimport below, bitgen_t, normal, uniform
from ggs.model._maps cimport Prior

import numpy as np

cdef double UNEVEN = 0.25  # the spread of the log of the ratio of the widths in a split


@cython.final
cdef class Mixture:
    """Normal clusters in the space of scores, as `mixture.fit` returns them."""

    def __init__(self, dict fitted):
        self.weights, self.log_heights = fitted["weights"], fitted["log_heights"]
        self.means, self.axes, self.whiteners = fitted["means"], fitted["axes"], fitted["whiteners"]
        self.size, self.d = fitted["means"].shape
        self.terms = np.empty(self.size)

    cdef double log_ratio(self, const double *z) noexcept nogil:
        cdef Py_ssize_t c, i, j, d = self.d
        cdef double top = -INFINITY, square, white, total = 0
        cdef double *terms = &self.terms[0]
        cdef const double *mean = &self.means[0, 0]
        cdef const double *row = &self.whiteners[0, 0, 0]
        for c in range(self.size):
            square = 0
            for i in range(d):
                white = 0
                for j in range(i + 1):
                    white += row[j] * (z[j] - mean[j])
                square += white * white
                row += d
            mean += d
            terms[c] = square = self.log_heights[c] - 0.5 * square
            top = square if square > top else top
        for c in range(self.size):
            square = terms[c] - top
            terms[c] = exp(square if square > -700 else -700)
            total += terms[c]
        self.total = total
        for i in range(self.d):
            top += 0.5 * z[i] * z[i]
        return top + log(total)

    cdef void draw(self, Py_ssize_t cluster, double *z, bitgen_t *rng) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double step
        for i in range(self.d):
            z[i] = self.means[cluster, i]
        for j in range(self.d):
            step = normal(rng)
            for i in range(self.d):
                z[i] += step * self.axes[cluster, j, i]


cdef Peak draw_roles(
    const Prior *priors, Py_ssize_t d, Py_ssize_t size, bitgen_t *rng
) noexcept nogil:
    cdef Peak none = Peak(-1, -1, -1, 0)
    if size < 0 or d < 3 or below(rng, 3) == 0:
        return none
    cdef Py_ssize_t i = below(rng, d - 1), j = (i + 1 + below(rng, d - 2)) % (d - 1)
    cdef Py_ssize_t place = i + (i >= size), width = j + (j >= size)
    if priors[place].discrete or priors[width].discrete:
        return none
    if not (priors[size].x[0] > 0 and priors[width].x[0] > 0):
        return none
    return Peak(size, place, width, below(rng, 2))


cdef void split_peak(
    Peak peak, const double *whole, double share, double *a, double *b, bitgen_t *rng
) noexcept nogil:
    cdef double width = whole[peak.width], apart = 2 * uniform(rng) - 1
    cdef double ratio = exp(UNEVEN * normal(rng)), gap = apart * width / sqrt(share * (1 - share))
    a[peak.place] = whole[peak.place] - share * gap
    b[peak.place] = a[peak.place] + gap
    a[peak.width] = width * sqrt((1 - apart * apart) / (1 - share + share * ratio * ratio))
    b[peak.width] = a[peak.width] * ratio
    a[peak.size] = (1 - share) * whole[peak.size] * (width / a[peak.width] if peak.power else 1)
    b[peak.size] = share * whole[peak.size] * (width / b[peak.width] if peak.power else 1)


cdef double merge_peaks(
    Peak peak, const double *a, const double *b, double *whole, double *share
) noexcept nogil:
    cdef double one = a[peak.width], other = b[peak.width], gap = b[peak.place] - a[peak.place]
    cdef double second = b[peak.size] * (other if peak.power else 1)
    cdef double area = a[peak.size] * (one if peak.power else 1) + second, s = second / area
    cdef double within = (1 - s) * one * one + s * other * other
    cdef double width = sqrt(within + s * (1 - s) * gap * gap)
    cdef double uneven = log(other / one) / UNEVEN
    whole[peak.size] = area / (width if peak.power else 1)
    whole[peak.place], whole[peak.width], share[0] = a[peak.place] + s * gap, width, s
    cdef double jacobian = area * (width if peak.power else one * other) / sqrt(s * (1 - s))
    jacobian *= width * width / within
    return log(jacobian * 2 * UNEVEN * sqrt(2 * M_PI)) + 0.5 * uneven * uneven
