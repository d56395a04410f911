"""One run's decisions: how it starts or resumes, how it warms up, and when it has enough draws.

They depend on counts of steps alone, never on time or on how the steps were cut into chunks.
"""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ggs._records import as_plain, copied, from_plain
from ggs.errors import CheckpointError, ConvergenceError, DensityError, SamplerError, listing
from ggs.results.source import Verdicts
from ggs.results.trace import Header, Trace
from ggs.run import codec
from ggs.run.kernel import Calls, Kernel, Warmup
from ggs.run.options import Options
from ggs.run.record import UNKNOWN, Chain, Record

MAX_DRAW_BYTES = 2**36
_MIN_DRAWS = 100  # a chain: R-hat and ESS need about 50 in each half (Vehtari et al. 2021)
_FIRST_LOOK = 1.25  # draws for each unit of ESS wanted: few chains do better
# A run grows by what its criteria ask and a margin, so that it seldom ends just short. Growing by
# 15% or more keeps the looks cheap; by 4 times at most, since an early ESS may be far too low.
_MARGIN, _LEAST_GROWTH, _MOST_GROWTH = 1.05, 1.15, 4
# After this share of the default budget, an ESS is not wrong by this factor.
_TRIAL, _HOPELESS = 1 / 25, 8


@dataclass
class Job:
    """A kernel and where its chains start: at ``x0``, or each at its own of ``starts``."""

    kernel: Kernel[Any, Any]
    x0: Any = None
    starts: list[Any] | None = None
    name: str = ""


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
    chains = []
    for x0, child in zip(starts, np.random.SeedSequence(seed).spawn(len(starts)), strict=True):
        bits = np.random.SFC64(child)
        state = kernel.start(x0, np.random.Generator(bits))
        chains.append(Chain.fresh(state, dict(bits.state)))
    labels = kernel.labels(chains[0].state)
    header = Header(
        kind=kernel.trace_type.__name__,
        labels=None if labels is None else list(labels),
        watches_log_density=kernel.watches_log_density,
        may_stand_still=kernel.may_stand_still,
        warmup=0,
        warming=True,
        ess=options.trusted_ess,
        periods=kernel.periods(chains[0].state),
    )
    tuning = kernel.first_tuning([chain.state for chain in chains])
    # Hashing the problem is left to `identify`: most runs are never stored.
    return Record(job.name, {"seed": seed, **_fixed(options)}, header, chains, tuning, windows=-1)


def _fixed(options: Options) -> dict[str, Any]:
    """The options that a run keeps for good."""
    return {"chains": options.chains, "thin": options.thin, "warmup": options.warmup}


def problem_of(job: Job) -> dict[str, Any]:
    """Hashes of what a job is, beside its options."""
    starts = [job.x0] if job.starts is None else job.starts
    parts = {"start": [_as_floats(start) for start in starts], **job.kernel.settings()}
    hashes = {name: codec.digest(value) for name, value in parts.items()}
    return {"sampler": type(job.kernel).__name__, **hashes}


def _as_floats(start: Any) -> Any:
    """A start made of numbers is the same start as a list, a tuple or an array."""
    with contextlib.suppress(ValueError):
        if (array := np.asarray(start)).dtype.kind in "iuf":
            return array.astype(float)
    return start


def identify(record: Record, job: Job) -> Record:
    """Complete the record's identity for storing."""
    if "sampler" not in record.identity:
        record.identity |= problem_of(job)
    return record


def restore(record: Record, kernel: Kernel[Any, Any]) -> Record:
    """A record read from a file, with its plain data as the kernel's own records."""
    chains = [one._replace(state=from_plain(kernel.state_type, one.state)) for one in record.chains]
    return replace(record, chains=chains, tuning=from_plain(kernel.tuning_type, record.tuning))


def check_same(record: Record, job: Job, options: Options, seed: list[int] | None) -> None:
    """Refuse to resume a stored run with another call."""
    wanted = {**problem_of(job), **_fixed(options), **({} if seed is None else {"seed": seed})}
    different = [key for key in wanted if record.identity.get(key) not in (wanted[key], UNKNOWN)]
    if not different and not all(_agrees(job.kernel, one.state) for one in record.chains):
        different = ["log density"]
    if different:
        raise CheckpointError(
            f"the checkpoint {options.checkpoint} is from another problem: "
            f"its {' and '.join(different)} differ{'s' if len(different) == 1 else ''}"
        )


def _agrees(kernel: Kernel[Any, Any], state: Any) -> bool:
    value = kernel.evaluate(state)
    # The tolerance is for another machine's rounding.
    return value is None or math.isclose(
        value, as_plain(state)["log_density"], rel_tol=1e-9, abs_tol=1e-9
    )


def aim(record: Record, options: Options) -> Record:
    """Set a run, new or not, toward the length that the options ask for."""
    goal = [options.draws, options.ess, options.max_draws]
    target = record.target
    if goal != record.goal and not record.header.warming:
        target = max(chain.draws for chain in record.chains)
    header = replace(record.header, ess=options.trusted_ess)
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


def restarts(trace: Trace, kernel: Kernel[Any, Any], options: Options) -> bool:
    """Whether the kept draws so far become a window of warm-up."""
    return options.draws is None and options.warmup is None and kernel.restarts(trace)


def judge(trace: Trace, kernel: Kernel[Any, Any], ess: float) -> Verdicts:
    """What the criteria that decide convergence say of a trace, up to the first that fails."""
    verdicts: Verdicts = {}
    for criterion in kernel.criteria():
        if criterion.decisive and not any(verdicts.values()):
            try:
                verdicts[criterion.name] = list(criterion.shortfall(trace, ess))
            except (DensityError, SamplerError) as error:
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
            f"no convergence in {draws:,} draws a chain: {listing(worst)}. {kernel.advice(trace)} "
            "The draws are in this error's trace; max_draws= sets the budget."
        )
        error.trace = trace
        raise error
    growth = min(max(_MARGIN * max(short.values()), _LEAST_GROWTH), _MOST_GROWTH)
    return min(budget, math.ceil(draws * growth))


def _bytes_of(value: Any) -> int:
    if not isinstance(value, np.ndarray):
        return 0
    return value.nbytes + (sum(map(_bytes_of, value.flat)) if value.dtype == object else 0)


def check_size(record: Record, chain: Chain) -> None:
    """Refuse, from its first chunk, a phase whose draws no machine could hold."""
    size = sum(map(_bytes_of, chain.blocks[0].values())) / chain.draws
    total = size * record.target * len(record.chains)
    if total > MAX_DRAW_BYTES:
        raise ValueError(
            f"{record.target:,} draws a chain would take {total / 2**30:,.0f} GiB, and the limit "
            f"is {MAX_DRAW_BYTES // 2**30} GiB; ask for fewer, or use thin="
        )
