from libc.stdint cimport int32_t, int64_t, uint8_t

from ggs._core cimport below, bitgen_of, bitgen_t

import numpy as np


cdef struct Walker:
    # Work space: `first` has room for each node and one more, `exits` for each edge.
    int32_t *first
    int32_t *exits
    int32_t *cursor
    uint8_t *rooted


cdef void draw_path(
    Walker *w, const int32_t *tails, const int32_t *heads, int32_t edges, int32_t nodes,
    int32_t start, int32_t end, int32_t *path, bitgen_t *rng
) noexcept nogil:
    """Write the edges of a uniform Eulerian path from start to end, which must exist.

    By the BEST theorem a path is a tree of last exits that leads to the end, here drawn by
    Wilson's algorithm, with any order of each node's other exits.
    """
    cdef int32_t *first = w.first
    cdef int32_t *exits = w.exits
    cdef int32_t *cursor = w.cursor
    cdef int32_t node, edge, at, free, i, j
    for node in range(nodes + 1):
        first[node] = 0
    for edge in range(edges):
        first[tails[edge] + 1] += 1
    for node in range(nodes):
        cursor[node] = first[node]
        w.rooted[node] = node == end or first[node + 1] == 0
        first[node + 1] += first[node]
    for edge in range(edges):
        exits[cursor[tails[edge]]] = edge
        cursor[tails[edge]] += 1

    for node in range(nodes):
        at = node
        while not w.rooted[at]:
            cursor[at] = first[at] + below(rng, first[at + 1] - first[at])
            at = heads[exits[cursor[at]]]
        at = node
        while not w.rooted[at]:
            w.rooted[at] = True
            at = heads[exits[cursor[at]]]

    for node in range(nodes):
        free = first[node + 1]
        if node != end and free > first[node]:
            free -= 1
            exits[cursor[node]], exits[free] = exits[free], exits[cursor[node]]
        for i in range(free - 1, first[node], -1):
            j = first[node] + below(rng, i - first[node] + 1)
            exits[i], exits[j] = exits[j], exits[i]
        cursor[node] = first[node]

    at = start
    for i in range(edges):
        path[i] = exits[cursor[at]]
        cursor[at] += 1
        at = heads[path[i]]


cdef object make_walker(Walker *w, Py_ssize_t nodes, Py_ssize_t edges):
    """Allocate the work space, which lives as long as the object returned."""
    cdef int32_t[::1] words = np.empty(2 * nodes + edges + 2, np.int32)
    cdef uint8_t[::1] flags = np.empty(nodes + 1, np.uint8)
    w.first, w.cursor, w.exits = &words[0], &words[nodes + 1], &words[2 * nodes + 1]
    w.rooted = &flags[0]
    return words, flags


def random_path(
    const int32_t[::1] tails, const int32_t[::1] heads, int32_t nodes, int32_t start, int32_t end,
    generator
):
    """The edges of a uniform Eulerian path from start to end, which must exist."""
    cdef Walker w
    cdef bitgen_t *rng = bitgen_of(generator)
    cdef int32_t edges = tails.shape[0]
    cdef int32_t[::1] path = np.empty(edges, np.int32)
    _space = make_walker(&w, nodes, edges)
    if edges:
        with nogil:
            draw_path(&w, &tails[0], &heads[0], edges, nodes, start, end, &path[0], rng)
    return np.asarray(path)


def shuffle_runs(
    const uint8_t[::1] codes, const int64_t[::1] offsets, int size, int k, uint8_t[::1] out,
    generator
):
    """Shuffle each run of unambiguous letters into ``out``, which starts as a copy of codes."""
    cdef Walker w
    cdef bitgen_t *rng = bitgen_of(generator)
    cdef int64_t longest = np.diff(offsets).max(initial=0), words = int(size) ** int(k - 1)
    cdef int32_t[::1] node_of = np.full(words, -1, np.int32)
    cdef int32_t[::1] word_of = np.empty(min(words, longest + 1), np.int32)
    cdef int32_t[::1] visits = np.empty(longest + 2, np.int32)
    cdef int32_t[::1] path = np.empty(longest + 1, np.int32)
    cdef int64_t record, begin, end, i, word
    cdef int32_t nodes, edges
    _space = make_walker(&w, word_of.shape[0], longest)
    with nogil:
        for record in range(offsets.shape[0] - 1):
            end = offsets[record] - 1
            while end < offsets[record + 1]:
                begin = end = end + 1
                while end < offsets[record + 1] and codes[end] < size:
                    end += 1
                edges = end - begin - k + 1
                if edges < 2:
                    continue
                nodes = word = 0
                for i in range(begin, begin + k - 1):
                    word = word * size + codes[i]
                for i in range(edges + 1):
                    if node_of[word] < 0:
                        node_of[word], word_of[nodes] = nodes, word
                        nodes += 1
                    visits[i] = node_of[word]
                    if i < edges:
                        word = word * size + codes[begin + i + k - 1] - words * codes[begin + i]
                draw_path(
                    &w, &visits[0], &visits[1], edges, nodes, 0, visits[edges], &path[0], rng)
                for i in range(edges):
                    out[begin + k - 1 + i] = codes[begin + k - 1 + path[i]]
                for i in range(nodes):
                    node_of[word_of[i]] = -1
