"""The records of what `ggs.sample` learns: a fit to each mode, and the mix of moves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.continuous._mixture import Mixture
from ggs.continuous.domain import Domain
from ggs.continuous.preconditioner import Preconditioner
from ggs.model.transforms import Kinds

# A fit's weight is its mass to this power, which guards against a mass that was put too low.
_TEMPERING = 0.8


@dataclass(frozen=True)
class TriangularMap:
    """The map that triangular.py describes and learns."""

    centre: Vector
    scales: Vector
    order: NDArray[np.int64]  # of the coordinates, drivers first
    limits: Vector  # (2, drivers): drivers are clipped, so that nothing explodes
    slopes: Vector  # (d, 1 + drivers, d)
    log_scales: Vector  # (d, 1 + drivers)


@dataclass(frozen=True)
class Transform:
    """From the density's coordinates x to u, in which a mode is nearer a normal."""

    shift: Vector  # turns a periodic coordinate so that the mode is midway between its bounds
    kinds: Kinds  # then, a transform for each coordinate
    triangular: TriangularMap | None = None
    asinh: Vector | None = None  # (2, d): the centres and scales of the kinds that are ASINH


@dataclass(frozen=True)
class Student:
    """A Student-t component: ``u = centre + z @ directions``, with z standard."""

    centre: Vector
    directions: Vector
    inverse: Vector
    log_volume: float  # log |det directions|
    dof: float
    log_share: float = 0.0  # of its fit

    @classmethod
    def of(cls, shape: Preconditioner, dof: float, log_share: float = 0.0) -> Student:
        return cls(shape.centre, shape.directions, shape.inverse, shape.log_volume, dof, log_share)

    def scaled(self, factor: float) -> Student:
        volume = self.log_volume + len(self.centre) * math.log(factor)
        return replace(
            self,
            directions=self.directions * factor,
            inverse=self.inverse / factor,
            log_volume=volume,
        )


@dataclass(frozen=True)
class Rates:
    """How fast each kind of move mixes within one mode."""

    correlation_time: float  # of independent candidates alone, in candidates
    local: float  # effective draws for each call of the local moves
    cost: float  # calls a local move
    elliptical: float  # the share of local moves that follow an ellipse


@dataclass(frozen=True)
class Peak:
    """A summit of the density, and the normal that matches it there (Laplace's approximation)."""

    point: Vector
    log_density: float
    directions: Vector  # one sd long
    inverse: Vector
    log_mass: float
    regular: bool  # whether the density falls as that normal does

    @property
    def log_volume(self) -> float:
        return self.log_mass - self.log_density - len(self.point) / 2 * math.log(2 * math.pi)

    @property
    def sds(self) -> Vector:
        """The marginal sds."""
        return np.asarray(np.hypot.reduce(self.directions, axis=0, initial=0))

    @property
    def scales(self) -> Vector:
        """The conditional sds."""
        return np.asarray(1 / np.hypot.reduce(self.inverse, axis=1, initial=0))


@dataclass(frozen=True)
class Fit:
    """The approximation of one mode, or of a part of the mass that the others leave out.

    With q its normalised density, log f - log q is a point's log importance weight.
    """

    transform: Transform
    students: list[Student]
    peak: Peak
    log_mass: float
    ceiling: float  # a log importance weight that few of its draws exceed
    level: float  # a log density that few of its draws fall below
    draws: Vector  # a few, from which chains can start
    rates: Rates
    settled: bool = False  # whether more tuning would gain little

    @property
    def heaviest(self) -> Student:
        return max(self.students, key=lambda one: one.log_share)


@dataclass(frozen=True)
class Moves:
    """What one step of a chain is made of."""

    candidates: int  # independent draws from the mixture
    local: float  # slice moves, on average
    elliptical: float  # the share of those that follow an ellipse
    stuck: float  # the log importance weight above which every local move is made


def depth_of_draws(size: int) -> float:
    """How far below its top few draws of a normal fall, in log density: the mean and 3 sds."""
    return size / 2 + 2 * math.sqrt(size)


def total_log_mass(fits: Sequence[Fit]) -> float:
    return float(np.logaddexp.reduce([-math.inf, *(fit.log_mass for fit in fits)]))


def log_weights(fits: Sequence[Fit]) -> Vector:
    """The fits' normalised log weights in the proposal."""
    tempered = _TEMPERING * np.array([fit.log_mass for fit in fits])
    return np.asarray(tempered - np.logaddexp.reduce(tempered))


def proposal(domain: Domain, fits: Sequence[Fit]) -> Mixture:
    """The mixture from which candidates are drawn."""
    return Mixture(domain, fits, log_weights(fits))


def envelope(domain: Domain, fits: Sequence[Fit]) -> Mixture:
    """The fits, each raised to its ceiling. A density under it is one that they explain."""
    return Mixture(domain, fits, np.array([fit.ceiling for fit in fits]))


def plain(domain: Domain, point: Vector) -> tuple[Transform, Vector]:
    """The transform that only centres periodic coordinates on a point, and the point's u."""
    with np.errstate(invalid="ignore"):
        middle = np.where(domain.periodic, domain.lower / 2 + domain.upper / 2, point)
    return Transform(point - middle, np.zeros(len(point), np.int8)), middle
