"""A progress bar that costs nothing on short runs."""

from __future__ import annotations

import time
from typing import Any

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


class Progress:
    """Shows on stderr how far the current stage has come. ``wanted`` is ``progress=``."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted = wanted
        self._next = time.monotonic() + (0 if wanted else _QUIET_SECONDS)
        self._bar: Any = None
        self._since = ("", 0.0, 0.0)  # a stage's label, and the time and count when first shown
        self._rate = 0.0

    def due(self) -> bool:
        """Whether `show` would draw anything now."""
        return self._wanted is not False and time.monotonic() >= self._next

    def show(
        self, label: str, done: float, total: int, calls: int = 0, beyond: float | None = None
    ) -> None:
        """Show a stage's count and the time left.

        Parameters
        ----------
        calls
            Of the density, so far.
        beyond
            The least that later stages add to ``total``, if there are any.
        """
        if not self.due():
            return
        now = time.monotonic()
        self._next = now + _REDRAW_SECONDS
        if self._bar is None:
            from tqdm.auto import tqdm

            self._bar = tqdm(
                desc=label,
                total=total,
                leave=False,
                disable=False if self._wanted else None,  # None: only in a terminal or a notebook
                bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}",
            )
        if self._bar.disable:
            self._wanted = False
            return
        if label != self._since[0] or done < self._since[2]:
            self._since, self._rate = (label, now, done), 0.0
        elif done > self._since[2]:
            self._rate = (done - self._since[2]) / (now - self._since[1])
        facts = [f"{calls:,} calls"] if calls else []
        if self._rate:
            left = self._bar.format_interval((total - done + (beyond or 0)) / self._rate)
            facts.append(f"{'about' if beyond is None else 'at least'} {left} left")
        self._bar.total, self._bar.n = total, min(done, total)
        self._bar.set_description_str(label, refresh=False)
        self._bar.set_postfix_str(", ".join(facts))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
