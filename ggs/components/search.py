"""The search for modes, over a few components at a time while the rest are held.

It looks for one more component, and for rivals of those that the best chain has: their aliases.
The modes only feed proposals, so the draws are exact whatever it finds.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ggs._arrays import Vector
from ggs.components.model import ComponentModel
from ggs.components.peaks import NEGLIGIBLE, find
from ggs.components.scan import MAX_POINTS, scan
from ggs.components.state import ComponentState, Mode, Tuning
from ggs.run.kernel import Calls

_MAX_FREE = 16  # parameters that are searched together, unless one component has more
_MAX_WHOLE = 64  # the rows' parameters at a count that is searched afresh
_FAR_TAIL = 30  # nats of the count's prior, beyond which a likelihood may not expect to be called
_MAX_WALK = 6  # counts each way: a posterior wider than that is one that births cross
_PROMISING = 3  # counts that are searched wherever they are: a grid's best, its double, and a spare
_MAX_ROWS = 64  # that are candidates for a search of their own
_FEW_DRAWS = 16  # from the prior, by the best of which rows are ranked
_MANY_DRAWS = 2048  # about as many as the warm-up's own births and redraws make
_AS_GOOD = 4  # nats: a draw that fits this nearly as well would have been accepted now and then
_PATIENCE = 2  # rows with no rival: aliases come of the data's spacing, so all rows have them
_OUTWEIGHED = 10  # nats: a share of 1/1,000, and 3 for the error of a count's Laplace mass
_MAX_RIVALS = 64  # modes, as each one slows every birth
_RESCAN = 2**15  # points for the rivals of a row after the first round, which mostly came with it
_STARTS = 16  # of the scan's best, and of the rows already known
_BATCH = 2**20  # numbers in the points of one call
NO_DENSITY = -1e30  # a lower log likelihood stands for -inf


class Conditional:
    """The likelihood of the shared parameters and some ``rows`` of a state, given the others."""

    def __init__(self, model: ComponentModel, z: Vector, rows: list[int], calls: Calls) -> None:
        d, m = model.layout.d, model.layout.m
        self.model, self.calls, self.x = model, calls, model.values(z)
        self.entries = np.r_[
            np.arange(m), (m + d * np.array(rows, int)[:, None] + np.arange(d)).flat
        ]
        self.block: Vector = z[self.entries]

    def __call__(self, tails: Vector) -> Vector:
        """The log likelihood with the last scores of the block replaced by each row."""
        found = []
        for start in range(0, len(tails), size := 1 + _BATCH // len(self.x)):
            part = tails[start : start + size]
            blocks, points = (np.tile(one, (len(part), 1)) for one in (self.block, self.x))
            blocks[:, -part.shape[1] :] = part
            points[:, self.entries] = self.model.values(blocks)
            found.append(self.calls(points)[:, 0])
        values = np.concatenate(found) if found else np.empty(0)
        return np.where(values > NO_DENSITY, values, -np.inf)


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

    def modes(self, stuck: bool) -> list[Mode]:
        """All that the round finds. ``stuck`` says that the best chain has kept one count."""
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
        return found + (self._other_counts() if stuck or self.tuning.ordered else [])

    def _other_counts(self) -> list[Mode]:
        """The modes of counts to which no birth or death leads, since every row must move.

        The search begins at the most promising, and walks both ways while counts have mass.
        """
        here, most = self.state.count, _MAX_WHOLE // self.model.layout.d
        prior = self.model.count_prior
        allowed = (1 + np.flatnonzero(prior[1:-1][:most] > prior[here] - _FAR_TAIL)).tolist()
        if self.tuning.ordered:  # they may be a grid, whose best size is anywhere
            first = sorted(allowed, key=self._promise)[-_PROMISING:]
        else:
            first = [here] if here in allowed else []
        if not first or allowed == [here]:
            return []
        found = {count: self._whole(count) for count in {*first, here} & {*allowed}}

        def competes(count: int) -> bool:
            if count not in found:
                found[count] = self._whole(count)
            return found[count][0] > max(mass for mass, _ in found.values()) - _OUTWEIGHED

        at = allowed.index(max(found, key=lambda count: found[count][0]))
        for counts in allowed[:at][::-1], allowed[at + 1 :]:
            idle = 0
            for count in counts[:_MAX_WALK]:
                if (idle := 0 if competes(count) else idle + 1) == _PATIENCE:
                    break
        # The masses are too rough to rank the counts, so the jumps try each alike.
        near = list(filter(competes, found))
        return [] if near == [here] else [mode for count in near for mode in found[count][1]]

    def _starts_at(self, count: int) -> Vector:
        """Each chain's state with rows dropped or added, and then stretched to the count."""
        layout, scores = self.model.layout, [one.z for one in self.states]
        resized = [layout.resized(z, count, self.rng) for z in scores]
        return np.array(resized + [layout.stretched(z, count) for z in scores if layout.count(z)])

    def _promise(self, count: int) -> float:
        """A count's log mass, if its best start were a mode as wide as the usual steps."""
        fit = self.calls(self.model.values(self._starts_at(count)))[:, 0]
        volume = count * np.log(self.tuning.scales[self.model.layout.m :]).sum()
        return float(np.fmax.reduce(fit, initial=-np.inf) + volume + self.model.count_prior[count])

    def _whole(self, count: int) -> tuple[float, list[Mode]]:
        """A count's log mass by Laplace's approximation, and its modes with every row free."""
        starts = self._starts_at(count)
        likelihood = Conditional(self.model, starts[0], list(range(count)), self.calls)
        if not (modes := self._search(likelihood, starts)):
            return -math.inf, []
        mean, covariance = modes[0].mean, modes[0].covariance
        mass = likelihood(mean[None])[0] + (np.linalg.slogdet(covariance)[1] - mean @ mean) / 2
        copies = -math.log(modes[0].share) if self.tuning.ordered else math.lgamma(count + 1)
        return float(mass + copies + self.model.count_prior[count]), modes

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
        for mode in find(likelihood, starts[:, held:], self.rng):
            covariance = np.diag(steps**2)
            covariance[held:, held:] = mode.covariance
            modes.append(Mode(np.r_[block[:held], mode.mean], covariance, mode.share))
        return modes
