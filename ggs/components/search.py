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
_PATIENCE = 2  # rows with no rival: aliases come of the data's spacing, so all rows have them
_MAX_RIVALS = 64  # modes, as each one slows every birth
_RESCAN = 2**15  # points for the rivals of a row after the first round, which mostly came with it
_STARTS = 16  # of the scan's best, and of the rows already known


class Round:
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

    def modes(self) -> list[Mode]:
        """All that the round finds."""
        model, z, count, m = self.model, self.state.z, self.state.count, self.model.layout.m
        self.calls.stage("searching for modes")
        grows = model.allows(count + 1)
        found, rivals = self._rivals(grows)
        if grows:
            found += self._one_more(always=bool(found) or count <= 1)
        if 0 < m <= _MAX_FREE:
            if count <= 1 and model.allows(0):
                found += self._search(Conditional(model, z[:m], [], self.calls), z[None, :m])
            elif not found and self._is_narrow(shared := Conditional(model, z, [], self.calls), m):
                found += self._search(shared, np.array([one.z[:m] for one in self.states]))
        if count > 1 and len(z) <= _MAX_FREE and (rivals or not grows):
            starts = np.array([one.z for one in self.states if one.count == count])
            found += self._search(Conditional(model, z, list(range(count)), self.calls), starts)
        return found

    def _shortfall(self, likelihood: Conditional, size: int, draws: int) -> float:
        """How much worse than the state's the best of some draws from the prior fits."""
        best = likelihood(self.rng.standard_normal((draws, size))).max()
        return self.state.log_likelihood - float(best)

    def _is_narrow(self, likelihood: Conditional, size: int) -> bool:
        """Whether draws from the prior miss the mode, and so would miss its like elsewhere."""
        return self._shortfall(likelihood, size, _MANY_DRAWS) > _AS_GOOD

    def _rivals(self, grows: bool) -> tuple[list[Mode], bool]:
        """The modes of narrow rows, from the weakest on, and whether any row has several."""
        state, d = self.state, self.model.layout.d
        rows = self.rng.permutation(state.count)[:_MAX_ROWS].tolist()
        each = [Conditional(self.model, state.z, [row], self.calls) for row in rows]
        ranked = sorted((self._shortfall(one, d, _FEW_DRAWS), i) for i, one in enumerate(each))
        found, rivals, idle = list[Mode](), False, 0
        for rank, (shortfall, i) in enumerate(ranked):
            only_way_in = not (grows or rank)  # for a component that no chain has found
            if only_way_in or (shortfall > _AS_GOOD and self._is_narrow(each[i], d)):
                most = MAX_POINTS if only_way_in or not self.tuning.search.rounds else _RESCAN
                own = self._search(each[i], self._starts(each[i], scan(each[i], d, most, self.rng)))
                found += own
                rivals, idle = rivals or len(own) > 1, 0 if len(own) > 1 else idle + 1
            if idle == _PATIENCE or len(found) > _MAX_RIVALS:
                break
        return found, rivals

    def _one_more(self, always: bool) -> list[Mode]:
        """The modes of an added row. Where all is broad and smooth, the scouts find them."""
        state, (d, m) = self.state, (self.model.layout.d, self.model.layout.m)
        likelihood = Conditional(self.model, np.r_[state.z, np.zeros(d)], [state.count], self.calls)
        signals = scan(likelihood, d, MAX_POINTS, self.rng)
        if not (always or len(signals)):
            return []
        if not (modes := self._search(likelihood, self._starts(likelihood, signals))):
            return []
        # The odds of a birth at the heaviest, by Laplace's approximation.
        mean, covariance, share = modes[0].mean, modes[0].covariance, modes[0].share
        gain = likelihood(mean[None])[0] - state.log_likelihood
        volume = np.linalg.slogdet(covariance[m:, m:])[1] - mean[m:] @ mean[m:]
        prior = np.diff(self.model.count_prior[state.count : state.count + 2])[0] + math.log(
            state.count + 1
        )
        odds = math.exp(min(gain + volume / 2 + prior - math.log(share), 0))
        modes = [replace(mode, share=mode.share * odds) for mode in modes]
        return [mode for mode in modes if mode.share > NEGLIGIBLE]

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
        layout, block = self.model.layout, likelihood.block
        held = layout.m if len(block) > _MAX_FREE else 0
        steps, modes = self.tuning.scales[layout.parameters(layout.count(block))], []
        for mode in optimize.modes(likelihood, starts[:, held:], self.rng):
            covariance = np.diag(steps**2)
            covariance[held:, held:] = mode.covariance
            modes.append(Mode(np.r_[block[:held], mode.mean], covariance, mode.share))
        return modes
