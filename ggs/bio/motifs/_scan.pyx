"""The windows of a text that reach a score under a matrix of whole numbers."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from ggs.bio.motifs._columns cimport MAX_SIZE, MAX_WIDTH

import numpy as np

cdef enum:
    TILE = 512  # windows a call; most tiles have no site, and then their weights are not read
    LANES = 16
    OVERRUN = 2 * LANES  # how far a vector may read past the last letter


def words_of(const uint8_t[::1] codes, uint8_t size):
    """The codes as scan.h reads them: in pairs if there are four letters, and padded."""
    padded = np.zeros(codes.shape[0] + OVERRUN, np.uint8)
    cdef uint8_t[::1] words = padded
    cdef Py_ssize_t at, last = codes.shape[0] - 1
    if last < 0:
        return padded
    cdef const uint8_t *letters = &codes[0]
    cdef uint8_t *out = &words[0]
    if size == 4:
        for at in range(last):
            out[at] = (letters[at] & 3) << 2 | (letters[at + 1] & 3)
        out[last] = (letters[last] & 3) << 2
    else:
        for at in range(last + 1):
            out[at] = letters[at] if letters[at] < size else 0
    return padded


cdef inline int32_t _score(
    const uint8_t *letters, const int32_t *scores, int width, int size, int strand
) noexcept nogil:
    """A window's score, or -1 if it covers an ambiguous letter."""
    cdef int32_t total = 0
    cdef int column, letter
    for column in range(width):
        letter = letters[width - 1 - column if strand else column]
        if letter >= size:
            return -1
        total += scores[column * size + (letter ^ 3 * strand)]
    return total


def sites_above(
    const uint8_t[::1] codes,
    const uint8_t[::1] words,
    Py_ssize_t starts,
    const int32_t[:, ::1] matrix,
    int32_t least,
    bint both_strands,
    int variant=-1,
):
    """(site, 3): the start, strand and score of each window that scores ``least`` or more.

    Only the first ``starts`` windows are tried. ``words`` comes from `words_of`, and the matrix
    has no negative entry.
    """
    cdef int width = matrix.shape[0], size = matrix.shape[1], column, letter, lane, strand, at
    if not (0 < width <= MAX_WIDTH and size <= MAX_SIZE and (size == 4 or not both_strands)):
        raise ValueError("the matrix does not suit the scan")
    if words.shape[0] < codes.shape[0] + OVERRUN or variant > scan_best_variant():
        raise ValueError("the words are not padded, or this processor lacks that variant")
    cdef int32_t scores[(MAX_WIDTH + 4) * MAX_SIZE]
    cdef int32_t tables[16 * MAX_WIDTH]
    cdef uint32_t cost[TILE + MAX_WIDTH]
    cdef float weights[2][TILE]
    memset(scores, 0, sizeof(scores))
    memset(cost, 0, sizeof(cost))
    for column in range(width):
        for letter in range(size):
            scores[(column + 1) * size + letter] = matrix[column, letter]

    cdef Scan scan
    memset(&scan, 0, sizeof(scan))
    scan.cost, scan.scores, scan.tables = cost, scores + size, tables
    scan.width, scan.size, scan.stale = width, size, True
    scan.forward = weights[0]
    if both_strands:
        scan.reverse = weights[1]
    # The scan gives weight 0 at -SCAN_RANGE and below, so just the sites get any.
    scan.offset = 1 - SCAN_RANGE - least
    variant = scan_best_variant() if variant < 0 else variant

    found = np.empty((4 * TILE, 3), np.int64)
    cdef int64_t[:, ::1] rows = found
    cdef Py_ssize_t count = 0, first = 0, end = min(starts, codes.shape[0] - width + 1)
    cdef int32_t score
    while first < end:
        if count + 2 * TILE > rows.shape[0]:
            rows = found = np.concatenate([found, found])
        with nogil:
            while first < end and count + 2 * TILE <= rows.shape[0]:
                scan.words, scan.windows = &words[first], min(<Py_ssize_t>TILE, end - first)
                scan_run(&scan, variant)
                for lane in range(LANES if scan.sums[1] else 0):
                    at = lane if scan.sums[LANES + lane] else TILE
                    while at < scan.windows:
                        for strand in range(1 + both_strands):
                            if weights[strand][at]:
                                score = _score(&codes[first + at], scan.scores, width, size, strand)
                                rows[count, 0], rows[count, 1] = first + at, strand
                                rows[count, 2] = score
                                count += score >= 0
                        at += LANES
                first += TILE
    return found[:count]
