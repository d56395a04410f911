"""A user's likelihood and priors, checked, and the states at which chains can start."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs._core import Target
from ggs.errors import density_error
from ggs.model._coordinates import RowsTarget
from ggs.model._maps import Priors
from ggs.model.columns import PriorColumns
from ggs.model.density import Density, Layout, check_repeatable, check_start
from ggs.model.parameters import Parameters
from ggs.model.priors import count_table
from ggs.model.undefined import is_floor
from ggs.results.trace import Columns

MAX_COMPONENT_PARAMETERS = 50
MAX_SHARED_PARAMETERS = 500

_START_ATTEMPTS = 2000  # finds a support that fills 1/200 of the priors in all but 1 run in 5,000
# Starts have one of the three smallest likely counts, as a needed component is found sooner
# than a tangle of extra ones goes. Failed attempts widen the choice.
_FIRST_COUNTS, _ATTEMPTS_A_COUNT = 3, 20
_LIKELY, _POSSIBLE, _LIKELY_ATTEMPTS = 5, 50, 100  # nats below the count's mode, and the switch
_OFF_THE_END = 0.999  # of a table's last score
_SAME_SCORE = 0.01  # the tables behind files of format 1 were right to this
_FAR_SCORE = 7  # a tail probability of 1e-12


@dataclass(frozen=True)
class Rows(Layout):
    """The flat vector is ``m`` shared parameters and then rows of ``d``."""

    d: int
    m: int

    def bind(self, function: Callable[..., Any]) -> Callable[[Vector], Any]:
        d, m = self.d, self.m
        return lambda x: function(x[m:].reshape(-1, d), x[:m])

    def point(self, x: Vector) -> Any:
        components = x[self.m :].reshape(-1, self.d)
        return {"components": components.tolist(), "shared": x[: self.m].tolist()}

    def count(self, x: Vector) -> int:
        """The rows in a flat vector."""
        return int(x.shape[-1] - self.m) // self.d

    def parameters(self, count: int) -> NDArray[np.int64]:
        """Which prior each entry of a flat vector has."""
        return np.r_[np.arange(self.m), np.tile(np.arange(self.m, self.m + self.d), count)]  # type: ignore[no-any-return]

    def entries(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where the shared parameters and then some rows are in a flat vector."""
        own = self.m + self.d * rows[:, None] + np.arange(self.d)
        return np.concatenate([np.arange(self.m), own.ravel()])

    def padded(self, z: Vector, count: int) -> Vector:
        """Scores for another count: the last rows are dropped, or the priors' medians added."""
        return np.concatenate([z, np.zeros(count * self.d)])[: self.m + count * self.d]

    def resized(self, z: Vector, count: int, rng: np.random.Generator) -> Vector:
        """Scores for another count: some rows are dropped at random, or drawn from the prior."""
        rows = z[self.m :].reshape(-1, self.d)
        kept = rows[np.sort(rng.permutation(len(rows))[:count])]
        new = rng.standard_normal((count - len(kept)) * self.d)
        return np.concatenate([z[: self.m], kept.ravel(), new])

    def stretched(self, z: Vector, count: int) -> Vector:
        """Scores for another count: each row copies the one that is as far along the list."""
        rows = z[self.m :].reshape(-1, self.d)
        along = (np.arange(count) + 0.5) * len(rows) / count
        return np.concatenate([z[: self.m], rows[along.astype(int)].ravel()])


def _parameters(what: str, priors: Any, least: int, most: int) -> Parameters:
    parameters = Parameters(priors, what)
    if not least <= (size := len(parameters.labels)) <= most:
        raise ValueError(f"{what} must have {least} to {most} parameters, not {size:,}")
    return parameters


