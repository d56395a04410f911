"""Where work runs: here, on threads, on processes or on the user's executor."""

from __future__ import annotations

import functools
import os
import pickle
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

T = TypeVar("T")

# In a worker process: the models that it was last sent, by token.
_models: dict[str, Any] = {}
_MODELS_KEPT = 4


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(parent: int) -> None:
    """Make a worker process leave Ctrl-C to its parent, and end if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _work(token: str, model: bytes | None, call: bytes) -> bytes | None:
    """Make a call in a worker process, or return None to ask for the model."""
    found = _models.get(token)
    if found is None:
        if model is None:
            return None
        found = _models[token] = pickle.loads(model)
        for old in list(_models)[:-_MODELS_KEPT]:
            _models.pop(old, None)
    function, arguments = pickle.loads(call)
    return _pickled(function(found, *arguments))


@dataclass(eq=False)
class Model:
    """What many calls share. Each worker process is sent it once."""

    value: Any
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    pickled: bytes | None = None


class Pool:
    """Runs calls ``function(model.value, *arguments)`` and hands back their results.

    Parameters
    ----------
    compiled
        Whether the calls release the GIL.
    workers, executor
        As in `RunOptions`.
    """

    def __init__(self, compiled: bool, workers: int | None, executor: Executor | None) -> None:
        self._stop: Callable[[], Any] = lambda: None  # ends what this pool started
        #: How many calls are worth having under way.
        self.width = workers or (256 if executor else cpu_count() if compiled else 1)
        if executor is None and compiled:
            # Even one worker gets a thread, so that Ctrl-C never cuts a call in two.
            executor = ThreadPoolExecutor(self.width, "ggs")
            self._stop = functools.partial(executor.shutdown, wait=False)
        elif executor is None and self.width > 1:
            import loky

            threads = str(max(1, cpu_count() // self.width))
            limits = {f"{name}_NUM_THREADS": threads for name in ("OMP", "OPENBLAS", "MKL")}
            processes = executor = loky.get_reusable_executor(
                self.width, timeout=60, env=limits, initializer=_serve, initargs=(os.getpid(),)
            )
            # Idle processes stay for the next run; busy ones could hold up the exit for hours.
            self._stop = lambda: self._pending and processes.shutdown(False, kill_workers=True)
            self.width *= 2  # a call that waits its turn hides the time in transit
        self._executor = executor
        #: Whether calls run in other processes.
        self.remote = executor is not None and not isinstance(executor, ThreadPoolExecutor)
        self._pending: dict[Future[Any], tuple[Any, Model, bytes]] = {}

    def __len__(self) -> int:
        return len(self._pending)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for future in self._pending:
            future.cancel()
        self._stop()

    def submit(self, tag: Any, function: Callable[..., Any], model: Model, *arguments: Any) -> None:
        """Start a call, whose result `collect` returns with ``tag``."""
        future: Future[Any]
        if self._executor is None:
            future = Future()
            future.set_result(function(model.value, *arguments))
        elif self.remote:
            self._send(tag, model, _pickled((function, arguments)), whole=False)
            return
        else:
            future = self._executor.submit(function, model.value, *arguments)
        self._pending[future] = (tag, model, b"")

    def _send(self, tag: Any, model: Model, call: bytes, whole: bool) -> None:
        assert self._executor is not None
        if whole and model.pickled is None:
            model.pickled = _pickled(model.value)
        future = self._executor.submit(_work, model.token, model.pickled if whole else None, call)
        self._pending[future] = (tag, model, call)

    def collect(self) -> tuple[Any, Any] | None:
        """Wait for any call and return its tag and result, or None if none is under way."""
        while self._pending:
            done = futures.wait(self._pending, return_when=futures.FIRST_COMPLETED).done
            future = next(one for one in self._pending if one in done)
            tag, model, call = self._pending.pop(future)
            result = future.result()
            if not self.remote:
                return tag, result
            if result is not None:
                return tag, pickle.loads(result)
            self._send(tag, model, call, whole=True)
        return None


def _pickled(value: Any) -> bytes:
    import cloudpickle

    try:
        result: bytes = cloudpickle.dumps(value)
    except Exception as error:
        error.add_note(
            "Other processes need a model that can be pickled; or run it with workers=1."
        )
        raise
    return result


def spread(
    function: Callable[[Any, Any], T],
    model: Any,
    items: Iterable[Any],
    workers: int | None = None,
    executor: Executor | None = None,
) -> Iterator[T]:
    """``function(model, item)`` for each item, in order, for a function that releases the GIL."""
    shared, waiting = Model(model), enumerate(items)
    ready: dict[int, T] = {}
    with Pool(True, workers, executor) as pool:
        position = 0
        while True:
            while len(pool) < pool.width and (entry := next(waiting, None)):
                pool.submit(entry[0], function, shared, entry[1])
            if (finished := pool.collect()) is None:
                return
            ready[finished[0]] = finished[1]
            while position in ready:
                yield ready.pop(position)
                position += 1
