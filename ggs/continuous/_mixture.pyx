"""The density of the records in mixture.py, and draws from it.

A point has three forms: x, which the density sees; u, after a fit's transform; and z, whitened by
one of its components, with u = centre + z @ directions. Each object has its own scratch space, so
threads must not share one.
"""
cimport cython
from libc.math cimport INFINITY, M_PI, NAN, exp, fabs, fmax, fmin, lgamma, log, log1p, sqrt
from libc.stdlib cimport free

from ggs._core cimport bitgen_of, exponentiate, gamma, grown, normal, pick, uniform
from ggs.model._transforms cimport ASINH, LOG_ABOVE, LOG_BELOW, constrain, unconstrain

import numpy as np

# A share of each component is a wider and heavier Student-t, which bounds the importance weights
# (Hesterberg 1995) and meets mass that the fit has missed.
cdef double DEFENSIVE = 0.05, DEFENSIVE_SCALE = 1.8
# Its degrees of freedom: under a transform that is exponential, few would reach absurdly far.
cdef double DEFENSIVE_DOF = 2, EXPONENTIAL_DOF = 6
cdef double FARTHEST = 1e150  # so that squares do not overflow


@cython.final
cdef class CompiledTransform:
    def __init__(self, domain, transform):
        self.lower, self.upper, self.d = domain.lower, domain.upper, len(domain.lower)
        self.kinds, self.shift = transform.kinds, transform.shift
        self.first, self.second = self.lower, self.upper
        if transform.asinh is not None:
            self.first, self.second = np.where(
                transform.kinds == ASINH, transform.asinh, [domain.lower, domain.upper])
        self.triangular = transform.triangular is not None
        self.exponential = not {LOG_ABOVE, LOG_BELOW, ASINH}.isdisjoint(transform.kinds.tolist())
        if self.triangular:
            t = transform.triangular
            self.centre, self.scales, self.order = t.centre, t.scales, t.order
            self.limits, self.slopes, self.log_scales = t.limits, t.slopes, t.log_scales
            self.y, self.drivers = np.ones(self.d + 1), np.ones(self.slopes.shape[1])

    cdef double rotate(self, Py_ssize_t i, double x, double by) noexcept nogil:
        x += by
        if x < self.lower[i]:
            return x + (self.upper[i] - self.lower[i])
        return x - (self.upper[i] - self.lower[i]) if x > self.upper[i] else x

    cdef double shear(self, double *values, bint forward) noexcept nogil:
        """Apply the triangular map, or its inverse, in place. Returns the map's log Jacobian."""
        cdef Py_ssize_t i, j, k, at, count = self.drivers.shape[0]
        cdef double mean, part, log_scale, total = 0
        for i in range(self.d):
            mean = log_scale = 0
            for k in range(min(count, i + 1)):
                part = 0
                for j in range(i + 1):
                    part += self.slopes[i, k, j] * self.y[j]
                mean += self.drivers[k] * part
                log_scale += self.drivers[k] * self.log_scales[i, k]
            at = self.order[i]
            if forward:
                part = (values[at] - self.centre[at]) / self.scales[at]
                values[at] = (part - mean) * exp(-log_scale)
                total -= log_scale + log(self.scales[at])
            else:
                part = mean + exp(log_scale) * values[at]
                values[at] = self.centre[at] + self.scales[at] * part
            self.y[i + 1] = part
            if i + 1 < count:
                self.drivers[i + 1] = fmin(fmax(part, self.limits[0, i]), self.limits[1, i])
        return total

    cdef double forward(self, const double *x, double *u) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.d):
            u[i] = self.rotate(i, x[i], -self.shift[i]) if self.shift[i] else x[i]
            u[i] = unconstrain(self.kinds[i], u[i], self.first[i], self.second[i], &total)
        if self.triangular:
            total += self.shear(u, True)
        return total if total < INFINITY else -INFINITY

    cdef bint backward(self, double *u) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint inside = True
        if self.triangular:
            self.shear(u, False)
        for i in range(self.d):
            u[i] = constrain(self.kinds[i], u[i], self.first[i], self.second[i])
            inside &= self.lower[i] < u[i] < self.upper[i] and fabs(u[i]) < FARTHEST
            if self.shift[i]:
                u[i] = self.rotate(i, u[i], self.shift[i])
                # Turning may round it onto the seam, where `forward` would give it no density.
                inside &= self.lower[i] < self.rotate(i, u[i], -self.shift[i]) < self.upper[i]
        return inside

    def to_u(self, const double[:, ::1] x):
        """Rows of x as u, and log |du/dx| at each."""
        points, log_jacobians = np.empty((x.shape[0], self.d)), np.empty(x.shape[0])
        cdef double[:, ::1] u = points
        cdef double[::1] totals = log_jacobians
        cdef Py_ssize_t n
        for n in range(x.shape[0]):
            totals[n] = self.forward(&x[n, 0], &u[n, 0])
        return points, log_jacobians

    def to_x(self, u):
        """Rows of u as x, which may lie outside the bounds."""
        points = np.array(u, dtype=float, order="C")
        cdef double[:, ::1] x = points
        cdef Py_ssize_t n
        for n in range(x.shape[0]):
            self.backward(&x[n, 0])
        return points


cdef double student_constant(double dof, Py_ssize_t d) noexcept:
    return lgamma((dof + d) / 2) - lgamma(dof / 2) - 0.5 * d * log(dof * M_PI)


