"""The search for counts to which no birth or death leads, since every row must change.

A grid of equal bins is such a model, and so are a polynomial and an evenly spaced ring. Each count
that is tried gets a climb, whose cost grows with the count. Only those that may hold mass get
Laplace's approximation, whose cost grows with its square.
"""

from __future__ import annotations

import bisect
import math

import numpy as np

from ggs._arrays import Vector
from ggs.components import optimize
from ggs.components.model import ComponentModel
from ggs.components.optimize import Conditional, Normal, Summit
from ggs.components.state import ComponentState, Mode
from ggs.run.kernel import Calls

_FAR_TAIL = 30  # nats of the count's prior, beyond which a likelihood may not expect to be called
_OUTWEIGHED = 10  # nats: a share of 1/1,000, and 3 for the error of Laplace's approximation
_HEAVY = 5  # nats: a share that would change an answer
_PATIENCE = 3  # counts in a row that disappoint, after which no more are tried
_SHORT_WALK = 6  # counts each way, where births do the rest
_ALWAYS_DOUBLED = 256  # parameters, whose climb costs a few thousand calls
_SIGNAL = 0.75  # the gain in log likelihood for each added parameter; noise gives 0.5


class CountSearch:
    """One search, from the chains' states. ``ordered`` says that the order of the rows matters."""

    def __init__(
        self,
        model: ComponentModel,
        states: list[ComponentState],
        ordered: bool,
        calls: Calls,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.states, self.ordered = model, states, ordered
        self.calls, self.rng = calls, rng
        least = min(model.count_prior[state.count] for state in states) - _FAR_TAIL
        self.allowed: list[int] = (1 + np.flatnonzero(model.count_prior[1:-1] > least)).tolist()
        self.summits: dict[int, Summit] = {}
        self.normals: dict[int, Normal] = {}
        self.correlation = 0.0  # the most that it has added to a log mass, for each parameter

    def modes(self, births_work: bool) -> list[Mode]:
        """Search, and return a mode of each count that jumps should join, if there are several."""
        if len(self.allowed) < 2:
            return []
        own = sorted({state.count for state in self.states} & {*self.allowed})
        for count in own:
            self._climb(count, [state.z for state in self.states if state.count == count])
        if self.ordered:  # they may be a grid, whose best size is anywhere
            self._double()
            self._try_the_promising()
        if not self.summits:
            return []
        self._measure(best := self._best())
        at = self.allowed.index(best)
        for counts in self.allowed[:at][::-1], self.allowed[at + 1 :]:
            self._walk(best, counts[: _SHORT_WALK if births_work else None])
        rivals = [count for count in self.summits if self._shortfall(count) < _OUTWEIGHED]
        joined = sorted({*rivals, *(count for count in own if not self._is_lost(count))})
        for count in joined:
            self._measure(count)
        # The masses are too rough to rank the counts, so the jumps try each alike.
        normals = [self.normals[count] for count in joined if count in self.normals]
        return [Mode(one.mean, one.covariance, 1) for one in normals] if len(joined) > 1 else []

    def move_chains(self, visited: set[int]) -> None:
        """Put a chain at each heavy count that none has ``visited``, and none at a hopeless one.

        If no jump joins two such counts the chains then disagree, so none is lost unnoticed.
        """
        counts = sorted(self.summits, key=self._shortfall)
        missing = [k for k in counts if k not in visited and self._shortfall(k) < _HEAVY]
        for state in sorted(self.states, key=lambda one: one.log_density):
            spare = sum(other.count == state.count for other in self.states) > 1
            if self._is_lost(state.count) or (spare and missing):
                top = self.summits[missing.pop(0) if missing else counts[0]]
                optimize.move_to(top, state, self.model, self.calls)

    def _log_mass(self, count: int) -> float:
        if count in self.normals:
            mass = self.normals[count].log_mass
        else:
            mass = self.summits[count].log_mass + self.correlation * len(self.summits[count].z)
        copies = 0 if self.ordered else math.lgamma(count + 1)
        return mass + copies + float(self.model.count_prior[count])

    def _best(self) -> int:
        return max(self.summits, key=self._log_mass)

    def _shortfall(self, count: int) -> float:
        if count not in self.summits:
            return math.inf
        return self._log_mass(self._best()) - self._log_mass(count)

    def _is_lost(self, count: int) -> bool:
        """Whether a count is outweighed even if its mass is wrong by a nat for each parameter."""
        top = self.summits.get(count)
        return top is not None and self._shortfall(count) > _OUTWEIGHED + len(top.z)

    def _best_start(self, count: int, sources: list[Vector]) -> tuple[Vector, float]:
        """The state that fits best when all are brought to a count, and its log likelihood."""
        layout = self.model.layout
        starts = [
            layout.padded(z, count) if self.ordered else layout.resized(z, count, self.rng)
            for z in sources
        ]
        starts += [layout.stretched(z, count) for z in sources if layout.count(z)]
        values = optimize.log_likelihoods(self.calls, self.model.values(np.array(starts)))
        return starts[values.argmax()], float(values.max())

    def _climb(self, count: int, sources: list[Vector]) -> None:
        """Find a count's summit, unless it is known or no start is possible."""
        if count not in self.summits:
            start, value = self._best_start(count, sources)
            if value > -math.inf:
                self.summits[count] = optimize.summit_of_state(self.model, start, count, self.calls)

    def _measure(self, count: int) -> None:
        top = self.summits[count]
        if count not in self.normals and len(top.z) <= optimize.MAX_NORMAL:
            likelihood = Conditional(self.model, top.z, range(count), self.calls)
            self.normals[count] = normal = optimize.normal_at(likelihood, top)
            self.correlation = max(self.correlation, (normal.log_mass - top.log_mass) / len(top.z))

    def _double(self) -> None:
        """Climb at ever finer grids, from which the best count can be foreseen.

        Beyond a size it goes on only while the fit gains more than it would from noise.
        """
        count, z = max(((one.count, one.z) for one in self.states), key=lambda pair: pair[0])
        fit, d = -math.inf, self.model.layout.d
        while count < self.allowed[-1]:
            fewer, count = count, min(max(2 * count, self.allowed[0]), self.allowed[-1])
            self._climb(count, [z])
            if top := self.summits.get(count):
                gain, z, fit = top.log_likelihood - fit, top.z, top.log_likelihood
            if count * d > _ALWAYS_DOUBLED and not (top and gain > _SIGNAL * d * (count - fewer)):
                break

    def _try_the_promising(self) -> None:
        """Climb at the counts whose starts promise most, until several in a row disappoint."""
        promises: dict[int, tuple[float, int]] = {}  # the best, and the count that it came from
        sources, idle = list(self.summits), 0
        while idle < _PATIENCE:
            for source in sources:
                for count in self.allowed[: bisect.bisect(self.allowed, 2 * source)]:
                    promise = self._promise(count, source), source
                    promises[count] = max(promises.get(count, promise), promise)
            if not (left := promises.keys() - self.summits.keys()):
                return
            count = max(left, key=promises.__getitem__)
            self._climb(count, [self.summits[promises.pop(count)[1]].z])
            sources, idle = ([count], 0) if count == self._best() else ([], idle + 1)

    def _promise(self, count: int, source: int) -> float:
        """The log mass of a start made from another count's summit, if its rows were as wide."""
        top = self.summits[source]
        volume = (top.log_mass - top.log_likelihood) * count / source
        return self._best_start(count, [top.z])[1] + volume + float(self.model.count_prior[count])

    def _walk(self, source: int, counts: list[int]) -> None:
        """Go from count to count while they may hold mass.

        Each grid fits the noise in its own way, so neighbours' masses differ by chance: by about
        the root of their parameters' number.
        """
        idle = 0
        for count in counts:
            self._climb(count, [self.summits[source].z, *(state.z for state in self.states)])
            if self._shortfall(count) < _OUTWEIGHED:
                self._measure(count)
            chance = 2 * math.sqrt(count * self.model.layout.d) if self.ordered else 0
            near = self._shortfall(count) < _OUTWEIGHED + chance
            source, idle = (count, 0) if near else (source, idle + 1)
            if idle == _PATIENCE:
                return
