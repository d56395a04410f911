"""The spaces on which the core's rejection loop, algorithm 2.2, runs."""
cimport cython
from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t

from ggs._core cimport (Neighborhoods, Target, below, bitgen_of, bitgen_t, neighborhood_step,
                        uniform)
from ggs.generalized._states cimport StateDensity, bounded, copy_of, key_of, number_from

import numpy as np

from ggs.errors import SamplerError, show

cdef enum:
    # Halving uses up a float's 53 bits before 64 rejections; 100 equal draws are then no chance.
    EXHAUSTED = 64, REPEATS = 100


cdef class Space(Neighborhoods):
    """One chain's place in a space, for one chunk."""
    cdef readonly double log_density
    cdef double new_log_density
    cdef int moves  # from x to Y, and from Y to each candidate
    cdef bint compiled

    cdef int record(self, Py_ssize_t row) except -1 nogil:
        return 0

    cdef int loop(
        self, double[::1] out, int64_t thin, bint reduce, int64_t patience, bitgen_t *rng
    ) except -1 nogil:
        cdef Py_ssize_t row
        for row in range(out.shape[0]):
            for _ in range(thin):
                neighborhood_step(self, reduce, patience, rng)
            out[row] = self.log_density
            self.record(row)
        return 0

    def run(self, generator, Py_ssize_t draws, int64_t thin, bint reduce, int64_t patience):
        """Fill the space's `points`, and return their log densities."""
        cdef bitgen_t *rng = bitgen_of(generator)
        values = np.empty(draws)
        cdef double[::1] out = values
        if self.compiled:
            with nogil:
                self.loop(out, thin, reduce, patience, rng)
        else:
            self.loop(out, thin, reduce, patience, rng)
        return values


@cython.final
cdef class Cube(Space):
    """Hypercubes. They are never clipped, so all have one measure.

    H is kept as a range of quantiles of the offset from Y along each axis. That offset is uniform
    after one move and triangular after two, and shrinking serves both.
    """
    cdef Target target
    cdef const double[::1] side, lower, upper
    cdef double[::1] x, y, z, low, high, quantile
    cdef double[:, ::1] points

    def __init__(self, Target target, side, lower, upper, int moves, x, double log_density, points):
        self.target, self.compiled, self.moves = target, target.compiled, moves
        self.side, self.lower, self.upper = side, lower, upper
        self.x, self.log_density, self.points = x, log_density, points
        self.y, self.z, self.low, self.high, self.quantile = np.empty((5, len(x)))

    cdef inline double offset(self, Py_ssize_t i, double quantile) noexcept nogil:
        if self.moves == 1:
            return self.side[i] * (quantile - 0.5)
        if quantile < 0.5:
            return self.side[i] * (sqrt(2 * quantile) - 1)
        return self.side[i] * (1 - sqrt(2 - 2 * quantile))

    cdef int open(self, bitgen_t *rng, double *log_weight) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.x.shape[0]):
            self.y[i] = self.x[i] + self.offset(i, uniform(rng))
            self.low[i], self.high[i] = 0, 1
        log_weight[0] = self.log_density
        return 0

    cdef int attempt(self, bitgen_t *rng, double level) except -1 nogil:
        cdef Py_ssize_t i
        cdef bint inside = True
        for i in range(self.x.shape[0]):
            self.quantile[i] = self.low[i] + uniform(rng) * (self.high[i] - self.low[i])
            self.z[i] = self.y[i] + self.offset(i, self.quantile[i])
            inside &= self.lower[i] <= self.z[i] <= self.upper[i]
        if not inside:
            return 0
        self.target.evaluate(&self.z[0], self.z.shape[0], &self.new_log_density)
        return self.new_log_density >= level

    cdef int reduce(self) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.x.shape[0]):
            if self.z[i] < self.x[i]:
                self.low[i] = self.quantile[i]
            else:
                self.high[i] = self.quantile[i]
        return 0

    cdef int accept(self) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.x.shape[0]):
            self.x[i] = self.z[i]
        self.log_density = self.new_log_density
        return 0

    cdef int record(self, Py_ssize_t row) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.x.shape[0]):
            self.points[row, i] = self.x[i]
        return 0


