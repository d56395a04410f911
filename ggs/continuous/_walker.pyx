"""One chain of `ggs.sample`, under frozen tuning.

With q the mixture's density, every move needs only the log importance weight w = log f - log q. A
step tries independent candidates from q, and then makes local moves. A local move picks a
component by its responsibility (the Q-step), given which the log density of z is w plus the
component's own.

A walker never calls the density. It stops at each point whose value it needs, so the same code
serves one chain on a compiled target and many chains whose calls go out in batches.
"""
cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, M_PI, ceil, cos, exp, log, sin, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from ggs._core cimport Target, bitgen_of, bitgen_t, exponential, gamma, normal, pick, uniform
from ggs.continuous._mixture cimport CompiledStudent, Mixture

import numpy as np

cpdef enum Move:
    LINE, ELLIPSE, SCALE

cdef enum:
    NO_MOVE = -1
    MAX_SHRINKS = 100  # each takes off a factor of about 1.6, so only rounding gets this far

cdef double LINE_WIDTH = 7  # of a bracket on a standard normal
cdef double WIDER = 8  # one bracket in this many is this much wider, and so on
cdef double SCALE_WIDTH = 4  # of a bracket on the log of a coordinate
cdef double SCALE_SHARE = 0.125  # of the moves that follow no ellipse


cdef struct Bracket:
    double left, right, t
    uint64_t stream  # the state of a SplitMix64, so that looking ahead spends no random number
    int shrinks


