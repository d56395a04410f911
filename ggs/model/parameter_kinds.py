"""The kinds of named parameter, each with the coordinates in which it is sampled.

The calls that a sampler needs depend on how near the posterior is to a normal. A parameter whose
prior is fairly even keeps its own scale: a sum's ridge is straight there, and the sampler takes
logs where they straighten a product's. Any other is sampled as its normal score.
"""

from __future__ import annotations

import functools
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs.model._coordinates import Kind
from ggs.model._maps import Priors
from ggs.model.distributions import Distribution, quietly
from ggs.model.priors import Angle, Ordered
from ggs.model.tables import NEAREST, Table, log_odds_table, step_table, tabulate

MAX_ELEMENTS = 1000  # of one parameter: as many as any sampler here takes in all

_LEAST_ULPS = 1000  # of its location, that a prior's scale must span
_MIDDLE_AND_ENDS = np.r_[-6, np.linspace(-2, 2, 9), 6]  # scores at which a prior is judged
# The range of the log density over that middle under which a prior keeps its own scale. It admits
# a half-Cauchy's 6.7, the heaviest tail in common use.
_EVEN = 7
_TIE = 1e-12  # the gap in scores between equal values, which must not lie on its bound
# Data cut off the upper side of a small weight's score z. Its coordinate is exp(_TILT * z), so that
# the sampler's choice among a log, a cube root and no transform can undo that skew. This value
# brought Dirichlet-multinomial posteriors nearest a normal, for concentrations of 0.02 to 1.
_TILT = 1.5
_SIMPLEX_TOLERANCE = 1e-6  # in the sum of given weights, which may be in single precision


class Rule(NamedTuple):
    """How one value comes from the coordinates. `_coordinates.Kind` describes each kind."""

    kind: Kind
    table: Table | None = None
    shift: float = 0
    scale: float = 1
    low: float = -math.inf  # the least value, and the greatest
    high: float = math.inf
    before: int = 0  # how many values of the same joint prior come before it
    tilt: float = 0
    factors: Sequence[float] = ()  # a row of a Cholesky factor
    periodic: bool = False

    @property
    def discrete(self) -> bool:
        return self.table is not None and self.table.discrete

    def bounds(self) -> tuple[float, float]:
        """The range of its coordinate."""
        if self.kind >= Kind.NORMAL:
            return 0 if self.kind == Kind.GAP or self.tilt else -math.inf, math.inf
        low, high = ((end - self.shift) / self.scale for end in (self.low, self.high))
        return (math.log(low), math.log(high)) if self.kind == Kind.LOG else (low, high)

    def row(self, table: int = 0) -> tuple[float, ...]:
        """The fields of the compiled rule, given the index of its table."""
        return (
            self.kind,
            table,
            self.shift,
            self.scale,
            self.low,
            self.high,
            self.before,
            self.tilt,
        )


@functools.cache
def _standard(name: str) -> Table:
    """The table of one of SciPy's distributions that has no shape."""
    from scipy import stats

    return tabulate(Distribution(name, getattr(stats, name)()))


def _normal(cube: Vector) -> Vector:
    from scipy.special import ndtri

    least = np.finfo(float).epsneg
    return np.asarray(ndtri(np.clip(cube, least, 1 - least)))


def _scores(table: Table | None, values: Any) -> Vector:
    return Priors([table]).scores(0, np.array(values, float, ndmin=1))


class Parameter(ABC):
    """A number or an array of them, with its prior."""

    shape: tuple[int, ...]
    rules: list[Rule]  # one for each element
    dtype: type = float

    @abstractmethod
    def coordinates(self, values: Vector) -> Vector:
        """The coordinates that give these flat values, with a NaN if the prior rules them out."""

    @abstractmethod
    def log_density(self, values: Vector) -> Vector:
        """The log prior of each row of flat values."""

    def from_unit(self, cube: Vector) -> Vector:
        """Rows of coordinates that follow the prior if those of ``cube`` are uniform."""
        return _normal(cube)

    # A sampler that needs independent priors has a column for each element: see `PriorColumns`.

    def column_rules(self) -> list[Rule]:
        """How the values come from the columns."""
        return self.rules

    def columns(self, values: Vector) -> Vector:
        """The columns that give these flat values."""
        return self.coordinates(values)

    def tables(self) -> list[Table]:
        """The prior of each column."""
        normal, unused = _standard("norm"), step_table(np.zeros(1), np.ones(1))
        return [normal if rule.kind >= Kind.FLAT else unused for rule in self.rules]


class Separate(Parameter):
    """A parameter whose elements are independent, and so their own columns."""

    def column_rules(self) -> list[Rule]:
        return [Rule(Kind.FLAT)] * len(self.rules)

    def columns(self, values: Vector) -> Vector:
        return values


