"""Distributions as tables, since a call to SciPy costs more than most likelihoods.

A table is a smooth monotone map from a standard normal score z to a value x. It is built by
integrating the log density, which every distribution computes quickly and, unlike the quantile
function, accurately far into its tails. Cells are cut until the density that the map implies is
the distribution's own.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.model._maps import Priors
from ggs.model.distributions import Distribution, quietly

# The error allowed in the log density: a hundred parameters then move ln Z by under 0.01.
_TOLERANCE = 1e-4
_RELATIVE_TOLERANCE = 1e-8  # far out, where rounding in the scores is more than that
_LEAST_LOG_MASS = -1e10  # where a table ends: rounding there exceeds the relative tolerance
_TOTAL_TOLERANCE = 2e-3  # in the log of the whole mass; more is a fault of the distribution

_OCTAVES = 2.0 ** np.arange(-498, 499)  # the squares of these are finite and not zero
NEAREST = float(_OCTAVES[0])  # to a bound at zero, that a value comes
_LEVELS = np.arange(1, 32) / 32  # the quantiles among the first knots
_NEAREST_OCTAVE = -8  # of the first knots about the median, in interquartile ranges
_INTEGER_STEPS = np.r_[np.arange(1024), 2.0 ** np.arange(10, 53)]  # doubles are exact to 2**53
_LEAST_ULPS = 64  # a narrower cell's width is mostly rounding
_EDGE_ULPS = 4  # a cell's ends are read this far inside it, clear of a jump at the knot

# Gauss-Legendre with 12 nodes is right to 1e-7 where the density falls by e**20. In a steeper
# cell it covers only that part, which holds all but 2e-9 of the mass.
(_NODES, _WEIGHTS), _MOST_FALL = np.polynomial.legendre.leggauss(12), 20.0
_PROBES = np.array([0, 0.21, 0.79, 1])  # the ends, and where a Hermite curve's slope errs most
_MOST_STRETCH = 100.0  # of a slope at a cell's end; only a pole or a zero asks for more
_LEAST_SCORE_STEP = 1e-6  # a smaller difference of scores has lost too many digits
_LOG_SLIGHT_MASS = -20.0  # less than this beyond a table's end is extrapolated

_MOST_PARTS, _PASSES = 16, 14  # 16**13 pins a jump down to rounding
_MOST_KNOTS = 100_000  # ordinary priors take 1,000 to 10,000
# Beyond six scores SciPy's densities are often noisy, and cutting would never end. There a cell
# is left alone once it is this small a part of its distance from the median or a bound.
_FAR_SCORE, _FINEST_FAR = 6, 2.0**-10
_OUTERMOST_SCORE = 40.0  # the normal's tail beyond it underflows
_LOG_ROOT_TAU = math.log(math.tau) / 2


class Table(NamedTuple):
    """The map from normal scores to a distribution's values."""

    z: Vector
    x: Vector  # at the knots z
    cells: Vector  # a row between each two knots, as `_maps.Cell` describes it
    discrete: bool = False
    lattice: float = math.nan  # if a number, x is rounded down to it plus an integer
    fingerprint: tuple[float, ...] = ()  # tells the distribution from others, on any machine

    def moved(self, shift: float, scale: float, low: float, high: float) -> Table:
        """The table of shift + scale * x, less the knots that round to a bound."""
        if (shift, scale) == (0, 1):
            return self
        x = shift + scale * self.x
        first, *_, last = np.flatnonzero(_clear_of(x, low, high))
        cells = self.cells[first:last] - [0, 0, math.log(scale)]
        return self._replace(z=self.z[first : last + 1], x=x[first : last + 1], cells=cells)


def step_table(values: Vector, masses: Vector) -> Table:
    """The table of a few values with their probabilities: each is a flat step."""
    values, masses = values[masses > 0].astype(float), masses[masses > 0]
    edges = _scores(np.log(masses))
    z = np.r_[-_OUTERMOST_SCORE, np.repeat(edges, 2), _OUTERMOST_SCORE]
    flat = np.ones((len(z) - 1, 3))
    return Table(z, np.repeat(values, 2), flat, True, math.nan, _rounded(values, masses))


