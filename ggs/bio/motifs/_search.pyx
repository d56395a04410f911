"""The steps that look for a mode: greedy changes of frame, and counts of words."""
from libc.math cimport INFINITY, M_LN2, exp, logf
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from ggs._core cimport bitgen_of, bitgen_t
from ggs.bio.motifs._columns cimport BIT, MAX_KINDS, MAX_SIZE, MAX_WIDTH
from ggs.bio.motifs._scan cimport EMPTY
from ggs.bio.motifs._sites cimport FREE, HELD, Alignment, Mode

import numpy as np

cdef enum:
    REACH = 12  # columns looked at on each side of the motif
    SPAN = MAX_WIDTH + 2 * REACH

# In nats: what a column pays for each site that it would push off the end of a sequence.
cdef double OVERHANG = 0.5


cdef void _extend(Alignment chain, int32_t *counts, double *gains, double toll) noexcept nogil:
    """Count the letters in and beside the sites, and add up their costs under the background."""
    cdef int span = chain.width + 2 * REACH, size = chain.size
    cdef int site, step, origin, column, low, high, at
    cdef Py_ssize_t unit
    memset(counts, 0, sizeof(int32_t) * span * size)
    for column in range(span):
        gains[column] = -(OVERHANG + toll) * chain.counted
    for unit in range(chain.units):
        site = chain.site[unit]
        if site == EMPTY or chain.silent.shape[0] and chain.silent[site >> 1]:
            continue
        step = 1 - 2 * (site & 1)
        origin = (site >> 1) + (site & 1) * (chain.width - 1) - step * REACH
        low, high = REACH, REACH + chain.width
        while low and chain.codes[origin + step * (low - 1)] < size:
            low -= 1
        while high < span and chain.codes[origin + step * high] < size:
            high += 1
        for column in range(low, high):
            at = origin + step * column
            counts[column * size + (chain.codes[at] ^ 3 * (site & 1))] += 1
            gains[column] += (chain.cost[at + 1] - chain.cost[at]) * (M_LN2 / BIT) + OVERHANG


cdef void _climb(Alignment chain, const double *prior, double toll, bint fold) noexcept nogil:
    """Add and remove columns to make the most probable frame for the sites as they lie.

    `prior` is the log prior of each width. With `fold`, the motif becomes a palindrome.
    """
    cdef int32_t counts[SPAN * MAX_SIZE]
    cdef int32_t tied[4]
    cdef double gains[SPAN]
    cdef double weights[MAX_KINDS]
    cdef int span = chain.width + 2 * REACH, first = REACH, last = REACH + chain.width - 1
    cdef int low, high, centre, letter, slack = chain.width if fold else 0
    cdef double total, best = -INFINITY
    _extend(chain, counts, gains, toll)
    if fold or chain.mirrored:
        for centre in range(span - 1 - slack, span + slack):
            low, high, total = centre // 2, (centre + 1) // 2, 0
            while low >= 0 and high < span and high - low < chain.max_width:
                for letter in range(4):
                    tied[letter] = counts[4 * low + letter]
                    if low < high:
                        tied[letter] += counts[4 * high + 3 - letter]
                total += chain.mixture.marginal(tied, weights) + gains[low]
                total += gains[high] if low < high else 0
                if total + prior[high - low + 1] > best:
                    best, first, last = total + prior[high - low + 1], low, high
                low, high = low - 1, high + 1
    else:
        for low in range(span):
            gains[low] += chain.mixture.marginal(counts + low * chain.size, weights)
        for low in range(span):
            total = 0
            for high in range(low, min(span, low + chain.max_width)):
                total += gains[high]
                if total + prior[high - low + 1] > best:
                    best, first, last = total + prior[high - low + 1], low, high
    chain.mirrored |= fold
    if fold or first != REACH or last != REACH + chain.width - 1:
        chain.reframe(first - REACH, last + 1 - REACH - chain.width)


def climb(Alignment chain, const double[::1] prior, double toll, bint fold):
    """Make the best phase shift and change of width. Each column pays ``toll`` nats a site."""
    with nogil:
        _climb(chain, &prior[0], toll, fold)