@cython.final
cdef class Urn:
    """Draws from 0, ..., n - 1 and takes draws out, each in O(1), refilling included.

    It is a Fisher-Yates shuffle that notes only the slots that it has changed since the refill.
    """
    cdef int64_t[:, ::1] slots  # the refill in which each last changed, and what it holds
    cdef int64_t refills, size, drawn

    def __init__(self, Py_ssize_t capacity):
        self.slots = np.zeros((capacity, 2), np.int64)

    cdef inline void refill(self, int64_t size) noexcept nogil:
        self.refills += 1
        self.size = size

    cdef inline int64_t held(self, int64_t slot) noexcept nogil:
        return self.slots[slot, 1] if self.slots[slot, 0] == self.refills else slot

    cdef inline int64_t draw(self, bitgen_t *rng) noexcept nogil:
        self.drawn = below(rng, self.size)
        return self.held(self.drawn)

    cdef inline void exclude(self) noexcept nogil:
        self.size -= 1
        self.slots[self.drawn, 1] = self.held(self.size)
        self.slots[self.drawn, 0] = self.refills


# All that a step needs to know of a node is in one place, so that a visit misses the cache once.
cdef packed struct Node:
    int64_t start  # of its neighborhood in `members`
    int64_t size
    double log_size
    double log_weight  # NaN if it comes from a function

NODE = np.dtype([("start", "i8"), ("size", "i8"), ("log_size", "f8"), ("log_weight", "f8")])


@cython.final
cdef class Nodes(Space):
    """The nodes of a stored graph, in which every node is among its own members."""
    cdef const Node[::1] nodes
    cdef const int32_t[::1] members
    cdef StateDensity density
    cdef object labels
    cdef Urn urn
    cdef readonly int64_t x, evaluations
    cdef int64_t y, z
    cdef int64_t[::1] points

    def __init__(
        self, nodes, members, Py_ssize_t widest, StateDensity density, labels, int moves,
        int64_t x, double log_density, points
    ):
        if not 0 <= x < len(nodes):
            raise ValueError(f"the graph has no node {x}")
        self.nodes, self.members, self.urn, self.moves = nodes, members, Urn(widest), moves
        self.density, self.labels, self.compiled = density, labels, density is None
        self.x, self.log_density, self.points = x, log_density, points

    cdef inline int64_t move(self, int64_t node, bitgen_t *rng) noexcept nogil:
        return self.members[self.nodes[node].start + below(rng, self.nodes[node].size)]

    cdef int open(self, bitgen_t *rng, double *log_weight) except -1 nogil:
        self.y = self.x
        for _ in range(self.moves):
            self.y = self.move(self.y, rng)
        self.urn.refill(self.nodes[self.y].size)
        log_weight[0] = self.log_density - self.nodes[self.x].log_size
        return 0

    cdef int attempt(self, bitgen_t *rng, double level) except -1 nogil:
        self.z = self.members[self.nodes[self.y].start + self.urn.draw(rng)]
        if self.moves == 2:
            self.z = self.move(self.z, rng)
        if self.z == self.x:
            self.new_log_density = self.log_density
            return 1
        self.evaluations += 1
        if self.compiled:
            self.new_log_density = self.nodes[self.z].log_weight
        else:
            with gil:
                self.new_log_density = self.density.at(self.labels[self.z])
        return self.new_log_density - self.nodes[self.z].log_size >= level

    cdef int reduce(self) except -1 nogil:
        if self.moves == 1:
            self.urn.exclude()
        return 0

    cdef int accept(self) except -1 nogil:
        self.x, self.log_density = self.z, self.new_log_density
        return 0

    cdef int record(self, Py_ssize_t row) except -1 nogil:
        self.points[row] = self.x
        return 0


