"""The search for modes, over a few components at a time while the rest are held.

It looks for one more component, and for rivals of those that the best chain has: their aliases.
The modes only feed proposals, so the draws are exact whatever it finds.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ggs._arrays import Vector
from ggs.components import optimize
from ggs.components.model import ComponentModel
from ggs.components.optimize import NEGLIGIBLE, Conditional
from ggs.components.scan import MAX_POINTS, scan
from ggs.components.state import ComponentState, Mode, Tuning
from ggs.run.kernel import Calls

_MAX_FREE = 16  # parameters that are searched together, unless one component has more
_MAX_ROWS = 64  # that are candidates for a search of their own
_FEW_DRAWS = 16  # from the prior, by the best of which rows are ranked
_MANY_DRAWS = 2048  # about as many as the warm-up's own births and redraws make
_AS_GOOD = 4  # nats: a draw that fits this nearly as well would have been accepted now and then
_HITS = 4  # of those, since one may be luck
_NEEDLE_DRAWS = 2**14  # of an added row, for signals that leave no ripples for the scan
_PATIENCE = 2  # rows with no rival: aliases come of the data's spacing, so all rows have them
_MAX_RIVALS = 64  # modes, as each one slows every birth
_RESCAN = 2**15  # points for the rivals of a row after the first round, which mostly came with it
_STARTS = 16  # of the scan's best, and of the rows already known


class RowSearch:
    """One round of searches about the state of the ``best`` chain."""

    def __init__(
        self,
        model: ComponentModel,
        states: list[ComponentState],
        best: int,
        tuning: Tuning,
        calls: Calls,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.states, self.state = model, states, states[best]
        self.tuning, self.calls, self.rng = tuning, calls, rng

    def modes(self, few: bool) -> list[Mode]:
        """All that the round finds. ``few`` says that the chain has mostly had under two rows."""
        model, z, count, m = self.model, self.state.z, self.state.count, self.model.layout.m
        self.calls.stage("searching for modes")
        grows = model.allows(count + 1)
        found = self._rivals(grows)
        if grows:
            found += self._one_more(always=bool(found) or few)
        if 0 < m <= _MAX_FREE:
            if few and model.allows(0):
                found += self._search(Conditional(model, z[:m], [], self.calls), z[None, :m])
            elif not found and self._is_narrow(shared := Conditional(model, z, [], self.calls), m):
                found += self._search(shared, np.array([one.z[:m] for one in self.states]))
        if count > 1 and len(z) <= _MAX_FREE and not grows:
            starts = np.array([one.z for one in self.states if one.count == count])
            found += self._search(Conditional(model, z, list(range(count)), self.calls), starts)
        return found

    def _shortfalls(self, likelihood: Conditional, size: int, draws: int) -> Vector:
        """How much worse than the state's each of some draws from the prior fits."""
        return self.state.log_likelihood - likelihood(self.rng.standard_normal((draws, size)))

    def _is_narrow(self, likelihood: Conditional, size: int) -> bool:
        """Whether draws from the prior seldom hit the mode, and so may miss its like elsewhere."""
        hits = self._shortfalls(likelihood, size, _MANY_DRAWS) < _AS_GOOD
        return int(hits.sum()) < _HITS

    def _rivals(self, grows: bool) -> list[Mode]:
        """The modes of narrow rows, from the weakest on."""
        state, d = self.state, self.model.layout.d
        rows = self.rng.permutation(state.count)[:_MAX_ROWS].tolist()
        each = [Conditional(self.model, state.z, [row], self.calls) for row in rows]
        ranked = sorted(
            (self._shortfalls(one, d, _FEW_DRAWS).min(), i) for i, one in enumerate(each)
        )
        found, idle = list[Mode](), 0
        for rank, (shortfall, i) in enumerate(ranked):
            only_way_in = not (grows or rank)  # for a component that no chain has found
            if only_way_in or (shortfall > _AS_GOOD and self._is_narrow(each[i], d)):
                most = MAX_POINTS if only_way_in or not self.tuning.search.rounds else _RESCAN
                signals = scan(each[i], d, most, self.rng, broad=True)
                own = self._search(each[i], self._starts(each[i], signals))
                found += own
                idle = 0 if len(own) > 1 else idle + 1
            if idle == _PATIENCE or len(found) > _MAX_RIVALS:
                break
        return found

    def _one_more(self, always: bool) -> list[Mode]:
        """The modes of an added row. Where all is broad and smooth, births find them."""
        state, (d, m) = self.state, (self.model.layout.d, self.model.layout.m)
        likelihood = Conditional(self.model, np.r_[state.z, np.zeros(d)], [state.count], self.calls)
        signals = scan(likelihood, d, MAX_POINTS, self.rng, broad=always)
        signals = np.r_[signals, self._needles(likelihood)]
        if not (always or len(signals)):
            return []
        if not (modes := self._search(likelihood, self._starts(likelihood, signals))):
            return []
        # The log odds of a birth, by Laplace's approximation, are the new row's log mass less this.
        prior = np.diff(self.model.count_prior[state.count : state.count + 2])[0]
        even = state.log_likelihood - prior - math.log(state.count + 1)
        mean, covariance, share = modes[0].mean, modes[0].covariance, modes[0].share
        volume = np.linalg.slogdet(covariance[m:, m:])[1] - mean[m:] @ mean[m:]
        mass = likelihood(mean[None])[0] + volume / 2 - math.log(share)
        if mass > even:
            return modes + self._fainter(likelihood, signals, even)
        modes = [replace(mode, share=mode.share * math.exp(mass - even)) for mode in modes]
        return [mode for mode in modes if mode.share > NEGLIGIBLE]

    def _needles(self, likelihood: Conditional) -> Vector:
        """The best draws of an added row, among those that would alone make a birth likely."""
        rows = self.rng.standard_normal((_NEEDLE_DRAWS, self.model.layout.d))
        gains = likelihood(rows) - self.state.log_likelihood
        best = np.argsort(-gains)[:_STARTS]
        return rows[best[gains[best] > math.log(_NEEDLE_DRAWS)]]

    def _fainter(self, likelihood: Conditional, signals: Vector, least: float) -> list[Mode]:
        """Each signal above a log mass: beside the brightest it is no mode, but it may be added."""
        summits = (optimize.summit(likelihood, start) for start in signals)
        normals = (optimize.normal_at(likelihood, top) for top in summits)
        return [
            self._whole_block(likelihood, Mode(one.mean, one.covariance, 1 / len(signals)))
            for one in normals
            if one.log_mass > least
        ]

    def _starts(self, likelihood: Conditional, signals: Vector) -> Vector:
        """Blocks with the scan's best rows, and the best of the chains' and of earlier modes."""
        d, m = self.model.layout.d, self.model.layout.m
        known = [mode.mean[m:] for mode in self.tuning.search.modes if len(mode.mean) == m + d]
        known += [one for state in self.states for one in state.z[m:].reshape(-1, d)[:_MAX_ROWS]]
        others = np.array(known).reshape(-1, d)
        rows = np.r_[signals[:_STARTS], others[np.argsort(-likelihood(others))[:_STARTS]]]
        return np.hstack([np.tile(self.state.z[:m], (len(rows), 1)), rows])

    def _search(self, likelihood: Conditional, starts: Vector) -> list[Mode]:
        """A block's modes, heaviest first. Its shared parameters are held too if there are many."""
        held = self.model.layout.m if len(likelihood.block) > _MAX_FREE else 0
        modes = optimize.modes(likelihood, starts[:, held:], self.rng)
        return [self._whole_block(likelihood, mode) for mode in modes]

    def _whole_block(self, likelihood: Conditional, mode: Mode) -> Mode:
        """A mode of a block's last scores, with the others as they are, give or take a step."""
        layout, block = self.model.layout, likelihood.block
        held = len(block) - len(mode.mean)
        covariance = np.diag(self.tuning.scales[layout.parameters(layout.count(block))] ** 2)
        covariance[held:, held:] = mode.covariance
        return Mode(np.r_[block[:held], mode.mean], covariance, mode.share)
