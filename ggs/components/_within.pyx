"""Moves that keep the count: the shrink loop along three kinds of line, and two proposals."""
from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.string cimport memcmp, memcpy, memset

from ggs._core cimport below, exponential, normal, pick, shrink, uniform
from ggs.model._maps cimport log_prior_at, value_at

import numpy as np

cdef double PRIOR_WIDE = 6  # a bracket that spans the prior


cdef class Within(Curve):
    """One chain at a fixed count. See `ComponentKernel.start` for the entries of the state."""

    def __init__(self, Target likelihood, list tables, Py_ssize_t most, dict state):
        self.likelihood, self.priors = likelihood, Priors(tables)
        self.component_mixture = Mixture(state["component_mixture"])
        self.shared_mixture = Mixture(state["shared_mixture"])
        self.d, self.m = self.component_mixture.d, self.shared_mixture.d
        self.k, self.value = state["count"], state["log_likelihood"]
        self.scales, self.strides, self.key = state["scales"], state["strides"], state["key"]
        self.past, self.past_starts, self.past_by_count = state["past"]
        self.ranks = np.empty(self.past_by_count.shape[0], np.int64)
        self.buffers = np.empty((5, self.m + (most + 1) * self.d))
        self.buffers[:2, : len(state["z"])] = state["z"], state["x"]
        cdef double[:, ::1] rows = self.buffers
        self.z, self.x, self.new_z, self.new_x = &rows[0, 0], &rows[1, 0], &rows[2, 0], &rows[3, 0]
        self.direction = &rows[4, 0]

    cdef Prior *prior_of(self, Py_ssize_t entry) noexcept nogil:
        return &self.priors.each[entry if entry < self.m else self.m + (entry - self.m) % self.d]

    cdef void copy(self) noexcept nogil:
        memcpy(self.new_z, self.z, (self.m + self.k * self.d) * sizeof(double))
        memcpy(self.new_x, self.x, (self.m + self.k * self.d) * sizeof(double))

    cdef void accept(self) noexcept nogil:
        self.z, self.new_z = self.new_z, self.z
        self.x, self.new_x = self.new_x, self.x
        self.value = self.new_value

    cdef void set_values(self, Py_ssize_t at, Py_ssize_t n) noexcept nogil:
        """Bring n of the candidate's values, all in one block, into line with their scores."""
        cdef Prior *first = self.prior_of(at)
        cdef Py_ssize_t i
        for i in range(n):
            self.new_x[at + i] = value_at(first + i, self.new_z[at + i])

    cdef int score(self) except -1 nogil:
        """The candidate's likelihood. A discrete parameter's score often moves without it."""
        self.new_value = self.value
        if memcmp(self.new_x + self.at, self.x + self.at, self.n * sizeof(double)):
            self.likelihood.evaluate(self.new_x, self.m + self.k * self.d, &self.new_value)
        return 0

    cdef double place(self, double t) noexcept nogil:
        """Make the point at t the candidate, and return the log of all but its likelihood."""
        cdef Py_ssize_t i
        cdef double total = 0
        cdef const double *keys = self.new_x + self.m + self.key
        if self.line == JOINT:
            for i in range(self.at, self.at + self.n):
                if self.direction[i] != 0:
                    self.new_x[i] = self.x[i] + t * self.direction[i]
                    total += log_prior_at(self.prior_of(i), self.new_x[i], &self.new_z[i])
            # The direction was chosen by the components' order, so it must stay as it is.
            for i in range(1, self.ranked):
                if not keys[self.ranks[i - 1] * self.d] < keys[self.ranks[i] * self.d]:
                    return -INFINITY
            return total
        for i in range(self.at, self.at + self.n):
            self.new_z[i] = self.z[i] + t * self.direction[i]
            total -= 0.5 * self.new_z[i] * self.new_z[i]
        self.set_values(self.at, self.n)
        if self.line == AXIS:
            return total
        if self.at < self.m:
            return total + log_share(self.shared_mixture, self.new_z, self.cluster)
        return total + log_share(self.component_mixture, self.new_z + self.at, self.cluster)

    cdef double rise(self, double t) except? -1 nogil:
        """The log density at t less that at 0."""
        cdef double change = self.place(t) - self.log_prior
        if change == -INFINITY:
            return change
        self.score()
        return (self.new_value - self.value) + change

    cdef int in_slice(self, double t) except -1 nogil:
        return self.rise(t) >= -self.depth

    cdef int climb(self, double *end) except -1 nogil:
        """Push out a bracket's end while the density rises. Not reversible: for warm-up alone."""
        cdef double before = -self.depth, height = self.rise(end[0])
        while height > before:
            end[0] *= 3
            before, height = height, self.rise(end[0])
        return 0

    cdef int slice_line(self, double width, double *t) except -1 nogil:
        cdef double left = -width * uniform(self.rng), right = left + width
        self.copy()
        self.log_prior, self.depth, t[0] = self.place(0), exponential(self.rng), 0
        if self.log_prior == -INFINITY:
            return 0
        if self.exploring:
            self.climb(&left)
            self.climb(&right)
        if shrink(self, left, right, t, self.rng):
            self.accept()
        return 0

    cdef void choose_block(self) noexcept nogil:
        """Set `at` and `n` to the shared parameters or to one component."""
        cdef double shared = <double>self.m / (self.m + self.k * self.d)
        if self.m and uniform(self.rng) < max(shared, 0.15):
            self.at, self.n = 0, self.m
        else:
            self.at, self.n = self.m + below(self.rng, self.k) * self.d, self.d

    cdef int along_axis(self, Py_ssize_t entry, bint wide) except -1 nogil:
        """Slice one parameter, from a bracket of about its usual stride or of its whole prior."""
        cdef Py_ssize_t parameter = self.prior_of(entry) - self.priors.each
        cdef double t, width = 10 * self.scales[parameter] * exp(normal(self.rng))
        self.line, self.at, self.n, self.direction[entry] = AXIS, entry, 1, 1
        self.slice_line(PRIOR_WIDE if wide or width > PRIOR_WIDE else width, &t)
        if t != 0 and not wide:
            self.strides[0, parameter] += log(fabs(t))
            self.strides[1, parameter] += 1
        return 0

    cdef int reflect(self, Py_ssize_t entry) except -1 nogil:
        """Propose the opposite quantile, which joins the two ends of a phase, and two signs."""
        self.copy()
        self.at, self.n, self.new_z[entry] = entry, 1, -self.z[entry]
        self.set_values(entry, 1)
        self.score()
        if self.new_value - self.value >= -exponential(self.rng):
            self.accept()
        return 0

    cdef int along_cluster(self, double *gain) except -1 nogil:
        """Slice a block along an axis of the cluster that it is in, which is drawn afresh."""
        cdef double t
        self.choose_block()
        if self.at < self.m:
            self.cluster = aim(self.shared_mixture, self.z, self.direction, self.rng)
        else:
            self.cluster = aim(
                self.component_mixture, self.z + self.at, self.direction + self.at, self.rng)
        self.line = LOCAL
        self.slice_line(6, &t)
        gain[0] = t * t / 2
        return 0

    cdef int redraw(self, double *gain) except -1 nogil:
        """Propose a block afresh from the mixture, or from its own cluster."""
        cdef double ratio
        self.choose_block()
        self.copy()
        if self.at < self.m:
            ratio = propose(self.shared_mixture, self.new_z, self.rng)
        else:
            ratio = propose(self.component_mixture, self.new_z + self.at, self.rng)
        self.set_values(self.at, self.n)
        self.score()
        if (self.new_value - self.value) + ratio >= -exponential(self.rng):
            self.accept()
            gain[0] = self.n
        return 0

    cdef int along_past(self, Move move, double *gain) except -1 nogil:
        """Slice along the difference of two states of the warm-up (ter Braak and Vrugt 2008).

        The line is straight in the values. Components are matched by their rank in parameter
        `key`, or by row if that is -1. It moves everything, the shared, or two neighbours.
        """
        cdef Py_ssize_t first = 0, states = self.past_starts.shape[0], moved = 0
        cdef Py_ssize_t i, j, low = 0, high = 0, entry
        cdef const double *keys = self.x + self.m + self.key
        cdef const double *one
        cdef const double *other
        cdef double t
        self.line, self.at, self.n, self.ranked = JOINT, 0, self.m, 0
        if move != JOINT_SHARED:
            if self.k + 1 >= self.past_by_count.shape[0] or (move == JOINT_PAIR and self.k < 2):
                return 0
            first = self.past_by_count[self.k]
            states = self.past_by_count[self.k + 1] - first
            low = below(self.rng, self.k - 1) if move == JOINT_PAIR else 0
            high = low + 2 if move == JOINT_PAIR else self.k
            self.n, self.ranked = self.m + self.k * self.d, self.k if self.key >= 0 else 0
            for i in range(self.k):
                j = i
                while j and self.ranked and keys[self.ranks[j - 1] * self.d] > keys[i * self.d]:
                    self.ranks[j] = self.ranks[j - 1]
                    j -= 1
                self.ranks[j] = i
        if states < 2:
            return 0
        i = below(self.rng, states)
        j = (i + 1 + below(self.rng, states - 1)) % states
        one = &self.past[self.past_starts[first + i]]
        other = &self.past[self.past_starts[first + j]]
        memset(self.direction, 0, self.n * sizeof(double))
        for i in range(self.m + low * self.d if move == JOINT_PAIR else 0, self.m + high * self.d):
            j = i - self.m
            entry = i if j < 0 else self.m + self.ranks[j // self.d] * self.d + j % self.d
            if one[i] != other[i] and not self.prior_of(i).discrete:
                self.direction[entry] = one[i] - other[i]
                moved += 1
        if moved:
            self.slice_line(4 / sqrt(moved), &t)
            gain[0] = t * t * moved
        return 0


cdef double log_share(Mixture mixture, const double *z, Py_ssize_t cluster) noexcept nogil:
    mixture.log_ratio(z)
    return log(mixture.terms[cluster] / mixture.total)


cdef Py_ssize_t aim(
    Mixture mixture, const double *z, double *direction, bitgen_t *rng
) noexcept nogil:
    """Draw the cluster of z, and one of its axes as the direction."""
    mixture.log_ratio(z)
    cdef Py_ssize_t cluster = pick(&mixture.terms[0], mixture.size, mixture.total, rng)
    cdef Py_ssize_t axis = below(rng, mixture.d)
    memcpy(direction, &mixture.axes[cluster, axis, 0], mixture.d * sizeof(double))
    return cluster


cdef double propose(Mixture mixture, double *z, bitgen_t *rng) noexcept nogil:
    """Overwrite z; return the log of the acceptance ratio without the likelihood.

    That is the same whether the cluster is drawn by its weight or by its share of z.
    """
    cdef double before = mixture.log_ratio(z)
    if uniform(rng) < 0.1:
        mixture.draw(pick(&mixture.weights[0], mixture.size, 1, rng), z, rng)
    else:
        mixture.draw(pick(&mixture.terms[0], mixture.size, mixture.total, rng), z, rng)
    return before - mixture.log_ratio(z)
