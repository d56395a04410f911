"""Splits of one component into two near it, and the merges that undo them."""
cimport cython
from libc.math cimport INFINITY, M_PI, exp, expm1, fabs, log, log1p, sqrt

from ggs._core cimport below, bitgen_t, normal, pick, uniform
from ggs.components._position cimport Jump, Position, doubles
from ggs.model._maps cimport Prior, log_prior_at, value_at

import numpy as np

cdef double REACH = 4  # the widest split, in scores
cdef double UNEVEN = 0.25  # the spread of the log of the ratio of the widths in a peak's split
cdef double LOG_ROOT_TAU = 0.5 * log(2 * M_PI)

# The columns that a split reads as a peak's; -1 if it does not. Its area is size * width**power.
cdef struct Peak:
    Py_ssize_t size, place, width, power


@cython.final
cdef class SplitMerge(Jump):
    """A split or a merge that shares out parameter `summed`."""
    cdef Py_ssize_t d, summed
    cdef Prior *priors  # of a component
    cdef const double *scales
    cdef object arrays
    cdef double *closeness
    cdef Py_ssize_t first, second  # the pair's rows
    cdef Peak peak
    # A pair of components as one and its split: for the summed parameter, the total and the
    # second's value; for the others, the weighted mean score and the gap. `share` is the weight.
    cdef double *whole
    cdef double *parts
    cdef double share

    def __init__(self, Position here, upward, Py_ssize_t summed):
        super().__init__(here, upward)
        self.d, self.summed = here.d, summed
        self.priors, self.scales = here.priors.each + here.m, here.scales + here.m
        self.arrays = closeness, whole, parts = [np.empty(n) for n in (here.room, here.d, here.d)]
        self.closeness, self.whole, self.parts = doubles(closeness), doubles(whole), doubles(parts)

    cdef double step(self) except -1 nogil:
        cdef bint up = self.upward[0]
        cdef Py_ssize_t k = self.here.k
        if not self.here.allows(k + 1 if up else k - 1) or k + up < 2:
            return self.turn(False)
        self.peak = draw_roles(self.priors, self.d, self.summed, self.here.rng)
        return self.turn(self.split() if up else self.merge())

    cdef inline bint in_values(self, Py_ssize_t c) noexcept nogil:
        """Whether a split treats parameter c by its value rather than by its score."""
        return c == self.summed or c == self.peak.place or c == self.peak.width

    cdef double nearness(self, const double *z, Py_ssize_t k) noexcept nogil:
        """Fill `closeness` with each row's weight as the first's partner; return their sum."""
        cdef Py_ssize_t j, c
        cdef double total = 0, weight, gap
        for j in range(k):
            weight = j != self.first
            for c in range(self.d):
                if c != self.summed:
                    gap = fabs(z[self.here.row(j) + c] - z[self.here.row(self.first) + c])
                    weight *= self.scales[c] / (self.scales[c] + gap)
            self.closeness[j] = weight
            total += weight
        return total

    cdef double describe(self, const double *z, const double *x, Py_ssize_t k) noexcept nogil:
        """Express a pair as the `whole` that it would merge into and the `parts` of the split.

        Returns the log of the pair's prior density, and of its chance to be chosen, over the
        density of proposing those parts.
        """
        cdef Py_ssize_t c = self.summed
        cdef Py_ssize_t a = self.here.row(self.first), b = self.here.row(self.second)
        cdef Prior *priors = self.priors
        cdef double total = self.nearness(z, k), gap, scale, unused
        total = log((k - 1) * self.closeness[self.second] / total)
        if self.peak.place >= 0:
            total += merge_peaks(self.peak, x + a, x + b, self.whole, &self.share)
        else:
            self.whole[c], self.parts[c] = x[a + c] + x[b + c], x[b + c]
            self.share = fabs(x[b + c]) / (fabs(x[a + c]) + fabs(x[b + c]))
            if priors[c].x[0] > 0:
                total += log(self.whole[c])
            else:
                total -= log_prior_at(priors + c, x[b + c], &unused)
        for c in range(self.d):
            if self.in_values(c):
                total += log_prior_at(priors + c, x[a + c], &unused)
                total += log_prior_at(priors + c, x[b + c], &unused)
            else:
                self.parts[c] = gap = z[b + c] - z[a + c]
                self.whole[c] = z[a + c] + self.share * gap
                scale = self.scales[c]
                total += log((fabs(gap) < REACH) * 2 * log1p(REACH / scale) * (scale + fabs(gap)))
                total -= 0.5 * (z[a + c] * z[a + c] + z[b + c] * z[b + c]) + 2 * LOG_ROOT_TAU
        return total

    cdef void draw_part(self, Py_ssize_t c) noexcept nogil:
        cdef Prior *prior = &self.priors[c]
        cdef double scale = self.scales[c]
        if c != self.summed:  # a gap, log-uniform from about a usual step to REACH
            self.parts[c] = scale * expm1(log1p(REACH / scale) * uniform(self.here.rng))
            self.parts[c] *= 2 * below(self.here.rng, 2) - 1
        elif prior.x[0] > 0:  # a positive amount is cut at random
            self.parts[c] = uniform(self.here.rng) * self.whole[c]
        else:
            self.parts[c] = value_at(prior, normal(self.here.rng))

    cdef double place_pair(self, Py_ssize_t k) noexcept nogil:
        """The inverse of `describe`, into the candidate; it returns the same."""
        cdef Py_ssize_t c = self.summed
        cdef Py_ssize_t a = self.here.row(self.first), b = self.here.row(self.second)
        cdef double *z = self.here.new_z
        cdef double *x = self.here.new_x
        cdef Prior *priors = self.priors
        if self.peak.place >= 0:
            split_peak(self.peak, self.whole, self.share, x + a, x + b, self.here.rng)
        else:
            x[a + c], x[b + c] = self.whole[c] - self.parts[c], self.parts[c]
            self.share = fabs(x[b + c]) / (fabs(x[a + c]) + fabs(x[b + c]))
        for c in range(self.d):
            if self.in_values(c):
                if log_prior_at(priors + c, x[a + c], z + a + c) == -INFINITY:
                    return -INFINITY
                if log_prior_at(priors + c, x[b + c], z + b + c) == -INFINITY:
                    return -INFINITY
            else:
                z[a + c] = self.whole[c] - self.share * self.parts[c]
                z[b + c] = z[a + c] + self.parts[c]
                x[a + c], x[b + c] = value_at(priors + c, z[a + c]), value_at(priors + c, z[b + c])
        return self.describe(z, x, k)

    cdef double log_prior_of_whole(self) noexcept nogil:
        cdef Py_ssize_t c
        cdef double total = 0, unused
        for c in range(self.d):
            if self.in_values(c):
                total += log_prior_at(&self.priors[c], self.whole[c], &unused)
            else:
                total -= 0.5 * self.whole[c] * self.whole[c] + LOG_ROOT_TAU
        return total

    cdef int split(self) except -1 nogil:
        """Turn one component into two near it.

        Parameter `summed` is shared out between the two, as an amplitude or a weight should be.
        The other scores keep their mean, weighted by those shares. A `peak` narrows as its halves
        move apart.
        """
        cdef Py_ssize_t c, entry, parent = below(self.here.rng, self.here.k)
        self.second = below(self.here.rng, self.here.k + 1)
        self.first = parent + (parent >= self.second)
        self.here.copy()
        self.here.resize(self.here.k, self.second, True)
        self.share = uniform(self.here.rng)
        for c in range(self.d):
            entry = self.here.row(parent) + c
            self.whole[c] = (self.here.x if self.in_values(c) else self.here.z)[entry]
            self.draw_part(c)
        cdef double log_ratio = self.place_pair(self.here.k + 1)
        log_ratio -= self.log_prior_of_whole()
        return self.here.cross(self.here.k + 1, log_ratio)

    cdef int merge(self) except -1 nogil:
        """Turn a component and a partner near it into one."""
        self.first = below(self.here.rng, self.here.k)
        cdef double total = self.nearness(self.here.z, self.here.k)
        self.second = pick(self.closeness, self.here.k, total, self.here.rng)
        cdef double log_ratio = self.describe(self.here.z, self.here.x, self.here.k)
        log_ratio -= self.log_prior_of_whole()
        cdef Py_ssize_t c, at = self.here.row(self.first - (self.first > self.second))
        cdef Prior *priors = self.priors
        self.here.copy()
        self.here.resize(self.here.k, self.second, False)
        for c in range(self.d):
            if self.in_values(c):
                self.here.new_x[at + c] = self.whole[c]
                log_prior_at(priors + c, self.whole[c], self.here.new_z + at + c)
            else:
                self.here.new_z[at + c] = self.whole[c]
                self.here.new_x[at + c] = value_at(priors + c, self.whole[c])
        return self.here.cross(self.here.k - 1, log_ratio)


cdef Peak draw_roles(
    const Prior *priors, Py_ssize_t d, Py_ssize_t size, bitgen_t *rng
) noexcept nogil:
    """A guess at a peak's columns, whatever the state. Sometimes, or if they cannot be, none."""
    cdef Peak none = Peak(-1, -1, -1, 0)
    if d < 3 or below(rng, 3) == 0:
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
    """Two peaks with the area, mean and variance of one (Richardson and Green 1997).

    `share` is b's.
    """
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
    """The inverse. Returns the log of the Jacobian over the density of the split's draws."""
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
