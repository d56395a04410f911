"""A progress bar that costs nothing on short runs."""

from __future__ import annotations

import time
from typing import Any

_QUIET_SECONDS = 1.0


class Progress:
    """Shows on stderr how far the current phase has come. ``wanted`` is ``progress=``."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted = wanted
        self._quiet_until = time.monotonic() + (0 if wanted else _QUIET_SECONDS)
        self._bar: Any = None

    def show(self, label: str, done: int, total: int) -> None:
        if self._wanted is False or time.monotonic() < self._quiet_until:
            return
        if self._bar is None:
            from tqdm.auto import tqdm

            disable = False if self._wanted else None  # None: only in a terminal or a notebook
            self._bar = tqdm(
                desc=label, total=total, initial=done, unit="", leave=False, disable=disable
            )
        if self._bar.disable:
            return
        self._bar.set_description_str(label, refresh=False)
        if done < self._bar.n:
            self._bar.reset(total)
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
