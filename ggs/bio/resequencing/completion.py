"""Turning a nearly right walk into a path that has exactly the spectrum."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.resequencing.graph import DeBruijnGraph, Indices, NoSingleSequenceError
from ggs.bio.resequencing.search import BREAK, runs

_NO_PATH = "no path through all of them was found"


def complete(
    graph: DeBruijnGraph, walk: Indices, reference: Codes, rng: np.random.Generator
) -> Indices:
    """A path through every k-mer that keeps the pieces of a walk, in their order if it can.

    This is Hierholzer's algorithm, with each piece as one long edge.
    """
    edges, places = walk
    sound = edges != BREAK
    counts = graph.spectrum.counts
    left = counts - np.bincount(graph.kmer[edges[sound]], minlength=len(counts))
    if graph.spectrum.counted:
        # An excess is cut from the later stretches, so that it breaks few of them.
        for step in np.flatnonzero(sound & (left[graph.kmer[edges]] < 0))[::-1].tolist():
            if left[kmer := graph.kmer[edges[step]]] < 0:
                left[kmer] += 1
                sound[step] = False
    if sound.all() and left.max() <= 0:
        return np.array(edges)
    # Cycles go in where the reference is silent: at N, at gaps, and where the pieces are joined.
    silent = (np.r_[reference, 0][places - 1] > 3) | (np.diff(places, prepend=-1) != 1)
    silent[:-1] |= ~sound[1:]
    steps = np.array([edges, silent], np.int32)
    trails = _Trails(graph, [steps[:, a:b] for a, b in zip(*runs(sound), strict=True)], left, rng)
    path = _splice(graph, trails.main(), trails.cycles(), rng)
    if graph.canonical:
        forward = np.bincount(edges[sound], minlength=len(graph.words)) > 0
        if forward[path].sum() < forward[graph.twins[path]].sum():
            return graph.flip(path)
    return path


class _Trails:
    """Hands out the pieces and the spare k-mers, joined into trails.

    Each is two rows: its edges, and whether the reference is silent after each.
    """

    def __init__(
        self,
        graph: DeBruijnGraph,
        pieces: list[Indices],
        left: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.left, self.rng = graph, left, rng
        self.first, self.heads, self.kmer = graph.first.data, graph.heads.data, graph.kmer.data
        self.counted = graph.spectrum.counted
        self.pieces = dict(enumerate(pieces))
        self.entrances: dict[int, list[tuple[int, Indices]]] = defaultdict(list)
        for index, piece in self.pieces.items():
            for way in _ways(graph, piece):
                self.entrances[int(graph.tails[way[0, 0]])].append((index, way))
        self.wanted = 0  # the piece that should come next

    def main(self) -> Indices:
        graph = self.graph
        starts = graph.starts.tolist() or [graph.tails[self.pieces[0][0, 0] if self.pieces else 0]]
        return self._trail(int(min(starts, key=lambda node: not self._entrance(node, 0))), False)

    def cycles(self) -> list[Indices]:
        found = []
        while self.pieces:
            self.wanted = next(iter(self.pieces))
            found.append(self._trail(int(self.graph.tails[self.pieces[self.wanted][0, 0]]), True))
        for edge in np.flatnonzero(self.left[self.graph.kmer] > 0).tolist():
            while self.left[self.kmer[edge]] > 0:
                found.append(self._trail(int(self.graph.tails[edge]), True))
        return found

    def _entrance(self, node: int, only: int | None = None) -> tuple[int, Indices] | None:
        for index, way in self.entrances.get(node, ()):
            if index in self.pieces and only in (None, index):
                return index, way
        return None

    def _spare(self, node: int) -> list[int]:
        exits = range(self.first[node], self.first[node + 1])
        return [edge for edge in exits if self.left[self.kmer[edge]] > 0]

    def _way(self, origin: int, is_goal: Callable[[int], object], spare: bool) -> list[int] | None:
        """The fewest edges, spare ones or any, that lead to a goal."""
        arrivals, queue = {origin: BREAK}, deque([origin])
        while queue:
            if is_goal(node := queue.popleft()):
                way = []
                while node != origin:
                    way.append(arrivals[node])
                    node = int(self.graph.tails[way[-1]])
                return way[::-1]
            for edge in self._spare(node) if spare else range(*self.first[node : node + 2]):
                if self.heads[edge] not in arrivals:
                    arrivals[self.heads[edge]] = edge
                    queue.append(self.heads[edge])
        return None

    def _trail(self, origin: int, closed: bool) -> Indices:
        """Go on from a node until stuck, which by the counts' balance is where it must end."""
        parts: list[Indices] = []
        node, seeking = origin, True
        while True:
            way = None
            if self.pieces and seeking:
                way = self._way(node, lambda at: self._entrance(at, self.wanted), True)
                way = self._way(node, self._entrance, True) if way is None else way
                seeking = way is not None
            if way is None and not self._spare(node) and not self.counted:
                way = self._detour(node, origin if closed else None)
            taken = []
            for edge in way or ():
                if self.counted and self.left[self.kmer[edge]] <= 0:
                    break  # the way crossed one canonical k-mer on both strands
                self.left[self.kmer[edge]] -= 1
                taken.append(edge)
                node = self.heads[edge]
            entrance = self._entrance(node, self.wanted) or self._entrance(node)
            while not entrance and (spare := self._spare(node)):
                taken.append(spare[self.rng.integers(len(spare))] if spare[1:] else spare[0])
                self.left[self.kmer[taken[-1]]] -= 1
                node = self.heads[taken[-1]]
                entrance = self._entrance(node)
            parts.append(np.array([taken, [True] * len(taken)], np.int32))
            if entrance:
                index, piece = entrance
                del self.pieces[index]
                parts.append(piece)
                node, self.wanted, seeking = self.heads[piece[0, -1]], index + 1, True
            elif not taken:
                return np.concatenate(parts, axis=1)

    def _detour(self, node: int, home: int | None) -> list[int] | None:
        """Without counts, k-mers may be used again to get on from a dead end."""
        if home is not None:
            way = self._way(node, home.__eq__, False)
            if way is None:
                raise NoSingleSequenceError(_NO_PATH)
            return way
        if not self.pieces and (not len(self.graph.ends) or node in self.graph.ends):
            return None
        return self._way(node, lambda at: self._entrance(at) or self._spare(at), False)


