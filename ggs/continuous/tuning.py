"""What `ggs.sample` learns from a window of its warm-up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.continuous import bends, frames, warps
from ggs.continuous._chart import Warp
from ggs.continuous._slice import Bracket
from ggs.continuous.frames import Frame
from ggs.errors import density_error, listing
from ggs.results.diagnostics import mean_error
from ggs.run.kernel import State, Warmup

_WIDTH = 7.0  # of a bracket on a standard normal
_COSTLY = 20_000  # evaluations in a window, beside which fitting a bend takes little time


def place(state: State, u: Vector, frame: Frame, dof: float) -> None:
    """Express a chain in a frame, and clear what it measured in the last."""
    state |= {
        "centre": frame.centre,
        "directions": frame.directions,
        "inverse": frame.inverse,
        # About 1% of a normal's draws have a coordinate this far from the centre.
        "tails": frame.scales * (2.6 + 0.3 * np.log(len(u))),
        "dof": dof,
        "u": u,
        "z": frame.whiten(u),
        "jumps": np.zeros((2, len(u))),  # squared, in z: on lines and on ellipses
        "costs": np.zeros((2, 2)),  # evaluations, then moves: on lines and on ellipses
        "turn": 0,
    }


class Window:
    """A finished window, whose methods retune the chains' states.

    Attributes
    ----------
    climbing : bool
        Whether some chain is still on its way to the mass.
    exact : bool
        Whether ellipses so seldom shrank that the frame cannot be bettered.
    """

    def __init__(self, states: list[State], warmup: Warmup, sides: tuple[Vector, Vector]) -> None:
        self.states, self.sides, self.size = states, sides, len(sides[0])
        log_density = np.array([columns["log_density"] for columns in warmup.last])
        points = np.array([columns["draws"].reshape(-1, self.size) for columns in warmup.last])
        heights = log_density - self._chart(points.reshape(-1, self.size))[1].reshape(
            len(states), -1
        )
        early, late = np.array_split(heights, 2, axis=1)
        rise = late.mean(axis=1) - early.mean(axis=1)
        behind = self._laggards(late.mean(axis=1), rise, may_move=warmup.windows > 3)
        noise = max(self.size**0.5, late.std(axis=1).min())
        self.climbing = bool(warmup.windows < 2 or behind.any() or rise.mean() > 1 + noise)
        kept = np.s_[~behind, early.shape[1] if self.climbing else 0 :]
        self.points, self.log_density = points[kept], log_density[kept]
        self.calls, self.moves = np.sum([state["costs"] for state in states], axis=0) + 1
        self.exact = (
            warmup.windows > 2
            and not self.climbing
            and self.moves[1] > max(100, self.calls[1] / 1.1)
        )

    def _chart(self, x: Vector) -> tuple[Vector, Vector]:
        """Rows of x as u, and log |du/dx|, under the chains' present warps and bend."""
        u, slopes = warps.apply(self.states[0]["warps"], x, *self.sides)
        if (bend := self.states[0]["bend"]) is None:
            return u, slopes
        straight, more = bends.apply(bend, u)
        return straight, slopes + more

    def _laggards(self, height: Vector, rise: Vector, may_move: bool) -> Any:
        """Which chains are in places of negligible mass. Those that are stuck there are moved."""
        # Height alone would favour a narrow mode over a wide one that holds as much.
        mass = height + [np.log(state["widths"]).sum() for state in self.states]
        gap = np.minimum(mass.max() - mass, height.max() - height)
        behind = (gap > 20 + 2 * self.size) & (gap > gap.min())
        leader = self.states[np.argmin(gap)]
        for i in np.flatnonzero(behind & (rise < gap / 10) & may_move):
            self.states[i] |= {key: np.copy(leader[key]) for key in ("x", "values", "widths")}
            self.states[i]["log_density"] = leader["log_density"]
        return behind

    def mix(self) -> None:
        """Set the mix of lines and ellipses from how far each kind of move went."""
        if self.climbing:
            moves = self.size + 1 + self.size // 4
            bracket, elliptical = Bracket.GROWING, 1 - self.size / moves
        else:
            jumps = np.sum([state["jumps"] for state in self.states], axis=0)
            # Each kind is as good as its slowest direction; the better gets most evaluations.
            lines, ellipses = jumps.min(axis=1) / self.calls + 1e-100
            most = 0.95 if self.calls[1] < 3 * self.moves[1] else 0.5
            share = np.clip(ellipses**2 / (lines**2 + ellipses**2), 0.1, most)
            rates = np.array([1 - share, share]) * self.moves / self.calls
            rates /= rates.sum()
            # Enough moves a draw for a correlation near 0.4: more draws would add little.
            progress = (rates / self.moves @ jumps).min() / 2
            most = self.size * max(2, self.points.shape[1] // 128)
            moves = int(np.clip(0.9 / max(progress, 1e-9), 1, most))
            bracket, elliptical = Bracket.STEPPING_OUT, float(rates[1])
        for state in self.states:
            state |= {"bracket": int(bracket), "moves": moves, "elliptical": elliptical}

    def refit(self, heights_at: Callable[[Vector], Vector], names: list[str]) -> bool:
        """Give all chains a new chart and frame. True if the window held enough to learn them.

        ``heights_at`` evaluates the log density of rows of u under the first chain's chart.
        """
        first, x = self.states[0], self.points.reshape(-1, self.size)
        current = np.array([state["x"] for state in self.states])
        old_warps, old_bend, old_u = first["warps"], first["bend"], self._chart(x)[0]
        kinds = warps.choose(np.r_[x, current], *self.sides)
        kinds = old_warps if kinds is None else kinds
        warped, bend = warps.apply(kinds, x, *self.sides)[0], None
        poor = self.calls.sum() > _COSTLY and self.calls[1] > 2 * self.moves[1]
        if not self.climbing and (poor or old_bend):
            bend = bends.choose(warped)
        for state in self.states:
            state |= {"warps": kinds, "bend": bend}
        u, slopes = self._chart(x)
        heights = self.log_density.ravel() - slopes

        # The old directions, stretched to the new chart, are the base on which the draws improve.
        widths = np.exp(np.mean([np.log(state["widths"]) for state in self.states], axis=0))
        changed = (kinds != old_warps) & (np.ptp(old_u, axis=0) > 0)
        directions = first["directions"] / np.where(changed, np.ptp(old_u, axis=0), 1)
        directions *= np.where(changed, np.ptp(u, axis=0), 1)
        if bend or old_bend:
            directions, widths[:], changed[:] = np.diag(u.std(axis=0) + 1e-100), _WIDTH, True
        steps = directions * widths[:, None] / _WIDTH
        base = Frame(first["centre"], steps if self.climbing else directions)
        frame = frames.from_draws(Frame(u.mean(axis=0), base.directions), u)
        frame = frames.from_heights(frame, u, heights) or frame
        rivals = [frame, None if changed.any() or self.climbing else base]
        spent = sum(state["evaluations"] for state in self.states)
        if spent - first["curvature_at"] > 2 * self.size**2:
            first["curvature_at"] = spent
            at = u[np.argmax(heights)] if self.climbing else frame.centre
            rivals.append(frames.from_curvature(heights_at, at, steps))
        frame = min(filter(None, rivals), key=lambda rival: rival.misfit(u, heights))
        _check_proper(first, frame, warped, names)
        if not self.climbing:
            frame = self._span_modes(frame, heights, heights_at)

        dof, scale = (8.0, 1.0) if self.climbing else frame.student(u, heights)
        frame = Frame(frame.centre, frame.directions * scale)
        widths = np.full(self.size, _WIDTH) if self.climbing else np.minimum(widths, _WIDTH / scale)
        for state, own in zip(self.states, self._chart(current)[0], strict=True):
            place(state, own.copy(), frame, dof)
            state["widths"] = widths.copy()
        # The mix of moves is only known once a bend has been tried.
        settled = not self.climbing and (old_bend is None) == (bend is None)
        return settled and _enough(frame.whiten(u).reshape(self.points.shape))

    def _span_modes(
        self, frame: Frame, heights: Vector, heights_at: Callable[[Vector], Vector]
    ) -> Frame:
        """Widen a frame to reach the modes that chains were once in but have all left.

        Otherwise a mode would be lost for good whenever one window happened to miss it.
        """
        seen = self.states[0]["seen"]
        seen = seen[((self.sides[0] < seen[:, 1:]) & (seen[:, 1:] < self.sides[1])).all(axis=1)]
        u, slopes = self._chart(seen[:, 1:])
        height = seen[:, 0] - slopes
        far = np.hypot.reduce(frame.whiten(u), axis=1, initial=0) > (30 + 4 * self.size) ** 0.5
        chosen = far & (height > heights.mean() - 10 - self.size)
        u, height = u[chosen], height[chosen]
        offsets = u[heights_at((u + frame.centre) / 2) < height - 2] - frame.centre  # past a valley
        if not len(offsets):
            return frame
        directions = np.r_[frame.directions, offsets / np.sqrt(4 * len(offsets))]
        return Frame(frame.centre + offsets.mean(axis=0) / 3, directions)


def _check_proper(state: State, frame: Frame, warped: Vector, names: list[str]) -> None:
    """Notice the improper densities that no single line reveals."""
    logs = np.isin(state["warps"], [Warp.LOG_ABOVE, Warp.LOG_BELOW, Warp.LOGIT])
    if frame.spread[-1] < 1e-13:
        tied = [name for name, part in zip(names, frame.axes[-1], strict=True) if abs(part) > 0.1]
        where = f"it does not fall off along a combination of {listing(tied)}"
    elif (sunk := logs & (np.mean(np.abs(warped) > 500, axis=0) > 0.1)).any():
        where = f"its mass piles up without limit at a bound of {names[np.argmax(sunk)]}"
    else:
        return
    raise density_error(
        f"the density is flat or improper: near {{point}} {where}; add a prior", state["x"]
    )


def _enough(z: Vector) -> bool:
    """Whether (chain, draw) points mixed well enough. Whitened, they hide no slow direction."""
    wanted = 150 + 10 * z.shape[2]
    if z.shape[0] * z.shape[1] < wanted:
        return False

    def reaches(values: Vector, ess: float) -> bool:
        return all(not mean_error(one)[1] < ess for one in np.moveaxis(values, 2, 0))

    # Chains that mix well apart are in separate modes, which more warm-up will not join.
    return reaches(z, wanted) or reaches(z - z.mean(axis=1, keepdims=True), 5 * wanted)
