"""The backward pass: posterior probabilities, mean compositions and draws of whole segmentations.

It undoes the filter's steps. The probability that a segment ends at a letter is shared among the
starts that were live there, and flows down the tree of their merges to single positions, where
earlier segments end. A draw takes the same way, choosing at random at each fork.
"""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from ggs.bio.segmentation._evidence cimport MAX_LETTERS, locate, score
from ggs.bio.segmentation._filter cimport (
    COUNTS,
    LEAF,
    LENGTH,
    NODE,
    SCALE,
    WIDTH,
    Block,
    Counts,
    Filter,
    Node,
    Step,
    add_shares,
    aligned,
    pad,
    start_of,
    step_back,
)

import numpy as np

cdef double NEGLIGIBLE = 1e-15  # the probability of an end that is not shared out
cdef double UNIT = 2.0 ** 60  # of masses in floats, which keeps them from slow subnormal numbers


cdef struct Draw:
    # A segmentation that is being drawn from right to left.
    uint64_t key  # its own random stream, so it does not depend on which others are drawn
    double log_likelihood
    int32_t count  # of segments
    int32_t end  # of the next
    int32_t start  # the node that it is at, or between stretches the live start; or -1
    int32_t next  # the next draw with that end

DRAW = np.dtype(
    [("key", "u8"), ("log_likelihood", "f8"), *((n, "i4") for n in "count end start next".split())]
)


cdef inline double uniform(Draw *draw) noexcept nogil:
    """SplitMix64 (Steele, Lea and Flood 2014), on [0, 1)."""
    draw.key += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = draw.key
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ z >> 27) * 0x94D049BB133111EBULL
    return <long long>((z ^ z >> 31) >> 11) / 9007199254740992.0


