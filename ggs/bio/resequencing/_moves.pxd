"""A sequence in bit planes, and the moves that keep its spectrum."""
cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ggs._core cimport bitgen_t


cdef extern from "planes.h" nogil:
    uint64_t bits_at(const uint64_t *plane, int64_t at)
    uint64_t word_mask(int64_t word, int64_t begin, int64_t end)
    void copy_bits(uint64_t *sink, int64_t to, const uint64_t *source, int64_t at, int64_t length)
    void add_moments(
        const uint64_t *s, const uint64_t *x, int64_t stride, int64_t to, int64_t at,
        int64_t length, int64_t sign, int64_t *moments)
    int64_t fitting_length(
        const uint64_t *s, const uint64_t *x, int64_t stride, int64_t to, int64_t at,
        int64_t length, int slack)
    int lowest_bit "__builtin_ctzll" (uint64_t word)
    int popcount "__builtin_popcountll" (uint64_t word)


# With z[i] the (k - 1)-mer at i, a transposition has a < b <= c < d, z[a] = z[c] and z[b] = z[d],
# and swaps x[a:b] with x[c:d]. Kind ROTATE starts a closed sequence at a instead. Kind INVERT,
# for canonical k-mers, swaps two stretches of one length that lie on opposite strands: z[a] is
# the reverse complement of z[d], and z[b] of z[c]. With c = a and d = b it turns one stretch round.
cdef enum Kind:
    STAY, TRANSPOSE, ROTATE, INVERT

cdef struct Move:
    Kind kind
    int32_t a, b, c, d

cdef struct Moments:
    int64_t of[12]

# Two positions that have the same (k - 1)-mer.
cdef struct Chord:
    int32_t left, right


@cython.final
cdef class Arrangement:
    cdef uint64_t[:, ::1] planes  # the letters' low bits, their high bits, and where z repeats
    cdef const uint64_t[:, ::1] template  # low bits, high bits, and where the letter is known
    cdef const double[:, ::1] log_matrix
    cdef const double[::1] log_gammas
    cdef uint64_t[::1] scratch
    cdef bint integrated
    cdef double alpha
    cdef int k
    cdef int32_t last  # the position of the last (k - 1)-mer
    cdef int64_t rows[4]
    cdef Moments moments
    cdef Moments *running  # what `index` found: the moments of the words before each

    # What `group` found: marks are the positions whose (k - 1)-mer may repeat.
    cdef int32_t marks, capacity
    cdef int32_t *positions
    cdef int32_t *previous  # the last mark before with the same (k - 1)-mer, or -1
    cdef int32_t *later  # how many marks after have it
    cdef int32_t *table
    cdef int64_t *tree

    cdef uint64_t word(self, int32_t at) noexcept nogil
    cdef int letter(self, int32_t at) noexcept nogil
    cdef void fill_counts(self, const Moments *moments, int64_t *counts) noexcept nogil
    cdef double log_target(self, const Moments *moments) noexcept nogil
    cdef void set_bit(self, int plane, int32_t at, bint value) noexcept nogil
    cdef void replace(self, Moments *moments, int32_t at, int letter) noexcept nogil
    cdef Moments after(self, Move move) noexcept nogil
    cdef int index(self) except -1 nogil
    cdef Moments after_indexed(self, Move move) noexcept nogil
    cdef void apply(self, Move move, Moments moments) noexcept nogil
    cdef Move inverse(self, Move move) noexcept nogil
    cdef bint allows(self, Move move) noexcept nogil
    cdef int64_t group(self, int32_t begin, int32_t end) except -1 nogil


@cython.final
cdef class Neighborhood:
    cdef Chord *chords
    cdef int64_t length, capacity
    cdef int64_t transpositions, rotations
    cdef int64_t size  # mu(N_x), which counts moves, staying included
    cdef Move listed[2]

    cdef int of_window(
        self, Arrangement x, int32_t begin, int32_t end, int64_t max_chords) except -1 nogil
    cdef void of_move(self, Arrangement x, Move move) noexcept nogil
    cdef Move draw(self, bitgen_t *rng) noexcept nogil
