"""States that are any Python object.

A chain owns its states and never changes them. The user's functions see only copies, and what they
return is copied, so they may change or keep whatever they like.
"""
from libc.stdint cimport int64_t


cpdef object copy_of(object x)
cpdef object key_of(object x)
cdef double number_from(object value, str source) except? -1


cdef class StateDensity:
    cdef public int64_t evaluations
    cdef object function

    cdef double at(self, object x) except? -1
