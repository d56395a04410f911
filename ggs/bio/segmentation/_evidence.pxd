"""The marginal likelihood of a segment, from the counts of letters before its two ends."""
cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, uint64_t


cdef enum:
    MAX_LETTERS = 36
    TABULATED = 1 << 15


cdef struct Evidence:
    # A place in the sequence is a "mark" of `size` numbers: the position, then how often each
    # letter but the first occurs before it.
    Py_ssize_t n, size
    const uint64_t *ranks  # for each 64 letters and each letter but the first: count, bit mask
    const double *of_count  # log gamma(alpha + i) - log gamma(alpha)
    const double *of_length  # the same, for size * alpha
    double alpha, count_offset, length_offset


@cython.final
cdef class Letters:
    cdef Evidence evidence
    cdef object arguments

    cdef object marks(self, const int32_t[:] positions)


cdef inline int popcount(uint64_t bits) noexcept nogil:
    # Compilers use the instruction where every processor has it; their builtin would make a call.
    bits -= bits >> 1 & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56


cdef inline void locate(const Evidence *e, Py_ssize_t position, int32_t *mark) noexcept nogil:
    cdef const uint64_t *rank = e.ranks + 2 * (e.size - 1) * (position >> 6)
    cdef uint64_t before = (<uint64_t>1 << (position & 63)) - 1
    cdef Py_ssize_t i
    mark[0] = position
    for i in range(e.size - 1):
        mark[i + 1] = rank[2 * i] + popcount(rank[2 * i + 1] & before)


cdef inline double stirling(double x) noexcept nogil:
    """log gamma(x) for large x."""
    return (x - 0.5) * log(x) - x + 0.9189385332046727 + 1 / (12 * x)


cdef inline double of_count(const Evidence *e, int32_t count) noexcept nogil:
    return e.of_count[count] if count < TABULATED else stirling(count + e.alpha) - e.count_offset


cdef inline double score(const Evidence *e, const int32_t *a, const int32_t *b) noexcept nogil:
    """The log probability of the letters between two marks, as one segment."""
    cdef int32_t length = b[0] - a[0], rest = length, count = b[1] - a[1]
    cdef double total
    cdef Py_ssize_t i
    if length < TABULATED:
        total = -e.of_length[length]
        if e.size == 2:
            return total + e.of_count[count] + e.of_count[length - count]
    else:
        total = e.length_offset - stirling(length + e.size * e.alpha)
    for i in range(1, e.size):
        count = b[i] - a[i]
        rest -= count
        total += of_count(e, count)
    return total + of_count(e, rest)
