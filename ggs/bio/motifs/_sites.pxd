from libc.stdint cimport int32_t, uint8_t, uint32_t

from ggs._core cimport bitgen_t
from ggs.bio.motifs._columns cimport MAX_SIZE, MAX_WIDTH, Mixture
from ggs.bio.motifs._scan cimport Scan


cdef enum:
    ZONES = 16
    MAX_PROFILES = 32
    CELLS = (MAX_WIDTH + 4) * MAX_SIZE

cdef enum Mode:
    FIXED  # the scores are given, and the sites do not change them
    HELD  # one broad prior for every column, and a site in most units: for finding a foothold
    FREE  # the posterior's conditionals; in a palindrome, which only the search has, nearly so


cdef class Alignment:
    # The model
    cdef const uint8_t[::1] codes, words, silent
    cdef const uint32_t[::1] cost
    cdef const int32_t[::1] bounds
    cdef const double[:, ::1] profiles, profile_totals, leans
    cdef const double[::1] profile_weights
    cdef Mixture mixture
    cdef int size, strands, min_width, max_width, variant
    cdef bint required
    cdef int piece
    cdef Py_ssize_t units
    cdef readonly Py_ssize_t trials  # the units with room for a site

    # The state
    cdef int32_t[::1] site, spare
    cdef readonly int width, count
    cdef readonly bint mirrored

    # What follows from it, and the kinds, profile and lean last drawn
    cdef int reversed  # the sites on the reverse strand
    cdef int counted  # the sites that count toward the matrix
    cdef int32_t counts[CELLS]
    cdef int32_t scores[CELLS]
    cdef int32_t rows[CELLS]
    cdef int32_t kinds[MAX_WIDTH]
    cdef int32_t norms[8]
    cdef int32_t normed[8]
    cdef int profile
    cdef double absent  # in the fixed mode, the odds against a site in a unit
    cdef int bonus_windows
    cdef int32_t[::1] bonus
    cdef int32_t tables[16 * MAX_WIDTH]
    cdef float[:, ::1] weights
    cdef Scan scan

    cdef void recount(self) noexcept nogil
    cdef double weigh(self, Mode mode, bitgen_t *rng) noexcept nogil
    cdef double sweep(self, Mode mode, bitgen_t *rng, float *tally) noexcept nogil
    cdef int reframe(self, int left, int right) noexcept nogil
    cdef void undo(self, int width) noexcept nogil
