"""One job under way: which chains to advance next, how far, and what follows a finished stretch."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ggs._records import copied
from ggs.model._budget import Budget, OverBudgetError
from ggs.results.source import Source
from ggs.results.trace import Columns, Trace
from ggs.run import identity, schedule, signals
from ggs.run.calls import Batches
from ggs.run.checkpoint import Checkpoint
from ggs.run.kernel import Job, Kernel
from ggs.run.options import Options
from ggs.run.pool import Model, Pool, Tasks
from ggs.run.progress import Progress
from ggs.run.record import Record

_CHUNK_GROWTH = 32  # at most, from one chunk to the next, whose time may have been luck
_FIRST_DRAWS = 64  # chains that grow evenly from here have some to show if an error stops them
# Calls slower than this are worth a trip each to a worker, which takes a few tenths of it.
SLOW_CALL_SECONDS = 5e-4
# Steps of a chunk of all chains. The pool idles at its end, so it fills each worker many times.
_LEAST_STEPS, _MOST_STEPS, _STEPS_A_WORKER = 256, 4096, 16
_DEAR_DRAW = 4  # times the mean cost, that a chunk's draws may take before it is cut off and lost
_TUNING = -1  # counts as a busy chain while a run tunes
_UNFINISHED = {"length": ["the run had not finished"]}


class Chunk(NamedTuple):
    """A chain after some more draws."""

    state: Any
    generator: dict[str, Any]
    block: Columns | None  # None if the calls allowed did not suffice
    seconds: float
    calls: int  # as its budget counted them


def _advance(
    kernel: Kernel[Any, Any],
    state: Any,
    tuning: Any,
    generator: dict[str, Any],
    draws: int,
    thin: int,
    calls: float,
) -> Chunk:
    started, block = time.perf_counter(), None
    rng = schedule.generator_from(generator)
    state = state if kernel.in_place else copied(state)
    with Budget(calls) as budget, suppress(OverBudgetError):
        block = kernel.advance(state, tuning, rng, draws, thin)
    seconds = time.perf_counter() - started
    return Chunk(state, dict(rng.bit_generator.state), block, seconds, budget.used)


class Run:
    """A job under way.

    Parameters
    ----------
    source
        Makes what a trace of this run needs to be saved or extended.
    earlier
        The record to continue, unless a checkpoint has one.
    """

    record: Record
    pool: Pool
    calls: Batches

    def __init__(
        self,
        job: Job,
        options: Options,
        seed: list[int],
        source: Callable[[Job, Options, Record], Source[Trace]],
        earlier: Record | None = None,
    ) -> None:
        self.job, self.options, self.seed, self.earlier = job, options, seed, earlier
        self._source = source
        self.model = Model(job.kernel)
        self.busy: dict[int, float] = {}  # the calls allowed to each chain with a chunk under way
        self.chunk = 1  # draws
        self.cost = 0.0  # calls a step, lately
        self.probes = 0  # sent to the workers
        self.last_window: Record | None = None
        self.result: Trace | None = None

    def open(self, checkpoint: Checkpoint | None, pool: Pool, tick: Callable[[], None]) -> None:
        """Begin or resume. ``tick`` is called between the calls of a batch."""
        stored = checkpoint.read(self.job.name) if checkpoint else None
        if stored:
            stored = schedule.restore(stored, self.job.kernel)
            seeded = self.options.rng is not None or self.earlier is not None
            identity.check_same(stored, self.job, self.options, self.seed if seeded else None)
        record = stored or self.earlier or schedule.begin(self.job, self.options, self.seed)
        self.record = schedule.aim(record, self.options)
        self.pool, self.calls = pool, Batches(self.model, pool, tick)
        self.probe()

    def probe(self) -> None:
        """Have other processes compare their density with this one's: at the start, and again at
        a kept draw, since a start such as zero can hide a difference."""
        first = self.record.chains[0]
        if self.pool.remote and self.probes < 1 + (first.draws and not self.record.header.warming):
            self.probes += 1
            identity.probe(self.model, first.state)

    def trace(self, sound: bool = True) -> Trace:
        """The draws so far: those of the last window, if some chain has none since."""
        record = self.record
        if self.last_window and not all(chain.draws for chain in record.chains):
            record = self.last_window
        source = self._source(self.job, self.options, record) if sound else None
        # A checkpoint may hold more than draws= asks for.
        trace = record.trace(source, None if record.header.warming else self.options.draws)
        trace.evaluations = self.spent()
        return trace

    def stored(self) -> Record:
        """The record as a checkpoint keeps it, with the verdicts of a finished run."""
        record, verdicts = identity.identify(self.record, self.job), _UNFINISHED
        if (trace := self.result) is not None:
            if trace.log_density.shape[1] < record.chains[0].draws:
                trace = record.trace(self._source(self.job, self.options, record))
            verdicts = trace.verdicts
        return replace(record, header=replace(record.header, verdicts=verdicts))

    def torn(self) -> bool:
        """Whether the states may be changing, or have been left half changed."""
        changing = _TUNING in self.busy or (bool(self.busy) and not self.pool.remote)
        return self.job.kernel.in_place and changing

    def spent(self) -> int:
        """The calls of the density so far."""
        own: int = sum(chain.state.evaluations for chain in self.record.chains)
        return own + self.record.header.evaluations + self.calls.count

    def _allowance(self) -> float:
        """The calls left, less those of the workers' probes and of the chunks under way."""
        if self.options.max_evaluations is None:
            return math.inf
        held = self.probes * (1 + self.pool.width) + sum(self.busy.values())
        return max(self.options.max_evaluations - self.spent() - held, 0)

    def _count(self, calls: int) -> None:
        """Add calls that no chain has counted."""
        header = self.record.header
        self.record.header = replace(header, evaluations=header.evaluations + calls)

    @contextmanager
    def _within_budget(self) -> Iterator[None]:
        """Limit the calls of work in this thread, and count those that the kernel does not."""
        before = self.spent()
        with Budget(self._allowance()) as budget:
            try:
                yield
            finally:
                self._count(max(0, budget.used - (self.spent() - before)))

    @property
    def _thin(self) -> int:
        return 1 if self.record.header.warming else self.options.thin

    def _share(self) -> float:
        """The calls that each idle chain may make."""
        return self._allowance() / (len(self.record.chains) - len(self.busy))

    def _affordable(self) -> float:
        """The draws that an idle chain may start on."""
        if (share := self._share()) == math.inf:
            return share
        if share < (cost := max(self.cost, 1) * self._thin):
            return 0
        return max(1, share // (_DEAR_DRAW * cost)) if self.cost else 1

    def _waiting(self) -> list[int]:
        """The idle chains that are short of the target, the shortest first."""
        chains, target = self.record.chains, self.record.target
        idle = [i for i, chain in enumerate(chains) if chain.draws < target and i not in self.busy]
        return sorted(idle, key=lambda i: chains[i].draws)

    def together(self) -> bool:
        """Whether to advance all chains at once in this process, and spread only their calls."""
        kernel = self.job.kernel
        if type(kernel).advance_together is Kernel.advance_together:
            return False
        slow = (self.calls.seconds or 0) > SLOW_CALL_SECONDS
        wide = self.pool.width > len(self.record.chains)
        return kernel.vectorized or bool(self.record.journal) or (slow and wide)

    def decide(self) -> None:
        """Once all chains are at the target, set the next one or finish."""
        try:
            while self.result is None and not self.busy:
                if not self._waiting():
                    with self._within_budget():
                        self._at_target()
                elif self._affordable():
                    return
                else:
                    self._stop_short()
        except OverBudgetError:
            if _TUNING in self.busy:
                raise schedule.budget_error(self.trace(), self.options, "the warm-up") from None
            self._stop_short()

    def _at_target(self) -> None:
        kernel, options = self.job.kernel, self.options
        if self.pool.remote and self.record.target and self.record.windows <= 1:
            # Before the kernel can take such a difference for noise.
            identity.check_drawn(kernel, self.record.chains[0].state)
        if self.record.header.warming:
            self._tune()
        elif self.record.target < (first := schedule.first_target(kernel, options)):
            self.record.target = first
        elif schedule.restarts(trace := self.trace(), self.record, kernel, options):
            self._tune()
        elif (target := schedule.next_target(trace, kernel, options)) is None:
            self.result = trace
        else:
            self.record.target = target

    def _stop_short(self) -> None:
        with self._within_budget():
            trace = self.trace()
            self.result = schedule.out_of_calls(trace, self.record, self.job.kernel, self.options)

    def _tune(self) -> None:
        kernel = self.job.kernel
        self.calls.begin(self.record.journal)
        with signals.postponed(kernel.in_place):
            self.busy[_TUNING] = 0
            self.last_window = None if kernel.in_place else self.record
            self._commit(schedule.next_window(self.record, kernel, self.options, self.calls))
            self.busy.clear()
        if not self.record.header.warming:
            self.chunk = 1  # a kept draw may cost many steps

    def _commit(self, record: Record) -> None:
        """Move on to a record that holds all that the batches' results were needed for."""
        header = replace(record.header, evaluations=record.header.evaluations + self.calls.count)
        self.record = replace(record, header=header, journal=[])
        self.calls.begin(self.record.journal)

    def advance_together(self) -> None:
        """Advance the shortest chains, which as a rule are all, by one chunk."""
        record, kernel, thin = self.record, self.job.kernel, self._thin
        done, level, *_ = sorted({record.target, *(chain.draws for chain in record.chains)})
        chains = {i: chain for i, chain in enumerate(record.chains) if chain.draws == done}
        # By counts and not by time, so that a resumed run asks for the same points.
        steps = max(_LEAST_STEPS, _STEPS_A_WORKER * self.pool.width // len(chains))
        if kernel.vectorized:
            steps = max(steps, min(done * thin, _MOST_STEPS))
        draws = int(min(math.ceil(steps / thin), level - done, self._affordable()))
        states = [copied(chain.state) for chain in chains.values()]
        rngs = [schedule.generator_from(chain.generator) for chain in chains.values()]
        try:
            with self._within_budget():
                self.calls.begin(record.journal)
                work = states, record.tuning, rngs, draws, thin, self.calls
                blocks = kernel.advance_together(*work)
                self.cost = self.calls.count / (draws * thin * len(chains))
                moved = list(record.chains)
                for i, state, rng, block in zip(chains, states, rngs, blocks, strict=True):
                    moved[i] = moved[i].after(state, dict(rng.bit_generator.state), block)
                self._commit(replace(record, chains=moved))
        except OverBudgetError:
            self._stop_short()
            return
        schedule.check_size(self.record, moved[min(chains)])
        self.probe()

    def submit(self, tasks: Tasks) -> bool:
        """Start a chunk of the shortest idle chain, if one may go on."""
        if self.result is not None or self.together() or not (waiting := self._waiting()):
            return False
        index, chain = waiting[0], self.record.chains[waiting[0]]
        draws = int(min(self.chunk, self.record.target - chain.draws, self._affordable()))
        if not self.record.header.warming:
            draws = min(draws, _FIRST_DRAWS + _CHUNK_GROWTH * chain.draws)
        if draws:
            calls = self._share()
            work = chain.state, self.record.tuning, chain.generator, draws, self._thin, calls
            with signals.postponed(self.job.kernel.in_place):
                self.busy[index] = calls
                tag = self, index, draws, chain.state.evaluations
                tasks.submit(tag, _advance, self.model, *work)
        return draws > 0

    def absorb(
        self, index: int, draws: int, calls_before: int, chunk: Chunk, seconds: float
    ) -> None:
        """Take in a chunk that `submit` started, and size the next to take so many seconds."""
        calls = 0
        if chunk.block is not None:
            chain = self.record.chains[index].after(chunk.state, chunk.generator, chunk.block)
            self.record.chains[index], calls = chain, chunk.state.evaluations - calls_before
        del self.busy[index]
        if chunk.calls > calls:
            self._count(chunk.calls - calls)
            calls = chunk.calls
        schedule.check_size(self.record, self.record.chains[index])
        self.calls.timed(calls, chunk.seconds)
        self.cost = max(calls / (draws * self._thin), self.cost / 2)
        fitting = draws * seconds / max(chunk.seconds, 1e-9)
        self.chunk = max(1, int(min(fitting, max(self.chunk, _CHUNK_GROWTH * draws))))
        self.probe()

    def show(self, progress: Progress) -> None:
        """Show the stage, the calls so far and the time left."""
        record, chains = self.record, len(self.record.chains)
        if _TUNING in self.busy:
            label = f"{record.name} {self.calls.label or 'tuning'}".strip()
            progress.show(label, self.calls.count, None, self.spent())
            return
        done: float = sum(chain.draws for chain in record.chains)
        if self.cost:
            done += self.calls.count / (self.cost * self._thin)
        stage, beyond = "sampling", None
        if record.header.warming:
            least = schedule.first_target(self.job.kernel, self.options)
            stage, beyond = f"warm-up {record.windows + 1}", chains * self.options.thin * least
        total = record.target * chains
        progress.show(
            f"{record.name} {stage}".strip(), min(done, total), total, self.spent(), beyond
        )