class ComponentModel:
    """The arguments of `sample_components` that define the posterior."""

    def __init__(
        self,
        log_likelihood: Any,
        component: Mapping[str, Any],
        count: Any,
        shared: Mapping[str, Any],
    ) -> None:
        self.row = PriorColumns(_parameters("component", component, 1, MAX_COMPONENT_PARAMETERS))
        self.shared = PriorColumns(_parameters("shared", shared, 0, MAX_SHARED_PARAMETERS))
        self.component_names, self.shared_names = self.row.labels, self.shared.labels
        self.sums = [f"sum({name})" for name in self.component_names]
        if taken := {"count", "log_density", *self.sums} & set(shared):
            raise ValueError(
                f"a shared parameter cannot be named {taken.pop()!r}: the trace uses it"
            )
        self.density = Density(log_likelihood)
        self.layout = Rows(len(self.component_names), len(self.shared_names))
        self.count_prior = count_table(count)
        self.tables = self.shared.tables + self.row.tables

    def target(self) -> Target:
        """The log likelihood of a flat vector, for one thread."""
        target = self.density.target(self.layout)
        if self.shared.joint or self.row.joint:
            return RowsTarget(self.shared.transform, self.row.transform, target)
        return target

    def point(self, x: Vector) -> Any:
        """A flat vector as the user knows it."""
        shared, rows = x[None, : self.layout.m], x[self.layout.m :].reshape(-1, self.layout.d)
        return self.layout.point(np.append(self.shared.values(shared), self.row.values(rows)))

    def shown(self, columns: Columns) -> Columns:
        """A chain's record, with the values of joint priors in place of their coordinates."""
        shown = columns | {"draws": self.shared.values(columns["draws"])}
        if self.row.joint:
            shown["_components"] = rows = self.row.values(columns["_components"])
            draws = np.repeat(np.arange(len(columns["count"])), columns["count"])
            for name, values in zip(self.sums, rows.T, strict=True):
                shown[name] = np.bincount(draws, values, len(columns["count"])).astype(float)
        return shown

    def allows(self, count: int) -> bool:
        """Whether the prior allows a count."""
        return 0 <= count < len(self.count_prior) - 1 and self.count_prior[count] > -math.inf

    def fixed_at(self, count: int) -> ComponentModel:
        """The same model with only that count."""
        fixed = copy.copy(self)
        fixed.count_prior = count_table(count)
        return fixed

    def values(self, z: Vector) -> Vector:
        """The flat vector that has these normal scores, or one for each row of them."""
        priors, (d, m) = Priors(self.tables), (self.layout.d, self.layout.m)
        x = np.empty(z.shape)
        for index in range(m + d):
            entries = np.s_[..., index : index + 1 if index < m else None : d]
            x[entries] = priors.values(index, z[entries].flatten()).reshape(x[entries].shape)
        return x

    def has_priors_of(self, z: Vector, x: Vector, count_prior: Vector) -> bool:
        """Whether a stored state's scores, values and first log P(k) come of these priors."""
        low, high = self.values(z - _SAME_SCORE), self.values(z + _SAME_SCORE)
        own = self.count_prior[: len(count_prior)]
        same_counts = len(own) == len(count_prior) and np.allclose(own, count_prior)
        return same_counts and bool(np.all((low <= x) & (x <= high) | (np.abs(z) > _FAR_SCORE)))

    def start(
        self, x0: Any, target: Target, rng: np.random.Generator
    ) -> tuple[Vector, Vector, float]:
        """The scores, values and log likelihood of ``x0``, or of a possible draw of the priors."""
        z, x, value = self._first_possible(x0, target, rng)
        check_repeatable(self.point(x), value, target(x))
        return z, x, value

    def _first_possible(
        self, x0: Any, target: Target, rng: np.random.Generator
    ) -> tuple[Vector, Vector, float]:
        low = None  # a start that may be on a floor, which stands for -inf
        for attempt in range(_START_ATTEMPTS):
            given = x0 is not None and not attempt
            z = self.scores(x0) if given else self._drawn_start(rng, attempt)
            x = self.values(z)
            value = target(x) if given else float(target.rows(x[None])[0])
            if given:
                check_start(self.point(x), value)
            if (value > -math.inf and not is_floor(value)) or (low and -math.inf < value != low[2]):
                return low if low and low[2] > value else (z, x, value)
            if value > -math.inf:
                low = z, x, value
        raise density_error(
            f"the log likelihood is {low[2] if low else target(x):g} at all of "
            f"{_START_ATTEMPTS:,} draws from the priors, such as {{point}}; give an x0= where it "
            "is higher",
            self.point(low[1] if low else x),
        )

    def scores(self, start: Any) -> Vector:
        """The normal scores of ``(components, shared)``, which must be inside the priors."""
        d, m = self.layout.d, self.layout.m
        try:
            components, shared = (np.asarray(part, float) for part in start)
            if shared.size != m or (components.size and components.shape[1:] != (d,)):
                raise ValueError
        except (TypeError, ValueError):
            raise ValueError(
                f"start must be a pair: components of shape (k, {d}) and {m} shared values"
            ) from None
        x, count = np.r_[shared.ravel(), components.ravel()], components.size // d
        if not self.allows(count):
            raise density_error(
                "the count's prior rules out the start {point}", self.layout.point(x)
            )
        z = np.concatenate([self.shared.scores(x[:m]), *map(self.row.scores, x[m:].reshape(-1, d))])
        if np.isnan(z).any():
            raise density_error("the start {point} is outside the priors", self.layout.point(x))
        return z

    def _drawn_start(self, rng: np.random.Generator, attempt: int) -> Vector:
        logs = self.count_prior[:-1]
        depth = _LIKELY if attempt < _LIKELY_ATTEMPTS else _POSSIBLE
        counts = np.flatnonzero(logs > logs.max() - depth)
        count = int(rng.choice(counts[: _FIRST_COUNTS + attempt // _ATTEMPTS_A_COUNT]))
        return rng.standard_normal(self.layout.m + count * self.layout.d)

    def check_proper(self, z: Vector, x: Vector) -> None:
        """Refuse a state that the likelihood has driven to the very end of a prior's table."""
        ends = np.array(
            [(-np.inf, np.inf) if one.discrete else one.z[[0, -1]] for one in self.tables]
        )
        parameters = self.layout.parameters(self.layout.count(z))
        low, high = _OFF_THE_END * ends[parameters].T
        if (off := (np.abs(z) > _FAR_SCORE) & ((z < low) | (z > high))).any():
            name = (self.shared_names + self.component_names)[parameters[off.argmax()]]
            raise density_error(
                f"the posterior is improper, or lies where the prior of {name!r} has next to no "
                "mass: it ran to {point}",
                self.point(x),
            )
