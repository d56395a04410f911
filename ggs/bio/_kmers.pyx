"""The loops of k-mer counting: making words, merging tallies, finding words, and rows of text."""
cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr

import numpy as np

cdef enum:
    GROUP = 32  # look-ups whose cache misses overlap
    MAX_DIGITS = 12  # of a count in a file

cdef uint8_t CODES[256]
CODES[:] = [4] * 256
for _code, _letters in enumerate([b"Aa", b"Cc", b"Gg", b"TtUu"]):
    for _letter in _letters:
        CODES[_letter] = _code


@cython.final
cdef class Table:
    """Sorted words, indexed by their leading bits so that a look-up costs two cache misses."""

    def __init__(self, const uint64_t[::1] words):
        cdef Py_ssize_t i, size = words.shape[0]
        cdef uint64_t last = words[size - 1] if size else 0
        self.words = words
        self.shift = min(max(int(last).bit_length() - int(size // 2).bit_length(), 0), 63)
        self.first = np.zeros((last >> self.shift) + 3, np.int32)
        for i in range(size):
            self.first[(words[i] >> self.shift) + 1] += 1
        for i in range(1, self.first.shape[0]):
            self.first[i] += self.first[i - 1]

    cdef void look_up(
        self, const uint64_t *words, Py_ssize_t count, int32_t *found
    ) noexcept nogil:
        """The index of each of a few words, or -1."""
        cdef uint64_t beyond = self.first.shape[0] - 2
        cdef const uint64_t *table = &self.words[0] if self.words.shape[0] else NULL
        cdef int32_t low, size, half
        cdef Py_ssize_t i
        for i in range(count):
            found[i] = min(words[i] >> self.shift, beyond)
            prefetch(&self.first[found[i]])
        for i in range(count):
            prefetch(table + self.first[found[i]])
        for i in range(count):
            low = self.first[found[i]]
            size = self.first[found[i] + 1] - low
            while size > 1:
                half = size >> 1
                low += half if table[low + half] <= words[i] else 0
                size -= half
            found[i] = low if size and table[low] == words[i] else -1

    def find(self, const uint64_t[::1] words):
        """The index of each word, or -1."""
        cdef int32_t[::1] found = np.empty(words.shape[0], np.int32)
        cdef Py_ssize_t at = 0
        with nogil:
            while at < words.shape[0]:
                self.look_up(&words[at], min(<Py_ssize_t>GROUP, words.shape[0] - at), &found[at])
                at += GROUP
        return np.asarray(found)


def rolled(const uint8_t[::1] codes, int k, bint canonical):
    """The k-mer that starts at each position, and whether it is free of ambiguous letters."""
    cdef Py_ssize_t i, size = max(codes.shape[0] - k + 1, 0), clean = 0
    cdef uint64_t[::1] words = np.empty(size, np.uint64)
    cdef uint8_t[::1] known = np.empty(size, np.uint8)
    cdef uint64_t word = 0, back = 0, letter, mask = ~(<uint64_t>0) >> (64 - 2 * k)
    with nogil:
        for i in range(codes.shape[0]):
            letter = codes[i] & 3
            clean = 0 if codes[i] > 3 else clean + 1
            word = (word << 2 | letter) & mask
            back = back >> 2 | (3 - letter) << (2 * k - 2)
            if i >= k - 1:
                words[i - k + 1] = min(word, back) if canonical else word
                known[i - k + 1] = clean >= k
    return np.asarray(words), np.asarray(known).view(bool)


def reverse_complement(const uint64_t[:] words, int k):
    """Each k-mer as the other strand reads it."""
    cdef uint64_t[::1] found = np.empty(words.shape[0], np.uint64)
    cdef Py_ssize_t i
    for i in range(words.shape[0]):
        found[i] = turned(words[i], k)
    return np.asarray(found)


def absorb(
    const uint64_t[::1] words, int64_t[::1] counts, uint64_t[::1] batch, const int64_t[:] weights
):
    """Add a sorted batch to the counts of sorted words, and return the counts of its new words.

    Those words are moved to the front of the batch.
    """
    cdef int64_t[::1] new = np.empty(batch.shape[0] + 1, np.int64)
    cdef Py_ssize_t i = 0, j, n = 0
    cdef int64_t total = 0
    cdef bint fresh, known, later
    with nogil:
        # None of these loops branches on the words, which no processor could predict.
        for j in range(batch.shape[0]):
            fresh = j > 0 and batch[j] != batch[n]
            n, total = n + fresh, total * (1 - fresh) + weights[j]
            batch[n], new[n] = batch[j], total
        total, j, n = n + (batch.shape[0] > 0), 0, 0
        while i < words.shape[0] and j < total:
            known, later = words[i] == batch[j], words[i] > batch[j]
            counts[i] += known * new[j]
            batch[n], new[n] = batch[j], new[j]
            i, j, n = i + 1 - later, j + known + later, n + later
        for i in range(j, total):
            batch[n], new[n], n = batch[i], new[i], n + 1
    return np.asarray(new[:n])


def insert(
    uint64_t[::1] words, int64_t[::1] counts, const uint64_t[::1] new, const int64_t[::1] new_counts
):
    """Merge new words into sorted ones, whose arrays end with room for them."""
    cdef Py_ssize_t j = new.shape[0] - 1, i = words.shape[0] - new.shape[0] - 1
    cdef int64_t old  # all ones if an old word is next; a branch on that could not be predicted
    with nogil:
        while i >= 0 and j >= 0:
            old = -<int64_t>(words[i] > new[j])
            words[i + j + 1] = max(words[i], new[j])
            counts[i + j + 1] = counts[i] & old | new_counts[j] & ~old
            i, j = i + old, j + ~old
    words[:j + 1], counts[:j + 1] = new[:j + 1], new_counts[:j + 1]


cdef inline Py_ssize_t read_count(
    const uint8_t[::1] text, Py_ssize_t at, int64_t *count
) noexcept:
    """The position after the count that begins at ``at``, or -1 if no count ends its line there."""
    cdef Py_ssize_t begin = at
    count[0] = 0
    while at - begin < MAX_DIGITS and c'0' <= text[at] <= c'9':
        count[0], at = 10 * count[0] + text[at] - c'0', at + 1
    return at if at > begin and text[at] == c'\n' else -1


def plain_rows(const uint8_t[::1] text, int k, bint counted):
    """The words and counts in whole lines just as counters write them; None if any line is not."""
    cdef Py_ssize_t size = text.shape[0], at = 0, n = 0, i
    cdef uint64_t[::1] words = np.empty(size // (k + 1) + 1, np.uint64)
    cdef int64_t[::1] counts = np.ones(words.shape[0], np.int64)
    cdef uint64_t word
    cdef uint8_t seen
    cdef bint fasta
    if not size or text[size - 1] != c'\n':
        return None
    while at < size:
        fasta = counted and text[at] == c'>'
        if fasta:
            at = read_count(text, at + 1, &counts[n]) + 1
        if (fasta and not at) or at + k >= size:
            return None
        word = seen = 0
        for i in range(at, at + k):
            word, seen = word << 2 | CODES[text[i]], seen | CODES[text[i]]
        at += k
        if counted and not fasta:
            at = read_count(text, at + 1, &counts[n]) if text[at] in b"\t ," else -1
        if seen > 3 or at < 0 or text[at] != c'\n':
            return None
        words[n], n, at = word, n + 1, at + 1
    return np.asarray(words[:n]), np.asarray(counts[:n])


def plain_reads(const uint8_t[::1] text):
    """The codes of the leading FASTQ records that are four plain lines, each read followed by an N.

    Returns them with the number of bytes that those records take.
    """
    cdef uint8_t[::1] codes = np.empty(text.shape[0] // 2 + 1, np.uint8)
    cdef Py_ssize_t done = 0, n = 0, i, length
    cdef Py_ssize_t starts[5]
    cdef const uint8_t *end
    cdef bint plain = True
    while plain:
        starts[0] = done
        for i in range(4):
            end = NULL
            if starts[i] < text.shape[0]:
                end = <const uint8_t *>memchr(&text[starts[i]], c'\n', text.shape[0] - starts[i])
            if end == NULL:
                return np.asarray(codes[:n]), done
            starts[i + 1] = end - &text[0] + 1
        length = starts[2] - starts[1] - 1
        plain = text[done] == c'@' and text[starts[2]] == c'+' and starts[4] - starts[3] > 1
        plain &= starts[4] - starts[3] - 1 == length
        plain &= text[starts[3]] > c' ' and text[starts[4] - 2] > c' '
        plain &= memchr(&text[done], c'\r', starts[4] - done) == NULL
        for i in range(length if plain else 0):
            codes[n + i] = CODES[text[starts[1] + i]]
            plain &= (codes[n + i] < 4) | (text[starts[1] + i] == c'N')
        if plain:
            codes[n + length], n, done = 4, n + length + 1, starts[4]
    return np.asarray(codes[:n]), done


def as_rows(const uint64_t[::1] words, const int64_t[::1] counts, int k, bint counted):
    """A line for each k-mer, with a tab and its count if it is counted."""
    cdef uint8_t[::1] text = np.empty(words.shape[0] * (k + 22), np.uint8)
    cdef const char *letters = b"ACGT"
    cdef Py_ssize_t row, i, at = 0
    cdef int64_t power
    for row in range(words.shape[0]):
        for i in range(k):
            text[at + i] = letters[words[row] >> 2 * (k - 1 - i) & 3]
        at += k
        if counted:
            text[at], at, power = c'\t', at + 1, 1
            while power <= counts[row] // 10:
                power *= 10
            while power:
                text[at], at, power = c'0' + counts[row] // power % 10, at + 1, power // 10
        text[at], at = c'\n', at + 1
    return np.asarray(text[:at]).tobytes().decode()
