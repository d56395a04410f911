"""The leave-one-out site sampler.

The text is divided into units that hold at most one site each: the sequences, or pieces of equal
length. The matrix and the share of units with a site are integrated out.
"""
cimport cython
from libc.math cimport INFINITY, M_LN2, exp2, lgamma, log, log2, lrint
from libc.string cimport memset

from ggs._core cimport below, bitgen_of, exponential, pick, uniform
from ggs.bio.motifs._columns cimport BIT, MAX_KINDS, log_sum_and_draw
from ggs.bio.motifs._scan cimport EMPTY, best_site, scan_best_variant, scan_run, site_at_mark

import numpy as np

#: The variants of the scan that this processor can run, the fastest last.
VARIANTS = ("portable", "avx2", "avx512")[: scan_best_variant() + 1]


cdef inline int32_t _log(Mixture mixture, int row, int n) noexcept nogil:
    if n < mixture.reach:
        return mixture.logs[row, n]
    return lrint(BIT * log2(mixture.alphas[row] + n))


cdef inline int _windows(Alignment self, Py_ssize_t unit) noexcept nogil:
    return self.piece if self.piece else self.bounds[unit + 1] - self.bounds[unit] - self.width


cdef inline bint _is_counted(Alignment self, int site) noexcept nogil:
    return not (self.silent.shape[0] and self.silent[site >> 1])


cdef inline void _count(Alignment self, int site, int change, bint rescore) noexcept nogil:
    """Add a site to the counts, or take it out."""
    self.count += change
    self.reversed += change * (site & 1)
    if not _is_counted(self, site):
        return
    self.counted += change
    cdef int width = self.width, size = self.size, step = 1 - 2 * (site & 1), flip = 3 * (site & 1)
    cdef const uint8_t *letters = &self.codes[(site >> 1) + (site & 1) * (width - 1)]
    cdef int column, cell, mirror
    cdef int32_t *counts = self.counts
    cdef int32_t *scores = self.scores + size
    cdef const int32_t *logs = &self.mixture.logs[0, 0]
    cdef Py_ssize_t reach = self.mixture.reach
    cdef bint tabled = 2 * self.counted + 2 < reach, mirrored = self.mirrored
    for column in range(width):
        cell = column * size + (letters[step * column] ^ flip)
        counts[cell] += change
        if rescore and tabled:
            scores[cell] = logs[self.rows[cell] * reach + counts[cell]]
        elif rescore:
            scores[cell] = _log(self.mixture, self.rows[cell], counts[cell])
        if mirrored and 2 * column + 1 != width:
            mirror = 4 * width - 1 - cell
            counts[mirror], scores[mirror] = counts[cell], scores[cell]
    self.scan.stale |= rescore


cdef inline int32_t _norm(Alignment self) noexcept nogil:
    """The sum over columns of the log of the predictive probabilities' denominator."""
    cdef int slot = self.counted & 7, column, n, side
    if self.normed[slot] != self.counted:
        self.normed[slot], self.norms[slot] = self.counted, 0
        for column in range(self.width):
            side = 2 * column + 1 - self.width
            n = 2 * self.counted + (side > 0) if self.mirrored and side else self.counted
            self.norms[slot] += _log(
                self.mixture, self.kinds[column] * (self.size + 1) + self.size, n)
    return self.norms[slot]


cdef inline const double *_totals(Alignment self, int windows) noexcept nogil:
    """The log of each profile's mean over so many windows."""
    return &self.profile_totals[windows if windows < self.profile_totals.shape[0] else 0, 0]


