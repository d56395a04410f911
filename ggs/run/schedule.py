"""One run's decisions: how it starts or resumes, how it warms up, and when it has enough draws.

They depend on counts of steps alone, never on time or on how the steps were cut into chunks.
"""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ggs._records import copied, from_plain
from ggs.errors import ConvergenceError, DensityError, SamplerError, listing
from ggs.model._budget import Budget, OverBudgetError
from ggs.results.source import Verdicts
from ggs.results.trace import Header, Trace
from ggs.run.kernel import Calls, Job, Kernel, Warmup
from ggs.run.options import Options
from ggs.run.record import Chain, Record

MAX_DRAW_BYTES = 2**36
_MIN_DRAWS = 100  # a chain: R-hat and ESS need about 50 in each half (Vehtari et al. 2021)
_FIRST_LOOK = 1.25  # draws for each unit of ESS wanted: few chains do better
# A run grows by what its criteria ask and a margin, so that it seldom ends just short. Growing by
# 15% or more keeps the looks cheap; by 4 times at most, since an early ESS may be far too low.
_MARGIN, _LEAST_GROWTH, _MOST_GROWTH = 1.05, 1.15, 4
# After this share of the default budget, an ESS is not wrong by this factor.
_TRIAL, _HOPELESS = 1 / 25, 8


def generator_from(state: dict[str, Any]) -> np.random.Generator:
    bits = np.random.SFC64(0)
    bits.state = state  # type: ignore[assignment]
    return np.random.Generator(bits)


def begin(job: Job, options: Options, seed: list[int]) -> Record:
    """The record of a run that has made no step."""
    kernel = job.kernel
    starts = [job.x0] * options.chains if job.starts is None else job.starts
    if len(starts) != options.chains:
        raise ValueError(f"there are {len(starts)} starts for {options.chains} chains")
    generators = list(map(np.random.SFC64, np.random.SeedSequence(seed).spawn(len(starts))))
    try:
        with Budget(options.max_evaluations or math.inf) as budget:
            states = list(map(kernel.start, starts, map(np.random.Generator, generators)))
    except OverBudgetError:
        raise ConvergenceError(
            f"max_evaluations={options.max_evaluations:,} is too few to start the chains"
        ) from None
    chains = [Chain.fresh(s, dict(bits.state)) for s, bits in zip(states, generators, strict=True)]
    labels = kernel.labels(states[0])
    header = Header(
        kind=kernel.trace_type.__name__,
        labels=None if labels is None else list(labels),
        watches_log_density=kernel.watches_log_density,
        may_stand_still=kernel.may_stand_still,
        warmup=0,
        warming=True,
        ess=options.trusted_ess,
        periods=kernel.periods(states[0]),
        evaluations=max(0, budget.used - sum(state.evaluations for state in states)),
    )
    tuning = kernel.first_tuning(states)
    # Hashing the problem is left to `identity.identify`: most runs are never stored.
    return Record(job.name, {"seed": seed, **options.fixed}, header, chains, tuning, windows=-1)


def restore(record: Record, kernel: Kernel[Any, Any]) -> Record:
    """A record read from a file, with its plain data as the kernel's own records."""
    chains = [one._replace(state=from_plain(kernel.state_type, one.state)) for one in record.chains]
    return replace(record, chains=chains, tuning=from_plain(kernel.tuning_type, record.tuning))


def aim(record: Record, options: Options) -> Record:
    """Set a run, new or not, toward the length that the options ask for."""
    goal = [options.draws, options.ess, options.max_draws]
    target, header = record.target, replace(record.header, ess=options.trusted_ess)
    if goal != record.goal and not header.warming:
        target, header.extended = max(chain.draws for chain in record.chains), True
    return replace(record, header=header, goal=goal, target=target)


def next_window(record: Record, kernel: Kernel[Any, Any], options: Options, calls: Calls) -> Record:
    """Tune on the draws just finished, then open the next or end the warm-up."""
    steps = record.header.warmup + record.target * (1 if record.header.warming else options.thin)
    last = [chain.joined() for chain in record.chains] if record.target else []
    states = [one.state if kernel.in_place else copied(one.state) for one in record.chains]
    # The chains' own keys have one word, so no stream is shared with them.
    seed = np.random.SeedSequence(record.identity["seed"], spawn_key=(0, record.windows + 1))
    rng = np.random.Generator(np.random.SFC64(seed))
    warmup = Warmup(steps, record.windows + 1, options.warmup, last, calls, rng)
    tuning, window = kernel.tune(states, record.tuning, warmup)
    if options.warmup is not None:
        window = min(window, options.warmup - steps)
    if not window:
        tuning = kernel.freeze(states, tuning)
    return replace(
        record,
        header=replace(record.header, warmup=steps, warming=window > 0),
        chains=[
            Chain.fresh(s, one.generator) for s, one in zip(states, record.chains, strict=True)
        ],
        tuning=tuning,
        windows=record.windows + 1,
        target=window,
    )


def first_target(kernel: Kernel[Any, Any], options: Options) -> int:
    """The draws a chain before which a run cannot be over."""
    if options.draws is not None:
        return options.draws
    enough = max(_MIN_DRAWS, math.ceil(_FIRST_LOOK * options.wanted_ess / options.chains))
    return min(enough, _budget(kernel, options))