class Fixed(Separate):
    """A number, or an array of them, that is not sampled."""

    def __init__(self, what: str, value: Any) -> None:
        array = np.asarray(value)
        if array.dtype.kind not in "fiub" or np.isnan(array).any() or not array.size:
            raise ValueError(f"{what} fixes it at {value!r:.80}, which is not a real number")
        self.shape = _checked(what, array.shape)
        self.dtype = float if array.dtype.kind == "f" else int
        self.rules = [Rule(Kind.FIXED, shift=one) for one in array.astype(float).flat]

    def coordinates(self, values: Vector) -> Vector:
        return np.full(int(list(values) != [rule.shift for rule in self.rules]), np.nan)

    def log_density(self, values: Vector) -> Vector:
        return np.zeros(len(values))

    def tables(self) -> list[Table]:
        return [step_table(np.array([rule.shift]), np.ones(1)) for rule in self.rules]


class Independent(Separate):
    """A SciPy distribution of one variable, or an array of them."""

    def __init__(self, given: Distribution, periodic: bool = False) -> None:
        self.shape, self._given = _checked(given.what, given.shape), given
        choose = functools.cache(_choose)
        self.rules = []
        for standard, shift, scale in given.elements():
            low, high = _inside(standard, shift, scale)
            rule = choose(standard)._replace(low=low, high=high)
            if rule.kind == Kind.FLAT:
                self.rules.append(rule._replace(periodic=periodic))
            else:
                self.rules.append(rule._replace(shift=shift, scale=scale))
        self.dtype = int if all(_whole(rule.table) for rule in self.rules) else float

    def coordinates(self, values: Vector) -> Vector:
        u = np.empty(len(values))
        for i, (rule, value) in enumerate(zip(self.rules, values, strict=True)):
            if rule.periodic:
                value = rule.low + (value - rule.low) % (rule.high - rule.low)
            u[i] = (value - rule.shift) / rule.scale
            if not rule.low <= value <= rule.high:
                u[i] = np.nan
            elif rule.kind == Kind.LOG:
                u[i] = np.clip(math.log(u[i]), *rule.bounds())
            elif rule.kind == Kind.SCORE:
                u[i] = _scores(rule.table, u[i])[0]
        return u

    def from_unit(self, cube: Vector) -> Vector:
        u = _normal(cube)
        for i, rule in enumerate(self.rules):
            if rule.kind in (Kind.FLAT, Kind.LOG):
                u[:, i] = np.interp(cube[:, i], [0, 1], rule.bounds())
            elif rule.kind == Kind.PLAIN:
                u[:, i] = Priors([rule.table]).values(0, u[:, i].copy())
        return u

    def log_density(self, values: Vector) -> Vector:
        with quietly():
            logs = self._given.logs(values.reshape(-1, *self.shape))
        return np.asarray(logs.reshape(values.shape).sum(axis=1))

    def tables(self) -> list[Table]:
        return [
            (rule.table or _standard(standard.name)).moved(shift, scale, rule.low, rule.high)
            for rule, (standard, shift, scale) in zip(
                self.rules, self._given.elements(), strict=True
            )
        ]


class Sorted(Parameter):
    """See `Ordered`. Its coordinates are the first normal score and the gaps after it.

    A value that the data pin down then lies on a straight ridge, however loose the others are.
    """

    def __init__(self, given: Distribution, size: int) -> None:
        self.shape, self._given = _checked(given.what, (size,)), given
        ((standard, shift, scale),) = given.elements()
        first = Rule(Kind.SCORE, tabulate(standard), shift, scale, *_inside(standard, shift, scale))
        self.rules = [first, *(first._replace(kind=Kind.GAP, before=i) for i in range(1, size))]
        self.dtype = int if _whole(first.table) else float

    def coordinates(self, values: Vector) -> Vector:
        first = self.rules[0]
        u = np.diff(_scores(first.table, (values - first.shift) / first.scale), prepend=0)
        u[1:] = np.where(u[1:] < 0, np.nan, np.maximum(u[1:], _TIE))
        return u

    def from_unit(self, cube: Vector) -> Vector:
        return np.diff(np.sort(_normal(cube)), prepend=0)

    def column_rules(self) -> list[Rule]:
        return [rule._replace(kind=Kind.INSERTED) for rule in self.rules]

    def columns(self, values: Vector) -> Vector:
        return np.cumsum(self.coordinates(values))

    def log_density(self, values: Vector) -> Vector:
        # Sorting gathers size! orders, less those that only exchange equal values.
        places = np.arange(values.shape[1])
        fresh = (np.diff(values, prepend=-np.inf) > 0) | (not self._given.discrete)
        repeats = places - np.maximum.accumulate(places * fresh, axis=1)
        with quietly():
            logs = self._given.logs(values) + np.log((places + 1) / (repeats + 1))
        return np.asarray(logs.sum(axis=1))


