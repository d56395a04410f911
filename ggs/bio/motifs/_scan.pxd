"""The interface of scan.h, and the choice of a site from the weights that it leaves."""
from libc.stdint cimport int32_t, uint8_t, uint32_t


cdef extern from "scan.h" nogil:
    ctypedef struct Scan:
        const uint8_t *words
        const uint32_t *cost
        const int32_t *bonus
        const int32_t *scores
        int32_t *tables
        float *forward
        float *reverse
        float sums[32]
        Py_ssize_t windows
        int32_t lean[2]
        int32_t offset
        int width, size, stale

    int SCAN_RANGE
    int scan_best_variant()
    void scan_run(Scan *scan, int variant)

cdef enum:
    EMPTY = -1  # no site. A site is twice its start, plus 1 on the reverse strand.


cdef inline int site_at_mark(Scan *scan, float mark) noexcept nogil:
    """The window and strand, coded as a site, at which the running sum passes `mark`."""
    cdef int lane = 0, level, lanes, window, chosen = EMPTY
    cdef bint right
    for level in range(4):
        lanes = 1 << level
        right = (mark >= scan.sums[2 * lanes + lane]) & (scan.sums[3 * lanes + lane] > 0)
        mark -= right * scan.sums[2 * lanes + lane]
        lane += right * lanes
    # Arithmetic in place of branches, which no processor could predict here.
    for window in range(lane, scan.windows, 16):
        chosen += ((scan.forward[window] > 0) & (mark >= 0)) * (2 * window - chosen)
        mark -= scan.forward[window]
        if scan.reverse:
            chosen += ((scan.reverse[window] > 0) & (mark >= 0)) * (2 * window + 1 - chosen)
            mark -= scan.reverse[window]
    return chosen


cdef inline int best_site(Scan *scan) noexcept nogil:
    """The window and strand, coded as a site, with the greatest weight."""
    cdef int lane, window, chosen = EMPTY
    cdef float top = 0
    for lane in range(16):
        if scan.sums[16 + lane] <= top:
            continue
        for window in range(lane, scan.windows, 16):
            if scan.forward[window] > top:
                chosen, top = 2 * window, scan.forward[window]
            if scan.reverse and scan.reverse[window] > top:
                chosen, top = 2 * window + 1, scan.reverse[window]
    return chosen
