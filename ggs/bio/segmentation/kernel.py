"""The draws of one record's segmentations, as the runner sees them.

The recursion draws whole segmentations independently, at each of a few rates. Each is a candidate
for one step: the R-set is the present segmentation and the candidate, and the R-step is that of
Metropolis and Hastings. It makes up for the rates between the few, so nearly all steps move.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.bio.segmentation.posterior import Posterior, Solver
from ggs.results.state import ChainState
from ggs.results.trace import Columns, Trace
from ggs.run.kernel import MIXING, Criterion, Kernel, Warmup
from ggs.run.options import Options

# Candidates that the first backward pass draws for each unit of ESS wanted. A further pass costs
# as much as the first, so this allows for rejections and for the noise in an estimate of the ESS.
_CANDIDATES_PER_ESS = 1.8
_LEAST_CANDIDATES = 400  # for a chain, with which R-hat hardly ever exceeds 1.01 by chance
_MOST_CANDIDATES = 1 << 15  # for a chain at once, which keeps its state under a megabyte


@dataclass(kw_only=True)
class SegmentationState(ChainState):
    """A chain's present segmentation, known only by its summary, and its next candidates.

    Attributes
    ----------
    seed, drawn
        The chain's stream of candidates, and how many of them have been drawn.
    present, waiting
        A row for each: the count, the log density, and the log of that density over the one that
        it was drawn from.
    """

    seed: int
    drawn: int = 0
    present: Vector | None = None
    waiting: Vector = field(default_factory=lambda: np.empty((0, 3)))


class SegmentationKernel(Kernel[SegmentationState, Posterior | None]):
    """An independence sampler, whose warm-up is the recursion, and whose tuning is its result."""

    compiled = True
    may_stand_still = True
    draws_per_ess = 100
    state_type = SegmentationState
    tuning_type = Posterior

    def __init__(self, solver: Solver, options: Options) -> None:
        self.solver = solver
        likely = math.ceil(_CANDIDATES_PER_ESS * options.wanted_ess / options.chains)
        steps = options.thin * (options.draws or max(likely, _LEAST_CANDIDATES))
        self._first_candidates = min(steps, _MOST_CANDIDATES)

    def start(self, x0: None, rng: np.random.Generator) -> SegmentationState:
        return SegmentationState(seed=int(rng.integers(2**63)))

    def tune(
        self, states: list[SegmentationState], tuning: Posterior | None, warmup: Warmup
    ) -> tuple[Posterior | None, int]:
        return self.draw_candidates(states, self._first_candidates), 0

    def draw_candidates(
        self, states: list[SegmentationState], number: int, summed: bool = True
    ) -> Posterior | None:
        """Give each chain so many more in one run of the recursion, and return what it summed."""
        randoms = np.empty((len(states), number, 2), np.uint64)
        for state, rows in zip(states, randoms, strict=True):
            rows[:] = np.random.PCG64(state.seed).advance(2 * state.drawn).random_raw((number, 2))
        posterior, counts, log_likelihoods = self.solver.solve(randoms.reshape(-1, 2), summed)
        log_prior, log_weights = self._weigh(counts)
        table = np.column_stack([counts, log_likelihoods + log_prior, log_weights])
        for state, part in zip(states, table.reshape(len(states), number, 3), strict=True):
            state.waiting, state.drawn = np.r_[state.waiting, part], state.drawn + number
        return posterior

    def _weigh(self, counts: NDArray[np.int64]) -> tuple[Vector, Vector]:
        """The log prior of segmentations with these counts, and their log importance weights."""
        recursion, rates = self.solver.plan
        constant, log_prior = self.solver.model.log_prior(counts, len(recursion.codes))
        terms = np.log(rates.weights) + counts[:, None] * rates.log_odds - rates.log_evidence
        return constant + log_prior, log_prior - np.logaddexp.reduce(terms, axis=1)

    def advance(
        self,
        state: SegmentationState,
        tuning: Posterior | None,
        rng: np.random.Generator,
        draws: int,
        thin: int,
    ) -> Columns:
        steps = draws * thin
        if steps > len(state.waiting):
            more = max(steps, min(state.drawn, _MOST_CANDIDATES), self._first_candidates)
            self.draw_candidates([state], more, summed=False)
        rows, state.waiting = state.waiting[:steps].tolist(), state.waiting[steps:]
        present = rows[0] if state.present is None else state.present.tolist()
        for i, fall in enumerate(rng.standard_exponential(steps).tolist()):
            present = rows[i] = rows[i] if rows[i][2] > present[2] - fall else present
        state.present = np.array(present)
        counts, log_densities, _ = np.array(rows[thin - 1 :: thin]).T.copy()
        return {"log_density": log_densities, "count": counts.astype(np.int64)}

    def criteria(self) -> list[Criterion]:
        return [MIXING]

    def advice(self, trace: Trace) -> str:
        return "Give a rate (--rate), with which the draws are independent."

    def settings(self) -> dict[str, Any]:
        recursion, model = self.solver.recursion, self.solver.model
        settings: dict[str, Any] = {
            "sequence": [recursion.ranks, len(recursion.codes)],
            "model": {"rate": model.rate, "a": model.a, "b": model.b, "alpha": model.alpha},
        }
        if model.min_length > 1:
            settings["model"]["min_length"] = model.min_length
        return settings
