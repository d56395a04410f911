"""Moves that change the count by the max-s step, and the loop over all moves.

Components are an ordered list, and a new one may take any row, so the moves are exact whether or
not the likelihood depends on the order. Each kind of jump keeps its direction, up or down, until
it is refused (Gagnon and Doucet 2021), so the count travels instead of diffusing.
"""
cimport cython
from libc.math cimport INFINITY, M_PI, expm1, fabs, log, log1p
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memmove

from ggs._core cimport (
    below, bitgen_of, exponential, exponentiate, max_s_step, normal, pick, uniform,
)
from ggs.components._proposals cimport Peak, draw_roles, merge_peaks, split_peak
from ggs.components._within cimport (
    AXIS, BIRTH, GROUP, LOCAL, REDRAW, SPLIT, Move, Within,
)
from ggs.model._maps cimport Prior, log_prior_at, value_at

import numpy as np

from ggs.errors import density_error

cdef double REACH = 4  # the widest split, in scores
cdef double RESPLITS = 0.35  # their part of the splits and merges
cdef double LOG_ROOT_TAU = 0.5 * log(2 * M_PI)
cdef enum:
    STEPS_PER_SCOUT = 3
    MAX_POLISH = 60
    SCOUT_TRIES = 4  # for each move in a step
    MAX_GROUP = 4

cdef struct Pair:
    Py_ssize_t first, second, summed
    Peak peak


cdef inline bint in_values(Pair *pair, Py_ssize_t c) noexcept nogil:
    """Whether a split treats parameter c by its value rather than by its score."""
    return c == pair.summed or c == pair.peak.place or c == pair.peak.width


