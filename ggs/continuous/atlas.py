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
from ggs.continuous.climb import Climbs, Places, climb
from ggs.continuous.domain import FAR, Domain, Evaluator
from ggs.continuous.exploration import SLACK, Budget, explore
from ggs.continuous.mixture import Fit, Peak

#: The share of the mass from which a mode changes an answer.
HEAVY = 0.01
_LIGHT = 2e-3  # under this share, a peak's normal is a good enough fit
_NEGLIGIBLE = 1e-5  # and under this one it is dropped
_DEEP = 12  # below the best, in log density or in a first guess at the log mass
_SAME_SUMMIT = 4  # squared distance, in sds: two summits cannot be closer
_INSIDE = 1e-6  # of its range or its size: how far a start is moved off a bound
_UNSETTLED = 3  # the log of the factor by which a half-tuned fit may put its mass too low
_RUN_ESS = 2000  # that tuning is weighed against
# Each pair is so many, and so many more for each coordinate.
_SURVEY_DRAWS = 24, 4
_EXPLORING_CALLS = 400, 60  # at the least
_FIRST_CALLS = 1500, 300  # while a heavier mode may yet turn up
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
        Heaviest first.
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
        fits: Sequence[Fit] = (),
    ) -> None:
        self.density, self.box, self.rng, self.steps = density, box, rng, steps
        self.size = size = len(box.lower)
        self.summits = Places(*(np.empty(shape) for shape in [(0, size), 0, (0, size), 0]))
        self.visits = np.empty(0, int)
        self._flaws: list[tuple[Peak, proper.Flaw]] = []
        self._keep(fits)

    def _keep(self, fits: Sequence[Fit]) -> None:
        self.log_mass = mixture.total_log_mass(fits)
        least = self.log_mass + math.log(_NEGLIGIBLE)
        self.fits = sorted((f for f in fits if f.log_mass > least), key=lambda f: -f.log_mass)
        self._envelope = mixture.envelope(self.density.domain, self.fits) if self.fits else None
        self._levels = np.array([fit.level for fit in self.fits])

    def share(self, log_mass: float) -> float:
        """Of the mass, were this much to be added."""
        return math.exp(min(log_mass - self.log_mass, 0))

    def excess(self, points: Vector, values: Vector) -> Vector:
        """By how much the log density exceeds what the fits explain."""
        if self._envelope is None:
            return np.where(values > -np.inf, np.inf, -np.inf)
        return values - self._envelope.at(np.ascontiguousarray(points))[0] - SLACK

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
        """Climb from points, and fit the new modes. Returns the heaviest's mass over the best's."""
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
        before = {id(fit.peak) for fit in self.fits}
        self._fit_peaks(self._new_peaks(climbs))
        # The log mass of a place leaves out the normal's constant.
        roomiest = climbs.roomiest
        masses = roomiest.log_mass + self.size / 2 * math.log(2 * math.pi)
        for i in np.argsort(-masses):
            if self.share(masses[i]) > HEAVY:
                self.seed(roomiest.points[i], roomiest.log_density[i], roomiest.scales[i])
        new = [fit.log_mass for fit in self.fits if id(fit.peak) not in before]
        return math.exp(new[0] - self.fits[0].log_mass) if new else 0

    def _shape(self) -> Vector:
        """The heaviest mode's covariance, in conditional sds. Its own climbs then take one step."""
        if not self.fits or not (peak := self.fits[0].peak).regular:
            return np.eye(self.size)
        u = self.box.unconstrained(np.array([peak.point, np.nextafter(peak.point, np.inf)]))[0]
        root = peak.directions * np.hypot.reduce(peak.inverse, axis=1, initial=0)
        root = root * np.where(u[1] < u[0], -1, 1)
        return np.asarray(root.T @ root)

    def _new_peaks(self, climbs: Climbs) -> list[Peak]:
        """Record the summits, and measure those that are new and may matter."""
        ends, peaks = climbs.ends, list[Peak]()
        best = max(climbs.roomiest.log_mass.max(), self.summits.log_mass.max(initial=-np.inf))
        top = max([ends.log_density.max(), *(fit.peak.log_density for fit in self.fits[:1])])
        for i in np.argsort(-ends.log_density):
            one = Places(*(part[i : i + 1] for part in ends))
            if (summit := self._summit_at(one.points)[0]) >= 0:
                self.visits[summit] += 1
                continue
            if climbs.arrived[i] or self.excess(one.points, one.log_density)[0] < 0:
                continue
            if climbs.stationary[i]:
                self.summits = Places(*map(np.concatenate, zip(self.summits, one, strict=True)))
                self.visits = np.append(self.visits, 1)
            x, value, scales, log_mass = (part[0] for part in one)
            in_a_neck = log_mass < climbs.roomiest.log_mass[i] - _DEEP
            light = log_mass < best - _DEEP - self.size and value < top - _DEEP
            if in_a_neck or light or self._within(x, peaks):
                continue
            peak = laplace.approximate(self.density, self.box, x, value, scales, True)
            if not self._within(peak.point, peaks) and self._usable(peak):
                peaks.append(peak)
        return peaks

    def _within(self, x: Vector, peaks: list[Peak]) -> bool:
        gaps = (self.box.difference(x, peak.point) @ peak.inverse for peak in peaks)
        return any(z @ z < _SAME_SUMMIT for z in gaps)

    def _usable(self, peak: Peak) -> bool:
        if self.excess(peak.point[None], np.array([peak.log_density]))[0] < 0:
            return False
        if flaw := proper.flaw(self.density, self.box, peak):
            self._flaws.append((peak, flaw))
        return not flaw

    def flaw(self) -> tuple[Peak, proper.Flaw] | None:
        """The worst place found that cannot be sampled, unless it lies far below the modes."""
        worst = max(self._flaws, key=lambda pair: pair[0].log_density, default=None)
        return worst if worst and worst[0].log_density > self.depth() else None

    def depth(self) -> float:
        """The log density far below that of any draw."""
        return self.fits[0].level - _DEEP if self.fits else -math.inf

    def _fit_peaks(self, peaks: list[Peak]) -> None:
        """Keep a peak's normal where that serves, and explore the others, heaviest first."""
        fits = [laplace.fit_of(peak, self.density.domain) for peak in peaks]
        total = mixture.total_log_mass([*self.fits, *fits])
        # Curvature misses much of a ridge's or a shell's mass: as much as it did in the best mode.
        missed = total - max((fit.peak.log_mass for fit in [*self.fits[:1], *fits]), default=0)
        doubt = max(self.size / 2 + 1, missed)
        shares = [
            min(math.exp(min(fit.log_mass + doubt * (not fit.peak.regular) - total, 0)), 1)
            for fit in fits
        ]
        surveyed = [fit for fit, share in zip(fits, shares, strict=True) if share > _LIGHT]
        self._keep(self.fits + [f for f, s in zip(fits, shares, strict=True) if s <= _LIGHT])
        rough = []
        for fit in self._survey(surveyed):
            saving = (
                _RUN_ESS * math.exp(min(fit.log_mass - total, 0)) * (fit.rates.correlation_time - 1)
            )
            if fit.peak.regular and saving < np.dot(_EXPLORING_CALLS, [1, self.size]):
                self._keep([*self.fits, replace(fit, settled=True)])
            else:
                rough.append(fit)
        for fit in sorted(rough, key=lambda fit: -fit.log_mass):
            if self.excess(fit.peak.point[None], np.array([fit.peak.log_density]))[0] > 0:
                self._explore(fit, self.fits, _FIRST_CALLS)

    def _survey(self, fits: list[Fit]) -> list[Fit]:
        """The fits, corrected by importance sampling from all fits together."""
        if not fits:
            return fits
        domain, count = self.density.domain, int(np.dot(_SURVEY_DRAWS, [1, self.size]))
        points = np.vstack(
            [mixture.proposal(domain, [fit]).sample(self.rng, count) for fit in fits]
        )
        values, everyone = self.density(points), self.fits + fits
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
                time = max(time, 1 if fit.peak.regular else fit.rates.correlation_time)
                fit = replace(
                    fit,
                    ceiling=fit.log_mass + math.log(ratios.max() / ratios.mean()),
                    draws=new.draws,
                    rates=replace(fit.rates, correlation_time=time),
                )
            surveyed.append(fit)
        return surveyed

    def seed(self, x: Vector, value: float, scales: Vector) -> bool:
        """Explore about a point that need be no summit, unless it is explained."""
        if not self.excess(x[None], np.array([value]))[0] > 0:
            return False
        if any(value <= peak.log_density and value > self.depth() for peak, _ in self._flaws):
            return False
        peak = laplace.approximate(self.density, self.box, x, value, scales, False)
        if usable := self._usable(peak):
            self._explore(laplace.fit_of(peak, self.density.domain), self.fits, _FIRST_CALLS)
        return usable

    def _explore(self, fit: Fit, others: list[Fit], calls: tuple[int, int]) -> None:
        total = np.logaddexp(
            mixture.total_log_mass([f for f in self.fits if f is not fit]), fit.log_mass
        )
        share = max(math.exp(fit.log_mass - total), HEAVY)
        most = np.dot(calls, [1, self.size]) * math.sqrt(share if calls == _MOST_CALLS else 1)
        new = explore(self.density, fit, others, Budget(share, most, self.steps), self.rng)
        new = replace(new, settled=new.settled or calls == _MOST_CALLS)
        self._keep([*(f for f in self.fits if f is not fit), new])

    def refine(self) -> bool:
        """Finish tuning the heaviest fit that is half tuned and may matter, if there is one."""
        for fit in self.fits:
            if (
                not fit.settled
                and fit.rates.correlation_time > 2
                and self.share(fit.log_mass + _UNSETTLED) > HEAVY
            ):
                others = [
                    f
                    for f in self.fits
                    if f.settled and (f.peak.regular or f.log_mass > fit.log_mass)
                ]
                self._explore(fit, others, _MOST_CALLS)
                self._drop_covered(fit.peak)
                return True
        return False

    def _drop_covered(self, peak: Peak) -> None:
        """Drop the fits of parts of a mode that its own fit has since grown over."""
        if not (grown := [fit for fit in self.fits if fit.peak is peak]):
            return
        envelope = mixture.envelope(self.density.domain, grown)

        def covered(fit: Fit) -> bool:
            if fit.peak is peak or (fit.settled and fit.peak.regular):
                return False
            excess = self.density(fit.draws) - envelope.at(fit.draws)[0] - SLACK
            return bool(np.median(excess) < 0)

        self._keep([fit for fit in self.fits if not covered(fit)])
