"""The segmentation sampler's sweeps, as a Generalized Gibbs Sampler.

The Q-step keeps the change-points as candidates and makes each other gap one with its own
probability p. The R-set holds the segmentations on those candidates, and q divides the weight of
each by the p of every change-point in it. The R-steps work along the candidates a few at a time.
"""
cimport cython
from libc.math cimport INFINITY, exp, lgamma, log
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free, realloc

from ggs._core cimport (
    below, bitgen_of, bitgen_t, exponential, exponentiate, gamma, max_s_step, pick, uniform,
)
from ggs.bio.segmentation._evidence cimport MAX_LETTERS, Evidence, Letters, locate, score

import numpy as np

cdef enum:
    MAX_WINDOW = 32

cpdef enum Step:
    SUBSETS  # `redraw`
    MAX_S  # `jump`
    PLAIN  # `jump` with the Gibbs R-step, for comparison


cdef struct Cell:
    # Within a cell, candidates fall as a Poisson process of even intensity.
    double before  # the expected number of points in earlier cells
    int32_t start
    float cost  # -log p for each of its gaps

CELL = np.dtype([("before", np.float64), ("start", np.int32), ("cost", np.float32)])


cdef struct Point:
    int32_t position, cell


cdef struct Candidate:
    float cost
    int32_t cell
    bint chosen


cdef void *grown(void *memory, size_t size) except NULL nogil:
    memory = realloc(memory, size)
    if memory == NULL:
        with gil:
            raise MemoryError
    return memory


