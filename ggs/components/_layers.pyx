"""Moves for layers on a line, each of which is nearest to one nucleus (a Voronoi model).

The data fix the boundaries, which lie halfway between nuclei, so no nucleus can move alone. But k
nuclei are k - 1 boundaries and one free number, which shifts them left and right in turn. These
moves change a boundary and draw that number afresh. They are exact for any likelihood.
"""
cimport cython
from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport int64_t

from ggs._core cimport below, normal, uniform
from ggs.components._position cimport Jump, Move, Position, doubles, integers, rank_rows
from ggs.model._maps cimport Prior, log_prior_at, value_at

import numpy as np

cdef double SHIFT_RANGE = 6  # the log of the ratio of the longest shift to the shortest
cdef double NEAR = 0.7  # of a new layer's parameters, those drawn near the old layer's
cdef double NEAR_WIDTH = 3  # usual steps: a new layer is thinner than most, so less well known


@cython.final
cdef class Layers:
    """The position as boundaries, for the nuclei in one `column`."""
    cdef Position here
    cdef Py_ssize_t column
    cdef Prior *prior
    cdef object arrays
    cdef int64_t *ranks  # each layer's row
    cdef double *edges  # layer i lies between edges i and i + 1; the outer two are the prior's ends

    def __init__(self, Position here, Py_ssize_t column):
        self.here, self.column, self.prior = here, column, here.prior_of(here.m + column)
        self.arrays = np.empty(here.room + 1, np.int64), np.empty(here.room + 2)
        self.ranks, self.edges = integers(self.arrays[0]), doubles(self.arrays[1])

    cdef inline Py_ssize_t entry(self, Py_ssize_t layer) noexcept nogil:
        return self.here.row(self.ranks[layer]) + self.column

    cdef double read(self) noexcept nogil:
        """Set the ranks, edges and candidate from the position, and return its `log_weight`."""
        cdef Py_ssize_t i, k = self.here.k
        cdef double unused
        self.here.copy()
        rank_rows(self.here.x + self.here.m, k, self.here.d, self.column, self.ranks)
        self.edges[0], self.edges[k] = self.prior.x[0], self.prior.x[self.prior.knots - 1]
        for i in range(1, k):
            self.edges[i] = (self.here.x[self.entry(i - 1)] + self.here.x[self.entry(i)]) / 2
        return self.log_weight(k, self.freedom(k, &unused))

    cdef double freedom(self, Py_ssize_t k, double *least) noexcept nogil:
        """The length of the range of the first nucleus that keeps each one in its layer."""
        cdef Py_ssize_t i
        cdef double low = self.edges[k - 1], high = self.edges[k]
        for i in range(k - 1, 0, -1):  # mirror the range in each boundary
            low, high = 2 * self.edges[i] - high, min(2 * self.edges[i] - low, self.edges[i])
            low = max(low, self.edges[i - 1])
        least[0] = low
        return high - low

    cdef double log_weight(self, Py_ssize_t k, double freedom) noexcept nogil:
        """The log prior density of the candidate's nuclei, over that of drawing the first."""
        cdef Py_ssize_t i, entry
        cdef double total = log(freedom)
        for i in range(k):
            entry = self.entry(i)
            total += log_prior_at(self.prior, self.here.new_x[entry], self.here.new_z + entry)
        return total

    cdef double write(self, Py_ssize_t k) noexcept nogil:
        """Draw the candidate's nuclei for k layers with these edges; return its `log_weight`."""
        cdef Py_ssize_t i
        cdef double nucleus, freedom = self.freedom(k, &nucleus)
        if not freedom > 0:
            return -INFINITY
        nucleus += uniform(self.here.rng) * freedom
        for i in range(k):
            self.here.new_x[self.entry(i)] = nucleus
            nucleus = 2 * self.edges[i + 1] - nucleus
        return self.log_weight(k, freedom)


