"""A progress bar that costs nothing on short runs."""

from __future__ import annotations

import sys
import time
from collections import deque
from typing import Any

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_LOG_SHARE = 0.1  # of the time so far, between redraws in a log, which keeps them all
_LEAST_COUNT = 10  # in the later half of a stage, before its pace is trusted
_MARK_GROWTH = 1.01  # of the count between marks, so that a long run keeps few
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
_NO_BAR = "{desc}: {elapsed}{postfix}"


class Progress:
    """Shows on stderr how far the current stage has come. ``wanted`` is ``progress=``."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted, self._started = wanted, time.monotonic()
        self._next = self._started + (0 if wanted else _QUIET_SECONDS)
        self._bar: Any = None
        self._label = ""
        self._marks: deque[tuple[float, float]] = deque()  # times and counts in this stage

    def due(self) -> bool:
        """Whether `show` would draw anything now."""
        return self._wanted is not False and time.monotonic() >= self._next

    def show(
        self, label: str, done: float, total: int | None, calls: int = 0, beyond: int | None = None
    ) -> None:
        """Show a stage's count and the time left.

        Parameters
        ----------
        total
            None for a stage of unknown length, whose count is of calls.
        calls
            Of the density, so far.
        beyond
            The least that later stages add to ``total``, if there are any.
        """
        if not self.due():
            return
        if self._bar is None:
            from tqdm.auto import tqdm

            # None: only in a terminal or a notebook.
            disable = False if self._wanted else None
            self._bar = tqdm(desc=label, total=1, leave=False, disable=disable, bar_format=_NO_BAR)
        if self._bar.disable:
            self._wanted = False
            return
        now, logged = time.monotonic(), self._wanted and not sys.stderr.isatty()
        self._next = now + max(_REDRAW_SECONDS, _LOG_SHARE * (now - self._started) if logged else 0)
        facts = [f"{calls:,} calls"] if calls else []
        if (rate := self._pace(label, now, done)) and total is None:
            facts.append(f"{rate:,.0f} a second" if rate >= 10 else f"{rate:.2g} a second")
        elif rate and total:
            left = self._bar.format_interval((total - done + (beyond or 0)) / rate)
            facts.append(f"{'about' if beyond is None else 'at least'} {left} left")
        self._bar.bar_format = _BAR if total else _NO_BAR
        self._bar.n = min(done / total, 1) if total else 0
        self._bar.set_description_str(label, refresh=False)
        self._bar.set_postfix_str(", ".join(facts))

    def _pace(self, label: str, now: float, done: float) -> float:
        """The count a second over the later half of a stage, which forgets the workers' start."""
        marks = self._marks
        if label != self._label or (marks and done < marks[-1][1]):
            self._label = label
            marks.clear()
        if not marks or done > _MARK_GROWTH * marks[-1][1]:
            marks.append((now, done))
        while len(marks) > 2 and marks[1][1] <= done / 2:
            marks.popleft()
        then, before = marks[0]
        known = done / 4 <= before <= done - _LEAST_COUNT
        return (done - before) / (now - then) if known else 0

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
