"""The Neighborhood Sampler on the sequences that have one spectrum."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint64_t

from ggs._core cimport Neighborhoods, below, bitgen_of, bitgen_t, neighborhood_step, uniform
from ggs.bio.resequencing._moves cimport (
    STAY,
    TRANSPOSE,
    Arrangement,
    Kind,
    Moments,
    Move,
    Neighborhood,
    fitting_length,
    lowest_bit,
    popcount,
)

import numpy as np

cdef enum:
    NARROWEST = 128  # of the windows; a sequence no longer than this is one window
    WIDEST = 1 << 16
    WINDOW_CHORDS = 512
    WINDOW_PATIENCE = 64
    SLACK = 6  # mismatches that a plausible move may add
    MAX_COPIES = 64  # of a (k - 1)-mer that a survey pairs with each
    MAX_FOUND = 4  # moves that it keeps for each pair

cdef int64_t UNLIMITED = 2**62


cdef inline Move listed_move(const int32_t *row) noexcept nogil:
    return Move(<Kind>row[0], row[1], row[2], row[3], row[4])


@cython.final
cdef class _Tally:
    """A state's tally, with room for more sites. Rows are dense, so few pages are touched.

    When a letter changes at draw t, its row gains t for the old letter and loses t for the new, so
    only the final letters remain to be counted.
    """
    cdef int32_t[::1] rows  # of each position, counted from 1
    cdef int64_t[::1] sites
    cdef int64_t[:, ::1] counts
    cdef int32_t size

    def __init__(self, state):
        self.size = len(state.sites)
        self.rows = rows = np.zeros(state.length, np.int32)
        self.sites = sites = np.empty(state.length, np.int64)
        self.counts = counts = np.zeros((state.length, 4), np.int64)
        rows[state.sites] = np.arange(self.size) + 1
        sites[:self.size], counts[:self.size] = state.sites, state.tally

    cdef inline int64_t *row(self, Py_ssize_t position) noexcept nogil:
        if not self.rows[position]:
            self.sites[self.size] = position
            self.size += 1
            self.rows[position] = self.size
        return &self.counts[self.rows[position] - 1, 0]

    cdef tuple in_order(self):
        order = np.argsort(self.sites[:self.size])
        return np.asarray(self.sites)[order], np.asarray(self.counts)[order]


@cython.final
cdef class Rearrangements(Neighborhoods):
    """Y and the candidates are made in place from x, and taken back from a short history."""
    cdef Arrangement x
    cdef Neighborhood near, further  # of Y, and of whatever lies beyond it
    cdef int hops
    cdef bint indexed  # worth its cost when each step scores many long moves
    cdef int32_t begin, end
    cdef Move only  # the window's one move; STAY if it has all from begin to end
    cdef int64_t max_chords
    cdef Move undoing[4]
    cdef Moments before[4]
    cdef int depth
    cdef readonly int64_t evaluations

    def __init__(self, Arrangement x, int hops):
        self.x, self.hops = x, hops
        self.near, self.further = Neighborhood(), Neighborhood()

    cdef int count(self, Neighborhood moves) except -1 nogil:
        if self.only.kind == STAY:
            return moves.of_window(self.x, self.begin, self.end, self.max_chords)
        moves.of_move(self.x, self.only)
        return 0

    cdef void make(self, Move move, Moments moments) noexcept nogil:
        self.undoing[self.depth], self.before[self.depth] = self.x.inverse(move), self.x.moments
        self.depth += 1
        self.x.apply(move, moments)

    cdef void retreat(self, int depth) noexcept nogil:
        while self.depth > depth:
            self.depth -= 1
            self.x.apply(self.undoing[self.depth], self.before[self.depth])

    cdef int open(self, bitgen_t *rng, double *height) except -1 nogil:
        cdef Move move
        self.count(self.near)
        height[0] = self.x.log_target(&self.x.moments) - log(self.near.size)
        for _ in range(self.hops):
            move = self.near.draw(rng)
            self.make(move, self.x.after(move))
            if move.kind != STAY:
                self.count(self.near)
        return self.x.index() if self.indexed else 0

    cdef int attempt(self, bitgen_t *rng, double level) except -1 nogil:
        cdef Move move = self.near.draw(rng)
        cdef Moments moments
        cdef double log_f
        self.retreat(self.hops)
        if self.hops == 2:
            self.make(move, self.x.after(move))
            self.count(self.further)
            move = self.further.draw(rng)
        moments = self.x.after_indexed(move) if self.indexed else self.x.after(move)
        log_f = self.x.log_target(&moments)
        self.evaluations += 1
        if log_f < level:  # mu is at least 1, so most candidates fail unbuilt and uncounted
            return 0
        self.make(move, moments)
        if move.kind == STAY and self.hops == 1:
            return log_f - log(self.near.size) >= level
        self.count(self.further)
        return log_f - log(self.further.size) >= level

    cdef int accept(self) except -1 nogil:
        self.depth = 0
        return 0

    cdef int step(self, int64_t patience, bitgen_t *rng) except -1 nogil:
        neighborhood_step(self, False, patience, rng)
        self.retreat(0)
        return 0

    cdef void swap_step(self, Move move, bitgen_t *rng) noexcept nogil:
        """The step in the window of a move that is its own inverse, in closed form.

        The neighborhood is x and one other, which is drawn half the time if it is above the level.
        """
        cdef Moments moments
        cdef double gain
        if below(rng, 2) and self.x.allows(move):
            moments = self.x.after(move)
            gain = self.x.log_target(&moments) - self.x.log_target(&self.x.moments)
            self.evaluations += 1
            if gain >= 0 or log(uniform(rng)) < gain:
                self.x.apply(move, moments)

    cdef int window_step(self, int32_t centre, bitgen_t *rng) except -1 nogil:
        """A step in a window around a position, half as often for each doubling of its width."""
        cdef int32_t width = NARROWEST
        while width < WIDEST and below(rng, 2):
            width *= 2
        self.begin = max(min(centre - width // 2, self.x.last - width), 0)
        self.end = min(self.begin + width, self.x.last)
        self.max_chords = UNLIMITED if self.x.last <= NARROWEST else WINDOW_CHORDS
        self.only.kind = STAY
        return self.step(WINDOW_PATIENCE, rng)

    cdef int sweep(self, const int32_t[:, ::1] moves, bitgen_t *rng) except -1 nogil:
        """A step in each listed move's window, and a few in wide ones. None depends on x."""
        cdef Py_ssize_t i, listed = moves.shape[0]
        for i in range(listed):
            self.only = listed_move(&moves[i, 0])
            if self.hops == 1 and self.only.b - self.only.a == self.only.d - self.only.c:
                self.swap_step(self.only, rng)
            elif self.x.allows(self.only) or self.x.allows(self.x.inverse(self.only)):
                self.step(WINDOW_PATIENCE, rng)
        for _ in range(min((listed + 15) // 16, 8)):
            self.window_step(moves[below(rng, listed), 2], rng)
        return self.window_step(below(rng, self.x.last + 1), rng)

    def run(self, state, Py_ssize_t draws, int64_t thin, int64_t patience, generator):
        """Sweeps if the state lists moves, else steps on the whole neighborhood.

        Returns each draw's log density and the number of letters in which it differs from the
        state's origin. The state's tally is brought up to date.
        """
        cdef bitgen_t *rng = bitgen_of(generator)
        cdef const int32_t[:, ::1] moves = state.moves
        cdef bint whole = moves is None
        cdef uint64_t[:, ::1] now = self.x.planes, best = state.best
        cdef uint64_t[:, ::1] shown = state.planes.copy()
        cdef const uint64_t[:, ::1] origin = state.origin
        cdef double[::1] log_density = np.empty(draws)
        cdef int64_t[::1] distance = np.empty(draws, np.int64)
        cdef double top = state.best_log_density
        cdef int64_t done = state.draws, far = state.distance
        cdef Py_ssize_t draw, w
        cdef uint64_t rest
        cdef int bit, old
        cdef int64_t *row
        cdef _Tally tally = _Tally(state)
        self.indexed = whole and self.hops == 1
        with nogil:
            for draw in range(draws):
                for _ in range(thin):
                    if whole:
                        self.begin, self.end, self.max_chords = 0, self.x.last, UNLIMITED
                        self.step(patience, rng)
                    else:
                        self.sweep(moves, rng)
                for w in range(now.shape[1]):
                    rest = (now[0, w] ^ shown[0, w]) | (now[1, w] ^ shown[1, w])
                    if not rest:
                        continue
                    far += popcount((now[0, w] ^ origin[0, w]) | (now[1, w] ^ origin[1, w]))
                    far -= popcount((shown[0, w] ^ origin[0, w]) | (shown[1, w] ^ origin[1, w]))
                    while rest:
                        bit = lowest_bit(rest)
                        old = (shown[0, w] >> bit & 1) | (shown[1, w] >> bit & 1) << 1
                        row = tally.row(64 * w + bit)
                        row[old] += done + draw
                        row[self.x.letter(64 * w + bit)] -= done + draw
                        rest &= rest - 1
                    shown[0, w], shown[1, w] = now[0, w], now[1, w]
                log_density[draw], distance[draw] = self.x.log_target(&self.x.moments), far
                if log_density[draw] > top:
                    top = log_density[draw]
                    best[:, :] = now
        state.best_log_density, state.draws, state.distance = top, done + draws, far
        state.sites, state.tally = tally.in_order()
        return np.asarray(log_density), np.asarray(distance)


cdef inline int64_t fit(Arrangement x, int32_t to, int32_t at, int32_t length) noexcept nogil:
    return fitting_length(
        &x.template[0, 0], &x.planes[0, 0], x.planes.shape[1], to, at, length, SLACK)


def survey(Arrangement x, double most):
    """The transpositions that would lower log f by at most so much, and the change that each makes.

    One that changes the sequence can be taken to begin where it first does, with a and c followed
    by different letters. Each shifted stretch is followed only while it fits the template.
    """
    cdef double here = x.log_target(&x.moments), gain
    cdef int64_t work = 0, budget = 10_000_000 + 20 * <int64_t>x.last, stride = 1_000_000_007
    cdef int64_t turn, reach
    cdef int32_t a, b, c, d, copies, tries, kept
    cdef int32_t *at
    cdef Moments moments
    cdef Move m
    moves, gains = [], []
    x.group(0, x.last)
    at = x.positions
    for turn in range(x.marks):
        c = turn * stride % x.marks  # scattered, so that the budget never ends at one place
        a, copies = x.previous[c], 0
        if work > budget:
            break
        PyErr_CheckSignals()
        while a >= 0 and copies < MAX_COPIES and at[c] < x.last:
            if x.letter(at[a] + x.k - 1) != x.letter(at[c] + x.k - 1):
                reach = fit(x, at[a], at[c], min(x.last - at[c], WIDEST))
                work += reach // 16
                d, kept = c + 1, 0
                while d < x.marks and at[d] - at[c] <= reach and kept < MAX_FOUND:
                    b, tries = x.previous[d], 0
                    while b > a and tries < MAX_COPIES:
                        m = Move(TRANSPOSE, at[a], at[b], at[c], at[d])
                        if b <= c and _is_plausible(x, m):
                            moments = x.after(m)
                            gain = x.log_target(&moments) - here
                            work += (m.b - m.a + m.d - m.c) // 16
                            if gain >= -most:
                                moves.append((m.kind, m.a, m.b, m.c, m.d))
                                gains.append(gain)
                                # Longer swaps that shift nothing are this one and others.
                                kept += MAX_FOUND if m.b - m.a == m.d - m.c < m.c - m.b else 1
                        b, tries = x.previous[b], tries + 1
                    work += 1 + tries
                    d += 1
            a, copies = x.previous[a], copies + 1
    return np.array(moves, np.int32).reshape(-1, 5), np.array(gains)


cdef bint _is_plausible(Arrangement x, Move m) noexcept nogil:
    if m.b - m.a > 1 and m.d - m.c > 1 and x.letter(m.b - 1) == x.letter(m.d - 1):
        return False  # the same sequence as with b and d one back
    if fit(x, m.a + m.d - m.b, m.a, m.b - m.a) < m.b - m.a:
        return False
    return m.b - m.a == m.d - m.c or fit(x, m.a + m.d - m.c, m.b, m.c - m.b) == m.c - m.b


def climb(Arrangement x, const int32_t[:, ::1] moves):
    """Make each listed move that still applies and raises log f; say whether any did."""
    cdef Moments moments
    cdef Move m
    cdef Py_ssize_t i
    cdef bint rose = False
    for i in range(moves.shape[0]):
        m = listed_move(&moves[i, 0])
        if x.allows(m):
            moments = x.after(m)
            if x.log_target(&moments) > x.log_target(&x.moments) + 1e-6:
                x.apply(m, moments)
                rose = True
    return rose
