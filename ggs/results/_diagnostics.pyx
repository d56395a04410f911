"""The loops of R-hat and the effective sample size (Vehtari et al. 2021)."""

from libc.math cimport INFINITY, NAN, fabs, log10, sqrt

import numpy as np

cdef enum:
    # Beyond so many lags, an FFT gives them all for less than the sums would cost.
    DIRECT_LAGS = 64


cdef void _score(
    const double[::1] ordered, const Py_ssize_t[::1] order, const double[::1] table, double[::1] out
) noexcept nogil:
    """Give each value the score of its rank; ties share that of their middle."""
    cdef Py_ssize_t first = 0, last, i, n = ordered.shape[0]
    cdef double score
    while first < n:
        last = first
        while last + 1 < n and ordered[last + 1] == ordered[first]:
            last += 1
        score = (table[(first + last) // 2] + table[(first + last + 1) // 2]) / 2
        for i in range(first, last + 1):
            out[order[i]] = score
        first = last + 1


def normal_scores(
    const double[::1] ordered, const Py_ssize_t[::1] order, const double[::1] table
):
    """Scores of the values' ranks, and of the ranks of their distances from the median."""
    cdef Py_ssize_t n = ordered.shape[0], below = (n - 1) // 2, above = below + 1, i
    cdef double median = (ordered[below] + ordered[n // 2]) / 2
    scores = np.empty((2, n))
    cdef double[::1] distances = np.empty(n)
    cdef Py_ssize_t[::1] places = np.empty(n, np.intp)
    # Merging outward from the median sorts the distances.
    for i in range(n):
        if above == n or (below >= 0 and median - ordered[below] <= ordered[above] - median):
            distances[i], places[i] = fabs(ordered[below] - median), order[below]
            below -= 1
        else:
            distances[i], places[i] = fabs(ordered[above] - median), order[above]
            above += 1
    _score(ordered, order, table, scores[0])
    _score(distances, places, table, scores[1])
    return scores


cdef double _lagged(const double[:, ::1] x, Py_ssize_t lag) noexcept nogil:
    """The sum over the rows of the products of values ``lag`` apart."""
    cdef Py_ssize_t row, i, k, n = x.shape[1] - lag
    cdef double sums[8]  # apart, so that the additions need not wait for each other
    cdef const double *a
    for k in range(8):
        sums[k] = 0
    for row in range(x.shape[0]):
        a = &x[row, 0]
        for i in range(n // 8):
            for k in range(8):
                sums[k] += a[8 * i + k] * a[8 * i + k + lag]
        for i in range(n - n % 8, n):
            sums[0] += a[i] * a[i + lag]
    for k in range(1, 8):
        sums[0] += sums[k]
    return sums[0]


cdef class SplitChains:
    """The two halves of each chain of a (chain, draw) array, each about its own mean."""

    cdef double[:, ::1] centred
    cdef double[::1] sums  # of lagged products, once an FFT has been needed
    cdef double within, pooled  # the variance within halves, and the estimate of the target's

    def __init__(self, const double[:, ::1] values):
        cdef Py_ssize_t n = values.shape[1] // 2, halves = 2 * values.shape[0], half, i
        cdef double mean, step, grand = 0, between = 0
        cdef const double *a
        if n < 2:
            raise ValueError("a chain needs four draws to be split")
        self.centred, self.sums = np.empty((halves, n)), None
        for half in range(halves):
            a = &values[half // 2, half % 2 * (values.shape[1] - n)]
            mean = 0  # about the first value, so that a constant's is exact
            for i in range(n):
                mean += a[i] - a[0]
            mean = a[0] + mean / n
            for i in range(n):
                self.centred[half, i] = a[i] - mean
            step = mean - grand
            grand += step / (half + 1)
            between += step * (mean - grand)
        self.within = _lagged(self.centred, 0) / halves / (n - 1)
        self.pooled = self.within * (n - 1) / n + between / (halves - 1)

    def rhat(self):
        """Split R-hat: NaN for a constant."""
        if self.within == 0:
            return INFINITY if self.pooled else NAN
        return sqrt(self.pooled / self.within)

    cdef double _correlation(self, Py_ssize_t lag) except? -2:
        cdef Py_ssize_t n = self.centred.shape[1]
        if lag >= DIRECT_LAGS and self.sums is None:
            unit = 1 << max(int(2 * n).bit_length() - 4, 0)  # lengths with small factors are fast
            size = (2 * n // unit + 1) * unit
            spectrum = np.fft.rfft(self.centred, size)
            self.sums = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=0), size)
        cdef double total = _lagged(self.centred, lag) if self.sums is None else self.sums[lag]
        return 1 - (self.within - total / self.centred.shape[0] / n) / self.pooled

    def ess(self):
        """The effective sample size, by Geyer's initial monotone sequence."""
        cdef Py_ssize_t n = self.centred.shape[1], lag = 2
        cdef double size = n * self.centred.shape[0], total = 0, least = INFINITY
        if self.pooled == 0:
            return size
        cdef double even = 1, pair = 1 + self._correlation(1)
        while lag < n - 2 and pair > 0:
            least = min(least, pair)
            total += least
            even = self._correlation(lag)
            pair = even + self._correlation(lag + 1)
            lag += 2
        # The last even lag counts once, which lowers the variance for antithetic chains.
        if even > 0 or pair >= 0:
            total += even / 2
        return size / max(2 * total - 1, 1 / log10(size))
