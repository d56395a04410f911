from libc.stdint cimport int32_t, int64_t, uint8_t

from ggs.bio.segmentation._evidence cimport Evidence


cdef extern from "_rows.h" nogil:
    enum: WIDTH

    ctypedef struct Counts:
        const float *row
        float seen, prior

    bint step_forward(
        Py_ssize_t n, float *gain, const float *scale, const float *before,
        Counts letter, Counts length, float factor, float *sums)
    float step_back(
        Py_ssize_t n, float *gain, const float *scale, Counts letter, Counts length,
        float factor, float *weights, float *columns, float unit,
        float *masses, float *by_letter, Counts counted, float *shares)
    float add_shares(Py_ssize_t n, const float *by_letter, Counts letter, float *shares)
    double two_to(int64_t power)
    int64_t power_in(double value)
    float *aligned(void *memory)


# The loops over classes of letters are compiled twice, so that those over two are unrolled.
cdef enum Two:
    TWO = 2

ctypedef fused Size:
    Two
    Py_ssize_t


cdef inline Py_ssize_t number(Size size) noexcept nogil:
    return 2 if Size is Two else size


cdef struct Start:
    # Where the segment under way may have begun: one position, or a group of neighbours.
    double weight  # times 2 ** power: the evidence for the letters so far, with this start
    int64_t power
    double before  # the mean number of change-points up to this start
    int32_t first, last  # the group's positions
    int32_t expires  # the letter from which it is dropped
    int32_t node
    double mark[1]  # as in `Evidence`, with `size` numbers; of a group, the weighted mean


cdef struct Node:
    # How starts were grouped: a tree whose leaves are positions.
    int32_t older, younger  # the two nodes that were merged; or LEAF and a position; or INHERITED
    double share  # of the older

cdef enum:
    LEAF = -1
    INHERITED = -2  # from the stretch before


cdef enum Row:
    # A block's rows of floats, with an entry for each start. Its weight is GAIN * SCALE.
    GAIN
    SCALE
    BEFORE
    NODE  # as integers
    LENGTH
    COUNTS  # and a further row for each class of letter but the first


cdef struct Block:
    # Letters between two rounds of merging.
    Py_ssize_t begin, end
    Py_ssize_t rows, stride  # where its rows are on the tape
    Py_ssize_t older, starts  # how many starts were live before it, and at its end
    Py_ssize_t best  # the heaviest at its beginning
    Py_ssize_t nodes  # made before it ended


cdef struct Step:
    # What one letter did.
    float factor, total
    bint opened  # whether a start was added just before it


cdef class Filter:
    cdef Evidence e
    cdef object owners
    cdef const uint8_t *codes
    cdef const uint8_t *allowed  # a bit for each position, or NULL
    cdef Py_ssize_t shortest, begin, end
    cdef double log_odds, span_limit, drift_limit, log_prior_ratio

    cdef char *starts
    cdef Py_ssize_t live, room, start_size
    cdef double[:, ::1] history  # log evidence and mean count, from position begin + 1 - shortest

    cdef bint recording
    cdef float *tape  # an aligned address in `memory`
    cdef void *memory
    cdef Block *blocks
    cdef Node *nodes
    cdef Step *steps
    cdef Py_ssize_t taped, tape_room, n_blocks, block_room, n_nodes, node_room


cdef inline Start *start_of(Filter f, Py_ssize_t i) noexcept nogil:
    return <Start *>(f.starts + i * f.start_size)


cdef inline void pad(
    float *row, Py_ssize_t size, const Block *block, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    """Fill unused entries with weightless copies of the best start, whose gain stays 1."""
    cdef Py_ssize_t j, k
    cdef float value
    for j in range(COUNTS + size):
        value = 1 if j == GAIN else 0 if j < LENGTH else row[block.best]
        for k in range(begin, end):
            row[k] = value
        row += block.stride
