"""The forward recursion for change-points (Fearnhead 2006), in linear time.

After each letter, the recursion holds a weight for every place where the segment under way may
have started, which makes it quadratic. Here, after each block of letters, it drops the starts that
a later one is proved to outweigh, and merges neighbours that no letter to come can tell apart.
"""
from libc.math cimport INFINITY, M_LN2, exp, fabs, floor, lgamma, log, logf
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from ggs._core cimport grown
from ggs.bio.segmentation._evidence cimport MAX_LETTERS, Evidence, Letters, locate, score

cdef enum:
    BLOCK = 192  # letters: balances the cost of a round of merging against that of unmerged starts
    LONG = 1 << 15  # the length from which single precision would bias a start's weight
    FORESIGHT = 32  # the least min_length that can force a segment over letters that don't suit it
    # Powers of two, from a block's heaviest start. With gains within 2^32, sums fit in a float.
    LIGHTEST = -65
    HEAVIEST = 30

cdef double FAINTEST = 1e-200  # a block's evidence, which must fit in a double
# A start is dropped once the bound on its weight is this far below that of one later position.
cdef double MARGIN = 2
# That position counts for no higher log odds than these, or a start might go with a notable share.
cdef double RIVAL_ODDS = -6
# Merging two starts that each hold this share of the weight is held to half the limit.
cdef double NOTABLE = 0.005


cdef class Filter:
    """The recursion at one rate, which works through a record a stretch at a time.

    Parameters
    ----------
    shortest
        The least length of a segment, at most that of the record.
    span_limit
        The width of a group of starts, as a share of its age. It also bounds the variance of the
        change that later letters will make to the log odds between the members.
    drift_limit
        The largest such change among the letters that ``shortest`` can force on them.
    allowed
        Packed bits that tell where a segment may start. By default, anywhere.
    """

    def __init__(
        self, Letters letters, const uint8_t[::1] codes, Py_ssize_t shortest, double log_odds,
        double span_limit, double drift_limit, const uint8_t[::1] allowed=None,
    ):
        self.e, self.owners = letters.evidence, (letters, codes, allowed)
        if not 1 <= shortest <= codes.shape[0] == self.e.n:
            raise ValueError("the letters or the least length do not fit the record")
        if allowed is not None and 8 * allowed.shape[0] < self.e.n:
            raise ValueError("the allowed starts do not fit the record")
        self.codes = &codes[0]
        if allowed is not None:
            self.allowed = &allowed[0]
        self.shortest, self.log_odds = shortest, log_odds
        self.span_limit, self.drift_limit = span_limit, drift_limit
        self.start_size = sizeof(Start) + (self.e.size - 1) * sizeof(double)
        self.log_prior_ratio = (
            lgamma(self.e.size) - self.e.length_offset + self.e.size * self.e.count_offset)

    def __dealloc__(self):
        free(self.starts)
        free(self.memory)
        free(self.blocks)
        free(self.nodes)
        free(self.steps)

    def forward(
        self, Py_ssize_t begin, Py_ssize_t end, bytes starts, double[:, ::1] history,
        bint recording=False,
    ):
        """Take the live starts from ``begin`` to ``end``, and return them.

        ``history`` has the log evidence and the mean count of the letters before each position
        from ``begin + 1 - shortest`` to ``end``. Those after ``begin`` are filled in.
        """
        if not 0 <= begin < end <= self.e.n or len(starts) % self.start_size:
            raise ValueError("the stretch does not fit the record")
        if history.shape[0] != self.shortest + end - begin or history.shape[1] != 2:
            raise ValueError("the history does not fit the stretch")
        self.begin, self.end, self.history, self.recording = begin, end, history, recording
        self.live = self.n_nodes = len(starts) // self.start_size
        self.taped = self.n_blocks = 0
        reserve(self, self.live + 1)
        memcpy(self.starts, <const char *>starts, len(starts))
        if self.live + end - begin > self.node_room:  # seldom, or the heap would fragment
            self.node_room = 2 * self.live + end - begin + 4 * BLOCK
            self.steps = <Step *>grown(self.steps, self.node_room * sizeof(Step))
            self.nodes = <Node *>grown(self.nodes, 2 * self.node_room * sizeof(Node))
        cdef Py_ssize_t i
        for i in range(self.live):
            start_of(self, i).node, self.nodes[i].older = i, INHERITED
        with nogil:
            while begin < end:
                if self.e.size == 2:
                    begin = filter_block(self, TWO, begin)
                else:
                    begin = filter_block(self, self.e.size, begin)
        return self.starts[:self.live * self.start_size]


