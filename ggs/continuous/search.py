"""The search for every mode of a density that holds mass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ggs._arrays import Vector
from ggs.continuous import laplace, mixture, proper, starts
from ggs.continuous.atlas import HEAVY, Atlas
from ggs.continuous.domain import Evaluator
from ggs.continuous.mixture import Fit, Peak
from ggs.continuous.region import FromUnit, Region, walls, without_vast_bounds

_SCATTERED = 256, 512  # points: with open sides, and without
_RESCATTERS = 4  # doublings of those, while none has positive density
_RESCATTERED, _MOST_SCATTERED = 24, 1500  # before each wave: for each coordinate and summit
_RIVAL = 20  # the log of the ratio of masses within which a summit is a sign of more modes
_WALLED = 0.02  # the share of them with zero density from which walls are sought
_FIRST_WAVE, _WAVE = 4, 10  # climbs at a time
# Climbs that must find no heavy mode. While only one summit is known: with open sides, and
# without. With several: this many, or as many as it took to find the last.
_PATIENCE = 10, 20, 40
_FIND = 0.004  # the share of the mass, in one mode or in many, that counts as a find
_LEADING = 5e-4  # the share from which a mode's leads are followed
_LEADS = 4  # of each kind, from one mode
_BARREN_MODES = 3  # in a row, whose leads find nothing, after which no more are followed
_BARREN_SCANS = 3  # a scan meets a given alias with a chance of about 0.7
# A landscape is rugged if it has so many summits, and such a share of climbs end at a new one.
_RUGGED = 6, 0.3
_LEVEL = 1.5  # the range of log densities within which summits are level
_WIDENINGS = 2.0 ** np.arange(1, 7)
_WIDE_DRAWS = 160, 8  # so many, and so many more for each coordinate
_WIDE_MODES = 4
_MAX_SEEDS = 8
MAX_CLIMBS, MAX_MODES = 10_000, 1500


@dataclass(frozen=True)
class Found:
    """What a search ends with."""

    fits: list[Fit]  # heaviest first; none if the density was zero everywhere
    complete: bool  # False if it was still finding heavy modes when it had to stop
    flaw: tuple[Peak, proper.Flaw] | None
    trickle: float  # the share of the mass in its last, light modes: as much again may be unseen


def find_modes(
    density: Evaluator,
    points: Vector,
    rng: np.random.Generator,
    *,
    search: bool = True,
    from_unit: FromUnit | None = None,
    known: Sequence[Fit] = (),
    steps: float = math.inf,
    max_calls: float = math.inf,
) -> Found:
    """Fit the modes about some points, and all others that can be found.

    Parameters
    ----------
    points
        (n, d) starts. There may be none if the domain is finite or there is a prior.
    search
        False looks no further than the mass about the points.
    from_unit
        A prior, over which points are scattered in place of the domain.
    known
        The fits of an earlier search, which the points lie outside of. Nothing is scattered anew.
    steps
        The most steps that a chain may make in tuning one mode.
    max_calls
        The calls after which no new wave of climbs begins.
    """
    # Far from the mass, sums overflow and differences are undefined. Such points just lose.
    with np.errstate(all="ignore"):
        state = _Search(density, points, rng, from_unit, known, steps, search and not known)
        complete = state.run(points, search, max_calls)
        return Found(state.atlas.fits, complete, state.atlas.flaw(), state.trickle)


class _Search:
    """Chooses where to climb next."""

    def __init__(
        self,
        density: Evaluator,
        points: Vector,
        rng: np.random.Generator,
        from_unit: FromUnit | None,
        known: Sequence[Fit],
        steps: float,
        scatters: bool,
    ) -> None:
        self.density, self.rng, self.scatters = density, rng, scatters
        box = without_vast_bounds(density.domain)
        centre = np.median(points, axis=0) if len(points) else np.clip(0, box.lower, box.upper)
        self.region = Region(box, centre, from_unit)
        self.scatter = starts.Scatter(density.domain, rng)
        if scatters:
            self._scatter_first(points)
        self.atlas = Atlas(density, self.region.domain, rng, steps, known)
        # Climbs so far, and at the last heavy find: of all kinds, and from the scatter.
        self.climbs = self.last_heavy = self.scattered = self.last_find = 0
        self.barren_modes = self.barren_scans = self.scans = self.unexplored_scans = self.seeds = 0
        self.followed = [fit.peak for fit in known]  # whose leads have been followed
        self.widened: list[Peak] = []
        self.trickle = 0.0  # the share of the mass found since the last find

    def _scatter(self, count: int) -> tuple[Vector, Vector]:
        points = self.region.scatter(count, self.rng)
        values = self.density.find_floor(self.density(points))
        self.scatter.add(points, values)
        return points, values

    def _scatter_first(self, given: Vector) -> None:
        count = _SCATTERED[self.region.closed]
        values = self._scatter(count)[1]
        given = given[self.density(given) > -np.inf]
        for doubling in range(_RESCATTERS):
            if not len(self.scatter) + len(given):
                self._scatter(count * 2 ** (doubling + 1))
        witnesses = np.vstack([given, self.scatter.points])
        if self.region.closed or np.mean(values == -np.inf) < _WALLED or not len(witnesses):
            return
        box = walls(self.density, self.region, witnesses, self.rng)
        if (box.kinds != self.region.domain.kinds).any():
            self.region = replace(self.region, domain=box, centre=witnesses[0])
            self._scatter(_SCATTERED[self.region.closed])

    def run(self, points: Vector, search: bool, max_calls: float) -> bool:
        """Follow each source of starts until it is spent. False if a limit came first."""
        missed = self.atlas.fits[:1]  # if there is a fit, the points are draws that it missed
        self._follow(np.vstack([np.unique(points, axis=0), self.scatter.take(_FIRST_WAVE, [])]))
        for fit in missed:
            for x, value in zip(points, self.density(points), strict=True):
                self.atlas.seed(x, value, fit.peak.scales)
        if self.scatters:
            self._from_scatter()
        sources = (
            [self._from_scans, self._explore, self._from_leads, self._from_scatter]
            if search
            else []
        )
        while any(source() for source in sources) or self._finish():
            over = self.climbs > MAX_CLIMBS or self.density.calls > max_calls
            if sources and (over or len(self.atlas.fits) > MAX_MODES):
                sources = []
        return bool(sources) or not search or self.climbs > 2 * self.last_heavy

    def _follow(self, points: Vector) -> bool:
        """Climb from the points. True if the mass found since the last find makes another."""
        self.climbs += len(points)
        self.trickle += self.atlas.follow(points)
        if found := self.trickle > _FIND:
            self.last_heavy, self.trickle = self.climbs, 0
        return found

    def _holding(self, share: float) -> list[Peak]:
        return [fit.peak for fit in self.atlas.fits if self.atlas.share(fit.log_mass) > share]

    def _explore(self) -> bool:
        self.unexplored_scans = 0
        return not self.atlas.flaw() and self.atlas.explore_rough()

    def _from_scatter(self) -> bool:
        masses = self.atlas.summits.log_mass
        rivals = np.count_nonzero(masses > masses.max(initial=-np.inf) - _RIVAL)
        patience = _PATIENCE[self.region.closed or len(masses) > 1]
        if rivals > 1:
            patience = max(_PATIENCE[2], self.last_find)
        if not self.scatters or self.scattered - self.last_find >= patience:
            return False
        if self.atlas.flaw() and self.scattered:
            return False
        if rivals > 1 or len(self.scatter) < _WAVE:
            # Scoring a point costs far less than a climb, and a small basin needs many.
            self._scatter(min(_RESCATTERED * self.atlas.size * rivals + _WAVE, _MOST_SCATTERED))
        self.scatter.drop(self.atlas.known(self.scatter.points, self.scatter.values))
        wave = max(_WAVE, patience // 4)
        self.scattered += wave
        if self._follow(self.scatter.take(wave, self.atlas.peaks())):
            self.last_find, self.barren_modes = self.scattered, 0
        return True

    def _from_leads(self) -> bool:
        """Along the axes of a heavy mode, and at its mirror images."""
        followed = set(map(id, self.followed))
        fresh = [peak for peak in self._holding(_LEADING) if id(peak) not in followed]
        if not fresh or self.barren_modes >= max(_BARREN_MODES, len(followed) / 2):
            return False
        self.followed.append(peak := fresh[0])
        found = [
            starts.along_axes(self.density, self.region, peak, self.rng),
            starts.images(self.density, self.region.domain, peak, self.atlas.peaks(), self.rng),
        ]
        unknown = [points[~self.atlas.known(points, values)] for points, values in found]
        # Where modes are many, more leads are worth following.
        most = _LEADS * (1 if len(self.atlas.fits) < _RUGGED[0] else _LEADS)
        if len(leads := np.vstack([points[:most] for points in unknown])):
            self.barren_modes = 0 if self._follow(leads) else self.barren_modes + 1
        return True

    def _from_scans(self) -> bool:
        """Densely along the sharpest axis, where climbs keep ending in new places."""
        summits, visits = self.atlas.summits, self.atlas.visits
        rugged = len(visits) >= _RUGGED[0] and np.sum(visits == 1) > _RUGGED[1] * self.climbs
        # The summits of a shell or a ridge are level, and exploring will join them.
        if not (self.scans or (rugged and np.ptp(summits.log_density) > _LEVEL)):
            return False
        axes = starts.sharpest_axes(summits, self.region)
        if self.barren_scans >= _BARREN_SCANS + min(len(axes), _BARREN_SCANS) - 1:
            return False
        if self.unexplored_scans > _BARREN_SCANS and self._explore():
            return True
        heavy = summits.log_mass > summits.log_mass.max() + math.log(HEAVY)
        axis = axes[self.scans % len(axes)]
        picks = starts.dense_scan(self.density, self.region, summits, heavy, axis, self.rng)
        self.scans, self.unexplored_scans = self.scans + 1, self.unexplored_scans + 1
        if self._follow(picks):
            self.barren_scans = self.barren_modes = 0
        else:
            self.barren_scans += 1
        return True

    def _finish(self) -> bool:
        """Complete the tuning, and look about the heavy modes for mass that it leaves out."""
        if self._explore():
            return True
        return (
            bool(self.atlas.fits)
            and not self.atlas.flaw()
            and (self.atlas.refine() or self._widen())
        )

    def _widen(self) -> bool:
        """Importance sampling at growing scales: a broad base under a peak, or a mode near it."""
        peaks = self._holding(HEAVY)[:_WIDE_MODES]
        if self.seeds >= _MAX_SEEDS or all(any(p is q for q in self.widened) for p in peaks):
            return False
        self.widened += peaks
        domain, size = self.density.domain, self.atlas.size
        fits = [laplace.widened(peak, domain, by) for peak in peaks for by in _WIDENINGS]
        wide = mixture.proposal(domain, fits)
        points = wide.sample(self.rng, int(np.dot(_WIDE_DRAWS, [1, size])))
        values = self.density(points)
        missed = np.flatnonzero(self.atlas.excess(points, values) > 0)
        # One draw seldom lands where a broad part is densest, and so puts its mass too low.
        masses = values[missed] - wide.at(points[missed])[0] - math.log(len(points)) + size / 4
        if missed.size and self.atlas.share(masses.max()) > HEAVY:
            self.seeds += 1
            i = missed[np.argsort(-masses)[:_FIRST_WAVE]]
            self._follow(points[i])
            self.atlas.seed(points[i[0]], values[i[0]], peaks[0].scales)
            self.widened.clear()
        elif self.scatters and len(self.widened) == len(peaks) and not self.seeds:
            near = starts.Scatter(domain, self.rng)
            near.add(points, values)
            near.drop(self.atlas.known(near.points, near.values))
            if self._follow(near.take(_FIRST_WAVE, self.atlas.peaks())):
                self.last_find, self.barren_modes = self.scattered, 0
        return True
