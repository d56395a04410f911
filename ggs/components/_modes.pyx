"""Jumps between modes, which move the shared parameters and several components at once."""
cimport cython
from libc.math cimport INFINITY, exp, fabs, log, log1p
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from ggs._core cimport below, bitgen_of, bitgen_t, exponential, grown, pick, uniform
from ggs.components._mixture cimport Mixture
from ggs.components._position cimport Move, Position, doubles, integers, rank_rows

import numpy as np

cdef double WHOLE = 0.5  # of the jumps, those that replace the whole state
cdef double ROW_BY_ROW = 0.15  # of whole states: enough to give any state some density


cdef double log_add(double a, double b) noexcept nogil:
    return max(a, b) + log1p(exp(-fabs(a - b))) if max(a, b) > -INFINITY else a


cdef Py_ssize_t geometric(double decay, bitgen_t *rng) noexcept nogil:
    return <Py_ssize_t>(exponential(rng) / -log(decay))


cdef void choose(int64_t *rows, Py_ssize_t k, Py_ssize_t n, bitgen_t *rng) noexcept nogil:
    """Put n of 0, ..., k - 1 first in `rows`, in random order."""
    cdef Py_ssize_t i, j
    for i in range(k):
        rows[i] = i
    for i in range(n):
        j = i + below(rng, k - i)
        rows[i], rows[j] = rows[j], rows[i]


@cython.final
cdef class StateMixture:
    """A distribution of whole states' scores, for one thread.

    Mostly a state is drawn from the `joint` mixture for some count, with its rows ranked by their
    `key`, and is then shuffled. Otherwise its blocks are drawn one by one, and its count differs
    from the present one by j with a chance of `decay`**|j|, in proportion. None reaches `room`.
    """
    cdef object arrays
    cdef Mixture shared, component
    cdef void **mixtures
    cdef const int64_t *counts
    cdef const double *weights
    cdef Py_ssize_t size, key, m, d, room
    cdef double decay
    cdef double *block  # the shared parameters and some ranked rows
    cdef int64_t *rows  # where those rows are in the state
    cdef int64_t *ranks

    def __init__(self, joint, Mixture shared, Mixture component, double decay, Py_ssize_t room):
        self.shared, self.component, self.m, self.d = shared, component, shared.d, component.d
        self.size, self.key, self.decay, self.room = len(joint.counts), joint.key, decay, room
        mixtures = [Mixture(clusters) for clusters in joint.mixtures]
        block = np.empty(self.m + joint.counts.max(initial=0) * self.d)
        rows, ranks = np.empty((2, room), np.int64)
        self.arrays = joint, mixtures, block, rows, ranks
        self.counts, self.weights = integers(joint.counts), doubles(joint.weights)
        self.block, self.rows, self.ranks = doubles(block), integers(rows), integers(ranks)
        self.mixtures = <void **>grown(NULL, (self.size + 1) * sizeof(void *))
        for i, mixture in enumerate(mixtures):
            self.mixtures[i] = <void *>mixture

    def __dealloc__(self):
        free(self.mixtures)

    cdef void gather(self, const double *z, Py_ssize_t n) noexcept nogil:
        """Rank the first n of `rows`, and copy them and the shared parameters to `block`."""
        cdef Py_ssize_t i, m = self.m, d = self.d
        for i in range(n):
            memcpy(self.block + m + i * d, z + m + self.rows[i] * d, d * sizeof(double))
        rank_rows(self.block + m, n, d, self.key, self.ranks)
        for i in range(n):
            self.ranks[i] = self.rows[self.ranks[i]]
        for i in range(n):
            self.rows[i] = self.ranks[i]
            memcpy(self.block + m + i * d, z + m + self.rows[i] * d, d * sizeof(double))
        memcpy(self.block, z, m * sizeof(double))

    cdef bint scatter(self, double *z, Py_ssize_t n) noexcept nogil:
        """The inverse of `gather`, if the block's rows are in order."""
        cdef Py_ssize_t i, m = self.m, d = self.d
        for i in range(1, n if self.key >= 0 else 0):
            if not self.block[m + (i - 1) * d + self.key] < self.block[m + i * d + self.key]:
                return False
        memcpy(z, self.block, m * sizeof(double))
        for i in range(n):
            memcpy(z + m + self.rows[i] * d, self.block + m + i * d, d * sizeof(double))
        return True

    cdef double log_ratio(self, const double *z, Py_ssize_t k, Py_ssize_t source) noexcept nogil:
        """The log of the density of drawing z from a count of `source`, over z's prior."""
        cdef Py_ssize_t i, j
        cdef double joint, apart = log(ROW_BY_ROW * (1 - self.decay) / (1 + self.decay))
        if k != source:
            apart += fabs(k - source) * log(self.decay)
        apart += self.shared.log_ratio(z)
        for i in range(k):
            apart += self.component.log_ratio(z + self.m + i * self.d)
        for j in range(self.size):
            if self.counts[j] == k:
                joint = log((1 - ROW_BY_ROW) * self.weights[j])
                for i in range(k):
                    self.rows[i] = i
                    joint -= log(i + 1) if self.key >= 0 else 0  # the chance of the shuffle
                self.gather(z, k)
                return log_add(apart, joint + (<Mixture>self.mixtures[j]).log_ratio(self.block))
        return apart

    cdef Py_ssize_t draw(self, double *z, Py_ssize_t source, bitgen_t *rng) noexcept nogil:
        """Write a state, and return its count; or -1 if the draw is no state."""
        cdef Py_ssize_t i, j, k, cluster
        if uniform(rng) < ROW_BY_ROW:
            k = source + geometric(self.decay, rng)
            k -= geometric(self.decay, rng)
            if not 0 <= k < self.room:
                return -1
            self.shared.draw(self.shared.any_cluster(rng), z, rng)
            for i in range(k):
                self.component.draw(self.component.any_cluster(rng), z + self.m + i * self.d, rng)
            return k
        j = pick(self.weights, self.size, 1, rng)
        k, cluster = self.counts[j], (<Mixture>self.mixtures[j]).any_cluster(rng)
        if k >= self.room:  # the mixtures of a run also serve for the evidence at a lower count
            return -1
        (<Mixture>self.mixtures[j]).draw(cluster, self.block, rng)
        choose(self.rows, k, k if self.key >= 0 else 0, rng)
        return k if self.scatter(z, k) else -1

    def sample(self, generator, Py_ssize_t n):
        """Those of n draws that are states, as rows. There must be one count, and no decay."""
        cdef Py_ssize_t kept = 0, k = self.counts[0], width = self.m + k * self.d
        found = np.empty((n, width))
        cdef double *z = doubles(found)
        cdef bitgen_t *rng = bitgen_of(generator)
        for _ in range(n):
            kept += self.draw(z + kept * width, k, rng) >= 0
        return found[:kept]

    def log_ratios(self, states):
        """The log of the density over the prior, for such rows."""
        cdef Py_ssize_t i, k = self.counts[0], width = self.m + k * self.d
        cdef double *z = doubles(states)
        return np.array([self.log_ratio(z + i * width, k, k) for i in range(len(states))])


