"""The likelihood of k-mer counts, given the k-mers that a walk uses."""
cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


@cython.final
cdef class Coverage:
    cdef const uint64_t[::1] words
    cdef const int32_t[::1] first, tails, heads, kmer
    cdef const int64_t[::1] counts
    cdef const float[::1] depths  # at each place of the reference
    cdef int32_t[::1] used
    cdef float[::1] expected  # for each k-mer, the sum of the depths at its uses
    cdef double typical, dispersion
    cdef public double weight  # of one k-mer's count, since overlapping k-mers share their reads
    cdef int64_t ceiling

    cdef double misfit(self, double count, double expected, double depth) noexcept
    cdef double strain(self, int32_t edge, int32_t own, int32_t place) noexcept
    cdef bint supports(self, int32_t edge, double strain) noexcept
    cdef void rival(
        self, const int32_t[:, :] walk, Py_ssize_t step, int32_t edge,
        const uint8_t[::1] reference, double mismatch, double trust, float[::1] odds) noexcept
