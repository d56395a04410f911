"""Format 1 to format 2 for the samplers of Python states."""

from ggs.run.record import Record


def upgrade(record: Record) -> Record:
    """Their states' keys are the fields of `PythonState`, and they share no tuning."""
    return record
