"""States that are any Python object.

A chain owns its states and never changes them. The user's functions see only copies, and what they
return is copied, so they may change or keep whatever they like.
"""
from libc.stdint cimport int64_t

from ggs.model._budget cimport Budget


cpdef object copy_of(object x)
cpdef object key_of(object x)
cdef object bounded(items, str what, x)
cdef double number_from(object value, str source) except? -1


cdef class StateDensity:
    cdef public int64_t evaluations
    cdef public object origin
    cdef readonly object tally
    cdef readonly bint warming
    cdef object function
    cdef Budget budget

    cpdef double strictly_at(self, object x) except? -1
    cdef double at(self, object x) except? -1