cdef int reserve(Filter f, Py_ssize_t starts) except -1 nogil:
    """Make room for a block with so many starts."""
    cdef Py_ssize_t floats = f.taped + (COUNTS + f.e.size) * (starts + WIDTH)
    cdef Py_ssize_t offset = <char *>f.tape - <char *>f.memory
    if starts > f.room:
        f.starts, f.room = <char *>grown(f.starts, 2 * starts * f.start_size), 2 * starts
    if floats > f.tape_room:
        f.memory = grown(f.memory, (2 * floats + WIDTH) * sizeof(float))
        f.tape, f.tape_room = aligned(f.memory), 2 * floats
        memmove(f.tape, <char *>f.memory + offset, f.taped * sizeof(float))
    if f.n_blocks == f.block_room:
        f.blocks = <Block *>grown(f.blocks, (2 * f.n_blocks + 1) * sizeof(Block))
        f.block_room = 2 * f.n_blocks + 1
    return 0


cdef inline Start *add_start(
    Filter f, Size size, const int32_t *mark, double weight, int64_t power, double before
) noexcept nogil:
    cdef Start *start = start_of(f, f.live)
    cdef Py_ssize_t j
    start.weight, start.power, start.before = weight, power, before
    start.first, start.last, start.expires, start.node = mark[0], mark[0], INT32_MAX, f.n_nodes
    for j in range(number(size)):
        start.mark[j] = mark[j]
    f.nodes[f.n_nodes] = Node(LEAF, mark[0], 0)
    f.live += 1
    f.n_nodes += 1
    return start


cdef Start *arrival(Filter f, Size size, const int32_t *now) noexcept nogil:
    """Add the start whose segment the next letter makes long enough, if there is one."""
    cdef int32_t[MAX_LETTERS] mark
    cdef Py_ssize_t s = now[0] + 1 - f.shortest
    if s and (s < f.shortest or f.allowed and not f.allowed[s >> 3] >> (s & 7) & 1):
        return NULL
    cdef const double *history = &f.history[now[0] - f.begin, 0]
    if s and history[0] == -INFINITY:
        return NULL
    locate(&f.e, s, mark)
    cdef double log_weight = score(&f.e, mark, now) + (history[0] + f.log_odds if s else 0)
    cdef int64_t power = <int64_t>(log_weight / M_LN2)
    return add_start(f, size, mark, exp(log_weight - power * M_LN2), power, s and history[1] + 1)


cdef inline void lay_out(
    float *entry, Py_ssize_t stride, Size size, const Start *start, const Start *best,
    const int32_t *origin,
) noexcept nogil:
    """Fill in a start's entries, with counts as of the block's origin."""
    cdef double count, rest = origin[0] - start.mark[0]
    cdef Py_ssize_t j, power = start.power - best.power
    entry[GAIN * stride], entry[LENGTH * stride] = 1, rest
    entry[SCALE * stride] = start.weight * two_to(power) if power > LIGHTEST else 0
    entry[BEFORE * stride] = start.before - best.before
    memcpy(entry + NODE * stride, &start.node, sizeof(float))
    for j in range(1, number(size)):
        entry[(COUNTS + j) * stride] = count = origin[j] - start.mark[j]
        rest -= count
    entry[COUNTS * stride] = rest


cdef inline void normalise(Start *start) noexcept nogil:
    cdef int64_t power = power_in(start.weight)
    start.weight *= two_to(-power)
    start.power += power


