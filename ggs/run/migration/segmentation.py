"""Format 1 to format 2 for the segmentation kernel.

Its chains swept over the change-points and kept sums of them. The recursion needs neither, so
a chain keeps its draws and its generator, which seeds its candidates from here on.
"""

from __future__ import annotations

from dataclasses import replace

from ggs.run.record import Record


def upgrade(record: Record) -> Record:
    chains = [
        chain._replace(
            state={
                "evaluations": chain.state["evaluations"],
                "seed": int(chain.generator["state"]["state"][0]),
            }
        )
        for chain in record.chains
    ]
    return replace(record, chains=chains)