@cython.final
cdef class ModeJump(Move):
    """Replace the whole state, or the shared parameters with as many rows as some mixture has."""
    cdef StateMixture states

    def __init__(self, Position here, StateMixture states):
        self.here, self.states = here, states

    cdef double step(self) except -1 nogil:
        if self.states.size == 0:
            return 0
        if uniform(self.here.rng) < WHOLE:
            return self.whole()
        cdef Py_ssize_t j = pick(self.states.weights, self.states.size, 1, self.here.rng)
        if self.states.counts[j] > self.here.k:
            return 0
        return self.part(<Mixture>self.states.mixtures[j], self.states.counts[j])

    cdef double whole(self) except -1 nogil:
        cdef Py_ssize_t old = self.here.k
        cdef Py_ssize_t new = self.states.draw(self.here.new_z, old, self.here.rng)
        if not self.here.allows(new):
            return 0
        cdef double log_ratio = self.states.log_ratio(self.here.z, old, new)
        log_ratio -= self.states.log_ratio(self.here.new_z, new, old)
        self.here.set_all_values(new)
        if new != old:
            return self.here.row(new) * self.here.cross(new, log_ratio if new > old else -log_ratio)
        self.here.evaluate(new)
        return self.here.row(new) * self.here.metropolis(log_ratio)

    cdef double part(self, Mixture mixture, Py_ssize_t n) except -1 nogil:
        """Draw the shared parameters and n rows afresh."""
        cdef Py_ssize_t i, first, k = self.here.k
        cdef bitgen_t *rng = self.here.rng
        if self.states.key >= 0:
            choose(self.states.rows, k, n, rng)
        else:
            first = below(rng, k - n + 1)
            for i in range(n):
                self.states.rows[i] = first + i
        self.states.gather(self.here.z, n)
        cdef double before = mixture.log_ratio(self.states.block)
        mixture.draw(mixture.any_cluster(rng), self.states.block, rng)
        self.here.copy()
        if not self.states.scatter(self.here.new_z, n):
            return 0
        self.here.set_values(0, self.here.m)
        for i in range(n):
            self.here.set_values(self.here.row(self.states.rows[i]), self.here.d)
        self.here.evaluate(k)
        return mixture.d * self.here.metropolis(before - mixture.log_ratio(self.states.block))


@cython.final
cdef class TemperedPosition(Position):
    """A position whose target is posterior**power * reference**(1 - power), at one count."""
    cdef public StateMixture reference
    cdef public double power

    cdef int evaluate(self, Py_ssize_t k) except -1 nogil:
        Position.evaluate(self, k)
        if self.power < 1:
            self.new_value *= self.power
            self.new_value += (1 - self.power) * self.reference.log_ratio(self.new_z, k, k)
        return 0

    cdef int evaluate_change(self, Py_ssize_t at, Py_ssize_t n) except -1 nogil:
        return self.evaluate(self.k)  # the reference changes even if no value does
