cimport cython


@cython.final
cdef class Budget:
    cdef readonly double allowed, left
    cdef object token

    cpdef int spend(self, double calls) except -1 nogil


cpdef Budget current()
