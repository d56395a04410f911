"""The table that summarises a trace."""

from __future__ import annotations

import html
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.results.diagnostics import Diagnosis, stated_error


def digits_of(mean: float, sd: float) -> int:
    """Enough digits of a location to resolve its spread."""
    ratio = abs(mean) / sd if 0 < sd < np.inf else 1
    return int(np.clip(np.log10(max(ratio, 1)) + 3, 4, 16))


class Row(NamedTuple):
    """One quantity: moments, quantiles, the standard error of the mean, bulk ESS and R-hat."""

    mean: float
    sd: float
    q5: float
    median: float
    q95: float
    mcse: float
    ess: float
    rhat: float

    @classmethod
    def of(cls, values: NDArray[Any], diagnosis: Diagnosis) -> Row:
        values = np.ascontiguousarray(values, dtype=float)
        with np.errstate(invalid="ignore"):
            q5, median, q95 = np.quantile(values, [0.05, 0.5, 0.95]).tolist()
            mean, sd = float(values.mean()), float(values.std(ddof=min(1, values.size - 1)))
        if values.min() == values.max():  # a fixed parameter, whose sums would still round
            mean, sd = float(values.flat[0]), 0.0
        return cls(mean, sd, q5, median, q95, stated_error(values)[0], *diagnosis)

    def cells(self) -> list[str]:
        digits = digits_of(self.mean, self.sd)
        mean, q5, median, q95 = (
            f"{value:.{digits}g}" for value in (self.mean, self.q5, self.median, self.q95)
        )
        rhat = "" if np.isnan(self.rhat) else f"{self.rhat:.3f}"
        return [
            mean,
            f"{self.sd:.4g}",
            q5,
            median,
            q95,
            f"{self.mcse:.2g}",
            f"{self.ess:.0f}",
            rhat,
        ]


class Table:
    """Shows itself as a table with notes, in a terminal and in a notebook."""

    _notes: list[str]

    def _table(self) -> list[list[str]]:
        """The head, and then rows that each begin with a name."""
        raise NotImplementedError

    def __repr__(self) -> str:
        table = self._table()
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for name, *cells in table
        ]
        return "\n".join([*lines, *self._notes] if table[1:] else self._notes)

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>"
            + "".join(
                f"<{tag}>{html.escape(cell)}</{tag}>"
                for j, cell in enumerate(line)
                for tag in ["td" if i and j else "th"]
            )
            + "</tr>"
            for i, line in enumerate(self._table())
        )
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes)
        return f"<table>{rows}</table>{notes}"


class Summary(Table, Mapping[str, Row]):
    """A `Row` for each quantity, by name: ``summary["mu"].mean``.

    Attributes
    ----------
    converged : bool
    """

    def __init__(self, rows: dict[str, Row], converged: bool, notes: list[str]) -> None:
        self._rows = rows
        self.converged = converged
        self._notes = notes

    def __getitem__(self, name: str) -> Row:
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def _table(self) -> list[list[str]]:
        head = ["", "mean", "sd", "5%", "50%", "95%", "MCSE", "ESS", "R-hat"]
        return [head, *([name, *row.cells()] for name, row in self._rows.items())]
