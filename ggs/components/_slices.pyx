"""Moves that keep the count and use the shrink loop, each along its own kind of line."""
cimport cython
from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from ggs._core cimport below, exponential, normal, shrink, uniform
from ggs.components._position cimport Move, Position, doubles, integers, rank_rows
from ggs.model._maps cimport log_prior_at

import numpy as np

cdef double NORMAL_WIDE = 6  # standard deviations: a bracket that spans a prior
cdef double STEPS_WIDE = 10  # the median bracket, in usual steps: too wide costs only a logarithm
cdef double DIFFERENCES_WIDE = 4  # over the root of the dimension, as for a random walk
cdef double WIDE_SLICES = 0.2, REFLECTIONS = 0.3  # their parts of the moves along an axis


cdef class Slice(Move):
    """A slice along a line through the position. It is straight in scores, unless overridden."""
    cdef Py_ssize_t at, n  # the entries that the line moves
    cdef double log_prior, depth  # `place` at t = 0, and how far the slice's level is below it
    cdef object arrays
    cdef double *direction

    def __init__(self, Position here, *arrays):
        self.here, self.arrays = here, (np.empty(here.row(here.room)), *arrays)
        self.direction = doubles(self.arrays[0])

    cdef double place(self, double t) noexcept nogil:
        """Make the point at t the candidate, and return the log of all but its likelihood."""
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.at, self.at + self.n):
            self.here.new_z[i] = self.here.z[i] + t * self.direction[i]
            total -= 0.5 * self.here.new_z[i] * self.here.new_z[i]
        self.here.set_values(self.at, self.n)
        return total

    cdef int in_slice(self, double t) except -1 nogil:
        cdef double change = self.place(t) - self.log_prior
        if change == -INFINITY:
            return False
        self.here.evaluate_change(self.at, self.n)
        return (self.here.new_value - self.here.value) + change >= -self.depth

    cdef int slice(self, double width, double *t) except -1 nogil:
        """Move along the line from a bracket of that width, and write how far."""
        cdef double left = -width * uniform(self.here.rng), right = left + width
        self.here.copy()
        self.log_prior, self.depth, t[0] = self.place(0), exponential(self.here.rng), 0
        if self.log_prior == -INFINITY:
            return 0
        if shrink(self, left, right, t, self.here.rng):
            self.here.accept()
        return 0


@cython.final
cdef class AxisSlice(Slice):
    """One parameter. It tallies the logs of its steps, and their number, in `steps`."""
    cdef double *steps

    def __init__(self, Position here, steps):
        super().__init__(here, steps)
        self.steps = doubles(steps)

    cdef double step(self) except -1 nogil:
        if self.here.row(self.here.k) == 0:
            return 0
        cdef Py_ssize_t entry = self.here.choose_block()
        entry += below(self.here.rng, self.here.m if entry < self.here.m else self.here.d)
        if uniform(self.here.rng) < REFLECTIONS:
            self.reflect(entry)
        return self.along(entry, uniform(self.here.rng) < WIDE_SLICES)

    cdef int along(self, Py_ssize_t entry, bint wide) except -1 nogil:
        """Slice from a bracket of about the usual step, or of the whole prior."""
        cdef Py_ssize_t parameter = self.here.prior_of(entry) - self.here.priors.each
        cdef double t, width = STEPS_WIDE * self.here.scales[parameter] * exp(normal(self.here.rng))
        self.at, self.n, self.direction[entry] = entry, 1, 1
        self.slice(NORMAL_WIDE if wide or width > NORMAL_WIDE else width, &t)
        if t != 0 and not wide:
            self.steps[parameter] += log(fabs(t))
            self.steps[self.here.row(1) + parameter] += 1
        return 0

    cdef int reflect(self, Py_ssize_t entry) except -1 nogil:
        """Propose the opposite quantile, which joins the two ends of a phase, and two signs."""
        self.here.copy()
        self.here.new_z[entry] = -self.here.z[entry]
        self.here.set_values(entry, 1)
        self.here.evaluate_change(entry, 1)
        return self.here.metropolis(0)


@cython.final
cdef class DifferenceSlice(Slice):
    """Along the difference of two states of the warm-up (ter Braak and Vrugt 2008).

    The line is straight in the values. It moves the shared parameters and, if `rows` is set, every
    component; those are matched by their rank in the archive's `key`.
    """
    cdef bint rows
    cdef const double *values
    cdef const int64_t *starts
    cdef const int64_t *by_count
    cdef int64_t *ranks
    cdef Py_ssize_t states, counts, key

    def __init__(self, Position here, archive, bint rows):
        self.states, self.counts = len(archive.starts), len(archive.by_count) - 1
        ranks = np.empty(self.counts, np.int64)
        super().__init__(here, archive, ranks)
        self.rows, self.key, self.ranks = rows, archive.key, integers(ranks)
        self.values, self.starts = doubles(archive.values), integers(archive.starts)
        self.by_count = integers(archive.by_count)

    cdef double step(self) except -1 nogil:
        cdef Py_ssize_t k = self.here.k, first = 0, states = self.states
        if self.here.row(k) == 0:
            return 0
        if self.rows:
            if k >= self.counts:
                return 0
            first, states = self.by_count[k], self.by_count[k + 1] - self.by_count[k]
            rank_rows(self.here.x + self.here.m, k, self.here.d, self.key, self.ranks)
        if states < 2:
            return 0
        cdef Py_ssize_t one = below(self.here.rng, states)
        cdef Py_ssize_t other = (one + 1 + below(self.here.rng, states - 1)) % states
        cdef Py_ssize_t moved = self.aim(first + one, first + other)
        cdef double t = 0
        if moved:
            self.slice(DIFFERENCES_WIDE / sqrt(moved), &t)
        return t * t * moved

    cdef Py_ssize_t aim(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        """Set the direction from two archived states, and return how many entries it moves."""
        cdef const double *one = self.values + self.starts[first]
        cdef const double *other = self.values + self.starts[second]
        cdef Py_ssize_t i, j, entry, moved = 0, m = self.here.m, d = self.here.d
        self.at, self.n = 0, self.here.row(self.here.k if self.rows else 0)
        memset(self.direction, 0, self.n * sizeof(double))
        for i in range(self.n):
            j = i - m
            entry = i if j < 0 else m + self.ranks[j // d] * d + j % d
            if one[i] != other[i] and not self.here.prior_of(i).discrete:
                self.direction[entry] = one[i] - other[i]
                moved += 1
        return moved

    cdef double place(self, double t) noexcept nogil:
        cdef Py_ssize_t i, d = self.here.d
        cdef double total = 0
        cdef double *x = self.here.new_x
        cdef const double *keys = x + self.here.m + self.key
        for i in range(self.n):
            if self.direction[i] != 0:
                x[i] = self.here.x[i] + t * self.direction[i]
                total += log_prior_at(self.here.prior_of(i), x[i], self.here.new_z + i)
        # The direction was chosen by the components' order, so it must stay as it is.
        for i in range(1, self.here.k if self.rows and self.key >= 0 else 0):
            if not keys[self.ranks[i - 1] * d] < keys[self.ranks[i] * d]:
                return -INFINITY
        return total
