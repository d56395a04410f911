"""The draws of a run, and what users ask of them."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Protocol, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ggs._options import RunOptions
from ggs._records import from_plain
from ggs.errors import listing, show
from ggs.results import diagnostics, export, plots
from ggs.results.periodic import unwrapped
from ggs.results.source import Source, Verdicts
from ggs.results.state import ChainState
from ggs.results.summary import Row, Summary

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

# What a stretch of one chain recorded, with a row a draw: "log_density", optionally "draws", and
# any named statistics. A column "+name" is an extra, of any shape, and is not judged. A column
# "_name" has rows of its own choosing, such as one for each component of each draw; the runner only
# joins those end to end.
Columns = dict[str, NDArray[Any]]

_SAMPLED = 4096  # values of a column: a CRC of all would cost a fast run a tenth of its time
_MOST_PLOTTED = 12  # quantities, unless the user names them: more do not fit a page
_EMPTY = "this trace is empty: its run stopped before every chain had a draw"


class Estimate(NamedTuple):
    """A Monte Carlo integral, its standard error and its effective sample size."""

    value: Any
    mcse: Any
    ess: Any

    def __repr__(self) -> str:
        if np.ndim(self.value):
            return f"Estimate(value={self.value}, mcse={self.mcse}, ess={self.ess.round()})"
        return f"Estimate(value={self.value:.10g}, mcse={self.mcse:.2g}, ess={self.ess:.0f})"

    @classmethod
    def of(cls, values: NDArray[Any], ess: float | None = None) -> Estimate:
        """The mean over the first two axes, which are chain and draw.

        ``ess`` is that of the run, which sets the error of an event that was never seen.
        """
        series = np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)
        series = series.astype(bool if values.dtype == bool else float, order="C")
        table = np.array([(one.mean(), *diagnostics.stated_error(one, ess)) for one in series])
        parts = table.T.reshape(3, *values.shape[2:])
        return cls(*(parts.tolist() if values.ndim == 2 else parts))


@dataclass
class Header:
    """What a trace knows about its run, beside the draws."""

    kind: str  # the name of the trace's class
    labels: list[str] | None
    watches_log_density: bool
    may_stand_still: bool
    warmup: int  # steps a chain
    warming: bool  # whether the draws are those of a warm-up window
    ess: float  # the least that counts as converged
    periods: dict[str, tuple[float, float]] = field(default_factory=dict)
    evaluations: int = 0  # made in batches, and so counted by no chain
    extended: bool = False  # whether it went on to a new goal from draws that were kept
    verdicts: Verdicts | None = None  # as stored; format 1 has none


class Parts(Protocol):
    """The recorded columns of a run. Joining them takes time, so it waits until they are read."""

    def stacked(self) -> Columns: ...
    def ragged(self) -> dict[str, list[NDArray[Any]]]: ...


class _NoColumns(dict[str, Any]):
    """What a trace with no draws has in place of its kernel's columns."""

    def __missing__(self, name: str) -> NoReturn:
        raise ValueError(_EMPTY)


