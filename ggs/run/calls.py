"""Calls of the density in batches: spread over a pool, counted, and kept for a repeat."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ggs._arrays import Vector
from ggs.model import _budget
from ggs.model._budget import Budget, OverBudgetError
from ggs.run.kernel import Kernel
from ggs.run.pool import Model, Pool, Tasks
from ggs.run.record import Journal

# Seconds of work in one task: enough to outweigh handing it over, and little enough that progress
# and Ctrl-C do not wait.
_LEAST_WORK, _MOST_WORK = 0.002, 0.05
_OVERRUN = 4  # a task that takes so many times longer than expected hands back its other rows
_WORTH_KEEPING = 2e-5  # seconds a call, some ten times what it costs to store its result
_MEMORY = 0.7  # of the running mean of seconds a call, which must soon forget a compilation


def _evaluate(kernel: Kernel[Any, Any], points: Vector, patience: float) -> tuple[Vector, float]:
    """The values at the points, or at the first of them if they are slow; and the seconds taken."""
    started = time.perf_counter()
    parts = [kernel.batch(points if kernel.vectorized else points[:1])]
    done = len(parts[0])
    while done < len(points) and time.perf_counter() - started < patience:
        parts.append(kernel.batch(points[done : 2 * done]))
        done += len(parts[-1])
    return _joined(parts), time.perf_counter() - started


def _evaluate_within(kernel: Kernel[Any, Any], calls: float, *work: Any) -> tuple[Any, int]:
    """`_evaluate` on a worker, and the calls that it used of those allowed."""
    with Budget(calls) as budget:
        return _evaluate(kernel, *work), budget.used


def _joined(parts: list[Vector]) -> Vector:
    """The rows of all parts. A part in which the density was always zero may lack the extras."""
    if len(parts) == 1:
        return parts[0]
    joined = np.full((sum(map(len, parts)), max(part.shape[1] for part in parts)), np.nan)
    start = 0
    for part in parts:
        joined[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return joined


class Batches:
    """The runner's `Calls`, for one run.

    Attributes
    ----------
    count : int
        The rows asked for since `begin`.
    seconds : float or None
        What a call has lately taken.
    label : str
        The stage that the kernel last named.
    """

    def __init__(self, model: Model, pool: Pool, tick: Callable[[], None]) -> None:
        self._model, self._pool, self._tick = model, pool, tick
        self._kernel: Kernel[Any, Any] = model.value
        self.seconds: float | None = None
        self._handling = 0.0  # this process's CPU seconds for each task of the last remote batch
        self.begin([])

    def begin(self, journal: Journal) -> None:
        """Start on work whose calls so far are in ``journal``."""
        self._journal = journal
        self._known = {x.tobytes(): y for entry in journal for x, y in zip(*entry, strict=True)}
        self.count, self.label = 0, ""
        self.width = self._pool.width

    def stage(self, name: str) -> None:
        self.label = name

    def timed(self, calls: int, seconds: float) -> None:
        """Take note of how long some calls took."""
        if calls:
            each = seconds / calls
            self.seconds = _MEMORY * (self.seconds or each) + (1 - _MEMORY) * each

    def __call__(self, points: Vector) -> Vector:
        if len(points) > _budget.current().left:  # a part of a batch is of no use
            raise OverBudgetError
        if not self._known or not len(points):
            return self._compute(points)
        found = [self._known.get(x.tobytes()) for x in points]
        missing = [i for i, row in enumerate(found) if row is None]
        self.count += len(points) - len(missing)
        _budget.current().spend(len(points) - len(missing))
        for i, row in zip(missing, self._compute(points[missing]) if missing else (), strict=True):
            found[i] = row
        return _joined([row[None] for row in found if row is not None])

    def _compute(self, points: Vector) -> Vector:
        pool, before = self._pool, self.count
        brief = self.seconds is not None and self.seconds * len(points) < _LEAST_WORK
        here = pool.executor is None or (pool.local_threads and (brief or len(points) == 1))
        if not len(points) or (here and (brief or self._kernel.vectorized)):
            started = time.perf_counter()
            return self._keep(points, self._kernel.batch(points), time.perf_counter() - started)
        if not here:
            return self._spread(points)
        parts: list[Vector] = []
        while len(rest := points[self.count - before :]):
            parts.append(self._keep(rest, *_evaluate(self._kernel, rest, _MOST_WORK)))
        return _joined(parts)

    def _keep(self, points: Vector, values: Vector, seconds: float) -> Vector:
        """Take in the values at the first of some points."""
        done = len(values)
        self.count += done
        self.timed(done, seconds)
        if seconds > _WORTH_KEEPING * done > 0:
            self._journal.append((points[:done].copy(), values.copy()))
        self._tick()
        return values

    def _share(self, total: int, left: int) -> int:
        """The rows of the next task. They get fewer toward the end, so that all end together."""
        width = self._pool.width
        if self._kernel.vectorized:
            return 1 << (math.ceil(total / width) - 1).bit_length()  # few sizes to compile for
        if not self.seconds:
            return 1
        work = min(max(self.seconds * left / (2 * width), _LEAST_WORK), _MOST_WORK)
        # Handing out tasks takes this process time. With fewer rows, workers would wait for it;
        # a small batch is soonest done if that time equals a task's.
        ratio = self._handling / self.seconds
        fed = max(min(ratio * width, math.ceil(total / width)), math.sqrt(ratio * total))
        return max(1, int(work / self.seconds), round(fed))

    def _spread(self, points: Vector) -> Vector:
        tasks, waiting, left = Tasks(self._pool), deque([(0, len(points))]), len(points)
        parts: dict[int, Vector] = {}
        started, budget = time.process_time(), _budget.current()
        each = budget.left / len(points)  # calls that a row may take, with padding and repeats
        while waiting or tasks:
            while waiting and len(tasks) < self._pool.depth:
                start, end = waiting.popleft()
                stop = min(end, start + self._share(len(points), left))
                if stop < end:
                    waiting.appendleft((stop, end))
                left -= stop - start
                patience = _OVERRUN * max((self.seconds or 0) * (stop - start), _LEAST_WORK)
                work = each * (stop - start), points[start:stop], patience
                tasks.submit((start, stop), _evaluate_within, self._model, *work)
            tasks.wait(_MOST_WORK)
            self._tick()
            while finished := tasks.pop():
                (start, stop), (result, used) = finished
                budget.spend(used)
                parts[start] = self._keep(points[start:stop], *result)
                if (start := start + len(parts[start])) < stop:
                    waiting.append((start, stop))
                    left += stop - start
        if self._pool.remote:
            self._handling = (time.process_time() - started) / len(parts)
        return _joined([parts[start] for start in sorted(parts)])
