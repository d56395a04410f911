"""Whether a checkpoint, or a worker, has the same problem as the caller."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np

from ggs.errors import CheckpointError, DensityError
from ggs.run import codec
from ggs.run.kernel import Job, Kernel
from ggs.run.options import Options
from ggs.run.pool import Model
from ggs.run.record import UNKNOWN, Record

# Two values of a log density count as the same within rounding. Another machine, or another size
# of batch, may round otherwise in single precision or in a solver's steps.
_SAME = {"rel_tol": 1e-9, "abs_tol": 1e-6}
_SAME_ELSEWHERE = {"rel_tol": 1e-6, "abs_tol": 1e-3}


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


def check_same(record: Record, job: Job, options: Options, seed: list[int] | None) -> None:
    """Refuse to resume a stored run with another call."""
    wanted = {**problem_of(job), **options.fixed, **({} if seed is None else {"seed": seed})}
    different = [
        name for name, value in wanted.items() if record.identity.get(name) not in (value, UNKNOWN)
    ]
    if not different and not all(_agrees(job.kernel, one.state) for one in record.chains):
        different = ["log density"]
    if different:
        raise CheckpointError(
            f"the checkpoint {options.checkpoint} is from another problem: "
            f"its {' and '.join(different)} differ{'s' if len(different) == 1 else ''}"
        )


def _log_density(state: Any) -> float:
    return float(getattr(state, "log_density", math.nan))


def _agrees(kernel: Kernel[Any, Any], state: Any) -> bool:
    stored = _log_density(state)
    # A chain that waits for the search has no place yet.
    value = kernel.evaluate(state) if math.isfinite(stored) else None
    tolerance = _SAME_ELSEWHERE if kernel.vectorized else _SAME
    return value is None or math.isclose(value, stored, **tolerance)


def probe(model: Model, state: Any) -> None:
    """Make each worker process check that its density at a state is this process's."""
    value = model.value.evaluate(state)
    if value is not None and not math.isnan(value):
        model.require(_compare, state, value)


def check_drawn(kernel: Kernel[Any, Any], state: Any) -> None:
    """Check the log density that a worker found at a state against this process's."""
    # A vectorized function may round otherwise at a point alone.
    if not kernel.vectorized and math.isfinite(drawn := _log_density(state)):
        _compare(kernel, state, drawn)


def _compare(kernel: Kernel[Any, Any], state: Any, expected: float) -> None:
    value = kernel.evaluate(state)
    if value is None or math.isclose(value, expected, **_SAME_ELSEWHERE):
        return
    # A function that differs from itself is noisy, which is for the kernel to report.
    if repr(value) == repr(kernel.evaluate(state)):
        raise DensityError(
            f"a worker's log density differs from yours: {value:.10g} and {expected:.10g} at "
            "the same point. Workers import modules afresh, so they lack what your script has set "
            "in a class or a library, and another machine may have other files. Pass such data "
            "by args= or in a closure, or use workers=1."
        )