@cython.final
cdef class Chain:
    """One chain for the length of one chunk."""
    cdef Evidence e
    cdef const Cell[::1] cells  # and one more, which starts at the end
    cdef const int32_t[::1] index  # the cell that holds each multiple of 1 / per_unit
    cdef double per_unit
    cdef double rate, a, b  # the rate is learned, under Beta(a, b), if it is 0
    cdef double log_odds
    cdef bitgen_t *rng
    cdef object owners
    cdef Point *points  # the change-points, then the end
    cdef Candidate *candidates  # the start and the end are the first and last
    cdef int32_t *marks
    cdef Py_ssize_t count, last, capacity
    cdef readonly int64_t evaluations, jumps

    def __init__(
        self, Letters letters, cells, index, double per_unit, double rate, double a, double b,
        const int32_t[:, ::1] points, generator,
    ):
        self.e, self.cells, self.index, self.per_unit = letters.evidence, cells, index, per_unit
        self.rate, self.a, self.b = rate, a, b
        self.rng, self.owners = bitgen_of(generator), (letters, generator)
        self.count = points.shape[0]
        self.reserve(self.count + 2)
        cdef Py_ssize_t i, previous = 0
        for i in range(self.count):
            if not (previous < points[i, 0] < self.e.n and 0 <= points[i, 1] < len(cells) - 1):
                raise ValueError("the change-points do not fit the sequence")
            self.points[i], previous = Point(points[i, 0], points[i, 1]), points[i, 0]
        self.points[self.count] = Point(self.e.n, 0)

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

    cdef inline void add(self, Point point, bint chosen) noexcept nogil:
        self.last += 1
        self.candidates[self.last] = Candidate(self.cells[point.cell].cost, point.cell, chosen)
        locate(&self.e, point.position, self.mark(self.last))

    cdef int draw_candidates(self) except -1 nogil:
        """The Q-step."""
        cdef const Cell *cells = &self.cells[0]
        cdef const Cell *cell
        cdef double total = cells[self.cells.shape[0] - 1].before, u = exponential(self.rng)
        cdef Py_ssize_t kept = 0, position, width
        self.last = -1
        self.add(Point(0, 0), True)
        while u < total:
            if self.last + self.count + 3 > self.capacity:
                self.reserve(self.last + self.count + 3)
            cell = cells + self.index[<Py_ssize_t>(u * self.per_unit)]
            while cell[1].before <= u:
                cell += 1
            width = cell[1].start - cell.start
            position = <Py_ssize_t>((u - cell.before) / (cell[1].before - cell.before) * width)
            position = cell.start + min(position, width - 1)
            while self.points[kept].position <= position:
                self.add(self.points[kept], True)
                kept += 1
            if position > self.mark(self.last)[0]:
                self.add(Point(position, cell - cells), False)
            u += exponential(self.rng)
        if self.last + self.count + 3 > self.capacity:
            self.reserve(self.last + self.count + 3)
        for position in range(kept, self.count + 1):
            self.add(self.points[position], True)
        return 0

    cdef void jump(
        self, Py_ssize_t left, Py_ssize_t start, Py_ssize_t end, Py_ssize_t right, bint max_s
    ) noexcept nogil:
        """Section 3 of the paper: R1 is a merged segment, and R2 its splits at the candidates."""
        cdef double[MAX_WINDOW + 1] weights
        cdef Py_ssize_t i, n = end - start + 1, current = 0, new
        for i in range(start, end):
            if self.candidates[i].chosen:
                if current:
                    return
                current = i - start + 1
        weights[0] = score(&self.e, self.mark(left), self.mark(right))
        for i in range(start, end):
            weights[i - start + 1] = (
                score(&self.e, self.mark(left), self.mark(i))
                + score(&self.e, self.mark(i), self.mark(right))
                + self.log_odds + self.candidates[i].cost
            )
        if max_s:
            new = max_s_step(weights, 1, n, current, self.rng)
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
        cdef double[MAX_WINDOW + 2][MAX_WINDOW + 2] weights  # of the change-point before each
        cdef double[MAX_WINDOW + 2] forward, totals
        cdef const int32_t *marks[MAX_WINDOW + 2]
        cdef double top, total, value
        cdef Py_ssize_t i, j, n = end - start + 1
        marks[0], forward[0] = self.mark(left), 0
        for j in range(1, n + 1):
            marks[j] = self.mark(start + j - 1 if j < n else right)
            top, total = -INFINITY, 0
            for i in range(j):
                value = weights[j][i] = forward[i] + score(&self.e, marks[i], marks[j])
                top = max(top, value)
            for i in range(j):
                weights[j][i] = exp(weights[j][i] - top)
                total += weights[j][i]
            totals[j] = total
            if j < n:
                forward[j] = top + log(total) + self.log_odds + self.candidates[start + j - 1].cost
                self.candidates[start + j - 1].chosen = False
        j = n
        while j:
            j = pick(weights[j], j, totals[j], self.rng)
            if j:
                self.candidates[start + j - 1].chosen = True
        self.evaluations += n * (n + 1) // 2

    cdef int sweep(self, Py_ssize_t window, int step) except -1 nogil:
        cdef Py_ssize_t left = 0, right = 0, start = 1, end = 2 + below(self.rng, window), i
        if self.rate:
            self.log_odds = log(self.rate / (1 - self.rate))
        else:
            self.log_odds = log(gamma(self.rng, self.a + self.count))
            self.log_odds -= log(gamma(self.rng, self.b + max(self.e.n - 1, 0) - self.count))
        self.draw_candidates()
        self.count = 0
        while start < self.last:
            end = min(end, self.last)
            right = max(right, end)
            while not self.candidates[right].chosen:
                right += 1
            if step == SUBSETS:
                self.redraw(left, start, end, right)
            else:
                self.jump(left, start, end, right, step == MAX_S)
            for i in range(start, end):
                self.points[self.count] = Point(self.mark(i)[0], self.candidates[i].cell)
                self.count += self.candidates[i].chosen
                left = i if self.candidates[i].chosen else left
            start, end = end, end + window
        self.points[self.count] = Point(self.e.n, 0)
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
        self, Py_ssize_t draws, Py_ssize_t rounds, const int64_t[:, ::1] plan,
        int64_t[::1] hits, double[:, ::1] changes,
    ):
        """Make ``rounds`` of the plan's (window, step) sweeps for each draw, and tally each."""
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
                for _ in range(rounds):
                    for i in range(plan.shape[0]):
                        self.sweep(plan[i, 0], plan[i, 1])
                    log_density[draw] = self.tally(&hits[0], &changes[0, 0])
                log_density[draw] += self.log_prior()
                count[draw] = self.count
        return counts, log_densities

    def changepoints(self):
        """The position and the cell of each change-point."""
        return np.array(<int32_t[:self.count + 1, :2]><int32_t *>self.points)[:self.count]
