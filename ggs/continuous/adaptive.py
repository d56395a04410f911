"""`ggs.sample`: slice steps along learned directions and ellipses, tuned in warm-up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from ggs._arrays import Vector
from ggs.continuous._slice import Bracket
from ggs.continuous.frames import Frame
from ggs.continuous.slice import SliceFamily
from ggs.continuous.tuning import Window, place
from ggs.results.diagnostics import mean_error
from ggs.results.trace import Trace
from ggs.run.kernel import State, Warmup
from ggs.run.options import RunOptions

MAX_DIMENSION = 1000
_FIRST_WINDOW = 8
_MAX_SEEN = 256
# Draws a chain after which no window opens: once at the mass, and on the way there.
_MAX_WARMUP, _MAX_CLIMB = 10_000, 50_000


class AdaptiveSliceSampler(SliceFamily):
    """The sampler behind `sample`, which describes it."""

    draws_per_ess = 100

    def __init__(
        self, log_density: Any, *, bounds: Any = None, names: Sequence[str] | None = None
    ) -> None:
        super().__init__([log_density], bounds, names)

    def start(self, x0: Any, rng: np.random.Generator) -> State:
        if (size := np.size(np.asarray(x0, dtype=object))) > MAX_DIMENSION:
            raise ValueError(f"x0 has {size:,} coordinates, and the limit is {MAX_DIMENSION:,}")
        state = super().start(x0, rng)
        state |= {
            "warps": np.zeros(size, np.int8),
            "bend": None,
            "elliptical": 0.0,  # the share of moves that follow an ellipse
            "bracketed": 0.125,  # the share of lines that step out; the rest only shrink
            "seen": np.empty((0, 1 + size)),  # log density and x of the chains between windows
            "curvature_at": 0,  # the evaluations spent when the curvature was last measured
        }
        place(state, state["u"], Frame(state["u"], np.eye(size)), 8.0)
        return state

    def tune(self, states: list[State], tuning: None, warmup: Warmup) -> tuple[None, int]:
        return None, self._tune(states, warmup)

    def _tune(self, states: list[State], warmup: Warmup) -> int:
        places = [[state["log_density"], *state["x"]] for state in states]
        states[0]["seen"] = np.r_[states[0]["seen"], places][:_MAX_SEEN]
        if not warmup.last:
            for state in states:
                state["adapting"], state["bracket"] = True, int(Bracket.GROWING)
            return _FIRST_WINDOW
        first, length = states[0], len(warmup.last[0]["log_density"])
        size = first["x"].size
        if length < _FIRST_WINDOW:  # cut short by warmup=, and too short to learn from
            return 0

        @np.errstate(**np.geterr())  # the user's function keeps the user's settings
        def heights_at(u: Vector) -> Any:
            return self._walk(first, lambda walker: walker.heights(u))

        # Fits to extreme values overflow, and then lose to their rivals.
        with np.errstate(all="ignore"):
            window = Window(states, warmup, self._box.sides(size))
            if not window.climbing:
                self._check_room(first, warmup)
            window.mix()
            if window.exact and warmup.limit is None:
                return 0
            enough = window.refit(heights_at, self._names_of(first))
        most = _MAX_CLIMB if window.climbing else _MAX_WARMUP
        if warmup.limit is None and (enough or warmup.steps >= most):
            return 0
        # On the way up each new frame helps more than a longer look does.
        return min(length + 3, 16 + 2 * size) if window.climbing else max(2 * length, 32)

    def freeze(self, states: list[State], tuning: None) -> None:
        for state in states:
            self._freeze(state)

    def _freeze(self, state: State) -> None:
        state["adapting"], state["bracket"] = False, int(Bracket.STEPPING_OUT)

    def shortfall(self, trace: Trace, ess: float) -> dict[str, float]:
        if short := super().shortfall(trace, ess):
            return short
        # Bulk ESS misses one long stay in a tail, and a creep along a ridge that wider ones hide.
        # Thinning can only lower an ESS, and keeps this check cheap on a long run.
        sparse = np.s_[:, :: -(-trace.log_density.shape[1] // 1000)]
        series = {
            f"the spread of {name}": _spread(x[sparse]) for name, x in trace.quantities().items()
        }
        series["log_density"] = trace.log_density[sparse]
        found = {name: mean_error(values)[1] for name, values in series.items()}
        wanted = min(ess, 1000) / 5
        short = {f"{name} (ESS {n:,.0f})": wanted / n for name, n in found.items() if n < wanted}
        # One visit to a tail can rule a short run's sd. There may be no true sd, so this stops.
        if (room := 40 * wanted / trace.log_density.size) > 1:
            for name, x in trace.quantities().items():
                error = mean_error(((x - x.mean()) / x.std()) ** 2)[0] / 2 if x.std() else 0
                if (factor := 1.25 * wanted * error**2) > 1:
                    short[f"the sd of {name} (to {error:.0%})"] = min(factor, room)
        return short


def _spread(values: Vector) -> Vector:
    """Squared deviations, capped so that they have a variance whatever the tails."""
    deviations = np.abs(values - np.median(values))
    return np.asarray(np.minimum(deviations, np.quantile(deviations, 0.995)) ** 2)


def sample(
    log_density: Any,
    x0: Any = None,
    *,
    bounds: Any = None,
    names: Sequence[str] | None = None,
    starts: Sequence[Any] | None = None,
    **options: Unpack[RunOptions],
) -> Trace:
    """Draw from a density on R^d, with no gradients and no tuning.

    The warm-up finds the mass and learns its shape. Then, with everything frozen, the chains mix
    slice steps along lines and along ellipses until they have converged.

    Parameters
    ----------
    log_density
        A Python, numba or ``LowLevelCallable`` function, of a float if ``x0`` is a number and of
        an array otherwise. It need not be normalised, and returns -inf where the density is zero.
    x0
        Any point where the density is positive.
    bounds
        ``(low, high)``, or one such pair for each coordinate; None leaves a side open. The
        density is never called outside them.
    names
        The names of the coordinates.
    starts
        A start for each chain, in place of ``x0``.
    **options
        See `RunOptions`.

    Raises
    ------
    DensityError
        If the density is zero at the start, is NaN or +inf anywhere, or is improper.
    ConvergenceError
        If the budget of draws ends first.
    """
    sampler = AdaptiveSliceSampler(log_density, bounds=bounds, names=names)
    return sampler.run(x0, starts=starts, **options)