@cython.final
cdef class BoundaryShift(Move):
    """Move one boundary by a step of any order of magnitude."""
    cdef Layers layers
    cdef double longest

    def __init__(self, Position here, Layers layers):
        self.here, self.layers = here, layers
        self.longest = (value_at(layers.prior, 1) - value_at(layers.prior, -1)) / 2

    cdef double step(self) except -1 nogil:
        cdef Py_ssize_t k = self.here.k
        if k < 2:
            return 0
        cdef double log_ratio = -self.layers.read()
        cdef double size = self.longest * exp(-SHIFT_RANGE * uniform(self.here.rng))
        cdef double *edge = self.layers.edges + 1 + below(self.here.rng, k - 1)
        edge[0] += size * normal(self.here.rng)
        log_ratio += self.layers.write(k)
        if not fabs(log_ratio) < INFINITY:
            return 0
        self.here.evaluate(k)
        return self.here.metropolis(log_ratio)


@cython.final
cdef class BoundaryJump(Jump):
    """Cut a layer in two at a draw from the nuclei's prior, or join two layers."""
    cdef Layers layers

    def __init__(self, Position here, upward, Layers layers):
        super().__init__(here, upward)
        self.layers = layers

    cdef double step(self) except -1 nogil:
        cdef bint up = self.upward[0]
        if not self.here.allows(self.here.k + (1 if up else -1)) or self.here.k + up < 2:
            return self.turn(False)
        return self.turn(self.cut() if up else self.join())

    cdef double log_ratio(self, double edge, const double *old, const double *new) noexcept nogil:
        """The log of a cut's Jacobian and the new layer's prior, over the density of its draws."""
        cdef Py_ssize_t c
        cdef double unused, width, gap
        cdef double total = log(2) - log_prior_at(self.layers.prior, edge, &unused)
        for c in range(self.here.d):
            if c != self.layers.column:
                width = NEAR_WIDTH * self.here.scales[self.here.m + c]
                gap = (new[c] - old[c]) / width
                total -= log(1 - NEAR + NEAR / width * exp((new[c] * new[c] - gap * gap) / 2))
        return total

    cdef int cut(self) except -1 nogil:
        cdef Py_ssize_t i, c, k = self.here.k, index = below(self.here.rng, k + 1), layer = 0
        cdef int64_t *ranks = self.layers.ranks
        cdef double *edges = self.layers.edges
        cdef double log_ratio = -self.layers.read()
        cdef double edge = value_at(self.layers.prior, normal(self.here.rng))
        while layer < k - 1 and edges[layer + 1] < edge:
            layer += 1
        cdef const double *old = self.here.z + self.here.row(ranks[layer])
        cdef double *new = self.here.new_z + self.here.row(index)
        self.here.resize(k, index, True)
        for c in range(self.here.d):
            new[c] = normal(self.here.rng)
            if uniform(self.here.rng) < NEAR:
                new[c] = old[c] + NEAR_WIDTH * self.here.scales[self.here.m + c] * new[c]
        self.here.set_values(self.here.row(index), self.here.d)
        for i in range(k):
            ranks[i] += ranks[i] >= index
        for i in range(k, layer, -1):
            ranks[i], edges[i + 1] = ranks[i - 1], edges[i]
        ranks[layer + below(self.here.rng, 2)], edges[layer + 1] = index, edge
        log_ratio += self.log_ratio(edge, old, new) + self.layers.write(k + 1)
        return self.here.cross(k + 1, log_ratio)

    cdef int join(self) except -1 nogil:
        cdef Py_ssize_t i, k = self.here.k
        cdef Py_ssize_t layer = below(self.here.rng, k), side = below(self.here.rng, 2)
        if not 0 < layer + side < k:
            return 0
        cdef int64_t *ranks = self.layers.ranks
        cdef double *edges = self.layers.edges
        cdef double log_ratio = self.layers.read()
        cdef Py_ssize_t index = ranks[layer], heir = ranks[layer + 2 * side - 1]
        cdef const double *z = self.here.z
        log_ratio += self.log_ratio(
            edges[layer + side], z + self.here.row(heir), z + self.here.row(index))
        self.here.resize(k, index, False)
        for i in range(layer + side, k):
            edges[i] = edges[i + 1]
        for i in range(k - 1):
            ranks[i] = ranks[i + (i >= layer)]
            ranks[i] -= ranks[i] > index
        return self.here.cross(k - 1, log_ratio - self.layers.write(k - 1))
