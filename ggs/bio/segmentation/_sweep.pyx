"""The segmentation sampler's sweeps, as a Generalized Gibbs Sampler.

Each gap owns a stretch of an axis, as long as its intensity. The Q-step puts each change-point at a
random place in its gap's stretch and adds a Poisson process of other candidates. The R-set holds
the segmentations on those candidates, and q divides the weight of each by the intensities of its
change-points. The R-steps work along the candidates a few at a time.

A faint island comes or goes only if both of its ends are candidates, which is doubly rare. So some
Q-steps draw in clumps: they cut the axis into blocks, open those with a change-point and a share h
of the others, and draw 1 / h times as thickly there. Then q also multiplies a weight by h for each
change-point that is in the same block as the one before.
"""
cimport cython
from libc.math cimport lgamma, log, log1p
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from ggs._core cimport (
    below,
    bitgen_of,
    bitgen_t,
    exponential,
    exponentiate,
    gamma,
    grown,
    max_s_step,
    pick,
    uniform,
)
from ggs.bio.segmentation._evidence cimport MAX_LETTERS, Evidence, Letters, locate, score

import numpy as np


cdef extern from "_exp.h" nogil:
    void exp_each(float *values, Py_ssize_t n)

cdef enum:
    MAX_WINDOW = 32
    TRIANGLE = (MAX_WINDOW + 1) * (MAX_WINDOW + 2) // 2

cdef double CLUMP = 2  # candidates in an open block, on average
cdef double NEVER = -1e30  # a log weight that, unlike -inf, may be subtracted from itself

cpdef enum Step:
    SUBSETS  # `redraw`
    CLUMPS  # `redraw` on candidates in clumps
    MAX_S  # `jump`
    PLAIN  # `jump` with the Gibbs R-step, for comparison


cdef struct Cell:
    # A run of gaps of one intensity.
    double before  # where it starts on the axis
    int32_t start
    float cost  # -log intensity

CELL = np.dtype([("before", np.float64), ("start", np.int32), ("cost", np.float32)])


cdef struct Point:
    int32_t position, cell


cdef struct Candidate:
    int64_t block
    float cost
    int32_t cell
    bint chosen


