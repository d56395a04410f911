"""The segmentation sampler as the runner sees it."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.segmentation._evidence import Letters, rank_table
from ggs.bio.segmentation._sweep import CELL, Chain, Step
from ggs.bio.segmentation.guide import Guide
from ggs.bio.segmentation.model import Model
from ggs.results.diagnostics import rhat
from ggs.results.trace import Columns, Trace
from ggs.run.kernel import Kernel, State, Warmup
from ggs.run.options import DEFAULT_ESS

WINDOW = 100  # letters
#: At the default ESS: a standard error of a window's mass, and the share of windows let exceed it.
#: Among very many, some estimates of the error are always large by chance.
ERRORS = ((0.02, 1 / 200), (0.04, 1 / 10_000), (0.08, 0))
#: Beyond this many change-points the limits widen, with the sixth root of their number.
LARGE_COUNT = 2000

_LEAST_CANDIDATES = 100  # a draw; fewer would cost less to sample than to diagnose


class SegmentationKernel(Kernel[State, None]):
    """Sweeps over one record's change-points.

    A chain keeps sums by cell in place of its draws, which on a chromosome would fill the memory.
    """

    compiled = True
    in_place = True
    may_stand_still = True
    draws_per_ess = 100
    warmup_range = (64, 4096)

    #: The sweeps, taken in turn: how many candidates an R-step takes, and which step it is.
    plan: tuple[tuple[int, Step], ...] = (
        (10, Step.SUBSETS),
        (2, Step.MAX_S),
        (10, Step.SUBSETS),
        (10, Step.CLUMPS),
    )

    def __init__(self, codes: Codes, size: int, model: Model, guide: Guide, name: str = "") -> None:
        self.model, self.size, self.name = model, size, name
        self.ranks = rank_table(codes, size)
        self.letters = Letters(self.ranks, len(codes), model.alpha)
        self.masses = guide.masses

        intensity = guide.intensity()
        self.cells = np.zeros(len(guide.edges), CELL)
        self.cells["start"] = guide.edges
        self.cells["before"][1:] = before = intensity.cumsum()
        self.cells["cost"][1:-1] = np.log(np.diff(guide.edges)[1:] / intensity[1:])
        self.per_unit = len(intensity) / max(before[-1], 1)
        # Rounded down a little, so that no entry can point past the cell that is sought.
        multiples = np.arange(len(intensity) + 1) / self.per_unit * (1 - 1e-12)
        self.index = np.searchsorted(before, multiples, "right").astype(np.int32)
        self.sweeps = 2 * math.ceil(_LEAST_CANDIDATES / (before[-1] + 10))

    def start(self, x0: None, rng: np.random.Generator) -> State:
        """Change-points scattered as the guide suggests, from half to twice as thickly."""
        edges = self.cells["start"]
        cells = np.flatnonzero(rng.random(len(self.masses)) < self.masses * 2 ** rng.uniform(-1, 1))
        positions = rng.integers(edges[cells], edges[cells + 1])
        return {
            "points": np.column_stack([positions, cells]).astype(np.int32),
            "hits": np.zeros(len(edges), np.int64),
            "changes": np.zeros((len(edges), self.size - 1)),
            "evaluations": 0,
            "jumps": 0,
        }

    def advance(
        self, state: State, tuning: None, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        model = self.model
        chain = Chain(
            self.letters, self.cells, self.index, self.per_unit,
            model.rate or 0, model.a, model.b, state["points"], rng,
        )  # fmt: skip
        count, log_density = chain.advance(
            draws, thin * self.sweeps, np.array(self.plan), state["hits"], state["changes"]
        )
        state["points"] = chain.changepoints()
        state["evaluations"] += chain.evaluations
        state["jumps"] += chain.jumps
        return {"log_density": log_density, "count": count}

    def tune(self, states: list[State], tuning: None, warmup: Warmup) -> tuple[None, int]:
        return None, self._tune(states, warmup)

    def _tune(self, states: list[State], warmup: Warmup) -> int:
        """Nothing is tuned and chains start near the posterior, so one window is usually enough."""
        if warmup.limit is None and warmup.last:
            late = np.array([one["count"][len(one["count"]) // 2 :] for one in warmup.last])
            if not rhat(late) > 1.25:
                return 0
        return self.next_window(warmup)

    def freeze(self, states: list[State], tuning: None) -> None:
        for state in states:
            self._freeze(state)

    def _freeze(self, state: State) -> None:
        state["hits"][:] = state["changes"][:] = state["jumps"] = 0

    def window_errors(self, states: list[State]) -> NDArray[np.float64]:
        """The standard error of each window's probability mass, from the spread between chains."""
        window = self.cells["start"][1:] // WINDOW
        starts = np.flatnonzero(np.diff(window, prepend=-1))
        # Every sweep hits cell 0, so that counts the sweeps.
        masses = [np.add.reduceat(one["hits"][1:], starts) / one["hits"][0] for one in states]
        errors: NDArray[np.float64] = np.std(masses, axis=0, ddof=1) / math.sqrt(len(states))
        # Where change-points are dense, their number in a window varies as a Poisson count does.
        errors /= np.sqrt(np.maximum(np.mean(masses, axis=0), 1))
        return errors

    def position_excess(self, states: list[State], ess: float) -> float:
        """The factor by which the windows' errors exceed their limits. One chain cannot tell."""
        if len(states) == 1:
            return 0
        errors = np.sort(self.window_errors(states))[::-1]
        windows = int(self.cells["start"][-1]) // WINDOW
        leeway = math.pow(max(1, self.masses.sum() / LARGE_COUNT), 1 / 6)
        return (
            math.sqrt(ess / DEFAULT_ESS)
            / leeway
            * max(
                float(errors[int(windows * share) :].max(initial=0)) / limit
                for limit, share in ERRORS
            )
        )

    def shortfall(self, trace: Trace, ess: float) -> dict[str, float]:
        short = super().shortfall(trace, ess)
        if (excess := self.position_excess(trace.states, ess)) > 1:
            # Errors fall with the root of the draws, but a large one is mostly luck.
            short[f"positions (their errors are {excess:.1f} times the limit)"] = excess
        return {f"{self.name} {phrase}".strip(): factor for phrase, factor in short.items()}

    def settings(self) -> dict[str, Any]:
        return {
            "sequence": [self.ranks, int(self.cells["start"][-1])],
            "model": asdict(self.model),
            "cells": self.cells["start"].copy(),
        }


def cell_means(states: list[State]) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Each cell's expected number of change-points, and its mean composition."""
    hits = sum(state["hits"][:-1] for state in states)
    shares = np.cumsum(sum(state["changes"][:-1] for state in states), axis=0)
    sweeps = sum(int(state["hits"][0]) for state in states)
    masses, shares = np.asarray(hits) / sweeps, shares / sweeps
    masses[0] = 0
    return masses, np.column_stack([1 - shares.sum(axis=1), shares]).clip(0, 1).astype(np.float32)