cdef const int32_t *_bonus(Alignment self, int windows) noexcept nogil:
    """The profile's log prior on each start, against a flat one."""
    cdef Py_ssize_t zone, start
    cdef int32_t value
    if not self.profile:
        return NULL
    if windows != self.bonus_windows:
        self.bonus_windows = windows
        for zone in range(ZONES):
            value = <int32_t>(
                (self.profiles[zone, self.profile] - _totals(self, windows)[self.profile])
                * (BIT / M_LN2))
            for start in range((zone * windows + 7) // ZONES, ((zone + 1) * windows + 7) // ZONES):
                self.bonus[start] = value
    return &self.bonus[0]


cdef inline int _open(Alignment self, Py_ssize_t unit) noexcept nogil:
    """Point the scan at the unit's starts that overlap no other site, and return the first."""
    cdef int first, end
    cdef Py_ssize_t other, near
    if self.piece:
        first = unit * self.piece
        end = min(first + self.piece, self.bounds[self.bounds.shape[0] - 1])
        near = (self.width - 2) // self.piece + 1
        for other in range(max(0, unit - near), min(self.units, unit + near + 1)):
            if self.site[other] != EMPTY and other < unit:
                first = max(first, (self.site[other] >> 1) + self.width)
            elif self.site[other] != EMPTY and other > unit:
                end = min(end, (self.site[other] >> 1) - self.width + 1)
        self.scan.bonus = NULL
    else:
        first = self.bounds[unit]
        end = first + _windows(self, unit)
        self.scan.bonus = _bonus(self, end - first) if end > first else NULL
    self.scan.words, self.scan.cost = &self.words[first], &self.cost[first]
    self.scan.windows = end - first
    return first


cdef inline double _scan(Alignment self, int32_t offset, double empty) noexcept nogil:
    """Weigh the windows, scaled to fit a float. Returns the weight of no site on that scale."""
    cdef int step
    self.scan.offset = offset
    for _ in range(40):
        scan_run(&self.scan, self.variant)
        step = (self.scan.sums[1] + empty < 2.**-70) - (self.scan.sums[1] >= 2.**100)
        if not step:
            break
        self.scan.offset += 60 * BIT * step
        empty *= exp2(60 * step)
    return empty


cdef inline void _add(float *sums, const float *terms, float scale, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += scale * terms[i]


cdef void _fix(Alignment self, const double[:, ::1] pwm, bint mirrored) noexcept nogil:
    """Remove all sites, and score windows by a given matrix."""
    cdef int cell
    self.width, self.mirrored, self.profile = pwm.shape[0], mirrored, 0
    self.site[:] = EMPTY
    self.scan.lean[:] = [0, 0]
    self.recount()
    for cell in range(self.width * self.size):
        self.scores[self.size + cell] = lrint(
            BIT * log2(max(1e-6, pwm[cell // self.size, cell % self.size])))
    self.scan.stale, self.scan.width = True, self.width


@cython.final
cdef class Alignment:
    """One chain's sites in an input, under a `MotifModel`. It starts with none."""

    def __init__(self, model):
        encoded = model.encoded
        self.codes, self.words, self.cost = encoded.codes, encoded.words, encoded.cost
        self.bounds, self.silent = encoded.bounds, encoded.silent
        self.mixture, self.leans = model.mixture, model.leans
        self.profile_weights, self.profiles, self.profile_totals = model.profiles
        self.size, self.strands = self.mixture.size, 2 if model.both_strands else 1
        self.min_width, self.max_width = model.min_width, model.max_width
        self.required, self.piece = model.required, model.piece
        self.variant = VARIANTS.index(model.variant or VARIANTS[len(VARIANTS) - 1])
        self.units = model.units
        self.site, self.spare = np.full((2, self.units), EMPTY, np.int32)
        longest = 16 + (self.piece or encoded.longest)
        self.bonus = np.zeros(longest, np.int32)
        self.weights = np.zeros((self.strands, longest), np.float32)
        self.scan.forward = &self.weights[0, 0]
        self.scan.reverse = &self.weights[1, 0] if self.strands == 2 else NULL
        self.scan.scores, self.scan.tables = self.scores + self.size, self.tables
        self.scan.size = self.size
        self.width = self.min_width
        cdef Py_ssize_t unit, start, first
        with nogil:
            for unit in range(self.units):
                first = _open(self, unit)
                for start in range(first, first + self.scan.windows):
                    if <int32_t>(self.cost[start + self.width] - self.cost[start]) >= 0:
                        self.trials += 1
                        break

    @property
    def sites(self):
        return np.array(self.site)

    @property
    def matrix(self):
        """The counts of letters by column; in a palindrome, of both halves."""
        counts = np.array(<int32_t[:self.width * self.size]> &self.counts[0])
        return counts.reshape(self.width, self.size)

    def set(self, const int32_t[::1] sites, int width, bint mirrored):
        self.site[:] = sites
        self.width, self.mirrored = width, mirrored
        self.recount()

    def align(
        self, const double[:, ::1] pwm, bint mirrored, double share, generator,
        float[:, ::1] tally=None,
    ):
        """Draw all sites afresh, given a matrix and the share of units that have a site."""
        cdef bitgen_t *rng = bitgen_of(generator)
        cdef float *sums = NULL if tally is None else &tally[0, 0]
        with nogil:
            _fix(self, pwm, mirrored)
            self.absent = (1 - share) / share
            self.sweep(FIXED, rng, sums)
            self.recount()

    def match(self, const double[:, ::1] pwm, double forward=0.5):
        """Each unit's best site under a matrix, its log odds, and the log of the mean odds.

        ``forward`` is the share of sites on the given strand. The chain is left with no sites.
        """
        arrays = np.full(self.units, EMPTY, np.int32), *np.full((2, self.units), -INFINITY)
        cdef int32_t[::1] sites = arrays[0]
        cdef double[::1] best = arrays[1], mean = arrays[2]
        cdef double scale
        cdef int first, site
        cdef Py_ssize_t unit
        with nogil:
            _fix(self, pwm, False)
            if self.strands == 2:
                self.scan.lean[0] = lrint(BIT * log2(2 * forward))
                self.scan.lean[1] = lrint(BIT * log2(2 - 2 * forward))
            for unit in range(self.units):
                first = _open(self, unit)
                if self.scan.windows <= 0:
                    continue
                scale = _scan(self, 0, 1)
                site = best_site(&self.scan)
                if site != EMPTY:
                    sites[unit] = 2 * first + site
                    best[unit] = log(self.weights[site & 1, site >> 1] / scale)
                    mean[unit] = log(
                        self.scan.sums[1] / scale / _windows(self, unit) / self.strands)
        return arrays

    def log_density(self):
        return self.weigh(FREE, NULL)

    def advance(self, generator, Py_ssize_t steps, bint moves, float[:, ::1] tally=None):
        """Sweep, with a phase shift or a change of width after each if ``moves``.

        Each window's conditional probability is added to ``tally``, by strand and position.
        """
        cdef bitgen_t *rng = bitgen_of(generator)
        cdef float *sums = NULL if tally is None else &tally[0, 0]
        cdef int left, right, width
        cdef double before
        with nogil:
            for _ in range(steps):
                self.weigh(FREE, rng)
                self.sweep(FREE, rng, sums)
                if not moves:
                    continue
                # Every proposal is as likely as its reverse.
                left, right, width = 2 * below(rng, 2) - 1, 0, self.width
                if uniform(rng) < 0.5:
                    left = right = left * (1 + below(rng, 3))
                elif uniform(rng) < 0.5:
                    left, right = right, left
                if self.min_width <= width + right - left <= self.max_width:
                    before = self.weigh(FREE, NULL)
                    if (self.reframe(left, right)
                            or self.weigh(FREE, NULL) < before - exponential(rng)):
                        self.undo(width)

    cdef void recount(self) noexcept nogil:
        cdef Py_ssize_t unit
        memset(self.counts, 0, sizeof(int32_t) * self.width * self.size)
        memset(self.scores + (self.width + 1) * self.size, 0, sizeof(int32_t) * self.size)
        self.count = self.reversed = self.counted = 0
        for unit in range(self.units):
            if self.site[unit] != EMPTY:
                _count(self, self.site[unit], 1, False)

    cdef int reframe(self, int left, int right) noexcept nogil:
        """Move the first and the last column. Returns how many sites no longer fit and are gone."""
        cdef int width = self.width + right - left, before = self.count, site, start, free = 0
        cdef Py_ssize_t unit, home
        for unit in range(self.units):
            self.spare[unit], self.site[unit] = self.site[unit], EMPTY
        for unit in range(self.units):
            site = self.spare[unit]
            start = (site >> 1) + (-right if site & 1 else left)
            if site == EMPTY or start < free:
                continue
            home = start // self.piece if self.piece else unit
            if (<int32_t>(self.cost[start + width] - self.cost[start]) >= 0
                    and self.site[home] == EMPTY
                    and (self.piece or self.bounds[unit] <= start < self.bounds[unit + 1])):
                self.site[home], free = 2 * start + (site & 1), start + width
        self.width = width
        self.recount()
        return before - self.count

    cdef void undo(self, int width) noexcept nogil:
        """Take back the last `reframe`, which began at `width`."""
        self.site[:] = self.spare
        self.width = width
        self.recount()

    cdef double weigh(self, Mode mode, bitgen_t *rng) noexcept nogil:
        """The log of the sites' prior times the likelihood ratio to the background.

        Given `rng`, it also draws a sweep's kinds of column, profile and lean.
        """
        cdef double weights[MAX_KINDS]
        cdef double shapes[MAX_PROFILES]
        cdef double total = 0, choices = 1
        cdef int column, letter, cell, start, windows, shape, lean = 0, profile = 0
        cdef int size = self.size
        cdef int profiles = 0 if self.piece else self.profile_weights.shape[0]
        cdef const double *zone
        cdef const double *totals
        cdef Py_ssize_t unit
        for column in range((self.width + 1) // 2 if self.mirrored else self.width):
            total += self.mixture.marginal(self.counts + column * size, weights)
            if rng:
                self.kinds[column] = (
                    0 if mode == HELD else pick(weights, self.mixture.kinds, 1, rng))
                for letter in range(size):
                    self.rows[column * size + letter] = self.kinds[column] * (size + 1) + letter
        for shape in range(profiles):
            shapes[shape] = self.profile_weights[shape]
        for unit in range(self.units):
            if self.site[unit] == EMPTY:
                continue
            start, windows = self.site[unit] >> 1, _windows(self, unit)
            if _is_counted(self, self.site[unit]):
                total += (self.cost[start + self.width] - self.cost[start]) * (M_LN2 / BIT)
            choices *= <double>windows * self.strands
            if choices > 1e250:
                total, choices = total - log(choices), 1
            if profiles:
                start -= self.bounds[unit]
                zone = &self.profiles[(ZONES * <Py_ssize_t>start + ZONES // 2) // windows, 0]
                totals = _totals(self, windows)
                for shape in range(profiles):
                    shapes[shape] += zone[shape] - totals[shape]
        total -= log(choices)
        if not self.required:
            total += (lgamma(self.count + 1) + lgamma(self.trials - self.count + 1)
                      - lgamma(self.trials + 2))
        if profiles:
            total += log_sum_and_draw(shapes, profiles, NULL if mode == HELD else rng, &profile)
        if self.strands == 2 and not self.mirrored:
            for shape in range(self.leans.shape[0]):
                shapes[shape] = (self.leans[shape, 2] + self.leans[shape, 1] * self.reversed
                                 + self.leans[shape, 0] * (self.count - self.reversed))
            total += log_sum_and_draw(
                shapes, self.leans.shape[0], NULL if mode == HELD else rng, &lean)
        if rng:
            self.profile = profile
            for cell in range(2):
                self.scan.lean[cell] = lrint(self.leans[lean, cell] * (BIT / M_LN2))
            for column in range(self.width // 2 if self.mirrored else 0):
                self.kinds[self.width - 1 - column] = self.kinds[column]
                for cell in range(4 * column, 4 * column + 4):
                    self.rows[4 * self.width - 1 - cell] = self.rows[cell]
            for cell in range(self.width * size):
                self.scores[size + cell] = _log(self.mixture, self.rows[cell], self.counts[cell])
            memset(self.normed, -1, sizeof(self.normed))
            self.scan.stale, self.bonus_windows = True, 0
        return total

    cdef double sweep(self, Mode mode, bitgen_t *rng, float *tally) noexcept nogil:
        """Redraw each unit's site given the others. Returns the log probability of the draws."""
        cdef double empty, total, mark, chance = 1, log_chance = 0
        cdef float scale
        cdef int first, site, strand
        cdef Py_ssize_t unit
        self.scan.width = self.width
        for unit in range(self.units):
            if self.site[unit] != EMPTY:
                _count(self, self.site[unit], -1, True)
                self.site[unit] = EMPTY
            first = _open(self, unit)
            if self.scan.windows <= 0:
                continue
            empty = 0 if self.required else <double>_windows(self, unit) * self.strands
            if mode == HELD:
                empty *= 0.25
            elif mode == FIXED:
                empty *= self.absent
            else:
                empty *= max(1, self.trials - self.count) / (self.count + 1.)
            empty = _scan(self, 0 if mode == FIXED else -_norm(self), empty)
            total = empty + self.scan.sums[1]
            if not total:
                continue
            scale = 1 / total
            for strand in range(self.strands if tally else 0):
                _add(tally + strand * self.codes.shape[0] + first, &self.weights[strand, 0], scale,
                     self.scan.windows)
            mark = uniform(rng) * total - empty
            site = EMPTY if mark < 0 else site_at_mark(&self.scan, mark)
            chance *= (empty if site == EMPTY else self.weights[site & 1, site >> 1]) / total
            if chance < 1e-200:
                log_chance, chance = log_chance + log(chance), 1
            if site != EMPTY:
                self.site[unit] = 2 * first + site
                if mode != FIXED:
                    _count(self, self.site[unit], 1, True)
        return log_chance + log(chance)