cdef Py_ssize_t filter_block(Filter f, Size size, Py_ssize_t begin) except -1 nogil:
    """Take in letters while single precision can hold the weights. Returns where it ended."""
    cdef int32_t[MAX_LETTERS] origin, now
    cdef Py_ssize_t j, code, i = begin, stop = min(f.end, begin + BLOCK)
    cdef double *history = &f.history[f.shortest - f.begin + begin, 0]
    reserve(f, f.live + BLOCK)
    locate(&f.e, begin, origin)
    locate(&f.e, begin, now)
    cdef Start *start = arrival(f, size, now)
    cdef bint opened = start != NULL, outside
    if not f.live:
        history[0], history[1] = -INFINITY, 0
        return begin + 1

    cdef Block *block = f.blocks + f.n_blocks
    cdef Start *best = start_of(f, 0)
    cdef Py_ssize_t stride = (f.live + BLOCK) // WIDTH * WIDTH + WIDTH
    cdef float *rows = f.tape + f.taped
    block.rows, block.stride, block.older, block.best = f.taped, stride, f.live - opened, 0
    for j in range(f.live):
        normalise(start_of(f, j))
        if start_of(f, j).power > best.power:
            best, block.best = start_of(f, j), j
    for j in range(f.live):
        lay_out(rows + j, stride, size, start_of(f, j), best, origin)
    pad(rows, number(size), block, f.live, stride)

    # Until the block ends, weights leave out `evidence`, the best start's for the block's letters.
    cdef double evidence = 1, before = best.before, level = best.power * M_LN2
    cdef int64_t odds_power = <int64_t>floor(f.log_odds / M_LN2)
    cdef double odds = exp(f.log_odds - odds_power * M_LN2)
    # In the usual case each letter opens a start, whose weight needs no log or exp. Only its
    # entries are filled in here, and `add_plain_starts` adds it when the block has ended.
    cdef bint plain = f.shortest == 1 and not f.allowed and odds_power > LIGHTEST
    cdef float factor, plain_odds = odds * two_to(min(odds_power, 2 * HEAVIEST))
    cdef float[MAX_LETTERS] seen
    cdef float[2] sums
    cdef float *entry
    cdef Py_ssize_t live = f.live, column = block.best
    cdef Step *step = f.steps + (begin - f.begin)
    cdef Counts letter = Counts(NULL, 0, f.e.alpha)
    cdef Counts length = Counts(rows + LENGTH * stride, 0, number(size) * f.e.alpha)
    for j in range(number(size)):
        seen[j] = 0
    while True:
        code = f.codes[i]
        letter.row, letter.seen = rows + (COUNTS + code) * stride, seen[code]
        factor = length.row[column] + length.seen + length.prior
        factor /= letter.row[column] + letter.seen + letter.prior
        outside = step_forward(
            live, rows, rows + SCALE * stride, rows + BEFORE * stride, letter, length, factor, sums)
        step[0] = Step(factor, sums[0], opened)
        step += 1
        evidence /= factor
        seen[code] += 1
        length.seen += 1
        i += 1
        if outside or i == stop or evidence < FAINTEST:
            break
        if plain:
            if sums[0] * plain_odds > two_to(HEAVIEST):  # it will be the next block's best
                break
            entry, opened = rows + live, True
            entry[GAIN * stride], entry[SCALE * stride] = 1, sums[0] * plain_odds
            entry[BEFORE * stride], entry[LENGTH * stride] = sums[1] / sums[0] + 1, -length.seen
            for j in range(number(size)):
                entry[(COUNTS + j) * stride] = -seen[j]
            live += 1
            continue
        history[0], history[1] = log(sums[0] * evidence) + level, before + sums[1] / sums[0]
        now[code] += 1
        now[0] = i
        start = arrival(f, size, now)
        opened = start != NULL
        if opened:
            start.weight /= evidence
            normalise(start)
            if start.power > best.power + HEAVIEST:
                f.live -= 1
                f.n_nodes -= 1
                break
            lay_out(rows + live, stride, size, start, best, origin)
            live += 1
        history += 2
    history = &f.history[f.shortest - f.begin + i - 1, 0]
    history[0], history[1] = log(sums[0] * evidence) + level, before + sums[1] / sums[0]
    add_plain_starts(f, size, block, live, origin)
    locate(&f.e, i, now)

    block.begin, block.end, block.starts, block.nodes = begin, i, f.live, f.n_nodes
    for j in range(f.live):
        start = start_of(f, j)
        start.weight *= rows[j] * evidence
        if begin - start.mark[0] + length.prior > LONG:
            start.weight *= 1 + rounding(&f.e, start, origin, now)
        normalise(start)
    if f.recording:
        f.n_blocks += 1
        f.taped += (COUNTS + number(size)) * stride
    merge(f, size, now, history[0])
    return i


