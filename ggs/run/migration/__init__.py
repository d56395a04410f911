"""The migration of runs stored in format 1, whose states were dicts with no shared tuning.

It maps plain data to plain data, so it imports no kernel.
"""

from __future__ import annotations

from ggs.run.migration import components, continuous, motifs, resequencing, segmentation
from ggs.run.record import Record

# By a key that only that kind of state had: users' subclasses leave the kernel's name no guide.
_KINDS = {
    "rising": components.upgrade,
    "widths": continuous.upgrade,
    "template": resequencing.upgrade,  # before "tally", which it has too
    "tally": motifs.upgrade,
    "hits": segmentation.upgrade,
}


def upgrade(record: Record) -> Record:
    """A run read from a file of format 1, as format 2 would hold it."""
    state = record.chains[0].state
    # The samplers of Python states need no change: their keys are the fields of `PythonState`.
    return next((_KINDS[key](record) for key in _KINDS if key in state), record)
