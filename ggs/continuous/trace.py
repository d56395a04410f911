"""What `ggs.sample` returns: a trace with modes and the evidence."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous.evidence import bridge
from ggs.continuous.mixture import Fit, Moves, total_log_mass
from ggs.errors import listing
from ggs.results.diagnostics import mean_error
from ggs.results.periodic import unwrapped
from ggs.results.summary import Table, digits_of
from ggs.results.trace import Estimate, Trace

_LEAST_WEIGHT = 0.005  # of a mode that is listed: five effective draws of a default run
_SHOWN = 5  # modes, which fill a line of 100 characters


@dataclass(frozen=True)
class Tuning:
    """What the chains of `ggs.sample` share."""

    fits: list[Fit]
    moves: Moves
    modes: NDArray[np.int32]  # the mode that each component belongs to
    searches: int = 0  # made so far: each after the first followed a mode met while sampling
    complete: bool = True  # whether the last ran out of new modes
    unseen: float = 0.0  # the share of the mass that light modes, not found, may hold
    frozen: bool = False


class Mode(NamedTuple):
    """A part of the posterior that valleys divide from the rest."""

    weight: Estimate
    mean: Any
    sd: Any


class Modes(Table, list[Mode]):
    """A list of modes, which prints as a table of the heaviest."""

    def __init__(self, modes: Iterable[Mode] = (), names: Iterable[str] = ()) -> None:
        super().__init__(modes)
        self._names = list(names)
        more = len(self) - _SHOWN
        self._notes = [f"Lighter modes, not shown: {more:,}."] if more > 0 else []

    def _table(self) -> list[list[str]]:
        columns = [["", "weight", *self._names]]
        for i, (weight, mean, sd) in enumerate(self[:_SHOWN]):
            pairs = zip(np.ravel(mean), np.ravel(sd), strict=True)
            cells = [f"{m:.{digits_of(m, s)}g} ± {s:.2g}" for m, s in pairs]
            columns.append([f"mode {i}", f"{weight.value:.3f} ± {weight.mcse:.3f}", *cells])
        return [list(row) for row in zip(*columns, strict=True)]


class DensityTrace(Trace):
    """The draws from a density on R^d."""

    tuning_type = Tuning
    tuning: Tuning

    def private(self, name: str) -> NDArray[Any]:
        """A private column, as (chain, draw, ...)."""
        return np.array([rows[: self.log_density.shape[1]] for rows in self.ragged[name]])

    @cached_property
    def mode_labels(self) -> NDArray[np.int32]:
        """(chain, draw): which mode each draw is in, by the tuning's numbers."""
        return self.private("_mode")

    @cached_property
    def modes(self) -> Modes:
        """The modes that hold 0.5% of the mass or more, heaviest first."""
        self._require_draws()
        counts = np.bincount(self.mode_labels.ravel())
        order = np.argsort(-counts, kind="stable")
        listed = order[counts[order] >= _LEAST_WEIGHT * counts.sum()]
        return Modes(map(self._mode, listed), self._coordinates())

    def _mode(self, label: int) -> Mode:
        inside = self.mode_labels == label
        draws = self.draws[inside].reshape(inside.sum(), -1).astype(float)
        mean = draws.mean(axis=0)
        for i, name in enumerate(self._coordinates()):
            if name in self._header.periods:
                low, high = self._header.periods[name]
                draws[:, i] = unwrapped(draws[None, :, i], low, high)[0]
                mean[i] = low + (draws[:, i].mean() - low) % (high - low)
        weight = Estimate(1.0, 0.0, float(inside.size)) if inside.all() else Estimate.of(inside)
        return Mode(
            weight, *(one.reshape(self.draws.shape[2:])[()] for one in (mean, draws.std(axis=0)))
        )

    def log_evidence(self) -> Estimate:
        """The natural log of the integral of ``exp(log_density)``, with its standard error.

        It bridges the draws to the candidates that the chains were offered, so it makes no calls.
        """
        self._require_draws()
        weights: Vector = self.private("_log_weights").astype(float)
        weights = weights[:, ~np.isnan(weights[..., 0]).any(axis=0)]
        if not weights.size:
            raise ValueError("these draws were stored without candidates; extend the run")
        error, ess = mean_error(np.tanh(weights[..., 0] - np.median(weights[..., 0])))
        value, series = bridge(weights, ess if error > 0 else 1)
        error, ess = mean_error(series)
        if not np.isfinite(weights[..., 1:]).any():
            value, error = math.nan, math.inf
        return Estimate(
            value + total_log_mass(self.tuning.fits), math.hypot(error, self.tuning.unseen), ess
        )

    def notes(self) -> list[str]:
        lines = super().notes()
        if self.log_density.size and len(self.modes) > 1:
            weights = listing([f"{mode.weight.value:.3f}" for mode in self.modes])
            lines.append(
                f"There are {len(self.modes)} modes, of weights {weights}: see trace.modes."
            )
        return lines
