"""One interface to SciPy's frozen distributions and its newer random variables."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ggs._arrays import Vector


@contextmanager
def quietly() -> Iterator[None]:
    """Silence SciPy, which warns of overflow far out in a tail."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


class Distribution:
    """A SciPy distribution of one variable, whose parameters may be arrays.

    Parameters
    ----------
    what
        How messages name it.
    prior
        The user's object.
    """

    def __init__(self, what: str, prior: Any) -> None:
        self.what, self.prior = what, prior
        self.family = getattr(prior, "dist", prior)
        kinds = {cls.__name__ for cls in type(self.family).__mro__}
        self.discrete = bool(kinds & {"rv_discrete", "DiscreteDistribution"})
        # By its class, since a user's own distribution may take any name.
        own = type(self.family).__module__.startswith("scipy.")
        self.name = type(self.family).__name__.removesuffix("_gen") if own else ""
        try:
            self._log_density = prior.logpmf if self.discrete else prior.logpdf
            with quietly():
                low, high = prior.support()
                self.shape: tuple[int, ...] = np.shape(self._log_density(low))
        except (AttributeError, TypeError):
            raise TypeError(
                f"{what} must be a SciPy distribution of one variable with its parameters given, "
                f"such as scipy.stats.poisson(3) or scipy.stats.uniform(0, 10), not {prior!r:.80}"
            ) from None
        except ValueError as error:
            raise ValueError(f"{what} has invalid parameters: {error}") from None
        if self.name == "laplace":  # SciPy takes the log of its density, which underflows
            from scipy.stats import gennorm

            self._log_density = gennorm(1, **_arguments(prior)).logpdf
        if not (np.all(low <= high) and math.prod(self.shape)):
            raise ValueError(f"{what} has invalid parameters, such as a scale that is not positive")
        self._arguments = _arguments(prior) if "rv_generic" in kinds else None
        self.low, self.high = float(np.min(low)), float(np.max(high))
        if self.name == "vonmises" and self._arguments and not self.shape:
            # SciPy repeats it along the whole line.
            centre, reach = self._arguments["loc"], math.pi * self._arguments["scale"]
            self.low, self.high = float(centre - reach), float(centre + reach)

    def elements(self) -> Iterator[tuple[Distribution, float, float]]:
        """For each element, a distribution without arrays, and the shift and scale to apply to it.

        Elements that differ only in those two get the same object.
        """
        if self.discrete and not self.shape:
            yield self, 0, 1
            return
        if self._arguments is None:
            yield from self._new_elements()
            return
        arrays = {key: np.broadcast_to(value, self.shape) for key, value in self._arguments.items()}
        known: dict[tuple[float, ...], Distribution] = {}
        for index in np.ndindex(self.shape):
            shapes = {key: array[index].item() for key, array in arrays.items()}
            shift, scale = (0, 1) if self.discrete else (shapes.pop("loc"), shapes.pop("scale"))
            if not math.isfinite(shift + scale):
                raise ValueError(f"{self.what} must have a finite loc and scale")
            if (key := tuple(shapes.values())) not in known:
                known[key] = Distribution(self.what, self.family(**shapes) if key else self.family)
            yield known[key], shift, scale

    def _new_elements(self) -> Iterator[tuple[Distribution, float, float]]:
        from scipy import stats

        prior = self.prior
        if self.name in ("Normal", "StandardNormal"):
            yield from Distribution(self.what, stats.norm(prior.mu, prior.sigma)).elements()
        elif self.name == "Uniform":
            yield from Distribution(self.what, stats.uniform(prior.a, prior.b - prior.a)).elements()
        else:
            for index in np.ndindex(self.shape):
                yield (_Element(self, index) if index else self), 0, 1

    def _call(self, method: Any, x: Vector) -> Vector:
        return np.asarray(method(x), float)

    def _method(self, old: str, new: str, x: Any) -> Vector:
        method = getattr(self.prior, old, None) or getattr(self.prior, new)
        return self._call(method, np.asarray(x, float))

    def logs(self, x: Vector) -> Vector:
        """The log density or mass; -inf where SciPy gives none."""
        try:
            values = self._call(self._log_density, x)
        except OverflowError:  # some raise it far out in a tail
            if len(x) == 1:
                return np.full(x.shape, -np.inf)
            return np.concatenate([self.logs(half) for half in np.array_split(x, 2)])
        return np.where(values < np.inf, values, -np.inf)

    def quantiles(self, levels: Any) -> Vector:
        """The inverse of the distribution function."""
        return self._method("ppf", "icdf", levels)

    def beyond(self, x: float, upper: bool) -> float:
        """The probability above x, or below it."""
        return float(self._method("sf", "ccdf", x) if upper else self._method("cdf", "cdf", x))

    def mean(self) -> float:
        """The mean, which may be infinite or NaN."""
        return float(self.prior.mean())

    def landmarks(self) -> Vector:
        """Places that a search might miss: a histogram's edges, and a mixture's components."""
        edges = getattr(self.family, "_hbins", None)
        if edges is not None and self._arguments:
            return np.asarray(self._arguments["loc"] + self._arguments["scale"] * edges, float)
        parts = getattr(self.prior, "components", [])
        return np.ravel([[*part.support(), *part.icdf([0.001, 0.5, 0.999])] for part in parts])


class _Element(Distribution):
    """One element of a newer random variable, whose parameters SciPy does not give out."""

    def __init__(self, whole: Distribution, index: tuple[int, ...]) -> None:
        vars(self).update(vars(whole))
        self.shape, self._index = (), index
        self.low, self.high = (
            float(np.broadcast_to(bound, whole.shape)[index]) for bound in whole.prior.support()
        )

    def _call(self, method: Any, x: Vector) -> Vector:
        values = method(x.reshape(x.shape + (1,) * len(self._index)))
        return np.array(values[(..., *self._index)], float)

    def mean(self) -> float:
        return float(self.prior.mean()[self._index])


def _arguments(prior: Any) -> dict[str, Any]:
    """The parameters of a distribution of the older kind, by name."""
    family = getattr(prior, "dist", prior)
    defaults = {"loc": 0} if hasattr(family, "logpmf") else {"loc": 0, "scale": 1}
    names = [*(family.shapes or "").replace(",", " ").split(), *defaults]
    given = dict(zip(names, getattr(prior, "args", ()), strict=False))
    return defaults | given | getattr(prior, "kwds", {})
