cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, NAN, exp, fmax
from libc.stdlib cimport free
from libc.string cimport memcpy

import numpy as np

from ggs.model.undefined import is_arithmetic

cdef object empty = np.empty

ctypedef double (*vector_function)(int, double *, void *) noexcept nogil
ctypedef double (*scalar_function)(double, void *) noexcept nogil


cdef bitgen_t *bitgen_of(object generator) except NULL:
    return <bitgen_t *>PyCapsule_GetPointer(generator.bit_generator.capsule, "BitGenerator")


cdef double exponentiate(double *weights, Py_ssize_t n) noexcept nogil:
    cdef double top = -INFINITY, total = 0
    cdef Py_ssize_t i
    for i in range(n):
        if weights[i] > top:
            top = weights[i]
    for i in range(n):
        weights[i] = exp(weights[i] - top)
        total += weights[i]
    return total


cdef Py_ssize_t pick(
    const double *weights, Py_ssize_t n, double total, bitgen_t *rng
) noexcept nogil:
    cdef double rest = uniform(rng) * total
    cdef Py_ssize_t i
    for i in range(n):
        rest -= weights[i]
        if rest < 0:
            return i
    # Rounding left a remainder: it goes to the last member that has weight.
    i = n - 1
    while i > 0 and not weights[i] > 0:
        i -= 1
    return i


cdef void max_s_row(
    double *weights, Py_ssize_t split, Py_ssize_t n, Py_ssize_t current
) noexcept nogil:
    cdef double own = 0, other = 0, s
    cdef Py_ssize_t i
    for i in range(n):
        if (i < split) == (current < split):
            own += weights[i]
            weights[i] = 0
        else:
            other += weights[i]
    s = 1 / fmax(own, other)
    for i in range(n):
        weights[i] *= s
    weights[current] = fmax(own - other, 0) * s


cdef Py_ssize_t max_s_step(
    double *log_weights, Py_ssize_t split, Py_ssize_t n, Py_ssize_t current, bitgen_t *rng
) noexcept nogil:
    exponentiate(log_weights, n)
    max_s_row(log_weights, split, n, current)
    return pick(log_weights, n, 1, rng)


cdef object to_array(const double *x, Py_ssize_t n):
    cdef Py_buffer view
    array = empty(n)
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    memcpy(view.buf, x, n * sizeof(double))
    PyBuffer_Release(&view)
    return array


cdef class Target:
    cdef int evaluate(self, const double *x, Py_ssize_t n, double *out) except -1 nogil:
        self.evaluations += 1
        self.call(x, n, out)
        if not out[0] < INFINITY:
            with gil:
                error = self.failure(x, n, out[0])
                if self.undefined is None or not is_arithmetic(error):
                    raise error
                self.undefined.append(to_array(x, n))
            out[0] = -INFINITY
        return 0

    cdef int call(self, const double *x, Py_ssize_t n, double *out) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef object failure(self, const double *x, Py_ssize_t n, double value):
        return self.density.failure(to_array(x, n), value)

    def __call__(self, const double[::1] x):
        cdef double value
        self.evaluate(&x[0] if x.shape[0] else NULL, x.shape[0], &value)
        return value

    def rows(self, const double[:, ::1] points):
        """The log density at each row, and NaN where it is undefined."""
        values = empty(points.shape[0])
        cdef double[::1] view = values
        cdef list earlier = self.undefined
        self.undefined = []
        if self.compiled:
            with nogil:
                fill_rows(self, points, view)
        else:
            fill_rows(self, points, view)
        self.undefined = earlier
        return values


cdef int fill_rows(Target target, const double[:, ::1] points, double[::1] values) except -1 nogil:
    cdef Py_ssize_t i, n = points.shape[1]
    for i in range(points.shape[0]):
        target.evaluate(&points[i, 0] if n else NULL, n, &values[i])
        if values[i] == -INFINITY:
            with gil:
                if target.undefined:
                    values[i] = NAN
                    target.undefined.clear()
    return 0


@cython.final
cdef class PythonTarget(Target):
    """Calls a Python function with a float, or with a fresh array that it may change or keep."""
    cdef object function, error
    cdef bint scalar

    def __init__(self, density, function, bint scalar):
        self.density = density
        self.function = function
        self.scalar = scalar

    cdef int call(self, const double *x, Py_ssize_t n, double *out) except -1 nogil:
        with gil:
            try:
                value = self.function(x[0] if self.scalar else to_array(x, n))
                if not isinstance(value, float):
                    value = self.density.number(value, self.evaluations - 1)
                out[0] = value
            except Exception as error:
                self.error, out[0] = error, NAN
        return 0

    cdef object failure(self, const double *x, Py_ssize_t n, double value):
        error, self.error = self.error, None
        return self.density.failure(to_array(x, n), value, error)


@cython.final
cdef class PointerTarget(Target):
    """Calls a C function of (double) or (int, double *), with or without user data after them."""
    cdef void *function
    cdef void *user_data
    cdef bint scalar
    cdef double *scratch
    cdef Py_ssize_t capacity

    def __init__(self, density, size_t address, size_t user_data, bint scalar):
        self.compiled = True
        self.density = density
        self.function = <void *>address
        self.user_data = <void *>user_data
        self.scalar = scalar

    def __dealloc__(self):
        free(self.scratch)

    cdef int call(self, const double *x, Py_ssize_t n, double *out) except -1 nogil:
        # C calling conventions let a function without user data ignore the trailing argument.
        if self.scalar:
            out[0] = (<scalar_function>self.function)(x[0], self.user_data)
            return 0
        if n >= self.capacity:
            self.scratch = <double *>grown(self.scratch, (2 * n + 16) * sizeof(double))
            self.capacity = 2 * n + 16
        memcpy(self.scratch, x, n * sizeof(double))  # the function may write to its argument
        out[0] = (<vector_function>self.function)(<int>n, self.scratch, self.user_data)
        return 0


cdef extern from "Python.h":
    const char *PyCapsule_GetName(object capsule)
    void *PyCapsule_GetContext(object capsule)


def capsule_addresses(capsule):
    """The function pointer and the user data in the capsule of a LowLevelCallable."""
    return (
        <size_t>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)),
        <size_t>PyCapsule_GetContext(capsule),
    )


cdef class Curve:
    cdef int in_slice(self, double t) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef int shrink(Curve curve, double left, double right, double *t, bitgen_t *rng) except -1 nogil:
    # A miss shortens the bracket by a factor of about 1.6, so the loop can cross any ratio of
    # scales. It runs out only if rounding or a random density keeps x out of its own slice.
    for _ in range(500):
        t[0] = left + uniform(rng) * (right - left)
        if curve.in_slice(t[0]):
            return 1
        if t[0] < 0:
            left = t[0]
        else:
            right = t[0]
    return 0


cdef class Neighborhoods:
    cdef int open(self, bitgen_t *rng, double *height) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int attempt(self, bitgen_t *rng, double level) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int reduce(self) except -1 nogil:
        return 0

    cdef int accept(self) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef int neighborhood_step(
    Neighborhoods space, bint reduce, int64_t patience, bitgen_t *rng
) except -1 nogil:
    cdef double level
    space.open(rng, &level)
    level -= exponential(rng)
    for _ in range(patience):
        if space.attempt(rng, level):
            space.accept()
            return 1
        if reduce:
            space.reduce()
    return 0
