"""Putting off Ctrl-C while a state is half changed."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@contextmanager
def postponed(wanted: bool = True) -> Iterator[None]:
    """Run Python's handlers of the signals to stop only after the block, or at a second Ctrl-C."""
    if not wanted or threading.current_thread() is not threading.main_thread():
        yield
        return
    found = {number: signal.getsignal(number) for number in _STOPPING}
    handlers: dict[int, Any] = {number: one for number, one in found.items() if callable(one)}
    caught: list[int] = []

    def note(number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in caught:
            caught.clear()
            handlers[number](number, frame)
        caught.append(number)

    try:
        for number in handlers:
            signal.signal(number, note)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            handlers[caught[0]](caught[0], None)
