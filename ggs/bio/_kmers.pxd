"""k-mers as 64-bit words, and a table to find them in."""
cimport cython
from libc.stdint cimport int32_t, uint64_t


cdef extern from * nogil:
    void prefetch "__builtin_prefetch" (const void *address)
    uint64_t swap_bytes "__builtin_bswap64" (uint64_t word)


cdef inline uint64_t turned(uint64_t word, int k) noexcept nogil:
    """The reverse complement of a k-mer."""
    word = swap_bytes(~word)
    word = (word & 0x0F0F0F0F0F0F0F0FULL) << 4 | (word >> 4) & 0x0F0F0F0F0F0F0F0FULL
    word = (word & 0x3333333333333333ULL) << 2 | (word >> 2) & 0x3333333333333333ULL
    return word >> (64 - 2 * k)


@cython.final
cdef class Table:
    cdef const uint64_t[::1] words
    cdef int32_t[::1] first  # of the words that have each prefix
    cdef int shift

    cdef void look_up(
        self, const uint64_t *words, Py_ssize_t count, int32_t *found) noexcept nogil