cdef inline void add_plain_starts(
    Filter f, Size size, const Block *block, Py_ssize_t live, const int32_t *origin
) noexcept nogil:
    """Add the starts that so far have only their entries."""
    cdef int32_t[MAX_LETTERS] mark
    cdef const Start *best = start_of(f, block.best)
    cdef float *entry = f.tape + block.rows + f.live
    cdef Py_ssize_t j, stride = block.stride
    while f.live < live:
        mark[0] = origin[0] - <int32_t>entry[LENGTH * stride]
        for j in range(1, number(size)):
            mark[j] = origin[j] - <int32_t>entry[(COUNTS + j) * stride]
        (<int32_t *>entry)[NODE * stride] = f.n_nodes
        add_start(
            f, size, mark, entry[SCALE * stride], best.power, best.before + entry[BEFORE * stride])
        entry += 1


cdef inline double lost_share(double count, double prior) noexcept nogil:
    cdef float rounded = count, rounded_prior = prior
    rounded += rounded_prior
    return (count + prior - rounded) / rounded if count + prior > BLOCK else 0


cdef double rounding(
    const Evidence *e, const Start *start, const int32_t *origin, const int32_t *now
) noexcept nogil:
    """The share of a start's weight that was lost in a block, as its counts were floats."""
    cdef double count = origin[0] - start.mark[0], rest = count
    cdef Py_ssize_t j, others = now[0] - origin[0]
    cdef double loss = -others * lost_share(count, e.size * e.alpha)
    for j in range(1, e.size):
        count = origin[j] - start.mark[j]
        loss += (now[j] - origin[j]) * lost_share(count, e.alpha)
        rest, others = rest - count, others - (now[j] - origin[j])
    return loss + others * lost_share(rest, e.alpha)


cdef void merge(Filter f, Size size, const int32_t *now, double log_evidence) noexcept nogil:
    """Drop and merge starts, from the oldest on."""
    cdef Py_ssize_t i, j, kept = 0
    cdef Start *a = NULL
    cdef Start *b
    cdef double share, lead, rival = log_evidence + min(f.log_odds, RIVAL_ODDS) - MARGIN
    cdef int64_t power, whole = <int64_t>(log_evidence / M_LN2)
    for i in range(f.live):
        b = start_of(f, i)
        lead = rival - (b.power + 1) * M_LN2
        if lead > 0 and b.expires == INT32_MAX and outweighed(f, size, b, now, lead):
            b.expires = min(<Py_ssize_t>now[0] + f.shortest - 1, INT32_MAX - 1)
        if b.expires <= now[0]:
            continue
        if not (kept and alike(f, size, a, b, now, two_to(min(a.power, b.power) - whole))):
            a, kept = start_of(f, kept), kept + 1
            memmove(a, b, sizeof(Start) + (number(size) - 1) * sizeof(double))
            continue
        power = max(a.power, b.power)
        share = a.weight * two_to(a.power - power)
        a.weight, a.power = share + b.weight * two_to(b.power - power), power
        share /= a.weight
        f.nodes[f.n_nodes] = Node(a.node, b.node, share)
        a.before = b.before + share * (a.before - b.before)
        a.last, a.expires, a.node = b.last, max(a.expires, b.expires), f.n_nodes
        for j in range(number(size)):
            a.mark[j] = b.mark[j] + share * (a.mark[j] - b.mark[j])
        f.n_nodes += 1
    f.live = kept


