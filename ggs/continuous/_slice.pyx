"""Slice moves on R^d: one shrink loop, along lines and along ellipses.

A point has three forms: x, which the density sees; u, which a `Chart` may warp and bend;
and z, whitened, with u = centre + z @ directions.
"""
cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, M_PI, cos, exp, fabs, fmax, log, pow, sin, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ggs._core cimport (
    Curve, Target, below, bitgen_of, bitgen_t, exponential, gamma, normal, shrink, uniform,
)
from ggs.continuous._chart cimport Chart

import numpy as np

from ggs.errors import density_error

cpdef enum Bracket:
    STEPPING_OUT, DOUBLING
    GROWING  # quick from any start and at any scale, but not reversible: for warm-up alone

cdef enum:
    MAX_STEPS = 32
    MAX_DOUBLINGS = 20

cdef enum Path:
    LINE, ELLIPSE, TAIL

cdef double FAR = 1e100  # a slice that reaches this far is taken to have no end
cdef double SHELL = 9  # the ratio of |z|^2 across each of the shells that confine an ellipse


@cython.final
cdef class Walker(Curve):
    """Moves one chain's state in place. See `SliceFamily.start` for the entries of the state."""
    cdef dict state
    cdef object layout
    cdef tuple targets
    cdef PyObject **factors
    cdef Py_ssize_t d, m
    cdef bitgen_t *rng
    cdef bint compiled, framed, adapting
    cdef Chart chart
    cdef const double[::1] centre, tails
    cdef const double[:, ::1] directions, inverse
    cdef double[::1] x, u, z, values, widths
    cdef double[:, ::1] jumps, costs
    cdef double dof, elliptical, bracketed, log_jacobian
    cdef int bracket
    cdef int64_t moves, turn, calls
    # The candidate, the levels, and the ellipse's second axis as z and as u.
    cdef double *work
    cdef double *new_x
    cdef double *new_u
    cdef double *new_values
    cdef double *levels
    cdef double *axis_z
    cdef double *axis_u
    cdef double new_log_jacobian, left, right, zz, za, aa, cosine, sine, inner, outer
    cdef Path path
    cdef Py_ssize_t line  # the direction of a line, or the coordinate of a tail

    def __init__(self, tuple targets, layout, Chart chart, dict state):
        cdef Py_ssize_t k
        self.state, self.layout, self.targets = state, layout, targets
        self.chart = chart
        self.x, self.u, self.values = state["x"], state["u"], state["values"]
        self.widths, self.turn, self.moves = state["widths"], state["turn"], state["moves"]
        self.adapting, self.bracket = state["adapting"], state["bracket"]
        self.d, self.m = self.x.shape[0], len(targets)
        self.bracketed = 1
        self.framed = "directions" in state
        if self.framed:
            self.z, self.centre, self.directions = state["z"], state["centre"], state["directions"]
            self.tails, self.inverse = state["tails"], state["inverse"]
            self.dof, self.elliptical = state["dof"], state["elliptical"]
            self.bracketed = state["bracketed"]
            self.jumps, self.costs = state["jumps"], state["costs"]
        self.factors = <PyObject **>malloc(self.m * sizeof(PyObject *))
        self.work = <double *>malloc((4 * self.d + 2 * self.m) * sizeof(double))
        if self.factors == NULL or self.work == NULL:
            raise MemoryError
        self.new_x, self.new_u = self.work, self.work + self.d
        self.axis_z, self.axis_u = self.work + 2 * self.d, self.work + 3 * self.d
        self.new_values, self.levels = self.work + 4 * self.d, self.work + 4 * self.d + self.m
        for k in range(self.m):
            self.factors[k] = <PyObject *>targets[k]
        self.compiled = all([target.compiled for target in targets])
        chart.place(&self.u[0], self.new_x, &self.log_jacobian)

    def __dealloc__(self):
        free(self.factors)
        free(self.work)

    cdef inline double log_reference(self, double square) noexcept nogil:
        """The log density of the Student-t, up to a constant, where |z|^2 is `square`."""
        return -0.5 * (self.dof + self.d) * log(self.dof + square)

    cdef inline bint in_tail(self, Py_ssize_t j, double value) noexcept nogil:
        return fabs(value - self.centre[j]) > self.tails[j]

    cdef int in_slice(self, double t) except -1 nogil:
        return self.contains(t) and (self.bracket != DOUBLING or self.doubles_back(t))

    cdef int contains(self, double t) except -1 nogil:
        cdef Py_ssize_t i
        cdef double extra = 0, c, s, square
        cdef bint moved = False
        cdef const double *u = &self.u[0]
        if self.path == ELLIPSE:
            self.cosine = c = cos(t)
            self.sine = s = sin(t)
            square = self.zz * c * c + 2 * self.za * c * s + self.aa * s * s
            if not self.inner <= square <= self.outer:
                return 0
            for i in range(self.d):
                self.new_u[i] = self.centre[i] + (u[i] - self.centre[i]) * c + self.axis_u[i] * s
            extra = -self.log_reference(square)
        elif self.path == TAIL:
            i = self.line
            memcpy(self.new_u, u, self.d * sizeof(double))
            self.new_u[i] += (u[i] - self.centre[i]) * (exp(t) - 1)
            if not self.in_tail(i, self.new_u[i]):
                return 0
            extra = t
        elif self.framed:
            for i in range(self.d):
                self.new_u[i] = u[i] + t * self.directions[self.line, i]
        else:
            memcpy(self.new_u, u, self.d * sizeof(double))
            self.new_u[self.line] += t
        for i in range(self.d):
            moved |= self.new_u[i] != u[i]
        if not moved:  # rounding must not put the current point outside its own slice
            memcpy(self.new_x, &self.x[0], self.d * sizeof(double))
            memcpy(self.new_values, &self.values[0], self.m * sizeof(double))
            self.new_log_jacobian = self.log_jacobian
            return 1
        if not self.chart.place(self.new_u, self.new_x, &self.new_log_jacobian):
            return 0
        self.calls += 1
        extra += self.new_log_jacobian
        for i in range(self.m):
            (<Target>self.factors[i]).evaluate(self.new_x, self.d, &self.new_values[i])
            if not self.new_values[i] + extra > self.levels[i]:
                return 0
            extra = 0
        return 1

    cdef double gain(self) noexcept nogil:
        """By how much the candidate's log density exceeds the current point's."""
        cdef double gain = self.new_log_jacobian - self.log_jacobian
        cdef Py_ssize_t k
        for k in range(self.m):
            gain += self.new_values[k] - self.values[k]
        return gain

    cdef int refuse_far(self) except -1 nogil:
        """Raise if the candidate, which is in the slice, shows that the slice has no end."""
        cdef Py_ssize_t i
        for i in range(self.d):
            if fabs(self.new_x[i]) > FAR:
                with gil:
                    raise density_error(
                        "the density is flat or improper: from {point} it does not fall off as "
                        f"coordinate {i} goes to {self.new_x[i]:.0e}; add a prior or bounds",
                        self.layout.point(np.array(self.x)),
                    )
        return 0

    cdef int probe(self, double t) except -1 nogil:
        """Look beyond a bracket that met its limit, until the density falls faster than 1 / t."""
        cdef double last = -INFINITY
        while fabs(t) < INFINITY and self.contains(t) and self.gain() > last - 0.7:
            self.refuse_far()
            last = self.gain()
            t *= 2
        return 0

    cdef void draw_levels(self, double extra) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.m):
            self.levels[k] = self.values[k] - exponential(self.rng)
        self.levels[0] += self.log_jacobian + extra

    cdef void accept(self) noexcept nogil:
        memcpy(&self.x[0], self.new_x, self.d * sizeof(double))
        memcpy(&self.u[0], self.new_u, self.d * sizeof(double))
        memcpy(&self.values[0], self.new_values, self.m * sizeof(double))
        self.log_jacobian = self.new_log_jacobian

    cdef int grow(self, double *end, double step) except -1 nogil:
        """Push one end out of the slice, or return 1 where the density is much higher."""
        while fabs(step) < INFINITY and self.contains(end[0]):
            self.refuse_far()
            if self.gain() > 5:
                return 1
            end[0] += step
            step *= 2
        return 0

    cdef int step_out(self, double *end, double step, int64_t most) except -1 nogil:
        for _ in range(most):
            if not self.contains(end[0]):
                return 0
            end[0] += step
        return self.probe(end[0]) if 2 * most >= MAX_STEPS else 0

    cdef int double_out(self) except -1 nogil:
        """Neal's doubling procedure."""
        cdef bint left_in = self.contains(self.left), right_in = self.contains(self.right)
        for _ in range(MAX_DOUBLINGS):
            if not (left_in or right_in):
                return 0
            if uniform(self.rng) < 0.5:
                self.left -= self.right - self.left
                left_in = self.contains(self.left)
            else:
                self.right += self.right - self.left
                right_in = self.contains(self.right)
        return self.probe(self.left if left_in else self.right)

    cdef int doubles_back(self, double t) except -1 nogil:
        """Whether doubling from t could have found this bracket. If so t is the candidate."""
        cdef double left = self.left, right = self.right, width = self.widths[self.line]
        cdef double middle
        cdef bint parted = False
        while right - left > 1.1 * width:
            middle = (left + right) / 2
            if not left < middle < right:
                break
            parted |= (0 < middle) != (t < middle)
            if t < middle:
                right = middle
            else:
                left = middle
            if parted and not self.contains(left) and not self.contains(right):
                return 0
        return self.contains(t) if parted else 1

    cdef void place_bracket(self, double width) noexcept nogil:
        self.draw_levels(0)
        self.left = -width * uniform(self.rng)
        self.right = self.left + width

    cdef void slide(self, double t) noexcept nogil:
        self.accept()
        if self.framed:
            self.z[self.line] += t
            self.jumps[0, self.line] += t * t

    cdef int climb(self, double width) except -1 nogil:
        """Grow a bracket, starting afresh from any much higher point that it meets.

        Far below the mode a slice can span a hundred orders of magnitude, nearly all of it as poor
        as the current point.
        """
        cdef double t
        while True:
            if self.grow(&self.left, -width):
                t = self.left
            elif self.grow(&self.right, width):
                t = self.right
            else:
                return 0
            self.slide(t)
            width = fmax(width, 4 * fabs(t))
            self.place_bracket(width)

    cdef int move_on_line(self) except -1 nogil:
        cdef Py_ssize_t j = self.turn % self.d
        cdef double width = self.widths[j], t = 0
        cdef int64_t steps
        self.path, self.line = LINE, j
        self.turn += 1
        self.place_bracket(width)
        if self.bracket == DOUBLING:
            self.double_out()
        elif self.bracket == GROWING:
            self.climb(width)
        elif uniform(self.rng) < self.bracketed:
            steps = below(self.rng, MAX_STEPS)
            self.step_out(&self.left, -width, steps)
            self.step_out(&self.right, width, MAX_STEPS - 1 - steps)
        if not shrink(self, self.left, self.right, &t, self.rng):
            return 0
        self.slide(t)
        if self.adapting:
            # The running geometric mean of ten jumps, which is some six conditional sds.
            steps = 2 + (self.turn - 1) // self.d
            t = fmax(10 * fabs(t) / width, 1e-9)
            self.widths[j] = fmax(width * pow(t, fmax(1.0 / steps, 0.02)), 1e-200)
        return 0

    cdef int move_in_tail(self, Py_ssize_t j) except -1 nogil:
        """Slice on the log of a far coordinate's distance from the centre, within its tail.

        Steps of a fixed width would take the square of that distance to come back.
        """
        cdef Py_ssize_t i
        cdef double left, t
        self.path, self.line = TAIL, j
        self.draw_levels(0)
        left = -2 * uniform(self.rng)
        if shrink(self, left, left + 2, &t, self.rng):
            for i in range(self.d):
                self.z[i] += (self.new_u[j] - self.u[j]) * self.inverse[j, i]
            self.accept()
        return 0

    cdef void confine(self) noexcept nogil:
        """Keep an ellipse to the point's own shell and, at random, the next one in or out.

        A Student-t alone would in time call the density absurdly far out, where it may overflow.
        """
        cdef double core = 16 * (self.d + 3)
        self.outer = core
        while self.outer < self.zz:
            self.outer *= SHELL
        if uniform(self.rng) < 0.5:
            self.outer *= SHELL
        self.inner = self.outer / (SHELL * SHELL)
        if self.inner < core or self.bracket == GROWING:
            self.inner = -INFINITY

    cdef int move_on_ellipse(self) except -1 nogil:
        """Elliptical slice sampling about a Student-t (Nishihara, Murray and Adams 2014)."""
        cdef Py_ssize_t i, j
        cdef double scale, left, t, a, z
        self.path = ELLIPSE
        self.zz = self.za = self.aa = 0
        for i in range(self.d):
            self.zz += self.z[i] * self.z[i]
            self.axis_u[i] = 0
        scale = sqrt((self.dof + self.zz) / (2 * gamma(self.rng, (self.dof + self.d) / 2)))
        for j in range(self.d):
            self.axis_z[j] = a = scale * normal(self.rng)
            self.za += self.z[j] * a
            self.aa += a * a
            for i in range(self.d):
                self.axis_u[i] += a * self.directions[j, i]
        self.confine()
        self.draw_levels(-self.log_reference(self.zz))
        left = -2 * M_PI * uniform(self.rng)
        if shrink(self, left, left + 2 * M_PI, &t, self.rng):
            self.accept()
            for j in range(self.d):
                z = self.z[j] * self.cosine + self.axis_z[j] * self.sine
                self.jumps[1, j] += (z - self.z[j]) * (z - self.z[j])
                self.z[j] = z
        return 0

    cdef int step(self) except -1 nogil:
        cdef int64_t calls
        cdef bint curved
        cdef Py_ssize_t j
        for _ in range(self.moves):
            calls = self.calls
            curved = self.elliptical > 0 and uniform(self.rng) < self.elliptical
            if curved:
                self.move_on_ellipse()
            else:
                self.move_on_line()
            if self.framed:
                self.costs[0, curved] += self.calls - calls
                self.costs[1, curved] += 1
        if self.framed and self.bracket != GROWING:
            for j in range(self.d):
                if self.in_tail(j, self.u[j]):
                    self.move_in_tail(j)
        return 0

    cdef int exact_step(self, draw, generator) except -1:
        """Algorithm 2.1, with the user's draw from the level set."""
        cdef Py_ssize_t k
        self.draw_levels(0)
        levels = np.array([self.levels[k] for k in range(self.m)])
        cdef const double[::1] x = draw(levels, generator)
        for k in range(self.m):
            (<Target>self.factors[k]).evaluate(&x[0], self.d, &self.values[k])
            if self.values[k] < self.levels[k] - 1e-8 * (1 + fabs(self.levels[k])):
                raise density_error(
                    f"draw returned {{point}}, which is not in the level set: log factor {k} is "
                    f"{self.values[k]} there, below its level {self.levels[k]}",
                    self.layout.point(np.array(x)),
                )
        self.x[:] = x
        return 0

    cdef int fill(
        self, double[:, ::1] draws, double[::1] log_density, int64_t thin, PyObject *draw,
        PyObject *generator,
    ) except -1 nogil:
        cdef Py_ssize_t n, k
        for n in range(draws.shape[0]):
            for _ in range(thin):
                if draw == NULL:
                    self.step()
                else:
                    with gil:
                        self.exact_step(<object>draw, <object>generator)
            memcpy(&draws[n, 0], &self.x[0], self.d * sizeof(double))
            log_density[n] = 0
            for k in range(self.m):
                log_density[n] += self.values[k]
        return 0

    def run(self, generator, Py_ssize_t count, int64_t thin, draw=None):
        """Make `count` draws; return them and their log densities."""
        draws, log_density = np.empty((count, self.d)), np.empty(count)
        cdef double[:, ::1] draws_view = draws
        cdef double[::1] density_view = log_density
        cdef PyObject *exact = NULL if draw is None else <PyObject *>draw
        self.rng = bitgen_of(generator)
        if self.compiled and draw is None:
            with nogil:
                self.fill(draws_view, density_view, thin, NULL, NULL)
        else:
            self.fill(draws_view, density_view, thin, exact, <PyObject *>generator)
        self.state["turn"] = self.turn
        self.state["log_density"] = density_view[count - 1]
        return draws, log_density

    def heights(self, const double[:, ::1] points):
        """The log density of u at each row, for a single factor."""
        heights = np.full(points.shape[0], -INFINITY)
        cdef double[::1] view = heights
        cdef Py_ssize_t n
        for n in range(points.shape[0]):
            if self.chart.place(&points[n, 0], self.new_x, &self.new_log_jacobian):
                (<Target>self.factors[0]).evaluate(self.new_x, self.d, &view[n])
                view[n] += self.new_log_jacobian
        return heights
