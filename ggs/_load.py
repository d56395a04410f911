"""Reading stored runs. It stands above the samplers, whose traces it may have to make."""

from __future__ import annotations

import ggs
from ggs.results.trace import Trace
from ggs.run import checkpoint
from ggs.run.record import Path


def load(path: Path, name: str | None = None) -> Trace:
    """Read a saved trace, or the draws so far in a checkpoint, even while its run goes on.

    Parameters
    ----------
    path
        A file written by `Trace.save` or ``checkpoint=``.
    name
        Which run, in a file that holds several.
    """
    record = checkpoint.read(path, name)
    # A class of trace is known once the module of its sampler is imported.
    for public in record.header.kind, *dir(ggs):
        if record.header.kind not in Trace.kinds:
            getattr(ggs, public, None)
    return record.trace(checkpoint.Stored(record))
