"""Uncertainty in where short gaps lie.

The chains score sequences against one alignment, so they never move letters from one repeat to
another, such as three T from one long run to the next. Here each such exchange beside a gap is
weighed by realigning both of its places.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import DNA
from ggs.bio.resequencing import align
from ggs.bio.resequencing.model import OPEN, Draft
from ggs.bio.resequencing.search import BREAK, covered

_REACH = 200  # the longest stretch exchanged
_LONGEST_REALIGNED = 2000
_FLANK = 40
_PARTNERS = 24  # of each place
_WEIGHED, _LETTERS_PER_WEIGHED = 500, 20  # the most alternatives; human DNA needs a tenth of that
_DECISIVE = 20  # log odds beyond which more would only overflow
_SLIPPAGE = 200  # how much more often a long tandem repeat has a gap than one other letter does


Change = tuple[int, int, str]  # a stretch of the text, and what takes its place


def survival(draft: Draft) -> NDArray[np.float64]:
    """For each letter, the probability that no exchange changes it."""
    kept, size = np.ones(len(draft.letters)), len(draft.reference)
    if len(kept) == size and np.array_equal(draft.blocks, [[0, 0, size]]):
        return kept
    sites = _Sites(draft)
    for rivals in sites.alternatives():
        total = 1 + sum(odds for _, odds in rivals)
        changing: dict[int, float] = defaultdict(float)
        for stretches, odds in rivals:
            for at in {at for begin, end in stretches for at in range(begin, end)}:
                changing[at] += odds
        kept[list(changing)] *= 1 - np.array(list(changing.values())) / total
    kept[sites.unweighed] = np.minimum(kept[sites.unweighed], OPEN)
    return kept


class _Sites:
    """The sequence, followed by its reverse complement if strands are unknown, and its repeats."""

    def __init__(self, draft: Draft) -> None:
        graph, letters, edges, blocks = draft.graph, draft.letters, draft.edges, draft.blocks
        self.k, self.length = graph.k, len(letters)
        self.reference, self.blocks = DNA.decode(draft.reference), blocks
        self.places = np.maximum.accumulate(draft.places)
        forks = np.diff(graph.first) > 1
        forks[graph.heads[edges[-1]]] |= edges[-1] != BREAK  # where ending is one more way
        leaving = np.append(forks[graph.tails], False)
        #: The positions whose (k - 1)-mer has more than one way on, and each one's copies.
        self.marks = np.flatnonzero(np.append(leaving[edges], edges[-1] != BREAK))
        if graph.canonical:
            letters = np.r_[letters, np.uint8(4), DNA.reverse_complement(letters)]
            entering = np.flatnonzero(np.append(leaving[graph.twins], False)[edges])
            self.marks = np.r_[self.marks, len(letters) - self.k - entering[::-1]]
        self.text = DNA.decode(letters)
        self.copies: dict[str, list[int]] = {}
        for at in self.marks.tolist():
            self.copies.setdefault(self._word(at), []).append(at)
        slip = np.clip(_SLIPPAGE * (len(blocks) - 1) / self.length, 0.1, 0.5)
        # Letters that a repeat gains are copies, so unlike other insertions they cost little.
        self.aligners = [align.pairwise(), align.pairwise(0, -4.3, math.log(slip / 2), -0.3)]
        #: The letters after the forks that the search had no time for.
        self.unweighed = np.zeros(self.length, bool)
        self.gains: dict[Change, tuple[tuple[int, int], float]] = {}

    def _word(self, at: int) -> str:
        return self.text[at : at + self.k - 1]

    def _loop(self, at: int) -> str:
        """The letters from a position to the next copy of its (k - 1)-mer, if that is near."""
        return self.text[at : max(self.text.find(self._word(at), at + 1, at + _REACH), at)]

    def _last(self, at: int) -> int:
        """The last copy of a position's (k - 1)-mer in its tandem repeat."""
        return self.text.rfind(self._word(at), at, at + _REACH + self.k)

    def alternatives(self) -> list[list[tuple[list[tuple[int, int]], float]]]:
        """For each place, its alternatives: the stretches that each changes, and its odds."""
        marks = self.marks[self.marks < self.length]
        marks = marks[self._near_gaps()[marks]]
        seen: set[frozenset[tuple[int, str, str]]] = set()
        rivals: list[list[tuple[list[tuple[int, int]], float]]] = []
        last, budget = -_REACH, _WEIGHED + self.length // _LETTERS_PER_WEIGHED
        for count, changes in enumerate(self._exchanges(marks)):
            place = changes[0][0]
            if count == budget:
                rest = marks[marks >= place] + self.k - 1
                self.unweighed[rest[rest < self.length]] = True
                break
            name = frozenset((self._last(a), self.text[a:b], new) for a, b, new in changes)
            if name not in seen:
                seen.add(name)
                if place > last + _FLANK:
                    rivals.append([])
                last = place
                stretches, gains = zip(*(self._gain(*one) for one in changes), strict=True)
                rivals[-1].append((list(stretches), math.exp(min(sum(gains), _DECISIVE))))
        return rivals

    def _near_gaps(self) -> NDArray[np.bool_]:
        begins = np.r_[self.blocks[:, :2], [[self.length, len(self.reference)]]]
        ends = np.r_[[[0, 0]], self.blocks[:, :2] + self.blocks[:, 2:]]
        gaps = (begins != ends).any(axis=1)
        edges = np.r_[begins[gaps, 0], ends[gaps, 0]]
        return covered(edges - self.k - _FLANK, edges + _FLANK, self.length)

    def _exchanges(self, marks: NDArray[np.intp]) -> Iterator[list[Change]]:
        """Transpositions of two short stretches of unequal length, one of them at a mark."""
        text, k = self.text, self.k
        for a in marks.tolist():
            onward = text[a + k - 1 : a + k]
            copies = self.copies[self._word(a)]
            others = [
                c
                for c in copies[:: 1 + len(copies) // 1000]
                if abs(c - a) > _FLANK + k and text[c + k - 1 : c + k] != onward
            ]
            # A stretch may hold a whole insertion, which counts for nothing against its reach.
            far = min(int(self.places.searchsorted(self.places[a] + _REACH)), self.length)
            stops = [*range(far, max(far - _REACH, a + _REACH), -1), *range(a + _REACH, a, -1)]
            ahead = {self._word(b): b for b in stops} if others else {}
            for c in others[:: 1 + len(others) // _PARTNERS]:
                ends = [(a + len(self._loop(a)), c), (a, c + len(self._loop(c)))]
                if ends[0] == ends[1]:
                    meetings = (d for d in range(c + 1, c + _REACH) if self._word(d) in ahead)
                    ends = [(ahead[self._word(d)], d) for d in itertools.islice(meetings, 1)]
                for b, d in ends:
                    whole = max(b, d) + k - 1 <= len(text) and "N" not in text[a:b] + text[c:d]
                    if b - a != d - c and (b <= c or d <= a) and whole:
                        yield [(a, b, text[c:d]), (c, d, text[a:b])]

    def _gain(self, a: int, b: int, new: str) -> tuple[tuple[int, int], float]:
        """Where ``new`` in place of ``text[a:b]`` shows, and what it adds to the score there."""
        if (a, b, new) not in self.gains:
            word, slipping = self._word(a), not (new and b > a)
            begin, end = a, b + self.k - 1
            if slipping:
                begin = self.text.find(word, max(a - _REACH, 0))
                end = max(self._last(a), b) + self.k - 1
            stretch = self.text[begin:a] + new + self.text[b:end]
            if begin > self.length:
                begin, end = len(self.text) - end, len(self.text) - begin
                stretch = DNA.decode(DNA.reverse_complement(DNA.encode(stretch)))
            low, high = max(begin - _FLANK, 0), min(end + _FLANK, self.length)
            facing = self.reference[max(self.places[low], 0) : self.places[high - 1] + 1]
            changed = self.text[low:begin] + stretch + self.text[end:high]
            score = self.aligners[slipping].score
            gain = 0.0  # where the reference has nothing to say, or it would take too long
            if facing and max(len(facing), len(changed), high - low) < _LONGEST_REALIGNED:
                gain = score(changed, facing) - score(self.text[low:high], facing)
            # The ends of a stretch are the same either way, unless they are a repeat's.
            margin = -1 if slipping else self.k - 2
            shown = sorted([begin + margin, end - margin])
            self.gains[a, b, new] = (max(shown[0], 0), min(shown[1] + 1, self.length)), gain
        return self.gains[a, b, new]
