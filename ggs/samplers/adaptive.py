"""`ggs.sample`: slice steps along learned directions and ellipses, tuned in warm-up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from ggs.chains.diagnostics import mean_error
from ggs.chains.kernel import State, Warmup
from ggs.chains.options import RunOptions
from ggs.chains.trace import Trace, listing
from ggs.samplers import frames, warps
from ggs.samplers._slice import Bracket, Warp
from ggs.samplers.density import Vector, density_error
from ggs.samplers.frames import Frame
from ggs.samplers.slice import SliceFamily

MAX_DIMENSION = 1000
_FIRST_WINDOW = 8
_MAX_WARMUP = 10_000  # draws a chain, after which no window opens
_WIDTH = 7.0  # of a bracket on a standard normal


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
        state |= {"elliptical": 0.0, "bracketed": 1.0, "curvature_at": 0}
        _place(state, np.zeros(size, np.int8), state["u"], Frame(state["u"], np.eye(size)), 8.0)
        return state

    def tune(self, states: list[State], warmup: Warmup) -> int:
        if not warmup.last:
            for state in states:
                state["adapting"], state["bracket"] = True, int(Bracket.GROWING)
            return _FIRST_WINDOW
        size = states[0]["x"].size
        log_density = np.array([columns["log_density"] for columns in warmup.last])
        points = np.array([columns["draws"].reshape(-1, size) for columns in warmup.last])
        length = log_density.shape[1]
        if length < _FIRST_WINDOW:  # cut short by warmup=, and too short to learn from
            return 0
        heights = log_density - warps.apply(states[0]["warps"], points, *self._box.sides(size))[1]
        early, late = np.array_split(heights, 2, axis=1)
        rise = late.mean(axis=1) - early.mean(axis=1)
        behind = _laggards(states, late.mean(axis=1), rise, warmup.windows)
        noise = late.std(axis=1).min()
        climbing = warmup.windows < 2 or behind.any() or rise.mean() > 1 + max(size**0.5, noise)
        kept = np.s_[~behind, length // 2 if climbing else 0 :]
        mixing = _mixing(states, climbing)
        for state in states:
            state |= mixing
        calls, moves = np.sum([state["costs"][1::2] for state in states], axis=0)
        if warmup.limit is None and not climbing and moves > 100 and calls < 1.1 * moves:
            return 0  # ellipses seldom shrink, so the frame cannot be bettered
        z = self._refit(states, points[kept], log_density[kept], climbing)
        if warmup.limit is None and (warmup.steps >= _MAX_WARMUP or (not climbing and _enough(z))):
            return 0
        # On the way up each new frame helps more than a longer look does.
        return min(length + 3, 16 + 2 * size) if climbing else max(2 * length, 32)

    def freeze(self, state: State) -> None:
        state["adapting"], state["bracket"] = False, int(Bracket.STEPPING_OUT)

    def shortfall(self, trace: Trace, ess: float) -> dict[str, float]:
        if short := super().shortfall(trace, ess):
            return short
        # Bulk ESS misses one long stay in a tail, and a creep along a ridge that wider ones hide.
        series = {f"the spread of {name}": _spread(x) for name, x in trace.quantities().items()}
        series["log_density"] = trace.log_density
        found = {name: mean_error(values)[1] for name, values in series.items()}
        wanted = min(ess, 1000) / 5
        return {f"{name} (ESS {n:,.0f})": wanted / n for name, n in found.items() if n < wanted}

    def _refit(
        self, states: list[State], points: Vector, log_density: Vector, climbing: bool
    ) -> Vector:
        """Give all chains warps and a frame from the (chain, draw) points; return those as z."""
        first, size = states[0], points.shape[2]
        sides = self._box.sides(size)
        x, current = points.reshape(-1, size), np.array([state["x"] for state in states])
        kinds = warps.choose(np.r_[x, current], *sides)
        kinds = first["warps"] if kinds is None else kinds
        u, slopes = warps.apply(kinds, x, *sides)
        heights = log_density.ravel() - slopes
        # The old directions, stretched to the new warps, are the base on which the draws improve.
        old = np.ptp(warps.apply(first["warps"], x, *sides)[0], axis=0)
        changed = (kinds != first["warps"]) & (old > 0)
        directions = first["directions"] / np.where(changed, old, 1)
        directions *= np.where(changed, np.ptp(u, axis=0), 1)
        widths = np.exp(np.mean([np.log(state["widths"]) for state in states], axis=0))
        steps = directions * widths[:, None] / _WIDTH
        frame = frames.from_draws(Frame(u.mean(axis=0), steps if climbing else directions), u)
        frame = frames.from_heights(frame, u, heights) or frame
        rivals = [] if changed.any() or climbing else [Frame(first["centre"], directions)]

        spent = sum(state["evaluations"] for state in states)
        if spent - first["curvature_at"] > 2 * size**2:
            first["curvature_at"], first["warps"] = spent, kinds
            at = u[np.argmax(heights)] if climbing else frame.centre
            rivals += [
                self._walk(first, lambda walk: frames.from_curvature(walk.heights, at, steps))
            ]
        frame = min([frame, *filter(None, rivals)], key=lambda one: one.misfit(u, heights))
        self._check_proper(first, frame, u, kinds)

        dof, scale = (8.0, 1.0) if climbing else frame.student(u, heights)
        frame = Frame(frame.centre, frame.directions * scale)
        for state, own in zip(states, warps.apply(kinds, current, *sides)[0], strict=True):
            _place(state, kinds, own.copy(), frame, dof)
            state["widths"] = (
                np.full(size, _WIDTH) if climbing else np.minimum(widths, _WIDTH / scale)
            )
        return frame.whiten(u).reshape(points.shape)

    def _check_proper(self, state: State, frame: Frame, u: Vector, kinds: Any) -> None:
        """Notice the improper densities that no single line reveals."""
        names = self.labels(state) or [f"x[{i}]" for i in range(len(kinds))]
        ridge = np.abs(frame.axes[-1])
        logs = np.isin(kinds, [Warp.LOG_ABOVE, Warp.LOG_BELOW, Warp.LOGIT])
        if frame.spread[-1] < 1e-13:
            tied = [name for name, part in zip(names, ridge, strict=True) if part > 0.1]
            where = f"it does not fall off along a combination of {listing(tied)}"
        elif (sunk := logs & (np.quantile(np.abs(u), 0.9, axis=0) > 500)).any():
            where = f"its mass piles up without limit at a bound of {names[np.argmax(sunk)]}"
        else:
            return
        raise density_error(
            f"the density is flat or improper: near {{point}} {where}; add a prior", state["x"]
        )


def _spread(values: Vector) -> Vector:
    """Squared deviations, capped so that they have a variance whatever the tails."""
    sparse = values[:, :: -(-values.shape[1] // 2500)]
    centre = np.median(sparse)
    return np.minimum(np.abs(values - centre), np.quantile(np.abs(sparse - centre), 0.995)) ** 2


def _place(state: State, kinds: Any, u: Vector, frame: Frame, dof: float) -> None:
    """Express a chain in a frame, and clear what it measured in the last."""
    state |= {
        "warps": kinds,
        "centre": frame.centre,
        "directions": frame.directions,
        "dof": dof,
        "u": u,
        "z": frame.whiten(u),
        "jumps": np.zeros((2, len(u))),  # squared, in z: on lines and on ellipses
        "costs": np.zeros(4),  # evaluations on lines and on ellipses, then moves on each
        "turn": 0,
    }


def _laggards(states: list[State], height: Vector, rise: Vector, windows: int) -> Any:
    """Which chains are in places of negligible mass. Those that are stuck there are moved."""
    size = states[0]["x"].size
    # Height alone would favour a narrow mode over a wide one that holds as much.
    mass = height + [np.log(state["widths"]).sum() for state in states]
    gap = np.minimum(mass.max() - mass, height.max() - height)
    behind = gap > 20 + 2 * size
    leader = states[np.argmin(gap)]
    for i in np.flatnonzero(behind & (rise < gap / 10) & (windows > 3)):
        states[i] |= {key: np.copy(leader[key]) for key in ("x", "values", "widths")}
        states[i]["log_density"] = leader["log_density"]
    return behind & (gap > gap.min())


def _mixing(states: list[State], climbing: bool) -> dict[str, Any]:
    """How to mix the two kinds of move, from how far each went in the last window."""
    size = states[0]["x"].size
    jumps = np.sum([state["jumps"] for state in states], axis=0)
    calls, counts = np.sum([state["costs"] for state in states], axis=0).reshape(2, 2) + 1
    # Each kind is as good as its slowest direction. The better gets most of the evaluations.
    gains = (jumps.min(axis=1) / calls + 1e-300) ** 0.5
    share = np.clip(
        1 / (1 + min(gains[0] / gains[1], 1e3) ** 4), 0.1, 0.95 if calls[1] < 3 * counts[1] else 0.5
    )
    rates = np.array([1 - share, share]) * counts / calls
    rates /= rates.sum()
    if climbing:
        moves = size + 1 + size // 4
        return {"bracket": int(Bracket.GROWING), "moves": moves, "elliptical": 1 - size / moves}
    # Enough moves a draw for a correlation near 0.4: more draws would cost memory and add little.
    progress = float((rates / counts @ jumps).min()) / 2
    return {
        "bracket": int(Bracket.STEPPING_OUT),
        "bracketed": 0.125,
        "elliptical": float(rates[1]),
        "moves": int(np.clip(round(0.9 / max(progress, 1e-9)), 1, 20 * size)),
    }


def _enough(u: Vector) -> bool:
    """Whether a window of (chain, draw) points held enough to learn a frame from."""
    wanted = 150 + 10 * u.shape[2]
    if u.shape[0] * u.shape[1] < wanted:
        return False

    def reaches(values: Vector, ess: float) -> bool:
        return all(not mean_error(one)[1] < ess for one in np.moveaxis(values, 2, 0))

    # Chains that mix well apart are in separate modes, which more warm-up will not join.
    return reaches(u, wanted) or reaches(u - u.mean(axis=1, keepdims=True), 5 * wanted)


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