cdef class Objects(Space):
    """A space of Python states, whose subclasses hold the GIL."""
    cdef StateDensity density
    cdef readonly object x
    cdef readonly list points
    cdef object z, around_x, around_z  # around a state is what stands for its neighborhood

    def __init__(self, StateDensity density, int moves, x, double log_density):
        self.density, self.moves, self.points = density, moves, []
        self.x, self.log_density = x, log_density
        self.around_x = self.around(x)

    cdef object around(self, x):
        raise NotImplementedError

    cdef double log_measure(self, region) except? -1:
        raise NotImplementedError

    cdef object move(self, x, region, bitgen_t *rng):
        """From x, whose neighborhood is the region: a uniform member, and that one's region."""
        raise NotImplementedError

    cdef int begin(self, y, region) except -1:
        raise NotImplementedError

    cdef int open(self, bitgen_t *rng, double *log_weight) except -1 nogil:
        with gil:
            y, region = self.x, self.around_x
            self.density.origin = y
            for _ in range(self.moves):
                y, region = self.move(y, region, rng)
            self.begin(y, region)
            log_weight[0] = self.log_density - self.log_measure(self.around_x)
        return 0

    cdef int accept(self) except -1 nogil:
        with gil:
            self.x, self.around_x, self.log_density = self.z, self.around_z, self.new_log_density
        return 0

    cdef int record(self, Py_ssize_t row) except -1 nogil:
        with gil:
            self.points.append(self.x)
        return 0


def asymmetry(a, b):
    """The error for a state b that is in the neighborhood of a, but not the other way round."""
    return SamplerError(
        f"neighborhoods must be symmetric, but {show(b)} is in that of {show(a)} and not "
        "the other way round"
    )


cdef object lasting_order(x):
    """Sorts states alike in every process, which the order of a set of strings is not."""
    if isinstance(x, frozenset):
        return repr(sorted([lasting_order(item) for item in x]))
    return repr([lasting_order(item) for item in x] if isinstance(x, tuple) else x)


cpdef dict neighborhood_of(neighbors, x):
    """x and its distinct neighbours, by key."""
    cdef dict found = {key_of(x): x}
    listed = neighbors(copy_of(x))
    if not hasattr(listed, "__iter__"):
        raise TypeError(f"the neighbours of {show(x)} must be a list, not {show(listed)}")
    if isinstance(listed, (set, frozenset)):
        listed = sorted(listed, key=lasting_order)
    for one in bounded(listed, "neighbours", x):
        found.setdefault(key_of(one), copy_of(one))
    return found


@cython.final
cdef class Listed(Objects):
    """A space in which a function lists the neighbours of a state."""
    cdef object neighbors, y, key
    cdef dict around_y
    cdef list keys
    cdef set excluded
    cdef Urn urn

    def __init__(self, neighbors, *arguments):
        self.neighbors, self.urn = neighbors, Urn(0)
        super().__init__(*arguments)

    cdef object around(self, x):
        return neighborhood_of(self.neighbors, x)

    cdef double log_measure(self, region) except? -1:
        return log(len(region))

    cdef object around_member(self, x, member):
        """The neighborhood of a neighbour of x."""
        if member is x and x is self.x:
            return self.around_x
        region = self.around(member)
        if key_of(x) not in region:
            raise asymmetry(x, member)
        return region

    cdef object move(self, x, region, bitgen_t *rng):
        member = list(region.values())[below(rng, len(region))]
        return member, self.around_member(x, member)

    cdef int begin(self, y, region) except -1:
        self.y, self.around_y, self.keys, self.excluded = y, region, list(region), set()
        if len(region) > self.urn.slots.shape[0]:
            self.urn = Urn(2 * len(region))
        self.urn.refill(len(region))
        return 0

    cdef int attempt(self, bitgen_t *rng, double level) except -1 nogil:
        with gil:
            if not self.urn.size:  # x was in it, by an equality that cannot be relied on
                raise asymmetry(self.x, self.y)
            before, self.key = self.y, self.keys[self.urn.draw(rng)]
            self.z = self.around_y[self.key]
            if self.moves == 2:
                before, region = self.z, self.around_member(self.y, self.z)
                self.key = list(region)[below(rng, len(region))]
                self.z = region[self.key]
            if self.key == next(iter(self.around_x)):
                self.z, self.around_z = self.x, self.around_x
                self.new_log_density = self.log_density
                return 1
            if self.key in self.excluded:
                return 0
            self.new_log_density = self.density.at(self.z)
            if self.new_log_density < level:  # whatever its neighbours, which are at least itself
                return 0
            self.around_z = self.around_member(before, self.z)
            return self.new_log_density - self.log_measure(self.around_z) >= level

    cdef int reduce(self) except -1 nogil:
        if self.moves == 1:
            self.urn.exclude()
        else:
            with gil:
                self.excluded.add(self.key)
        return 0


