"""The contigs of a fitted walk: its pieces, extended, linked and spelled out."""

from __future__ import annotations

import itertools
from collections.abc import Container
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import DNA, Codes
from ggs.bio.resequencing.fitting import Fit
from ggs.bio.resequencing.graph import Indices
from ggs.bio.resequencing.misreads import ENOUGH_READS, misread
from ggs.bio.resequencing.model import OPEN, READ
from ggs.bio.resequencing.search import BREAK, covered, runs

_DOMINANCE = 3  # how many times deeper than the other ways on an unaligned step must be
_LONGEST_NOVEL = 200_000  # letters followed with no reference: any prophage or island
_LONGEST_COPY = 10_000  # of a tandem duplication; a longer one is only marked at its joint
_DOUBLED = 1.3  # the least rise in depth that is taken for a second copy
_LONGEST_JOINT = 100  # the k - 1 k-mers across a duplication's joint, and some inserted letters
_LONGEST_OVERHANG = 1000  # a sample that goes on further is a genome of which a part was asked
_CLIPPED = 5  # letters that one substitution may leave unaligned at a loose end
_BORROWED = 2  # times k: more k-mers than two mutations toward another copy would make
_STRAY = 0.1  # of a piece's differing k-mers, those that sequencing errors may make its own

End = tuple[int, int]  # a piece, and 0 for its start or 1 for its end


class Contig(NamedTuple):
    """Letters and their confidence, and the stretch of the reference that they stand for."""

    letters: Codes
    confidence: NDArray[np.float32]
    begin: int
    end: int

    def flipped(self) -> Contig:
        return self._replace(
            letters=DNA.reverse_complement(self.letters), confidence=self.confidence[::-1]
        )

    def cut(self, front: int, back: int) -> Contig:
        kept = slice(front, len(self.letters) - back)
        return Contig(
            self.letters[kept], self.confidence[kept], self.begin + front, self.end - back
        )