def _ways(graph: DeBruijnGraph, trail: Indices) -> list[Indices]:
    """A trail on each strand that it could lie on."""
    if not graph.canonical:
        return [trail]
    return [trail, np.array([graph.flip(trail[0]), np.r_[trail[1, :-1][::-1], 1]], np.int32)]


def _splice(
    graph: DeBruijnGraph, path: Indices, cycles: list[Indices], rng: np.random.Generator
) -> Indices:
    """Open each cycle at a node that the path visits, and put it in there.

    Only when no cycle fits where the reference is silent does any go elsewhere.
    """
    choosy = True
    while cycles:
        visits = np.r_[graph.tails[path[0, :1]], graph.heads[path[0]]]
        order = rng.permutation(np.flatnonzero(np.r_[0, path[1]] | (not choosy)))
        place = np.full(graph.nodes, -1, np.int32)
        place[visits[order]] = order  # one visit of each node, at random
        places, insertions, waiting = [], [], []
        for cycle in cycles:
            ways = np.array(_ways(graph, cycle))
            nodes = graph.tails[ways[:, 0]]
            # A cycle that holds pieces is best opened between them.
            merit = (place[nodes] >= 0) * (1 + np.roll(ways[:, 1], 1, 1) + rng.random(nodes.shape))
            if not merit.any():
                waiting.append(cycle)
                continue
            way, at = divmod(int(merit.argmax()), cycle.shape[1])
            places.append(np.full(cycle.shape[1], place[nodes[way, at]]))
            insertions.append(np.roll(ways[way], -at, axis=1))
        if places:
            path = np.insert(path, np.concatenate(places), np.hstack(insertions), axis=1)
        elif not choosy:
            raise NoSingleSequenceError(_NO_PATH)
        cycles, choosy = waiting, bool(places)
    return np.asarray(path[0])