class Simplex(Parameter):
    """Dirichlet weights: each takes a Beta share of what those before it have left."""

    def __init__(self, what: str, alpha: Vector) -> None:
        if len(alpha) < 2 or not np.isfinite(alpha).all():
            raise ValueError(f"{what} must have two or more finite concentrations")
        self.shape, self._alpha = _checked(what, alpha.shape), alpha
        rest = np.cumsum(alpha[::-1])[::-1][1:]
        last = Rule(Kind.REMAINDER, low=NEAREST, high=math.nextafter(1, 0))
        stick = last._replace(kind=Kind.STICK, tilt=_TILT)
        self.rules = [
            *(stick._replace(table=one) for one in map(log_odds_table, alpha, rest)),
            last,
        ]

    def from_unit(self, cube: Vector) -> Vector:
        return np.exp(_TILT * _normal(cube))

    def coordinates(self, values: Vector) -> Vector:
        return np.exp(_TILT * self.columns(values)[:-1])

    def column_rules(self) -> list[Rule]:
        return [rule._replace(tilt=0) for rule in self.rules]

    def columns(self, values: Vector) -> Vector:
        if not (values.min() > 0 and abs(values.sum() - 1) < _SIMPLEX_TOLERANCE):
            return np.full(len(values), np.nan)
        log_odds = np.log(values[:-1] / np.cumsum(values[::-1])[::-1][1:])
        return np.append(list(map(_scores, [rule.table for rule in self.rules], log_odds)), 0)

    def log_density(self, values: Vector) -> Vector:
        constant = math.lgamma(self._alpha.sum()) - sum(map(math.lgamma, self._alpha))
        return np.asarray(constant + (np.log(values) * (self._alpha - 1)).sum(axis=1))


class Correlated(Parameter):
    """A multivariate normal."""

    def __init__(self, what: str, prior: Any) -> None:
        try:
            self._factor = np.linalg.cholesky(prior.cov)
        except np.linalg.LinAlgError:
            raise ValueError(f"{what} must have a positive definite covariance") from None
        self.shape, self._prior = _checked(what, prior.mean.shape), prior
        self.rules = [
            Rule(Kind.NORMAL, shift=mean, before=i, factors=self._factor[i, : i + 1].tolist())
            for i, mean in enumerate(prior.mean)
        ]

    def coordinates(self, values: Vector) -> Vector:
        return np.asarray(np.linalg.solve(self._factor, values - self._prior.mean))

    def log_density(self, values: Vector) -> Vector:
        return np.reshape(self._prior.logpdf(values), len(values))


def _checked(what: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    if (size := math.prod(shape)) > MAX_ELEMENTS:
        raise ValueError(f"{what} has {size:,} elements, and the limit is {MAX_ELEMENTS:,}")
    return shape


def _choose(given: Distribution) -> Rule:
    """The coordinate for a distribution, before its shift and scale."""
    if given.name == "uniform":
        return Rule(Kind.FLAT)
    if given.name == "norm":
        return Rule(Kind.NORMAL, factors=[1])
    table = tabulate(given)
    if given.name == "vonmises":
        return Rule(Kind.PLAIN, table, periodic=True)
    if given.name == "reciprocal":  # SciPy's class for loguniform
        return Rule(Kind.LOG, table)
    if given.discrete or given.name == "rv_histogram":  # whose score has no steps or gaps
        return Rule(Kind.SCORE, table)
    logs = given.logs(Priors([table]).values(0, _MIDDLE_AND_ENDS))
    middle, ends = logs[1:-1], logs[[0, -1]]
    even = np.ptp(middle) < _EVEN and ends.max() < middle.max() + 1  # and has no pole
    return Rule(Kind.PLAIN if even else Kind.SCORE, table)


def _inside(standard: Distribution, shift: float, scale: float) -> tuple[float, float]:
    """The least and greatest values, which for a density lie strictly inside its support."""
    low, high = shift + scale * standard.low, shift + scale * standard.high
    if standard.discrete:
        return low, high
    if scale < _LEAST_ULPS * math.ulp(shift):
        raise ValueError(f"{standard.what} is too narrow for double precision")
    low, high = np.where(np.isinf([low, high]), [low, high], np.nextafter([low, high], [high, low]))
    return float(low), float(high)


def _whole(table: Table | None) -> bool:
    return table is not None and table.discrete and not (table.x % 1).any()


def as_parameter(name: str, prior: Any) -> Parameter:
    """The parameter that a user's prior describes."""
    what, kind = f"the prior of {name!r}", type(prior).__name__
    if isinstance(prior, numbers.Number | np.generic) or type(prior) is np.ndarray:  # has no unit
        return Fixed(what, prior)
    if isinstance(prior, tuple | list):
        raise TypeError(
            f"{what} is {prior!r:.80}. For a range give scipy.stats.uniform(low, high - low); "
            "for several values, a distribution with array parameters, or a NumPy array to fix them"
        )
    if isinstance(prior, Angle):
        from scipy.stats import uniform

        period = np.subtract(prior.high, prior.low)
        return Independent(Distribution(what, uniform(prior.low, period)), periodic=True)
    if isinstance(prior, Ordered):
        return Sorted(Distribution(what, prior.prior), int(prior.size))
    if kind == "dirichlet_frozen":
        return Simplex(what, np.asarray(prior.alpha, float))
    if kind == "multivariate_normal_frozen":
        return Correlated(what, prior)
    if type(prior).__module__ == "scipy.stats._multivariate":
        raise TypeError(
            f"{what} must be of one variable, or a dirichlet or multivariate_normal with its "
            "parameters given. Add any other joint density to the log likelihood, over a wide prior"
        )
    return Independent(Distribution(what, prior))
