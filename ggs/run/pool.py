"""Where work runs: here, on threads, on processes or on the user's executor."""

from __future__ import annotations

import atexit
import os
import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from ggs.run import shipping

T = TypeVar("T")

_SMALL_PARCEL = 2**15  # bytes: to send so few with every task costs less than to ask
_IDLE_SECONDS = 300  # for which processes wait for the next run, as in joblib
_DEATHS = 3  # with one task under way each time, it is that task that kills its worker
# An executor that does not tell its size is taken for a workstation's until more workers have
# answered, and is given tasks enough for a cluster's.
_GUESSED_WIDTH, _GUESSED_DEPTH = 8, 4096

_idle: dict[Any, Any] = {}  # the last run's processes, by all that they inherited
atexit.register(_idle.clear)  # loky complains of an executor that outlives its modules


def cpu_count() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    import loky

    count: int = loky.cpu_count()
    return count


def _inheritance(width: int) -> Any:
    """What new processes would start with. Those that started with less may compute otherwise."""
    files = map(Path, filter(None, map(shipping.own_file, list(sys.modules))))
    edited = max((file.stat().st_mtime_ns for file in files if file.exists()), default=0)
    return os.getpid(), width, Path.cwd(), tuple(sys.path), tuple(os.environ.items()), edited


