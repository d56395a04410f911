cimport cython
from libc.math cimport lgamma, log, pi
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from ggs._core cimport below, bitgen_of, bitgen_t, grown

import numpy as np


cdef struct Piece:
    int32_t to, at, length


cdef inline int pieces_of(Move m, int32_t last, int k, Piece *pieces) noexcept nogil:
    """The stretches that a move shifts. Between equal stretches the middle stays where it is."""
    if m.kind == STAY or m.kind == INVERT:
        return 0
    if m.kind == ROTATE:
        pieces[0], pieces[1] = Piece(0, m.a, last - m.a), Piece(last - m.a, 0, m.a + k - 1)
        return 2
    pieces[0] = Piece(m.a, m.c, m.d - m.c)
    pieces[1] = Piece(m.a + m.d - m.b, m.a, m.b - m.a)
    pieces[2] = Piece(m.a + m.d - m.c, m.b, m.c - m.b)
    return 2 if m.d - m.c == m.b - m.a else 3


cdef inline int bit(const uint64_t *plane, int32_t at) noexcept nogil:
    return plane[at >> 6] >> (at & 63) & 1


def log_gamma_table(double alpha, Py_ssize_t size):
    cdef double[::1] table = np.empty(size)
    cdef Py_ssize_t i
    for i in range(size):
        table[i] = lgamma(i + alpha)
    return np.asarray(table)


