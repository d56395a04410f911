"""All that a run has done so far: what a checkpoint stores and a trace is made from."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs._records import copied
from ggs.results.source import Source
from ggs.results.trace import Columns, Header, Trace

Path = str | os.PathLike[str]
#: In an identity: a hash that a migration cannot carry over, which any call matches.
UNKNOWN = "unknown"
#: Pairs of points and the values there, from calls that a record holds no other trace of yet.
Journal = list[tuple[Vector, Vector]]


class Chain(NamedTuple):
    """One chain between chunks. It is replaced whole, so Ctrl-C never finds it half updated."""

    state: Any
    generator: dict[str, Any]  # the state of its SFC64
    draws: int  # in this phase
    blocks: list[Columns]  # only the first `length` count
    length: int

    @classmethod
    def fresh(cls, state: Any, generator: dict[str, Any]) -> Chain:
        return cls(state, generator, 0, [], 0)

    def after(self, state: Any, generator: dict[str, Any], block: Columns) -> Chain:
        self.blocks[self.length :] = [block]
        draws = self.draws + len(block["log_density"])
        return Chain(state, generator, draws, self.blocks, self.length + 1)

    def column(self, name: str) -> list[Any]:
        return [block[name] for block in self.blocks[: self.length]]

    def joined(self) -> Columns:
        return {name: np.concatenate(self.column(name)) for name in self.blocks[0]}


@dataclass
class Record:
    """A run in one phase: a window of its warm-up, or its kept draws."""

    name: str  # tells apart the runs in one file
    identity: dict[str, Any]  # what a call must match to resume it
    header: Header
    chains: list[Chain]
    tuning: Any = None  # shared by the chains
    windows: int = 0  # of warm-up, finished
    target: int = 0  # draws a chain at which the run next stops to decide
    goal: list[float | None] = field(default_factory=list)  # draws=, ess= and max_draws=
    journal: Journal = field(default_factory=list)

    def copy(self) -> Record:
        chains = [
            chain._replace(state=copied(chain.state), blocks=chain.blocks[: chain.length])
            for chain in self.chains
        ]
        return replace(self, chains=chains, journal=list(self.journal))

    def trace(self, source: Source[Trace] | None, most: int | None = None) -> Trace:
        """The draws that every chain has made, or the first ``most`` of them."""
        draws = min(chain.draws for chain in self.chains)
        parts = _Parts(list(self.chains), min(draws, most or draws))
        kind = Trace.kinds.get(self.header.kind, Trace)
        trace = kind(self.header, parts, [one.state for one in self.chains], self.tuning, source)
        trace.evaluations += sum(len(points) for points, _ in self.journal)
        return trace


@dataclass
class _Parts:
    chains: list[Chain]
    draws: int

    def _names(self, private: bool) -> list[str]:
        names = self.chains[0].blocks[0] if self.draws else ()
        return [name for name in names if name.startswith("_") == private]

    def stacked(self) -> Columns:
        columns = {name: _stack(self.chains, name, self.draws) for name in self._names(False)}
        return columns or {"log_density": np.empty((len(self.chains), 0))}

    def ragged(self) -> dict[str, list[Any]]:
        return {
            name: [np.concatenate(chain.column(name)) for chain in self.chains]
            for name in self._names(True)
        }


def _stack(chains: list[Chain], name: str, draws: int) -> Any:
    """A column as one (chain, draw, ...) array. The blocks become views of it, to save memory."""
    dtype = np.result_type(*{part.dtype for chain in chains for part in chain.column(name)})
    stacked = np.empty((len(chains), draws, *chains[0].blocks[0][name].shape[1:]), dtype)
    for rows, chain in zip(stacked, chains, strict=True):
        for block in chain.blocks[: chain.length]:
            count = len(block[name])
            rows[:count] = block[name][: len(rows)]
            if count <= len(rows) and block[name].dtype == dtype:
                block[name] = rows[:count]
            rows = rows[count:]
    return stacked