class Trace:
    """The draws of several chains.

    Attributes
    ----------
    evaluations : int
        Calls of the density, warm-up included.
    warmup : int
        Steps a chain that were discarded.
    """

    state_type: ClassVar[type] = dict
    tuning_type: ClassVar[type] = dict
    kinds: ClassVar[dict[str, type[Trace]]] = {}

    def __init_subclass__(cls) -> None:
        Trace.kinds[cls.__name__] = cls

    def __init__(
        self,
        header: Header,
        parts: Parts,
        states: list[Any],
        tuning: Any,
        source: Source[Trace] | None,
    ) -> None:
        # A loaded run holds plain data, of which a trace restores the part that it reads.
        self.states: list[Any] = [from_plain(self.state_type, state) for state in states]
        self.tuning: Any = from_plain(self.tuning_type, tuning)
        counters = [from_plain(ChainState, state) for state in states]
        self.evaluations = header.evaluations + sum(one.evaluations for one in counters)
        self.warmup = header.warmup
        self._undefined = [one.undefined for one in counters if one.undefined.count]
        self._header, self._parts, self._source = header, parts, source
        self._diagnostics: dict[str, diagnostics.Diagnosis] | None = None

    @cached_property
    def _columns(self) -> Columns:
        columns = self._parts.stacked()
        self._seal = _seal_of(columns)
        return columns

    @cached_property
    def draws(self) -> NDArray[Any]:
        """(chain, draw, dim); (chain, draw) for a scalar state; objects for other states."""
        return self._columns.get("draws", np.empty((*self.log_density.shape, 0)))

    @cached_property
    def log_density(self) -> NDArray[Any]:
        """(chain, draw)."""
        return self._columns["log_density"]

    @cached_property
    def statistics(self) -> Columns:
        """The named statistics, each (chain, draw)."""
        if not self.log_density.size:
            return _NoColumns()
        return {
            name: values
            for name, values in self._columns.items()
            if name not in ("draws", "log_density") and not name.startswith("+")
        }

    @cached_property
    def extras(self) -> Columns:
        """What the function returned beside its value, each (chain, draw, ...)."""
        return {name[1:]: values for name, values in self._columns.items() if name.startswith("+")}

    @cached_property
    def ragged(self) -> dict[str, list[NDArray[Any]]]:
        """A kernel's private columns, as an array for each chain."""
        return self._parts.ragged() if self.log_density.size else _NoColumns()

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in ("_columns", "ragged", "verdicts")}
        # The run holds the user's functions, and views would be stored as copies.
        state = {**vars(self), **kept, "_parts": None, "_source": None}
        state.pop("_series", None)
        return state

    def __repr__(self) -> str:
        chains, draws = self.log_density.shape
        return f"<{type(self).__name__}: {chains} chains of {draws:,} draws>"

    def _coordinates(self) -> Columns:
        if self.draws.dtype.kind not in "fiub":
            return {}
        shape = self.draws.shape[2:]
        indices = list(np.ndindex(shape))
        labels = self._header.labels or [f"x{list(index)}" if shape else "x" for index in indices]
        flat = self.draws.reshape(*self.draws.shape[:2], len(indices))
        return {name: flat[:, :, i] for i, name in enumerate(labels[: len(indices)])}

    def quantities(self) -> Columns:
        """The (chain, draw) series by name on which convergence is judged.

        A periodic one is moved by whole periods, so that its range does not cut through its mass.
        """
        found = {**self._coordinates(), **self.statistics} if self.log_density.size else {}
        for name in self._header.periods.keys() & found.keys():
            found[name] = unwrapped(found[name], *self._header.periods[name])
        if self._header.watches_log_density:
            found["log_density"] = self.log_density
        return found

    @cached_property
    def _series(self) -> Columns:
        """The quantities as they were drawn, but for the log density."""
        found = self.quantities() | self._coordinates() | self.statistics
        found.pop("log_density", None)
        return found

    def variables(self) -> Columns:
        """The draws and statistics by name, with ``b[0]``, ``b[1]``, ... as one array ``b``."""
        return export.grouped(self._series)

    @property
    def names(self) -> list[str]:
        """The names of the quantities."""
        return list(self.quantities())

    def __getitem__(self, name: str) -> NDArray[Any]:
        """The (chain, draw, ...) values of a quantity, a vector of them, or an extra."""
        if name in self._series:
            return self._series[name]
        found = {"log_density": self.log_density, **self.extras}
        if name not in found:
            found |= self._series | self.variables()
        if name not in found:
            raise KeyError(f"no quantity is named {name!r}; there are {listing(list(found), 30)}")
        return found[name]

    def diagnostics(self) -> dict[str, diagnostics.Diagnosis]:
        """Bulk ESS and R-hat by name."""
        if self._diagnostics is None:
            self._diagnostics = {
                name: diagnostics.diagnose(values) for name, values in self.quantities().items()
            }
        return self._diagnostics

    def unmixed(self, ess: float) -> dict[str, float]:
        """A phrase for each quantity whose R-hat or ESS is short, and the factor it needs."""
        return diagnostics.shortfall(self.diagnostics(), ess, self._header.may_stand_still)

    @cached_property
    def verdicts(self) -> Verdicts:
        """What each stopping criterion finds short, up to the first that finds anything."""
        if self._header.warming:
            return {"warm-up": [f"still in the warm-up, after {self.evaluations:,} calls"]}
        if self._source is None or not self.log_density.size:
            return {"mixing": list(self.unmixed(self._header.ess))}
        return self._source.judge(self)

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01, every bulk ESS at least 400, and the sampler's own
        criteria hold.

        A run that asked for a lower ``ess`` is held to that.
        """
        return not any(self.verdicts.values())

    def notes(self) -> list[str]:
        """Lines for the foot of the summary. A subclass may add its own."""
        lines = []
        if periodic := list(self._header.periods):
            lines.append(f"Periodic, so a quantile may lie beyond the range: {listing(periodic)}.")
        if self._undefined:
            count, first = sum(one.count for one in self._undefined), self._undefined[0]
            lines.append(
                f"The log density was undefined, and counted as zero density, in {count:,} of "
                f"{self.evaluations:,} calls, such as at {show(first.point)}: {first.cause}."
            )
        return lines

    def summary(self) -> Summary:
        """Mean, sd, quantiles, MCSE, ESS and R-hat of every quantity."""
        chains, draws = self.log_density.shape
        found = self.diagnostics()
        rows = {
            name: Row.of(values, found[name]) for name, values in self.quantities().items() if draws
        }
        faults = [phrase for phrases in self.verdicts.values() for phrase in phrases]
        verdict = f"NOT CONVERGED: {listing(faults)}." if faults else "Converged."
        last = f"{chains} chains of {draws:,} draws. {verdict}"
        return Summary(rows, not faults, [*self.notes(), last] if draws else [last])

    def _require_draws(self) -> None:
        if not self.log_density.size:
            raise ValueError(_EMPTY)

    def apply(self, function: Callable[..., Any], thin: int = 1) -> NDArray[Any]:
        """A function's values at every ``thin``-th draw, as (chain, draw, ...).

        A function that simulates data gives posterior predictive draws.
        """
        self._require_draws()
        # The copy keeps the trace safe from a function that changes its argument.
        return np.array([list(map(function, chain[::thin].copy())) for chain in self.draws])

    def expectation(self, function: Callable[..., Any]) -> Estimate:
        """The Monte Carlo integral of a function of one draw, which may return an array."""
        return self.estimate(self.apply(function))

    def estimate(self, values: NDArray[Any]) -> Estimate:
        """The Monte Carlo integral of (chain, draw, ...) values, such as ``trace["a"] > 0``."""
        values = np.asarray(values)
        if values.shape[:2] != self.log_density.shape:
            raise ValueError(
                f"the values have shape {values.shape}, but must start with (chain, draw), "
                f"which is {self.log_density.shape}"
            )
        if values.dtype.kind in "iuf" and not values.any():
            values = values.astype(bool)  # an indicator may come as numbers
        return Estimate.of(values, diagnostics.diagnose(self.log_density).ess)

    def to_xarray(self) -> xarray.Dataset:
        """The variables and extras, as a dataset over ``chain`` and ``draw``."""
        watched = {"log_density": self.log_density} if self._header.watches_log_density else {}
        return export.dataset(self.extras | self.variables() | watched)

    def to_arviz(self, **groups: Mapping[str, ArrayLike]) -> Any:
        """What the installed ArviZ takes: an ``InferenceData``, or from 1.0 a ``DataTree``.

        An extra named ``log_likelihood``, with a value for each observation, serves ``arviz.loo``.

        Parameters
        ----------
        **groups
            More of ArviZ's groups, such as ``posterior_predictive={"y": trace.apply(simulate)}``
            and ``observed_data={"y": y}``.
        """
        self._require_draws()
        extras = dict(self.extras)
        own = {"sample_stats": {"lp": self.log_density}}
        if "log_likelihood" in extras:
            # ArviZ pairs the groups' variables by name.
            observed = list(groups.get("observed_data", ()))
            name = observed[0] if len(observed) == 1 else "y"
            own["log_likelihood"] = {name: extras.pop("log_likelihood")}
        variables = self.variables()
        own["posterior"] = variables | extras | variables
        return export.for_arviz(own | groups)

    def _chosen(self, names: str | Sequence[str]) -> Columns:
        """The (chain, draw) series of the named quantities, vectors and extras."""
        self._require_draws()
        known, chosen = self.quantities(), {}
        for name in [names] if isinstance(names, str) else names:
            values = self[name]
            for index in np.ndindex(values.shape[2:]):
                label = f"{name}{list(index)}" if index else name
                chosen[label] = known.get(label, values[..., *index])
        return chosen

    def plot(self, names: str | Sequence[str] | None = None) -> Figure:
        """Each chain's path beside its histogram, for the named quantities or the first twelve."""
        return plots.plot_quantities(self._chosen(names or self.names[:_MOST_PLOTTED]))

    def corner(self, names: str | Sequence[str] | None = None, **options: Any) -> Figure:
        """The density of each pair of the named quantities, or of the first twelve that vary.

        ``options`` go to ``corner.corner``, such as ``truths=``.
        """
        self._require_draws()
        varying = [name for name, x in self._series.items() if x.min() < x.max()]
        return plots.plot_pairs(self._chosen(names or varying[:_MOST_PLOTTED]), options)

    def _run(self) -> Source[Trace]:
        if self._source is None:
            raise ValueError(
                "this trace has lost its run, by pickling or by an error in mid-step; "
                "trace.save and checkpoint= keep it"
            )
        if _seal_of(self._columns) != self._seal:  # the run shares their memory
            raise ValueError("this trace's draws were changed in place; change a copy instead")
        return self._source

    def extend(self, **options: Unpack[RunOptions]) -> Self:
        """Continue the chains, with no new warm-up, to ``draws=`` in all or a higher ``ess=``."""
        trace = self._run().extend(options)
        assert isinstance(trace, type(self))
        return trace

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trace in the checkpoint format, for `ggs.load` or ``checkpoint=``."""
        self._run().save(path, self)

    def _kernel(self) -> Any:
        """The run's kernel, for a subclass that calls the density after the run."""
        return self._run().kernel()


Trace.kinds["Trace"] = Trace


def _checksum(values: NDArray[Any]) -> tuple[int, int]:
    """A sum, which sees any value change, and a CRC of a sample, which sees them reordered."""
    flat = values.reshape(-1)
    words = flat.view(np.uint64 if flat.itemsize % 8 == 0 else np.uint8)
    return int(words.sum()), zlib.crc32(flat[:: len(flat) // _SAMPLED | 1].tobytes())


def _seal_of(columns: Columns) -> list[tuple[int, int]]:
    return [_checksum(values) for values in columns.values() if values.dtype != object]