@cython.final
cdef class Arrangement:
    """A chain's sequence, changed in place, with its counts against the template."""

    def __init__(self, model, planes, template, int32_t length):
        cdef int i
        self.planes, self.template = planes, template
        self.scratch = np.empty(planes.shape[1], np.uint64)
        self.k, self.last = model.k, length - model.k + 1
        self.alpha, self.log_gammas = model.alpha, model.log_gammas
        self.integrated = model.log_matrix is None
        self.log_matrix = model.log_matrix
        low, high, known = template
        for i, row in enumerate([known, known & low, known & high, known & low & high]):
            self.rows[i] = np.bitwise_count(row).sum()
        add_moments(
            &self.template[0, 0], &self.planes[0, 0], self.planes.shape[1], 0, 0, length, 1,
            self.moments.of)

    def __dealloc__(self):
        free(self.positions)
        free(self.tree)
        free(self.running)

    cdef uint64_t word(self, int32_t at) noexcept nogil:
        """A name for the (k - 1)-mer at a position."""
        cdef uint64_t mask = (<uint64_t>1 << (self.k - 1)) - 1
        return (
            bits_at(&self.planes[0, 0], at) & mask | (bits_at(&self.planes[1, 0], at) & mask) << 32)

    cdef int letter(self, int32_t at) noexcept nogil:
        return bit(&self.planes[0, 0], at) | bit(&self.planes[1, 0], at) << 1

    cdef void fill_counts(self, const Moments *moments, int64_t *c) noexcept nogil:
        """C_ij, by inclusion and exclusion along the rows and then down the columns."""
        cdef int i
        cdef const int64_t *m
        for i in range(4):
            m = moments.of + 3 * i
            c[4 * i] = self.rows[i] - m[0] - m[1] + m[2]
            c[4 * i + 1], c[4 * i + 2], c[4 * i + 3] = m[0] - m[2], m[1] - m[2], m[2]
        for i in range(4):
            c[i] += c[12 + i] - c[4 + i] - c[8 + i]
            c[4 + i] -= c[12 + i]
            c[8 + i] -= c[12 + i]

    cdef double log_target(self, const Moments *moments) noexcept nogil:
        """log f, less the denominators, which depend on the row sums alone."""
        cdef int64_t counts[16]
        cdef double total = 0, v
        cdef int i
        self.fill_counts(moments, counts)
        for i in range(16):
            if not self.integrated:
                total += counts[i] * self.log_matrix[i >> 2, i & 3]
            elif counts[i] < self.log_gammas.shape[0]:
                total += self.log_gammas[counts[i]]
            else:  # Stirling's series is exact to rounding past the table
                v = counts[i] + self.alpha
                total += (v - 0.5) * log(v) - v + 0.5 * log(2 * pi) + 1 / (12 * v)
        return total

    cdef void set_bit(self, int plane, int32_t at, bint value) noexcept nogil:
        self.planes[plane, at >> 6] &= ~(<uint64_t>1 << (at & 63))
        self.planes[plane, at >> 6] |= <uint64_t>(value != 0) << (at & 63)

    cdef void replace(self, Moments *moments, int32_t at, int letter) noexcept nogil:
        """Change the moments as one new letter would."""
        cdef int old = self.letter(at), row, column
        cdef int known = bit(&self.template[0, 0], at) | bit(&self.template[1, 0], at) << 1
        if old != letter and bit(&self.template[2, 0], at):
            for row in range(4):
                for column in range(1, 4):
                    if known & row == row:
                        moments.of[3 * row + column - 1] += (
                            (letter & column == column) - (old & column == column))

    cdef Moments after(self, Move move) noexcept nogil:
        """The moments that a move would give, from the stretches that it shifts."""
        cdef Piece pieces[3]
        cdef Piece p
        cdef Moments moments = self.moments
        cdef const uint64_t *s = &self.template[0, 0]
        cdef const uint64_t *x = &self.planes[0, 0]
        cdef int i
        for i in range(pieces_of(move, self.last, self.k, pieces)):
            p = pieces[i]
            add_moments(s, x, self.planes.shape[1], p.to, p.to, p.length, -1, moments.of)
            add_moments(s, x, self.planes.shape[1], p.to, p.at, p.length, 1, moments.of)
        if move.kind == INVERT:
            for i in range(self.k - 1, move.b - move.a):
                self.replace(&moments, move.a + i, 3 - self.letter(move.d + self.k - 2 - i))
                if move.a != move.c:
                    self.replace(&moments, move.d + self.k - 2 - i, 3 - self.letter(move.a + i))
        return moments

    cdef int index(self) except -1 nogil:
        """Prepare to score many moves from the present sequence."""
        cdef int64_t word, words = self.planes.shape[1]
        if self.running == NULL:
            self.running = <Moments *>grown(NULL, words * sizeof(Moments))
        memset(self.running, 0, sizeof(Moments))
        for word in range(1, words):
            self.running[word] = self.running[word - 1]
            add_moments(
                &self.template[0, 0], &self.planes[0, 0], words, 64 * word - 64, 64 * word - 64, 64,
                1, self.running[word].of)
        return 0

    cdef Moments after_indexed(self, Move m) noexcept nogil:
        """As `after`, for the sequence last indexed, without counting the span that goes."""
        if m.kind != TRANSPOSE or m.b - m.a == m.d - m.c:
            return self.after(m)
        cdef Piece p[3]
        cdef Moments moments = self.moments
        cdef const uint64_t *s = &self.template[0, 0]
        cdef const uint64_t *x = &self.planes[0, 0]
        cdef int64_t i, words = self.planes.shape[1]
        for i in range(12):
            moments.of[i] += self.running[m.a >> 6].of[i] - self.running[m.d >> 6].of[i]
        add_moments(s, x, words, m.a & ~63, m.a & ~63, m.a & 63, 1, moments.of)
        add_moments(s, x, words, m.d & ~63, m.d & ~63, m.d & 63, -1, moments.of)
        for i in range(pieces_of(m, self.last, self.k, p)):
            add_moments(s, x, words, p[i].to, p[i].at, p[i].length, 1, moments.of)
        return moments

    cdef void apply(self, Move move, Moments moments) noexcept nogil:
        cdef Piece p[3]
        cdef int i, plane, n = pieces_of(move, self.last, self.k, p)
        cdef int32_t left, right
        cdef bint held
        for plane in range(3):
            for i in range(n):
                copy_bits(&self.scratch[0], p[i].to, &self.planes[plane, 0], p[i].at, p[i].length)
            for i in range(n):
                copy_bits(&self.planes[plane, 0], p[i].to, &self.scratch[0], p[i].to, p[i].length)
            for i in range(move.b - move.a if move.kind == INVERT else 0):
                left, right = move.a + i, move.d - i + (self.k - 2 if plane < 2 else 0)
                if left > right:
                    break
                held = bit(&self.planes[plane, 0], left)
                self.set_bit(plane, left, bit(&self.planes[plane, 0], right) ^ (plane < 2))
                self.set_bit(plane, right, held ^ (plane < 2))
        self.moments = moments

    cdef Move inverse(self, Move m) noexcept nogil:
        if m.kind == ROTATE:
            return Move(ROTATE, self.last - m.a, 0, 0, 0)
        return Move(m.kind, m.a, m.a + m.d - m.c, m.a + m.d - m.b, m.d)

    cdef bint allows(self, Move m) noexcept nogil:
        cdef int i
        if m.kind == INVERT:
            for i in range(self.k - 1):
                if self.letter(m.a + i) + self.letter(m.d + self.k - 2 - i) != 3:
                    return False
                if self.letter(m.b + i) + self.letter(m.c + self.k - 2 - i) != 3:
                    return False
            return True
        return self.word(m.a) == self.word(m.c) and self.word(m.b) == self.word(m.d)

    cdef int64_t group(self, int32_t begin, int32_t end) except -1 nogil:
        """Link the marks from begin to end, inclusive, by (k - 1)-mer, and count their chords."""
        cdef int32_t i, marks = 0
        cdef int64_t at, slot, chords = 0
        cdef int bits = 1
        cdef uint64_t rest, word
        for at in range(begin >> 6, (end >> 6) + 1):
            marks += popcount(self.planes[2, at] & word_mask(at, begin, end + 1))
        if marks >= self.capacity:
            self.capacity = marks + marks // 2 + 16
            self.positions = <int32_t *>grown(self.positions, 7 * sizeof(int32_t) * self.capacity)
            self.tree = <int64_t *>grown(self.tree, sizeof(int64_t) * self.capacity)
            self.previous = self.positions + self.capacity
            self.later = self.previous + self.capacity
            self.table = self.later + self.capacity
        while 1 << bits < 2 * marks:
            bits += 1
        memset(self.table, 0xFF, sizeof(int32_t) << bits)
        self.marks = 0
        for at in range(begin >> 6, (end >> 6) + 1):
            rest = self.planes[2, at] & word_mask(at, begin, end + 1)
            while rest:
                i = self.marks
                self.positions[i], self.later[i] = 64 * at + lowest_bit(rest), 0
                word = self.word(self.positions[i])
                slot = word * 0x9E3779B97F4A7C15ULL >> (64 - bits)
                while self.table[slot] >= 0 and self.word(self.positions[self.table[slot]]) != word:
                    slot = (slot + 1) & ((1 << bits) - 1)
                self.previous[i], self.table[slot] = self.table[slot], i
                self.marks += 1
                rest &= rest - 1
        for i in range(marks - 1, -1, -1):
            chords += self.later[i]
            if self.previous[i] >= 0:
                self.later[self.previous[i]] = self.later[i] + 1
        return chords

    @property
    def counts(self):
        """C_ij, as kept up to date move by move."""
        cdef int64_t[:, ::1] counts = np.empty((4, 4), np.int64)
        self.fill_counts(&self.moments, &counts[0, 0])
        return np.asarray(counts)

    @property
    def log_density(self):
        return self.log_target(&self.moments)

    def chords(self):
        """The number of pairs of positions that have the same (k - 1)-mer."""
        return self.group(0, self.last)

    def propose(self, Py_ssize_t count, generator):
        """mu(N_x), uniform draws from N_x as rows (kind, a, b, c, d), and their log densities."""
        cdef Neighborhood near = Neighborhood()
        cdef bitgen_t *rng = bitgen_of(generator)
        cdef int32_t[:, ::1] moves = np.empty((count, 5), np.int32)
        cdef double[::1] scores = np.empty(count)
        cdef Moments moments
        cdef Move m
        cdef Py_ssize_t i
        near.of_window(self, 0, self.last, 2**62)
        self.index()
        for i in range(count):
            m = near.draw(rng)
            moments = self.after_indexed(m)
            scores[i] = self.log_target(&moments)
            moves[i, 0], moves[i, 1], moves[i, 2] = m.kind, m.a, m.b
            moves[i, 3], moves[i, 4] = m.c, m.d
        return near.size, np.asarray(moves), np.asarray(scores)

    def move(self, Kind kind, int32_t a, int32_t b, int32_t c, int32_t d):
        """Make a move that `propose` gave, and return the one that undoes it."""
        cdef Move m = Move(kind, a, b, c, d)
        self.apply(m, self.after(m))
        m = self.inverse(m)
        return m.kind, m.a, m.b, m.c, m.d


