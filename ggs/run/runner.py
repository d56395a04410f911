"""The one runner: it advances chains in short chunks, and alone deals with workers, Ctrl-C,
progress and checkpoints."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ggs.errors import CheckpointError
from ggs.results.source import Verdicts
from ggs.results.trace import Trace
from ggs.run import identity, schedule, signals
from ggs.run.active import Run
from ggs.run.checkpoint import Checkpoint, Stored
from ggs.run.kernel import Job, Kernel
from ggs.run.options import Options, RunOptions
from ggs.run.pool import Pool, Tasks
from ggs.run.progress import Progress
from ggs.run.record import Path, Record

__all__ = ["Job", "run", "run_each"]

# A chunk of one chain is short enough for a prompt Ctrl-C, and long enough to be worth sending.
CHUNK_SECONDS = 0.05
REMOTE_CHUNK_SECONDS = 0.5
# Chains are saved this often, and a batch's results as they come, within this share of the time.
SAVE_SECONDS = 2.0
SAVE_SHARE = 0.02
_MAX_OPEN_RUNS = 16  # each holds its states in memory


def run(
    kernel: Kernel[Any, Any], x0: Any, options: RunOptions, starts: list[Any] | None = None
) -> Trace:
    """Run one kernel's chains to the end."""
    (trace,) = run_each([Job(kernel, x0, starts)], options)
    return trace


def run_each(jobs: Iterable[Job], options: RunOptions) -> Iterator[Trace]:
    """Run jobs with distinct names on one pool and one checkpoint, and yield their traces in order.

    Jobs are taken only as workers fall idle, so a generator keeps memory to a few at a time.
    """
    checked = Options.of(options)
    root = np.random.default_rng(checked.rng)
    runs = (Run(job, checked, root.integers(2**63, size=2).tolist(), _Source) for job in jobs)
    return _Runner(checked).drive(runs)


@dataclass
class _Source:
    """What a trace needs to be judged, saved or extended."""

    job: Job
    options: Options
    record: Record

    def judge(self, trace: Trace) -> Verdicts:
        return schedule.judge(trace, self.job.kernel, self.options.trusted_ess)

    def save(self, path: Path, trace: Trace) -> None:
        if trace.log_density.shape[1] < min(chain.draws for chain in self.record.chains):
            trace = self.record.trace(self)  # the file gets all the draws, and their verdicts
        Stored(identity.identify(self.record, self.job)).save(path, trace)

    def extend(self, options: RunOptions) -> Trace:
        if fixed := sorted(options.keys() & {"chains", "thin", "warmup", "rng"}):
            raise TypeError(f"extending a run cannot change its {' or '.join(fixed)}")
        Options.of(options)
        reset: dict[str, Any] = dict.fromkeys(
            ["ess", "draws", "max_draws", "max_evaluations", "executor"]
        )
        reset.update(options)
        merged = replace(self.options, **reset)
        continued = Run(self.job, merged, self.record.identity["seed"], _Source, self.record.copy())
        (trace,) = _Runner(merged).drive(iter([continued]))
        return trace

    def kernel(self) -> Kernel[Any, Any]:
        return self.job.kernel


class _Runner:
    """Drives runs on one pool."""

    pool: Pool | None = None
    checkpoint: Checkpoint | None = None
    tasks: Tasks

    def __init__(self, options: Options) -> None:
        self.options = options
        self.open: deque[Run] = deque()
        self.unsaved: dict[str, Run] = {}
        self.save_at = self.journal_at = 0.0
        self.progress = Progress(options.progress)

    def drive(self, runs: Iterator[Run]) -> Iterator[Trace]:
        with ExitStack() as self.resources:
            self.resources.callback(self.progress.close)
            if self.options.checkpoint is not None:
                file = Checkpoint(self.options.checkpoint)
                self.checkpoint = self.resources.enter_context(closing(file))
            try:
                while self.open or self._take(runs):
                    if (result := self.open[0].result) is None:
                        self._turn(runs)
                        continue
                    if len(self.open) == 1 and not self._take(runs):
                        self._save()  # while the last run is still at hand, should this fail
                    self.open.popleft()
                    yield result
            except (Exception, KeyboardInterrupt) as error:
                self._rescue(error)
                raise

    def _take(self, runs: Iterator[Run]) -> bool:
        if (new := next(runs, None)) is None:
            return False
        if self.pool is None:
            pool = Pool(new.job.kernel.compiled, self.options.workers, self.options.executor)
            self.pool, self.tasks = self.resources.enter_context(pool), Tasks(pool)
        new.open(self.checkpoint, self.pool, self._tick)
        self.open.append(new)
        self._changed(new)
        if not self.save_at:
            self._save()  # what cannot be stored is refused before any work is done
        self._decide(new)
        return True

    def _turn(self, runs: Iterator[Run]) -> None:
        """Save if that is due, keep the workers busy, and take in one chunk."""
        assert self.pool is not None
        due = bool(self.unsaved) and time.monotonic() > self.save_at
        if due and not any(one.torn() for one in self.open):
            self._save()
            due = False
        first, depth = self.open[0], self.pool.depth
        if not first.busy and first.together():
            first.advance_together()
            self._decide(first)
            return
        while not due and len(self.tasks) < depth:
            if any(one.submit(self.tasks) for one in self.open):
                continue
            if len(self.open) >= min(depth, _MAX_OPEN_RUNS) or not self._take(runs):
                break
        if (changed := self._collect()) is not None:
            self._decide(changed)

    def _collect(self) -> Run | None:
        self.tasks.wait()
        with signals.postponed(self.open[0].job.kernel.in_place):
            if (finished := self.tasks.pop()) is None:
                return None
            (one, *tag), chunk = finished
            self._changed(one)
            one.absorb(*tag, chunk, REMOTE_CHUNK_SECONDS if one.pool.remote else CHUNK_SECONDS)
        return cast(Run, one)

    def _decide(self, one: Run) -> None:
        self._changed(one)
        one.decide()
        self._changed(one)
        self._show()

    def _show(self) -> None:
        if self.progress.due():
            self.open[0].show(self.progress)

    def _tick(self) -> None:
        """Between the calls of a batch: show progress, and save their results."""
        self._show()
        if self.checkpoint and time.monotonic() > self.journal_at:
            for one in self.open:
                if self.checkpoint.lacks_journal(one.record):
                    self._changed(one)
                    self._save()

    def _changed(self, one: Run) -> None:
        if self.checkpoint:
            self.unsaved[one.job.name] = one

    def _save(self) -> None:
        started = time.monotonic()
        if self.checkpoint:
            self.checkpoint.write([one.stored() for one in self.unsaved.values() if not one.torn()])
            self.unsaved.clear()
        now = time.monotonic()
        self.journal_at = now + (now - started) / SAVE_SHARE
        self.save_at = max(self.journal_at, now + SAVE_SECONDS)

    def _rescue(self, error: BaseException) -> None:
        """Save what has been done, and put the draws so far on the error."""
        if not self.open:
            return
        first = self.open[0]
        try:
            while self.tasks and any(one.torn() for one in self.open):
                self._collect()
            if not isinstance(error, CheckpointError):
                self._changed(first)
                self._save()
            if self.checkpoint and isinstance(error, KeyboardInterrupt):
                error.add_note(f"The same call resumes this run from {self.options.checkpoint}.")
        except Exception as second:
            if not isinstance(second, type(error)):
                error.add_note(f"While stopping: {second}")
        if getattr(error, "trace", None) is None:
            vars(error)["trace"] = first.trace(sound=not first.torn())
