"""The evidence for one count, by bridge sampling along a path of tempered distributions.

A mixture fitted to draws is the reference, whose integral is 1. Chains descend from the posterior
through posterior**power * reference**(1 - power) until they overlap fresh draws of the reference,
which often they do at once. Each two neighbours are bridged (Meng and Wong 1996).
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ggs._arrays import Vector
from ggs.components import mixture, moves, optimize
from ggs.components._mixture import Mixture
from ggs.components._modes import StateMixture, TemperedPosition
from ggs.components.joint import MAX_JOINT, fit_states, ranked
from ggs.components.mixture import Clusters
from ggs.components.model import ComponentModel
from ggs.components.optimize import NO_DENSITY
from ggs.components.state import ComponentState, JointMixture, Tuning
from ggs.components.tuning import apart, best_key, spread
from ggs.model._maps import Priors
from ggs.results.trace import Estimate

CHAINS = 24  # independent, so their spread gives the error to within 15%

_DRAWS, _BURN_IN = 32, 8  # a chain at each power; a draw's autocorrelation time is about 2.5
_REFERENCE_DRAWS = 8  # for each of the chains', since they cost one call each
_KEPT = 0.3  # of the ESS, when draws are reweighted to the next power
_OVERLAP = 0.04  # with the reference, of the 0.5 of equal distributions: 250 of its draws count
_ERROR = 0.05  # that is aimed for: 5% of the evidence
_MAX_GROWTH, _BUDGET = 16, 3_000_000  # of a second, longer descent: in draws, and in calls
_ROW_POINTS, _SPARE_CLUSTERS = 1500, 4  # as in warm-up
_WELL_FITTED = 32  # parameters, whose covariance from the pilot's draws is off by about a nat
_SHUFFLES, _AS_GOOD = 20, 0.04  # of each start; and the part that must fit, as for `_OVERLAP`
_LEAST_LEFT = 0.3  # of the power, after a step
_SATURATED = 40  # nats, beyond which the logistic function is 0 or 1


class Descent:
    """Chains that start at posterior draws. The model's count must be fixed."""

    def __init__(
        self,
        model: ComponentModel,
        tuning: Tuning,
        state: ComponentState,
        starts: Vector,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.rng, self.target = model, rng, model.target()
        self.here = TemperedPosition(
            self.target, model.layout, Priors(model.tables), model.count_prior, tuning.scales, True
        )
        self.key = self._key(starts)
        self.chain = moves.build(model, self.here, state, tuning)
        pilot, _ = self._sample(starts, 1, _DRAWS)
        self.starts = pilot[:, -1].copy()
        joint = self._refer_to(pilot.reshape(-1, starts.shape[1]), tuning.scales)
        if starts.shape[1] <= MAX_JOINT:
            self.chain = moves.build(model, self.here, state, replace(tuning, joint=joint))

    def _key(self, draws: Vector) -> int:
        """The column by which the reference ranks rows before it shuffles them, or -1 for neither.

        Shuffling covers every arrangement at once, which pays unless nearly all fit badly.
        """
        d, m = self.model.layout.d, self.model.layout.m
        if (count := self.model.layout.count(draws[0])) < 2:
            return -1
        many = np.repeat(draws, _SHUFFLES, axis=0)
        rows = many[:, m:].reshape(len(many), count, d)
        shuffled = np.array([self.rng.permutation(one).ravel() for one in rows])
        changes = self._values(np.c_[many[:, :m], shuffled]) - self._values(draws).repeat(_SHUFFLES)
        return best_key(rows) if np.exp(changes.clip(max=0)).mean() > _AS_GOOD else -1

    def _values(self, states: Vector) -> Vector:
        values = self.target.rows(self.model.values(states))
        return np.where(np.isnan(values), -np.inf, values)

    def _refer_to(self, draws: Vector, scales: Vector) -> JointMixture:
        """Fit the reference to draws, and return its part that the chains may jump by."""
        layout, key = self.model.layout, self.key
        count, m = layout.count(draws[0]), layout.m
        rows = spread(draws[:, m:].reshape(-1, layout.d), _ROW_POINTS)
        anchors = apart(rows, scales[m:], 2 * count + _SPARE_CLUSTERS)
        component = Mixture(mixture.fit(rows, anchors, scales[m:]))
        shared = Mixture(fit_states(draws[:, :m], layout, key, scales))
        whole = fit_states(draws, layout, key, scales)
        if draws.shape[1] > _WELL_FITTED:
            whole = self._with_normals(whole, ranked(draws, layout, key))
        joint = JointMixture(np.array([count]), np.ones(1), [whole], key)
        self.here.reference = StateMixture(joint, shared, component, 0, self.here.room)
        return joint

    def _with_normals(self, fitted: Clusters, draws: Vector) -> Clusters:
        """Add normals that need few draws: one with no correlation, and Laplace's."""
        mean, sds = draws.mean(axis=0), draws.std(axis=0).clip(min=np.finfo(float).eps)
        means, covariances = [mean], [np.diag(sds**2)]
        top = optimize.Summit(mean, float(self._values(mean[None])[0]), sds)
        if len(mean) <= optimize.MAX_NORMAL and top.log_likelihood > NO_DENSITY:
            normal = optimize.normal_at(self._values, top)
            means.append(normal.mean)
            covariances.append(normal.covariance)
        return mixture.extended(fitted, np.ones(len(means)), np.array(means), np.array(covariances))

    def _sample(self, starts: Vector, power: float, draws: int) -> tuple[Vector, Vector]:
        """Each chain's draws at a power, and the logs of their densities over the prior."""
        self.here.power = power
        states, values = [], []
        for start in starts:
            self.here.put(start)
            _, logs, _, (shared, rows, _) = self.chain.run(self.rng, _BURN_IN + draws, 1)
            states.append(np.c_[shared, rows.reshape(len(logs), rows.size // len(logs))][_BURN_IN:])
            values.append(logs[_BURN_IN:])
        return np.array(states), np.array(values)

    def _ratios(self, starts: Vector, power: float, draws: int) -> tuple[Vector, Vector]:
        """Where the chains end, and the logs of posterior over reference at their draws."""
        states, values = self._sample(starts, power, draws)
        reference = np.array([self.here.reference.log_ratios(chain) for chain in states])
        return states[:, -1].copy(), (values - reference) / power

    def _reference_ratios(self, draws: int) -> Vector:
        """The same logs for fresh draws of the reference, in a group for each chain."""
        ratios = np.full((CHAINS, draws), -np.inf)  # also for a draw that is no state
        for group in ratios:
            states = self.here.reference.sample(self.rng, draws)
            group[: len(states)] = self._values(states) - self.here.reference.log_ratios(states)
        return ratios

    def _descend(self, draws: int) -> Estimate:
        reference = self._reference_ratios(_REFERENCE_DRAWS * draws)
        power, total, errors = 1.0, 0.0, np.zeros(CHAINS)
        ends, ratios = self._ratios(self.starts, power, draws)
        while True:
            last, last_errors, overlap = bridge(power * reference, power * ratios)
            # No power reaches impossible draws. At 0 the overlap is over half the rest.
            if overlap >= min(_OVERLAP, (reference > NO_DENSITY).mean() / 3):
                error = float((errors + last_errors).std(ddof=1)) / math.sqrt(CHAINS)
                return Estimate(total + last, error, overlap * reference.size)
            # The draws cannot show the mass that opens up at a lower power, so no step is a leap.
            fall = min(_fall(ratios, power), (1 - _LEAST_LEFT) * power)
            power -= fall
            ends, lower = self._ratios(ends, power, draws)
            step, step_errors, _ = bridge(fall * lower, fall * ratios)
            total, errors, ratios = total + step, errors + step_errors, lower

    def log_evidence(self) -> Estimate:
        """The log of the likelihood's mean under the priors."""
        first = self._descend(_DRAWS)
        wanted = (first.mcse / _ERROR) ** 2 if first.ess else math.inf
        growth = min(wanted, _MAX_GROWTH, _BUDGET / self.target.evaluations)
        return self._descend(math.ceil(2 * growth) * _DRAWS // 2) if growth > 1 else first


def _fall(ratios: Vector, power: float) -> float:
    """How far the power can fall while the draws, reweighted, keep enough of their ESS."""
    from scipy.optimize import brentq

    def spare(log_fall: float) -> float:
        weights = np.exp(-math.exp(log_fall) * (ratios - ratios.min()))
        return float(weights.mean() ** 2 / np.square(weights).mean() - _KEPT)

    top = math.log(power)
    return power if spare(top) > 0 else math.exp(brentq(spare, top - _SATURATED, top, xtol=0.01))


def bridge(lower: Vector, upper: Vector) -> tuple[float, Vector, float]:
    """The log of the ratio of two densities' integrals, from (chain, draw) logs of their ratio.

    It also gives the error that each chain alone would make, to first order, and their overlap.
    """
    from scipy.optimize import brentq
    from scipy.special import expit

    def excess(guess: float) -> float:
        return float(expit(lower - guess).mean() - expit(guess - upper).mean())

    low, high = upper.min() - _SATURATED, max(upper.max(), lower.max()) + _SATURATED
    if excess(low) <= 0:
        return math.nan, np.full(len(lower), np.nan), 0.0
    found = float(brentq(excess, low, high))
    up, down = expit(lower - found), expit(found - upper)
    slope = (up * (1 - up)).mean() + (down * (1 - down)).mean()
    return found, (up.mean(axis=1) - down.mean(axis=1)) / slope, float(up.mean())
