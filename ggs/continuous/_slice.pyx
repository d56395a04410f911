"""Neal's slice sampler along each coordinate in turn, for a product of factors."""
cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, fabs, fmax, pow
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from ggs._core cimport (
    Curve, Target, below, bitgen_of, bitgen_t, exponential, grown, shrink, uniform,
)

import numpy as np

from ggs.errors import density_error

cpdef enum Bracket:
    STEPPING_OUT, DOUBLING
    GROWING  # quick from any start and at any scale, but not reversible: for warm-up alone

cdef enum:
    MAX_STEPS = 32
    MAX_DOUBLINGS = 20

cdef double FAR = 1e100  # a slice that reaches this far is taken to have no end
cdef double FARTHEST = 1e150  # so that squares do not overflow
cdef double MUCH_HIGHER = 5  # a rise in log density from which a growing bracket starts afresh
cdef double LOG_TWO = 0.7  # rounded up: the fall of 1 / t as t doubles


@cython.final
cdef class CoordinateSlices(Curve):
    """Moves a `SliceState` in place."""
    cdef object state, layout
    cdef tuple targets
    cdef PyObject **factors
    cdef Py_ssize_t d, m, line
    cdef bitgen_t *rng
    cdef bint compiled, adapting
    cdef const double[::1] lower, upper
    cdef double[::1] x, values, widths, new_x, new_values, levels
    cdef int bracket
    cdef int64_t turn
    cdef double left, right

    def __init__(self, tuple targets, layout, lower, upper, state, int bracket, bint adapting):
        cdef Py_ssize_t k
        self.state, self.layout, self.targets = state, layout, targets
        self.lower, self.upper, self.bracket, self.adapting = lower, upper, bracket, adapting
        self.x, self.values, self.widths = state.x, state.values, state.widths
        self.turn = state.turn
        self.d, self.m = self.x.shape[0], len(targets)
        self.new_x, self.new_values, self.levels = map(np.empty, (self.d, self.m, self.m))
        self.factors = <PyObject **>grown(NULL, self.m * sizeof(PyObject *))
        for k in range(self.m):
            self.factors[k] = <PyObject *>targets[k]
        self.compiled = all([target.compiled for target in targets])

    def __dealloc__(self):
        free(self.factors)

    cdef int in_slice(self, double t) except -1 nogil:
        return self.contains(t) and (self.bracket != DOUBLING or self.doubles_back(t))

    cdef int contains(self, double t) except -1 nogil:
        cdef Py_ssize_t k, j = self.line
        memcpy(&self.new_x[0], &self.x[0], self.d * sizeof(double))
        self.new_x[j] += t
        if self.new_x[j] == self.x[j]:  # rounding must not put a point outside its own slice
            memcpy(&self.new_values[0], &self.values[0], self.m * sizeof(double))
            return 1
        if not (self.lower[j] < self.new_x[j] < self.upper[j] and fabs(self.new_x[j]) < FARTHEST):
            return 0
        for k in range(self.m):
            (<Target>self.factors[k]).evaluate(&self.new_x[0], self.d, &self.new_values[k])
            if not self.new_values[k] > self.levels[k]:
                return 0
        return 1

    cdef double gain(self) noexcept nogil:
        """By how much the candidate's log density exceeds the current point's."""
        cdef double gain = 0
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
        while fabs(t) < INFINITY and self.contains(t) and self.gain() > last - LOG_TWO:
            self.refuse_far()
            last = self.gain()
            t *= 2
        return 0

    cdef void draw_levels(self) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.m):
            self.levels[k] = self.values[k] - exponential(self.rng)

    cdef void accept(self) noexcept nogil:
        self.x[self.line] = self.new_x[self.line]
        memcpy(&self.values[0], &self.new_values[0], self.m * sizeof(double))

    cdef int grow(self, double *end, double step) except -1 nogil:
        """Push one end out of the slice, or return 1 where the density is much higher."""
        while fabs(step) < INFINITY and self.contains(end[0]):
            self.refuse_far()
            if self.gain() > MUCH_HIGHER:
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
        self.draw_levels()
        self.left = -width * uniform(self.rng)
        self.right = self.left + width

    cdef int grow_upward(self, double width) except -1 nogil:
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
            self.accept()
            width = fmax(width, 4 * fabs(t))
            self.place_bracket(width)

    cdef int move_on_line(self) except -1 nogil:
        cdef Py_ssize_t j = self.turn % self.d
        cdef double width = self.widths[j], t = 0
        cdef int64_t steps
        self.line = j
        self.turn += 1
        if self.lower[j] == self.upper[j]:
            return 0
        self.place_bracket(width)
        if self.bracket == DOUBLING:
            self.double_out()
        elif self.bracket == GROWING:
            self.grow_upward(width)
        else:
            steps = below(self.rng, MAX_STEPS)
            self.step_out(&self.left, -width, steps)
            self.step_out(&self.right, width, MAX_STEPS - 1 - steps)
        if not shrink(self, self.left, self.right, &t, self.rng):
            return 0
        self.accept()
        if self.adapting:
            # The running geometric mean of ten jumps, which is some six conditional sds.
            steps = 2 + (self.turn - 1) // self.d
            t = fmax(10 * fabs(t) / width, 1e-9)
            self.widths[j] = fmax(width * pow(t, fmax(1.0 / steps, 0.02)), 1e-200)
        return 0

    cdef int exact_step(self, draw, generator) except -1:
        """Algorithm 2.1, with the user's draw from the level set."""
        cdef Py_ssize_t k
        self.draw_levels()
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
                    for _ in range(self.d):
                        self.move_on_line()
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
        self.state.turn, self.state.log_density = self.turn, density_view[count - 1]
        return draws, log_density