@cython.final
cdef class Chain:
    """One chain for the length of one chunk."""
    cdef Evidence e
    cdef const Cell[::1] cells  # and one more, which starts at the end
    cdef const int32_t[::1] index  # the cell that holds each multiple of 1 / per_unit
    cdef double per_unit, length
    cdef double rate, a, b  # the rate is learned, under Beta(a, b), if it is 0
    cdef double log_odds, log_share
    cdef bitgen_t *rng
    cdef object owners
    cdef Point *points  # the change-points
    cdef Candidate *candidates  # the start and the end are the first and last
    cdef int32_t *marks
    cdef Py_ssize_t count, last, capacity
    cdef readonly int64_t evaluations, jumps

    def __init__(
        self, Letters letters, cells, index, double per_unit, double rate, double a, double b,
        const int32_t[:, ::1] points, generator,
    ):
        self.e, self.cells, self.index, self.per_unit = letters.evidence, cells, index, per_unit
        self.rate, self.a, self.b, self.length = rate, a, b, cells[len(cells) - 1]["before"]
        self.rng, self.owners = bitgen_of(generator), (letters, generator)
        self.count = points.shape[0]
        self.reserve(self.count + 2)
        cdef Py_ssize_t i, previous = 0
        for i in range(self.count):
            if not (previous < points[i, 0] < self.e.n and 0 <= points[i, 1] < len(cells) - 1):
                raise ValueError("the change-points do not fit the sequence")
            self.points[i], previous = Point(points[i, 0], points[i, 1]), points[i, 0]

    def __dealloc__(self):
        free(self.points)
        free(self.candidates)
        free(self.marks)

    cdef int reserve(self, Py_ssize_t needed) except -1 nogil:
        self.capacity = 2 * needed + 64
        self.points = <Point *>grown(self.points, self.capacity * sizeof(Point))
        self.candidates = <Candidate *>grown(self.candidates, self.capacity * sizeof(Candidate))
        self.marks = <int32_t *>grown(self.marks, self.capacity * self.e.size * sizeof(int32_t))
        return 0

    cdef inline int32_t *mark(self, Py_ssize_t i) noexcept nogil:
        return self.marks + i * self.e.size

    cdef inline int add(self, Point point, int64_t block, bint chosen) except -1 nogil:
        self.last += 1
        if self.last == self.capacity:
            self.reserve(self.last)
        self.candidates[self.last] = Candidate(
            block, self.cells[point.cell].cost, point.cell, chosen)
        locate(&self.e, point.position, self.mark(self.last))
        return 0

    cdef inline double place_of(self, Py_ssize_t i) noexcept nogil:
        """A random place on the axis for the i-th change-point."""
        if i == self.count:
            return self.length + 2 * CLUMP  # in no block that reaches the axis
        cdef const Cell *cell = &self.cells[self.points[i].cell]
        cdef double gaps = self.points[i].position - cell.start + uniform(self.rng)
        return cell.before + gaps / (cell[1].start - cell.start) * (cell[1].before - cell.before)

    cdef inline Point point_at(self, double place) noexcept nogil:
        cdef const Cell *cell = &self.cells[self.index[<Py_ssize_t>(place * self.per_unit)]]
        while cell[1].before <= place:
            cell += 1
        cdef int32_t width = cell[1].start - cell.start
        cdef double gaps = (place - cell.before) / (cell[1].before - cell.before) * width
        return Point(cell.start + min(<int32_t>gaps, width - 1), cell - &self.cells[0])

    cdef int draw_candidates(self, double share) except -1 nogil:
        """The Q-step, with h = share. If that is 1, the axis is one block."""
        cdef double size = CLUMP * share if share < 1 else 2 * self.length + 1
        cdef double phase = uniform(self.rng) if share < 1 else 0, skip = -1 / log1p(-share)
        cdef double held = self.place_of(0), place, end
        cdef Py_ssize_t kept = 0
        cdef int64_t block = -1, due = <int64_t>(held / size + phase)
        self.last, self.log_share = -1, log(share)
        self.add(Point(0, 0), -1, True)
        while kept < self.count or (block + 1 - phase) * size < self.length:
            block = min(due, block + 1 + <int64_t>(exponential(self.rng) * skip))
            place = max((block - phase) * size, 0.0)
            end = min((block + 1 - phase) * size, self.length)
            while True:
                place += exponential(self.rng) * share
                while due == block and kept < self.count and (held <= place or place >= end):
                    self.add(self.points[kept], block, True)
                    kept += 1
                    held = self.place_of(kept)
                    due = max(block, <int64_t>(held / size + phase))
                if place >= end:
                    break
                self.add(self.point_at(place), block, False)
        return self.add(Point(self.e.n, 0), -2, True)

    cdef inline double link(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        """The log weight of a segment between two candidates."""
        if self.mark(j)[0] <= self.mark(i)[0]:
            return NEVER
        cdef double weight = score(&self.e, self.mark(i), self.mark(j))
        if self.log_share:
            weight += self.log_share * (self.candidates[i].block == self.candidates[j].block)
        return weight

    cdef void jump(
        self, Py_ssize_t left, Py_ssize_t start, Py_ssize_t end, Py_ssize_t right, bint max_s
    ) noexcept nogil:
        """Section 3 of the paper: R1 is a merged segment, and R2 its splits at the candidates."""
        cdef double[MAX_WINDOW + 1] weights, splits
        cdef Py_ssize_t i, n = end - start + 1, current = 0, new
        for i in range(start, end):
            if self.candidates[i].chosen:
                if current:
                    return
                current = i - start + 1
        weights[0] = self.link(left, right)
        for i in range(start, end):
            weights[i - start + 1] = splits[i - start] = (
                self.link(left, i) + self.link(i, right) + self.log_odds + self.candidates[i].cost
            )
        if max_s:
            new = max_s_step(weights, 1, n, current, self.rng)
            if new == current > 0:  # staying in R2 need not mean staying at one split
                new = 1 + pick(splits, n - 1, exponentiate(splits, n - 1), self.rng)
        else:
            new = pick(weights, n, exponentiate(weights, n), self.rng)
        for i in range(start, end):
            self.candidates[i].chosen = i - start + 1 == new
        self.evaluations += 2 * n - 1
        self.jumps += (new == 0) != (current == 0)

    cdef void redraw(
        self, Py_ssize_t left, Py_ssize_t start, Py_ssize_t end, Py_ssize_t right
    ) noexcept nogil:
        """A Gibbs step on all subsets of the candidates, which lets islands come and go."""
        # Row j of these triangles is for member j, and has an entry for each possible predecessor.
        cdef float[TRIANGLE] scaled
        cdef double[TRIANGLE] weights
        cdef double[MAX_WINDOW + 2] best, totals
        cdef Py_ssize_t[MAX_WINDOW + 2] members
        cdef double top, total
        cdef Py_ssize_t i, j, row = 0, n = end - start + 1
        # Scaling by the best path to each member lets the sums go without logarithms.
        members[0], best[0], totals[0] = left, 0, 1
        for j in range(1, n + 1):
            members[j] = start + j - 1 if j < n else right
            weights[0] = top = self.link(left, members[j])
            for i in range(1, j):
                weights[i] = best[i] + self.link(start + i - 1, members[j])
                top = max(top, weights[i])
            for i in range(j):
                scaled[row + i] = max(weights[i] - top, -80.0)
            best[j] = top + self.log_odds + self.candidates[members[j]].cost
            row += j
        exp_each(scaled, row)
        row = 0
        for j in range(1, n + 1):
            total = 0
            for i in range(j):
                weights[row + i] = scaled[row + i] * totals[i]
                total += weights[row + i]
            totals[j], row = total, row + j
        for i in range(start, end):
            self.candidates[i].chosen = False
        j = n
        while j:
            j = pick(weights + j * (j - 1) // 2, j, totals[j], self.rng)
            self.candidates[members[j]].chosen = True
        self.evaluations += row

    cdef int sweep(self, Py_ssize_t window, int step) except -1 nogil:
        cdef Py_ssize_t left = 0, right = 0, start = 1, end = 2 + below(self.rng, window), i
        if self.rate:
            self.log_odds = log(self.rate / (1 - self.rate))
        else:
            self.log_odds = log(gamma(self.rng, self.a + self.count))
            self.log_odds -= log(gamma(self.rng, self.b + max(self.e.n - 1, 0) - self.count))
        # Blocks range from a few gaps' worth of the axis to a few candidates' worth.
        cdef double least = min(2 * (self.length + 1) / (self.e.n + 1), 0.125)
        self.draw_candidates(0.25 * (4 * least) ** uniform(self.rng) if step == CLUMPS else 1)
        self.count = 0
        while start < self.last:
            end = min(end, self.last)
            right = max(right, end)
            while not self.candidates[right].chosen:
                right += 1
            if step == SUBSETS or step == CLUMPS:
                self.redraw(left, start, end, right)
            else:
                self.jump(left, start, end, right, step == MAX_S)
            for i in range(start, end):
                self.points[self.count] = Point(self.mark(i)[0], self.candidates[i].cell)
                self.count += self.candidates[i].chosen
                left = i if self.candidates[i].chosen else left
            start, end = end, end + window
        return 0

    cdef double tally(self, int64_t *hits, double *changes) noexcept nogil:
        """Add the state to the sums, and return its log likelihood.

        `changes` takes the change in mean composition from each cell to the next.
        """
        cdef const int32_t *a = self.marks
        cdef const int32_t *b
        cdef double[MAX_LETTERS] previous
        cdef double total = 0, share, scale, inside = 1
        cdef Py_ssize_t i, j, cell = 0, size = self.e.size
        for j in range(size):
            previous[j] = 0
        for i in range(1, self.last + 1):
            if self.candidates[i].chosen:
                b = self.mark(i)
                total += score(&self.e, a, b)
                hits[cell] += 1
                if cell:
                    inside = self.cells[cell + 1].start - a[0]
                    inside /= self.cells[cell + 1].start - self.cells[cell].start
                scale = 1 / (b[0] - a[0] + size * self.e.alpha)
                for j in range(1, size):
                    share = (b[j] - a[j] + self.e.alpha) * scale
                    changes[cell * (size - 1) + j - 1] += inside * (share - previous[j])
                    changes[(cell + 1) * (size - 1) + j - 1] += (1 - inside) * (share - previous[j])
                    previous[j] = share
                a, cell = b, self.candidates[i].cell
        return total

    cdef double log_prior(self) noexcept nogil:
        cdef Py_ssize_t rest = max(self.e.n - 1, 0) - self.count
        if self.rate:
            return self.count * log(self.rate) + rest * log(1 - self.rate)
        return lgamma(self.a + self.count) + lgamma(self.b + rest)

    def advance(
        self, Py_ssize_t draws, Py_ssize_t sweeps, const int64_t[:, ::1] plan,
        int64_t[::1] hits, double[:, ::1] changes,
    ):
        """Make so many sweeps a draw, and tally each. They take the plan's (window, step) in turn.

        Every sweep hits cell 0, which so keeps the place in the plan between calls.
        """
        if not hits.shape[0] == changes.shape[0] == self.cells.shape[0]:
            raise ValueError("the sums do not fit the cells")
        if changes.shape[1] != self.e.size - 1:
            raise ValueError("the sums do not fit the alphabet")
        counts, log_densities = np.empty(draws, np.int64), np.empty(draws)
        cdef int64_t[::1] count = counts
        cdef double[::1] log_density = log_densities
        cdef Py_ssize_t draw, i
        for i in range(plan.shape[0]):
            if not 1 <= plan[i, 0] <= MAX_WINDOW:
                raise ValueError(f"a window holds from 1 to {MAX_WINDOW} candidates")
        with nogil:
            for draw in range(draws):
                for _ in range(sweeps):
                    i = hits[0] % plan.shape[0]
                    self.sweep(plan[i, 0], plan[i, 1])
                    log_density[draw] = self.tally(&hits[0], &changes[0, 0])
                log_density[draw] += self.log_prior()
                count[draw] = self.count
        return counts, log_densities

    def changepoints(self):
        """The position and the cell of each change-point."""
        return np.array(<int32_t[:self.count + 1, :2]><int32_t *>self.points)[:self.count]