@cython.final
cdef class Smoother(Filter):
    """A filter that can go back over the stretch that it last recorded."""
    # A mass is `size` numbers: a probability, then that times each class's share but the first's.
    cdef double[:, ::1] masses  # by node
    cdef double[:, ::1] opened  # by position, as in `history`: of the segments that start there
    cdef double[MAX_LETTERS] covering  # of the segments over the present letter
    cdef float *work  # rows: the block's masses, then its weights and masses by letter
    cdef Py_ssize_t stride
    cdef int32_t[::1] deferred  # the draws that have chosen a start before the present block
    cdef Py_ssize_t n_deferred
    cdef float[:, ::1] out
    cdef Draw[::1] draws
    cdef int32_t[::1] waiting  # by letter: the first draw whose segment ends with it
    cdef uint8_t[::1] marked

    def backward(
        self, const double[:, ::1] later, double[:, ::1] opened, Draw[::1] draws,
        float[:, ::1] out, uint8_t[::1] marked,
    ):
        """Go back over the stretch, and return the masses of the starts that it inherited.

        Parameters
        ----------
        later
            What this returned for the next stretch; no rows if there is none.
        opened
            Its last ``shortest`` rows are the first of the next stretch's; the others are zero.
        out
            Takes, for each letter, the probability of a start and the mean shares of the classes.
        marked
            Takes a 1 at each letter that ends a segment of the first draw.
        """
        cdef Py_ssize_t i, j, size = self.e.size, letters = self.end - self.begin
        if not (
            self.recording and later.shape[0] in (0, self.live)
            and opened.shape[0] == self.history.shape[0]
            and out.shape[0] == marked.shape[0] == letters
            and later.shape[1] == opened.shape[1] == out.shape[1] == size
        ):
            raise ValueError("the arrays do not fit the stretch that was recorded")
        self.opened, self.draws, self.out, self.marked = opened, draws, out, marked
        self.masses = masses = np.zeros((self.n_nodes, size))
        self.stride = (self.room // WIDTH + 2) * WIDTH
        cdef float[::1] work = np.empty((size + 2) * self.stride + WIDTH, np.float32)
        self.work, self.deferred = aligned(&work[0]), np.empty(2 * len(draws) + 1, np.int32)
        self.waiting = np.full(letters, -1, np.int32)
        covering = np.sum(later, axis=0) + np.sum(opened[letters:], axis=0)
        for j in range(size):
            self.covering[j] = covering[j]
        out[:] = 0
        with nogil:
            for i in range(later.shape[0]):
                for j in range(size):
                    self.masses[start_of(self, i).node, j] = later[i, j]
            for i in range(draws.shape[0]):
                if draws[i].start >= 0:
                    draws[i].start = start_of(self, draws[i].start).node
                    self.defer(i)
                else:
                    self.wait(i)
            j = self.n_nodes
            for i in range(self.n_blocks - 1, -1, -1):
                self.descend()
                self.split(self.blocks[i].nodes, j)
                self.smooth_block(self.blocks + i)
                j = self.blocks[i].nodes
            self.descend()
            for i in range((self.blocks[0].begin if self.n_blocks else self.end) - self.begin):
                for j in range(1, size):  # the letters before a first segment can end
                    out[i, j] = self.covering[j]
        inherited = 0
        while inherited < self.n_nodes and self.nodes[inherited].older < LEAF:
            inherited += 1
        return masses[:inherited].copy()

    cdef inline void wait(self, Py_ssize_t index) noexcept nogil:
        cdef Draw *draw = &self.draws[index]
        if draw.end > self.begin:
            draw.next = self.waiting[draw.end - 1 - self.begin]
            self.waiting[draw.end - 1 - self.begin] = index

    cdef inline void take(self, Py_ssize_t index) noexcept nogil:
        """Start a draw's segment at its node, unless that is a group from an earlier stretch."""
        cdef Draw *draw = &self.draws[index]
        cdef int32_t[MAX_LETTERS] a, b
        if self.nodes[draw.start].older == LEAF:
            locate(&self.e, self.nodes[draw.start].younger, a)
            locate(&self.e, draw.end, b)
            draw.log_likelihood += score(&self.e, a, b)
            draw.count, draw.end, draw.start = draw.count + 1, a[0], -1
            self.wait(index)

    cdef inline void defer(self, Py_ssize_t index) noexcept nogil:
        self.deferred[self.n_deferred] = index
        self.n_deferred += 1

    cdef void descend(self) noexcept nogil:
        """Take the deferred draws down the tree. They go in step, so that their loads overlap."""
        cdef int32_t *going = &self.deferred[self.n_deferred]
        cdef Py_ssize_t i, left, n = 0
        cdef const Node *fork
        cdef Draw *draw
        for i in range(self.n_deferred):
            going[n] = self.deferred[i]
            n += self.nodes[self.draws[going[n]].start].older >= 0
        while n:
            left = 0
            for i in range(n):
                going[left] = going[i]
                draw = &self.draws[going[i]]
                fork = self.nodes + draw.start
                draw.start = (&fork.older)[uniform(draw) >= fork.share]
                left += self.nodes[draw.start].older >= 0
            n = left
        for i in range(self.n_deferred):
            self.take(self.deferred[i])
        self.n_deferred = 0

    cdef void split(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Pass the masses of the merges among these nodes down to their members."""
        cdef Py_ssize_t i, j
        cdef const Node *node
        for i in range(end - 1, first - 1, -1):
            node = self.nodes + i
            if node.older >= 0:
                for j in range(self.e.size):
                    self.masses[node.older, j] += node.share * self.masses[i, j]
                    self.masses[node.younger, j] += (1 - node.share) * self.masses[i, j]

    cdef void smooth_block(self, const Block *block) noexcept nogil:
        cdef float *rows = self.tape + block.rows
        cdef const int32_t *nodes = <const int32_t *>(rows + NODE * block.stride)
        cdef Py_ssize_t i, j, k, code, live = block.starts, size = self.e.size
        cdef float *weights = self.work + size * self.stride
        cdef float *by_letter = weights + self.stride
        cdef float[WIDTH] columns
        cdef float[MAX_LETTERS] seen
        cdef Counts letter, length, counted
        cdef const Step *step
        cdef double *ending
        letter.prior, counted.prior, length.prior = self.e.alpha, self.e.alpha, size * self.e.alpha
        length.row = rows + LENGTH * block.stride
        for j in range(size):
            seen[j] = 0
            memset(self.work + j * self.stride, 0, (live + WIDTH) * sizeof(float))
        for i in range(block.begin, block.end):
            seen[self.codes[i]] += 1

        for i in range(block.end - 1, block.begin - 1, -1):
            k, code, step = i - self.begin, self.codes[i], self.steps + (i - self.begin)
            letter.row = rows + (COUNTS + code) * block.stride
            letter.seen, length.seen = seen[code] - 1, i - block.begin
            ending = &self.opened[k + self.shortest, 0]
            counted.row, counted.seen = rows + (COUNTS + 1) * block.stride, seen[1]
            self.covering[1] += step_back(
                live, rows, rows + SCALE * block.stride, letter, length, step.factor,
                weights, columns, ending[0] * UNIT / step.total if ending[0] > NEGLIGIBLE else 0,
                self.work, by_letter, counted, self.work + self.stride,
            ) / UNIT - ending[1]
            for j in range(2, size):
                counted.row, counted.seen = rows + (COUNTS + j) * block.stride, seen[j]
                self.covering[j] += add_shares(
                    live, by_letter, counted, self.work + j * self.stride) / UNIT - ending[j]
            seen[code] -= 1
            if self.waiting[k] >= 0:
                self.choose(k, block.older, live, weights, columns, nodes)
            if step.opened:
                live -= 1
                for j in range(size):
                    self.opened[k, j] = self.work[j * self.stride + live] / UNIT
                    self.opened[k, j] += self.masses[nodes[live], j]
                if i > block.begin:
                    pad(rows, size, block, live, live + 1)
            self.out[k, 0] = self.opened[k + self.shortest - 1, 0]
            for j in range(1, size):
                self.out[k, j] = self.covering[j]

        for i in range(live):
            for j in range(size):
                self.masses[nodes[i], j] += self.work[j * self.stride + i] / UNIT

    cdef void choose(
        self, Py_ssize_t letter, Py_ssize_t older, Py_ssize_t live, const float *weights,
        const float *columns, const int32_t *nodes,
    ) noexcept nogil:
        """Choose a start for each draw whose segment ends here: first a column, then an entry."""
        cdef double[WIDTH + 1] below
        cdef double level
        cdef Py_ssize_t i, column, chosen, following, index = self.waiting[letter]
        below[0] = 0
        for i in range(WIDTH):
            below[i + 1] = below[i] + columns[i]
        while index >= 0:
            following = self.draws[index].next
            self.marked[letter] |= index == 0
            level, column = uniform(&self.draws[index]) * below[WIDTH], 0
            for i in range(1, WIDTH):
                column += below[i] <= level
            level -= below[column]
            i = chosen = column
            while i < live and level >= 0:  # rounding may leave some of the level over
                chosen = i if weights[i] > 0 else chosen
                level -= weights[i]
                i += WIDTH
            self.draws[index].start = nodes[chosen]
            if chosen < older:
                self.defer(index)
            else:
                self.take(index)
            index = following


def cut(const float[:, ::1] out, double most, double alone, double faint):
    """Where each run of nearly even probability begins, given the result of `backward`.

    A run holds a mass of up to ``most``, and varies threefold at most, beyond a ``faint`` level.
    A letter with more than ``alone`` is a run of its own.
    """
    cdef Py_ssize_t i, runs = 0
    cdef double p, mass = 0, low = 0, high = 2
    firsts = np.empty(out.shape[0], np.int32)
    cdef int32_t[::1] first = firsts
    for i in range(out.shape[0]):
        p = out[i, 0]
        low, high = min(low, p), max(high, p)
        if mass + p > most or high > alone or high > 3 * low + faint:
            first[runs] = i
            runs, mass, low, high = runs + 1, 0, p, p
        mass += p
    return firsts[:runs]
