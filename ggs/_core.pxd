"""The steps that every sampler shares. All of them run without the GIL."""
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport realloc


cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct bitgen_t:
        void *state
        uint64_t (*next_uint64)(void *state) noexcept nogil
        double (*next_double)(void *state) noexcept nogil

    double normal "random_standard_normal" (bitgen_t *rng)
    double exponential "random_standard_exponential" (bitgen_t *rng)
    double gamma "random_standard_gamma" (bitgen_t *rng, double shape)
    uint64_t random_bounded_uint64(
        bitgen_t *rng, uint64_t offset, uint64_t span, uint64_t mask, bint masked)


# The C side of a numpy.random.Generator, which the caller keeps alive.
cdef bitgen_t *bitgen_of(object generator) except NULL


cdef inline double uniform(bitgen_t *rng) noexcept nogil:
    """Uniform on [0, 1)."""
    return rng.next_double(rng.state)


cdef inline int64_t below(bitgen_t *rng, int64_t n) noexcept nogil:
    """Uniform on 0, ..., n - 1."""
    return random_bounded_uint64(rng, 0, n - 1, 0, False)


cdef inline void *grown(void *memory, size_t size) except NULL nogil:
    """`realloc` that raises MemoryError, and then leaves the old block as it was."""
    memory = realloc(memory, size)
    if memory == NULL:
        with gil:
            raise MemoryError
    return memory


# Turn logs into weights in place, scaled so that the largest is 1, and return their sum.
cdef double exponentiate(double *weights, Py_ssize_t n) noexcept nogil

# An index drawn in proportion to weights whose sum is `total`.
cdef Py_ssize_t pick(
    const double *weights, Py_ssize_t n, double total, bitgen_t *rng) noexcept nogil

# Section 3 of the paper, for an R-set with parts [0, split) and [split, n). `max_s_row` turns
# weights, in place, into the probabilities of moving from `current` to each member.
# `max_s_step` draws the next member from log weights, which it overwrites.
cdef void max_s_row(
    double *weights, Py_ssize_t split, Py_ssize_t n, Py_ssize_t current) noexcept nogil
cdef Py_ssize_t max_s_step(
    double *log_weights, Py_ssize_t split, Py_ssize_t n, Py_ssize_t current,
    bitgen_t *rng) noexcept nogil


cdef class Target:
    """A log density of n doubles. Make one for each chunk of each chain: it is not shared."""
    cdef readonly bint compiled  # whether the caller should release the GIL
    cdef readonly int64_t evaluations
    # Set to a list, it gathers the points where the density is undefined, which then count as
    # -inf. While it is None they raise. See ggs/model/undefined.py.
    cdef public list undefined
    cdef object density

    # Counts the call and raises on NaN, +inf or an exception, naming the point.
    cdef int evaluate(self, const double *x, Py_ssize_t n, double *out) except -1 nogil
    # Writes NaN if the function raised.
    cdef int call(self, const double *x, Py_ssize_t n, double *out) except -1 nogil
    # The exception for the last call, which was at x and wrote NaN or +inf.
    cdef object failure(self, const double *x, Py_ssize_t n, double value)


cdef class Curve:
    """A curve that passes through the current point at t = 0, with a slice along it."""
    # 1 if the point at t lies in the slice, else 0. That point becomes the candidate.
    cdef int in_slice(self, double t) except -1 nogil


# The shrinkage procedure on left <= 0 <= right. Returns 1 with the candidate in the slice and
# its place in t[0], or 0 if the bracket closed on the current point.
cdef int shrink(Curve curve, double left, double right, double *t, bitgen_t *rng) except -1 nogil


cdef class Neighborhoods:
    """A chain's place in a space with neighborhoods, in the terms of algorithm 2.2."""
    # Step 1: draw Y from N_x and set H = N_Y. Writes log(f(x) / mu(N_x)).
    cdef int open(self, bitgen_t *rng, double *height) except -1 nogil
    # Steps 3 and 4: draw Z from H. 1 if log(f(Z) / mu(N_Z)) >= level, else 0.
    cdef int attempt(self, bitgen_t *rng, double level) except -1 nogil
    # Step 4a: take Z out of H. Does nothing by default.
    cdef int reduce(self) except -1 nogil
    # Step 5: move to Z.
    cdef int accept(self) except -1 nogil


# One step of algorithm 2.2. Returns 1, or 0 if it stayed at x after `patience` rejections.
cdef int neighborhood_step(
    Neighborhoods space, bint reduce, int64_t patience, bitgen_t *rng) except -1 nogil
