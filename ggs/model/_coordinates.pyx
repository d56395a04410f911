"""From a sampler's coordinates u to the values of a model's parameters, a rule for each value."""
cimport cython
from libc.math cimport INFINITY, M_PI, exp, fabs, log
from libc.stdlib cimport free

from ggs._core cimport Target, grown
from ggs.model._maps cimport Prior, Priors, log_prior_at, value_at

import numpy as np

cdef double LOG_ROOT_TAU = 0.5 * log(2 * M_PI)


@cython.final
cdef class Transform:
    """Applies rows of `parameter_kinds.Rule`.

    `factors` holds the rows of each Cholesky factor, end to end, without their zeros. If `padded`,
    u has an unused entry for each value that has no coordinate.
    """

    def __init__(self, rules, tables, factors, bint padded):
        self.arguments = rules, tables, factors, padded
        self.rules, self.priors, self.factors = rules, Priors(tables), factors
        self.size, self.padded = len(rules), padded

    def __reduce__(self):
        return Transform, self.arguments

    cdef double apply(self, const double *u, double *x) noexcept nogil:
        cdef const Rule *rule = <const Rule *>&self.rules[0, 0]
        cdef const Prior *table
        cdef Py_ssize_t i, j, before, factor = 0
        cdef double total = 0, value = 0, z = 0, stick = 1, odds
        cdef Kind kind
        for i in range(self.size):
            kind, before = <Kind><int>rule.kind, <Py_ssize_t>rule.before
            table = self.priors.each + <Py_ssize_t>rule.table
            if kind == GAP:
                z += u[0]
                total += log(before + 1)  # so n! in all, for the orders that sorting gathers
            elif rule.tilt:
                z = log(u[0]) / rule.tilt
                total -= rule.tilt * z + log(rule.tilt)
            elif kind >= NORMAL:
                z = u[0]
            if kind >= NORMAL:
                total -= 0.5 * z * z + LOG_ROOT_TAU

            if kind == FIXED:
                value = 0
            elif kind == REMAINDER:
                value, stick = stick, 1
            elif kind == FLAT:
                value = u[0]
                total -= log(rule.high - rule.low)
            elif kind == LOG:
                value = exp(u[0])
                total -= log(log(rule.high - rule.shift) - log(rule.low - rule.shift))
            elif kind == PLAIN:
                value = u[0]
                total += log_prior_at(table, value, &z)
            elif kind == NORMAL:
                value = 0
                for j in range(before + 1):
                    value += self.factors[factor + j] * u[j - before]
                factor += before + 1
            elif kind == STICK:
                value = value_at(table, z)
                odds = exp(-fabs(value))
                stick /= 1 + odds
                value, stick = (stick, stick * odds) if value > 0 else (stick * odds, stick)
            else:
                value = value_at(table, z)
            x[i] = min(max(rule.shift + rule.scale * value, rule.low), rule.high)
            if kind == GAP or kind == INSERTED:  # after a gap, only rounding can break the order
                insert(x + i - before, before)
            u += self.padded or kind >= FLAT
            rule += 1
        return total

    def __call__(self, const double[:, ::1] u):
        """The values for each row of coordinates, and the log prior density of those."""
        cdef double[:, ::1] x = np.empty((len(u), self.size))
        cdef double[::1] logs = np.empty(len(u))
        cdef Py_ssize_t i
        with nogil:
            for i in range(u.shape[0]):
                logs[i] = self.apply(&u[i, 0], &x[i, 0])
        return np.asarray(x), np.asarray(logs)


@cython.final
cdef class PosteriorTarget(Target):
    """The log prior of coordinates plus the log likelihood of their values."""
    cdef Transform transform
    cdef Target likelihood
    cdef double[::1] x

    def __init__(self, Transform transform, Target likelihood):
        self.transform, self.likelihood, self.compiled = transform, likelihood, likelihood.compiled
        self.x = np.empty(transform.size)

    cdef int call(self, const double *u, Py_ssize_t n, double *out) except -1 nogil:
        cdef double log_prior = self.transform.apply(u, &self.x[0])
        out[0] = 0
        if log_prior > -INFINITY:
            self.likelihood.call(&self.x[0], self.transform.size, out)
        else:
            log_prior = -INFINITY  # also for NaN, which only a coordinate out of range gives
        out[0] += log_prior
        return 0

    cdef object failure(self, const double *u, Py_ssize_t n, double value):
        return self.likelihood.failure(&self.x[0], self.transform.size, value)


@cython.final
cdef class RowsTarget(Target):
    """The log likelihood of a head and any number of rows, after a padded transform of each."""
    cdef Transform head, row
    cdef Target likelihood
    cdef double *x

    def __init__(self, Transform head, Transform row, Target likelihood):
        self.head, self.row = head, row
        self.likelihood, self.compiled = likelihood, likelihood.compiled

    def __dealloc__(self):
        free(self.x)

    cdef int call(self, const double *u, Py_ssize_t n, double *out) except -1 nogil:
        cdef Py_ssize_t at = self.head.size
        self.x = <double *>grown(self.x, (n + 1) * sizeof(double))
        if at:
            self.head.apply(u, self.x)
        while at < n:
            self.row.apply(u + at, self.x + at)
            at += self.row.size
        return self.likelihood.call(self.x, n, out)

    cdef object failure(self, const double *u, Py_ssize_t n, double value):
        return self.likelihood.failure(self.x, n, value)


cdef inline void insert(double *x, Py_ssize_t i) noexcept nogil:
    """Move x[i] to its place among the sorted values before it."""
    while i and x[i] < x[i - 1]:
        x[i], x[i - 1] = x[i - 1], x[i]
        i -= 1
