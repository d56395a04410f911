"""Format 1 to format 2 for the resequencing kernels."""

from __future__ import annotations

from ggs.run.record import Record


def upgrade(record: Record) -> Record:
    """The states' keys are the fields of `SequenceState`, and the chains share no tuning."""
    return record
