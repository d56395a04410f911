"""The search for every mode of a density that holds mass."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ggs._arrays import Vector
from ggs.continuous import leads, proper, scan, starts, surroundings
from ggs.continuous.atlas import HEAVY, Atlas
from ggs.continuous.domain import Evaluator
from ggs.continuous.mixture import Fit, Peak
from ggs.continuous.region import FromUnit, Region, walls, without_vast_bounds
from ggs.continuous.symmetry import MAX_MODES, Symmetries

_SCATTERED = 256, 512  # points: with open sides, and without
_WALLED = 0.02  # the share of them with zero density from which walls are sought
_RESCATTERS = 4  # doublings of those, while none has positive density
_RESCATTERED, _MOST_SCATTERED = 24, 1500  # before each wave: for each coordinate and summit
_RIVAL = 20  # the log of the ratio of masses within which a summit is a sign of more modes
_FIRST_WAVE, _WAVE, _MOST_WAVE = 4, 20, 256  # climbs at a time
# Climbs that must find no heavy mode. While only one summit is known: with open sides, and
# without. With several: this many, or as many as it took to find the last.
_PATIENCE = 10, 20, 40
_FIND = 0.004  # the share of the mass, in one mode or in many, that counts as a find
_LEADING = 5e-4  # the share from which a mode's leads are followed
_LEADS = 4  # of each kind, from one mode
_BARREN_MODES = 3  # in a row, whose leads find nothing, after which no more are followed
_BARREN_SCANS = 3  # in a row: one finds a given alias more often than not
# A landscape is rugged if it has this many summits, of which two were reached just once, so that
# more are unseen (Chao 1984).
_RUGGED = 4
_LEVEL = 1.5  # the range of log densities within which summits are level
_SURROUNDED = 8  # of the heaviest modes
_MAX_SEEDS = 8  # among the draws about those
MAX_CLIMBS = 10_000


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
        state.run(points, search, max_calls)
        complete = state.complete and state.atlas.symmetries.complete
        return Found(state.atlas.everyone, complete, state.atlas.flaw(), state.trickle)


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
        symmetries = Symmetries(density, sought=scatters or bool(known))
        self.atlas = Atlas(density, self.region.domain, rng, steps, symmetries, known)
        self.mirrors = leads.Mirrors(density, self.region.domain)
        self.climbs = self.last_find = 0  # so far, and at the last find
        self.trickle = 0.0  # the share of the mass found since then
        self.scattered = self.scattered_at_find = 0  # the same, of the climbs from the scatter
        self.followed = [fit.peak for fit in known]  # whose leads have been followed
        self.barren_modes = self.barren_scans = 0  # since the last find
        self.scans = self.seeds = 0
        self.complete = True
        self.surroundings: list[surroundings.Draws] = []
        self.compared = 1  # the heavy modes, when points were last drawn among them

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

    def run(self, points: Vector, search: bool, max_calls: float) -> None:
        """Follow each source of starts until all are spent, or a limit comes first."""
        missed = self.atlas.fits[:1]  # if there is a fit, the points are draws that it missed
        self._follow(np.vstack([np.unique(points, axis=0), self.scatter.take(_FIRST_WAVE, [])]))
        for fit in missed:
            for x, value in zip(points, self.density(points), strict=True):
                self.atlas.seed(x, value, fit.peak.scales)
        if search:
            self._wave()
        sources = self._scan, self._explore, self._wave, self._among_modes
        while (search and any(source() for source in sources)) or self._finish():
            over = self.climbs > MAX_CLIMBS or self.density.calls > max_calls
            if search and (over or len(self.atlas.everyone) > MAX_MODES):
                self.complete, search = self.climbs > 2 * self.last_find, False

    def _follow(self, points: Vector) -> None:
        """Climb from the points."""
        self.climbs += len(points)
        self._note(self.atlas.follow(points))

    def _note(self, share: float) -> None:
        """Take note of new mass, which with that since the last find may make another."""
        self.trickle += share
        if self.trickle > _FIND:
            self.last_find, self.scattered_at_find = self.climbs, self.scattered
            self.trickle, self.barren_modes, self.barren_scans = 0, 0, 0

    def _holding(self, share: float) -> list[Peak]:
        return [fit.peak for fit in self.atlas.fits if self.atlas.share(fit.log_mass) > share]

    def _explore(self) -> bool:
        before = self.atlas.log_mass
        if explored := not self.atlas.flaw() and self.atlas.explore_rough():
            self._note(1 - self.atlas.share(before))
        return explored

    def _wave(self) -> bool:
        """Climb from all sources at once, which fills a pool. False if all are spent."""
        if self.atlas.flaw() and self.scattered:
            return False
        found = [*self._from_scatter(), *self._from_leads(), *self._from_surroundings()]
        if found:
            self._follow(np.vstack(found))
        return bool(found)

    def _from_scatter(self) -> Iterator[Vector]:
        masses = self.atlas.summits.log_mass
        rivals = int(np.count_nonzero(masses > masses.max(initial=-np.inf) - _RIVAL))
        patience = _PATIENCE[self.region.closed or len(masses) > 1]
        if rivals > 1:
            patience = max(_PATIENCE[2], self.scattered_at_find)
        if self.scatters and (left := patience - self.scattered + self.scattered_at_find) > 0:
            if rivals > 1 or len(self.scatter) < patience:
                # Scoring a point costs far less than a climb, and a small basin needs many.
                self._scatter(min(_RESCATTERED * self.atlas.size * (rivals + 1), _MOST_SCATTERED))
            self.scatter.drop(self.atlas.known(self.scatter.points, self.scatter.values))
            self.scattered += (count := min(left, max(_WAVE, patience // 2), _MOST_WAVE))
            yield self.scatter.take(count, self.atlas.peaks())

    def _from_leads(self) -> Iterator[Vector]:
        """Along the axes of heavy modes, and at their mirror images."""
        followed, atlas = set(map(id, self.followed)), self.atlas
        if self.barren_modes >= max(_BARREN_MODES, len(followed) / 2):
            return
        fresh = [peak for peak in self._holding(_LEADING) if id(peak) not in followed]
        for peak in fresh[: min(1 + len(followed) // 2, _MOST_WAVE // _LEADS)]:
            self.followed.append(peak)
            self.barren_modes += 1
            along = leads.along_axes(self.density, self.region, peak, self.rng)
            if (heaviest := peak is atlas.fits[0].peak) and self._rugged():
                self.mirrors.learn(peak, scan.sharpest_axes(atlas.summits, self.region))
            mirrored = self.mirrors.images(peak, heaviest)
            for points, values in along, mirrored:
                new = ~atlas.known(points, values)
                yield starts.unforetold(points[new], values[new], atlas.peaks(), atlas.box)[:_LEADS]

    def _from_surroundings(self) -> Iterator[Vector]:
        for one in self._surround():
            yield self._oddest(one.points, one.log_density)

    def _among_modes(self) -> bool:
        """Look for one more where modes are few. It costs most, so it comes last."""
        peaks = [peak for peak in self._holding(HEAVY) if peak.regular]
        if self.scans or not self.compared < len(peaks) <= _SURROUNDED:
            return False
        self.compared = len(peaks)
        self._follow(self._oddest(*surroundings.among(self.density, peaks, self.rng)))
        return True

    def _oddest(self, points: Vector, values: Vector) -> Vector:
        """A few of the points that are in no known mode, to climb from."""
        peaks, box = self.atlas.peaks(), self.atlas.box
        new = np.flatnonzero(~self.atlas.known(points, values) & (values > -np.inf))
        odd = new[starts.oddest(points[new], values[new], peaks, box)[:_LEADS]]
        return starts.unforetold(points[odd], values[odd], peaks, box)

    def _surround(self) -> list[surroundings.Draws]:
        """Draw about each of the heaviest peaks that has no draws about it yet."""
        peaks = self._holding(HEAVY)[:_SURROUNDED]
        done = {id(one.peak) for one in self.surroundings}
        fresh = [
            surroundings.about(self.density, peak, len(peaks), self.rng)
            for peak in peaks
            if id(peak) not in done
        ]
        self.surroundings += fresh
        return fresh

    def _rugged(self) -> bool:
        """Whether climbs keep ending in new places, or once did."""
        heights, visits = self.atlas.summits.log_density, self.atlas.visits
        unseen = len(visits) >= _RUGGED and np.sum(visits == 1) >= 2
        # The summits of a shell or a ridge are level, and exploring will join them.
        return bool(self.scans or (unseen and np.ptp(heights) > _LEVEL))

    def _scan(self) -> bool:
        """Densely along the sharpest axis of a rugged density."""
        if not self._rugged():
            return False
        summits = self.atlas.summits
        axes = scan.sharpest_axes(summits, self.region)
        if self.barren_scans >= _BARREN_SCANS + min(len(axes), _BARREN_SCANS) - 1:
            return False
        if found := [*self._from_leads()]:  # twins that came later would renew the patience
            self._follow(np.vstack(found))
            return True
        # Exploring waits for a few scans, lest it be spent on a peak that the next dwarfs.
        if self.scans > _BARREN_SCANS and self._explore():
            return True
        heavy = summits.log_mass > summits.log_mass.max() + math.log(HEAVY)
        axis = axes[self.scans % len(axes)]
        self.scans, self.barren_scans = self.scans + 1, self.barren_scans + 1
        points, values = scan.dense_scan(self.density, self.region, summits, heavy, axis, self.rng)
        self._follow(starts.unforetold(points, values, self.atlas.peaks(), self.atlas.box))
        return True

    def _finish(self) -> bool:
        """Complete the tuning, and then explore the mass about the heavy modes that it omits."""
        if self._explore():
            return True
        if not self.atlas.fits or self.atlas.flaw():
            return False
        return self.atlas.refine() or self._seed_surroundings()

    def _seed_surroundings(self) -> bool:
        """A broad base under a peak, say."""
        self._surround()
        for peak, points, values, masses in self.surroundings:
            masses = np.where(self.atlas.excess(points, values) > 0, masses, -np.inf)
            i = masses.argmax()
            if self.seeds < _MAX_SEEDS and self.atlas.share(masses[i]) > HEAVY:
                self.seeds += 1
                self._follow(points[i : i + 1])
                self.atlas.seed(points[i], values[i], peak.scales)
                values[i] = -np.inf
                return True
        return False
