"""The kernel that the shared runner drives: where chains start, their windows, and when to stop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio import kmers
from ggs.bio.alphabet import Codes
from ggs.bio.euler import random_path
from ggs.bio.resequencing import align
from ggs.bio.resequencing._moves import Arrangement
from ggs.bio.resequencing._sweeps import Rearrangements, climb, survey
from ggs.bio.resequencing.graph import DeBruijnGraph
from ggs.bio.resequencing.model import (
    Draft,
    Planes,
    SubstitutionModel,
    both_strands,
    letters_in,
    sequence_planes,
    template_planes,
)
from ggs.bio.resequencing.state import SequenceState
from ggs.results import diagnostics
from ggs.results.trace import Columns, Trace
from ggs.run.kernel import Criterion, Kernel, Warmup

#: The most pairs of equal (k - 1)-mers for which a whole neighborhood is counted.
MAX_CHORDS = 200_000

_PLAUSIBLE = 12.0  # the fall in log f beyond which a move gets no window of its own
_INVERT = 3  # a kind of move
_ROUNDING = 1e-6  # differences in log f below this are not real
# Short sequences mix slowly but cheaply. On long ones a stuck chain stays stuck.
_SHORT, _DRAWS_PER_ESS = 500, (100, 4)
_WINDOWS, _LETTERS_PER_WINDOW = 2000, 200  # the most moves that a sweep tries
_PATIENCE, _LEAST_PATIENCE = 30_000_000, 16  # nanoseconds of rejections in a step, and rejections
_CANDIDATE, _LETTERS_PER_NS = 100, 16  # nanoseconds to score one, or to count one chord
_GROWING = 1.02  # a list of moves that grows by less is as good as complete
_SURVEYS = 8
_SWEEPS = 16  # between surveys


class Resequencer(Kernel[SequenceState, None]):
    """The Neighborhood Sampler on the sequences that have a spectrum.

    A chain starts from a draft, whose alignment gives the template that it is scored against.
    Moves keep the draft's k-mers, and so leave the likelihood of noisy counts as it was.
    """

    compiled = True
    state_type = SequenceState
    may_stand_still = True
    warmup_range = (500, 4000)

    def __init__(
        self,
        graph: DeBruijnGraph,
        reference: Codes,
        drafts: Callable[[np.random.Generator], Draft],
        model: SubstitutionModel,
        guided: bool,
        hops: int,
    ) -> None:
        self.graph, self.reference, self.drafts, self.model = graph, reference, drafts, model
        self.guided, self.hops = guided, hops
        self.draws_per_ess = _DRAWS_PER_ESS[len(reference) >= _SHORT]

    def __getstate__(self) -> dict[str, Any]:
        # Other processes only advance chains, and need none of the large tables.
        return {name: vars(self)[name] for name in ("model", "guided", "hops")}

    def settings(self) -> dict[str, Any]:
        spectrum = self.graph.spectrum
        return {
            "reference": self.reference,
            "spectrum": [spectrum.k, spectrum.words, spectrum.counts, spectrum.counted],
            "model": [self.model.alpha, self.model.log_matrix],
            "method": [self.guided, self.hops, self.graph.canonical],
        }

    def start(self, x0: Any, rng: np.random.Generator) -> SequenceState:
        k, draft = self.graph.k, self.drafts(rng)
        if self.guided:
            planes = draft.planes.copy()
        else:
            planes = sequence_planes(_random_start(draft.letters, k, rng), k, self.graph.canonical)
        state = SequenceState(
            planes=planes,
            length=len(draft.letters),
            blocks=draft.blocks,
            template=template_planes(draft.template),
            constant=self.model.constant(draft.template),
            moves=np.empty((0, 5), np.int32) if self.guided else None,
            best=planes.copy(),
            origin=planes[:2].copy(),
        )
        x = self.arrange(state)
        state.best_log_density = x.log_density
        state.history = np.array([x.log_density + state.constant])
        state.chords = x.chords()
        if not self.guided and state.chords > MAX_CHORDS:
            raise ValueError(
                f"the whole neighborhood is too large for start='random': {state.chords:,} "
                f"pairs of equal {k - 1}-mers, and the limit is {MAX_CHORDS:,}"
            )
        return state

    def arrange(self, state: SequenceState, planes: Planes | None = None) -> Arrangement:
        planes = state.planes if planes is None else planes
        return self.model.arrange(planes, state.template, state.length)

    def advance(
        self, state: SequenceState, tuning: None, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        space = Rearrangements(self.arrange(state), self.hops)
        # A step that gives up stays where it is, which is valid.
        cost = _CANDIDATE * (1 + (self.hops - 1) * state.chords) + state.length // _LETTERS_PER_NS
        patience = max(_PATIENCE // cost, _LEAST_PATIENCE)
        log_density, distance = space.run(state, draws, thin, patience, rng)
        state.evaluations += space.evaluations
        state.thin = thin
        return {"log_density": log_density + state.constant, "distance": distance}

    def tune(self, states: list[SequenceState], tuning: None, warmup: Warmup) -> tuple[None, int]:
        return None, self._next_window(states, warmup)

    def _next_window(self, states: list[SequenceState], warmup: Warmup) -> int:
        for state, columns in zip(states, warmup.last, strict=False):
            state.history = np.r_[state.history, columns["log_density"]]
        if self.guided:
            # Chains from one start share their windows, and take turns to look for more.
            twins = all(_same_start(state, states[0]) for state in states)
            surveyed = [states[warmup.windows % len(states)]] if twins else states
            growing = [self._add_windows(state) for state in surveyed]
            for state in states if twins else ():
                state.moves = surveyed[0].moves
            if warmup.limit is not None and warmup.windows >= _SURVEYS:
                return warmup.limit - warmup.steps
            more = warmup.limit is not None or (any(growing) and warmup.windows < _SURVEYS)
            return _SWEEPS * more
        if warmup.limit is None and warmup.last:
            # One window more once the chains have met, so that the climb is well behind them.
            levels = np.array([columns["log_density"] for columns in warmup.last])
            if levels.max(axis=1).min() >= np.median(levels, axis=1).max() - _ROUNDING:
                return self.next_window(warmup) if np.ptp(levels) > _ROUNDING else 0
        return self.next_window(warmup)

    def _add_windows(self, state: SequenceState) -> bool:
        """Give each plausible move from the chain's sequence a window; say if many were new."""
        known = state.moves
        assert known is not None
        room = _WINDOWS + state.length // _LETTERS_PER_WINDOW - len(known)
        kind, a, b, c, d = self._survey(state, state.planes, _PLAUSIBLE).T
        # A move and its inverse share a window.
        moves = np.column_stack([kind, a, np.minimum(b, a + d - c), np.maximum(c, a + d - b), d])
        moves = np.r_[known, moves]
        first = np.sort(np.unique(moves, axis=0, return_index=True)[1])
        state.moves = moves[first[: len(known) + room // 2]]
        return len(state.moves) > _GROWING * len(known)

    def _survey(self, state: SequenceState, planes: Planes, most: float) -> NDArray[np.int32]:
        """The moves that would lower log f by at most so much, the best first."""
        length, k = state.length, self.model.k
        moves, gains = survey(self.arrange(state, planes), most)
        if self.graph.canonical:
            # A swap between the strands is a transposition of the two laid end to end.
            doubled = (
                both_strands(planes, length, k - 2),
                both_strands(state.template, length, 0),
            )
            found, more = survey(self.model.arrange(*doubled, 2 * length), most)
            _, a, b, c, d = found.T
            c, d = 2 * length - k + 1 - d, 2 * length - k + 1 - c
            kept = (b - a == d - c) & ((b + k - 1 <= c) | (a == c)) & (d + k - 1 <= length)
            moves = np.r_[moves, np.column_stack([np.full_like(a, _INVERT), a, b, c, d])[kept]]
            gains = np.r_[gains, more[kept]]
        return moves[np.argsort(-gains, kind="stable")]

    def freeze(self, states: list[SequenceState], tuning: None) -> None:
        for state in states:
            state.clear_tally()

    def criteria(self) -> list[Criterion]:
        if not self.guided:
            return [Criterion("mixing", _unmixed)]
        # Guided chains that sit in different modes will not meet however long they run. That
        # shows in the confidence and in `converged`, but only their own noise lengthens the run.
        return [Criterion("noise", _noisy, decisive=False)]

    def mode(self, state: SequenceState) -> tuple[Codes, float]:
        """A chain's most probable sequence, and its log probability with its gaps."""
        planes = state.best.copy()
        x = self.arrange(state, planes)
        # On a long sequence no one draw is at its best everywhere at once.
        for _ in range(_SURVEYS if self.guided else 0):
            if not climb(x, self._survey(state, planes, -_ROUNDING)):
                break
        gaps = align.gap_score(state.blocks, state.length, len(self.reference))
        return letters_in(planes, state.length), x.log_density + state.constant + gaps


def _same_start(one: SequenceState, other: SequenceState) -> bool:
    return np.array_equal(one.origin, other.origin) and np.array_equal(one.blocks, other.blocks)


def _unmixed(trace: Trace, ess: float) -> dict[str, float]:
    found = {"log_density": diagnostics.diagnose(trace.log_density.round(6))}
    return diagnostics.shortfall(found, ess, may_stand_still=True)


def _noisy(trace: Trace, ess: float) -> dict[str, float]:
    """The quantities that vary too slowly within the chains, up to ``2 * ess`` draws."""
    if trace.log_density.shape[1] >= 2 * ess:
        return {}
    short = {}
    for name, values in trace.quantities().items():
        spread = values - values.mean(axis=1, keepdims=True)
        if np.ptp(spread) > _ROUNDING and (got := diagnostics.mean_error(spread)[1]) < ess:
            short[f"{name} (ESS {got:,.0f})"] = min(ess / got, 2 * ess / values.shape[1])
    return short


def _random_start(letters: Codes, k: int, rng: np.random.Generator) -> Codes:
    """A uniform draw from the sequences that have the spectrum of this one."""
    words, visits = np.unique(kmers.words_of(letters, k - 1)[0], return_inverse=True)
    nodes = visits.astype(np.int32)
    path = random_path(nodes[:-1], nodes[1:], len(words), nodes[0], nodes[-1], rng)
    if nodes[0] == nodes[-1]:
        path = np.roll(path, rng.integers(len(path)))
    return np.concatenate([letters[path[0] : path[0] + k - 1], letters[path + k - 1]])
