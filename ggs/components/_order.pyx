"""The move that rearranges rows, for a likelihood that depends on their order."""
cimport cython
from libc.string cimport memcpy

from ggs._core cimport below, uniform
from ggs.components._position cimport Move

cdef double SINGLE = 0.5  # of the rearrangements, those that exchange two rows
cdef double TO_THE_END = 0.5  # of the others, since special rows tend to come first


@cython.final
cdef class Rearrange(Move):
    """Exchange two rows, or two runs of equal length; or reverse or rotate a run.

    Such a likelihood may still be blind, or nearly, to the order of some rows, of records of
    several rows, or to a ring's start and sense. Each arrangement is then a mode of its own.
    A rearrangement is as likely as its inverse and rows have one prior, so the ratio is 1.
    """

    cdef double step(self) except -1 nogil:
        cdef Py_ssize_t i, first, n, shift, k = self.here.k
        if k < 2:
            return 0
        self.here.copy()
        if uniform(self.here.rng) < SINGLE:
            self.exchange(1)
        elif below(self.here.rng, 2):
            self.exchange(1 + below(self.here.rng, 1 + below(self.here.rng, k // 2)))
        else:
            first = below(self.here.rng, 1 + below(self.here.rng, k - 1))
            n = k - first
            if uniform(self.here.rng) >= TO_THE_END:
                n = 2 + below(self.here.rng, n - 1)
            shift = below(self.here.rng, n)  # 0 stands for the reversal
            for i in range(n):
                self.take(first + i, first + ((i + shift) % n if shift else n - 1 - i), 1)
        self.here.evaluate(k)
        self.here.metropolis(0)
        return 0

    cdef void exchange(self, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t places = self.here.k - 2 * n + 2, one = below(self.here.rng, places)
        cdef Py_ssize_t other = (one + 1 + below(self.here.rng, places - 1)) % places
        one, other = min(one, other), max(one, other) + n - 1
        self.take(one, other, n)
        self.take(other, one, n)

    cdef void take(self, Py_ssize_t row, Py_ssize_t source, Py_ssize_t n) noexcept nogil:
        """Copy n of the position's rows into the candidate."""
        cdef size_t size = n * self.here.d * sizeof(double)
        memcpy(self.here.new_z + self.here.row(row), self.here.z + self.here.row(source), size)
        memcpy(self.here.new_x + self.here.row(row), self.here.x + self.here.row(source), size)
