"""The limit that ``max_evaluations`` sets, enforced where a user's function is called."""
cimport cython
from libc.math cimport INFINITY

from ggs._core cimport Target

from contextvars import ContextVar


class OverBudgetError(Exception):
    """The next call would pass ``max_evaluations``."""


@cython.final
cdef class Budget:
    """The calls that one thread may make. In a ``with`` block it is the `current` one."""

    def __init__(self, double allowed=INFINITY):
        self.allowed = self.left = allowed

    def __enter__(self):
        self.token = _current.set(self)
        return self

    def __exit__(self, *exception):
        _current.reset(self.token)

    @property
    def used(self):
        """The calls made, which are counted only under a limit."""
        return round(self.allowed - self.left) if self.allowed < INFINITY else 0

    cpdef int spend(self, double calls) except -1 nogil:
        """Count calls that are about to be made, or refuse them all."""
        if calls > self.left:
            with gil:
                raise OverBudgetError("max_evaluations= leaves no calls for a check")
        self.left -= calls
        return 0

    def capped(self, Target target):
        """A target whose calls are spent from this budget."""
        return _Capped(target, self) if self.allowed < INFINITY else target


cdef object _current = ContextVar("budget", default=Budget())


cpdef Budget current():
    """The budget of the work that this thread is doing."""
    return _current.get()


@cython.final
cdef class _Capped(Target):
    cdef Target inner
    cdef Budget budget

    def __init__(self, Target inner, Budget budget):
        self.inner, self.budget, self.compiled = inner, budget, inner.compiled

    cdef int call(self, const double *x, Py_ssize_t n, double *out) except -1 nogil:
        self.budget.spend(1)
        self.inner.evaluations += 1  # by which it numbers the extras
        return self.inner.call(x, n, out)

    cdef object failure(self, const double *x, Py_ssize_t n, double value):
        return self.inner.failure(x, n, value)
