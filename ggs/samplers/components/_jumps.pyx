"""Moves that change the count by the max-s step, and the loop over all moves.

Components are an ordered list, and a new one may take any row, so the moves are exact whether or
not the likelihood depends on the order. Each kind of jump keeps its direction, up or down, until
it is refused (Gagnon and Doucet 2021), so the count travels instead of diffusing.
"""
cimport cython
from libc.math cimport INFINITY, M_PI, expm1, fabs, fmax, log, log1p
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ggs._core cimport (
    below, bitgen_of, exponentiate, max_s_step, normal, pick, uniform,
)
from ggs.samplers.components._maps cimport Prior, log_prior_at, value_at
from ggs.samplers.components._within cimport AXIS, BIRTH, LOCAL, REDRAW, SPLIT, Move, Within

import numpy as np

from ggs.samplers.density import density_error

cdef double REACH = 4  # the widest split, in scores
cdef enum:
    MOVES_PER_SCOUT = 50
    MAX_POLISH = 60


@cython.final
cdef class Chain(Within):
    """Advances one chain's state in place."""
    cdef dict state
    cdef object layout
    cdef const double[::1] count_prior, weights
    cdef signed char[::1] rising
    cdef double[:, ::1] tallies, turnover
    cdef double[::1] closeness
    cdef int64_t moves, to_explore, turned
    cdef bint ordered, max_s

    def __init__(self, likelihood, layout, list tables, count_prior, dict state, bint max_s):
        super().__init__(likelihood, tables, len(count_prior) - 1, state)
        self.state, self.layout, self.count_prior, self.max_s = state, layout, count_prior, max_s
        self.weights, self.rising = state["weights"], state["rising"]
        self.tallies, self.turnover = state["tallies"], state["turnover"]
        self.moves, self.to_explore = state["moves"], state["to_explore"]
        self.turned, self.ordered = state["turned"], state["ordered"]
        self.closeness = np.empty(len(count_prior))

    cdef inline Py_ssize_t row(self, Py_ssize_t index) noexcept nogil:
        return self.m + index * self.d

    cdef int resize(self, Py_ssize_t index, bint up) except -1 nogil:
        """Make the candidate the state with a blank row at `index`, or without that row."""
        cdef Py_ssize_t at = self.row(index), source = at + (not up) * self.d
        cdef size_t rest = (self.row(self.k) - source) * sizeof(double)
        if up and self.k + 2 == self.count_prior.shape[0]:
            with gil:
                raise density_error(
                    f"the count has reached its limit of {self.k:,}: the posterior may be "
                    "improper, or the prior's tail too heavy. The state is {point}",
                    self.layout.point(np.array(<double[:self.row(self.k)]>self.x)),
                )
        memcpy(self.new_z, self.z, at * sizeof(double))
        memcpy(self.new_x, self.x, at * sizeof(double))
        memcpy(self.new_z + at + up * self.d, self.z + source, rest)
        memcpy(self.new_x + at + up * self.d, self.x + source, rest)
        return 0

    cdef inline bint allows(self, bint up) noexcept nogil:
        return (up or self.k > 0) and self.count_prior[self.k + 2 * up - 1] > -INFINITY

    cdef int cross(self, bint up, double log_ratio) except -1 nogil:
        """The R-step between the state and the candidate, one on each side of the jump.

        `log_ratio` is that of the larger one's weight to the smaller one's, apart from the
        likelihood and the count's prior. Returns whether the chain moved.
        """
        cdef double[2] weights
        cdef Py_ssize_t k = self.k + 2 * up - 1, member
        if not fabs(log_ratio) < INFINITY:
            return 0
        self.likelihood.evaluate(self.new_x, self.row(k), &self.new_value)
        weights[not up] = 0
        weights[up] = (self.new_value - self.value) + (log_ratio if up else -log_ratio)
        weights[up] += self.count_prior[k] - self.count_prior[self.k]
        if self.max_s:
            member = max_s_step(weights, 1, 2, not up, self.rng)
        else:
            member = pick(weights, 2, exponentiate(weights, 2), self.rng)
        if member != up:
            return 0
        self.accept()
        self.k = k
        return 1

    cdef int birth_or_death(self, bint up, Py_ssize_t index) except -1 nogil:
        """Add a component from the mixture in row `index`, or remove that row."""
        self.resize(index, up)
        cdef double *z = (self.new_z if up else self.z) + self.row(index)
        if up:
            self.component_mixture.draw(
                pick(&self.component_mixture.weights[0], self.component_mixture.size, 1, self.rng),
                z, self.rng)
            self.set_values(self.row(index), self.d)
        if not self.cross(up, -self.component_mixture.log_ratio(z)):
            return 0
        # Births are later aimed at where components come and go.
        memcpy(&self.turnover[self.turned % self.turnover.shape[0], 0], z, self.d * sizeof(double))
        self.turned += 1
        return 1

    cdef double nearness(
        self, const double *z, Py_ssize_t k, Py_ssize_t index, Py_ssize_t summed
    ) noexcept nogil:
        """Fill `closeness` with each row's weight as the partner of one; return their sum."""
        cdef Py_ssize_t j, c
        cdef double total = 0, weight, scale
        for j in range(k):
            weight = j != index
            for c in range(self.d):
                if c != summed:
                    scale = self.scales[self.m + c]
                    weight *= scale / (scale + fabs(z[self.row(j) + c] - z[self.row(index) + c]))
            self.closeness[j] = weight
            total += weight
        return total

    cdef int split_or_merge(self, bint up, Py_ssize_t summed) except -1 nogil:
        """Turn one component into two near it, or the reverse.

        Parameter `summed`, if not -1, is shared out between the two, as an amplitude or a weight
        should be. The other scores keep their mean, weighted by those shares.
        """
        cdef Py_ssize_t k = self.k + up, first, second, c  # in the state that has the pair
        cdef double share, gap, scale, span, total = 0, log_ratio = 0
        cdef Prior *prior = &self.priors.each[self.m + summed]
        if k < 2:
            return 0
        if up:
            first, second = below(self.rng, k - 1), below(self.rng, k)
            first += first >= second
        else:
            first = below(self.rng, k)
            total = self.nearness(self.z, k, first, summed)
            if not total > 0:
                return 0
            second = pick(&self.closeness[0], k, total, self.rng)
        self.resize(second, up)
        cdef Py_ssize_t one = self.row(first - (first > second))
        cdef Py_ssize_t a = self.row(first), b = self.row(second)
        cdef double *z = (self.z if up else self.new_z) + one
        cdef double *x = (self.x if up else self.new_x) + one
        cdef double *pair_z = self.new_z if up else self.z
        cdef double *pair_x = self.new_x if up else self.x
        share = uniform(self.rng)
        if summed >= 0:
            # A positive amount is cut at random; of a signed one, the prior gives one part.
            c = summed
            if up:
                pair_x[b + c] = (
                    share * x[c] if prior.x[0] > 0 else value_at(prior, normal(self.rng)))
                pair_x[a + c] = x[c] - pair_x[b + c]
            else:
                x[c] = pair_x[a + c] + pair_x[b + c]
            share = fabs(pair_x[b + c]) / (fabs(pair_x[a + c]) + fabs(pair_x[b + c]))
            log_ratio = log_prior_at(prior, pair_x[b + c], &pair_z[b + c])
            log_ratio += log(x[c]) if prior.x[0] > 0 else -log_ratio
            log_ratio += log_prior_at(prior, pair_x[a + c], &pair_z[a + c])
            log_ratio -= log_prior_at(prior, x[c], &z[c])
            if not fabs(log_ratio + share) < INFINITY:
                return 0
        for c in range(self.d):
            if c == summed:
                continue
            # The gap is equally likely at every order of magnitude from a stride to REACH.
            scale = self.scales[self.m + c]
            span = log1p(REACH / scale)
            prior = &self.priors.each[self.m + c]
            if up:
                gap = scale * expm1(span * uniform(self.rng)) * (2 * below(self.rng, 2) - 1)
                pair_z[a + c], pair_z[b + c] = z[c] - share * gap, z[c] + (1 - share) * gap
                pair_x[a + c] = value_at(prior, pair_z[a + c])
                pair_x[b + c] = value_at(prior, pair_z[b + c])
            else:
                gap = pair_z[b + c] - pair_z[a + c]
                if fabs(gap) > REACH:
                    return 0
                z[c] = pair_z[a + c] + share * gap
                x[c] = value_at(prior, z[c])
            log_ratio += log(2 * span * (scale + fabs(gap))) - 0.5 * log(2 * M_PI)
            log_ratio -= 0.5 * (pair_z[a + c] ** 2 + pair_z[b + c] ** 2 - z[c] ** 2)
        if up:
            total = self.nearness(pair_z, k, first, summed)
        return self.cross(up, log_ratio + log((k - 1) * self.closeness[second] / total))

    cdef int scout(self) except -1 nogil:
        """For warm-up alone: force a birth, let it climb while it gains, then offer its death."""
        cdef Py_ssize_t c, index = self.k, at = self.row(self.k), idle = 0
        cdef double before
        if not self.allows(True):
            return 0
        self.resize(index, True)
        for c in range(self.d):
            self.new_z[at + c] = normal(self.rng)
        self.set_values(at, self.d)
        self.likelihood.evaluate(self.new_x, at + self.d, &self.new_value)
        if self.new_value == -INFINITY:
            return 0
        self.accept()
        self.k += 1
        for _ in range(MAX_POLISH):
            before = self.value
            for c in range(self.d):
                self.along_axis(at + c, True)
            idle = 0 if self.value > before + 1 else idle + 1
            if idle == 2:
                break
        return self.birth_or_death(False, index)

    cdef int move(self, Py_ssize_t kind, double *gain) except -1 nogil:
        cdef bint up = self.rising[kind]
        cdef Py_ssize_t rows = self.k + up
        if kind >= BIRTH:
            if not self.allows(up):
                pass
            elif kind >= SPLIT:
                gain[0] = self.split_or_merge(up, kind - SPLIT - 1)
            elif self.ordered and uniform(self.rng) < 0.7:  # nested models grow at the end
                gain[0] = self.birth_or_death(up, rows - 1)
            else:
                gain[0] = self.birth_or_death(up, below(self.rng, rows))
            self.rising[kind] = up if gain[0] else not up
        elif self.row(self.k) == 0:
            pass
        elif kind == AXIS:
            self.choose_block()
            self.along_axis(self.at + below(self.rng, self.n), uniform(self.rng) < 0.2)
        elif kind == LOCAL:
            self.along_cluster(gain)
        elif kind == REDRAW:
            self.redraw(gain)
        else:
            self.along_past(<Move>kind, gain)
        return 0

    cdef int advance(self, int64_t moves) except -1 nogil:
        cdef Py_ssize_t kind
        cdef int64_t evaluations
        cdef double gain
        for _ in range(moves):
            self.exploring = self.to_explore > 0
            self.to_explore -= self.exploring
            if self.exploring and self.to_explore % MOVES_PER_SCOUT == 0:
                self.scout()
            kind = pick(&self.weights[0], self.weights.shape[0], 1, self.rng)
            evaluations, gain = self.likelihood.evaluations, 0
            self.move(kind, &gain)
            if not self.exploring:
                self.tallies[0, kind] += gain
                self.tallies[1, kind] += fmax(self.likelihood.evaluations - evaluations, 0.2)
                self.tallies[2, kind] += 1
        return 0

    cdef Py_ssize_t fill(
        self, Py_ssize_t done, Py_ssize_t used, int64_t thin, int64_t[::1] counts,
        double[::1] values, double[:, :, ::1] heads, double[:, ::1] rows,
    ) except -1 nogil:
        """Record draws from `done` on while `rows` has room for any; return how many are done."""
        cdef Py_ssize_t i, size
        while done < counts.shape[0]:
            if used + (self.count_prior.shape[0] - 1) * self.d > rows.shape[1]:
                break
            for _ in range(thin):
                self.advance(self.moves)
            counts[done], values[done], size = self.k, self.value, self.k * self.d
            for i in range(self.m):
                heads[0, done, i], heads[1, done, i] = self.x[i], self.z[i]
            for i in range(size):
                rows[0, used + i], rows[1, used + i] = self.x[self.m + i], self.z[self.m + i]
                heads[0, done, self.m + i % self.d] += self.x[self.m + i]
            used += size
            done += 1
        return done

    def run(self, generator, Py_ssize_t draws, int64_t thin):
        """Make draws. Return their counts and log likelihoods, and, as values and as scores,
        their shared parameters followed by the components' sums, and their components."""
        counts, values = np.empty(draws, np.int64), np.empty(draws)
        heads, rows = np.zeros((2, draws, self.m + self.d)), np.empty((2, 0))
        cdef int64_t[::1] count_view = counts
        cdef double[::1] value_view = values
        cdef double[:, :, ::1] head_view = heads
        cdef double[:, ::1] row_view
        cdef Py_ssize_t done = 0, used = 0
        self.rng = bitgen_of(generator)
        while done < draws:
            room = (self.count_prior.shape[0] + (draws - done) * (self.k + 1)) * self.d
            row_view = grown = np.empty((2, used + room))
            grown[:, :used], rows = rows[:, :used], grown
            if self.likelihood.compiled:
                with nogil:
                    done = self.fill(done, used, thin, count_view, value_view, head_view, row_view)
            else:
                done = self.fill(done, used, thin, count_view, value_view, head_view, row_view)
            used = counts[:done].sum() * self.d
        self.state.update(
            z=np.array([self.z[i] for i in range(self.row(self.k))]),
            x=np.array([self.x[i] for i in range(self.row(self.k))]),
            count=self.k, log_likelihood=self.value, to_explore=self.to_explore, turned=self.turned,
        )
        return counts, values, heads, rows[:, :used].reshape(2, used // self.d, self.d)
