"""The one runner: it advances chains in short chunks, and alone deals with workers, Ctrl-C,
progress and checkpoints."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ggs._records import copied
from ggs.errors import CheckpointError
from ggs.results.source import Verdicts
from ggs.results.trace import Columns, Trace
from ggs.run import schedule
from ggs.run.calls import Batches
from ggs.run.checkpoint import Checkpoint, Stored
from ggs.run.kernel import Kernel
from ggs.run.options import Options, RunOptions
from ggs.run.pool import Model, Pool
from ggs.run.progress import Progress
from ggs.run.record import Path, Record
from ggs.run.schedule import Job

__all__ = ["Job", "run", "run_each"]

CHUNK_SECONDS = 0.05
REMOTE_CHUNK_SECONDS = 0.5
SAVE_SECONDS = 2.0
SAVE_SHARE = 0.02
_MAX_OPEN_RUNS = 16
_TUNING = -1  # counts as a busy chain while a run tunes

_UNFINISHED = {"length": ["the run had not finished"]}

Chunk = tuple[Any, dict[str, Any], Columns, float]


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
    runs = (
        _Run(job, checked, [int(word) for word in root.integers(2**63, size=2)]) for job in jobs
    )
    return _Runner(checked).drive(runs)


def _advance(
    kernel: Kernel[Any, Any],
    state: Any,
    tuning: Any,
    generator: dict[str, Any],
    draws: int,
    thin: int,
) -> Chunk:
    started = time.perf_counter()
    rng = schedule.generator_from(generator)
    state = state if kernel.in_place else copied(state)
    block = kernel.advance(state, tuning, rng, draws, thin)
    return state, dict(rng.bit_generator.state), block, time.perf_counter() - started


@dataclass
class _Source:
    """What a trace needs to be saved or extended."""

    job: Job
    options: Options
    record: Record

    def save(self, path: Path, verdicts: Verdicts) -> None:
        Stored(schedule.identify(self.record, self.job)).save(path, verdicts)

    def judge(self, trace: Trace) -> Verdicts:
        return schedule.judge(trace, self.job.kernel, self.options.trusted_ess)

    @contextmanager
    def reopened(self, trace: Trace) -> Iterator[tuple[Any, Batches]]:
        calls = Batches(self.job.kernel)
        yield self.job.kernel, calls
        trace.evaluations += calls.count

    def extend(self, options: RunOptions) -> Trace:
        if fixed := sorted(options.keys() & {"chains", "thin", "warmup", "rng"}):
            raise TypeError(f"extending a run cannot change its {' or '.join(fixed)}")
        Options.of(options)
        changes: dict[str, Any] = dict.fromkeys(["ess", "draws", "max_draws", "executor"])
        changes.update(options)
        merged = replace(self.options, **changes)
        continued = _Run(self.job, merged, self.record.identity["seed"], self.record.copy())
        (trace,) = _Runner(merged).drive(iter([continued]))
        return trace


class _Run:
    """A job under way."""

    record: Record

    def __init__(
        self, job: Job, options: Options, seed: list[int], earlier: Record | None = None
    ) -> None:
        self.job, self.options, self.seed, self.earlier = job, options, seed, earlier
        self.model = Model(job.kernel)
        self.busy: set[int] = set()  # the chains with a chunk under way
        self.chunk = 1  # draws
        self.last_window: Record | None = None
        self.result: Trace | None = None

    def open(self, checkpoint: Checkpoint | None) -> None:
        stored = checkpoint.read(self.job.name) if checkpoint else None
        if stored:
            stored = schedule.restore(stored, self.job.kernel)
            seeded = self.options.rng is not None or self.earlier is not None
            schedule.check_same(stored, self.job, self.options, self.seed if seeded else None)
        record = stored or self.earlier or schedule.begin(self.job, self.options, self.seed)
        self.record = schedule.aim(record, self.options)

    def trace(self, sound: bool = True) -> Trace:
        """The draws so far: those of the last window, if some chain has none since."""
        record = self.record
        if self.last_window and not all(chain.draws for chain in record.chains):
            record = self.last_window
        source = self._source(record) if sound else None
        # A checkpoint may hold more than draws= asks for.
        return record.trace(source, None if record.header.warming else self.options.draws)

    def waiting(self) -> list[int]:
        """The idle chains that are short of the target, the shortest first."""
        chains, target = self.record.chains, self.record.target
        idle = [i for i, chain in enumerate(chains) if chain.draws < target and i not in self.busy]
        return sorted(idle, key=lambda i: chains[i].draws)

    def decide(self) -> None:
        """Once all chains are at the target, set the next one or finish."""
        kernel, options = self.job.kernel, self.options
        while self.result is None and not (self.busy or self.waiting()):
            if self.record.header.warming:
                self._tune()
            elif self.record.target < (first := schedule.first_target(kernel, options)):
                self.record.target = first
            else:
                trace = self.trace()
                if schedule.restarts(trace, kernel, options):
                    self._tune()
                elif (target := schedule.next_target(trace, kernel, options)) is None:
                    self.result = trace
                else:
                    self.record.target = target

    def _tune(self) -> None:
        kernel, calls = self.job.kernel, Batches(self.job.kernel)
        self.busy.add(_TUNING)
        self.last_window = None if kernel.in_place else self.record
        self.record = schedule.next_window(self.record, kernel, self.options, calls)
        self._count(calls)
        self.busy.clear()
        if not self.record.header.warming:
            self.chunk = 1  # a kept draw may cost many steps

    def _count(self, calls: Batches) -> None:
        header = self.record.header
        self.record.header = replace(header, evaluations=header.evaluations + calls.count)

    def advance_together(self) -> None:
        """Advance the shortest chains, which as a rule are all, by one chunk in this process."""
        started, record, calls = time.perf_counter(), self.record, Batches(self.job.kernel)
        done, level, *_ = sorted({record.target, *(chain.draws for chain in record.chains)})
        chains = {i: chain for i, chain in enumerate(record.chains) if chain.draws == done}
        states = [copied(chain.state) for chain in chains.values()]
        rngs = [schedule.generator_from(chain.generator) for chain in chains.values()]
        draws, thin = (
            min(self.chunk, level - done),
            1 if record.header.warming else self.options.thin,
        )
        blocks = self.job.kernel.advance_together(states, record.tuning, rngs, draws, thin, calls)
        elapsed = time.perf_counter() - started
        self.busy.update(chains)
        for index, state, rng, block in zip(chains, states, rngs, blocks, strict=True):
            chunk = state, dict(rng.bit_generator.state), block, elapsed
            self.absorb(index, chunk, REMOTE_CHUNK_SECONDS)
        self._count(calls)

    def stored(self) -> Record:
        """The record as a checkpoint keeps it, with the verdicts of a finished run."""
        record, verdicts = schedule.identify(self.record, self.job), _UNFINISHED
        if self.result is not None:
            whole = self.result.log_density.shape[1] == record.chains[0].draws
            verdicts = (self.result if whole else record.trace(self._source(record))).verdicts
        return replace(record, header=replace(record.header, verdicts=verdicts))

    def _source(self, record: Record) -> _Source:
        return _Source(self.job, self.options, record)

    def submit(self, index: int, pool: Pool) -> None:
        chain = self.record.chains[index]
        draws, thin = min(self.chunk, self.record.target - chain.draws), 1
        if not self.record.header.warming:
            # Chains that grow evenly have most of their draws to show if an error stops them.
            draws, thin = min(draws, 64 + 2 * chain.draws), self.options.thin
        self.busy.add(index)
        pool.submit(
            (self, index),
            _advance,
            self.model,
            chain.state,
            self.record.tuning,
            chain.generator,
            draws,
            thin,
        )

    def absorb(self, index: int, chunk: Chunk, seconds: float) -> None:
        state, generator, block, elapsed = chunk
        chain = self.record.chains[index] = self.record.chains[index].after(state, generator, block)
        self.busy.remove(index)
        if chain.length == 1:
            schedule.check_size(self.record, chain)
        draws = len(block["log_density"])
        fitting = draws * seconds / max(elapsed, 1e-9)
        self.chunk = max(1, int(min(fitting, max(self.chunk, 32 * draws))))


class _Runner:
    """Drives runs on one pool."""

    pool: Pool | None = None
    checkpoint: Checkpoint | None = None

    def __init__(self, options: Options) -> None:
        self.options = options
        self.open: deque[_Run] = deque()
        self.unsaved: dict[str, _Run] = {}
        self.save_at = 0.0
        self.progress = Progress(options.progress)

    def drive(self, runs: Iterator[_Run]) -> Iterator[Trace]:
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

    def _take(self, runs: Iterator[_Run]) -> bool:
        if (new := next(runs, None)) is None:
            return False
        new.open(self.checkpoint)
        if self.pool is None:
            pool = Pool(new.job.kernel.compiled, self.options.workers, self.options.executor)
            self.pool = self.resources.enter_context(pool)
        self.open.append(new)
        self._changed(new)
        if not self.save_at:
            self._save()  # what cannot be stored is refused before any work is done
        new.decide()
        self._changed(new)
        return True

    def _turn(self, runs: Iterator[_Run]) -> None:
        """Save if that is due, keep the workers busy, and take in one chunk."""
        pool = self.pool
        assert pool is not None
        due = bool(self.unsaved) and time.monotonic() > self.save_at
        if due and not any(map(self._torn, self.open)):
            self._save()
            due = False
        first = self.open[0]
        kernel = first.job.kernel
        if type(kernel).advance_together is not Kernel.advance_together and (
            kernel.vectorized or (not kernel.compiled and pool.width > 1)
        ):
            first.advance_together()
            self._changed(first)
            first.decide()
            return
        while not due and len(pool) < pool.width:
            if ready := next(((one, i[0]) for one in self.open if (i := one.waiting())), None):
                ready[0].submit(ready[1], pool)
            elif len(self.open) >= min(pool.width, _MAX_OPEN_RUNS) or not self._take(runs):
                break
        if (changed := self._collect()) is not None:
            changed.decide()

    def _collect(self) -> _Run | None:
        assert self.pool is not None
        if (finished := self.pool.collect()) is None:
            return None
        one: _Run = finished[0][0]
        (_, index), chunk = finished
        one.absorb(index, chunk, REMOTE_CHUNK_SECONDS if self.pool.remote else CHUNK_SECONDS)
        self._changed(one)
        record = self.open[0].record
        phase = f"warm-up {record.windows + 1}" if record.header.warming else "sampling"
        done = sum(chain.draws for chain in record.chains)
        self.progress.show(
            f"{record.name} {phase}".strip(), done, record.target * len(record.chains)
        )
        return one

    def _torn(self, one: _Run) -> bool:
        """Whether a run's states may be changing, or have been left half changed."""
        here = self.pool is not None and not self.pool.remote
        return one.job.kernel.in_place and (_TUNING in one.busy or (here and bool(one.busy)))

    def _changed(self, one: _Run) -> None:
        if self.checkpoint:
            self.unsaved[one.job.name] = one

    def _save(self) -> None:
        started = time.monotonic()
        if self.checkpoint:
            sound = [one for one in self.unsaved.values() if not self._torn(one)]
            self.checkpoint.write(one.stored() for one in sound)
            self.unsaved.clear()
        now = time.monotonic()
        self.save_at = now + max(SAVE_SECONDS, (now - started) / SAVE_SHARE)

    def _rescue(self, error: BaseException) -> None:
        """Save what has been done, and put the draws so far on the error."""
        if not self.open:
            return
        try:
            while any(map(self._torn, self.open)) and self._collect():
                pass
            if not isinstance(error, CheckpointError):
                self._save()
        except Exception as second:
            if not isinstance(second, type(error)):
                error.add_note(f"While stopping: {second}")
        if getattr(error, "trace", None) is None:
            first = self.open[0]
            vars(error)["trace"] = first.trace(sound=not self._torn(first))
