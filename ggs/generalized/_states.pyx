cimport cython
from cpython.list cimport PyList_GetItem, PyList_GetSlice
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY

from ggs.model._budget cimport current

import copy
import dataclasses
import numbers
from sys import getsizeof

import numpy as np

from ggs.errors import SamplerError, show
from ggs.generalized import undefined
from ggs.model.density import as_number, blame, refuse
from ggs.model.undefined import is_arithmetic

cdef enum:
    MAX_LISTED = 10_000_000
    # Of a generator: each takes about a second to reach, and every step would take as long.
    MAX_YIELDED = 500_000, MAX_YIELDED_BYTES = 100_000_000


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char *where) except *
    void Py_LeaveRecursiveCall()
    void *Py_TYPE(object x)
    bint PyBool_Check(object x)

cdef object ndarray = np.ndarray, float64 = np.float64, int64 = np.int64


cdef inline bint is_atom(object x) noexcept:
    cdef void *kind = Py_TYPE(x)
    return (
        kind == <void *>float or kind == <void *>int or kind == <void *>frozenset
        or kind == <void *>float64 or kind == <void *>int64 or kind == <void *>str
        or PyBool_Check(x) or x is None
    )


cdef bint is_value(object x) except -1:
    """Whether x is hashed by its value."""
    if type(x).__hash__ is object.__hash__:
        return False
    try:
        hash(x)
    except TypeError:
        return False
    return True


cdef bint is_frozen(object x) except -1:
    """Whether x cannot change. A hash alone is no proof: any class may define one."""
    if not isinstance(x, (tuple, frozenset, bytes, np.generic)):
        if not getattr(getattr(x, "__dataclass_params__", None), "frozen", False):
            return False
    return is_value(x)


cpdef object copy_of(object x):
    """A copy that shares only what cannot change."""
    cdef Py_ssize_t i
    if is_atom(x):
        return x
    if type(x) is ndarray and not x.dtype.hasobject:
        return x.copy()
    Py_EnterRecursiveCall(" while copying a state")
    try:
        if type(x) is tuple:
            for item in <tuple>x:
                if not is_atom(item):
                    return tuple([copy_of(part) for part in <tuple>x])
            return x
        if type(x) is list:
            listed = PyList_GetSlice(x, 0, PY_SSIZE_T_MAX)
            for i in range(len(listed)):
                if not is_atom(<object>PyList_GetItem(listed, i)):
                    listed[i] = copy_of(listed[i])
            return listed
        if type(x) is dict:
            entries = (<dict>x).copy()
            for key, item in (<dict>x).items():
                if not is_atom(item):
                    entries[key] = copy_of(item)
            return entries
        if type(x) is set:
            return x.copy()
        return x if is_frozen(x) else copy.deepcopy(x)
    finally:
        Py_LeaveRecursiveCall()


cpdef object key_of(object x):
    """Something hashable that is equal for equal states."""
    if is_atom(x):
        return x
    Py_EnterRecursiveCall(" while comparing states")
    try:
        if isinstance(x, ndarray):
            return key_of(x.tolist())
        if isinstance(x, (tuple, list)):
            return tuple([key_of(item) for item in x])
        if isinstance(x, set):
            return frozenset(x)
        if isinstance(x, dict):
            return tuple([(key, key_of(x[key])) for key in sorted(x, key=repr)])
        if dataclasses.is_dataclass(x) and not isinstance(x, type):
            return type(x), key_of([getattr(x, field.name) for field in dataclasses.fields(x)])
        if callable(x) or is_value(x):
            return x
    finally:
        Py_LeaveRecursiveCall()
    raise TypeError(
        f"states of type {type(x).__name__} cannot be compared; make it a dataclass, "
        "or give it __eq__ and __hash__"
    )


cdef double number_from(object value, str source) except? -1:
    if isinstance(value, (float, int, numbers.Real)):
        return value
    try:
        return as_number(value)
    except (TypeError, ValueError):
        raise TypeError(f"{source} must return one number, but returned {show(value)}") from None


cdef object bounded(items, str what, x):
    """What a user's function lists for the state x, refused promptly if it has no end."""
    if not hasattr(items, "__len__"):
        return _until_the_limit(items, what, x)
    if len(items) > MAX_LISTED:
        raise SamplerError(f"{show(x)} has more than {MAX_LISTED:,} {what}, the limit")
    return items


def _until_the_limit(items, str what, x):
    cdef Py_ssize_t count = 0, size = 0
    for item in items:
        yield item
        count += 1
        size += getsizeof(item) + (getsizeof(item[0]) if type(item) is tuple and item else 0)
        if count > MAX_YIELDED or size > MAX_YIELDED_BYTES:
            raise SamplerError(
                f"the {what} of {show(x)} seem to have no end: {count:,} were yielded. If "
                "there are really so many, return them as a list"
            )


@cython.final
cdef class StateDensity:
    """A log density that counts its calls, and names the state in any error.

    Without a `tally` it raises where the density is undefined. With one it counts that state and
    gives -inf, unless the chain is past its warm-up and the state is beside its `origin`.
    """

    def __init__(self, function, tally=None, bint warming=False):
        self.function, self.tally, self.warming = function, tally, warming
        self.budget = current()

    cpdef double strictly_at(self, object x) except? -1:
        cdef double value
        self.budget.spend(1)
        self.evaluations += 1
        try:
            result = self.function(copy_of(x))
            plain = isinstance(result, float) or type(result) is int
            value = result if plain else as_number(result)
        except Exception as error:
            blame(error, x)
            raise
        if not value < INFINITY:
            refuse(x, value)
        return value

    cdef double at(self, object x) except? -1:
        try:
            return self.strictly_at(x)
        except Exception as error:
            if self.tally is None or not is_arithmetic(error):
                raise
            cause = error
        self.tally.add(x, cause)
        if undefined.is_checked(self.tally) and not self.warming:
            undefined.check_far(self.strictly_at, self.origin, x, cause)
        return -INFINITY

    def __call__(self, x):
        return self.at(x)
