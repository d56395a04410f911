"""The loop of algorithm 1.1."""
cimport cython
from libc.math cimport INFINITY, NAN, fmax, isnan
from libc.stdint cimport int64_t

from ggs._core cimport bitgen_of, bitgen_t, exponentiate, max_s_row, pick
from ggs.generalized._states cimport StateDensity, bounded, copy_of, key_of, number_from

import itertools

import numpy as np

from ggs.errors import SamplerError, density_error, show

cpdef enum Rule:
    PLAIN, METROPOLIS, MAX, CUSTOM

cdef enum:
    # Mistakes show early, so reversibility checks thin out until they cost nothing.
    FIRST_CHECK = 8, EARLY_STEPS = 64, INTERVAL = 1024


@cython.final
cdef class Moves:
    """The Q-step and the R-step of a `GeneralizedGibbsSampler`, for one thread.

    It holds one R-set at a time: its members, of which the first `split` are the first part, and
    their log densities and weights.
    """
    cdef readonly StateDensity density
    cdef readonly list members
    cdef readonly Py_ssize_t split, current
    cdef readonly int64_t step
    cdef object sampler, q_step, log_q, r_set, log_g
    cdef bint remembers, trusted
    cdef Rule rule
    cdef double[::1] log_f, weights

    def __init__(self, sampler, StateDensity density):
        self.sampler, self.density = sampler, density
        self.q_step, self.log_q = sampler._q_step, sampler._log_q
        self.r_set, self.log_g = sampler._r_set, sampler._log_g
        self.remembers, self.trusted = sampler._first_y is not None, sampler._trusted
        self.rule = sampler._rule
        self.log_f, self.weights = np.empty(2), np.empty(2)

    cpdef object draw_y(self, x, y, rng):
        """The Q-step."""
        if not self.remembers:
            return copy_of(self.q_step(copy_of(x), rng))
        return copy_of(self.q_step(x if self.trusted else copy_of(x), copy_of(y), rng))

    cpdef object open(self, x, y):
        """List the R-set of (x, y) and return None, or return the function that draws from it."""
        if self.trusted:
            found = self.r_set(x, y)
            if type(found) is not list:
                return found
            self.members, self.current = found, 0
            return None
        given = copy_of(x), copy_of(y)
        found = self.r_set(given[0], given[1])
        if callable(found):
            if self.rule != PLAIN:
                raise SamplerError("an R-set that is drawn from, not listed, needs s='plain'")
            return found
        self.members, self.current = [], -1
        if self.rule == MAX:
            parts = list(itertools.islice(found, 3)) if hasattr(found, "__iter__") else ()
            if len(parts) != 2:
                raise self.malformed(found)
            self.extend(parts[0], given)
            self.split = len(self.members)
            found = parts[1]
        self.extend(found, given)
        self.locate(x, y)
        return None

    cdef object malformed(self, found):
        wanted = "two lists" if self.rule == MAX else "a list"
        return SamplerError(f"r_set must return {wanted} of (x, y) pairs, but gave {show(found)}")

    cdef int extend(self, part, tuple given) except -1:
        if not hasattr(part, "__iter__"):
            raise self.malformed(part)
        for member in bounded(part, "R-set members", given):
            if not isinstance(member, (tuple, list)) or len(member) != 2:
                raise self.malformed(member)
            if member[0] is given[0] and member[1] is given[1]:
                self.current = len(self.members)
            self.members.append((copy_of(member[0]), copy_of(member[1])))
        return 0

    cdef int locate(self, x, y) except -1:
        """Find (x, y) among the members. That r_set handed back its arguments is only a hint."""
        cdef Py_ssize_t i, hint = self.current
        if hint >= 0 and self.members[hint][0] is x and self.members[hint][1] is y:
            return 0
        try:
            key = key_of(x), key_of(y)
            for i in itertools.chain([hint] if hint >= 0 else (), range(len(self.members))):
                if key_of(self.members[i]) == key:
                    self.current = i
                    return 0
        except TypeError:
            if hint < 0:
                raise
        else:
            self.current = self.sampler._locate((x, y), self.members)
        return 0

    cpdef double log_factor(self, x, y) except? -1:
        """log(q_x(y) g(x, y))."""
        cdef double value = 0
        if self.log_q is not None:
            value = self.factor(self.log_q, "log_q", x, y)
        if self.log_g is not None and value > -INFINITY:
            value += self.factor(self.log_g, "log_g", x, y)
        return value

    cdef double factor(self, function, str name, x, y) except? -1:
        result = function(copy_of(x), copy_of(y))
        cdef double value = result if isinstance(result, float) else number_from(result, name)
        if not value < INFINITY:
            raise SamplerError(f"{name} is {value} at {show((x, y))}")
        return value

    cdef int weigh(self, x, y, double log_density) except -1:
        """Fill in the weights w = f q g, scaled so that the largest is 1."""
        cdef Py_ssize_t i, n = len(self.members)
        if n > self.weights.shape[0]:
            self.log_f, self.weights = np.empty(2 * n), np.empty(2 * n)
        for i in range(n):
            point, auxiliary = <tuple>self.members[i]
            known = (i == self.current or point is x) and not isnan(log_density)
            self.log_f[i] = self.weights[i] = log_density if known else self.density.at(point)
            if self.log_f[i] > -INFINITY:
                self.weights[i] += self.log_factor(point, auxiliary)
        if self.weights[self.current] == -INFINITY:
            raise SamplerError(
                f"from {show(x)} the value {show(y)} was drawn, but log_q"
                f"{' or log_g' if self.log_g is not None else ''} says that it cannot be"
            )
        exponentiate(&self.weights[0], n)
        return 0

    cdef int spread(self) except -1:
        """Turn the weights into the probabilities of moving to each member: equation 3."""
        cdef Py_ssize_t i, n = len(self.members)
        cdef double *w = &self.weights[0]
        cdef double own = w[self.current], rest = 0, moving = 0
        if self.rule == MAX:
            max_s_row(w, self.split, n, self.current)
            return 0
        if self.rule == CUSTOM:
            row = self.sampler._custom_row(self.members, [w[i] for i in range(n)], self.current)
            for i in range(n):
                w[i] = row[i]
            return 0
        w[self.current] = 0
        for i in range(n):
            rest += w[i]
        for i in range(n):
            if w[i] > 0:
                w[i] /= rest + own if self.rule == PLAIN else fmax(rest, rest - w[i] + own)
                moving += w[i]
        w[self.current] = own / (rest + own) if self.rule == PLAIN else fmax(1 - moving, 0)
        return 0

    def weights_of(self, x, y, double log_density=NAN):
        """The weights of the open R-set, which is that of (x, y)."""
        self.weigh(x, y, log_density)
        return [self.weights[i] for i in range(len(self.members))]

    def row(self):
        """After `weights_of`: the probability of moving to each member."""
        self.spread()
        return [self.weights[i] for i in range(len(self.members))]

    cpdef tuple draw_from(self, draw, rng):
        """The R-step on a set that is not listed."""
        if self.trusted:
            return draw(rng, self)
        member = draw(rng)
        if not isinstance(member, (tuple, list)) or len(member) != 2:
            raise SamplerError(f"a draw from an R-set must be a pair (x, y), not {show(member)}")
        return copy_of(member[0]), copy_of(member[1])

    def run(self, state, rng, Py_ssize_t draws, int64_t thin):
        """Record the state after every `thin` pairs of a Q-step and an R-step."""
        cdef bitgen_t *bits = bitgen_of(rng)
        cdef double log_density = state.log_density
        cdef int64_t step = state.steps
        cdef Py_ssize_t i, chosen
        cdef list points = []
        values = np.empty(draws)
        cdef double[::1] out = values
        x, y = state.x, state.y
        try:
            for i in range(draws):
                for _ in range(thin):
                    self.step = step = step + 1
                    self.density.origin = x
                    y = self.draw_y(x, y, rng)
                    draw = self.open(x, y)
                    if draw is not None:
                        x, y = self.draw_from(draw, rng)
                        log_density = NAN  # until it is needed
                        continue
                    self.weigh(x, y, log_density)
                    due = step < EARLY_STEPS or step % INTERVAL == 0 or not step & (step - 1)
                    if due and step >= FIRST_CHECK:
                        weights = [self.weights[k] for k in range(len(self.members))]
                        state.evaluations += self.sampler._check_reversibility(self, weights, step)
                    self.spread()
                    chosen = pick(&self.weights[0], len(self.members), 1, bits)
                    log_density = self.log_f[chosen]
                    if chosen != self.current:
                        x, y = <tuple>self.members[chosen]
                if isnan(log_density):
                    log_density = self.density.strictly_at(x)
                    if log_density == -INFINITY:
                        raise density_error(
                            "an exact draw led to {point}, where the log density is -inf", x
                        )
                points.append(x)
                out[i] = log_density
        except Exception as error:
            if getattr(error, "point", None) is None:
                error.add_note(f"The chain was at {show(x)}")
                vars(error)["point"] = x
            raise
        finally:
            state.evaluations += self.density.evaluations
        state.x, state.log_density, state.steps = x, log_density, step
        state.y = y if self.remembers else None
        return points, values
