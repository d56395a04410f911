"""The loop that picks moves, makes them and records draws."""
cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from ggs._core cimport bitgen_of, grown, pick, uniform
from ggs.components._position cimport Move, Position, doubles, integers

import numpy as np

cdef double IDLE_COST = 0.2  # in evaluations, of a move that makes none: no move is free


@cython.final
cdef class Chain:
    """Advances a position by `moves`, drawn by their `weights`, of which a step is `length`.

    It adds each move's gain, evaluations and tries to the rows of `tallies`.
    `rearrange` renews no value, so it has no gain to be weighed by: it precedes a move with the
    fixed `chance`.
    """
    cdef Position here
    cdef Move rearrange
    cdef double chance, total
    cdef object arrays
    cdef void **moves
    cdef const double *weights
    cdef double *tallies
    cdef Py_ssize_t kinds
    cdef int64_t length
    # The recorded states end to end, as scores and as values.
    cdef double *z
    cdef double *x
    cdef Py_ssize_t used, capacity

    def __init__(self, Position here, moves, weights, length, tallies, Move rearrange, chance):
        self.rearrange, self.chance = rearrange, chance
        self.here, self.length, self.kinds = here, length, len(moves)
        self.arrays = tuple(moves), weights, tallies
        if weights.shape != (self.kinds,) or tallies.shape != (3, self.kinds):
            raise ValueError("each move needs a weight and a column of tallies")
        self.weights, self.total, self.tallies = doubles(weights), weights.sum(), doubles(tallies)
        self.moves = <void **>grown(NULL, self.kinds * sizeof(void *))
        for kind, move in enumerate(moves):
            self.moves[kind] = <void *><Move?>move

    def __dealloc__(self):
        free(self.moves)
        free(self.z)
        free(self.x)

    cdef int advance(self, int64_t moves) except -1 nogil:
        cdef Py_ssize_t kind
        cdef int64_t evaluations
        cdef double gain
        for _ in range(moves):
            if self.chance and uniform(self.here.rng) < self.chance:
                self.rearrange.step()
            kind = pick(self.weights, self.kinds, self.total, self.here.rng)
            evaluations = self.here.likelihood.evaluations
            gain = (<Move>self.moves[kind]).step()
            evaluations = self.here.likelihood.evaluations - evaluations
            self.tallies[kind] += gain
            self.tallies[self.kinds + kind] += evaluations if evaluations else IDLE_COST
            self.tallies[2 * self.kinds + kind] += 1
        return 0

    cdef int fill(
        self, Py_ssize_t draws, int64_t thin, int64_t *counts, double *values
    ) except -1 nogil:
        cdef Py_ssize_t draw, size
        self.used = 0
        for draw in range(draws):
            self.advance(thin * self.length)
            counts[draw], values[draw] = self.here.k, self.here.value
            size = self.here.row(self.here.k)
            if self.used + size >= self.capacity:
                self.capacity = 2 * (self.used + size) + 1
                self.z = <double *>grown(self.z, self.capacity * sizeof(double))
                self.x = <double *>grown(self.x, self.capacity * sizeof(double))
            memcpy(self.z + self.used, self.here.z, size * sizeof(double))
            memcpy(self.x + self.used, self.here.x, size * sizeof(double))
            self.used += size
        return 0

    cdef tuple unpack(self, const double *states, const int64_t *counts, Py_ssize_t draws):
        cdef Py_ssize_t draw, i, m = self.here.m, d = self.here.d
        found = np.empty((draws, m)), np.empty(((self.used - draws * m) // d, d))
        totals = np.zeros((draws, d))
        cdef double *shared = doubles(found[0])
        cdef double *rows = doubles(found[1])
        cdef double *sums = doubles(totals)
        for draw in range(draws):
            memcpy(shared + draw * m, states, m * sizeof(double))
            for i in range(counts[draw] * d):
                rows[i] = states[m + i]
                sums[draw * d + i % d] += rows[i]
            rows += counts[draw] * d
            states += m + counts[draw] * d
        return *found, totals

    def run(self, generator, Py_ssize_t draws, int64_t thin):
        """Make draws. Return their counts, their log likelihoods, and, as values and as scores,
        their shared parameters, their components end to end, and each column's sums."""
        counts, values = np.empty(draws, np.int64), np.empty(draws)
        cdef int64_t *count_data = integers(counts)
        cdef double *value_data = doubles(values)
        self.here.rng = bitgen_of(generator)
        if self.here.likelihood.compiled:
            with nogil:
                self.fill(draws, thin, count_data, value_data)
        else:
            self.fill(draws, thin, count_data, value_data)
        return (
            counts,
            values,
            self.unpack(self.x, count_data, draws),
            self.unpack(self.z, count_data, draws),
        )
