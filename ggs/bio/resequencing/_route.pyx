"""The beam search for the walk through a de Bruijn graph that best fits a stretch of reference."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from ggs.bio.resequencing._coverage cimport Coverage

import numpy as np

cdef enum:
    BEAM = 64
    MAX_DELETION = 12  # longer ones are found by their far side's k-mers
    CANDIDATES = 8192
    SLOTS = 2 * CANDIDATES
    BINS = 128
    MAX_RECORDS = 1 << 22
    MAX_HOPS = 96  # junctions looked back over, to count a walk's own uses of an edge
    MAX_REJOINS = 8  # copies of a k-mer in the stretch at which a long deletion may end

# Costs are minus log probabilities of a letter, given the reference.
cdef double MATCH = 0.03, MISMATCH = 4.5, NOVEL = log(4), GAP = 9
cdef double CREDIT = 1  # for each letter that faces the reference, when whole walks are compared
cdef double WIDTH = 28  # how far behind the best a walk stays in the beam


cdef struct Walk:
    double cost
    bint leading      # whether it is near enough the best at its node to open a gap
    int32_t node
    int32_t place     # letters of the reference that it has consumed
    int32_t inserted  # letters of the insertion that it is in
    int32_t edge      # its last
    int32_t parent    # the record of the step before
    int32_t fork      # the record of its last step out of a junction
    int32_t own       # how often it had already taken its last edge
    int32_t strain    # rises where neither the counts nor the reference support it
    int32_t aligned   # letters that faced one of the reference


cdef struct Record:
    int32_t edge, place, parent, fork, own


def components(const int32_t[::1] tails, const int32_t[::1] heads, int32_t nodes):
    """For each node, the least node that edges join it to."""
    cdef int32_t[::1] root = np.arange(nodes, dtype=np.int32)
    cdef Py_ssize_t i
    cdef int32_t a, b
    for i in range(tails.shape[0]):
        a, b = tails[i], heads[i]
        while root[a] != a:
            root[a] = root[root[a]]
            a = root[a]
        while root[b] != b:
            root[b] = root[root[b]]
            b = root[b]
        root[max(a, b)] = min(a, b)
    for i in range(nodes):
        root[i] = root[root[i]]
    return np.asarray(root)


def longest_rise(const int64_t[::1] values):
    """The indices of a longest increasing subsequence, by patience sorting."""
    cdef int64_t[::1] tops = np.empty(len(values), np.int64), piles = np.empty_like(tops)
    cdef Py_ssize_t i, low, high, count = 0
    for i in range(values.shape[0]):
        low, high = count if count and values[i] > tops[count - 1] else 0, count
        while low < high:
            if tops[(low + high) // 2] < values[i]:
                low = (low + high) // 2 + 1
            else:
                high = (low + high) // 2
        tops[low], piles[i], count = values[i], low, max(count, low + 1)
    cdef int64_t[::1] chain = np.empty(count, np.int64)
    for i in range(values.shape[0] - 1, -1, -1):
        if piles[i] == count - 1:
            count -= 1
            chain[count] = i
    return np.asarray(chain)


@cython.final
cdef class Router:
    """All walks in the beam have spelled equally many letters, so their costs compare.

    With noisy counts, `coverage` prices each k-mer. With exact ones a k-mer costs its entry of
    `prices` while it has count `left`, and `toll` more after that. The caller sets one or the
    other, and keeps it up to date.
    """
    cdef const uint64_t[::1] words
    cdef const int32_t[::1] first, tails, heads, kmer, matches
    cdef const uint8_t[::1] reference, junction
    cdef public Coverage coverage
    cdef public const int32_t[::1] left
    cdef public const float[::1] prices
    cdef int k
    cdef public double toll, mismatch
    cdef public double leniency  # how many times further behind a walk at another node may be
    cdef public int32_t max_strain
    cdef public uint32_t salt
    cdef public int64_t budget  # of work, in about 20 ns; once it is spent, searches fail

    cdef int32_t[::1] seen, again  # where the stretch has an edge's k-mer first, and next
    cdef int32_t[::1] taken  # an edge's first record as a fork, from 1
    cdef float[::1] node_cost
    cdef int32_t[:, ::1] storage
    cdef Record *records
    cdef Walk beam[BEAM]
    cdef Walk candidates[CANDIDATES]
    cdef int32_t slots[SLOTS]
    cdef int32_t occupied[CANDIDATES]
    cdef int32_t width, count, used, limit

    def __init__(self, graph, reference, matches):
        self.words, self.first, self.heads = graph.words, graph.first, graph.heads
        self.kmer, self.k = graph.kmer, graph.k
        self.reference, self.matches, self.mismatch = reference, matches, MISMATCH
        self.tails, self.junction = graph.tails, graph.junctions
        self.seen = np.zeros(len(graph.words), np.int32)
        self.taken = np.zeros(len(graph.words), np.int32)
        self.again = np.zeros(len(reference) + 1, np.int32)
        self.node_cost = np.zeros(graph.nodes, np.float32)
        self.storage = np.empty((MAX_RECORDS, 5), np.int32)
        self.records = <Record *>&self.storage[0, 0]

    cdef inline double deletion(self, int32_t letters) noexcept:
        return GAP + 1.5 * log(letters) if letters else 0

    cdef inline double emission(self, int letter, int32_t place) noexcept:
        cdef int known = self.reference[place]
        return MATCH if known == letter else NOVEL if known > 3 else self.mismatch

    cdef void offer(self, Walk walk, double cost, int32_t place, int32_t inserted) noexcept:
        """Keep the cheapest walk for each node, place and kind of last step."""
        cdef Walk *rival
        cdef uint32_t slot = <uint32_t>walk.node * 2654435761u + <uint32_t>place * 2246822519u
        walk.cost, walk.place, walk.inserted = walk.cost + cost, place, inserted
        walk.aligned += not inserted
        slot = (slot >> 16) % SLOTS
        while self.slots[slot]:
            rival = &self.candidates[self.slots[slot] - 1]
            if rival.node == walk.node and rival.place == place and (
                (rival.inserted > 0) == (inserted > 0)
            ):
                if walk.cost < rival.cost:
                    rival[0] = walk
                return
            slot = (slot + 1) % SLOTS
        if self.count < CANDIDATES:
            self.candidates[self.count] = walk
            self.occupied[self.count] = slot
            self.count += 1
            self.slots[slot] = self.count

    cdef void extend(self, Walk walk, int32_t edge) noexcept:
        """Offer each way to align one more edge."""
        cdef int letter = self.words[edge] & 3, tries = 0
        cdef int32_t place = walk.place, at, back
        cdef double price, strain
        cdef bint supported
        cdef bint fits = place < self.limit and self.reference[place] == letter
        if self.junction[walk.node]:
            walk.own, at = 0, walk.fork
            while self.taken[edge] and at >= self.taken[edge] - 1 and tries < MAX_HOPS:
                if self.records[at].edge == edge:
                    walk.own = self.records[at].own + 1
                    break
                at, tries = self.records[at].fork, tries + 1
            self.budget -= tries // 8
            walk.cost += ((<uint32_t>edge ^ self.salt) * 2654435761u >> 24) * 1e-5  # breaks ties
        if self.coverage is None:
            price, supported = self.prices[self.kmer[edge]], self.left[self.kmer[edge]] > walk.own
            walk.cost += price if supported else max(price, 0) + self.toll
        else:
            strain = self.coverage.strain(edge, walk.own, place)
            supported = self.coverage.supports(edge, strain)
            walk.cost += self.coverage.weight * strain
        if not supported:
            walk.strain += 4 if walk.inserted or not fits else 0
            if walk.strain > 4 * self.max_strain:
                return
        walk.node, walk.edge = self.heads[edge], edge
        if fits and walk.strain and not walk.inserted:
            walk.strain -= 1
        if place < self.limit:
            self.offer(walk, self.emission(letter, place), place + 1, 0)
        if not walk.inserted and (fits or not walk.leading):
            return  # a gap can always wait for the first mismatch
        self.offer(walk, NOVEL + (0 if walk.inserted else GAP), place, walk.inserted + 1)
        if not walk.inserted and place < self.limit and self.reference[place] < 4:
            for at in range(place + 1, min(place + 1 + MAX_DELETION, self.limit)):
                if self.reference[at] == letter:
                    self.offer(walk, self.deletion(at - place) + MATCH, at + 1, 0)
        # The letters of this k-mer that passed for an insertion may follow a long deletion.
        back, at, tries = min(walk.inserted + 1, self.k), self.seen[edge], 0
        while at and tries < MAX_REJOINS:
            if at - back > place:
                price = self.deletion(at - back - place) + MATCH * back - NOVEL * (back - 1)
                self.offer(walk, price - (GAP if 0 < walk.inserted < back else 0), at, 0)
            at, tries = self.again[at], tries + 1

    cdef void select(self, double ceiling) noexcept:
        """Move the best candidates to the beam, and record their steps.

        Walks at one node differ only in their alignment, so they count as further behind than
        walks that chose another way.
        """
        cdef int32_t sizes[BINS + 1]
        cdef uint8_t bins[CANDIDATES]
        cdef double best = INFINITY, here, behind, rank
        cdef bint alive
        cdef int i, last = 0, room = BEAM
        cdef Walk walk
        for i in range(self.count):
            self.slots[self.occupied[i]] = 0
            self.node_cost[self.candidates[i].node] = INFINITY
            best = min(best, self.candidates[i].cost)
        for i in range(self.count):
            walk = self.candidates[i]
            self.node_cost[walk.node] = min(self.node_cost[walk.node], walk.cost - best)
        memset(sizes, 0, sizeof(sizes))
        for i in range(self.count):
            walk = self.candidates[i]
            here = self.node_cost[walk.node]
            behind = max(walk.cost - best - here, 0)
            rank = (here / self.leniency + behind) * (BINS / WIDTH)
            alive = rank < BINS and behind < GAP + MISMATCH and walk.cost < ceiling
            bins[i] = <int>rank if alive else BINS
            self.candidates[i].leading = behind < 2 * MISMATCH
            sizes[bins[i]] += 1
        while last < BINS - 1 and sizes[last] < room:
            room -= sizes[last]
            last += 1
        self.width = 0
        for i in range(self.count):
            if bins[i] > last or (bins[i] == last and not room):
                continue
            room -= bins[i] == last
            walk = self.candidates[i]
            self.records[self.used] = Record(
                walk.edge, walk.place, walk.parent, walk.fork, walk.own)
            if walk.parent >= 0 and self.junction[self.tails[walk.edge]]:
                walk.fork = self.used
                if not self.taken[walk.edge]:
                    self.taken[walk.edge] = self.used + 1
            walk.parent = self.used
            self.used += 1
            self.beam[self.width] = walk
            self.width += 1
        self.budget -= self.count + self.width
        self.count = 0

    cdef void begin(self, int32_t node) noexcept:
        """Offer the ways for a sequence to begin at a node: with the reference, or not."""
        cdef Walk walk = Walk(0, False, node, 0, 0, self.first[node], -1, -1, 0, 0, 0)
        cdef uint64_t word = self.words[walk.edge]
        cdef double cost = 0
        cdef int i
        self.offer(walk, GAP + NOVEL * (self.k - 1), 0, self.k - 1)
        if self.k - 1 <= self.limit:
            for i in range(self.k - 1):
                cost += self.emission(word >> 2 * (self.k - 1 - i) & 3, i)
            self.offer(walk, cost, self.k - 1, 0)

    cdef int32_t search(self, const int32_t[::1] goals, int32_t span, int64_t longest) except -2:
        """The last record of the cheapest walk to a goal, or -1."""
        cdef double best = INFINITY, ceiling = INFINITY, cost
        cdef int32_t found = -1, edge
        cdef int64_t steps = 0
        cdef Py_ssize_t i, j
        cdef bint arrived
        cdef Walk walk
        while self.used + BEAM <= MAX_RECORDS and steps <= longest and self.budget > 0:
            self.select(ceiling)
            if not self.width:
                break
            for i in range(self.width):
                walk = self.beam[i]
                arrived = goals.shape[0] == 0
                for j in range(goals.shape[0]):
                    arrived |= walk.node == goals[j]
                if arrived:
                    # Without the credit, a short cut would beat any stretch rich in substitutions.
                    cost = walk.cost + self.deletion(self.limit - walk.place)
                    cost -= CREDIT * walk.aligned
                    if cost < best:
                        best, found = cost, walk.parent
                        ceiling = best + CREDIT * span + WIDTH * self.leniency
                for edge in range(self.first[walk.node], self.first[walk.node + 1]):
                    self.extend(walk, edge)
            steps += 1
            if steps % 1024 == 0:
                PyErr_CheckSignals()
        self.select(-INFINITY)
        return found

    def forced(self, int32_t node, int32_t goal, int32_t steps):
        """The edges from a node to a goal that lies so many steps ahead with no choice, or None."""
        cdef int32_t at = node, i
        for _ in range(steps):
            if self.first[at + 1] - self.first[at] != 1:
                return None
            at = self.heads[self.first[at]]
        if at != goal:
            return None
        cdef int32_t[::1] edges = np.empty(steps, np.int32)
        for i in range(steps):
            edges[i] = self.first[node]
            node = self.heads[edges[i]]
        return np.asarray(edges)

    def route(
        self, const int32_t[::1] origins, int32_t begin, const int32_t[::1] goals, int32_t end,
        int64_t excess
    ):
        """The edges and places of the best walk for ``reference[begin:end]``, or None.

        The walk begins the sequence if ``begin`` is -1, and may end anywhere if there is no goal.
        It is longer than the stretch by at most ``excess``.
        """
        cdef int32_t at, found, length = 0
        cdef int32_t low = max(begin + 1, self.k)
        self.limit, self.used = end, 0
        for at in range(end, low - 1, -1):
            if self.matches[at - self.k] >= 0:
                self.again[at] = self.seen[self.matches[at - self.k]]
                self.seen[self.matches[at - self.k]] = at
        for at in range(origins.shape[0]):
            if begin >= 0:
                self.offer(Walk(0, False, origins[at], 0, 0, 0, -1, -1, 0, 0, 0), 0, begin, 0)
            else:
                self.begin(origins[at])
        found = self.search(goals, end - begin, end - begin + excess)
        for at in range(low, end + 1):
            if self.matches[at - self.k] >= 0:
                self.seen[self.matches[at - self.k]] = 0
        for at in range(self.used):
            self.taken[self.records[at].edge] = 0
        if found < 0:
            return None
        at = found
        while self.records[at].parent >= 0:
            at, length = self.records[at].parent, length + 1
        cdef int32_t[:, ::1] steps = np.empty((2, length), np.int32)
        for at in range(length - 1, -1, -1):
            steps[0, at], steps[1, at] = self.records[found].edge, self.records[found].place
            found = self.records[found].parent
        return np.asarray(steps)