@cython.final
cdef class CompiledStudent:
    def __init__(self, CompiledTransform transform, student, Py_ssize_t fit):
        self.transform, self.d, self.fit, self.dof = transform, transform.d, fit, student.dof
        self.centre, self.directions = student.centre, student.directions
        self.inverse = student.inverse
        self.log_factor = student.log_share - student.log_volume
        self.core_constant = log1p(-DEFENSIVE) + student_constant(self.dof, self.d)
        self.tail_dof = EXPONENTIAL_DOF if transform.exponential else DEFENSIVE_DOF
        self.tail_constant = log(DEFENSIVE) + student_constant(self.tail_dof, self.d)
        self.tail_constant -= self.d * log(DEFENSIVE_SCALE)

    cdef double log_radial(self, double square) noexcept nogil:
        cdef double spread = self.tail_dof * DEFENSIVE_SCALE * DEFENSIVE_SCALE
        cdef double core = self.core_constant, tail = self.tail_constant
        if not square < INFINITY:
            return -INFINITY
        core -= 0.5 * (self.dof + self.d) * log(1 + square / self.dof)
        tail -= 0.5 * (self.tail_dof + self.d) * log(1 + square / spread)
        return fmax(core, tail) + log(1 + exp(-fabs(core - tail)))

    cdef double whiten(self, const double *u, double *z) noexcept nogil:
        cdef Py_ssize_t i, d = self.d
        cdef double square = 0
        for i in range(d):
            z[i] = 0
        for i in range(d):
            add_scaled(z, &self.inverse[i, 0], u[i] - self.centre[i], d)
        for i in range(d):
            square += z[i] * z[i]
        return square

    cdef bint place(self, const double *z, double *x) noexcept nogil:
        cdef Py_ssize_t i, d = self.d
        for i in range(d):
            x[i] = 0
        for i in range(d):
            add_scaled(x, &self.directions[i, 0], z[i], d)
        for i in range(d):
            x[i] += self.centre[i]
        return self.transform.backward(x)


cdef inline void add_scaled(double *to, const double *row, double by, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(d):
        to[i] += by * row[i]


@cython.final
cdef class Mixture:
    """The fits together. ``log_weights`` has one for each; to draw, they must be normalised."""

    def __init__(self, domain, fits, log_weights):
        cdef Py_ssize_t k
        self.d, self.owned, self.fit_log_weights = len(domain.lower), [], log_weights
        shares = []
        for index, fit in enumerate(fits):
            transform = CompiledTransform(domain, fit.transform)
            self.owned += [CompiledStudent(transform, one, index) for one in fit.students]
            shares += [one.log_share + log_weights[index] for one in fit.students]
        self.size = len(self.owned)
        self.weights = np.exp(np.minimum(shares, 0))
        self.shares, self.u, self.z = np.empty(self.size), np.empty(self.d), np.empty(self.d)
        self.students = <PyObject **>grown(NULL, self.size * sizeof(PyObject *))
        for k in range(self.size):
            self.students[k] = <PyObject *>self.owned[k]

    def __dealloc__(self):
        free(self.students)

    cdef void fill(self, const double *x) noexcept nogil:
        """Write each component's weighted log density to `shares`."""
        cdef Py_ssize_t k, fit = -1
        cdef double log_jacobian = 0, square
        for k in range(self.size):
            if (<CompiledStudent>self.students[k]).fit != fit:
                fit = (<CompiledStudent>self.students[k]).fit
                log_jacobian = (<CompiledStudent>self.students[k]).transform.forward(x, &self.u[0])
                log_jacobian += self.fit_log_weights[fit]
            square = (<CompiledStudent>self.students[k]).whiten(&self.u[0], &self.z[0])
            self.shares[k] = (
                log_jacobian
                + (<CompiledStudent>self.students[k]).log_factor
                + (<CompiledStudent>self.students[k]).log_radial(square)
            )

    cdef double log_density(self, const double *x) noexcept nogil:
        cdef Py_ssize_t k
        cdef double top
        self.fill(x)
        self.likeliest = 0
        for k in range(1, self.size):
            if self.shares[k] > self.shares[self.likeliest]:
                self.likeliest = k
        top = self.shares[self.likeliest]
        if self.size == 1 or top == -INFINITY:
            self.shares[0] = self.total = 1
            return top
        self.total = exponentiate(&self.shares[0], self.size)
        return top + log(self.total)

    cdef bint draw(self, bitgen_t *rng, double *x) noexcept nogil:
        cdef Py_ssize_t i, k = pick(&self.weights[0], self.size, 1, rng)
        cdef double dof = (<CompiledStudent>self.students[k]).dof, scale = 1
        if uniform(rng) < DEFENSIVE:
            dof, scale = (<CompiledStudent>self.students[k]).tail_dof, DEFENSIVE_SCALE
        scale *= sqrt(dof / (2 * gamma(rng, dof / 2)))
        for i in range(self.d):
            self.z[i] = scale * normal(rng)
        return (<CompiledStudent>self.students[k]).place(&self.z[0], x)

    def at(self, const double[:, ::1] points):
        """The log density at each row, and the index of the fit that gives most of it."""
        values, fits = np.empty(points.shape[0]), np.empty(points.shape[0], np.intp)
        cdef double[::1] out = values
        cdef Py_ssize_t[::1] likeliest = fits
        cdef Py_ssize_t n
        with nogil:
            for n in range(points.shape[0]):
                out[n] = self.log_density(&points[n, 0])
                likeliest[n] = (<CompiledStudent>self.students[self.likeliest]).fit
        return values, fits

    def sample(self, generator, Py_ssize_t count):
        """Independent draws. One that fell outside the bounds starts with NaN."""
        points = np.empty((count, self.d))
        cdef double[:, ::1] x = points
        cdef bitgen_t *rng = bitgen_of(generator)
        cdef Py_ssize_t n
        with nogil:
            for n in range(count):
                if not self.draw(rng, &x[n, 0]):
                    x[n, 0] = NAN
        return points