@cython.final
cdef class Regions(Objects):
    """The user's own neighborhoods: see `Neighborhood`."""
    cdef object parts, generator, y, region, last
    cdef int rejections, repeats

    def __init__(self, parts, generator, *arguments):
        self.parts, self.generator = parts, generator
        super().__init__(*arguments)

    cdef object around(self, x):
        region = copy_of(self.parts.around(copy_of(x)))
        if not self.holds(region, x):
            raise SamplerError(f"the neighborhood of {show(x)} must contain that state itself")
        return region

    cdef bint holds(self, region, x) except -1:
        return self.parts.contains is None or self.parts.contains(copy_of(region), copy_of(x))

    cdef double log_measure(self, region) except? -1:
        cdef double value = number_from(self.parts.log_measure(copy_of(region)), "log_measure")
        if not fabs(value) < INFINITY:
            raise SamplerError(f"log_measure must be finite, but is {value} for {show(region)}")
        return value

    cdef object draw(self, region):
        return copy_of(self.parts.draw(copy_of(region), self.generator))

    cdef object move(self, x, region, bitgen_t *rng):
        member = self.draw(region)
        region = self.around(member)
        if not self.holds(region, x):
            raise asymmetry(x, member)
        return member, region

    cdef int begin(self, y, region) except -1:
        self.y, self.region, self.rejections, self.repeats = y, region, 0, 0
        return 0

    cdef int attempt(self, bitgen_t *rng, double level) except -1 nogil:
        with gil:
            region = self.region if self.moves == 1 else self.move(self.y, self.region, rng)[1]
            self.z = self.draw(region)
            self.new_log_density = self.density.at(self.z)
            if self.new_log_density == -INFINITY:
                return 0
            self.around_z = self.around(self.z)
            return self.new_log_density - self.log_measure(self.around_z) >= level

    cdef int reduce(self) except -1 nogil:
        with gil:
            if self.moves == 1 and self.parts.shrink is not None:
                self.region = copy_of(self.parts.shrink(*copy_of((self.region, self.z, self.x))))
                if not self.holds(self.region, self.x):
                    raise SamplerError(f"shrink must keep the current state {show(self.x)}")
                self.rejections += 1
                if self.rejections > EXHAUSTED:
                    self.check_open()
        return 0

    cdef int check_open(self) except -1:
        """A region that holds x cannot give one other state time after time."""
        try:
            key = key_of(self.z)
        except TypeError:
            return 0
        self.repeats = self.repeats + 1 if key == self.last else 0
        self.last = key
        if self.repeats == REPEATS:
            raise SamplerError(
                f"neighborhoods must be symmetric and shrink must keep the current state, but from "
                f"{show(self.x)} the neighborhood of {show(self.y)} shrank to {show(self.z)} alone"
            )
        return 0
