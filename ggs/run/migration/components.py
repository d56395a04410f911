"""Format 1 to format 2 for the components kernels."""

from __future__ import annotations

from ggs.run.record import Record


def upgrade(record: Record) -> Record:
    return record