def ascend(Alignment chain, generator, int held, int free, const double[::1] prior, double toll):
    """Sweep, first with the priors held and then freely, climbing after every third sweep.

    Returns each sweep's score: the log of the new sites' density over the chance of drawing them.
    That ratio's mean is the Bayes factor, so the scores' mean is a lower bound on its log.
    """
    cdef bitgen_t *rng = bitgen_of(generator)
    result = np.empty(held + free)
    cdef double[::1] scores = result
    cdef double chance
    cdef int sweep
    cdef Mode mode = HELD if held else FREE
    with nogil:
        chain.weigh(mode, rng)
        for sweep in range(held + free):
            chance = chain.sweep(mode, rng, NULL)
            mode = HELD if sweep + 1 < held else FREE
            scores[sweep] = chain.weigh(mode, rng) - chance + prior[chain.width]
            if mode == FREE and (sweep + 1 - held) % 3 == 0 and sweep + 1 < held + free:
                _climb(chain, &prior[0], toll, False)
                chain.weigh(mode, rng)
    return result


cdef struct Word:
    int32_t count
    int32_t end  # of where it was last counted
    float cost


def enriched_words(encoded, bint both_strands, int half, lengths, int keep):
    """For each length of gap, the most enriched words of two halves: their scores and places."""
    cdef const int[::1] gaps = np.array(lengths, np.intc)
    cdef const uint8_t[::1] codes = encoded.codes
    cdef const uint32_t[::1] cost = encoded.cost
    cdef int size = encoded.size, end = encoded.bounds[len(encoded.bounds) - 1], halves = size**half
    cdef uint16_t[::1] ahead, behind
    ahead, behind = np.zeros((2, codes.shape[0]), np.uint16)
    cdef int32_t[::1] seen = np.empty(min(end, halves * halves) + 1, np.int32)
    cdef Word[::1] table = np.zeros(
        halves * halves, [("count", np.int32), ("end", np.int32), ("cost", np.float32)])
    scores_array = np.zeros((gaps.shape[0], keep))
    places_array = np.zeros((gaps.shape[0], keep), np.int32)
    cdef double[:, ::1] scores = scores_array
    cdef int32_t[:, ::1] places = places_array
    cdef int at, i, pattern, second, word, other, distinct, windows, rank
    cdef double score, share
    cdef Word *entry
    with nogil:
        for i in range(half):
            for at in range(end):
                ahead[at] = ahead[at] * size + codes[at + i]
                behind[at] = behind[at] * 4 + 3 - codes[at + half - 1 - i]
        for pattern in range(gaps.shape[0]):
            second, distinct, windows = half + gaps[pattern], 0, 0
            for at in range(end):
                if <int32_t>(cost[at + second + half] - cost[at]) < 0:
                    continue
                windows += 1
                word = ahead[at] * halves + ahead[at + second]
                other = behind[at + second] * halves + behind[at] if both_strands else word
                word = min(word, other)
                entry = &table[word]
                if at >= entry.end:
                    seen[distinct] = word
                    distinct += not entry.count
                    entry.count += 1
                    entry.end = at + second + half
                    entry.cost += <int32_t>(
                        cost[at + half] - cost[at] + cost[entry.end] - cost[at + second])
            for i in range(distinct):
                entry = &table[seen[i]]
                at = entry.end - second - half
                # The Poisson likelihood ratio n (s - 1 + exp(-s)), where s is the log of the count
                # over what the background expects, is at most n s^2 / 2.
                share = entry.count * (<double>1 / windows)
                share *= 0.5 if both_strands & (ahead[at] != behind[at + second]) else 1
                score = max(0, entry.cost * (M_LN2 / BIT) / entry.count + logf(share))
                if (entry.count > 1) & (
                        entry.count * score * score > 2 * scores[pattern, keep - 1]):
                    score = entry.count * (score - 1 + exp(-score))
                    rank = keep
                    while rank and score > scores[pattern, rank - 1]:
                        rank -= 1
                        if rank + 1 < keep:
                            scores[pattern, rank + 1] = scores[pattern, rank]
                            places[pattern, rank + 1] = places[pattern, rank]
                        scores[pattern, rank], places[pattern, rank] = score, at
                entry.count, entry.end, entry.cost = 0, 0, 0
    return scores_array, places_array
