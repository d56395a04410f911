"""Moves that draw whole components from the learned mixture: births, deaths and redraws.

Components are an ordered list, and a new one may take any row, so the moves are exact whether or
not the likelihood depends on the order.
"""
cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ggs._core cimport below, uniform
from ggs.components._mixture cimport Mixture
from ggs.components._position cimport Jump, Move, Position, doubles, integers
from ggs.model._maps cimport Prior, log_prior_at, value_at

import numpy as np

cdef double OTHER_CLUSTERS = 0.1  # their part of the redraws; the rest are accepted far more often
cdef double AT_THE_END = 0.7  # of the jumps when order matters, since nested models grow there
cdef enum:
    MAX_GROUP = 4  # the ends of two short segments


@cython.final
cdef class Redraw(Move):
    """Propose a block afresh from its own cluster or from any: the ratio is the same for both."""
    cdef Mixture shared, component

    def __init__(self, Position here, Mixture shared, Mixture component):
        self.here, self.shared, self.component = here, shared, component

    cdef double step(self) except -1 nogil:
        if self.here.row(self.here.k) == 0:
            return 0
        cdef Py_ssize_t at = self.here.choose_block()
        if at < self.here.m:
            return self.redraw(at, self.shared)
        return self.redraw(at, self.component)

    cdef double redraw(self, Py_ssize_t at, Mixture mixture) except -1 nogil:
        self.here.copy()
        cdef double *z = self.here.new_z + at
        cdef double before = mixture.log_ratio(z)
        if uniform(self.here.rng) < OTHER_CLUSTERS:
            mixture.draw(mixture.any_cluster(self.here.rng), z, self.here.rng)
        else:
            mixture.draw(mixture.own_cluster(self.here.rng), z, self.here.rng)
        self.here.set_values(at, mixture.d)
        self.here.evaluate_change(at, mixture.d)
        return mixture.d * self.here.metropolis(before - mixture.log_ratio(z))


@cython.final
cdef class BirthDeath(Jump):
    """Add or remove one component, or a `group` of two to four that may help only together.

    Those that come or go are noted in the state's `turnover`, at which later births are aimed.
    """
    cdef Mixture mixture
    cdef bint group, ordered
    cdef object arrays
    cdef double *passing
    cdef double *turnover
    cdef int64_t *turned
    cdef Py_ssize_t capacity

    def __init__(self, Position here, upward, Mixture mixture, tallies, bint ordered, bint group):
        super().__init__(here, upward)
        self.mixture, self.ordered, self.group = mixture, ordered, group
        self.arrays = np.empty((MAX_GROUP, here.d)), tallies
        self.passing, self.turnover = doubles(self.arrays[0]), doubles(tallies.turnover)
        self.turned, self.capacity = integers(tallies.turned), len(tallies.turnover)

    cdef double step(self) except -1 nogil:
        cdef bint up = self.upward[0]
        cdef Py_ssize_t n = max(2, 1 + below(self.here.rng, MAX_GROUP)) if self.group else 1
        if not self.here.allows(self.here.k + (n if up else -n)):
            return self.turn(False)
        return self.turn(self.jump(up, n, self.ordered and uniform(self.here.rng) < AT_THE_END))

    cdef int jump(self, bint up, Py_ssize_t n, bint last) except -1 nogil:
        """Add n components from the mixture, or remove n: in any rows, or in the `last`."""
        cdef Py_ssize_t i, index, k = self.here.k, d = self.here.d
        cdef double log_ratio = 0
        cdef double *z
        self.here.copy()
        for i in range(n):
            index = k + up - 1 if last else below(self.here.rng, k + up)
            z = self.here.new_z + self.here.row(index)
            if up:
                self.here.resize(k, index, True)
                self.mixture.draw(self.mixture.any_cluster(self.here.rng), z, self.here.rng)
                self.here.set_values(self.here.row(index), d)
            log_ratio -= self.mixture.log_ratio(z)
            memcpy(self.passing + i * d, z, d * sizeof(double))
            if not up:
                self.here.resize(k, index, False)
            k += 2 * up - 1
        if not self.here.cross(k, log_ratio):
            return 0
        for i in range(n):
            z = self.turnover + self.turned[0] % self.capacity * d
            memcpy(z, self.passing + i * d, d * sizeof(double))
            self.turned[0] += 1
        return 1


@cython.final
cdef class IntegerSplit(Jump):
    """A birth whose whole number in one `column` is taken from another row, or the reverse."""
    cdef Mixture mixture
    cdef Prior *prior
    cdef Py_ssize_t column

    def __init__(self, Position here, upward, Mixture mixture, Py_ssize_t column):
        super().__init__(here, upward)
        self.mixture, self.column, self.prior = mixture, column, here.prior_of(here.m + column)

    cdef double step(self) except -1 nogil:
        cdef bint up = self.upward[0]
        cdef Py_ssize_t k = self.here.k, fewer = k - (not up)
        if fewer < 1 or not self.here.allows(fewer + up):
            return self.turn(False)
        cdef Py_ssize_t index = below(self.here.rng, fewer + 1), at = self.here.row(index)
        cdef Py_ssize_t other = below(self.here.rng, fewer)
        cdef double *z = self.here.new_z + at
        self.here.copy()
        if up:
            self.here.resize(k, index, True)
            self.mixture.draw(self.mixture.any_cluster(self.here.rng), z, self.here.rng)
            self.here.set_values(at, self.here.d)
        cdef double amount = self.here.new_x[at + self.column]
        cdef double log_ratio = -self.mixture.log_ratio(z)
        at = self.here.row(other + (other >= index)) + self.column
        if up:
            log_ratio += self.add(at, -amount)
        else:
            log_ratio -= self.add(at, amount)
            self.here.resize(k, index, False)
        return self.turn(self.here.cross(fewer + up, log_ratio))

    cdef double edge(self, double value) noexcept nogil:
        """The least score that gives a value."""
        cdef double z = self.prior.z[0 if value <= self.prior.x[0] else self.prior.knots - 1]
        log_prior_at(self.prior, value, &z)
        return z

    cdef double add(self, Py_ssize_t entry, double amount) noexcept nogil:
        """Change a value of the candidate, with its score uniform among those that give it.

        Returns the log of the ratio, new to old, of the score's prior over that uniform density.
        """
        cdef double old = self.here.new_x[entry], old_z = self.here.new_z[entry]
        cdef double low = self.edge(old + amount), width = self.edge(old + amount + 1) - low
        cdef double z = low + width * uniform(self.here.rng)
        if not width > 0 or value_at(self.prior, z) != old + amount:
            return -INFINITY
        self.here.new_x[entry], self.here.new_z[entry] = old + amount, z
        return log(width / (self.edge(old + 1) - self.edge(old))) + (old_z * old_z - z * z) / 2
