"""The draws of a run, and what users ask of them."""

from __future__ import annotations

import itertools
import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from ggs._records import from_plain
from ggs.errors import listing
from ggs.results import diagnostics
from ggs.results.state import ChainState
from ggs.results.summary import Row, Summary
from ggs.run.options import RunOptions

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

# What a stretch of one chain recorded, with a row a draw: "log_density", optionally "draws", and
# any named statistics. A column whose name starts with "_" has rows of its own choosing, such as
# one for each component of each draw; the runner only joins those end to end.
Columns = dict[str, NDArray[Any]]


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
    def of(cls, values: NDArray[Any]) -> Estimate:
        """The mean over the first two axes, which are chain and draw."""
        series = np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0).astype(float, order="C")
        table = np.array([(one.mean(), *diagnostics.mean_error(one)) for one in series])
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


class Source(Protocol):
    """The run behind a trace."""

    def extend(self, options: RunOptions) -> Trace: ...
    def save(self, path: str | os.PathLike[str]) -> None: ...


class Trace:
    """The draws of several chains.

    Attributes
    ----------
    draws : ndarray
        (chain, draw, dim); (chain, draw) for a scalar state; objects for other states.
    log_density : ndarray
        (chain, draw).
    statistics : dict of ndarray
        The named statistics, each (chain, draw).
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
        columns: Columns,
        ragged: dict[str, list[NDArray[Any]]],
        states: list[Any],
        tuning: Any,
        source: Source | None,
    ) -> None:
        self.statistics = dict(columns)
        self.log_density = self.statistics.pop("log_density")
        self.draws: NDArray[Any] = self.statistics.pop(
            "draws", np.empty((*self.log_density.shape, 0))
        )
        self.ragged = ragged
        # A loaded run holds plain data, of which a trace restores the part that it reads.
        self.states = [from_plain(self.state_type, state) for state in states]
        self.tuning: Any = from_plain(self.tuning_type, tuning)
        self.evaluations = sum(from_plain(ChainState, state).evaluations for state in states)
        self.warmup = header.warmup
        self._header = header
        self._source = source
        self._columns, self._seal = columns, _checksum(columns)
        self._diagnostics: dict[str, diagnostics.Diagnosis] | None = None

    @classmethod
    def deferred(cls, gather: Callable[[], tuple[Any, ...]]) -> Self:
        """A trace that asks ``gather`` for its arguments when it is first used."""
        trace = cls.__new__(cls)
        vars(trace)["_gather"] = gather
        return trace

    def _complete(self) -> None:
        if "_gather" in vars(self):
            arguments = vars(self)["_gather"]()
            del vars(self)["_gather"]
            type(self).__init__(self, *arguments)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            self._complete()
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        self._complete()
        return {**vars(self), "_source": None}  # the run holds the user's functions

    def __repr__(self) -> str:
        chains, draws = self.log_density.shape
        return f"<{type(self).__name__}: {chains} chains of {draws:,} draws>"

    def _coordinates(self) -> Columns:
        if self.draws.dtype.kind not in "fiub":
            return {}
        shape = self.draws.shape[2:]
        indices = list(itertools.product(*map(range, shape)))
        labels = self._header.labels or [f"x{list(index)}" if shape else "x" for index in indices]
        flat = self.draws.reshape(*self.draws.shape[:2], len(indices))
        return {name: flat[:, :, i] for i, name in enumerate(labels[: len(indices)])}

    def quantities(self) -> Columns:
        """The (chain, draw) series by name on which convergence is judged."""
        found = {**self._coordinates(), **self.statistics}
        if self._header.watches_log_density:
            found["log_density"] = self.log_density
        return found

    @property
    def names(self) -> list[str]:
        """The names of the quantities."""
        return list(self.quantities())

    def __getitem__(self, name: str) -> NDArray[Any]:
        """One quantity's (chain, draw) values."""
        found = {**self.quantities(), "log_density": self.log_density}
        if name not in found:
            raise KeyError(f"no quantity is named {name!r}; there are {', '.join(found)}")
        return found[name]

    def diagnostics(self) -> dict[str, diagnostics.Diagnosis]:
        """Bulk ESS and R-hat by name."""
        if self._diagnostics is None:
            self._diagnostics = {
                name: diagnostics.diagnose(values) for name, values in self.quantities().items()
            }
        return self._diagnostics

    def _faults(self) -> list[str]:
        if self._header.warming:
            return ["these draws are from the warm-up"]
        header = self._header
        return list(diagnostics.shortfall(self.diagnostics(), header.ess, header.may_stand_still))

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01 and every bulk ESS at least 400.

        A run that asked for a lower ``ess`` is held to that.
        """
        return not self._faults()

    def summary(self) -> Summary:
        """Mean, sd, quantiles, MCSE, ESS and R-hat of every quantity."""
        chains, draws = self.log_density.shape
        found = self.diagnostics()
        rows = {
            name: Row.of(values, found[name]) for name, values in self.quantities().items() if draws
        }
        faults = self._faults()
        verdict = f"NOT CONVERGED: {listing(faults)}." if faults else "Converged."
        return Summary(rows, not faults, f"{chains} chains of {draws:,} draws. {verdict}")

    def _require_draws(self) -> None:
        if not self.log_density.size:
            raise ValueError("this trace is empty: its run stopped before every chain had a draw")

    def expectation(self, function: Callable[[Any], Any]) -> Estimate:
        """The Monte Carlo integral of a function of one draw, which may return an array."""
        self._require_draws()
        # The copy keeps the trace safe from a function that changes its argument.
        return Estimate.of(np.array([list(map(function, chain.copy())) for chain in self.draws]))

    def to_xarray(self) -> xarray.Dataset:
        """A dataset over ``chain`` and ``draw``, which ArviZ's functions take as a posterior."""
        try:
            import xarray
        except ModuleNotFoundError as error:
            error.add_note("Install xarray: it is ggs's optional extra 'xarray'.")
            raise
        dims = ("chain", "draw")
        found = self.quantities()
        variables: dict[str, Any] = {}
        if self._header.labels is None and self.draws.ndim > 2 and (parts := self._coordinates()):
            axes = (f"x_dim_{axis}" for axis in range(self.draws.ndim - 2))
            variables["x"] = ((*dims, *axes), self.draws)
            found = {name: values for name, values in found.items() if name not in parts}
        variables |= {name: (dims, values) for name, values in found.items()}
        coords = dict(zip(dims, map(np.arange, self.log_density.shape), strict=True))
        return xarray.Dataset(variables, coords, {"inference_library": "ggs"})

    def plot(self, names: str | Sequence[str] | None = None) -> Figure:
        """Each chain's path beside its histogram, for the named quantities or the first twelve."""
        from ggs.results.plots import plot_quantities

        self._require_draws()
        chosen = [names] if isinstance(names, str) else names or self.names[:12]
        return plot_quantities({name: self[name] for name in chosen})

    def _run(self) -> Source:
        if self._source is None:
            raise ValueError(
                "this trace has lost its run, by pickling or by an error in mid-step; "
                "trace.save and checkpoint= keep it"
            )
        if _checksum(self._columns) != self._seal:  # the run shares their memory
            raise ValueError("this trace's draws were changed in place; change a copy instead")
        return self._source

    def extend(self, **options: Unpack[RunOptions]) -> Self:
        """Continue the chains, with no new warm-up, to ``draws=`` in all or a higher ``ess=``."""
        trace = self._run().extend(options)
        assert isinstance(trace, type(self))
        return trace

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trace in the checkpoint format, for `ggs.load` or ``checkpoint=``."""
        self._run().save(path)


Trace.kinds["Trace"] = Trace


def _checksum(columns: Columns) -> list[int]:
    return [zlib.crc32(one.data) for one in columns.values() if one.dtype != object]