class Layout:
    """The unbroken pieces of a walk, and which of their ends the graph joins."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.graph = fit, fit.graph
        self.uses = fit.coverage.uses
        walk = fit.walk
        pieces = [walk[:, a:b] for a, b in zip(*runs(walk[0] != BREAK), strict=True)]
        records = fit.record_of(np.array([piece[1, 0] for piece in pieces], np.int32))
        alone = np.bincount(records)[records] == 1
        differing = [np.count_nonzero(~fit.matching(piece)) for piece in pieces]
        kept = []
        # Of places that have the same k-mers, the one least like its reference gives way first.
        for index in sorted(range(len(pieces)), key=lambda i: -differing[i] / pieces[i].shape[1]):
            own = len(self._own(pieces[index]))
            copied = differing[index] > _BORROWED * fit.graph.k and own < _STRAY * differing[index]
            if (own or alone[index]) and (not copied or self._counted(pieces[index])):
                kept.append(index)
            else:
                fit.take(pieces[index], -1)
        self.pieces: list[Indices] = [pieces[index] for index in sorted(kept)]
        self.records: list[int] = records[sorted(kept)].tolist()
        self.links: dict[End, End] = {}
        self.dead: set[End] = set()  # the ends from which no k-mer leads on

    def _own(self, piece: Indices) -> NDArray[np.intp]:
        """The steps whose k-mers no other place accounts for."""
        return np.flatnonzero(self.uses[self.graph.kmer[piece[0]]] == 1)

    def _counted(self, piece: Indices) -> bool:
        """Whether the counts are numbers of copies, and allow every use of a piece's k-mers."""
        return self.fit.exact_counts and bool(
            (self.graph.counts(piece[0]) >= self.uses[self.graph.kmer[piece[0]]]).all()
        )

    def _borrowed(self, piece: Indices) -> NDArray[np.bool_]:
        """The letters of stretches that have no k-mer of their own, and many of another copy's.

        Either that copy has converted this one, or this one has no reads.
        """
        k, some = self.graph.k, self.graph.kmer[piece[0]]
        shared = self.uses[some] > 1
        begins, ends = runs(shared)
        others = np.flatnonzero(shared)
        others = others[~self.fit.matching(piece[:, others]) & ~self.fit.novel[some[others]]]
        first, last = others.searchsorted(begins), others.searchsorted(ends)
        many = (last - first > _BORROWED * k) & (not self._counted(piece))
        return covered(others[first[many]], others[last[many] - 1] + k, len(some) + k - 1)

    def _tip(self, end: End) -> Indices:
        """The last step at an end, facing outward."""
        piece = self.pieces[end[0]]
        return piece[:, -1:] if end[1] else self.fit.turned(piece[:, :1])

    def _grow(self, end: End, steps: Indices) -> None:
        piece = self.pieces[end[0]]
        if steps.size:
            steps = steps if end[1] else self.fit.turned(steps)
            self.fit.take(steps, 1)
            self.pieces[end[0]] = np.concatenate(
                [piece, steps] if end[1] else [steps, piece], axis=1
            )

    def _loose_ends(self) -> list[End]:
        ends = itertools.product(range(len(self.pieces)), (0, 1))
        return [end for end in ends if end not in self.links]

    def duplicate(self) -> None:
        """Repeat each stretch whose end is joined to its start by k-mers that are unused."""
        graph = self.graph
        for index, piece in enumerate(self.pieces):
            edges = piece[0]
            forks = np.flatnonzero(self.fit.forking[edges[1:]]) + 1
            forks = forks[self.uses[graph.kmer[edges[forks - 1]]] == 1]
            for step in forks[::-1].tolist():
                if (loop := self._loop(edges[max(step - _LONGEST_COPY, 0) : step + 1])) is not None:
                    steps = np.array([loop, np.full(len(loop), piece[1, step - 1])], np.int32)
                    self.fit.take(steps, 1)
                    self.pieces[index] = np.insert(self.pieces[index], [step], steps, axis=1)

    def _loop(self, edges: Indices) -> Indices | None:
        """A way from the last fork back into the edges and along them, if the counts agree."""
        graph, node = self.graph, self.graph.tails[edges[-1]]
        depth = float(graph.counts(edges[-1]))
        for edge in range(graph.first[node], graph.first[node + 1]):
            if self.uses[graph.kmer[edge]] or 2 * graph.counts(edge) < depth:
                continue
            joint = [edge, *self._follow(int(graph.heads[edge]), (), _LONGEST_JOINT)]
            again = np.flatnonzero(graph.tails[edges] == graph.heads[joint[-1]])
            if len(again) != 1 or self.uses[graph.kmer[edges[again[0]]]] != 1:
                continue
            body = edges[again[0] : -1]
            if not (len(body) and graph.spectrum.counted) or self._is_doubled(body, depth):
                return np.concatenate([joint, body], dtype=np.int32)
        return None

    def _is_doubled(self, edges: Indices, after: float) -> bool:
        """Whether a stretch is too deep throughout, and steps down to the count after it.

        A repeat at its end makes such a step too, but leaves the rest as deep as is typical.
        """
        depths = self.graph.counts(edges) / self.uses[self.graph.kmer[edges]]
        step = np.median(depths[-self.graph.k :]) / after
        return bool(min(step, np.median(depths) / max(after, self.fit.levels.depth)) >= _DOUBLED)

    def extend(self) -> None:
        """Carry each end along the reference, toward the next piece or the record's end."""
        fit, k = self.fit, self.graph.k
        for index, side in self._loose_ends():
            record, other = self.records[index], index + (1 if side else -1)
            if self._inner(index, side):
                limit = self.pieces[other][1, 0] - 1 if side else self.pieces[other][1, -1] - k + 1
            else:
                limit = fit.bounds[record + 1] - 1 if side else fit.bounds[record]
            limit = limit if side else len(fit.reference) - limit
            self._grow((index, side), fit.extension(self._tip((index, side)), int(limit)))

    def link(self, tentative: bool) -> None:
        """Follow unused k-mers from each end, and join the ends of one record that meet.

        That closes circles, and spans long insertions and the junctions of rearrangements.
        If ``tentative``, an end that meets none stays as it was, as do the record's own ends.
        """
        entrances: dict[int, dict[int, End]] = {record: {} for record in self.records}
        ends = [end for end in self._loose_ends() if self._inner(*end) or not tentative]
        for end in ends:
            entrances[self.records[end[0]]][self._entrance(end)] = end
        for end in ends:
            if end in self.links:
                continue
            goals = entrances[self.records[end[0]]]
            goals.pop(self._entrance(end), None)
            (edge,), (place,) = self._tip(end).tolist()
            edges = self._follow(int(self.graph.heads[edge]), goals, _LONGEST_NOVEL)
            node = int(self.graph.heads[edges[-1] if edges else edge])
            if node in goals or not tentative:
                self._grow(end, np.array([edges, [place] * len(edges)], np.int32))
            if other := goals.pop(node, None):
                self.links[end], self.links[other] = other, end
            else:
                goals[self._entrance(end)] = end
                if not tentative and self.graph.first[node] == self.graph.first[node + 1]:
                    self.dead.add(end)

    def _entrance(self, end: End) -> int:
        """The node at which a walk comes in by an end."""
        return int(self.graph.tails[self.graph.twins[self._tip(end)[0, 0]]])

    def _follow(self, node: int, goals: Container[int], most: int) -> list[int]:
        """The unused edges from a node, up to a goal or to where the way is not plain."""
        edges: list[int] = []
        while node not in goals and len(edges) < most and (edge := self._way_on(node)) != BREAK:
            self.uses[self.graph.kmer[edge]] += 1
            edges.append(edge)
            node = int(self.graph.heads[edge])
        self.uses[self.graph.kmer[edges]] -= 1
        return edges

    def _way_on(self, node: int) -> int:
        """The unused edge that is by far the deepest out of a node, or `BREAK`."""
        low, high = self.graph.first[node : node + 2].tolist()
        if high - low > 1:
            counts = self.graph.spectrum.counts[self.graph.kmer[low:high]]
            if _DOMINANCE * np.sort(counts)[-2] > counts.max():
                return BREAK
            low += int(counts.argmax())
        return low if low < high and not self.uses[self.graph.kmer[low]] else BREAK

    def _span(self, piece: Indices) -> tuple[int, int]:
        """Where a piece begins and ends on the reference, unaligned letters counted on."""
        before, after = _unaligned(piece)
        return int(piece[1, 0]) - self.graph.k - before, int(piece[1, -1]) + after

    def trim(self) -> None:
        """Take from each loose end the k-mers that may come from another copy of a repeat."""
        kept = []
        for index, piece in enumerate(self.pieces):
            (begin, end), own = self._span(piece), self._own(piece)
            low, high = self.fit.bounds[self.records[index] :][:2]
            first, last = (own[0], own[-1] + 1) if len(own) else (piece.shape[1], 0)
            # Within a read of the record's ends, it is those that stop the reads.
            first = 0 if (index, 0) in self.links or begin < low + READ else first
            last = None if (index, 1) in self.links or end > high - READ else last
            linked = (index, 0) in self.links or (index, 1) in self.links
            kept.append(piece[:, first:last] if len(own) or not linked else piece)
        self.pieces = kept

    def contigs(self) -> dict[int, Contig]:
        """Each piece that is left, spelled out."""
        k, gap = self.graph.k, np.full((2, 1), BREAK, np.int32)
        walk = np.concatenate(
            [gap, *(one for piece in self.pieces for one in (piece, gap))], axis=1
        )
        first, last = self.fit.doubts(walk)
        self.fit.spread(walk[0], last)
        contigs, at = {}, 1
        for index, piece in enumerate(self.pieces):
            steps, at = slice(at, at + piece.shape[1]), at + piece.shape[1] + 1
            if not piece.size:
                continue
            letters, (begin, end) = self.graph.spell(piece[0]), self._span(piece)
            confidence = 1 - self._misread(piece, letters)
            letters[confidence < OPEN] = 4
            confidence[k - 1 :] = np.minimum(confidence[k - 1 :], 1 - last[steps])
            confidence[: 1 - k] = np.minimum(confidence[: 1 - k], 1 - first[steps])
            np.minimum(confidence, OPEN, out=confidence, where=self._borrowed(piece))
            low, high = self.fit.bounds[self.records[index] :][:2].tolist()
            beyond = [max(low - begin, 0), max(end - high + 1, 0)]
            for side, unaligned in enumerate(_unaligned(piece)):
                if (index, side) not in self.links and unaligned - beyond[side] > _CLIPPED:
                    # It may be an adapter, or a chimera's other half.
                    tip = (confidence[::-1] if side else confidence)[: unaligned + k]
                    np.minimum(tip, OPEN, out=tip)
                short = (index, side) in self.dead and beyond[side] <= _LONGEST_OVERHANG
                beyond[side] *= not (
                    short or (index, side) in self.links or self._inner(index, side)
                )
            contigs[index] = Contig(letters, confidence, begin, end).cut(*beyond)
        return contigs

    def _inner(self, index: int, side: int) -> bool:
        """Whether another piece of the record lies beyond an end."""
        other = index + (1 if side else -1)
        return 0 <= other < len(self.pieces) and self.records[other] == self.records[index]

    def _misread(self, piece: Indices, letters: Codes) -> NDArray[np.float32]:
        """For each letter, the probability that all the reads that have it are wrong."""
        fit, k = self.fit, self.graph.k
        chance = np.zeros(len(letters), np.float32)
        if not fit.levels.error:
            return chance
        counts = self.graph.counts(piece[0])
        reads = np.zeros(len(letters), np.uint8)  # the greatest count of a k-mer that holds it
        for count in range(ENOUGH_READS):
            begins, ends = runs(counts > count)
            reads += covered(begins, ends + k - 1, len(letters))
        thin = np.flatnonzero(reads < ENOUGH_READS)
        # A letter is as the reference if it is so by the first or the last k-mer that holds it.
        steps = np.clip([thin - k + 1, thin], 0, piece.shape[1] - 1)
        before, after = _unaligned(piece)
        onward = steps - np.clip(steps, before, piece.shape[1] - 1 - after)
        facing = np.take(fit.reference, piece[1, steps] + onward - k + thin - steps, mode="clip")
        same = (facing == letters[thin]).any(axis=0)
        chance[thin] = misread(fit, reads[thin], same)
        return chance


def _unaligned(piece: Indices) -> tuple[int, int]:
    """The letters at the start and at the end of a piece that face no reference."""
    places = piece[1]
    before = int(places.searchsorted(places[0], "right")) - 1
    return before, len(places) - 1 - int(places.searchsorted(places[-1]))
