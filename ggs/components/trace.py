"""Draws with any number of components, and what users ask of them."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.components.state import ComponentState, Tuning
from ggs.errors import ConvergenceError
from ggs.results.trace import Estimate, Trace
from ggs.run.options import whole_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRECISE = 0.1  # the error of log odds, beyond which they rest on too few visits to be normal
_ROUGH, _CONFLICT = 1 / 3, 4  # odds from about ten separate visits overrule by so many errors


class BayesFactor(Estimate):
    """An `Estimate` of a ratio of evidences.

    Attributes
    ----------
    log : Estimate
        Its natural logarithm, which is finite even when the ratio overflows.
    """

    log: Estimate

    @classmethod
    def from_log(cls, log: Estimate) -> BayesFactor:
        """The ratio that has this logarithm."""
        with np.errstate(over="ignore"):
            value = float(np.exp(log.value))
        factor = cls(value, value * log.mcse, log.ess)
        factor.log = log
        return factor

    def __repr__(self) -> str:
        log = f"{self.log.value:.2f} +- {self.log.mcse:.2f}"
        return f"BayesFactor(value={self.value:.4g}, mcse={self.mcse:.2g}, log={log})"


class ComponentTrace(Trace):
    """What `sample_components` returns.

    ``draws`` holds the shared parameters. ``log_density`` is the log likelihood plus the log
    prior of the count, which is the posterior's density relative to the parameters' priors.
    """

    state_type, tuning_type = ComponentState, Tuning

    @property
    def count(self) -> NDArray[np.int64]:
        """The number of components, (chain, draw)."""
        return self.statistics["count"]

    @property
    def shared(self) -> Vector:
        """The shared parameters, (chain, draw, m)."""
        return self.draws

    @property
    def component_names(self) -> list[str]:
        """The names of a component's parameters, in the order of its columns."""
        return [name[4:-1] for name in self.statistics if name.startswith("sum(")]

    def _rows(self) -> list[Vector]:
        # After an error a chain may have made more draws than all have.
        chains = zip(self.ragged["_components"], self.count, strict=True)
        return [rows[: counts.sum()] for rows, counts in chains]

    @cached_property
    def components(self) -> NDArray[np.object_]:
        """``components[chain, draw]`` is that draw's (k, d) array, as the likelihood saw it."""
        found = np.empty(self.count.shape, object)
        for chain, (rows, counts) in enumerate(zip(self._rows(), self.count, strict=True)):
            ends = np.cumsum(counts).tolist()
            views = map(rows.__getitem__, map(slice, [0, *ends], ends))
            found[chain] = np.fromiter(views, object, len(ends))
        return found

    def given_count(self, count: int, sort_by: str | None = None) -> Vector:
        """The components of all draws that have so many, (draws, count, d).

        Rows have no lasting identity, so ``sort_by`` a parameter before averaging over draws.
        """
        chosen = np.repeat(self.count.ravel() == count, self.count.ravel())
        shape = (np.count_nonzero(self.count == count), count, len(self.component_names))
        found: Vector = np.concatenate(self._rows())[chosen].reshape(shape)
        if sort_by is None:
            return found
        if sort_by not in self.component_names:
            raise KeyError(f"a component has no {sort_by!r}, but {', '.join(self.component_names)}")
        order = found[:, :, self.component_names.index(sort_by)].argsort(axis=1)
        return np.take_along_axis(found, order[:, :, None], axis=1)

    def count_posterior(self) -> dict[int, Estimate]:
        """The probability of each count that was visited, with its Monte Carlo error."""
        return {count: Estimate.of(self.count == count) for count in np.unique(self.count).tolist()}

    def bayes_factor(self, count: int, against: int) -> BayesFactor:
        """The evidence for one count over that for another.

        It is the posterior odds over the prior odds if the draws give those to within 10%, and
        otherwise comes from each count's `log_evidence`, which calls the likelihood.

        Raises
        ------
        ValueError
            If the prior rules out a count, or a loaded trace never visited one.
        """
        pair = whole_number("count", count, 0), whole_number("against", against, 0)
        odds = self._log_odds(*pair)
        if odds and odds.mcse < _PRECISE:
            return BayesFactor.from_log(odds)
        try:
            for k in pair:  # both first, as each may correct the other
                self._bridged(k)
            one, other = map(self.log_evidence, pair)
        except (ValueError, ConvergenceError):
            if odds:
                return BayesFactor.from_log(odds)
            raise
        error = math.hypot(one.mcse, other.mcse) * (count != against)
        log = Estimate(one.value - other.value, error, min(one.ess, other.ess))
        return BayesFactor.from_log(log)

    def _log_prior(self, count: int) -> float:
        return float(max((state.count_prior for state in self.states), key=len)[count])

    def _log_odds(self, count: int, against: int) -> Estimate | None:
        """The log of posterior odds over prior odds, if both counts were visited."""
        one, other = self.count == count, self.count == against
        if not (one.any() and other.any()):
            return None
        prior = self._log_prior(count) - self._log_prior(against)
        error = Estimate.of(one / one.mean() - other / other.mean())  # to first order
        return Estimate(math.log(one.mean() / other.mean()) - prior, error.mcse, error.ess)

    def log_evidence(self, count: int | None = None) -> Estimate:
        """The log of the likelihood's mean under the priors: at one count, or over all.

        The first call for a count evaluates the likelihood, and adds to ``evaluations``.
        """
        usual = int(np.bincount(self.count.ravel()).argmax())
        if count is None:
            share, given = Estimate.of(self.count == usual), self.log_evidence(usual)
            value = given.value + self._log_prior(usual) - math.log(share.value)
            return Estimate(value, math.hypot(given.mcse, share.mcse / share.value), given.ess)
        found = self._bridged(count := whole_number("count", count, 0))
        # A bridge that misses a mode is too low. Another count's, times the odds, then shows that.
        for other in sorted({usual, *self.tuning.evidence} - {count}):
            if (odds := self._log_odds(count, other)) and odds.mcse < _ROUGH:
                with suppress(ValueError, ConvergenceError):  # it cannot be had
                    base = self._bridged(other)
                    value, error = base.value + odds.value, math.hypot(base.mcse, odds.mcse)
                    if value > found.value + _CONFLICT * math.hypot(error, found.mcse):
                        found = Estimate(value, error, min(base.ess, odds.ess))
        return found

    def _bridged(self, count: int) -> Estimate:
        """One count's log evidence by bridge sampling, which is kept with the tuning."""
        if count not in self.tuning.evidence:
            rng = np.random.default_rng([count, zlib.crc32(self.log_density.tobytes())])
            found, calls = self._kernel().log_evidence(self, count, rng)
            self.tuning.evidence[count] = tuple(found)
            self.evaluations += calls
        return Estimate(*self.tuning.evidence[count])

    def apply(self, function: Callable[..., Any], thin: int = 1) -> NDArray[Any]:
        """``function(components, shared)`` at every ``thin``-th draw, as (chain, draw, ...)."""
        chains = zip(self.components[:, ::thin], self.draws[:, ::thin].copy(), strict=True)
        return np.array(
            [
                [function(rows.copy(), shared) for rows, shared in zip(*one, strict=True)]
                for one in chains
            ]
        )

    def plot(self, names: str | Sequence[str] | None = None) -> Figure:
        """The count's posterior and path, and where components lie; or the named quantities."""
        if names is not None:
            return super().plot(names)
        from ggs.results.plots import subplots

        panels = 2 + len(self.component_names)
        height = math.ceil(panels / 2)
        figure, grid = subplots(height, 2, (9, 0.3 + 2.3 * height))
        posterior, path, *others = grid.flat
        found = self.count_posterior()
        values, errors, _ = np.array(list(found.values())).T
        posterior.bar(list(found), values, yerr=2 * errors, error_kw={"linewidth": 1})
        posterior.set(xlabel="count", ylabel="probability")
        shown = np.arange(0, self.count.shape[1], math.ceil(self.count.shape[1] / 500))
        path.plot(shown, self.count[:, shown].T, linewidth=0.5, alpha=0.7, drawstyle="steps-mid")
        path.set(xlabel="draw", ylabel="count")
        for axis in (posterior.xaxis, path.yaxis):
            axis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        columns = np.concatenate(self._rows()).T
        for axes, name, column in zip(others, self.component_names, columns, strict=False):
            low, high = np.quantile(column, [0.002, 0.998]) if len(column) else (0, 1)
            heights, edges = np.histogram(column, 120, (low, high))
            axes.stairs(heights / self.count.size, edges, fill=True)
            axes.set_xlabel(name, parse_math=False)
            axes.set_ylabel("components a bin")
        for axes in grid.flat[panels:]:
            axes.remove()
        return figure