def _processes(width: int) -> Any:
    import loky

    threads = str(max(1, cpu_count() // width))
    limits = {f"{name}_NUM_THREADS": threads for name in ("OMP", "OPENBLAS", "MKL")}
    return loky.ProcessPoolExecutor(
        width,
        timeout=_IDLE_SECONDS,
        env=limits,
        initializer=shipping.serve,
        initargs=(os.getpid(),),
    )


def _send_to_dask(client: Any, calls: list[tuple[Any, ...]]) -> list[Future[Any]]:
    """Tasks that go out as one graph cost a cluster a quarter of the CPU time of single ones."""
    import asyncio

    async def result(future: Any) -> Any:
        return await future

    sent = client.map(shipping.work, *zip(*calls, strict=True), pure=False)
    return [asyncio.run_coroutine_threadsafe(result(one), client.loop.asyncio_loop) for one in sent]


class Model:
    """What many tasks share. Each worker process is sent it once."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.probe = shipping.Parcel("", b"")

    @cached_property
    def parcel(self) -> shipping.Parcel:
        return shipping.pack(self.value)

    def require(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Have each worker process call ``function(value, *arguments)`` before its next task."""
        self.probe = shipping.Parcel.of(shipping.pickled((function, arguments)))


class Pool:
    """The workers of one call of ggs.

    Parameters
    ----------
    compiled
        Whether the work releases the GIL.
    workers, executor
        As in `RunOptions`.

    Attributes
    ----------
    executor
        None if work is done in the calling thread.
    remote : bool
        Whether work is done in other processes.
    local_threads : bool
        Whether the workers are threads of ggs's own, so that the caller can as well do their work.
    """

    def __init__(self, compiled: bool, workers: int | None, executor: Any) -> None:
        self._size = workers or getattr(executor, "_max_workers", None)
        self._inherited = None
        self.generation = 0
        self.local_threads = executor is None and compiled
        if self.local_threads:
            self._size = workers or cpu_count()
            # Even one worker gets a thread, so that Ctrl-C never cuts a task in two.
            executor = ThreadPoolExecutor(self._size, "ggs")
        elif executor is None and workers and workers > 1:
            self._inherited = _inheritance(workers)
            executor = _idle.pop(self._inherited, None) or _processes(workers)
        elif executor is None:
            self._size = 1
        self.executor: Any = executor
        self.remote = executor is not None and not isinstance(executor, ThreadPoolExecutor)
        self.seen: set[tuple[str, int]] = set()  # the processes and threads that have answered
        self.under_way: set[Future[Any]] = set()

    @property
    def width(self) -> int:
        """The number of workers."""
        return self._size or max(len(self.seen), _GUESSED_WIDTH)

    @property
    def depth(self) -> int:
        """How many tasks are worth having under way: one that waits hides the time in transit."""
        return self.width * (1 + self.remote) if self._size else _GUESSED_DEPTH

    def send(self, calls: list[tuple[Any, ...]]) -> list[Future[Any]]:
        """Have other processes run `shipping.work` on each tuple of arguments."""
        if hasattr(self.executor, "get_executor"):
            return _send_to_dask(self.executor, calls)
        futures = []
        for arguments in calls:
            try:
                futures.append(self.executor.submit(shipping.work, *arguments))
            except BrokenExecutor as error:
                futures.append(Future())
                futures[-1].set_exception(error)
        return futures

    def replace(self, generation: int) -> bool:
        """Start new processes in place of those of which one died, if they are ggs's own."""
        if self._inherited and generation == self.generation:
            self.generation += 1
            self.executor.shutdown(False, kill_workers=True)
            self.executor = _processes(self.width)
        return self._inherited is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._inherited and self.under_way:
            # Busy processes could hold up the exit for hours.
            self.executor.shutdown(False, kill_workers=True)
        elif self._inherited:
            while _idle:
                (pid, *_), older = _idle.popitem()
                if pid == os.getpid():
                    older.shutdown(False)
            _idle[self._inherited] = self.executor
        else:
            for future in self.under_way:
                future.cancel()
            if self.local_threads:
                self.executor.shutdown(wait=False)
        self.executor = None  # a traceback may keep this pool until the interpreter ends


@dataclass(eq=False)
class _Task:
    tag: Any
    model: Model
    call: bytes = b""
    whole: bool = False  # whether it carries large parcels
    deaths: int = 0
    generation: int = 0  # of the processes that it was sent to

    def arguments(self) -> tuple[Any, ...]:
        """Those of `shipping.work`."""
        parts: list[Any] = [self.call]
        for token, content in self.model.parcel, self.model.probe:
            carried = token and (self.whole or len(content) < _SMALL_PARCEL)
            parts += [token, content if carried else None]
        return tuple(parts)


class Tasks:
    """Calls ``function(model.value, *arguments)`` on a pool, and their results as they come."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._unsent: list[_Task] = []  # until `wait`, so that they go out together
        self._sent: dict[Future[Any], _Task] = {}
        self._done: deque[Future[Any]] = deque()
        self._woken = threading.Event()
        self._results: deque[tuple[Any, Any]] = deque()
        # No executor lets a task choose its worker. So one copy of a large model goes out for each
        # process that lacks it, and the other tasks that they turned away wait here.
        self._lacking: set[str] = set()
        self._copies = 0
        self._parked: list[_Task] = []

    def __len__(self) -> int:
        return len(self._unsent) + len(self._sent) + len(self._parked) + len(self._results)

    def submit(self, tag: Any, function: Callable[..., Any], model: Model, *arguments: Any) -> None:
        """Start a task, whose result `pop` returns with ``tag``."""
        if self._pool.executor is None:
            self._results.append((tag, function(model.value, *arguments)))
        elif self._pool.remote:
            self._send(_Task(tag, model, shipping.pickled((function, arguments))))
        else:
            future = self._pool.executor.submit(function, model.value, *arguments)
            self._watch(future, _Task(tag, model))

    def _send(self, task: _Task, whole: bool = False) -> None:
        task.whole = whole
        self._copies += whole
        self._unsent.append(task)

    def _watch(self, future: Future[Any], task: _Task) -> None:
        self._sent[future] = task
        self._pool.under_way.add(future)
        future.add_done_callback(self._wake)

    def _wake(self, future: Future[Any]) -> None:
        self._done.append(future)
        self._woken.set()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait until `pop` has a result or an error, or so long. Ctrl-C here loses nothing."""
        if tasks := self._unsent:
            self._unsent, futures = [], self._pool.send([task.arguments() for task in tasks])
            for future, task in zip(futures, tasks, strict=True):
                task.generation = self._pool.generation
                self._watch(future, task)
        if self._sent and not self._results:
            self._woken.clear()
            if not self._done:
                self._woken.wait(seconds)
        return bool(self._results or self._done)

    def pop(self) -> tuple[Any, Any] | None:
        """The tag and result of a finished task, if there is one."""
        while self._done and not self._results:
            future = self._done.popleft()
            self._pool.under_way.discard(future)
            task = self._sent.pop(future)
            if self._pool.remote:
                self._receive(future, task)
            else:
                return task.tag, future.result()
        return self._results.popleft() if self._results else None

    def _receive(self, future: Future[Any], task: _Task) -> None:
        self._copies -= task.whole
        try:
            process, thread, result = future.result()
        except BrokenExecutor as error:
            task.deaths += 1
            if not self._pool.replace(task.generation):
                raise
            if task.deaths >= _DEATHS:
                raise RuntimeError(
                    f"a worker process died {_DEATHS} times during the same work: the function "
                    "crashes, or runs out of memory"
                ) from error
            self._lacking.clear()
            self._send(task)
            return
        self._pool.seen.add((process, thread))
        if result is None:
            self._lacking.add(process)
            if self._copies < len(self._lacking):
                self._send(task, whole=True)
            else:
                self._parked.append(task)
            return
        self._lacking.discard(process)
        self._results.append((task.tag, pickle.loads(result)))
        while self._parked:
            self._send(self._parked.pop())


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
        position, tasks = 0, Tasks(pool)
        while True:
            while len(tasks) < pool.depth and (entry := next(waiting, None)):
                tasks.submit(entry[0], function, shared, entry[1])
            if not tasks:
                return
            if tasks.wait() and (finished := tasks.pop()):
                ready[finished[0]] = finished[1]
            while position in ready:
                yield ready.pop(position)
                position += 1