cdef inline void tree_add(int64_t *tree, int32_t size, int32_t i, int64_t amount) noexcept nogil:
    while i < size:
        tree[i] += amount
        i |= i + 1


cdef inline int64_t tree_sum(const int64_t *tree, int32_t i) noexcept nogil:
    """The sum of entries 0 to i of a Fenwick tree."""
    cdef int64_t total = 0
    while i >= 0:
        total += tree[i]
        i = (i & (i + 1)) - 1
    return total


@cython.final
cdef class Neighborhood:
    """The moves from one sequence. Each has one inverse, so the relation is symmetric."""

    def __dealloc__(self):
        free(self.chords)

    cdef int of_window(
        self, Arrangement x, int32_t begin, int32_t end, int64_t max_chords
    ) except -1 nogil:
        """Count the moves within a window. One with too many chords, which no transposition
        within it changes, is left with no move but to stay."""
        cdef int64_t chords = x.group(begin, end), upto
        cdef int32_t a, c
        cdef bint whole = begin == 0 and end == x.last and bit(&x.planes[2, 0], end)
        self.length = self.transpositions = 0
        self.rotations = end - 1 if whole and x.word(0) == x.word(end) else 0
        if 1 < chords <= max_chords:
            if chords > self.capacity:
                self.chords = <Chord *>grown(self.chords, 2 * chords * sizeof(Chord))
                self.capacity = 2 * chords
            # A transposition is a chord (a, c) and a chord (b, d) that begins in (a, c] and ends
            # after c. The tree holds, for each mark up to c, its chords that end after c.
            memset(x.tree, 0, x.marks * sizeof(int64_t))
            for c in range(x.marks):
                if x.later[c]:
                    tree_add(x.tree, x.marks, c, x.later[c])
                a = x.previous[c]
                while a >= 0:
                    tree_add(x.tree, x.marks, a, -1)
                    a = x.previous[a]
                a = x.previous[c]
                upto = tree_sum(x.tree, c) if a >= 0 else 0
                while a >= 0:
                    self.transpositions += upto - tree_sum(x.tree, a)
                    self.chords[self.length] = Chord(x.positions[a], x.positions[c])
                    self.length += 1
                    a = x.previous[a]
        self.size = 1 + self.transpositions + self.rotations
        return 0

    cdef void of_move(self, Arrangement x, Move move) noexcept nogil:
        """The narrowest window: one move and its inverse, as far as they apply."""
        self.length = self.rotations = 0
        self.listed[0] = move
        self.transpositions = x.allows(move)
        self.listed[self.transpositions] = x.inverse(move)
        if move.b - move.a != move.d - move.c:
            self.transpositions += x.allows(x.inverse(move))
        self.size = 1 + self.transpositions

    cdef Move draw(self, bitgen_t *rng) noexcept nogil:
        cdef int64_t choice = below(rng, self.size)
        cdef Chord one, other
        if choice >= self.transpositions:
            choice -= self.transpositions
            return Move(ROTATE if choice else STAY, choice, 0, 0, 0)
        if not self.length:
            return self.listed[choice]
        while True:
            choice = below(rng, self.length * self.length)
            one, other = self.chords[choice // self.length], self.chords[choice % self.length]
            if other.left < one.left:
                one, other = other, one
            if one.left < other.left <= one.right < other.right:
                return Move(TRANSPOSE, one.left, other.left, one.right, other.right)
