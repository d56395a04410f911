"""`ggs.sample_posterior`: `sample` on the coordinates of named parameters."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs._options import RunOptions
from ggs.continuous.chains import DensityState
from ggs.continuous.conflict import far_start
from ggs.continuous.kernel import AdaptiveSliceSampler
from ggs.continuous.space import MAX_DIMENSION
from ggs.continuous.trace import DensityTrace, Tuning
from ggs.errors import density_error, listing
from ggs.model.density import Layout
from ggs.model.parameters import Parameters
from ggs.model.posterior import Coordinates, Posterior
from ggs.results.trace import Columns
from ggs.run.kernel import Warmup
from ggs.run.runner import run

_START_ATTEMPTS = 200  # at drawing the parameters that a start leaves out


@dataclass
class PosteriorState(DensityState):
    """One chain of `sample_posterior`. Its x and log density are those of the coordinates."""

    integers: list[str] = field(default_factory=list)  # their labels, for the trace


class PosteriorTrace(DensityTrace):
    """What `sample_posterior` returns.

    ``draws`` holds the parameters' elements end to end, and ``log_density`` is the log likelihood
    plus their log priors.
    """

    state_type = PosteriorState

    def _coordinates(self) -> Columns:
        found = super()._coordinates()
        integers = found.keys() & self.states[0].integers
        return found | {name: found[name].astype(np.int64) for name in integers}

    def apply(self, function: Callable[..., Any], thin: int = 1) -> NDArray[Any]:
        """A function's values at every ``thin``-th draw, as (chain, draw, ...).

        The function gets the parameters and extras that it names, and with ``**named`` all the
        parameters. If it names none, it gets a row of ``draws``.
        """
        self._require_draws()
        parameters = self.variables()
        places = inspect.signature(getattr(function, "py_func", function)).parameters
        chosen = {name: x for name, x in (parameters | self.extras).items() if name in places}
        if any(place.kind == place.VAR_KEYWORD for place in places.values()):
            chosen |= parameters
        if not chosen:
            return super().apply(function, thin)
        chains = zip(*(x[:, ::thin].copy() for x in chosen.values()), strict=True)
        return np.array(
            [
                [
                    function(**dict(zip(chosen, row, strict=True)))
                    for row in zip(*chain, strict=True)
                ]
                for chain in chains
            ]
        )


class PosteriorKernel(AdaptiveSliceSampler):
    """See `sample_posterior`."""

    state_type, trace_type = PosteriorState, PosteriorTrace

    def __init__(
        self,
        log_likelihood: Any,
        parameters: Parameters,
        search: bool,
        args: Sequence[Any],
        vectorized: bool,
    ) -> None:
        names = [parameters.labels[i] for i in parameters.moved]
        if not names:
            raise ValueError("the priors fix every parameter, so there is nothing to sample")
        if len(names) > MAX_DIMENSION:
            raise ValueError(f"there are {len(names):,} parameters; the limit is {MAX_DIMENSION:,}")
        super().__init__(
            log_likelihood,
            bounds=parameters.bounds,
            names=names,
            periodic=parameters.periodic,
            search=search,
        )
        self.parameters, self.from_unit = parameters, parameters.from_unit
        # The data may leave a discrete parameter one value.
        self.may_stand_still = all(rule.discrete for rule in parameters.free)
        self.density = Posterior(log_likelihood, parameters, args, vectorized)
        self.compiled, self.vectorized = self.density.compiled, self.density.vectorized

    def layout(self, scalar: bool) -> Layout:
        return Coordinates(self.parameters)

    def start(self, x0: Any, rng: np.random.Generator) -> PosteriorState:
        attempts = 0
        if x0 is not None or not self._search:
            x0, attempts = self._completed({} if x0 is None else x0, rng)
        state = PosteriorState(**vars(super().start(x0, rng)), integers=self.parameters.integers)
        state.evaluations += attempts
        return state

    def _completed(self, start: Mapping[str, Any], rng: np.random.Generator) -> tuple[Vector, int]:
        """The coordinates of a start, with what it leaves out drawn, and the calls that took."""
        given, target = self.parameters.coordinates(start), self.density.target(self.layout(False))
        target.undefined = []
        for _ in range(_START_ATTEMPTS):
            drawn = self.parameters.from_unit(rng.random((1, len(given))))[0]
            u = np.where(np.isnan(given), drawn, given)
            if not np.isnan(given).any() or target(u) > -math.inf:
                break
        return u, target.evaluations

    def tune(
        self, states: list[DensityState], tuning: Tuning, warmup: Warmup
    ) -> tuple[Tuning, int]:
        first = not tuning.searches
        tuning, window = super().tune(states, tuning, warmup)
        if first and self._search:

            def density(points: Vector) -> Vector:
                return warmup.calls(points)[:, 0]

            known = np.vstack([fit.draws for fit in tuning.fits])
            if (far := far_start(density, self.parameters, known)) is not None:
                states[0].x, states[0].log_density = far, float(density(far[None])[0])
                tuning, window = super().tune(states, replace(tuning, searches=0), warmup)
        draws = max(tuning.fits, key=lambda fit: fit.log_mass).draws
        if names := self.parameters.at_an_end(draws):
            raise density_error(
                "the posterior is improper, or lies where the prior of "
                f"{listing(list(map(repr, names)))} has next to no mass: it ran to {{point}}",
                self.layout(False).point(draws[-1]),
            )
        return tuning, window

    def reported(self, columns: Columns, scalar: bool) -> Columns:
        points = columns["draws"]
        values, log_prior = self.parameters.transform(np.ascontiguousarray(points))
        log_density = columns["log_density"] - log_prior + self.parameters.log_density(values)
        return columns | {"draws": values, "log_density": log_density}

    def labels(self, state: DensityState) -> Sequence[str]:
        return self.parameters.labels

    def periods(self, state: DensityState) -> dict[str, tuple[float, float]]:
        return self.parameters.periods()

    def settings(self) -> dict[str, Any]:
        priors = [self.parameters.labels, self.parameters.fingerprint()]
        return {"set of priors": priors, "search": self._search}


def sample_posterior(
    log_likelihood: Any,
    priors: Mapping[str, Any],
    *,
    x0: Mapping[str, Any] | None = None,
    search: bool = True,
    args: Sequence[Any] = (),
    vectorized: bool = False,
    **options: Unpack[RunOptions],
) -> PosteriorTrace:
    """Draw from the posterior of named parameters, with its modes and its evidence.

    Parameters
    ----------
    log_likelihood
        A Python or numba function that takes each parameter by its name. It may return extras,
        as for `sample`. A ``LowLevelCallable`` gets all the values end to end.
    priors
        For each name: a SciPy distribution of one variable, continuous or discrete, whose
        parameters may be arrays; a ``dirichlet`` or ``multivariate_normal``; an `Ordered`; an
        `Angle`; or a number, which fixes the parameter.
    x0
        Values, by name, from which the search also climbs. Those left out are drawn.
    search
        False skips the search for modes other than those of the starts.
    args
        Values for the function's other arguments, in their order.
    vectorized
        Whether the function takes many points, along a first axis of every parameter, and returns
        a value for each.
    **options
        See `RunOptions`.

    Returns
    -------
    PosteriorTrace
        With ``trace[name]``, ``modes``, and ``log_evidence()``, which is the log of the
        likelihood's mean under the priors.

    Raises
    ------
    DensityError
        If the likelihood is zero wherever it was tried, +inf anywhere, NaN beside the mass or
        random, or the posterior is improper.
    ConvergenceError
        If the budget ends first.

    Examples
    --------
    >>> from scipy import stats
    >>> def log_likelihood(p):
    ...     return np.log(36 * p**7 * (1 - p) ** 2)
    >>> trace = sample_posterior(log_likelihood, {"p": stats.uniform()}, rng=0)
    >>> bool(abs(trace.log_evidence().value - np.log(1 / 10)) < 0.05)
    True
    """
    kernel = PosteriorKernel(log_likelihood, Parameters(priors), search, args, vectorized)
    return cast(PosteriorTrace, run(kernel, x0, options))
