"""The modes found so far, and how the end of a climb becomes one of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous import fitting, laplace, mixture, proper
from ggs.continuous._mixture import Mixture
from ggs.continuous.climb import Climbs, Places, climb, divided
from ggs.continuous.domain import FAR, Domain, Evaluator
from ggs.continuous.exploration import SLACK, Budget, explore
from ggs.continuous.mixture import Fit, Peak
from ggs.continuous.symmetry import Symmetries

#: The share of the mass from which a mode changes an answer.
HEAVY = 0.01
_LIGHT = 2e-3  # under this share, a peak's normal is a good enough fit
_NEGLIGIBLE = 1e-5  # and under this one it is dropped
_DEEP = 12  # below the best, in log density or in a first guess at the log mass
_SAME_SUMMIT = 4  # squared distance, in sds: two summits cannot be closer
_INSIDE = 1e-6  # of its range or its size: how far a start is moved off a bound
_RUN_ESS = 2000  # that tuning is weighed against
# Each pair is so many, and so many more for each coordinate.
_SURVEY_DRAWS = 24, 4
_EXPLORING_CALLS = 400, 60  # at the least
_MOST_CALLS = 60_000, 30_000


class Atlas:
    """The fits of the modes, and the summits of all climbs.

    Parameters
    ----------
    box
        The domain of the climbs, which may be narrower than the density's.
    steps
        The most steps that a chain may make in tuning one mode.

    Attributes
    ----------
    fits : list of Fit
        Heaviest first, and of modes that differ only in their labels just one. Shares of the mass
        are among these.
    everyone : list of Fit
        Those, each followed by its copies under the other labellings.
    summits : Places
        Where climbs have ended, light places included.
    visits : ndarray
        The climbs that ended at each of those.
    """

    def __init__(
        self,
        density: Evaluator,
        box: Domain,
        rng: np.random.Generator,
        steps: float,
        symmetries: Symmetries,
        fits: Sequence[Fit] = (),
    ) -> None:
        self.density, self.box, self.rng, self.steps = density, box, rng, steps
        self.symmetries = symmetries
        self.size = size = len(box.lower)
        self.summits = Places(*(np.empty(shape) for shape in [(0, size), 0, (0, size), 0]))
        self.visits = np.empty(0, int)
        self._flaws: list[tuple[Peak, proper.Flaw]] = []
        self._rough: list[Peak] = []  # peaks that no normal fits, which await exploring
        self._places = self.summits  # of much mass, that climbs passed through
        self._keep(fits)

    def _keep(self, fits: Sequence[Fit]) -> None:
        """Make these the fits, less the negligible and those that are copies of heavier ones."""
        least = mixture.total_log_mass(fits) + math.log(_NEGLIGIBLE)
        self.fits: list[Fit] = []
        self.everyone: list[Fit] = []
        twins: list[Peak] = []
        for fit in sorted((f for f in fits if f.log_mass > least), key=lambda f: -f.log_mass):
            as_high = [one for one in twins if abs(one.log_density - fit.peak.log_density) < SLACK]
            if not self._within(fit.peak.point, as_high):
                copies = self.symmetries.copies(fit)
                twins += [one.peak for one in copies]
                self.fits.append(fit)
                self.everyone += [fit, *copies]
        self.log_mass = mixture.total_log_mass(self.fits)
        self._envelope = mixture.envelope(self.density.domain, self.everyone) if self.fits else None
        self._levels = np.array([fit.level for fit in self.everyone])

    def share(self, log_mass: float) -> float:
        """Of the mass, were this much to be added."""
        return math.exp(min(log_mass - self.log_mass, 0)) if self.fits else 1

    def excess(self, points: Vector, values: Vector) -> Vector:
        """By how much the log density exceeds what the fits explain."""
        if self._envelope is None:
            return np.where(values > -np.inf, np.inf, -np.inf)
        return values - self._envelope.at(np.ascontiguousarray(points))[0] - SLACK

    def _explains(self, x: Vector, value: float) -> bool:
        return not self.excess(x[None], np.array([value]))[0] > 0

    def known(self, points: Vector, values: Vector) -> NDArray[np.bool_]:
        """Which points lie within a fitted mode."""
        if self._envelope is None:
            return np.zeros(len(points), bool)
        bounds, nearest = self._envelope.at(np.ascontiguousarray(points))
        return np.asarray((values <= bounds + SLACK) & (values >= self._levels[nearest]))

    def _summit_at(self, points: Vector) -> NDArray[np.intp]:
        """The index of the summit at each point, or -1."""
        if not len(self.visits):
            return np.full(len(points), -1)
        z = self.box.difference(points[:, None], self.summits.points) / self.summits.scales
        squares = np.einsum("ijk,ijk->ij", z, z)
        return np.where(squares.min(axis=1) < _SAME_SUMMIT, squares.argmin(axis=1), -1)

    def follow(self, starts: Vector) -> float:
        """Climb from points, and fit the new modes. Returns the share of mass that is new."""
        if not len(starts):
            return 0
        span = np.where(np.isfinite(self.box.span), self.box.span, np.maximum(np.abs(starts), 1))
        starts = np.where(
            starts <= self.box.lower + 1 / FAR, self.box.lower + _INSIDE * span, starts
        )
        starts = np.where(
            starts >= self.box.upper - 1 / FAR, self.box.upper - _INSIDE * span, starts
        )
        if not len(starts := starts[self.density(starts) > -np.inf]):
            return 0
        least = self.summits.log_mass.max(initial=-np.inf) - _DEEP - self.size
        climbs = climb(
            self.density,
            self.box,
            starts,
            np.tile(self._shape(), (len(starts), 1, 1)),
            lambda x, values: self.known(x, values) | (self._summit_at(x) >= 0),
            least,
        )
        peaks = self._new_peaks(climbs)
        before = np.logaddexp.reduce([self.log_mass, *(one.log_mass for one in self._rough)])
        self._places = Places(*map(np.concatenate, zip(self._places, climbs.roomiest, strict=True)))
        self._rough += [peak for peak in peaks if not peak.regular]
        self._add_regular([peak for peak in peaks if peak.regular])
        new = np.logaddexp.reduce([-math.inf, *(peak.log_mass for peak in peaks)])
        return math.exp(new - np.logaddexp(new, before)) if peaks else 0

    def peaks(self) -> list[Peak]:
        """Those of the fits, and those that await exploring, heaviest first."""
        rough = sorted(self._rough, key=lambda one: -one.log_mass)
        return [fit.peak for fit in self.everyone] + rough

    def _shape(self) -> Vector:
        """The heaviest mode's covariance, in conditional sds. Its own climbs then take one step."""
        if not self.fits or not (peak := self.fits[0].peak).regular:
            return np.eye(self.size)
        root = peak.directions / peak.scales
        return np.asarray(root.T @ root)

    def _new_peaks(self, climbs: Climbs) -> list[Peak]:
        """Record the summits, and measure those that are new and may matter."""
        ends, peaks = climbs.ends, list(self._rough)
        best = max(climbs.roomiest.log_mass.max(), self.summits.log_mass.max(initial=-np.inf))
        top = max([ends.log_density.max(), *(peak.log_density for peak in self.peaks())])
        order = np.argsort(-ends.log_density)
        order = order[self.excess(ends.points, ends.log_density)[order] > 0]
        np.add.at(self.visits, (seen := self._summit_at(ends.points))[seen >= 0], 1)
        order = order[~climbs.arrived[order]]
        for i in order[~self._stalled(ends.rows(order))]:
            one = ends.rows(np.s_[i : i + 1])
            if (summit := self._summit_at(one.points)[0]) >= 0:
                self.visits[summit] += 1
                continue
            if climbs.stationary[i]:
                self.summits = Places(*map(np.concatenate, zip(self.summits, one, strict=True)))
                self.visits = np.append(self.visits, 1)
            x, value, scales, log_mass = (part[0] for part in one)
            light = log_mass < best - _DEEP - self.size and value < top - _DEEP
            if light or self._within(x, peaks):
                continue
            peak = laplace.approximate(self.density, self.box, x, value, scales, True)
            if not self._within(peak.point, peaks) and self._usable(peak):
                peaks.append(peak)
        return peaks[len(self._rough) :]

    def _stalled(self, ends: Places) -> NDArray[np.bool_]:
        """Which ends, highest first, lie on a ridge that rises to the nearest higher summit."""
        stalled = np.zeros(len(ends.points), bool)
        tops = np.vstack([self.summits.points, ends.points])
        z = self.box.difference(ends.points[:, None], tops) / ends.scales[:, None]
        higher = np.r_[self.summits.log_density, ends.log_density] > ends.log_density[:, None]
        squares = np.where(higher, np.einsum("ijk,ijk->ij", z, z), np.inf)
        least = squares.min(axis=1, initial=np.inf)
        if (i := np.flatnonzero((least > _SAME_SUMMIT) & (least < np.inf))).size:
            others = tops[squares[i].argmin(axis=1)]
            stalled[i] = ~divided(self.density, self.box, ends.points[i], others)
        return stalled

    def _within(self, x: Vector, peaks: list[Peak]) -> bool:
        gaps = (self.box.difference(x, peak.point) @ peak.inverse for peak in peaks)
        return any(z @ z < _SAME_SUMMIT for z in gaps)

    def _usable(self, peak: Peak) -> bool:
        if self._explains(peak.point, peak.log_density):
            return False
        if not (flaw := proper.flaw(self.density, self.box, peak)):
            return True
        # Far down a funnel's neck, rounding holds coordinates fast, and at last makes them one.
        in_a_neck = len(flaw.coordinates) > 1 or self.share(peak.log_mass) < _NEGLIGIBLE
        if not (flaw.held and in_a_neck and self.peaks()):
            self._flaws.append((peak, flaw))
        return False

    def flaw(self) -> tuple[Peak, proper.Flaw] | None:
        """The worst place found that cannot be sampled, unless it lies far below the modes."""
        worst = max(self._flaws, key=lambda pair: pair[0].log_density, default=None)
        return worst if worst and worst[0].log_density > self.depth() else None

    def depth(self) -> float:
        """The log density far below that of any draw."""
        levels = [fit.level for fit in self.fits[:1]] + [one.log_density for one in self._rough]
        return max(levels, default=-math.inf) - _DEEP

    def _add_regular(self, peaks: list[Peak]) -> None:
        """Keep each peak's normal. Any tuning waits until the neighbours are known."""
        fits = [laplace.fit_of(peak, self.density.domain) for peak in peaks]
        total = mixture.total_log_mass([*self.fits, *fits])
        light = [replace(f, settled=True) for f in fits if f.log_mass < total + math.log(_LIGHT)]
        surveyed = self._survey([f for f in fits if f.log_mass >= total + math.log(_LIGHT)])
        if peaks:
            self._keep(self.fits + light + surveyed)

    def _survey(self, fits: list[Fit]) -> list[Fit]:
        """The fits, corrected by importance sampling from all fits together."""
        if not fits:
            return fits
        domain, count = self.density.domain, int(np.dot(_SURVEY_DRAWS, [1, self.size]))
        points = np.vstack(
            [mixture.proposal(domain, [fit]).sample(self.rng, count) for fit in fits]
        )
        values, everyone = self.density(points), self.everyone + fits
        whole = Mixture(domain, everyone, np.array([fit.log_mass for fit in everyone]))
        log_ratios = np.where(values > -np.inf, values - whole.at(points)[0], -np.inf)
        surveyed = []
        for fit, rows in zip(fits, np.split(np.arange(len(points)), len(fits)), strict=True):
            top = log_ratios[rows].max()
            if top > -np.inf:
                ratios = np.exp(log_ratios[rows] - top)
                chosen = np.sort(self.rng.choice(rows, 4 * count, p=ratios / ratios.sum()))
                fit = replace(fit, log_mass=fit.log_mass + top + math.log(ratios.mean()))
                new = fitting.measured(fit, domain, points[chosen], values[chosen])
                called = np.mean(~np.isnan(points[rows, 0]))
                time = 2 * called * np.mean(ratios**2) / ratios.mean() ** 2 - 1
                fit = replace(
                    fit,
                    ceiling=fit.log_mass + math.log(ratios.max() / ratios.mean()),
                    draws=new.draws,
                    rates=replace(fit.rates, correlation_time=max(time, 1)),
                )
            surveyed.append(fit)
        return surveyed

    def seed(self, x: Vector, value: float, scales: Vector) -> bool:
        """Explore about a point that need be no summit, unless it is explained."""
        if self._explains(x, value) or any(value <= peak.log_density for peak, _ in self._flaws):
            return False
        peak = laplace.approximate(self.density, self.box, x, value, scales, False)
        if usable := self._usable(peak):
            self._explore(laplace.fit_of(peak, self.density.domain))
        return usable

    def explore_rough(self) -> bool:
        """Explore the heaviest peak that no normal fits, if any is left that may matter."""
        self._rough.sort(key=lambda peak: peak.log_mass)
        heaviest = max([self.log_mass, *(peak.log_mass for peak in self._rough)])
        if self._seed_place(heaviest + _DEEP / 2):  # the peaks are in a funnel's neck
            return True
        while self._rough:
            fit = laplace.fit_of(peak := self._rough.pop(), self.density.domain)
            if self._explains(peak.point, peak.log_density):
                continue
            # The curvature of a ridge or a shell misses about this much of its log mass.
            if self.share(peak.log_mass + self.size / 2 + 1) > HEAVY:
                self._explore(fit)
                return True
            self._keep([*self.fits, replace(fit, settled=True)])
        return False

    def refine(self) -> bool:
        """Tune the heaviest normal that would repay it, or else explore a place left out."""
        for fit in self.fits:
            saving = _RUN_ESS * self.share(fit.log_mass) * (fit.rates.correlation_time - 1)
            if not fit.settled and saving > np.dot(_EXPLORING_CALLS, [1, self.size]):
                self._explore(fit)
                return True
        return self._seed_place(self.log_mass + math.log(HEAVY))

    def _seed_place(self, least_log_mass: float) -> bool:
        order = np.argsort(-self._places.log_mass)
        for x, value, scales, log_mass in zip(*self._places.rows(order), strict=True):
            if not log_mass > least_log_mass:
                break
            self._places = self._places.rows(np.flatnonzero(self._places.log_mass < log_mass))
            if self.seed(x, value, scales):
                return True
        return False

    def _explore(self, fit: Fit) -> None:
        """Tune a fit, new or kept, to the mass about it that the others leave."""
        others = [one for one in self.everyone if one is not fit]
        rest = [one for one in self.fits if one is not fit]
        budget = Budget(np.dot(_MOST_CALLS, [1, self.size]), self.steps)
        # A peak far above all others is in a neck, whose mass shows only as chains work up it.
        top = max((one.peak.log_density for one in rest), default=-math.inf)
        beside = mixture.total_log_mass(rest)
        if not fit.peak.regular and fit.peak.log_density > top + _DEEP:
            beside = -math.inf
        tuned = explore(self.density, fit, others, beside, budget, self.rng)
        self._keep([*rest, replace(tuned, settled=True)])