@cython.final
cdef class Chain(Within):
    """Advances one chain's state in place."""
    cdef dict state
    cdef object layout
    cdef const double[::1] count_prior, weights
    cdef signed char[::1] rising
    cdef double[:, ::1] tallies, turnover, passing
    cdef double[::1] closeness
    # A pair of components as one and its split: for the summed parameter, the total and the
    # second's value; for the others, the weighted mean score and the gap. `share` is the weight.
    cdef double[::1] whole, parts
    cdef double share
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
        self.passing = np.empty((MAX_GROUP, self.d))
        self.whole, self.parts = np.empty((2, self.d))

    cdef inline Py_ssize_t row(self, Py_ssize_t index) noexcept nogil:
        return self.m + index * self.d

    cdef int resize(self, Py_ssize_t k, Py_ssize_t index, bint up) except -1 nogil:
        """Put a blank row at `index` among the candidate's k, or take that row out."""
        cdef Py_ssize_t at = self.row(index), source = at + (not up) * self.d
        cdef size_t rest = (self.row(k) - source) * sizeof(double)
        if up and k + 2 == self.count_prior.shape[0]:
            with gil:
                raise density_error(
                    f"the count has reached its limit of {k:,}: the posterior may be "
                    "improper, or the prior's tail too heavy. The state is {point}",
                    self.layout.point(np.array(<double[:self.row(self.k)]>self.x)),
                )
        memmove(self.new_z + at + up * self.d, self.new_z + source, rest)
        memmove(self.new_x + at + up * self.d, self.new_x + source, rest)
        return 0

    cdef inline bint allows(self, Py_ssize_t k) noexcept nogil:
        return 0 <= k < self.count_prior.shape[0] and self.count_prior[k] > -INFINITY

    cdef int cross(self, Py_ssize_t k, double log_ratio) except -1 nogil:
        """The R-step between the state and the candidate of k rows.

        `log_ratio` is that of the larger one's weight to the smaller one's, apart from the
        likelihood and the count's prior. Returns whether the chain moved.
        """
        cdef double[2] weights
        cdef bint up = k > self.k
        cdef Py_ssize_t member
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

    cdef int birth_or_death(self, bint up, Py_ssize_t n, bint last) except -1 nogil:
        """Add n components from the mixture, or remove n: in any rows, or in the `last`."""
        cdef Py_ssize_t i, index, k = self.k
        cdef double log_ratio = 0
        cdef double *z
        cdef Py_ssize_t clusters = self.component_mixture.size
        self.copy()
        for i in range(n):
            index = k + up - 1 if last else below(self.rng, k + up)
            z = self.new_z + self.row(index)
            if up:
                self.resize(k, index, True)
                self.component_mixture.draw(
                    pick(&self.component_mixture.weights[0], clusters, 1, self.rng), z, self.rng)
                self.set_values(self.row(index), self.d)
            log_ratio -= self.component_mixture.log_ratio(z)
            memcpy(&self.passing[i, 0], z, self.d * sizeof(double))
            if not up:
                self.resize(k, index, False)
            k += 2 * up - 1
        if not self.cross(k, log_ratio):
            return 0
        for i in range(n):  # births are later aimed at where components come and go
            z = &self.turnover[self.turned % self.turnover.shape[0], 0]
            memcpy(z, &self.passing[i, 0], self.d * sizeof(double))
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

    cdef double describe(
        self, const double *z, const double *x, Py_ssize_t k, Pair pair
    ) noexcept nogil:
        """Express a pair as the `whole` that it would merge into and the `parts` of the split.

        Returns the log of the pair's prior density, and of its chance to be chosen, over the
        density of proposing those parts.
        """
        cdef Py_ssize_t c = pair.summed, a = self.row(pair.first), b = self.row(pair.second)
        cdef Prior *priors = self.priors.each + self.m
        cdef double total = self.nearness(z, k, pair.first, c), gap, scale, unused
        total = log((k - 1) * self.closeness[pair.second] / total)
        if pair.peak.place >= 0:
            total += merge_peaks(pair.peak, x + a, x + b, &self.whole[0], &self.share)
        elif c >= 0:
            self.whole[c], self.parts[c] = x[a + c] + x[b + c], x[b + c]
            self.share = fabs(x[b + c]) / (fabs(x[a + c]) + fabs(x[b + c]))
            if priors[c].x[0] > 0:
                total += log(self.whole[c])
            else:
                total -= log_prior_at(priors + c, x[b + c], &unused)
        for c in range(self.d):
            if in_values(&pair, c):
                total += log_prior_at(priors + c, x[a + c], &unused)
                total += log_prior_at(priors + c, x[b + c], &unused)
            else:
                self.parts[c] = gap = z[b + c] - z[a + c]
                self.whole[c] = z[a + c] + self.share * gap
                scale = self.scales[self.m + c]
                total += log((fabs(gap) < REACH) * 2 * log1p(REACH / scale) * (scale + fabs(gap)))
                total -= 0.5 * (z[a + c] * z[a + c] + z[b + c] * z[b + c]) + 2 * LOG_ROOT_TAU
        return total

    cdef void draw_part(self, Py_ssize_t c, Py_ssize_t summed) noexcept nogil:
        cdef Prior *prior = &self.priors.each[self.m + c]
        cdef double scale = self.scales[self.m + c]
        if c != summed:  # a gap, as likely at each order of magnitude from a stride to REACH
            self.parts[c] = scale * expm1(log1p(REACH / scale) * uniform(self.rng))
            self.parts[c] *= 2 * below(self.rng, 2) - 1
        elif prior.x[0] > 0:  # a positive amount is cut at random
            self.parts[c] = uniform(self.rng) * self.whole[c]
        else:
            self.parts[c] = value_at(prior, normal(self.rng))

    cdef double place_pair(self, Py_ssize_t k, Pair pair) noexcept nogil:
        """The inverse of `describe`, into the candidate; it returns the same."""
        cdef Py_ssize_t c = pair.summed, a = self.row(pair.first), b = self.row(pair.second)
        cdef double *z = self.new_z
        cdef double *x = self.new_x
        cdef Prior *priors = self.priors.each + self.m
        if pair.peak.place >= 0:
            split_peak(pair.peak, &self.whole[0], self.share, x + a, x + b, self.rng)
        elif c >= 0:
            x[a + c], x[b + c] = self.whole[c] - self.parts[c], self.parts[c]
            self.share = fabs(x[b + c]) / (fabs(x[a + c]) + fabs(x[b + c]))
        for c in range(self.d):
            if in_values(&pair, c):
                if log_prior_at(priors + c, x[a + c], z + a + c) == -INFINITY:
                    return -INFINITY
                if log_prior_at(priors + c, x[b + c], z + b + c) == -INFINITY:
                    return -INFINITY
            else:
                z[a + c] = self.whole[c] - self.share * self.parts[c]
                z[b + c] = z[a + c] + self.parts[c]
                x[a + c], x[b + c] = value_at(priors + c, z[a + c]), value_at(priors + c, z[b + c])
        return self.describe(z, x, k, pair)

    cdef double log_prior_of_whole(self, Pair pair) noexcept nogil:
        cdef Py_ssize_t c
        cdef double total = 0, unused
        for c in range(self.d):
            if in_values(&pair, c):
                total += log_prior_at(&self.priors.each[self.m + c], self.whole[c], &unused)
            else:
                total -= 0.5 * self.whole[c] * self.whole[c] + LOG_ROOT_TAU
        return total

    cdef int split(self, Py_ssize_t summed, Peak peak) except -1 nogil:
        """Turn one component into two near it.

        Parameter `summed`, if not -1, is shared out between the two, as an amplitude or a weight
        should be. The other scores keep their mean, weighted by those shares. A `peak` narrows
        as its halves move apart.
        """
        cdef Py_ssize_t c, first = below(self.rng, self.k), second = below(self.rng, self.k + 1)
        cdef Pair pair
        pair.first, pair.second = first + (first >= second), second
        pair.summed, pair.peak = summed, peak
        self.copy()
        self.resize(self.k, second, True)
        self.share = uniform(self.rng)
        for c in range(self.d):
            self.whole[c] = (self.x if in_values(&pair, c) else self.z)[self.row(first) + c]
            self.draw_part(c, summed)
        cdef double log_ratio = self.place_pair(self.k + 1, pair) - self.log_prior_of_whole(pair)
        return self.cross(self.k + 1, log_ratio)

    cdef double choose_pair(self, Pair *pair) noexcept nogil:
        """Draw a component and a partner near it, and `describe` them."""
        pair.first, self.share = below(self.rng, self.k), uniform(self.rng)
        cdef double total = self.nearness(self.z, self.k, pair.first, pair.summed)
        pair.second = pick(&self.closeness[0], self.k, total, self.rng)
        return self.describe(self.z, self.x, self.k, pair[0])

    cdef int merge(self, Py_ssize_t summed, Peak peak) except -1 nogil:
        cdef Pair pair
        pair.summed, pair.peak = summed, peak
        cdef double log_ratio = self.choose_pair(&pair)
        log_ratio -= self.log_prior_of_whole(pair)
        cdef Py_ssize_t c, at = self.row(pair.first - (pair.first > pair.second))
        cdef Prior *priors = self.priors.each + self.m
        self.copy()
        self.resize(self.k, pair.second, False)
        for c in range(self.d):
            if in_values(&pair, c):
                self.new_x[at + c] = self.whole[c]
                log_prior_at(priors + c, self.whole[c], self.new_z + at + c)
            else:
                self.new_z[at + c] = self.whole[c]
                self.new_x[at + c] = value_at(priors + c, self.whole[c])
        return self.cross(self.k - 1, log_ratio)

    cdef int resplit(self, Py_ssize_t summed) except -1 nogil:
        """Redraw one part of a pair's split, which leads two that share a peak toward a merge."""
        cdef Pair pair
        pair.summed, pair.peak.place, pair.peak.width = summed, -1, -1
        cdef double log_ratio = -self.choose_pair(&pair)
        self.copy()
        self.draw_part(below(self.rng, self.d), summed)
        log_ratio += self.place_pair(self.k, pair)
        if fabs(log_ratio) < INFINITY:
            self.likelihood.evaluate(self.new_x, self.row(self.k), &self.new_value)
            if (self.new_value - self.value) + log_ratio >= -exponential(self.rng):
                self.accept()
        return 0

    cdef int scout(self) except -1 nogil:
        """For warm-up alone: seek a birth that gains, force it or the last one tried, let it
        climb, and then offer its death."""
        cdef Py_ssize_t c, at = self.row(self.k), idle = 0
        cdef double before
        if not self.allows(self.k + 1):
            return 0
        self.copy()
        self.resize(self.k, self.k, True)
        for _ in range(SCOUT_TRIES * self.moves):
            for c in range(self.d):
                self.new_z[at + c] = normal(self.rng)
            self.set_values(at, self.d)
            self.likelihood.evaluate(self.new_x, at + self.d, &self.new_value)
            if self.new_value > self.value + 3:
                break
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
        return self.birth_or_death(False, 1, True)

    cdef int move(self, Py_ssize_t kind, double *gain) except -1 nogil:
        cdef bint up = self.rising[kind]
        cdef Py_ssize_t entry, n = 1
        cdef Py_ssize_t summed = kind - SPLIT - 1
        cdef Peak peak
        if kind == GROUP:
            n = max(2, 1 + below(self.rng, MAX_GROUP))
        if kind >= SPLIT and uniform(self.rng) < (RESPLITS if summed >= 0 else 0):
            if self.k > 1:
                self.resplit(summed)
        elif kind >= BIRTH:
            if not self.allows(self.k + (n if up else -n)) or (kind >= SPLIT and self.k + up < 2):
                pass
            elif kind >= SPLIT:
                peak = draw_roles(self.priors.each + self.m, self.d, summed, self.rng)
                gain[0] = self.split(summed, peak) if up else self.merge(summed, peak)
            else:  # nested models grow at the end
                gain[0] = self.birth_or_death(up, n, self.ordered and uniform(self.rng) < 0.7)
            self.rising[kind] = up if gain[0] else not up
        elif self.row(self.k) == 0:
            pass
        elif kind == AXIS:
            self.choose_block()
            entry = self.at + below(self.rng, self.n)
            if uniform(self.rng) < 0.3:
                self.reflect(entry)
            self.along_axis(entry, uniform(self.rng) < 0.2)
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
            if self.exploring and self.to_explore % (STEPS_PER_SCOUT * self.moves) == 0:
                self.scout()
            kind = pick(&self.weights[0], self.weights.shape[0], 1, self.rng)
            evaluations, gain = self.likelihood.evaluations, 0
            self.move(kind, &gain)
            if not self.exploring:
                self.tallies[0, kind] += gain
                evaluations = self.likelihood.evaluations - evaluations
                self.tallies[1, kind] += evaluations if evaluations else 0.2  # no move is free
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