def tabulate(given: Distribution) -> Table:
    """The table of a distribution without array parameters."""
    if hasattr(given.family, "xk"):  # rv_discrete(values=...)
        return step_table(given.family.xk + given.low - given.family.xk[0], given.family.pk)
    with quietly():
        if given.discrete:
            return _discrete_table(given)
        quantiles = given.quantiles(_LEVELS)
        lower, median, upper = quantiles[len(_LEVELS) // 4 :: len(_LEVELS) // 4 + 1]
        places = np.r_[quantiles, given.landmarks()]
        x = _first_knots(places, median, upper - lower, given.low, given.high)
        table = _Builder(given.what, given.logs, given.beyond, (given.low, given.high)).build(x)
    return table._replace(fingerprint=_rounded(quantiles[::2]))


def log_odds_table(a: float, b: float) -> Table:
    """The table of log(v / (1 - v)), where v is Beta(a, b). Neither v nor 1 - v underflows so."""
    from scipy.special import betaln, log_expit

    def logs(x: Vector) -> Vector:
        return np.asarray(a * log_expit(x) + b * log_expit(-x) - betaln(a, b))

    mode = math.log(a / b)
    with quietly():
        x = _first_knots(np.array([mode]), mode, math.sqrt(1 / a + 1 / b), -math.inf, math.inf)
        return _Builder("a Dirichlet prior", logs).build(x)._replace(fingerprint=(a, b))


def _rounded(*parts: Vector) -> tuple[float, ...]:
    """Single precision, so that another machine's rounding is not another distribution."""
    return tuple(np.concatenate(parts).astype("f4").tolist())


def _first_knots(places: Vector, middle: float, spread: float, low: float, high: float) -> Vector:
    """The given places, and knots that double their distance from the middle and each bound."""
    steps = _OCTAVES[spread * 2.0**_NEAREST_OCTAVE < _OCTAVES]
    x = np.r_[places, middle - steps, middle + steps, low + _OCTAVES, high - _OCTAVES]
    x = np.unique(x[np.abs(x) <= _OCTAVES[-1]])
    return np.asarray(x[_clear_of(x, np.maximum(low, np.r_[low, x[:-1]]), high)])


def _clear_of(x: Vector, low: float | Vector, high: float) -> NDArray[np.bool_]:
    """Which points lie between two limits by more than rounding."""
    least = np.maximum(_LEAST_ULPS * np.spacing(np.abs(x)), NEAREST / 2)
    return np.asarray((x - low >= least) & (high - x >= least))


def _discrete_table(given: Distribution) -> Table:
    bounds = [bound for bound in (given.low, given.high) if math.isfinite(bound)]
    # Only the mean and the bounds are cheap: SciPy finds some quantiles by adding up terms.
    lattice = (bounds[0] if bounds else float(given.quantiles(0.5))) % 1
    centres = np.floor(np.array([*bounds, given.mean()]) - lattice)
    x = (centres[:, None] + np.r_[-_INTEGER_STEPS, _INTEGER_STEPS]).ravel()
    x = np.unique(x[np.isfinite(x) & (given.low <= x + lattice) & (x + lattice <= given.high + 1)])

    def logs(x: Vector) -> Vector:
        """A density with the mass of k on [k, k + 1), tilted there to be nearly continuous."""
        whole = np.floor(x)
        points, inverse = np.unique(whole, return_inverse=True)
        before, own, after = (given.logs(points + lattice + step) for step in (-1, 0, 1))
        tilt = np.nan_to_num((after - before) / 2, posinf=0, neginf=0)
        middle = own - np.abs(tilt) / 2 - _log_mean_exp(np.abs(tilt))
        return np.asarray(middle[inverse] + tilt[inverse] * (x - whole - 0.5))

    table = _Builder(given.what, logs, None, (given.low, given.high), discrete=True).build(x)
    table = table._replace(x=table.x + lattice, discrete=True, lattice=lattice)
    typical = Priors([table]).values(0, np.array([-1.5, -0.5, 0.5, 1.5]))
    return table._replace(fingerprint=_rounded(typical, given.logs(typical)))


def _log_mean_exp(fall: Vector) -> Vector:
    """The log of the mean of exp(-t) over [0, fall]."""
    from scipy.special import exprel

    return np.asarray(np.log(exprel(-fall)))


def _scores(masses: Vector) -> Vector:
    """The normal scores between stretches that have these log masses, exact in both tails."""
    from scipy.special import ndtri_exp

    below = np.logaddexp.accumulate(masses)
    above = np.logaddexp.accumulate(masses[::-1])[::-1]
    tail = np.minimum(below[:-1], above[1:]) - above[0]
    return np.maximum.accumulate(np.where(below[:-1] < above[1:], 1, -1) * ndtri_exp(tail))


class _Builder(NamedTuple):
    """Cuts a log density into cells."""

    what: str
    logs: Callable[[Vector], Vector]
    beyond: Callable[[float, bool], float] | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    discrete: bool = False  # whether knots must be integers

    def build(self, x: Vector) -> Table:
        """The table that refines these knots."""
        found = self._measure(x[:-1], x[1:])
        for _ in range(_PASSES):
            held = np.flatnonzero(found[:, 0] > _LEAST_LOG_MASS)
            if not len(held):
                raise ValueError(f"{self.what} is too narrow or too wide for double precision")
            found, x = found[held[0] : held[-1] + 1], x[held[0] : held[-1] + 2]
            masses = np.r_[self._outside(x, found, 0), found[:, 0], self._outside(x, found, -1)]
            table, total = _join(x, masses, found[:, 1:])
            parts = self._parts(table, found[:, 1:] - total)
            if not len(parts) < parts.sum() < _MOST_KNOTS:
                break
            x, found = self._cut(x, found, parts)
        if not abs(total) < _TOTAL_TOLERANCE:
            raise ValueError(f"{self.what} integrates to {np.exp(total):.4g}, not to 1")
        return table

    def _measure(self, left: Vector, right: Vector) -> Vector:
        """For each cell, its log mass and then the log density at the probes."""
        from scipy.special import logsumexp

        probed = self._logs_at(_probes(left, right))
        width, rise = right - left, probed[:, -1] - probed[:, 0]
        span = width / np.maximum(np.nan_to_num(np.abs(rise), posinf=0) / _MOST_FALL, 1)
        centre = np.where(rise > 0, right - span / 2, left + span / 2)
        inner = self._logs_at(centre[:, None] + span[:, None] * _NODES / 2)
        return np.column_stack([logsumexp(inner, 1, _WEIGHTS / 2) + np.log(span), probed])

    def _logs_at(self, x: Vector) -> Vector:
        return self.logs(x.ravel()).reshape(x.shape)

    def _outside(self, x: Vector, found: Vector, side: int) -> float:
        """The log mass beyond the first knot or the last, as at a vague gamma's pole.

        The table gives that mass to the knot.
        """
        from scipy.special import logsumexp

        if self.discrete and math.isfinite(self.bounds[side]):
            return float(found[side, 0] - 2 * _MOST_FALL)  # none, but the score must be finite
        outer, inner = found[side, [-1, 1] if side else [1, -1]]
        # Exact for a power of the distance to a bound, and for an exponential tail.
        rate = (inner - outer) / np.diff(x)[side] + 1 / abs(x[side] - self.bounds[side])
        if not math.isfinite(mass := outer - np.log(rate)):
            mass = found[side, 0]
        if mass > _LOG_SLIGHT_MASS:
            missing = -np.expm1(logsumexp(found[:, 0]))
            if (exact := self.beyond(x[side], side < 0) if self.beyond else missing) > 0:
                return math.log(exact)
        return float(mass)

    def _parts(self, table: Table, probed: Vector) -> Vector:
        """Into how many parts each cell must be cut. The error falls as the cube of the width."""
        x, z = table.x, table.z
        implied = Priors([table]).log_densities(0, _probes(x[:-1], x[1:]).ravel())
        allowed = _TOLERANCE + _RELATIVE_TOLERANCE * np.nan_to_num(np.abs(probed), posinf=0)
        error = np.nan_to_num(np.abs(implied.reshape(probed.shape) - probed) / allowed).max(axis=1)
        anchors = np.r_[self.bounds, np.interp(0, z, x)]
        finest = np.maximum.reduce(
            [
                _FINEST_FAR * np.abs(x[:, None] - anchors).min(axis=1) * (np.abs(z) > _FAR_SCORE),
                _LEAST_ULPS * np.spacing(np.abs(x)),
                np.full(len(x), float(self.discrete)),
            ]
        )
        room = np.floor(np.diff(x) / np.maximum(finest[:-1], finest[1:]))
        return np.asarray(np.minimum(np.ceil(np.cbrt(error)), room).clip(1, _MOST_PARTS))

    def _cut(self, x: Vector, found: Vector, parts: Vector) -> tuple[Vector, Vector]:
        counts = parts.astype(int)
        place = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        steps = place * np.repeat(np.diff(x) / parts, counts)
        x = np.r_[np.repeat(x[:-1], counts) + (np.floor(steps) if self.discrete else steps), x[-1]]
        found, fresh = np.repeat(found, counts, axis=0), np.repeat(counts > 1, counts)
        found[fresh] = self._measure(x[:-1][fresh], x[1:][fresh])
        return x, found


def _probes(left: Vector, right: Vector) -> Vector:
    """The points of each cell at which the map is fitted and checked."""
    left = left + _EDGE_ULPS * np.spacing(np.abs(left))
    right = right - _EDGE_ULPS * np.spacing(np.abs(right))
    return np.asarray(np.outer(left, 1 - _PROBES) + np.outer(right, _PROBES))


def _join(x: Vector, masses: Vector, probed: Vector) -> tuple[Table, float]:
    """The map with these log masses outside and between the knots, and the log of their sum."""
    total, z = float(np.logaddexp.reduce(masses)), _scores(masses)
    normal = total - z * z / 2 - _LOG_ROOT_TAU
    # In a valley between two modes the score all but stands still, and the mass gives its step.
    small = masses[1:-1] - (normal[:-1] + normal[1:]) / 2
    log_slope = np.where(np.diff(z) > _LEAST_SCORE_STEP, np.log(np.diff(z)), small)
    log_slope -= np.log(np.diff(x))
    ends = np.exp(
        np.column_stack([normal[:-1], normal[1:]]) - probed[:, [0, -1]] + log_slope[:, None]
    )
    ends = np.nan_to_num(ends, nan=1).clip(1 / _MOST_STRETCH, _MOST_STRETCH)
    return Table(z, x, np.column_stack([ends, log_slope])), total
