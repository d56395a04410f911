"""Self-contained HTML reports: the renderer, and the geometry of their SVG plots.

Templates are in ``ggs/templates``. A report extends ``base.html`` and may import ``plots.html``.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import jinja2

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 22, 12, 42
_Y_LABEL, _DIGIT = 24, 7.5  # the pixels that the label of y takes, and a character of a tick


@dataclass
class Line:
    """One curve of a `Plot`.

    Attributes
    ----------
    x, y
        Its points, by rising x. A NaN breaks the curve. Long curves are thinned, keeping peaks.
    label
        Its entry in the legend; curves with the same label share one.
    color
        "blue", "orange", "green", "red" or "grey".
    fill
        Whether to shade the area under it.
    steps
        Whether each y holds until the next x.
    """

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    color: str = "blue"
    fill: bool = False
    steps: bool = False


class _Axis:
    """Maps values to pixels, and chooses round ticks."""

    def __init__(
        self, limits: tuple[float, float], pixels: tuple[float, float], spacing: float
    ) -> None:
        low, high = limits
        if high - low <= 1e-9 * abs(high):
            low, high = low - max(0.5, abs(low) / 100), high + max(0.5, abs(high) / 100)
        self.limits, self.pixels = (low, high), pixels
        rough = (high - low) / max(2, abs(pixels[1] - pixels[0]) / spacing)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * m for m in (1, 2, 5, 10) if power * m >= 0.8 * rough)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        self.ticks = [(f"{self(i * step):.1f}", f"{i * step:,.{decimals}f}") for i in multiples]
        self.label_width = _DIGIT * max((len(text) for _, text in self.ticks), default=0)

    def __call__(self, values: ArrayLike) -> Any:
        return np.interp(np.asarray(values), self.limits, self.pixels)


class Plot:
    """Curves on shared axes, laid out for the ``line_plot`` macro of ``plots.html``."""

    def __init__(
        self,
        lines: Sequence[Line],
        x_label: str,
        y_label: str,
        *,
        x_range: tuple[float, float] | None = None,
        y_range: tuple[float, float] | None = None,
        width: int = 880,
        height: int = 240,
    ) -> None:
        self.x_label, self.y_label, self.width, self.height = x_label, y_label, width, height
        points = [_thinned(np.asarray(line.x), np.asarray(line.y), width) for line in lines]
        x_range = x_range or _extent([x for x, _ in points], margin=0)
        y_range = y_range or _extent([y for _, y in points], margin=0.05)
        self.y = _Axis(y_range, (height - _BOTTOM, _TOP), spacing=40)
        left = max(_LEFT, min(_Y_LABEL + self.y.label_width, width / 2))
        self.x = _Axis(x_range, (left, width - _RIGHT), spacing=100)
        if self.x.label_width > 70:
            self.x = _Axis(x_range, self.x.pixels, spacing=1.5 * self.x.label_width)
        self.curves = [
            (line, self._path(line, *xy)) for line, xy in zip(lines, points, strict=True)
        ]
        self.legend = {line.label: line.color for line in lines if line.label}

    def _path(self, line: Line, x: NDArray[Any], y: NDArray[Any]) -> str:
        if line.steps:
            x, y = np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1]
        known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        path = []
        for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else []:
            across, up = self.x(x[run]).tolist(), self.y(y[run]).tolist()
            if line.fill:
                floor = float(self.y(0))
                across, up = [across[0], *across, across[-1]], [floor, *up, floor]
            path.append("M" + " ".join(map("{:.1f},{:.1f}".format, across, up)) + "h0")
        return "".join(path)


def _extent(arrays: list[NDArray[Any]], margin: float) -> tuple[float, float]:
    values = np.concatenate([np.empty(0), *arrays])
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    low, high = float(values.min()), float(values.max())
    pad = margin * (high - low)
    return (low - pad if low else low), high + pad


def _thinned(x: NDArray[Any], y: NDArray[Any], columns: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and greatest y in each column of pixels, if there are more points than show."""
    if len(x) <= 2 * columns:
        return x, y
    edges = np.linspace(x[0], x[-1], columns, endpoint=False).astype(x.dtype)
    starts = np.unique(np.searchsorted(x, edges))
    ends = np.append(starts[1:], len(x)) - 1
    low, high = np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)
    falling = y[starts] > y[ends]
    pairs = np.where(falling, [high, low], [low, high])
    return np.column_stack([x[starts], x[ends]]).ravel(), pairs.T.ravel()


@cache
def _environment() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ggs"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["commas"] = "{:,}".format
    return environment


def version() -> str:
    """That of the installed ggs."""
    from importlib.metadata import distributions

    installed = next(iter(distributions(name="ggs-mcmc")), None)
    return installed.version if installed else "(not installed)"


def render(template: str, **context: Any) -> str:
    """Fill in a template. Every value is escaped, so users' text stays text."""
    return _environment().get_template(template).render(context)
