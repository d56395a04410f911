"""Format 1 to format 2 for the site sampler."""

from dataclasses import replace

from ggs.run.record import Record


def upgrade(record: Record) -> Record:
    """Hold the sequences' bounds once. The states' other keys are the fields of `SiteState`."""
    return replace(record, tuning={"bounds": record.chains[0].state["bounds"]})