cdef inline void next_place(Bracket *bracket) noexcept nogil:
    """Shrink a bracket to its last place, which missed the slice, and draw the next."""
    cdef uint64_t bits
    if bracket.shrinks and bracket.t < 0:
        bracket.left = bracket.t
    elif bracket.shrinks:
        bracket.right = bracket.t
    bracket.shrinks += 1
    bracket.stream += 0x9E3779B97F4A7C15ULL
    bits = (bracket.stream ^ (bracket.stream >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    bits = (bits ^ (bits >> 31)) >> 11
    bracket.t = bracket.left + (bracket.right - bracket.left) * (bits / 9007199254740992.0)


@cython.final
cdef class Walker:
    """Makes `count` draws, `thin` steps apart, from the point x, whose step number is `step`.

    `candidates` are draws from the mixture for all those steps, and `values` the log density there.
    """
    cdef Mixture mixture
    cdef object generator
    cdef bitgen_t *rng
    cdef Py_ssize_t d
    # The mix of moves.
    cdef int64_t tries, turns, thin
    cdef double chance, elliptical, stuck
    # The chain. `origin` numbers the evaluation that gave its point: candidates first.
    cdef double[::1] x, z, new_x, new_z, kept_z, axis
    cdef double value, weight
    cdef int64_t origin, first_step, step, turn
    cdef Py_ssize_t likeliest
    cdef const double[:, ::1] candidates
    cdef const double[::1] values
    # The move under way.
    cdef int move
    cdef PyObject *student
    cdef Py_ssize_t line
    cdef Bracket bracket
    cdef double level
    # What is recorded.
    cdef double[:, ::1] draws_view, weights_view, jumps_view, costs_view
    cdef double[::1] density_view
    cdef int64_t[::1] origins_view
    cdef int32_t[::1] components_view
    cdef readonly object draws, log_density, log_weights, origins, components, squared_jumps, costs

    def __init__(
        self, Mixture mixture, moves, x, double value, int64_t step, generator, candidates, values,
        Py_ssize_t count, int64_t thin,
    ):
        self.mixture, self.d, self.thin = mixture, mixture.d, thin
        self.generator, self.rng = generator, bitgen_of(generator)
        self.tries, self.turns = moves.candidates, max(1, <int64_t>ceil(moves.local))
        self.chance = moves.local / self.turns
        self.elliptical, self.stuck = moves.elliptical, moves.stuck
        self.x, self.z, self.new_x, self.new_z, self.kept_z, self.axis = np.tile(x, (6, 1))
        self.value, self.weight = value, value - mixture.log_density(&self.x[0])
        self.likeliest = mixture.likeliest
        self.origin, self.first_step, self.turn, self.move = -1, step, -1, NO_MOVE
        self.candidates, self.values = candidates, values
        self.draws_view = self.draws = np.empty((count, self.d))
        self.density_view = self.log_density = np.empty(count)
        # Of each draw, and then of the candidates of its last step.
        self.weights_view = self.log_weights = np.empty((count, 1 + self.tries))
        self.origins_view = self.origins = np.empty(count, np.int64)
        self.components_view = self.components = np.empty(count, np.int32)
        self.jumps_view = self.squared_jumps = np.zeros((len(Move), self.d))  # in z, by move
        self.costs_view = self.costs = np.zeros((2, len(Move)))  # calls and moves

    cdef void try_candidates(self) noexcept nogil:
        """Metropolis-Hastings with independent candidates: an R-set of two points."""
        cdef Py_ssize_t c, i, row = self.step // self.thin
        cdef double weight
        for c in range(self.tries):
            i = self.step * self.tries + c
            weight = -INFINITY
            if self.values[i] > -INFINITY:
                weight = self.values[i] - self.mixture.log_density(&self.candidates[i, 0])
                if weight == INFINITY:  # rounding put it on the edge of its transform
                    weight = -INFINITY
            self.weights_view[row, 1 + c] = weight
            if weight > self.weight - exponential(self.rng):
                self.accept(&self.candidates[i, 0], self.values[i], weight, i)

    cdef void accept(
        self, const double *x, double value, double weight, int64_t origin
    ) noexcept nogil:
        memcpy(&self.x[0], x, self.d * sizeof(double))
        self.value, self.weight, self.origin = value, weight, origin
        self.likeliest = self.mixture.likeliest

    cdef double choose_component(self) noexcept nogil:
        """The Q-step. Whitens the point by the component that it picks, and returns |z|^2."""
        if self.mixture.size > 1:
            self.mixture.log_density(&self.x[0])
        cdef Py_ssize_t k = pick(
            &self.mixture.shares[0], self.mixture.size, self.mixture.total, self.rng)
        self.student = self.mixture.students[k]
        (<CompiledStudent>self.student).transform.forward(&self.x[0], &self.new_x[0])
        return (<CompiledStudent>self.student).whiten(&self.new_x[0], &self.z[0])

    cdef inline double log_chance(self, double weight) noexcept nogil:
        """The log of the chance of a local move. It depends on the point, so it enters the slice.

        Where the weight is so high that candidates are seldom accepted, the move is certain.
        """
        return 0 if weight > self.stuck or self.chance == 1 else log(self.chance)

    cdef double extra(self, const double *z) noexcept nogil:
        """What the log density along the move's curve has beside w."""
        cdef Py_ssize_t i
        cdef double square = 0, dof = (<CompiledStudent>self.student).dof
        for i in range(self.d):
            square += z[i] * z[i]
        cdef double total = (<CompiledStudent>self.student).log_radial(square)
        if self.move == ELLIPSE:  # less the Student-t that the ellipses leave invariant
            total += 0.5 * (dof + self.d) * log(dof + square)
        elif self.move == SCALE:  # the Jacobian, and the chance of picking this coordinate
            total += 1.5 * log(z[self.line] * z[self.line]) - log(square)
        return total

    cdef double begin_line(self) noexcept nogil:
        """A slice along one direction. Returns the width of its bracket, as the next two do."""
        cdef double width = LINE_WIDTH
        self.move = LINE
        self.line = ((self.first_step + self.step) * self.turns + self.turn) % self.d
        while uniform(self.rng) * WIDER < 1:
            width *= WIDER
        return width

    cdef double begin_ellipse(self, double square) noexcept nogil:
        """Elliptical slice sampling about a Student-t (Nishihara, Murray and Adams 2014)."""
        cdef Py_ssize_t i
        cdef double dof = (<CompiledStudent>self.student).dof
        cdef double scale = sqrt((dof + square) / (2 * gamma(self.rng, (dof + self.d) / 2)))
        self.move = ELLIPSE
        for i in range(self.d):
            self.axis[i] = scale * normal(self.rng)
        return 2 * M_PI

    cdef double begin_scale(self, double square) noexcept nogil:
        """A slice on the log of a far coordinate, which lines would take long to bring back."""
        cdef Py_ssize_t i
        self.move = SCALE
        for i in range(self.d):
            self.axis[i] = self.z[i] * self.z[i]
        self.line = pick(&self.axis[0], self.d, square, self.rng)
        return SCALE_WIDTH

    cdef void begin_slice(self) noexcept nogil:
        cdef double width, square = self.choose_component()
        if uniform(self.rng) < self.elliptical:
            width = self.begin_ellipse(square)
        elif uniform(self.rng) < SCALE_SHARE:
            width = self.begin_scale(square)
        else:
            width = self.begin_line()
        self.level = self.weight + self.extra(&self.z[0]) + self.log_chance(self.weight)
        self.level -= exponential(self.rng)
        self.bracket.left = -width * uniform(self.rng)
        self.bracket.right = self.bracket.left + width
        self.bracket.stream, self.bracket.shrinks = self.rng.next_uint64(self.rng.state), 0
        self.costs_view[1, self.move] += 1

    cdef bint propose(self, Bracket *bracket, double *x) noexcept nogil:
        """Write the move's next point inside the bounds, or return False if it has no more."""
        cdef Py_ssize_t i
        cdef double c, s
        while bracket.shrinks < MAX_SHRINKS:
            next_place(bracket)
            memcpy(&self.new_z[0], &self.z[0], self.d * sizeof(double))
            if self.move == LINE:
                self.new_z[self.line] += bracket.t
            elif self.move == SCALE:
                self.new_z[self.line] *= exp(bracket.t)
            elif self.move == ELLIPSE:
                c, s = cos(bracket.t), sin(bracket.t)
                for i in range(self.d):
                    self.new_z[i] = self.z[i] * c + self.axis[i] * s
            if (<CompiledStudent>self.student).place(&self.new_z[0], x):
                return True
        return False

    cdef bint advance(self) noexcept nogil:
        """Go on until the density is needed at `new_x`. False once all the draws are made."""
        cdef Py_ssize_t row
        while self.step < self.density_view.shape[0] * self.thin:
            if self.move != NO_MOVE:
                if self.propose(&self.bracket, &self.new_x[0]):
                    return True
                self.move = NO_MOVE
            if self.turn < 0:
                self.try_candidates()
            self.turn += 1
            if self.turn < self.turns:
                if self.weight > self.stuck or (self.chance and uniform(self.rng) < self.chance):
                    self.begin_slice()
            else:
                row = self.step // self.thin
                memcpy(&self.draws_view[row, 0], &self.x[0], self.d * sizeof(double))
                self.density_view[row], self.weights_view[row, 0] = self.value, self.weight
                self.origins_view[row], self.components_view[row] = self.origin, self.likeliest
                self.step, self.turn = self.step + 1, -1
        return False

    cdef bint supply(self, double value, int64_t origin) noexcept nogil:
        """Take the density at `new_x`. True if that ends the move."""
        cdef Py_ssize_t i
        cdef double weight, height
        self.costs_view[0, self.move] += 1
        if not value > -INFINITY:
            return False
        weight = value - self.mixture.log_density(&self.new_x[0])
        height = weight + self.extra(&self.new_z[0]) + self.log_chance(weight)
        if not self.level < height < INFINITY:
            return False
        for i in range(self.d):
            self.jumps_view[self.move, i] += (self.new_z[i] - self.z[i]) ** 2
        self.accept(&self.new_x[0], value, weight, origin)
        self.move = NO_MOVE
        return True

    cdef int call_on(self, Target target, double[::1] whole, Py_ssize_t[::1] free) except -1 nogil:
        cdef double value
        cdef Py_ssize_t i
        while self.advance():
            for i in range(self.d):
                whole[free[i]] = self.new_x[i]
            target.evaluate(&whole[0], whole.shape[0], &value)
            self.supply(value, 0)
        return 0

    def run(self, Target target, double[::1] whole, Py_ssize_t[::1] free):
        """Make all the draws, one call at a time. The target gets `whole`, with x at `free`."""
        if target.compiled:
            with nogil:
                self.call_on(target, whole, free)
        else:
            self.call_on(target, whole, free)

    cdef Py_ssize_t ask(self, double *points, Py_ssize_t depth) noexcept nogil:
        """Write the point needed now, and those that will be if each in turn misses the slice."""
        cdef Py_ssize_t count = 1
        if not self.advance():
            return 0
        cdef Bracket ahead = self.bracket
        memcpy(points, &self.new_x[0], self.d * sizeof(double))
        memcpy(&self.kept_z[0], &self.new_z[0], self.d * sizeof(double))
        while count < depth and self.propose(&ahead, points + count * self.d):
            count += 1
        memcpy(&self.new_z[0], &self.kept_z[0], self.d * sizeof(double))
        return count

    cdef void tell(self, const double *values, Py_ssize_t count, int64_t origin) noexcept nogil:
        """Take the values at the points of `ask`, up to the first that ends the move."""
        cdef Py_ssize_t i
        for i in range(count):
            if i:
                self.advance()
            if self.supply(values[i], origin + i):
                return


def run_together(list walkers, evaluate, Py_ssize_t width, Py_ssize_t most_ahead):
    """Make the draws of all walkers, with one call of ``evaluate`` on many points a round.

    A round has up to ``width`` points, ``most_ahead`` of them from one walker. Looking ahead
    changes no draw. Rows are numbered, for `origins`, after each walker's own candidates.
    """
    cdef Walker walker
    cdef Py_ssize_t i, total, depth, first, earlier = 0, d = (<Walker>walkers[0]).d
    cdef const double[::1] values
    cdef Py_ssize_t[::1] counts = np.empty(len(walkers), np.intp)
    buffer = np.empty((len(walkers) * most_ahead, d))
    cdef double[:, ::1] points = buffer
    cdef Py_ssize_t active = len(walkers)
    while True:
        depth, total, active = min(max(width // active, 1), most_ahead), 0, 0
        for i, walker in enumerate(walkers):
            counts[i] = walker.ask(&points[total, 0], depth)
            total += counts[i]
            active += counts[i] > 0
        if not active:
            return
        values, first = evaluate(buffer[:total].copy()), 0
        for i, walker in enumerate(walkers):
            if counts[i]:
                walker.tell(&values[first], counts[i], walker.values.shape[0] + earlier + first)
            first += counts[i]
        earlier += total
