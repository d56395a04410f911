"""A rough posterior in linear time, which tells the sampler where to look.

The exact filter keeps a hypothesis for every place where the current segment may have begun. This
one keeps two or three for each power of two of their age, and merges neighbours as they grow old.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, expf, fmax, fmin, logf
from libc.stdint cimport int32_t, uint8_t

import numpy as np

cdef enum:
    LEVELS = 16  # the oldest hypotheses, of about 2 ** 17 letters, are dropped
    SLOTS = 4 * LEVELS
    BLOCK = 1024  # letters whose weights are held at once
    STRETCH = 256  # letters over which the filters' errors are taken as constant

cdef float FLOOR = 1e-18  # keeps products of weights clear of slow subnormal numbers


cdef struct Filter:
    # Rows of SLOTS: weights, lengths, then the counts of each letter, with the prior's added.
    float *table
    Py_ssize_t size, levels
    float odds, alpha
    # What the backward pass needs of the last block.
    float *weights
    float *shares
    float *predictions  # of each letter, given those before it


cdef inline Py_ssize_t slot(Py_ssize_t level, Py_ssize_t arrival) noexcept nogil:
    return 4 * level + (arrival & 3)


cdef inline Py_ssize_t merges(const Filter *f, Py_ssize_t t) noexcept nogil:
    """A level passes its two oldest hypotheses up, as one, at every second arrival."""
    cdef Py_ssize_t level = 0
    while level < f.levels and t >> level & 1:
        level += 1
    return level


cdef void forward(Filter *f, const uint8_t *codes, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef float *weight = f.table
    cdef float *length = f.table + SLOTS
    cdef float *row
    cdef float *kept
    cdef float[4] sums
    cdef float share, total
    cdef Py_ssize_t t, i, j, level, old, young, merged, slots = 4 * f.levels
    for t in range(start, end):
        i = slot(0, t)
        weight[i], length[i] = f.odds if t else 1, f.size * f.alpha
        for j in range(2, 2 + f.size):
            f.table[j * SLOTS + i] = f.alpha
        for level in range(merges(f, t)):
            old, young = slot(level, (t >> level) + 1), slot(level, (t >> level) + 2)
            total = weight[old] + weight[young] + FLOOR
            share = f.shares[(t - start) * LEVELS + level] = weight[old] / total
            weight[old] = weight[young] = 0
            if level + 1 < f.levels:
                merged = slot(level + 1, t >> level + 1)
                weight[merged] = total
                for j in range(1, 2 + f.size):
                    row = f.table + j * SLOTS
                    row[merged] = share * row[old] + (1 - share) * row[young]
        row = f.table + (2 + codes[t]) * SLOTS
        kept = f.weights + (t - start) * SLOTS
        for i in range(slots):
            kept[i] = weight[i] * row[i] / length[i]
            row[i] += 1
            length[i] += 1
        sums[0] = sums[1] = sums[2] = sums[3] = 0
        for level in range(f.levels):
            for j in range(4):
                sums[j] += kept[4 * level + j]
        f.predictions[t] = sums[0] + sums[1] + (sums[2] + sums[3])
        total = 1 / f.predictions[t]
        for i in range(slots):
            weight[i] = kept[i] = kept[i] * total + FLOOR


cdef void backward(
    const Filter *f, float *mass, float *probability, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """`mass` is the probability that the segment at t began in each slot, given all letters."""
    cdef const float *kept
    cdef float ends, share, total
    cdef Py_ssize_t t, i, level, merged, slots = 4 * f.levels
    for t in range(end - 1, start - 1, -1):
        ends, kept = probability[t + 1], f.weights + (t - start) * SLOTS
        for i in range(slots):
            mass[i] += ends * kept[i]
        for level in range(merges(f, t) - 1, -1, -1):
            total = 0
            if level + 1 < f.levels:
                merged = slot(level + 1, t >> level + 1)
                total, mass[merged] = mass[merged], 0
            share = f.shares[(t - start) * LEVELS + level]
            mass[slot(level, (t >> level) + 1)] = share * total
            mass[slot(level, (t >> level) + 2)] = (1 - share) * total
        probability[t], mass[slot(0, t)] = mass[slot(0, t)] + FLOOR, 0
    # Rounding would let the total drift over a chromosome.
    total = probability[start]
    for i in range(slots):
        total += mass[i]
    for i in range(slots):
        mass[i] /= total


@cython.final
cdef class Pass:
    """The filter, run once along a sequence."""
    cdef Filter f
    cdef const uint8_t[::1] codes
    cdef float[:, ::1] tables  # at the start of each block
    cdef float[::1] scratch, predictions

    def __init__(self, const uint8_t[::1] codes, Py_ssize_t size, double rate, double alpha):
        cdef Py_ssize_t n = codes.shape[0], held = min(n + 1, BLOCK), start
        first = np.full((2 + size, SLOTS), alpha, np.float32)
        first[0], first[1] = 0, size * alpha
        self.codes, self.tables = codes, np.tile(first.ravel(), (n // BLOCK + 2, 1))
        self.scratch = np.empty(held * (SLOTS + LEVELS), np.float32)
        self.predictions = np.empty(n + 1, np.float32)
        self.f = Filter(
            NULL, size, min(LEVELS, int(n).bit_length()),
            fmin(fmax(rate / (1 - rate), 1e-12), 1e6), alpha,
            &self.scratch[0], &self.scratch[held * SLOTS], &self.predictions[0],
        )
        for start in range(0, n, BLOCK):
            self.filter(start)

    cdef int filter(self, Py_ssize_t start) except -1:
        PyErr_CheckSignals()
        self.tables[start // BLOCK + 1, :] = self.tables[start // BLOCK, :]
        self.f.table = &self.tables[start // BLOCK + 1, 0]
        forward(&self.f, &self.codes[0], start, min(self.codes.shape[0], start + BLOCK))
        return 0

    def log_evidence(self):
        """Roughly, the log probability of the letters."""
        cdef Py_ssize_t n = self.codes.shape[0]
        return np.log(self.predictions[:n]).sum(dtype=float) - n * np.log1p(self.f.odds)

    def smooth(self):
        """Roughly, the probability that a segment starts at each letter."""
        cdef Py_ssize_t n = self.codes.shape[0], block, start
        result = np.ones(n + 1, np.float32)
        cdef float[::1] probability = result, mass = np.zeros(SLOTS, np.float32)
        for block in range((n + BLOCK - 1) // BLOCK - 1, -1, -1):
            start = block * BLOCK
            self.filter(start)  # again, as only one block's weights are held
            backward(&self.f, &mass[0], &probability[0], start, min(n, start + BLOCK))
        probability[0] = 0
        return result[:n]

    def sharpen(self, float[::1] probability, Pass reverse):
        """Improve the result of `smooth` in place, with a pass over the reversed sequence.

        A merge can lose a hypothesis that later letters would have proved, such as the end of a
        short island. The product of the two passes' evidence at a gap needs no such foresight, but
        its scale drifts, so it takes the local scale of the smoothed probabilities.
        """
        cdef Py_ssize_t n = probability.shape[0], start, end, t, used
        cdef float[STRETCH] product
        cdef double level, offset
        if not n == self.codes.shape[0] == reverse.codes.shape[0]:
            raise ValueError("the passes are over different sequences")
        for start in range(1, n, STRETCH):
            PyErr_CheckSignals()
            end, level, offset, used = min(n, start + STRETCH), 0, 0, 0
            for t in range(start, end):
                product[t - start] = level
                if probability[t] > 1e3 * FLOOR:
                    offset, used = offset + logf(probability[t]) - level, used + 1
                level += logf(self.predictions[t] / reverse.predictions[n - 1 - t])
            for t in range(start, end if used else start):
                probability[t] = expf(min(product[t - start] + offset / used, 0)) + FLOOR


def cut(const float[::1] probability, double most, double alone, double faint):
    """Cells over which the probability is nearly even: their edges, and the mass of each.

    A cell holds a mass of up to ``most``, and varies threefold at most, beyond a ``faint`` level.
    Letter 0, and letters with more than ``alone``, have cells of their own.
    """
    cdef Py_ssize_t n = probability.shape[0], i, cell = 0
    cdef double low = 0, high = INFINITY, p
    # Pages that are never written take no memory.
    all_edges, all_masses = np.empty(n + 2, np.int32), np.empty(n + 1, np.float32)
    cdef int32_t[::1] edges = all_edges
    cdef float[::1] masses = all_masses
    cdef double mass = 0
    edges[0] = 0
    for i in range(1, n):
        if not i & 0xFFFFF:
            PyErr_CheckSignals()
        p = probability[i]
        low, high = min(low, p), max(high, p)
        if mass + p > most or high > alone or high > 3 * low + faint:
            masses[cell], edges[cell + 1] = mass, i
            cell, mass, low, high = cell + 1, 0, p, p
        mass += p
    masses[cell], edges[cell + 1] = mass, n
    return all_edges[:cell + 2].copy(), all_masses[:cell + 1].astype(float)
