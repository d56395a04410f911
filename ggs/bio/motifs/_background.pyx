"""What sequences look like without a motif: their Markov background and their repeats.

``codes`` begins and ends with a margin of ambiguous letters, and one lies between sequences.
"""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np

cdef enum:
    HOLE = 12  # local composition leaves out letters this near, lest a site explain itself,
    RADIUS = 100  # and those farther than this
    RUNS = 4  # runs of 3, 4, 5, and 6 or more letters are contexts of their own
    FAMILY = 3  # a word seen so often before belongs to a family; also the mask of that count

cdef enum:  # what is known of a position in a copy
    SHORT = 1
    LONG = 2
    COMMON = 4

RUN_CONTEXTS = RUNS


def contexts(
    const uint8_t[::1] codes, const int32_t[::1] bounds, const int32_t[:, ::1] traits,
    const int32_t[::1] levels,
):
    """Code each letter's context.

    A context is the level of three traits nearby, the second last letter or the length of a run,
    and the last letter. ``traits[letter]`` is its three values, in thousandths of a level about
    the mean, and then 1 if it is unambiguous.
    """
    cdef int base = traits.shape[0], size = base - 1, run = 0, trait, context
    result = np.zeros(codes.shape[0], np.uint16)
    cdef uint16_t[::1] coded = result
    cdef int32_t near[4]
    cdef float scale
    cdef Py_ssize_t record, at, start, end
    with nogil:
        for record in range(bounds.shape[0] - 1):
            start, end = bounds[record], bounds[record + 1] - 1
            near[:] = [0, 0, 0, 10]  # a few average letters steady a short sequence's level
            for at in range(start + HOLE, min(end, start + RADIUS)):
                for trait in range(4):
                    near[trait] += traits[codes[at], trait]
            for at in range(start, end):
                for trait in range(4):
                    near[trait] += (
                        traits[codes[min(at + RADIUS, end)], trait]
                        - traits[codes[min(at + HOLE, end)], trait]
                        + traits[codes[max(at - HOLE, start) - 1], trait]
                        - traits[codes[max(at - RADIUS, start) - 1], trait])
                context, scale = 0, <float>0.001 / near[3]
                for trait in range(3):
                    context = context * levels[trait] + min(levels[trait] - 1, max(0, <int>(
                        near[trait] * scale + <float>0.5 * levels[trait])))
                run = min(run + 1, RUNS + 1) * (
                    (codes[at - 1] == codes[at - 2]) & (codes[at - 1] < size))
                context = context * (base + RUNS) + (size + run - 1 if run > 1 else codes[at - 2])
                coded[at] = context * base + codes[at - 1]
    return result


def count(const uint8_t[::1] codes, const uint16_t[::1] contexts, int64_t[:, ::1] table):
    """Add each letter to ``table[context, letter]``."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(codes.shape[0]):
            table[contexts[at], codes[at]] += 1


def costs(const uint8_t[::1] codes, const uint16_t[::1] contexts, const int32_t[:, ::1] table):
    """The running sum of ``table[context, letter]``, from 0, which may wrap around."""
    result = np.zeros(codes.shape[0] + 1, np.uint32)
    cdef uint32_t[::1] cost = result
    cdef uint32_t total = 0
    cdef Py_ssize_t at
    with nogil:
        for at in range(codes.shape[0]):
            cost[at + 1] = total = total + table[contexts[at], codes[at]]
    return result


def mark_tandems(const uint8_t[::1] codes, int size, int periods, int least, uint8_t[::1] marks):
    """Mark runs of three or more copies of a short unit, where ``least`` letters net repeat.

    A letter that repeats the one a period earlier scores 1, and any other -3.
    """
    cdef Py_ssize_t at, start, done, i
    cdef int period, score, need
    with nogil:
        for period in range(1, periods + 1):
            score, start, done, need = 0, 0, 0, max(least, 2 * period)
            for at in range(period, codes.shape[0]):
                score += 4 * ((codes[at] == codes[at - period]) & (codes[at] < size)) - 3
                score = max(0, score)
                start = start if score else at + 1
                if score >= need:
                    for i in range(max(done, start - period), at + 1):
                        marks[i] = True
                    done, score = at + 1, need - 1


cdef inline Py_ssize_t _extend(
    const uint8_t *here, const uint8_t *there, int step, int turn, int size, int *score
) noexcept nogil:
    """The length of the best ungapped extension, whose score, 1 a match and -1 else, is added.

    `turn` is -1 if `there` is read on the other strand, else 1.
    """
    cdef int other_step = step * turn, flip = 3 * (turn < 0)
    cdef Py_ssize_t n = 0, length = 0
    cdef int running = 0, best = 0
    while running > best - 8 and here[step * n] < size and there[other_step * n] < size:
        running += 2 * (here[step * n] == there[other_step * n] ^ flip) - 1
        n += 1
        if running > best:
            best, length = running, n
    score[0] += best
    return length


def mark_copies(
    const uint8_t[::1] codes, const int32_t[::1] bounds, int size, bint both_strands, int k,
    const int32_t[::1] least, const int32_t[::1] longest, uint8_t[::1] marks,
):
    """Mark each stretch that shares a word of ``k`` letters with an earlier one, if their
    alignment scores its sequence's ``least``.

    A stretch that many sequences have may be a motif, so it must also reach ``longest`` letters.
    """
    cdef int bits = max(10, int(codes.shape[0]).bit_length()), letter_bits = (size - 1).bit_length()
    cdef uint32_t[:, ::1] table = np.zeros((1 << bits >> 1, 2), np.uint32)
    cdef uint64_t forward = 0, reverse = 0, mask = (1ULL << letter_bits * k) - 1, key
    cdef Py_ssize_t at, other, right, left, i, done = 0, clean = 0, record = 0
    cdef int score, flipped, step, seen, kind
    cdef uint32_t *entry
    with nogil:
        for at in range(codes.shape[0]):
            clean = clean + 1 if codes[at] < size else 0
            forward = (forward << letter_bits | codes[at] % size) & mask
            reverse = reverse >> 2 | <uint64_t>(3 - codes[at] & 3) << 2 * (k - 1)
            flipped = both_strands & (reverse < forward)
            key = ((reverse if flipped else forward) + 1) * 0x9E3779B97F4A7C15ULL
            # One word in two is enough to find a long match, and halves the visits to memory.
            if clean < k or key >> 20 & 1:
                continue
            entry = &table[key >> (65 - bits), 0]
            seen = 0
            if entry[0] and entry[1] | FAMILY == <uint32_t>key | FAMILY:
                seen = 1 + (entry[1] & FAMILY)
            if seen and at >= done:
                other, step = entry[0] >> 1, 1 - 2 * (flipped ^ entry[0] & 1)
                other -= (k - 1) * (step < 0)
                score = 0
                right = _extend(&codes[at + 1], &codes[other + step], 1, step, size, &score)
                left = _extend(&codes[at], &codes[other], -1, step, size, &score)
                while bounds[record + 1] <= at:
                    record += 1
                if score >= least[record]:
                    kind = (LONG if left + right >= longest[record]
                            else COMMON if seen >= FAMILY else SHORT)
                    for i in range(at + 1 - left, at + 1 + right):
                        marks[i] |= kind
                    if kind != SHORT:  # else a later word may yet show that it is common
                        done = at + 1 + right
            entry[0] = 2 * at + flipped
            entry[1] = (<uint32_t>key | FAMILY) - FAMILY + min(seen, FAMILY)
        for at in range(codes.shape[0]):
            marks[at] = marks[at] & LONG != 0 or marks[at] == SHORT