cdef inline double counted(
    Size size, double alpha, const Start *start, const int32_t *now, double *counts
) noexcept nogil:
    """Write the counts of a start's segment so far, and return their sum. Both hold the prior's."""
    cdef double length = now[0] - start.mark[0], rest = length
    cdef Py_ssize_t j
    for j in range(1, number(size)):
        counts[j] = now[j] - start.mark[j] + alpha
        rest -= now[j] - start.mark[j]
    counts[0] = max(rest, 0.0) + alpha
    return length + number(size) * alpha


cdef bint outweighed(
    Filter f, Size size, const Start *start, const int32_t *now, double lead
) noexcept nogil:
    """Whether a change-point here keeps its lead in log weight, whatever letters follow.

    A segment's evidence is at most that of its end times the greatest likelihood of the rest.
    """
    cdef double[MAX_LETTERS] counts
    cdef double length = counted(size, f.e.alpha, start, now, counts)
    cdef Py_ssize_t j
    lead -= (number(size) - 1) * (power_in(length) + 1) * M_LN2
    if lead > 0 and f.e.alpha != 1:  # how much less prior density its composition has
        lead -= f.log_prior_ratio
        for j in range(number(size)):
            lead += (f.e.alpha - 1) * log(counts[j] / length)
    return lead > 0


cdef inline bint alike(
    Filter f, Size size, const Start *a, const Start *b, const int32_t *now, double lesser
) noexcept nogil:
    """Whether neighbours predict so nearly alike that they can be one start.

    ``lesser`` is the lighter one's share of all weight.
    """
    cdef double[MAX_LETTERS] older, younger
    if b.last - a.first > f.span_limit * (now[0] - b.last):
        return False
    cdef double excess, chi_square = 0, ratio = counted(size, f.e.alpha, a, now, older)
    ratio /= counted(size, f.e.alpha, b, now, younger)
    cdef Py_ssize_t j
    for j in range(number(size)):
        excess = older[j] - ratio * younger[j]
        chi_square += excess * excess / younger[j]
    if chi_square * (NOTABLE + lesser) > f.span_limit * NOTABLE:
        return False
    return f.shortest < FORESIGHT or stay_alike(f, size, a, b, now, older, younger)


cdef inline void counts_between(
    const Evidence *e, Size size, const int32_t *a, Py_ssize_t end, int32_t *counts
) noexcept nogil:
    cdef Py_ssize_t j
    locate(e, end, counts)
    counts[0] -= a[0]
    for j in range(1, number(size)):
        counts[j] -= a[j]
        counts[0] -= counts[j]


cdef bint stay_alike(
    Filter f, Size size, const Start *a, const Start *b, const int32_t *now,
    const double *older, const double *younger,
) noexcept nogil:
    """Whether the log odds between neighbours hold, up to twice the least length ahead.

    It checks both their means and their outermost members.
    """
    cdef int32_t[MAX_LETTERS] first, spanned, ahead
    cdef double change, between, within, length = now[0] - b.mark[0] + number(size) * f.e.alpha
    cdef Py_ssize_t j, letters, quarters = 8
    locate(&f.e, a.first, first)
    counts_between(&f.e, size, first, b.last, spanned)
    while quarters:
        letters = min(quarters * f.shortest // 4, f.e.n - now[0])
        counts_between(&f.e, size, now, now[0] + letters, ahead)
        between = within = 0
        for j in range(number(size)):
            change = logf((younger[j] + ahead[j]) * length / (younger[j] * (length + letters)))
            between += (older[j] - younger[j]) * change
            within += spanned[j] * change
        if max(fabs(between), fabs(within)) > f.drift_limit:
            return False
        quarters //= 2
    return True