def _budget(kernel: Kernel[Any, Any], options: Options) -> int:
    return options.max_draws or math.ceil(kernel.draws_per_ess * max(options.wanted_ess, 1000))


def restarts(trace: Trace, record: Record, kernel: Kernel[Any, Any], options: Options) -> bool:
    """Whether the kept draws so far become a window of warm-up. Those a user has had never do."""
    fixed = options.draws is not None or options.warmup is not None or record.header.extended
    return not fixed and kernel.restarts(trace)


def judge(trace: Trace, kernel: Kernel[Any, Any], ess: float) -> Verdicts:
    """What the criteria that decide convergence say of a trace, up to the first that fails."""
    verdicts: Verdicts = {}
    for criterion in kernel.criteria():
        if criterion.decisive and not any(verdicts.values()):
            try:
                verdicts[criterion.name] = list(criterion.shortfall(trace, ess))
            except (DensityError, SamplerError, OverBudgetError) as error:
                verdicts[criterion.name] = [str(error)]
    return verdicts


def next_target(trace: Trace, kernel: Kernel[Any, Any], options: Options) -> int | None:
    """The draws a chain at which to look again, or None if the trace is the result."""
    if options.draws is not None:
        return None
    draws, budget = trace.log_density.shape[1], _budget(kernel, options)
    criteria = [one for one in kernel.criteria() if one.decisive or draws < budget]
    found = ((one, one.shortfall(trace, options.wanted_ess)) for one in criteria)
    criterion, short = next((pair for pair in found if pair[1]), (None, {}))
    if criterion is None:
        trace.verdicts = {one.name: [] for one in criteria if one.decisive}
        return None
    # A default budget is not spent on a run that would plainly need many times more.
    need = draws * max((factor for factor in short.values() if factor < math.inf), default=1)
    hopeless = options.max_draws is None and draws > _TRIAL * budget and need > _HOPELESS * budget
    if criterion.decisive and (draws >= budget or hopeless):
        worst = sorted(short, key=short.__getitem__, reverse=True)
        error = ConvergenceError(
            f"no convergence in {draws:,} draws a chain: {listing(worst)}. {_advice(trace, kernel)}"
            "The draws are in this error's trace; max_draws= sets the budget."
        )
        error.trace = trace
        raise error
    growth = min(max(_MARGIN * max(short.values()), _LEAST_GROWTH), _MOST_GROWTH)
    return min(budget, math.ceil(draws * growth))


def _advice(trace: Trace, kernel: Kernel[Any, Any]) -> str:
    if trace.converged:
        return "Only the ESS that you asked for is short, so trace.converged is True. "
    return f"{kernel.advice(trace)} "


def budget_error(trace: Trace, options: Options, short: str, advice: str = "") -> ConvergenceError:
    """The error for a run whose budget of calls ended before ``short`` did."""
    error = ConvergenceError(
        f"max_evaluations={options.max_evaluations:,} is too few for {short}. {advice}"
        "The draws so far are in this error's trace, whose extend() goes on from there."
    )
    error.trace = trace
    return error


def out_of_calls(trace: Trace, record: Record, kernel: Kernel[Any, Any], options: Options) -> Trace:
    """The result of a run that can afford no more draws, if those that it has will do."""
    draws = min(chain.draws for chain in record.chains)
    if record.header.warming or not draws:
        raise budget_error(trace, options, "the warm-up")
    if options.draws is not None:
        raise budget_error(trace, options, f"draws={options.draws:,}: it paid for {draws:,}")
    if short := [
        one for found in judge(trace, kernel, options.wanted_ess).values() for one in found
    ]:
        raise budget_error(trace, options, f"convergence: {listing(short)}", _advice(trace, kernel))
    return trace


def _bytes_of(value: Any) -> float:
    """About the memory that a value holds, judging a collection by a few of its members."""
    members: Iterable[Any]
    if isinstance(value, np.ndarray):
        size, count = value.nbytes, value.size
        members = value.flat if value.dtype == object else ()
    elif isinstance(value, list | tuple | set | frozenset | dict):
        size, count = sys.getsizeof(value), len(value)
        members = value.values() if isinstance(value, dict) else value
    else:
        return len(value) if isinstance(value, str | bytes) else 0
    sizes = [_bytes_of(member) for member in itertools.islice(members, 3)]
    return size + (count * sum(sizes) / len(sizes) if sizes else 0)


def check_size(record: Record, chain: Chain) -> None:
    """Refuse, from a chain's latest chunk, a phase whose draws no machine could hold."""
    if chain.length.bit_count() != 1:
        return  # states may grow, but not so fast that each chunk needs a look
    block = chain.blocks[chain.length - 1]
    size = sum(map(_bytes_of, block.values())) / len(block["log_density"])
    total = size * record.target * len(record.chains)
    if total > MAX_DRAW_BYTES:
        raise ValueError(
            f"{record.target:,} draws a chain would take {total / 2**30:,.0f} GiB, and the limit "
            f"is {MAX_DRAW_BYTES // 2**30} GiB; ask for fewer, or use thin="
        )
