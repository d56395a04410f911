"""The likelihood of k-mer counts, and the search for the k-mers that are not errors."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, log1p, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ggs.bio._kmers cimport Table, prefetch, turned

import numpy as np

cdef enum:
    GROUP = 16  # k-mers whose neighbours are looked up together
    SORTED = 1000  # k-mers in a queue that is worth sorting
    MAX_CHANGES = 8  # letters in which a rival path may differ from the walk

# Half the degrees of freedom of the counts' t distribution: its tails allow for copies that the
# reference lacks, and for steps in the depth.
cdef double TAILS = 8
cdef double TOLERATED = 2.5  # a worsening of a count's fit that is well within its noise
cdef double EXCHANGED = 2.5  # 1 in 13: just enough to mark a letter
cdef double HOPELESS = 30  # the cost at which a rival path is given up


cdef inline bint is_error(int64_t count, int64_t deepest, double error, double typical) noexcept:
    """Whether misreadings of a k-mer that differs in one letter explain a count.

    The bound is about the 0.9999 quantile of their Poisson distribution.
    """
    cdef double mean = error * deepest
    return count < typical and 4 * count <= deepest and count < mean + 3.5 * sqrt(mean) + 1.5


def recruit(spectrum, Table table, const int32_t[::1] seeds, double error, double typical):
    """Which canonical k-mers can be reached from the seeds without taking a sequencing error.

    A k-mer is judged beside the others at its fork, so the depth may vary as it will.
    """
    cdef const uint64_t[::1] words = spectrum.words
    cdef const int64_t[::1] counts = spectrum.counts
    cdef uint8_t[::1] taken = np.zeros(len(words), np.uint8)
    cdef int32_t[::1] queue = np.empty(len(words), np.int32)
    cdef int k = spectrum.k, size, i, j
    cdef uint64_t mask = ~(<uint64_t>0) >> (64 - 2 * k), word
    cdef uint64_t wanted[128]
    cdef int32_t found[128]
    cdef Py_ssize_t done = 0, ordered = 0, length = 0, at
    cdef int64_t deepest
    for at in range(seeds.shape[0]):
        if 2 * counts[seeds[at]] >= typical and not taken[seeds[at]]:
            taken[seeds[at]], queue[length], length = True, seeds[at], length + 1
    at = 0
    while done < length or at < seeds.shape[0]:
        if done == length:  # an island, or a misreading that restored the reference's letter
            if not taken[seeds[at]]:
                for i in range(3 * k):
                    word = words[seeds[at]] ^ <uint64_t>(1 + i % 3) << 2 * (i // 3)
                    wanted[i] = min(word, turned(word, k))
                table.look_up(wanted, 3 * k, found)
                deepest = deepest_of(counts, found, 3 * k)
                if not is_error(counts[seeds[at]], deepest, error, typical):
                    taken[seeds[at]], queue[length], length = True, seeds[at], length + 1
            at += 1
            continue
        if done >= ordered:  # in order, half of the look-ups run through the table
            ordered = length
            if length - done > SORTED:
                np.asarray(queue[done:length]).sort()
        size = 8 * min(<Py_ssize_t>GROUP, length - done)
        for i in range(size):
            word = words[queue[done + i // 8]]
            word = ((turned(word, k) if i & 4 else word) << 2 | i & 3) & mask
            wanted[i] = min(word, turned(word, k))
        table.look_up(wanted, size, found)
        for i in range(size):
            if found[i] >= 0:
                prefetch(&taken[found[i]])
                prefetch(&counts[found[i]])
        for i in range(size):
            j = found[i]
            if j >= 0 and not taken[j]:
                if not is_error(counts[j], deepest_of(counts, found + (i & ~3), 4), error, typical):
                    taken[j], queue[length], length = True, j, length + 1
        done += size // 8
        if done & 0xFFFF < GROUP:
            PyErr_CheckSignals()
    return np.asarray(taken).view(bool)


cdef inline int64_t deepest_of(const int64_t[::1] counts, const int32_t *found, int size) noexcept:
    cdef int64_t deepest = 0
    cdef int i
    for i in range(size):
        if found[i] >= 0:
            deepest = max(deepest, counts[found[i]])
    return deepest


@cython.final
cdef class Coverage:
    """Each use of a k-mer adds the local depth to its expected count.

    The square root of a count has a t distribution about that of the expected count. Costs are
    minus log likelihoods. A count at the ceiling may stand for any larger one.
    """

    def __init__(self, graph, levels, const float[::1] depths):
        self.words, self.first, self.kmer = graph.words, graph.first, graph.kmer
        self.tails, self.heads = graph.tails, graph.heads
        self.counts, self.depths = graph.spectrum.counts, depths
        self.typical, self.dispersion = levels.depth, levels.dispersion
        self.ceiling = levels.ceiling
        self.used = np.zeros(len(self.counts), np.int32)
        self.expected = np.zeros(len(self.counts), np.float32)

    @property
    def uses(self):
        """How often the walk has each k-mer."""
        return np.asarray(self.used)

    def take(self, const int32_t[:, :] walk, int times):
        """Add the steps of a walk, or with ``times`` -1 remove them."""
        cdef Py_ssize_t step
        cdef int32_t kmer
        for step in range(walk.shape[1]):
            if walk[0, step] >= 0:
                kmer = self.kmer[walk[0, step]]
                self.used[kmer] += times
                self.expected[kmer] += times * self.depths[walk[1, step]]

    cdef double misfit(self, double count, double expected, double depth) noexcept:
        cdef double gap = sqrt(count) - sqrt(max(expected, 0))
        if count >= self.ceiling and gap < 0:
            return 0
        # Where the depth is above the typical one, its own unevenness outweighs that of sampling.
        cdef double variance = self.dispersion * max(depth / self.typical, 1) / 4
        return TAILS * log1p(gap * gap / (2 * TAILS * variance))

    cdef double strain(self, int32_t edge, int32_t own, int32_t place) noexcept:
        """By how much one more use worsens the fit, after ``own`` that have not been taken."""
        cdef int32_t kmer = self.kmer[edge]
        cdef double depth = self.depths[place]
        cdef double before = self.expected[kmer] + own * depth if self.used[kmer] + own else 0
        cdef double count = self.counts[kmer]
        if not before:  # what a first use leaves over may well be from DNA beyond the reference
            count = min(count, depth)
        return self.misfit(count, before + depth, depth) - self.misfit(count, before, depth)

    cdef bint supports(self, int32_t edge, double strain) noexcept:
        """Whether the count allows that use. A second one must improve the fit."""
        return strain < 0 or (0 < strain < TOLERATED and self.used[self.kmer[edge]] != 1)

    def widen(self, const int32_t[:, :] walk, uint8_t[::1] suspect, double shallow):
        """Spread suspicion over k-mers that other places use too, or that are too shallow."""
        cdef Py_ssize_t step, size = walk.shape[1], at
        cdef int32_t kmer
        cdef int way
        for way in (1, -1):
            for step in range(1, size):
                at = step if way > 0 else size - 1 - step
                if suspect[at - way] and not suspect[at] and walk[0, at] >= 0:
                    kmer = self.kmer[walk[0, at]]
                    suspect[at] = self.used[kmer] > 1 or (
                        shallow * self.counts[kmer] < self.depths[walk[1, at]])

    def rivals(
        self, const int32_t[:, :] walk, const int64_t[::1] forks, const uint8_t[::1] reference,
        double mismatch, double trust
    ):
        """For each step of a walk that has been taken, the odds that its last letter is another.

        They are summed over the paths that leave the walk at one of the steps ``forks`` and
        rejoin it after a few substitutions. Each of those costs ``mismatch``,
        and the likelihood is raised to the power ``trust``.
        """
        cdef float[::1] odds = np.zeros(walk.shape[1], np.float32)
        cdef Py_ssize_t step, i
        cdef int32_t edge, node
        for i in range(forks.shape[0]):
            step = forks[i]
            node = self.tails[walk[0, step]]
            for edge in range(self.first[node], self.first[node + 1]):
                if edge != walk[0, step]:
                    self.rival(walk, step, edge, reference, mismatch, trust, odds)
        return np.asarray(odds)

    cdef void rival(
        self, const int32_t[:, :] walk, Py_ssize_t step, int32_t edge,
        const uint8_t[::1] reference, double mismatch, double trust, float[::1] odds
    ) noexcept:
        """Follow the walk's letters from another edge, or the reference's if it began with one."""
        cdef Py_ssize_t changed[MAX_CHANGES]
        cdef int changes = 0, restored = 0, letter, ours, known, i
        cdef int32_t own, place, node, other
        cdef bint taken = self.used[self.kmer[edge]] > 0
        cdef double cost = 0, worse, merit, best
        while True:
            own, place = walk[0, step], walk[1, step]
            letter, ours = self.words[edge] & 3, self.words[own] & 3
            if letter != ours:
                if changes == MAX_CHANGES:
                    return
                changed[changes], changes = step, changes + 1
                if place != walk[1, step - 1] and reference[place - 1] < 4:
                    known = reference[place - 1]
                    restored += (ours != known) - (letter != known)
            worse = self.strain(edge, 0, place) - self.strain(own, -1, place)
            cost += trust * self.weight * worse
            node, step = self.heads[edge], step + 1
            if node == self.heads[own]:
                break
            if (cost > HOPELESS and restored <= 0) or step == walk.shape[1] or walk[0, step] < 0:
                return
            edge, best = -1, 0
            for other in range(self.first[node], self.first[node + 1]):
                letter = self.words[other] & 3
                merit = 1 - 1.0 / (1 + self.counts[self.kmer[other]])  # breaks ties
                merit += letter == self.words[walk[0, step]] & 3
                merit += 2 * (restored > 0 and letter == reference[walk[1, step] - 1])
                if merit > best:
                    edge, best = other, merit
            if edge < 0:
                return
        cost -= mismatch * restored
        if restored > 1 and taken:  # two copies may have each other's k-mers, and no count tell
            cost = min(cost, EXCHANGED)
        for i in range(changes):
            odds[changed[i]] += exp(min(-cost, HOPELESS))
